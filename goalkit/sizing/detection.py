"""Telling a transcript's format from its messages, and saying what was found if it has none."""

from collections.abc import Iterable
from typing import Any

from goalkit.coding_agents.formats import READERS
from goalkit.coding_agents.google_parts import is_api_message
from goalkit.coding_agents.table import all_agents
from goalkit.providers import Format, openai_responses
from goalkit.providers.parts import THINKING_TYPES

ACCEPTED = (
    "goalkit reads OpenAI and Anthropic messages, ATIF trajectories, and the streams and saved conversations of "
    + ", ".join(sorted(agent.title for agent in all_agents()))
)
# Plain chat reads the same in all three of the providers' formats.
PLAIN_CHAT: Format = "openai-chat"
_SHOWN_KEYS = 8
_KEY_CHARS = 30


def is_message(value: object) -> bool:
    """Whether `value` looks like a message of one of the providers."""
    return isinstance(value, dict) and ("role" in value or _is_responses_item(value))


def agent_format(values: Iterable[object]) -> str | None:
    """The format of the coding agent that wrote these lines, if one did."""
    lines = [value for value in values if isinstance(value, dict) and ("role" not in value or is_api_message(value))]
    return next((name for name, reader in READERS.items() if any(map(reader.recognises, lines))), None)


def provider_format(messages: list[Any]) -> Format | None:
    """The format of the first message that only one format has."""
    return next(filter(None, map(_only_format_of, messages)), None)


def describe(value: object) -> str:
    """What `value` is, and how to read it if it holds messages under some key."""
    if not isinstance(value, dict):
        kinds = {str: "a string", list: "a list", bool: "true or false", type(None): "null"}
        return kinds.get(type(value), "a number")
    keys = [f"`{key[:_KEY_CHARS]}`" for key in value][: _SHOWN_KEYS + 1]
    shown = ", ".join(keys[:_SHOWN_KEYS] + ["…"] * (len(keys) > _SHOWN_KEYS))
    found = f"an object with {shown}" if keys else "an empty object"
    holder = next((key for key, item in value.items() if isinstance(item, list) and any(map(is_message, item))), None)
    return f"{found}; try --messages {holder[:_KEY_CHARS]}" if holder else found


def _only_format_of(message: object) -> Format | None:
    match message:
        case {"role": "tool" | "function"} | {"tool_calls": [_, *_]} | {"function_call": dict()}:
            return "openai-chat"
        case {"content": list(parts)} if any(map(_is_anthropic_part, parts)):
            return "anthropic"
        case dict() if _is_responses_item(message):
            return "openai-responses"
    return None


def _is_anthropic_part(part: object) -> bool:
    match part:
        case {"type": str(kind)}:
            return kind in THINKING_TYPES or kind.endswith(("tool_use", "tool_result"))
    return False


def _is_responses_item(message: dict[str, Any]) -> bool:
    # Any log has lines with some `type`. One that is not known proves nothing, and would be read as empty.
    known = openai_responses.kind_of(message) not in (openai_responses.Said, openai_responses.Unread)
    return known and "role" not in message
