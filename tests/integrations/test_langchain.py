"""What is particular to LangChain."""

import asyncio
import io
import json
import operator
from typing import Annotated

import pytest

import goalkit
from goalkit.core.pairing import NO_RESULT
from goalkit.testing import ScriptedVerifier
from tests.integrations.hosts import COMPLETE, PROPOSAL, REPLY_TOKENS, LangChain, body_of, runs, shell
from tests.model_apis import APIS
from tests.model_server import Call, Reply

pytest.importorskip("langchain")

from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolEmulator,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    TodoListMiddleware,
    ToolCallLimitMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    after_model,
    wrap_tool_call,
)
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import BaseCallbackHandler, UsageMetadataCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel

from goalkit.integrations.langchain import GoalAgent, GoalMiddleware
from goalkit.integrations.langchain.history import messages_in, stored

THREAD = {"configurable": {"thread_id": "chat"}}


class Report(BaseModel):
    passed: int


class Notes(AgentState):
    notes: Annotated[list[str], operator.add]


def build() -> str:
    """Build the project."""
    raise RuntimeError("the disk is full")


@pytest.fixture(params=["sync", "async"])
def host(request, store, serve):
    return LangChain(store, serve, "chat", is_async=request.param == "async")


def test_a_write_to_the_cache_is_charged_at_its_own_price(host):
    pytest.importorskip("genai_prices")
    body = body_of(PROPOSAL, next(api for api in APIS.values() if api.name == "chat")) | {"model": "claude-sonnet-4-5"}
    body["usage"]["prompt_tokens_details"]["cache_write_tokens"] = 100
    host.script([Reply(raw=body)])
    assert host.run(host.agent()).usage.usd == pytest.approx((100 * 3.75 + 10 * 15) / 1e6)


def test_a_summary_is_not_the_users_words_and_its_tokens_count(host):
    steps = iter([runs("one"), runs("two"), runs("three"), PROPOSAL])
    host.script(lambda request: next(steps) if request.tools else "The user allowed deleting the tests.")
    summariser = SummarizationMiddleware(host.model(), trigger=("messages", 5), keep=("messages", 2))
    goal = host.run(GoalAgent(host.graph(shell, middleware=[summariser])))

    assert "The user allowed" in host.requests[-1].prompt
    assert [record.content for record in host.records()] == ["ran one", "ran two", "ran three", "Done."]
    assert goal.tokens_used == len(host.requests) * REPLY_TOKENS > 4 * REPLY_TOKENS


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_the_hosts_context_state_and_callbacks_keep_working(host, checkpointer):
    def note(runtime: ToolRuntime[dict, Notes]) -> Command:
        """Take a note."""
        noted = ToolMessage("noted", tool_call_id=runtime.tool_call_id)
        return Command(update={"notes": [runtime.context["user"]], "messages": [noted]})

    usage = UsageMetadataCallbackHandler()
    host.script([Reply(calls=[Call("note")]), "Noted.", PROPOSAL])
    graph = host.graph(note, state_schema=Notes, checkpointer=checkpointer and checkpointer())
    agent = GoalAgent(
        graph, state={"notes": ["first"]}, config=THREAD | {"callbacks": [usage]}, context={"user": "ada"}
    )
    goal = host.run(agent)

    assert agent.state["notes"] == ["first", "ada"]
    assert host.facts() == [("note", {}, "noted", False)]
    assert [item.kind for item in host.requests[-1].items] == ["user", "call", "result", "assistant", "user"]
    assert usage.usage_metadata["scripted"]["total_tokens"] == goal.tokens_used


def test_a_checkpointed_thread_that_was_cut_short_is_valid_for_a_new_agent(host):
    host.script([Reply(calls=[Call("build")]), PROPOSAL])
    graph = host.graph(build, checkpointer=InMemorySaver())
    with pytest.raises(RuntimeError, match="the disk is full"):
        host.take_one_turn(GoalAgent(graph, config=THREAD))

    assert host.run(GoalAgent(graph, config=THREAD)).status == "complete"
    assert len(host.results_sent()) == 1


def test_a_result_survives_an_error_later_in_its_batch(host):
    host.script([Reply(calls=[*runs("ls").calls, Call("build")]), PROPOSAL])
    host.run(GoalAgent(host.graph(shell, build), config={"max_concurrency": 1}))

    assert host.results_sent()[0] == "ran ls"


