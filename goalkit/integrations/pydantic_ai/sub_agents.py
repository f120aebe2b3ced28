"""The agents that a goal's tools run: their tool results are facts, their answers are prose, and their tokens count.

No public hook sees every run that starts inside a tool, because `capture_run_messages` keeps only the first. So this
module alone uses a private name of the framework: the variable behind that function.
"""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_ai import RunContext
from pydantic_ai._agent_graph import _messages_ctx_var
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BaseToolCallPart, ModelMessage, ModelResponse, NativeToolReturnPart, ToolReturnPart

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.drivers.aio import drive
from goalkit.integrations.pydantic_ai.observations import call_of, provider_result_of, result_of, usage_in
from goalkit.integrations.recorder import TurnRecorder

# A message does not say which tools are output tools. These are their default name, and their result under any name.
_OUTPUT_TOOL_PREFIX, _OUTPUT_TAKEN = "final_result", "Final result processed."


class _EveryRun:
    """Stands in for the record of `capture_run_messages`. It is never used up, and gives each run a new list."""

    used = property(lambda self: False, lambda self, value: None)

    def __init__(self) -> None:
        self.runs: list[list[ModelMessage]] = []
        self.names: dict[str | None, str | None] = {}

    @property
    def messages(self) -> list[ModelMessage]:
        self.runs.append(messages := list[ModelMessage]())
        return messages


@dataclass
class SubAgent(AbstractCapability[Any]):
    """Has an agent's tool results recorded under its own name, and not under that of the tool that runs it."""

    async def before_run(self, ctx: RunContext[Any]) -> None:
        if isinstance(captured := _messages_ctx_var.get(None), _EveryRun) and ctx.agent:
            captured.names[ctx.run_id] = ctx.agent.name


@asynccontextmanager
async def recording_sub_agents(recorder: TurnRecorder, tool: str) -> AsyncIterator[None]:
    captured: Any = _EveryRun()
    token = _messages_ctx_var.set(captured)
    try:
        yield
    finally:
        _messages_ctx_var.reset(token)
        for messages in filter(None, captured.runs):
            recorder.add_prose_tool(tool)
            # Only the run's own messages count: a result in the history that it was given is old news.
            run_id = messages[-1].run_id
            own = [message for message in messages if message.run_id == run_id]
            for message in own:
                if isinstance(message, ModelResponse):
                    recorder.meter.add(usage_in(message))
            for call, result in _answered_calls(own):
                agent = captured.names.get(run_id) or tool
                await drive(recorder.sub_agent_answered(agent, call, result.content, failed=result.failed))


def _answered_calls(messages: Sequence[ModelMessage]) -> Iterator[tuple[ToolCalled, ToolAnswered]]:
    """Pydantic AI gives the calls of one reply distinct ids. An output tool only carries the agent's answer."""
    calls: dict[str, ToolCalled] = {}
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, BaseToolCallPart) and not part.tool_name.startswith(_OUTPUT_TOOL_PREFIX):
            calls[part.tool_call_id] = call_of(part)
        elif isinstance(part, ToolReturnPart | NativeToolReturnPart) and (call := calls.pop(part.tool_call_id, None)):
            result = result_of(part) if isinstance(part, ToolReturnPart) else provider_result_of(part)
            if result.content != _OUTPUT_TAKEN:
                yield call, result
