"""How a framework's messages are stored: as Chat Completions messages, with the framework's own form beside them.

A view edits a message's text and its calls' arguments, so those are read back from the Chat Completions fields.
All else, such as reasoning and a provider's ids, is read back from the field `native`, which a view leaves alone.
"""

from collections.abc import Iterable

from attrs import evolve

from goalkit.core.observations import ToolCalled
from goalkit.providers.formats import parse_message
from goalkit.providers.shapes import Json

NATIVE = "native"
_BLOCKS_CHECKSUM = "blocks_checksum"


def reply(text: str, calls: Iterable[ToolCalled], native: object, blocks_checksum: int) -> Json:
    tool_calls = [
        {"id": call.call_id, "type": "function", "function": {"name": call.tool, "arguments": call.arguments or "{}"}}
        for call in calls
    ]
    message = {"role": "assistant", "content": text, NATIVE: native, _BLOCKS_CHECKSUM: blocks_checksum}
    return {**message, "tool_calls": tool_calls} if tool_calls else message


def content(text: str, media: Iterable[object] = ()) -> str | list[Json]:
    """Text, with any images and files in the framework's own form."""
    files = [{"type": "file", NATIVE: each} for each in media]
    return [{"type": "text", "text": text}, *files] if files else text


def text_in(message: Json) -> str:
    parts = message.get("content") or ""
    return parts if isinstance(parts, str) else "\n".join(part["text"] for part in parts if part.get("text"))


def media_in(message: Json) -> list[Json]:
    """The parts that are not text. One that the host stored itself has no `native` field."""
    parts = message.get("content")
    return [part for part in parts if "text" not in part] if isinstance(parts, list) else []


def calls_in(message: Json) -> list[ToolCalled]:
    pieces = parse_message({"role": "assistant", "tool_calls": message.get("tool_calls")}, "openai-chat").pieces()
    return [evolve(each, arguments=each.arguments or "{}") for each in pieces if isinstance(each, ToolCalled)]


def precedes_a_fold(reply: Json, blocks_checksum: int) -> bool:
    """Anthropic accepts signed thinking only after the very messages that it was written after."""
    return bool(reply.get(_BLOCKS_CHECKSUM) != blocks_checksum)