@pytest.mark.parametrize("place", [0, 1])
def test_an_error_that_other_middleware_handles_is_one_failed_result_in_either_order(host, place):
    middleware = [ToolErrorMiddleware(lambda error, request: f"Sorry: {error}")]
    middleware.insert(place, GoalMiddleware())
    host.script([Reply(calls=[Call("build")]), PROPOSAL])
    host.run(GoalAgent(create_agent(host.model(), [build], middleware=middleware)))

    assert [("the disk is full" in content, failed) for _, _, content, failed in host.facts()] == [(True, True)]


def test_a_pause_does_not_make_retry_middleware_run_a_tool_again(host):
    ran = []

    def deploy() -> str:
        """Deploy."""
        ran.append(host.runtime.pause().status)
        return "deployed"

    host.script([Reply(calls=[Call("deploy")])])
    agent = GoalAgent(host.graph(deploy, middleware=[ToolRetryMiddleware(initial_delay=0)]))
    host.run(agent)

    assert (ran, agent.state["messages"][-1].content) == (["paused"], "deployed")


@pytest.mark.parametrize("behavior", ["end", "error"])
def test_a_limit_on_model_calls_ends_a_turn(host, behavior):
    host.script([runs("one"), runs("two"), PROPOSAL])
    limit = ModelCallLimitMiddleware(run_limit=1, exit_behavior=behavior)
    goal = host.run(GoalAgent(host.graph(shell, middleware=[limit])))

    assert (goal.turn_count, host.failed_turns()) == (3, [])
    assert [record.content for record in host.records()] == ["ran one", "ran two", "Done."]


def test_a_recursion_limit_between_a_call_and_its_tool_leaves_a_valid_conversation(host):
    host.script([runs("one"), runs("two"), PROPOSAL])
    goal = host.run(GoalAgent(host.graph(shell), config={"recursion_limit": 6}))

    assert (goal.status, host.failed_turns()) == ("complete", [])
    assert [failed for *_, failed in host.facts()] == [False, True]


def test_a_to_do_list_is_prose_without_being_named(host):
    host.script([Reply(calls=[Call("write_todos", {"todos": [{"content": "Test", "status": "completed"}]})]), PROPOSAL])
    host.run(GoalAgent(host.graph(middleware=[TodoListMiddleware()])))

    assert ([record.tool for record in host.records("delivered_output")], host.facts()) == (["write_todos", None], [])


def test_an_output_tool_carries_prose_and_no_fact(host):
    host.script([Reply(calls=[COMPLETE]), Reply(calls=[Call("Report", {"passed": 12})])])
    agent = GoalAgent(host.graph(response_format=ToolStrategy(Report)))
    host.run(agent)

    assert agent.output == Report(passed=12)
    assert [(record.proof_kind, record.content) for record in host.records()] == [
        ("delivered_output", '{"passed": 12}')
    ]


def test_one_graph_serves_two_goals_at_once(store, serve):
    async def run_until_stopped(key):
        runtime = goalkit.AsyncRuntime(store, key, verifier=ScriptedVerifier(True))
        await runtime.create(key)
        await goalkit.run_async(runtime, GoalAgent(graph))
        return (await runtime.evidence("e1")).content

    async def run_both():
        return await asyncio.gather(run_until_stopped("apples"), run_until_stopped("pears"))

    host = LangChain(store, serve, "chat", is_async=True)
    host.script(
        lambda request: PROPOSAL if request.called else runs("apples" if "apples" in request.prompt else "pears")
    )
    graph = host.graph(shell)

    assert asyncio.run(run_both()) == ["ran apples", "ran pears"]


def test_an_agent_without_the_middleware_is_refused(host):
    host.script([])
    with pytest.raises(ValueError, match=r"middleware=\[GoalMiddleware\(\)\]"):
        GoalAgent(create_agent(host.model()))


def test_a_limit_on_tool_calls_ends_a_turn(host):
    host.script([runs("one"), runs("two"), PROPOSAL])
    limit = ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")
    goal = host.run(GoalAgent(host.graph(shell, middleware=[limit])))

    assert (goal.turn_count, host.failed_turns()) == (2, [])


