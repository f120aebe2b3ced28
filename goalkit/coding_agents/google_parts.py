"""The messages of Google's generative API, in which several agents save their conversations."""

from collections.abc import Iterable, Iterator

from goalkit.coding_agents.events import Skipped, StreamEvent
from goalkit.coding_agents.reader import Json, content_text, json_text, skipped, string
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled


def is_api_message(value: object) -> bool:
    """Whether `value` is a message of Google's API. Other formats have `parts` too, but give each a type."""
    match value:
        case {"role": "user" | "model", "parts": [dict(first), *_]}:
            return "type" not in first
    return False


def part_events(parts: Iterable[Json], subagent: str | None) -> Iterator[StreamEvent]:
    """The words, calls and results among the parts of one of Google's messages."""
    for part in parts:
        match part:
            case {"thought": True}:
                yield Skipped("reasoning")
            case {"text": str(text)}:
                yield AgentSaid(text)
            case {"functionCall": {"name": str(tool)} as call}:
                yield ToolCalled(string(call.get("id")), tool, json_text(call.get("args", {})))
            case {"functionResponse": {"response": dict(response)} as answer}:
                text = content_text(response.get("error") or response.get("output", response))
                name = string(answer.get("name")) or None
                yield ToolAnswered(string(answer.get("id")), text, bool(response.get("error")), name, subagent)
            case _:
                yield skipped("part", next(iter(part), None), ("inlineData", "fileData", "thoughtSignature"))
