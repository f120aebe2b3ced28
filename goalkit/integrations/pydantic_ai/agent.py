"""One turn as one run of a Pydantic AI agent."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, get_args

from pydantic_ai import DeferredToolRequests, UsageLimits, capture_run_messages
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.messages import ModelMessage, repair_messages

from goalkit.context.aio import AsyncContext
from goalkit.context.fitting import Summarise
from goalkit.context.sync import Context
from goalkit.integrations.adapter import Adapter, check_options
from goalkit.integrations.history import history_of
from goalkit.integrations.pydantic_ai.capability import GoalCapability, LastResort
from goalkit.integrations.recorder import TurnRecorder


class GoalAgent(Adapter):
    """A Pydantic AI agent, as an agent for `goalkit.run` or `goalkit.run_async`.

    `options` go to each `agent.run`. `history` keeps the conversation in the store, and `summarise` folds it when
    it is full. Without a history, `messages` is the conversation, which starts as `message_history`.
    """

    def __init__(
        self,
        agent: AbstractAgent[Any, Any],
        *,
        history: Context | AsyncContext | None = None,
        summarise: Summarise | None = None,
        message_history: Sequence[ModelMessage] | None = None,
        **options: Any,
    ) -> None:
        refused = dict.fromkeys(("conversation", "deferred_tool_results", "user_prompt"), "message_history")
        check_options(options, agent.run, refused=refused)
        self._history = history_of(history, summarise, instead_of={"message_history": message_history})
        self.messages = repair_messages(message_history or ())
        self._agent = agent
        # The default limits, spelt out: left implicit, they warn of an error that here only ends a turn.
        self._options = {"usage_limits": UsageLimits(), **options}

    def _run(self, recorder: TurnRecorder) -> object:
        with self._running(recorder) as options:
            return self._agent.run_sync(recorder.prompt, **options).output

    async def _run_async(self, recorder: TurnRecorder) -> object:
        with self._running(recorder) as options:
            return (await self._agent.run(recorder.prompt, **options)).output

    @contextmanager
    def _running(self, recorder: TurnRecorder) -> Iterator[dict[str, Any]]:
        output_type = self._options.get("output_type") or self._agent.output_type
        recorder.has_output_type = output_type is not str
        goal = GoalCapability(recorder)
        last_resort = LastResort(goal, ends_on_external_calls=_allows_deferred_calls(output_type))
        capabilities = [*(self._options.get("capabilities") or ()), goal, last_resort]
        with capture_run_messages() as messages:
            try:
                yield {**self._options, "message_history": self.messages, "capabilities": capabilities}
            finally:
                goal.hand_over(messages)
                if not self._history:
                    self.messages = repair_messages(messages or self.messages)


def _allows_deferred_calls(output_type: object) -> bool:
    choices = output_type if isinstance(output_type, list | tuple) else get_args(output_type)
    return output_type is DeferredToolRequests or any(map(_allows_deferred_calls, choices))
