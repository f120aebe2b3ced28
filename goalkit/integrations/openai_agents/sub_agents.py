"""The agents that a goal's tools run: their tool results are facts, their answers are prose, and their tokens count.

A run inherits no hooks from its caller, and only the SDK's default runner sees every run begin. So goalkit wraps that
runner. Outside a goal's turn, the wrapper passes each run on untouched.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from agents import (
    Agent,
    FunctionSpanData,
    GuardrailSpanData,
    ModelResponse,
    Tool,
    TResponseInputItem,
    get_current_span,
)
from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.drivers.aio import drive
from goalkit.integrations.openai_agents.base_hooks import BaseHooks
from goalkit.integrations.openai_agents.failures import FAILED_IDS, RunContext, outcome_of, unhooked_results
from goalkit.integrations.openai_agents.items import call_id_of, is_output, observations_in
from goalkit.integrations.recorder import AWAITS_APPROVAL, TurnRecorder

_RECORDER: ContextVar[TurnRecorder] = ContextVar("goalkit_recorder")


@contextmanager
def watching(recorder: TurnRecorder) -> Iterator[None]:
    """Have failures noted, and sub-agents recorded, within the block."""
    if not isinstance(runner := get_default_agent_runner(), _WatchingRunner):
        set_default_agent_runner(_WatchingRunner(runner))
    recorder_token, failures_token = _RECORDER.set(recorder), FAILED_IDS.set(set())
    try:
        yield
    finally:
        _RECORDER.reset(recorder_token)
        FAILED_IDS.reset(failures_token)


class _WatchingRunner(AgentRunner):
    def __init__(self, runner: AgentRunner) -> None:
        self._runner = runner

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        return await self._runner.run(starting_agent, input, **_with_hooks(options))

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        return self._runner.run_sync(starting_agent, input, **_with_hooks(options))

    def run_streamed(self, starting_agent: Agent[Any], input: Any, **options: Any) -> Any:
        return self._runner.run_streamed(starting_agent, input, **_with_hooks(options))


def _with_hooks(options: dict[str, Any]) -> dict[str, Any]:
    if (recorder := _RECORDER.get(None)) is None or isinstance(options.get("hooks"), BaseHooks):
        return options
    # The SDK makes a span for each tool call and each guardrail, even when tracing is off.
    caller = span.span_data if (span := get_current_span()) else None
    if isinstance(caller, FunctionSpanData):
        recorder.add_prose_tool(caller.name)
    if not isinstance(caller, FunctionSpanData | GuardrailSpanData):  # the host's own span hides which tool it is
        for call in recorder.running_calls:
            recorder.add_prose_tool(call.tool)
    hooks = _RecordingHooks(recorder, options)
    return {**options, "hooks": hooks, "run_config": hooks.config}


class _RecordingHooks(BaseHooks):
    def __init__(self, recorder: TurnRecorder, options: dict[str, Any]) -> None:
        super().__init__(recorder, options)
        self._calls: dict[str, ToolCalled] = {}

    async def on_llm_start(
        self, context: RunContext, agent: Agent[Any], system_prompt: str | None, input_items: list[TResponseInputItem]
    ) -> None:
        items: list[Any] = input_items
        outputs = {call_id_of(it): it for it in items if is_output(it) and call_id_of(it) in self._calls}
        for result in unhooked_results([*outputs.values()]):
            await self._record(agent, result)
        await super().on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContext, agent: Agent[Any], response: ModelResponse) -> None:
        self.meter(agent, response)
        observations = observations_in(response.to_input_items())
        self._calls = {each.call_id: each for each in observations if isinstance(each, ToolCalled)}
        for each in observations:
            if isinstance(each, ToolAnswered):
                await self._record(agent, each)
        await super().on_llm_end(context, agent, response)

    async def on_tool_end(self, context: RunContext, agent: Agent[Any], tool: Tool, result: object) -> None:
        if outcome := outcome_of(tool, context, result):
            call, output, failed = outcome
            self._calls[call.call_id] = call  # a run that was resumed has not seen the reply
            await self._record(agent, ToolAnswered(call.call_id, output, failed))
        await super().on_tool_end(context, agent, tool, result)

    async def on_handoff(self, context: RunContext, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        self._calls.clear()  # a handoff is no evidence
        await super().on_handoff(context, from_agent, to_agent)

    async def _record(self, agent: Agent[Any], result: ToolAnswered) -> None:
        if (call := self._calls.pop(result.call_id, None)) and result.content != AWAITS_APPROVAL:
            await drive(self.recorder.sub_agent_answered(agent.name, call, result.content, failed=result.failed))
