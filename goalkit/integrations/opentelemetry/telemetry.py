"""The listener that keeps each goal's spans, and the wrapper that puts an agent's own spans under its turn's."""

import inspect
import threading
from collections import OrderedDict
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self, TypeVar, cast

from opentelemetry import metrics, trace

from goalkit.core.notice import Notice
from goalkit.core.transition import Cause
from goalkit.drivers.aio import is_async
from goalkit.intake.values import text_of
from goalkit.integrations.opentelemetry.attributes import STARTS
from goalkit.integrations.opentelemetry.metrics import Metrics
from goalkit.integrations.opentelemetry.spans import GoalSpans, Instruments
from goalkit.runtime.facade import TurnBase
from goalkit.stores.base import Store
from goalkit.stores.reading import store_of

AgentT = TypeVar("AgentT", bound=Callable[[Any], Any])

# Another process may stop a goal or carry it on, and this one gets no notice of that.
_LONGEST_SILENCE_SECONDS = 3600
_UNKNOWN = "unknown"


class Telemetry:
    """Spans and metrics for the changes that this process makes through `store`, until `close`.

    `name` is the agent's, in spans' names and as `gen_ai.agent.name`. The providers default to the global ones.
    Objectives and reasons are left out unless `capture_text` is set.
    """

    def __init__(
        self,
        store: Store,
        *,
        name: str = "goalkit",
        capture_text: bool = False,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        name = text_of(name, "name")
        tracer = trace.get_tracer("goalkit", tracer_provider=tracer_provider)
        meter = metrics.get_meter("goalkit", meter_provider=meter_provider)
        linker = ThreadPoolExecutor(1, "goalkit-telemetry")
        self._instruments = Instruments(tracer, Metrics(meter, name), name, capture_text, store_of(store), linker)
        self._lock = threading.Lock()
        # By conversation, the longest silent first.
        self._open: OrderedDict[str, GoalSpans] = OrderedDict()
        self._unsubscribe = store.subscribe(self._on_notice)

    def traced(self, agent: AgentT) -> AgentT:
        """`agent` with its turn's span made current, so that a framework's or an SDK's spans go under it."""

        async def finish(turn: TurnBase, work: Awaitable[object]) -> object:
            with self._in_span_of(turn):
                return await work

        def run(turn: TurnBase) -> object:
            with self._in_span_of(turn):
                answer = agent(turn)
            return finish(turn, answer) if inspect.isawaitable(answer) else answer

        async def run_async(turn: TurnBase) -> object:
            return await finish(turn, agent(turn))

        return cast(AgentT, run_async if is_async(agent) else run)

    def close(self) -> None:
        """Stop listening, and end the spans that are open. Call it before the tracer provider shuts down."""
        self._unsubscribe()
        with self._lock:
            self._end_silent_since(float("inf"))
        self._instruments.linker.shutdown()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _on_notice(self, notice: Notice) -> None:
        self._instruments.metrics.count(notice)
        with self._lock:
            spans, goal = self._open.pop(notice.key, None), notice.goal
            if spans and (goal is None or goal.id != spans.goal_id):
                if notice.cause in (Cause.REPLACE, Cause.CLEAR):
                    spans.end(notice.at, notice.cause.value)
                else:
                    spans.end(spans.last_seen_at, _UNKNOWN)
                spans = None
            if goal and spans is None and notice.cause in STARTS:
                spans = GoalSpans(self._instruments, notice.key, goal, notice.at)
            if goal and spans and spans.follow(notice, goal):
                self._open[notice.key] = spans
            self._end_silent_since(notice.at - _LONGEST_SILENCE_SECONDS)

    def _end_silent_since(self, at: float) -> None:
        while self._open and next(iter(self._open.values())).last_seen_at < at:
            _, spans = self._open.popitem(last=False)
            spans.end(spans.last_seen_at, _UNKNOWN)

    def _in_span_of(self, turn: TurnBase) -> AbstractContextManager[object]:
        with self._lock:
            spans = self._open.get(turn.key)
            span = spans.span_of(turn.id) if spans else None
        if span is None:
            return nullcontext()
        # An exception's text is no part of a span, and whether it is an error is decided when the turn ends.
        return trace.use_span(span, record_exception=False, set_status_on_exception=False)