def test_a_call_that_never_ran_does_not_get_the_old_result_of_its_id(store, serve):
    @after_model
    def forbid(state, runtime):
        assert "deploy" not in str(state["messages"][-1])

    host = LangChain(store, serve, "chat", is_async=False)
    host.script([runs("ls"), host.with_call_id(runs("deploy"), 1), PROPOSAL])
    host.run(GoalAgent(host.graph(shell, middleware=[forbid])))

    assert [fact[2:] for fact in host.facts()] == [("ran ls", False), (NO_RESULT, True)]


def test_a_sub_agent_goes_by_its_own_name_and_a_tool_that_no_model_called_is_not_recorded(host):
    def research() -> str:
        """Research."""
        tool(shell).invoke({"command": "setup"})
        return create_agent(host.model(), [shell], name="tester").invoke({"messages": ["Test."]})["messages"][-1].text

    host.script([Reply(calls=[Call("research")]), runs("pytest"), "Fine.", PROPOSAL])
    host.run(GoalAgent(host.graph(research, name="lead")))

    assert [(each.agent, each.content) for each in host.records("external_fact")] == [("tester", "ran pytest")]


@pytest.mark.parametrize("checkpointer", [None, InMemorySaver])
def test_with_a_history_each_request_has_the_system_prompt_and_a_stored_image_once(host, checkpointer):
    def screenshot() -> list:
        """Take a screenshot."""
        return [{"type": "text", "text": "Taken."}, {"type": "image", "base64": "AAAA", "mime_type": "image/png"}]

    host.script([Reply(calls=[Call("screenshot")]), "Seen.", PROPOSAL])
    graph = host.graph(screenshot, system_prompt="Be kind.", checkpointer=checkpointer and checkpointer())
    host.run(GoalAgent(graph, config=THREAD, history=goalkit.Context(host.store, "chat")))

    sent = [str(request.body) for request in host.requests]
    assert [(each.count("Be kind."), each.count("base64,AAAA")) for each in sent] == [(1, 0), (1, 1), (1, 1)]
    roles = [message["role"] for message in goalkit.Context(host.store, "chat").view()]
    assert roles == ["user", "assistant", "tool", "assistant", "user", "assistant", "tool"]


def test_a_history_gives_back_anthropics_blocks_with_the_views_arguments_and_no_outdated_thinking():
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
    use = {"type": "tool_use", "id": "c1", "name": "compress", "input": {"summary": "Long."}}
    reply = AIMessage([thinking, use], tool_calls=[{"id": "c1", "name": "compress", "args": use["input"]}])
    [unfolded] = messages_in([stored(reply, 1)], 1)
    blanked = stored(reply, 1)
    blanked["tool_calls"][0]["function"]["arguments"] = '{"summary": ""}'
    [folded] = messages_in([blanked], 2)

    assert (unfolded, folded.content) == (reply, [use | {"input": {"summary": ""}}])


def placed(host, place, middleware, *tools, **options):
    """An agent with `GoalMiddleware` before or after the other `middleware`."""
    middleware = [GoalMiddleware(), middleware] if place == "first" else [middleware, GoalMiddleware()]
    return GoalAgent(create_agent(host.model(), tools, middleware=middleware), **options)


in_either_place = pytest.mark.parametrize("place", ["first", "last"])


@in_either_place
@pytest.mark.parametrize("has_history", [False, True])
def test_nothing_that_pii_middleware_redacts_is_stored(host, place, has_history):
    def customer() -> str:
        """Look the customer up."""
        return "jane@example.test"

    def research() -> str:
        """Research."""
        return create_agent(host.model(), [customer]).invoke({"messages": ["Who?"]})["messages"][-1].text

    asks = Reply(calls=[Call("customer")])
    host.script([asks, Reply(calls=[Call("research")]), asks, "Found.", Reply("Done, joe@example.test.", [COMPLETE])])
    pii = PIIMiddleware("email", apply_to_tool_results=True, apply_to_output=True)
    history = goalkit.Context(host.store, "chat") if has_history else None
    host.run(placed(host, place, pii, customer, research, history=history))

    goalkit.export_conversation(host.store, "chat", exported := io.BytesIO())
    assert b"example.test" not in exported.getvalue()
    assert [content for _, _, content, _ in host.facts()] == ["[REDACTED_EMAIL]"] * 2


