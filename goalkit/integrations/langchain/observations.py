"""LangChain's messages as observations, and the results that a conversation lacks."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.messages.tool import tool_call
from langgraph.types import Command

from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled
from goalkit.core.pairing import NO_RESULT
from goalkit.providers.parts import as_text, object_in, readable


def observations_in(reply: Sequence[BaseMessage]) -> Iterator[Observation]:
    # The calls that come already answered are those that carry a structured response.
    output_ids = {message.tool_call_id for message in reply if isinstance(message, ToolMessage)}
    for message in reply:
        if not isinstance(message, AIMessage):
            continue
        for block in message.content_blocks:
            if block["type"] == "server_tool_call":
                yield ToolCalled(block["id"], block["name"], as_text(block.get("args") or block.get("extras", {})))
            elif block["type"] == "server_tool_result":
                output = as_text(readable(block.get("output", "")))
                yield ToolAnswered(block["tool_call_id"], output, block.get("status") == "error")
        yield AgentSaid(message.text)
        for call in message.tool_calls:
            yield AgentSaid(as_text(call["args"])) if call["id"] in output_ids else call_of(call)


def with_every_result(messages: Sequence[BaseMessage], known: Mapping[str, ToolMessage]) -> Iterator[BaseMessage]:
    """`messages` with a result for each call that lacks one, since providers refuse such a conversation."""
    waiting: dict[str, ToolCalled] = {}
    for message in [*messages, None]:
        if isinstance(message, ToolMessage):
            waiting.pop(message.tool_call_id, None)
        else:
            yield from (known.get(id) or tool_message(call, NO_RESULT, failed=True) for id, call in waiting.items())
            calls = map(call_of, message.tool_calls) if isinstance(message, AIMessage) else ()
            waiting = {call.call_id: call for call in calls}
        if message is not None:
            yield message


def call_of(call: ToolCall) -> ToolCalled:
    return ToolCalled(call["id"] or "", call["name"], as_text(call["args"]))


def tool_call_of(call: ToolCalled) -> ToolCall:
    return tool_call(name=call.tool, args=object_in(call.arguments) or {}, id=call.call_id)


def results_in(output: object) -> Iterator[ToolMessage]:
    """The results in what a tool or a graph's node returned."""
    match output:
        case ToolMessage():
            yield output
        case Command(update=inner) | {"messages": inner}:
            yield from results_in(inner)
        case list() | tuple():
            for each in output:
                yield from results_in(each)


def tool_message(call: ToolCalled, text: str, *, failed: bool) -> ToolMessage:
    return ToolMessage(text, tool_call_id=call.call_id, name=call.tool, status="error" if failed else "success")


def text_of(message: ToolMessage) -> str:
    return "\n".join(map(_block_text, message.content_blocks))


def _block_text(block: Mapping[str, Any]) -> str:
    if block["type"] in ("image", "audio", "video", "file"):
        return f"[{block['type']}]"
    return as_text(block["text"] if block["type"] == "text" else readable(block.get("value", block)))
