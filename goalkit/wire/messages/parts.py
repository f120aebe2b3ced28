"""The parts of a message's content. The three formats name them differently, and never in conflict."""

import json
from collections.abc import Iterable, Iterator
from typing import Any, NewType

from attrs import field, frozen

from goalkit.core.facts import AgentSaid, Fact, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.marker import opens_with_marker
from goalkit.wire.messages.shapes import checked, converter
from goalkit.wire.messages.tags import untagged

_MEDIA = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "[image]"),
    **dict.fromkeys(("file", "input_file", "document", "container_upload"), "[file]"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "[audio]"),
    **dict.fromkeys(("video", "video_url", "input_video"), "[video]"),
}

Content = NewType("Content", tuple["Part", ...])
NO_CONTENT = Content(())


@frozen
class Text:
    text: str


@frozen
class Declined:
    refusal: str


@frozen
class Media:
    placeholder: str


@frozen
class Other:
    """Thinking, or a part of a type that came after this was written."""

    type: str
    fields: dict[str, Any] = field(factory=dict)


@frozen
class ToolUse:
    type: str
    id: str
    name: str
    input: object


@frozen
class ToolResult:
    type: str
    tool_use_id: str
    content: Content | None = None
    is_error: bool | None = None
    status: str | None = None


@frozen
class ServerResult:
    """What a tool that ran at Anthropic gave. Each tool has a shape of its own."""

    tool_use_id: str
    content: object


Part = Text | Declined | Media | Other | ToolUse | ToolResult | ServerResult

_PARTS: dict[str, type[Part]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), Text),
    **dict.fromkeys(("tool_use", "server_tool_use", "mcp_tool_use"), ToolUse),
    **dict.fromkeys(("tool_result", "mcp_tool_result"), ToolResult),
    "refusal": Declined,
}


def facts_in(role: str, content: Content) -> Iterator[Fact]:
    """The calls and results in `content`, and its prose as one fact, where the prose ends."""
    prose = {place: text for place, part in enumerate(content) if (text := _prose(part))}
    last = max(prose, default=None)
    for place, part in enumerate(content):
        match part:
            case ToolUse():
                yield ToolCalled(part.id, part.name, as_text(part.input))
            case ToolResult():
                failed = bool(part.is_error) or part.status == "failed"
                yield ToolAnswered(part.tool_use_id, output_text(part.content), failed)
            case ServerResult():
                yield ToolAnswered(part.tool_use_id, as_text(readable(part.content)), _is_error(part.content))
            case _ if place == last and role in ("user", "assistant"):
                yield (UserSaid if role == "user" else AgentSaid)("\n".join(prose.values()))


def output_text(content: Iterable[Part] | None) -> str:
    """A tool's output. Here a part that is not known may be the very result, so it is kept, as JSON."""
    texts = (
        as_text(readable(part.fields)) if isinstance(part, Other) else _text(part) for part in content or ()
    )
    return "\n".join(filter(None, texts))


def as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def readable(value: object) -> object:
    """A JSON value without what no reader can use: ciphertext, signatures, and media in base64."""
    match value:
        case {"type": "base64"}:
            return "[file]"
        case dict():
            opaque = ("encrypted_", "signature")
            return {key: readable(item) for key, item in value.items() if not key.startswith(opaque)}
        case list():
            return [*map(readable, value)]
        case str() if value.startswith("data:") and ";base64," in value[:100]:
            return "[file]"
    return value


def _text(part: Part) -> str:
    match part:
        case Text(text) | Declined(text):
            return untagged(text)
        case Media(placeholder):
            return placeholder
    return ""


def _prose(part: Part) -> str:
    text = _text(part)
    return "" if opens_with_marker(text) else text


def _is_error(content: object) -> bool:
    match content:
        case {"error_code": _}:
            return True
        case {"return_code": code}:
            return bool(code != 0)
    return False


def _structure_part(value: object, _: object) -> Part:
    fields = checked(value, dict, "an object")
    kind = converter.structure({"type": fields["type"]} if "type" in fields else {}, Other).type
    if kind in _PARTS:
        return converter.structure(fields, _PARTS[kind])
    if kind.endswith("_tool_result"):
        return converter.structure(fields, ServerResult)
    return Media(_MEDIA[kind]) if kind in _MEDIA else Other(kind, fields)


def _structure_content(value: object, _: object) -> Content:
    if isinstance(value, str):
        return Content((Text(value),))
    return Content(tuple(converter.structure(checked(value, list, "a string or a list"), list[Part])))


converter.register_structure_hook(Part, _structure_part)
converter.register_structure_hook(Content, _structure_content)