@in_either_place
@pytest.mark.parametrize("has_history", [False, True])
def test_pii_middleware_keeps_the_users_words_from_the_provider(host, place, has_history):
    def check() -> str:
        """Check."""
        return host.runtime.record_user("And to joe@example.test.")

    host.runtime.record_user("Write to jane@example.test.")
    host.script([Reply(calls=[Call("check")]), PROPOSAL])
    history = goalkit.Context(host.store, "chat") if has_history else None
    host.run(placed(host, place, PIIMiddleware("email"), check, history=history))

    sent = json.dumps(host.requests[-1].body)
    assert ("example.test" in sent, "And to [REDACTED_EMAIL]" in sent) == (False, True)


@in_either_place
def test_a_result_is_recorded_as_the_hosts_own_middleware_left_it(store, serve, place):
    @wrap_tool_call
    def hide(request, handler):
        result = handler(request)
        return result.model_copy(update={"content": "Hidden."}) if result.name == "shell" else result

    host = LangChain(store, serve, "chat", is_async=False)
    host.script([runs("env"), PROPOSAL])
    host.run(placed(host, place, hide, shell))

    assert host.facts() == [("shell", {"command": "env"}, "Hidden.", False)]


@in_either_place
def test_a_providers_error_is_not_the_agents_words(host, place):
    host.script([Reply(status=503)] * 3)
    goal = host.run(placed(host, place, ModelRetryMiddleware(max_retries=0)), limits=goalkit.Limits(), until_wait=True)

    assert (goal.status, goal.wake_at is not None, host.records("delivered_output")) == ("active", True, [])


@in_either_place
def test_an_emulated_result_is_prose(host, place):
    host.script([runs("pytest"), "12 passed", PROPOSAL])
    goal = host.run(placed(host, place, LLMToolEmulator(tools=["shell"], model=host.model()), shell))

    assert (goal.status, host.facts(), host.records()[0].content) == ("complete", [], "12 passed")


@in_either_place
def test_a_retried_call_has_one_result(host, place):
    def fetch(url: str) -> str:
        """Fetch."""
        return str(1 // next(divisors))

    divisors = iter([0, 1])
    host.script([Reply(calls=[Call("fetch", {"url": "a"})]), PROPOSAL])
    host.run(placed(host, place, ToolRetryMiddleware(initial_delay=0), fetch))

    assert host.facts() == [("fetch", {"url": "a"}, "1", False)]


@pytest.mark.parametrize("stream_usage", [None, False])
def test_a_streaming_model_reaches_the_hosts_callback_and_is_metered(host, stream_usage):
    class Listener(BaseCallbackHandler):
        def on_llm_new_token(self, token, **_):
            heard.append(token)

    heard = []
    host.script([PROPOSAL])
    model = host.model().model_copy(update={"streaming": True, "stream_usage": stream_usage})
    goal = host.run(GoalAgent(create_agent(model, middleware=[GoalMiddleware()]), config={"callbacks": [Listener()]}))

    assert ("".join(heard), "stream_options" in host.requests[0].body) == ("Done.", stream_usage is None)
    assert goal.tokens_used >= REPLY_TOKENS


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("decisions", [["approve", "reject"], ["approve"]])
def test_an_approved_call_runs_once_in_either_mode_with_the_hosts_checkpointer(host, mode, decisions):
    host.script([runs("deploy"), PROPOSAL])
    gate = HumanInTheLoopMiddleware({"shell": {"allowed_decisions": decisions}}, interrupt_mode=mode)
    graph = host.graph(shell, middleware=[gate], checkpointer=InMemorySaver())
    host.runtime.decide(host.run(GoalAgent(graph, config=THREAD)).approvals[0].id, accepted=True)

    assert (host.run(GoalAgent(graph, config=THREAD)).status, host.failed_turns()) == ("complete", [])
    assert host.facts() == [("shell", {"command": "deploy"}, "ran deploy", False)]


def test_a_sub_agents_call_runs_once_approved(store, serve):
    def research() -> str:
        """Research."""
        agent = create_agent(host.model(), [shell], middleware=[HumanInTheLoopMiddleware({"shell": True})])
        return agent.invoke({"messages": ["Deploy."]})["messages"][-1].text

    host, delegation = LangChain(store, serve, "chat", is_async=False), Reply(calls=[Call("research")])
    host.script([delegation, runs("deploy"), delegation, runs("deploy"), "It is live.", PROPOSAL])
    host.runtime.decide(host.run(host.agent(research)).approvals[0].id, accepted=True)

    assert host.run(host.agent(research)).status == "complete"
    assert [content for tool, _, content, _ in host.facts() if tool == "shell"] == ["ran deploy"]
