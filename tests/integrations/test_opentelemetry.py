"""Spans and metrics, as OpenTelemetry's SDK exports them to memory."""

import asyncio
import time

import pytest

pytest.importorskip("opentelemetry.sdk")

from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import StatusCode

import goalkit
from goalkit.integrations.opentelemetry import Telemetry
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.integrations.hosts import COMPLETE, PROPOSAL, PydanticAI, runs, shell
from tests.model_server import Reply

DONE = {"status": "complete", "reason": "SECRET proposal"}
GOAL, TURN, VERDICT, CHECKPOINT = "invoke_workflow fixer", "invoke_agent fixer", "goalkit.verdict", "goalkit.checkpoint"


class Collector:
    def __init__(self, store, **options):
        self._exporter, self._reader, self.provider = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        meters = MeterProvider([self._reader])
        self.telemetry = Telemetry(store, name="fixer", tracer_provider=self.provider, meter_provider=meters, **options)

    def spans(self, name=None):
        return [span for span in self._exporter.get_finished_spans() if name in (None, span.name)]

    def outcomes(self):
        return [(span.name, span.attributes["goalkit.outcome"]) for span in self.spans()]

    def errors(self):
        return [span.name for span in self.spans() if span.status.status_code is StatusCode.ERROR]

    def points(self, name):
        [scope] = self._reader.get_metrics_data().resource_metrics[0].scope_metrics
        return next(metric.data.data_points for metric in scope.metrics if metric.name == name)

    def exported(self):
        return "".join(span.to_json() for span in self.spans()) + self._reader.get_metrics_data().to_json()


def start(store, *verdicts, key="chat", **options):
    limits = goalkit.Limits(back_off_seconds=0)
    runtime = goalkit.Runtime(store, key, verifier=ScriptedVerifier(*verdicts), limits=limits, **options)
    runtime.create("SECRET objective")
    return runtime


def run_a_rough_goal(store, collector):
    def flood(turn):
        for number in range(90):
            turn.record_tool("cat", f"SECRET {number}")
        turn.spend(goalkit.Usage(100, 60, 10, "big"))

    verdicts = (
        goalkit.Verdict(False, "SECRET reject", goalkit.Usage(30, 0, 3, "small")),
        goalkit.Verdict(True, "Yes.", 5),
    )
    agent = ScriptedAgent([flood, DONE], OSError("SECRET error"), DONE)
    return goalkit.run(start(store, *verdicts), collector.telemetry.traced(agent))


def test_a_goal_is_one_trace_of_turns_verdicts_and_checkpoints_with_no_error_and_no_text(store):
    collector = Collector(store)
    with collector.provider.get_tracer("host").start_as_current_span("job") as job:
        goal = run_a_rough_goal(store, collector)
        assert collector.outcomes() == [
            (TURN, "turn_finished"),
            (VERDICT, "verifier_reject"),
            (CHECKPOINT, "checkpoint"),
            (TURN, "turn_failed"),
            (TURN, "turn_finished"),
            (VERDICT, "verifier_accept"),
            (GOAL, "complete"),
        ]
        *steps, whole = collector.spans()

    assert whole.parent.span_id == job.context.span_id
    assert {step.parent.span_id for step in steps} == {whole.context.span_id}
    times = [whole.start_time, *(at for step in steps for at in (step.start_time, step.end_time)), whole.end_time]
    assert times == sorted(times)
    assert {(it.attributes["gen_ai.conversation.id"], it.attributes["goalkit.goal.id"]) for it in steps} == {
        ("chat", goal.id)
    }
    kinds = ("input_tokens", "cache_read.input_tokens", "output_tokens")
    assert [[step.attributes[f"gen_ai.usage.{kind}"] for kind in kinds] for step in steps[:2]] == [
        [100, 60, 10],
        [30, 0, 3],
    ]
    assert (collector.errors(), "SECRET" in collector.exported()) == ([], False)


def test_the_metrics_add_up_to_the_goal(store):
    collector = Collector(store)
    goal = run_a_rough_goal(store, collector)

    tokens = {
        (it.attributes["goalkit.payer"], it.attributes["goalkit.token.type"]): it.value
        for it in collector.points("goalkit.tokens")
    }
    assert (sum(tokens.values()), tokens["agent", "cached_input"], tokens["verifier", "other"]) == (
        goal.tokens_used,
        60,
        5,
    )
    assert [(it.attributes["goalkit.goal.status"], it.value) for it in collector.points("goalkit.stops")] == [
        ("complete", 1)
    ]
    durations = {it.attributes["goalkit.outcome"]: it.count for it in collector.points("gen_ai.invoke_agent.duration")}
    assert durations == {"turn_finished": 2, "turn_failed": 1}
    assert [it.count for it in collector.points("gen_ai.invoke_workflow.duration")] == [1]


def test_text_is_there_when_asked_for(store):
    collector = Collector(store, capture_text=True)
    run_a_rough_goal(store, collector)

    assert "SECRET objective" in collector.spans(GOAL)[0].attributes["gen_ai.input.messages"]
    assert collector.spans(VERDICT)[0].attributes["gen_ai.evaluation.explanation"] == "SECRET reject"
    assert "SECRET error" in collector.spans(TURN)[1].attributes["goalkit.reason"]


