"""The three APIs that the scripted model speaks: how each writes a conversation, a reply, a stream and an error."""

import json
from dataclasses import dataclass


@dataclass
class Item:
    """`kind` is "system", "user", "assistant", "call" (whose text is its arguments) or "result"."""

    kind: str
    text: str
    id: str | None = None
    name: str | None = None


def _text(content):
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())


def _said(message):
    return Item("system" if message["role"] == "developer" else message["role"], _text(message.get("content")))


def _arguments(call):
    return call.arguments if isinstance(call.arguments, str) else json.dumps(call.arguments)


class _OpenAI:
    def error(self, status, message):
        kind = "requests" if status == 429 else "server_error" if status >= 500 else "invalid_request_error"
        code = "rate_limit_exceeded" if status == 429 else None
        return {"error": {"message": message, "type": kind, "param": None, "code": code}}


class Chat(_OpenAI):
    name = "chat"

    def items(self, body):
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Item("result", _text(message["content"]), message["tool_call_id"])
            elif message.get("content") or not message.get("tool_calls"):
                yield _said(message)
            for call in message.get("tool_calls") or ():
                yield Item("call", call["function"]["arguments"], call["id"], call["function"]["name"])

    def tools(self, body):
        return [tool["function"]["name"] for tool in body.get("tools") or ()]

    def schema(self, body):
        return (body.get("response_format") or {}).get("json_schema", {}).get("schema")

    def response(self, reply, model, number):
        message = {"role": "assistant", "content": None, "refusal": None, "annotations": []}
        message["refusal" if reply.refusal else "content"] = reply.text or (None if reply.calls else "")
        if reply.calls:
            message["tool_calls"] = [
                {
                    "id": f"call_{number}_{n}",
                    "type": "function",
                    "function": {"name": c.name, "arguments": _arguments(c)},
                }
                for n, c in enumerate(reply.calls)
            ]
        finish = "length" if reply.cut_off else "tool_calls" if reply.calls else "stop"
        return {
            "id": f"chatcmpl-{number}",
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [{"index": 0, "message": message, "finish_reason": finish, "logprobs": None}],
            "usage": {
                "prompt_tokens": reply.input_tokens,
                "completion_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
                "prompt_tokens_details": {"cached_tokens": reply.cached_tokens},
                "completion_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, whole):
        (choice,) = whole["choices"]
        chunk = whole | {"object": "chat.completion.chunk", "usage": None}
        delta = {key: choice["message"][key] for key in ("role", "content", "refusal")}
        calls = [
            {"tool_calls": [call | {"index": n}]} for n, call in enumerate(choice["message"].get("tool_calls", ()))
        ]
        for part in (delta, *calls):
            yield chunk | {"choices": [{"index": 0, "delta": part, "finish_reason": None}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        yield chunk | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Responses(_OpenAI):
    name = "responses"

    def items(self, body):
        if body.get("instructions"):
            yield Item("system", body["instructions"])
        given = body["input"]
        for item in [{"role": "user", "content": given}] if isinstance(given, str) else given:
            if item.get("type") == "function_call":
                yield Item("call", item["arguments"], item["call_id"], item["name"])
            elif item.get("type") == "function_call_output":
                yield Item("result", _text(item["output"]), item["call_id"])
            elif "role" in item:
                yield _said(item)

    def tools(self, body):
        return [tool.get("name") for tool in body.get("tools") or ()]

    def schema(self, body):
        return (body.get("text") or {}).get("format", {}).get("schema")

    def response(self, reply, model, number):
        status = "incomplete" if reply.cut_off else "completed"
        prose = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        part = {"type": "refusal", "refusal": reply.text} if reply.refusal else prose
        message = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": status, "content": [part]}
        calls = [
            {"type": "function_call", "id": f"fc_{number}_{n}", "call_id": f"call_{number}_{n}", "status": status}
            | {"name": call.name, "arguments": _arguments(call)}
            for n, call in enumerate(reply.calls)
        ]
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "model": model,
            "status": status,
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if reply.cut_off else None,
            "output": [message, *calls] if reply.text or not calls else calls,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            "usage": {
                "input_tokens": reply.input_tokens,
                "output_tokens": reply.output_tokens,
                "total_tokens": reply.input_tokens + reply.output_tokens,
                "input_tokens_details": {"cached_tokens": reply.cached_tokens, "cache_write_tokens": 0},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }

    def stream(self, whole):
        return (event | {"sequence_number": n} for n, event in enumerate(self._events(whole)))

    def _events(self, whole):
        yield {"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}
        for index, item in enumerate(whole["output"]):
            at = {"item_id": item["id"], "output_index": index}
            empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            if item["type"] == "message":
                (part,) = item["content"]
                key, at = "text" if "text" in part else "refusal", at | {"content_index": 0}
                yield {"type": "response.content_part.added", "part": part | {key: ""}} | at
                yield {"type": f"response.{part['type']}.delta", "delta": part[key], "logprobs": []} | at
                yield {"type": f"response.{part['type']}.done", key: part[key], "logprobs": []} | at
                yield {"type": "response.content_part.done", "part": part} | at
            else:
                yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]} | at
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": f"response.{whole['status']}", "response": whole}


class Messages:
    name = "messages"

    def items(self, body):
        if body.get("system"):
            yield Item("system", _text(body["system"]))
        for message in body["messages"]:
            content = message["content"]
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "tool_use":
                    yield Item("call", json.dumps(block["input"]), block["id"], block["name"])
                elif block["type"] == "tool_result":
                    yield Item("result", _text(block.get("content")), block["tool_use_id"])
                elif block["type"] == "text":
                    yield Item(message["role"], block["text"])

    def tools(self, body):
        return [tool["name"] for tool in body.get("tools") or ()]

    def schema(self, body):
        return (body.get("output_config") or {}).get("format", {}).get("schema")

    def error(self, status, message):
        kinds = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error", 529: "overloaded_error"}
        kind = kinds.get(status, "api_error" if status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def response(self, reply, model, number):
        calls = [
            {"type": "tool_use", "id": f"toolu_{number}_{n}", "name": call.name, "input": json.loads(_arguments(call))}
            for n, call in enumerate(reply.calls)
        ]
        stop = "refusal" if reply.refusal else "max_tokens" if reply.cut_off else "tool_use" if calls else "end_turn"
        return {
            "id": f"msg_{number}",
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [{"type": "text", "text": reply.text}, *calls] if reply.text else calls,
            "stop_reason": stop,
            "stop_sequence": None,
            "usage": {
                # Unlike OpenAI's, this count leaves the cached tokens out.
                "input_tokens": reply.input_tokens - reply.cached_tokens,
                "cache_read_input_tokens": reply.cached_tokens,
                "cache_creation_input_tokens": 0,
                "output_tokens": reply.output_tokens,
            },
        }

    def stream(self, whole):
        opening = {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 0}}
        yield {"type": "message_start", "message": whole | opening}
        for index, block in enumerate(whole["content"]):
            if block["type"] == "text":
                empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
            else:
                empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
            yield {"type": "content_block_start", "index": index, "content_block": block | empty}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
            yield {"type": "content_block_stop", "index": index}
        ending = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": whole["usage"]["output_tokens"]}}
        yield {"type": "message_stop"}


APIS = {"/v1/chat/completions": Chat(), "/v1/responses": Responses(), "/v1/messages": Messages()}
