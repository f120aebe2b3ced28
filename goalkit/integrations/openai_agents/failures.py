"""Which calls failed. The SDK turns a tool's error into text, which its hooks cannot tell from a result.

So goalkit wraps each function through which such an error passes. A tool, a guardrail or an MCP server is wrapped once
and in place, since a sub-agent's cannot be copied. Outside a goal's run, a wrapper only calls the host's function.
"""

import inspect
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, TypeAlias

from agents import (
    Agent,
    FunctionTool,
    ItemHelpers,
    RunContextWrapper,
    Tool,
    ToolTimeoutError,
    default_tool_error_function,
)

# `agents` does not export these two, and no exported name gives a decorated tool's `failure_error_function`.
from agents.tool import resolve_function_tool_failure_error_function, set_function_tool_failure_error_function
from attrs import evolve, frozen

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.integrations.openai_agents.items import observations_in
from goalkit.providers.parts import arguments_text

RunContext: TypeAlias = RunContextWrapper[Any]

FAILED_IDS: ContextVar[set[str]] = ContextVar("goalkit_failed_ids")


@frozen
class _Watched:
    """`failed_id` gets the function's first argument and its answer. It gives the id of the call, if that failed."""

    function: Callable[..., Any] | None
    failed_id: Callable[[Any, Any], str | None]

    def __call__(self, *arguments: Any) -> Any:
        answer = self.function(*arguments) if self.function else None
        return (
            self._note_later(arguments[0], answer) if inspect.isawaitable(answer) else self._note(arguments[0], answer)
        )

    async def _note_later(self, about: Any, answer: Any) -> Any:
        return self._note(about, await answer)

    def _note(self, about: Any, answer: Any) -> Any:
        if (failed_ids := FAILED_IDS.get(None)) is not None and (call_id := self.failed_id(about, answer)):
            failed_ids.add(call_id)
        return answer


def watched_formatter(hosts: Callable[..., Any] | None) -> _Watched:
    """A run's `tool_error_formatter` is called for the errors that the SDK handles in its default way."""
    return _watched(hosts, lambda about, _: about.call_id)


def watch(tool: Tool, agent: Agent[Any]) -> None:
    """The other errors go to the tool's own functions. An MCP server's extractor is all that sees `isError`."""
    if not isinstance(tool, FunctionTool):
        return
    if (on_error := resolve_function_tool_failure_error_function(tool)) not in (None, default_tool_error_function):
        set_function_tool_failure_error_function(tool, _watched(on_error, _id_in))
    if tool.timeout_error_function:
        tool.timeout_error_function = _watched(tool.timeout_error_function, _id_in)
    for guardrail in tool.tool_output_guardrails or ():
        guardrail.name = guardrail.get_name()
        guardrail.guardrail_function = _watched(
            guardrail.guardrail_function,
            lambda about, answer: None if answer.behavior["type"] == "allow" else _id_in(about.context),
        )
    for server in agent.mcp_servers:
        server.custom_data_extractor = _watched(
            getattr(server, "custom_data_extractor", None),
            lambda about, _: _id_in(about.run_context) if about.is_error else None,
        )


def take_failure(call_id: str) -> bool:
    """Whether the call failed. It is then forgotten, since ids get reused."""
    failed_ids = FAILED_IDS.get(set())
    failed = call_id in failed_ids
    failed_ids.discard(call_id)
    return failed


def outcome_of(tool: Tool, context: RunContext, result: object) -> tuple[ToolCalled, str, bool] | None:
    """A call that has just ended, its output, and whether it failed. Only a function's context names its call."""
    call = getattr(context, "tool_call", None)
    if not isinstance(tool, FunctionTool) or call is None:
        return None
    [answer] = observations_in([ItemHelpers.tool_call_output_item(call, result)])
    assert isinstance(answer, ToolAnswered)
    failed = take_failure(call.call_id) or answer.content in _stock_errors(tool, context)
    return ToolCalled(call.call_id, call.name, arguments_text(call.arguments)), answer.content, failed


def unhooked_results(outputs: list[Any]) -> list[ToolAnswered]:
    """The results among `outputs`, for the calls that no hook saw end. A function's was refused, as by a guardrail."""
    functions = {item["call_id"] for item in outputs if item["type"] == "function_call_output"}
    return [
        evolve(each, failed=take_failure(each.call_id) or each.failed or each.call_id in functions)
        for each in observations_in(outputs)
        if isinstance(each, ToolAnswered)
    ]


def _watched(function: Callable[..., Any] | None, failed_id: Callable[[Any, Any], str | None]) -> _Watched:
    return function if isinstance(function, _Watched) else _Watched(function, failed_id)


def _id_in(context: object, _: object = None) -> str | None:
    return getattr(context, "tool_call_id", None)


def _stock_errors(tool: FunctionTool, context: RunContext) -> Iterator[str]:
    """What the SDK says of a timeout, and of an MCP tool that raised. Neither passes a function that can be watched."""
    yield default_tool_error_function(context, Exception())
    if tool.timeout_seconds is not None:
        yield str(ToolTimeoutError(tool.name, tool.timeout_seconds))
