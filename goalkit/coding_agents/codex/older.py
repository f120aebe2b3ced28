"""What older versions of Codex printed and saved, as the lines that stand for it now."""

import shlex

from goalkit.coding_agents.reader import Json, content_text, object_at, string

# The type that an older line gets if it holds no evidence.
BOOKKEEPING = "bookkeeping"

_OLDER_ITEMS = ("message", "reasoning", "function_call", "function_call_output", "local_shell_call")
_OLDER_NOISE = ("task_started", "task_complete", "token_count", "turn_diff", "plan_update", "background_event")


def is_older_saved(line: Json) -> bool:
    return line.get("record_type") == "state" or _is_header(line)


def saved_line(line: Json) -> Json:
    """The first rollouts held a header and bare items."""
    if _is_header(line):
        return {"type": "session_meta", "payload": line}
    if line.get("record_type") == "state":
        return {"type": BOOKKEEPING}
    is_item = line.get("type") in _OLDER_ITEMS or "call_id" in line
    return {"type": "response_item", "payload": line} if is_item else line


def is_older_stream(line: Json) -> bool:
    return object_at(line, "msg").get("type") in ("task_started", "agent_message", "exec_command_begin")


def stream_line(line: Json) -> Json:
    """The first streams held events under `msg`. The next had items, with other names for their types."""
    match line:
        case {"msg": {"type": str()} as event}:
            return _from_event(event)
        case {"type": "session.created"}:
            return {"type": "thread.started", "thread_id": line.get("session_id")}
        case {"item": {"item_type": kind} as item}:
            return {**line, "item": {**item, "type": "agent_message" if kind == "assistant_message" else kind}}
        case {"workdir": _, "sandbox": _}:  # the settings, which came first
            return {"type": BOOKKEEPING}
    return line


def _is_header(line: Json) -> bool:
    return {"id", "timestamp", "instructions"} <= line.keys() <= {"id", "timestamp", "instructions", "git"}


def _from_event(event: Json) -> Json:
    kind = event["type"]
    name, _, stage = kind.rpartition("_")
    if stage in ("begin", "end") and (call := _call(name, event)):
        item = {"id": event.get("call_id"), **call}
        return {"type": "item.started" if stage == "begin" else "item.completed", "item": item}
    if kind == "agent_message":
        return {"type": "item.completed", "item": {"type": kind, "text": event.get("message")}}
    if kind in _OLDER_NOISE or stage == "delta" or kind.startswith("agent_reasoning"):
        return {"type": BOOKKEEPING}
    return event


def _call(name: str, event: Json) -> Json | None:
    match name:
        case "exec_command":
            words = event.get("command")
            command = shlex.join(map(string, words)) if isinstance(words, list) else words
            output = event.get("aggregated_output") or string(event.get("stdout")) + string(event.get("stderr"))
            return {**event, "type": "command_execution", "command": command, "aggregated_output": output}
        case "patch_apply":
            output = content_text(event.get("stdout") or event.get("stderr"))
            status = "completed" if event.get("success") else "failed"
            return {"type": "file_change", "changes": event.get("changes"), "output": output, "status": status}
        case "mcp_tool_call":
            result = object_at(event, "result", "Ok")
            status = "completed" if result and not result.get("isError") else "failed"
            error = {"message": object_at(event, "result").get("Err")}
            return {**object_at(event, "invocation"), "type": name, "result": result, "error": error, "status": status}
    return None
