"""LangChain's messages as a history stores them, and a history's view as LangChain's messages."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from pydantic_core import to_jsonable_python

from goalkit.integrations import stored_messages as chat
from goalkit.integrations.langchain.observations import call_of, tool_call_of
from goalkit.providers.parts import THINKING_TYPES
from goalkit.providers.shapes import Json

_REPLY_FIELDS = {"content", "additional_kwargs", "response_metadata", "id", "name"}


def stored(message: BaseMessage, blocks_checksum: int) -> Json:
    if isinstance(message, AIMessage):
        native = to_jsonable_python(message.model_dump(include=_REPLY_FIELDS), bytes_mode="base64", fallback=str)
        return chat.reply(message.text, map(call_of, message.tool_calls), native, blocks_checksum)
    blocks = [] if isinstance(message.content, str) else message.content
    content = chat.content(message.text, (it for it in blocks if isinstance(it, dict) and it.get("type") != "text"))
    if isinstance(message, ToolMessage):
        native = {"name": message.name, "status": message.status}
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": content, chat.NATIVE: native}
    return {"role": "system" if isinstance(message, SystemMessage) else "user", "content": content}


def messages_in(view: Iterable[Json], blocks_checksum: int) -> Iterator[AnyMessage]:
    tools: dict[str, str] = {}
    for message in view:
        match message["role"]:
            case "assistant":
                tools = {call.call_id: call.tool for call in chat.calls_in(message)}
                yield _reply(message, blocks_checksum)
            case "tool":
                call_id = message["tool_call_id"]
                fields = message.get(chat.NATIVE) or {"name": tools.get(call_id)}
                yield ToolMessage(_content(message), tool_call_id=call_id, **fields)
            case "user":
                yield HumanMessage(_content(message))
            case _:
                yield SystemMessage(_content(message))


def _reply(message: Json, blocks_checksum: int) -> AIMessage:
    calls = [*map(tool_call_of, chat.calls_in(message))]
    fields = message.get(chat.NATIVE) or {"content": chat.text_in(message)}
    if isinstance(fields["content"], list):
        # Some providers' blocks repeat each call. They must show the view's arguments, and only calls that it has.
        arguments = {call["id"]: call["args"] for call in calls}
        dropped = THINKING_TYPES if chat.precedes_a_fold(message, blocks_checksum) else ()
        fields["content"] = [*_blocks(fields["content"], arguments, dropped)]
    fields.get("additional_kwargs", {}).pop("tool_calls", None)
    return AIMessage(**fields, tool_calls=calls)


def _blocks(blocks: Iterable[Any], arguments: dict[Any, Any], dropped: Iterable[str]) -> Iterator[Any]:
    for block in blocks:
        match block:
            case {"type": "function_call", "call_id": call_id}:
                if call_id in arguments:
                    yield {**block, "arguments": json.dumps(arguments[call_id], ensure_ascii=False)}
            case {"type": "tool_use", "id": call_id}:
                if call_id in arguments:
                    yield {**block, "input": arguments[call_id]}
            case {"type": kind, "signature": _} | {"type": kind, "data": _} if kind in dropped:
                pass
            case _:
                yield block


def _content(message: Json) -> str | list[str | Json]:
    text, media = chat.text_in(message), [part.get(chat.NATIVE, part) for part in chat.media_in(message)]
    return [{"type": "text", "text": text}, *media] if media else text
