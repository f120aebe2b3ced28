"""Pydantic AI's messages as a history stores them, and a history's view as Pydantic AI's messages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic_ai.messages import (
    BinaryContent,
    ImageUrl,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    RetryFeedbackPart,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)
from pydantic_core import ValidationError, to_json

from goalkit.core.marker import mark
from goalkit.integrations import stored_messages as chat
from goalkit.integrations.pydantic_ai.observations import call_of
from goalkit.providers.shapes import Json

CONVERSATION_PARTS = (UserPromptPart, ToolReturnPart, RetryFeedbackPart)
"""The parts of a request that are stored. The others, such as system prompts, belong to one run."""


def stored_reply(response: ModelResponse, blocks_checksum: int) -> Iterator[Json]:
    parts = [replace(part, args=None) if type(part) is ToolCallPart else part for part in response.parts]
    native = _dump(replace(response, parts=parts))
    yield chat.reply(response.text or "", map(call_of, response.tool_calls), native, blocks_checksum)


def stored_request(request: ModelMessage) -> Iterator[Json]:
    """Results come first, since nothing may stand between a call and its result."""
    for part in request.parts:
        if isinstance(part, ToolReturnPart):
            content = chat.content(part.model_response_str(wrap_if_error=False), map(_dump_media, part.files))
            message = {"role": "tool", "tool_call_id": part.tool_call_id, "content": content}
            # The framework reads back the results of its own kinds of tool, such as a search for tools.
            kept = part if part.tool_kind else _without_content(part)
            yield {**message, chat.NATIVE: _dump(ModelRequest([kept]))}
    for part in request.parts:
        if isinstance(part, RetryFeedbackPart):
            yield {"role": "user", "content": mark(part.model_response())}
        elif isinstance(part, UserPromptPart):
            items = [part.content] if isinstance(part.content, str) else part.content
            text = "\n".join(item for item in items if isinstance(item, str))
            media = (_dump_media(item) for item in items if not isinstance(item, str))
            yield {"role": "user", "content": chat.content(text, media)}


def messages_in(view: Iterable[Json], opening: Sequence[ModelRequestPart], blocks_checksum: int) -> list[ModelMessage]:
    """`opening` goes at the start of the first request."""
    messages: list[ModelMessage] = []
    parts = [*opening]
    tools: dict[str, str] = {}
    for message in view:
        if message["role"] == "assistant":
            tools = {call.call_id: call.tool for call in chat.calls_in(message)}
            messages += [ModelRequest(parts)] if parts else []
            messages.append(_response(message, blocks_checksum))
            parts = []
        else:
            parts.append(_request_part(message, tools))
    return [*messages, ModelRequest(parts)]


def _without_content(part: ToolReturnPart[Any, Any]) -> ToolReturnPart[Any, Any]:
    return replace(part, content="", metadata=None)


def _response(message: Json, blocks_checksum: int) -> ModelResponse:
    calls = chat.calls_in(message)
    if chat.NATIVE not in message:
        text = [TextPart(words)] if (words := chat.text_in(message)) else []
        return ModelResponse([*text, *(ToolCallPart(call.tool, call.arguments, call.call_id) for call in calls)])
    response, arguments = _load(message[chat.NATIVE]), (call.arguments for call in calls)
    drops_thinking = chat.precedes_a_fold(message, blocks_checksum) and "claude" in (response.model_name or "")
    parts: list[ModelResponsePart] = [
        replace(part, args=next(arguments)) if isinstance(part, ToolCallPart) else part
        for part in response.parts
        if not (drops_thinking and isinstance(part, ThinkingPart))
    ]
    stored: ModelResponse = replace(response, parts=parts)
    return stored


def _request_part(message: Json, tools: dict[str, str]) -> ModelRequestPart:
    text, media = chat.text_in(message), [*_load_media(chat.media_in(message))]
    content: Any = [text, *media] if media else text
    if message["role"] == "user":
        return UserPromptPart(content)
    if message["role"] != "tool":
        return SystemPromptPart(text)
    if chat.NATIVE not in message:
        return ToolReturnPart(tools[message["tool_call_id"]], content, message["tool_call_id"])
    part: ToolReturnPart[Any, Any] = _load(message[chat.NATIVE]).parts[0]
    return part if part.tool_kind else replace(part, content=content)


def _dump(message: ModelMessage) -> object:
    return ModelMessagesTypeAdapter.dump_python([message], mode="json")[0]


def _load(native: Json) -> Any:
    """A field that `redact` has made unreadable, such as a date or a cost, is left out."""
    try:
        return ModelMessagesTypeAdapter.validate_json(to_json([native]))[0]
    except ValidationError as error:
        unreadable = {name for each in error.errors() for name in each["loc"][2:3]}  # after the index and the kind
        readable = {name: value for name, value in native.items() if name not in unreadable}
        return ModelMessagesTypeAdapter.validate_json(to_json([readable]))[0]


def _dump_media(item: UserContent) -> object:
    return _dump(ModelRequest([UserPromptPart([item])]))


def _load_media(parts: Iterable[Json]) -> Iterator[UserContent]:
    for part in parts:
        match part:
            case {chat.NATIVE: native}:
                yield from _load(native).parts[0].content
            case {"image_url": {"url": str(url)}}:
                yield BinaryContent.from_data_uri(url) if url.startswith("data:") else ImageUrl(url)
            case _:
                yield f"[{part['type']}]"
