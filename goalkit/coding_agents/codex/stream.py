"""What Codex prints."""

from collections.abc import Iterator

from attrs import define

from goalkit.coding_agents.codex import PROSE_TOOLS, older, usage_of, with_exit_code
from goalkit.coding_agents.events import (
    Denied,
    Event,
    Failed,
    Retrying,
    SessionStarted,
    TotalSpent,
)
from goalkit.coding_agents.reader import (
    Json,
    Reader,
    content_text,
    integer,
    json_text,
    object_at,
    objects_in,
    skipped,
    string,
)
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled, UserSaid


@define
class CodexStream(Reader):
    """The output of `codex exec --json`."""

    format = "codex-stream"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        is_current = line.get("type") in ("thread.started", "turn.started", "item.started", "item.completed")
        return is_current or older.is_older_stream(line)

    def read(self, line: Json) -> Iterator[Event]:
        match line := older.stream_line(line):
            case {"type": "thread.started", "thread_id": str(session)}:
                self.reported.clear()  # each run numbers its items from 0
                yield SessionStarted(session)
            case {"type": "item.started" | "item.completed" as stage, "item": dict(item)}:
                yield from self._item(item, is_done=stage == "item.completed")
            case {"type": "turn.completed"}:
                yield TotalSpent(usage_of(line.get("usage")), covers_session=True)
            case {"type": "turn.failed"}:
                yield Failed(string(object_at(line, "error").get("message")))
            case {"type": "error", "message": str(message)}:
                yield Retrying(message)
            case {"prompt": str(prompt)} if len(line) == 1:  # only older versions repeat it
                yield UserSaid(prompt)
            case _:
                yield skipped("event", line.get("type"), ("turn.started", "item.updated", older.BOOKKEEPING))

    def _item(self, item: Json, *, is_done: bool) -> Iterator[Event]:
        call_id, kind = string(item.get("id")), item.get("type")
        if call := _streamed_call(item):
            tool, arguments, output = call
            if self._is_new(call_id):
                yield ToolCalled(call_id, tool, json_text(arguments))
            if is_done:
                del self.reported[call_id]
                code = integer(item.get("exit_code"))
                failed = bool(code) or item.get("status") in ("failed", "declined")
                yield ToolAnswered(call_id, with_exit_code(output, code), failed)
                if item.get("status") == "declined":
                    yield Denied(call_id, tool)
        elif kind != "agent_message":
            yield skipped("item", kind, ("reasoning", "todo_list", "error"))  # an "error" item is a warning
        elif is_done:
            yield AgentSaid(string(item.get("text")))


def _streamed_call(item: Json) -> tuple[str, object, str] | None:
    """The tool, the arguments and the output, if the item is a call. The tools get the names that the model uses."""
    match item:
        case {"type": "command_execution", "command": command}:
            return "exec_command", {"command": command}, string(item.get("aggregated_output"))
        case {"type": "file_change", "changes": changes}:
            files = "\n".join(f"{change.get('kind')} {change.get('path')}" for change in objects_in(changes))
            return "apply_patch", {"changes": changes}, files or string(item.get("output"))
        case {"type": "mcp_tool_call", "server": server, "tool": tool}:
            output = object_at(item, "error").get("message") or object_at(item, "result").get("content")
            return f"mcp__{server}__{tool}", item.get("arguments") or {}, content_text(output)
        case {"type": "collab_tool_call"}:
            states = object_at(item, "agents_states").values()
            reports = "\n".join(string(object_at(state).get("message")) for state in states)
            return "sub_agent", {"action": item.get("tool"), "prompt": item.get("prompt")}, reports
        case {"type": "web_search"}:
            return "web_search", {"query": item.get("query")}, ""
    return None
