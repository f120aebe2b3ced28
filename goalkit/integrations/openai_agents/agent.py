"""One turn as one run of an agent of the OpenAI Agents SDK."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from agents import Agent, AgentsException, MaxTurnsExceeded, Runner, RunResult, RunState, Session, SQLiteSession

from goalkit.context.aio import AsyncContext
from goalkit.context.fitting import Summarise
from goalkit.context.sync import Context
from goalkit.drivers import aio, sync
from goalkit.drivers.requests import Call, Operation
from goalkit.integrations.adapter import Adapter, check_options
from goalkit.integrations.history import history_of
from goalkit.integrations.openai_agents.hooks import GoalHooks, TurnOver
from goalkit.integrations.openai_agents.items import call_in
from goalkit.integrations.openai_agents.sub_agents import watching
from goalkit.integrations.recorder import TurnRecorder
from goalkit.providers.formats import Format


class GoalAgent(Adapter):
    """An agent of the OpenAI Agents SDK, as an agent for `goalkit.run` or `goalkit.run_async`.

    `options` go to each `Runner.run`. `history` keeps the conversation in the store, and `summarise` folds it when
    it is full. Without a history, `session` holds the conversation, by default in memory.
    """

    _step_limit_errors = (MaxTurnsExceeded,)

    def __init__(
        self,
        agent: Agent[Any],
        *,
        history: Context | AsyncContext | None = None,
        summarise: Summarise | None = None,
        session: Session | None = None,
        **options: Any,
    ) -> None:
        # With these the server never gets the results of a turn's last calls, and refuses the next turn.
        refused = ("conversation_id", "previous_response_id", "auto_previous_response_id", "input")
        check_options(options, Runner.run, refused=dict.fromkeys(refused, "session"))
        formats: tuple[Format, ...] = ("openai-responses", "openai-chat")
        self._history = history_of(history, summarise, formats=formats, instead_of={"session": session is not None})
        self.session: Session = SQLiteSession("goal") if session is None else session
        self._agent, self._options = agent, options

    def _run(self, recorder: TurnRecorder) -> object:
        with watching(recorder), suppress(TurnOver):
            return sync.drive(self._run_with(lambda options: Runner.run_sync(**options), recorder))
        return None

    async def _run_async(self, recorder: TurnRecorder) -> object:
        async def run(options: dict[str, Any]) -> RunResult:
            return await Runner.run(**options)

        with watching(recorder), suppress(TurnOver):
            return await aio.drive(self._run_with(run, recorder))
        return None

    def _run_with(self, run: Callable[[dict[str, Any]], object], recorder: TurnRecorder) -> Operation[object]:
        """A call that needs approval interrupts the run, which goes on once each such call has an answer."""
        session = None if self._history else self.session
        hooks = GoalHooks(recorder, self._options, session)
        agent = hooks.equip(self._agent)
        options = {**self._options, "starting_agent": agent, "session": session, "hooks": hooks}
        given: str | RunState[Any] = recorder.prompt
        while True:
            try:
                result: RunResult = yield Call(run, {**options, "input": given, "run_config": hooks.config})
            except AgentsException as error:
                hooks.hand_over(error.run_data.new_items if error.run_data else ())
                raise
            if not result.interruptions:
                hooks.hand_over(result.new_items)
                return result.final_output
            given = result.to_state()
            options.pop("context", None)  # the state has it, together with the answers
            for item in result.interruptions:
                if refusal := (yield from recorder.refusal_of(call_in(item))):
                    given.reject(item, rejection_message=refusal)
                else:
                    given.approve(item)
