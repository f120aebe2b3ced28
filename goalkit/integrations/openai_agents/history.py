"""The SDK's items as a history stores them, and a history's view as the SDK's items.

The items are in the format `openai-responses` already, so only a history in `openai-chat` converts anything.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.integrations import stored_messages as chat
from goalkit.integrations.history import TurnHistory
from goalkit.integrations.openai_agents.items import LOCAL_CALLS, call_id_of, observations_in
from goalkit.providers.shapes import Json


def stored_reply(items: Sequence[Any], history: TurnHistory) -> Iterator[Json]:
    if history.format == "openai-responses":
        yield from items
        return
    observations = observations_in(items)
    text = "\n".join(each.text for each in observations if isinstance(each, AgentSaid))
    local = {call_id_of(item) for item in items if item.get("type") in LOCAL_CALLS}
    calls = [each for each in observations if isinstance(each, ToolCalled) and each.call_id in local]
    native = [{**item, "arguments": ""} if item.get("type") == "function_call" else item for item in items]
    yield chat.reply(text, calls, native, history.blocks_checksum)


def stored_outputs(outputs: Sequence[Any], history: TurnHistory) -> Iterator[Json]:
    if history.format == "openai-responses":
        yield from outputs
        return
    for item in outputs:
        message = {"role": "tool", "tool_call_id": call_id_of(item)}
        match item:
            case {"type": "function_call_output", "output": str(text)}:
                yield {**message, "content": text}
            case {"type": "function_call_output", "output": list(parts)}:
                text = "\n".join(part["text"] for part in parts if "text" in part)
                yield {**message, "content": chat.content(text, (part for part in parts if "text" not in part))}
            case _:
                answers = observations_in([item])
                text = "\n".join(each.content for each in answers if isinstance(each, ToolAnswered))
                yield {**message, "content": text, chat.NATIVE: item}


def items_in(view: list[Json], history: TurnHistory) -> list[Any]:
    if history.format == "openai-responses":
        return view
    items: list[Json] = []
    # A call that is not a function's needs an output of its own shape. If that was lost, the call is left out too.
    has_output = {message["tool_call_id"] for message in view if message["role"] == "tool" and chat.NATIVE in message}
    left_out: set[str] = set()
    for message in view:
        if message["role"] == "assistant":
            reply = [*_reply_items(message)]
            others = (call_id_of(item) for item in reply if item.get("type") in LOCAL_CALLS - {"function_call"})
            left_out = set(others) - has_output
            items += (item for item in reply if call_id_of(item) not in left_out)
        elif message["role"] != "tool":
            items.append({"role": message["role"], "content": _content(message)})
        elif message["tool_call_id"] not in left_out:
            output = {"type": "function_call_output", "call_id": message["tool_call_id"], "output": _content(message)}
            items.append(message.get(chat.NATIVE, output))
    return items


def _reply_items(message: Json) -> Iterator[Json]:
    calls = chat.calls_in(message)
    if chat.NATIVE not in message:
        if text := chat.text_in(message):
            yield {"role": "assistant", "content": text}
        for call in calls:
            yield {"type": "function_call", "call_id": call.call_id, "name": call.tool, "arguments": call.arguments}
        return
    arguments = (call.arguments for call in calls)
    for item in message[chat.NATIVE]:
        shown = next(arguments, None) if item.get("type") in LOCAL_CALLS else None
        yield {**item, "arguments": shown} if item.get("type") == "function_call" else item


def _content(message: Json) -> str | list[Json]:
    text, media = chat.text_in(message), [*_media(chat.media_in(message))]
    return [{"type": "input_text", "text": text}, *media] if media else text


def _media(parts: Iterable[Json]) -> Iterator[Json]:
    for part in parts:
        match part:
            case {chat.NATIVE: native}:
                yield native
            case {"image_url": {"url": url}}:
                yield {"type": "input_image", "image_url": url}
            case _:
                yield {"type": "input_text", "text": f"[{part['type']}]"}
