"""The spans of one goal, from the turn that this process begins until the goal stops or waits."""

import asyncio
from concurrent.futures import Executor, Future

from attrs import define, frozen
from opentelemetry.metrics import Histogram
from opentelemetry.trace import Span, SpanContext, StatusCode, Tracer, set_span_in_context

from goalkit.core.goal import Goal
from goalkit.core.notice import Notice
from goalkit.core.transition import Cause
from goalkit.core.usage import Usage
from goalkit.errors import GoalkitError
from goalkit.integrations.opentelemetry.attributes import (
    CHECKPOINTS,
    STARTS,
    STOPS,
    TURN_ENDINGS,
    VERDICTS,
    Attributes,
    error_of,
    objective_attributes,
    status_attributes,
    usage_attributes,
)
from goalkit.integrations.opentelemetry.metrics import Metrics
from goalkit.runtime.attachments import attach, attachment
from goalkit.runtime.repository import log
from goalkit.stores.base import Store

_HAVE_A_REASON = frozenset({*STOPS, Cause.TURN_FAILED, Cause.LIMIT_WAIT, Cause.CHECKPOINT_FAILED})


@frozen
class Instruments:
    tracer: Tracer
    metrics: Metrics
    name: str
    capture_text: bool
    store: Store
    linker: Executor


@define
class _Timed:
    """A span with the histogram that gets its duration. `labels` are the attributes that both have."""

    span: Span
    started_at: float
    histogram: Histogram
    labels: Attributes
    linking: Future[None] | None = None

    def end(self, at: float, outcome: str, error: str | None = None) -> None:
        labels: Attributes = {**self.labels, "goalkit.outcome": outcome}
        if error:
            labels["error.type"] = error
            self.span.set_status(StatusCode.ERROR)
        at = max(at, self.started_at)  # the clock may have been set back
        self.span.set_attributes(labels)
        if self.linking:
            self.linking.add_done_callback(lambda _: self.span.end(_nanoseconds(at)))
        else:
            self.span.end(_nanoseconds(at))
        self.histogram.record(at - self.started_at, labels)