@pytest.mark.parametrize(
    ("turns", "step", "kind"), [([OSError()] * 3, TURN, "turn_failures"), ([DONE], VERDICT, "verifier_error")]
)
def test_a_failure_that_stops_the_goal_is_an_error(store, turns, step, kind):
    collector = Collector(store)
    goalkit.run(start(store), ScriptedAgent(*turns))

    assert collector.errors() == [step, GOAL]
    assert collector.spans(GOAL)[0].attributes["error.type"] == kind


@pytest.mark.parametrize(
    ("command", "turn_outcome", "goal_outcome"),
    [
        (lambda runtime: runtime.pause(), "pause", "paused"),
        (lambda runtime: runtime.clear(), "clear", "clear"),
        (lambda runtime: runtime.replace("Another"), "replace", "replace"),
    ],
)
def test_a_command_ends_the_spans_of_the_turn_that_it_voids(store, command, turn_outcome, goal_outcome):
    collector, runtime = Collector(store), start(store)
    runtime.begin_turn()
    command(runtime)

    assert (collector.outcomes(), collector.errors()) == ([(TURN, turn_outcome), (GOAL, goal_outcome)], [])


def test_no_span_stays_open_through_a_wait_or_a_review(store):
    collector, runtime = Collector(store), start(store, goalkit.Verdict.pending("May it ship?"))
    agent = ScriptedAgent(lambda turn: turn.call("wait_goal", {"seconds": 600, "reason": "CI."}), DONE)
    goalkit.run(runtime, agent, until_wait=True)
    runtime.wake()
    goalkit.run(runtime, agent)
    runtime.decide(runtime.goal.review.id, accepted=True)

    assert [span.attributes["goalkit.outcome"] for span in collector.spans(GOAL)] == ["waiting", "paused"]
    assert collector.spans(VERDICT)[0].attributes["gen_ai.evaluation.score.label"] == "pending"
    assert {it.attributes["goalkit.goal.status"] for it in collector.points("goalkit.stops")} == {"paused", "complete"}


def test_the_spans_of_a_goal_that_went_silent_are_ended(store, monkeypatch):
    collector = Collector(store)
    start(store, key="silent").begin_turn()
    later = time.time() + 4000
    monkeypatch.setattr(time, "time", lambda: later)
    start(store, key="busy").begin_turn()
    assert collector.outcomes() == [(TURN, "unknown"), (GOAL, "unknown")]

    collector.telemetry.close()
    start(store, key="unheard").begin_turn().finish()
    assert [span.attributes["gen_ai.conversation.id"] for span in collector.spans(GOAL)] == ["silent", "busy"]


def test_goals_that_run_at_once_keep_their_own_spans(store):
    async def agent(turn):
        await asyncio.sleep(0)
        collector.provider.get_tracer("host").start_span("request", attributes={"turn": turn.id}).end()
        await turn.call("update_goal", DONE)

    async def run_both():
        runtimes = [
            goalkit.AsyncRuntime(store, start(store, key=key).key, verifier=ScriptedVerifier(True)) for key in "ab"
        ]
        await asyncio.gather(*(goalkit.run_async(runtime, collector.telemetry.traced(agent)) for runtime in runtimes))

    collector = Collector(store)
    asyncio.run(run_both())

    turns = {span.attributes["goalkit.turn.id"]: span.context.span_id for span in collector.spans(TURN)}
    assert {span.attributes["turn"]: span.parent.span_id for span in collector.spans("request")} == turns
    assert len(turns) == 2


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("has_history", [False, True])
def test_a_goal_that_succeeds_under_pydantic_ai_leaves_no_error_span(store, serve, is_async, has_history):
    host, collector = PydanticAI(store, serve, "responses", is_async=is_async), Collector(store)
    # Its turns end at the step limit, on a proposal, and on the answer after a proposal.
    host.script([runs("one"), runs("two"), PROPOSAL, Reply(calls=[COMPLETE]), runs("three")])
    host.model()
    from pydantic_ai import InstrumentationSettings
    from pydantic_ai.capabilities import Instrumentation

    instrumentation = Instrumentation(settings=InstrumentationSettings(tracer_provider=collector.provider))
    history = goalkit.Context(store, "chat") if has_history else None
    agent = host.agent(shell, requests=2, capabilities=[instrumentation], history=history)
    goal = host.run(collector.telemetry.traced(agent), ScriptedVerifier(False, True))

    assert (goal.status, goal.turn_count, collector.errors()) == ("complete", 3, [])
    assert len(collector.spans("chat scripted")) == len(host.requests)
    assert len({span.context.trace_id for span in collector.spans()}) == 1


@pytest.mark.parametrize("is_async", [False, True])
def test_a_goal_that_moves_to_another_worker_links_its_traces(sqlite_target, is_async):
    def work(step):
        with goalkit.open_store(sqlite_target) as store:
            collector, options = Collector(store), {"verifier": ScriptedVerifier(True)}
            runtime = goalkit.Runtime(store, "chat", **options)
            runtime.wake() if runtime.goal else runtime.create("Work")
            with collector.telemetry:
                if is_async:
                    runtime = goalkit.AsyncRuntime(store, "chat", **options)
                    asyncio.run(goalkit.run_async(runtime, lambda turn: turn.call(*step), until_wait=True))
                else:
                    goalkit.run(runtime, lambda turn: turn.call(*step), until_wait=True)
        return collector.spans(GOAL)[0]

    first, second = work(("wait_goal", {"seconds": 600, "reason": "The build."})), work(("update_goal", DONE))

    assert not first.links
    assert [(link.context.trace_id, link.context.span_id) for link in second.links] == [
        (first.context.trace_id, first.context.span_id)
    ]
