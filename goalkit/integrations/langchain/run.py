"""One run of a LangChain agent under a goal: what the middleware, the callbacks and the stream's reader share."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from typing import Any

from attrs import Factory, define
from langchain.agents.middleware import PIIMiddleware
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, ToolMessage
from langgraph.types import Interrupt

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.drivers.requests import Operation
from goalkit.integrations.langchain.history import stored
from goalkit.integrations.langchain.observations import observations_in, text_of
from goalkit.integrations.recorder import TurnRecorder


@define
class Run:
    recorder: TurnRecorder
    # The results of the latest calls. The graph drops them all if one of the calls raises or is interrupted.
    results: dict[str, ToolMessage]
    pii_rules: Sequence[PIIMiddleware[Any, Any]]
    # The latest reply's calls that are to be recorded, and what the latest attempt at each raised.
    calls: dict[str, ToolCalled] = Factory(dict)
    errors: dict[str, Exception] = Factory(dict)
    # What the model is to be told of each call that was denied approval.
    refusals: dict[str, ToolMessage] = Factory(dict)
    interrupts: dict[str, Interrupt] = Factory(dict)
    awaits_reply: bool = False
    # What the latest request of the agent's own raised. Middleware may have put words in place of that.
    model_error: Exception | None = None
    # The ids of the messages that a request has carried. They answer no later call, though it may reuse a call id.
    sent_ids: set[str | None] = Factory(set)
    # The ids of the messages that the history has, or that were there before the run's first request.
    stored_ids: set[str | None] = Factory(set)

    def record_reply(self, messages: Sequence[BaseMessage]) -> Operation[None]:
        """Record the reply that has just joined the state's `messages`, as all the middleware has left it."""
        self.awaits_reply = False
        if self.model_error:
            raise self.model_error
        reply = [message for message in messages if message.id not in self.sent_ids]
        usages = [it.usage_metadata for it in reply if isinstance(it, AIMessage) and it.usage_metadata]
        self.remember(reply)
        yield from self.recorder.replied([*observations_in(reply)], usages[-1]["input_tokens"] if usages else 0)
        self.calls = {call.call_id: call for call in self.recorder.running_calls}

    def remember(self, messages: Sequence[BaseMessage]) -> None:
        """Give the history those of `messages` that it lacks."""
        if (history := self.recorder.history) and self.stored_ids:
            new = [message for message in messages if message.id not in self.stored_ids]
            for message in new:
                message.id = message.id or str(uuid.uuid4())  # as the graph would do later
                self.stored_ids.add(message.id)
            history.queue(stored(message, history.blocks_checksum) for message in new)

    def new_results(self, messages: Sequence[BaseMessage]) -> list[ToolAnswered]:
        latest = takewhile(lambda it: not (isinstance(it, AIMessage) and it.tool_calls), reversed(messages))
        return [
            ToolAnswered(message.tool_call_id, text_of(message), message.status == "error")
            for message in latest
            if isinstance(message, ToolMessage) and message.id not in self.sent_ids
        ]

    def without_pii(self, messages: list[AnyMessage]) -> list[AnyMessage]:
        """For the messages that never pass through the agent's state, which is where `PIIMiddleware` looks."""
        no_runtime: Any = None
        for rule in self.pii_rules:
            messages = (rule.before_model({"messages": messages}, no_runtime) or {}).get("messages", messages)
        return messages


# A graph is built once and may serve many goals at a time, so its middleware can hold no turn.
CURRENT_RUN: ContextVar[Run | None] = ContextVar("goalkit_run", default=None)


@contextmanager
def serving(run: Run | None) -> Iterator[None]:
    token = CURRENT_RUN.set(run)
    try:
        yield
    finally:
        CURRENT_RUN.reset(token)
