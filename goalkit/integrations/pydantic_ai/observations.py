"""Pydantic AI's messages as observations."""

from collections.abc import Iterator, Sequence
from typing import Any

from attrs import evolve
from pydantic_ai.exceptions import ToolFailedError, ToolRetryError
from pydantic_ai.messages import (
    BaseToolCallPart,
    BaseToolReturnPart,
    ModelMessage,
    ModelResponse,
    NativeToolReturnPart,
    TextPart,
    ToolCallPart,
    ToolReturn,
    ToolReturnPart,
)
from pydantic_ai.usage import RequestUsage, RunUsage
from pydantic_core import to_jsonable_python

from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled
from goalkit.core.usage import Usage, reported_usage
from goalkit.intake.values import cause_of
from goalkit.integrations.recorder import NOT_RUN
from goalkit.providers.parts import as_text, readable
from goalkit.providers.prices import priced


def observations_in(response: ModelResponse, output_tools: Sequence[str]) -> Iterator[Observation]:
    last_text = next((part for part in reversed(response.parts) if isinstance(part, TextPart)), None)
    for part in response.parts:
        if part is last_text:
            # Citations split one answer into many parts.
            yield AgentSaid(response.text or "")
        elif isinstance(part, ToolCallPart) and part.tool_name in output_tools:
            yield AgentSaid(as_text(part.args or ""))
        elif isinstance(part, BaseToolCallPart):
            yield call_of(part)
        elif isinstance(part, NativeToolReturnPart):
            yield provider_result_of(part)


def usage_of(usage: RequestUsage | RunUsage, model: str | None = None) -> Usage:
    return reported_usage(usage.input_tokens, usage.cache_read_tokens, usage.output_tokens, model)


def usage_in(response: ModelResponse) -> Usage:
    """The framework's own cost knows the provider, and may be the very amount that a gateway billed."""
    usage, cost = usage_of(response.usage, response.model_name), response.usage.cost
    return priced(usage, response.usage.cache_write_tokens) if cost is None else evolve(usage, usd=float(cost))


def results_in(message: ModelMessage) -> list[ToolAnswered]:
    return [result_of(part) for part in message.parts if isinstance(part, ToolReturnPart)]


def call_of(part: BaseToolCallPart[Any]) -> ToolCalled:
    return ToolCalled(part.tool_call_id, part.tool_name, None if part.args is None else as_text(part.args))


def result_of(part: ToolReturnPart[Any, Any]) -> ToolAnswered:
    return ToolAnswered(part.tool_call_id, _text_of(part), part.outcome != "success" or part.content is NOT_RUN)


def provider_result_of(part: NativeToolReturnPart[Any, Any]) -> ToolAnswered:
    """Its outcome may be a success though the provider's own fields say otherwise."""
    content, failed = part.structured_content(), part.outcome != "success"
    match content:
        case {"status": "failed" | "incomplete"} | {"error_code": str()} | {"error": str() | dict()}:
            failed = True
        case {"return_code": int(code)} if code:
            failed = True
    output = as_text(readable(to_jsonable_python(content, bytes_mode="base64"))) if content else _text_of(part)
    return ToolAnswered(part.tool_call_id, output, failed, part.tool_name)


def text_of_return(result: object) -> str:
    """What a tool's function returned, as the model will read it."""
    content: Any = result
    if isinstance(result, ToolReturn):
        extra = [result.content] if isinstance(result.content, str) else result.content
        content = [result.return_value, *extra] if extra else result.return_value
    return _text_of(ToolReturnPart("", content))


def text_of_error(error: Exception) -> str:
    return str(error) if isinstance(error, ToolRetryError | ToolFailedError) else cause_of(error)


def _text_of(part: BaseToolReturnPart[Any, Any]) -> str:
    return "\n".join(filter(None, [part.model_response_str(wrap_if_error=False), *("[file]" for _ in part.files)]))