class GoalSpans:
    def __init__(self, instruments: Instruments, key: str, goal: Goal, at: float) -> None:
        self._instruments, self.goal_id = instruments, goal.id
        self._ids: Attributes = {"gen_ai.conversation.id": key, "goalkit.goal.id": goal.id}
        self._goal = self._start_invocation("invoke_workflow", instruments.metrics.goal_duration, at, None)
        if self._goal.span.is_recording():
            if _is_on_event_loop():
                self._goal.linking = instruments.linker.submit(_link, instruments.store, key, self._goal.span)
            else:
                _link(instruments.store, key, self._goal.span)
        if instruments.capture_text:
            self._goal.span.set_attributes(objective_attributes(goal))
        self._turn: _Timed | None = None
        self._turn_id: str | None = None
        self._turn_usage = Usage()
        # A verdict or a checkpoint is announced only when it ends. It began when the step before it ended.
        self._step_began_at = self.last_seen_at = at

    def span_of(self, turn_id: str) -> Span | None:
        return self._turn.span if self._turn and turn_id == self._turn_id else None

    def follow(self, notice: Notice, goal: Goal) -> bool:
        """Update the spans. Says whether any is still open."""
        cause, self.last_seen_at = notice.cause, notice.at
        if self._turn and notice.usage and notice.turn_id == self._turn_id:
            self._turn_usage += notice.usage
        is_voided = goal.open_turn is None or goal.open_turn.id != self._turn_id
        if cause in TURN_ENDINGS or cause in STARTS or is_voided:
            self._end_turn(notice.at, cause.value, notice)
        if cause is Cause.TURN_STARTED:
            self._start_turn(notice, goal)
        elif cause in VERDICTS or cause in CHECKPOINTS:
            self._add_step(notice)
        if cause in TURN_ENDINGS or cause in STARTS or cause in VERDICTS:
            self._step_began_at = notice.at
        if cause not in STOPS and goal.wake_at is None:
            return True
        totals: Attributes = {"goalkit.goal.turns": goal.turn_count, "goalkit.goal.tokens_used": goal.tokens_used}
        self._goal.span.set_attributes({**status_attributes(goal), **totals, **self._reason_in(notice)})
        self._goal.end(notice.at, goal.status.value if cause in STOPS else "waiting", error_of(goal))
        return False

    def end(self, at: float, outcome: str) -> None:
        """For a goal that was replaced or cleared, or of which this process gets no more notices."""
        self._end_turn(at, outcome, None)
        self._goal.end(at, outcome)

    def _start_turn(self, notice: Notice, goal: Goal) -> None:
        histogram = self._instruments.metrics.turn_duration
        self._turn = self._start_invocation("invoke_agent", histogram, notice.at, self._goal.span)
        self._turn_id, self._turn_usage = notice.turn_id, Usage()
        self._turn.span.set_attributes(
            {"goalkit.turn.id": notice.turn_id or "", "goalkit.turn.number": goal.turn_count + 1}
        )

    def _end_turn(self, at: float, outcome: str, notice: Notice | None) -> None:
        if turn := self._turn:
            self._turn = None
            turn.span.set_attributes({**usage_attributes(self._turn_usage), **self._reason_in(notice)})
            turn.end(at, outcome, error_of(notice.goal) if notice else None)

    def _add_step(self, notice: Notice) -> None:
        metrics, verdict = self._instruments.metrics, VERDICTS.get(notice.cause)
        name, histogram = (
            ("verdict", metrics.verdict_duration) if verdict else ("checkpoint", metrics.checkpoint_duration)
        )
        step = self._start(f"goalkit.{name}", histogram, {}, self._step_began_at, self._goal.span)
        step.span.set_attributes({**usage_attributes(notice.usage or Usage()), **self._reason_in(notice)})
        if verdict:
            step.span.set_attributes(
                {"gen_ai.evaluation.name": "goal_verdict", "gen_ai.evaluation.score.label": verdict}
            )
            if self._instruments.capture_text:
                step.span.set_attribute("gen_ai.evaluation.explanation", notice.detail)
        step.end(notice.at, notice.cause.value, error_of(notice.goal))

    def _reason_in(self, notice: Notice | None) -> Attributes:
        is_wanted = notice and self._instruments.capture_text and notice.cause in _HAVE_A_REASON
        return {"goalkit.reason": notice.detail} if notice and is_wanted else {}

    def _start_invocation(self, operation: str, histogram: Histogram, at: float, parent: Span | None) -> _Timed:
        name = f"{operation} {self._instruments.name}"
        return self._start(name, histogram, {"gen_ai.operation.name": operation}, at, parent)

    def _start(self, name: str, histogram: Histogram, labels: Attributes, at: float, parent: Span | None) -> _Timed:
        """With no `parent`, the span goes under the host's current one."""
        labels = {**labels, "gen_ai.agent.name": self._instruments.name}
        context = set_span_in_context(parent) if parent else None
        span = self._instruments.tracer.start_span(
            name, context, attributes={**labels, **self._ids}, start_time=_nanoseconds(at)
        )
        return _Timed(span, at, histogram, labels)


def _link(store: Store, key: str, span: Span) -> None:
    """Link `span` to the goal's previous one, whichever process had that, and leave its own ids for the next."""
    own = span.get_span_context()
    try:
        if previous := attachment(store, key, "trace"):
            trace_id, span_id = (int(digits, 16) for digits in previous.split("-"))
            span.add_link(SpanContext(trace_id, span_id, is_remote=True))
        attach(store, key, "trace", f"{own.trace_id:032x}-{own.span_id:016x}")
    except (GoalkitError, ValueError) as error:
        log.warning("%r: its trace was not linked to the previous one: %s", key, error)


def _is_on_event_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


def _nanoseconds(at: float) -> int:
    return int(at * 1e9)
