"""Codex. Its stream reports finished items, and its saved "rollouts" hold the items of OpenAI's Responses API."""

import re
from collections.abc import Iterator

from attrs import define, evolve

from goalkit.coding_agents.codex import older
from goalkit.coding_agents.events import (
    Billing,
    Denied,
    Failed,
    Injected,
    Retrying,
    RunEnded,
    SessionStarted,
    Skipped,
    StreamEvent,
    SubagentStarted,
    TotalSpent,
)
from goalkit.coding_agents.reader import (
    Injections,
    Json,
    Reader,
    content_text,
    integer,
    json_text,
    object_at,
    objects_in,
    skipped,
    string,
    usage_in,
    user_words,
    with_exit_code,
)
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.usage import Usage

PROSE_TOOLS = frozenset(
    {"spawn_agent", "wait", "wait_agent", "send_input", "send_message", "resume_agent", "close_agent", "list_agents"}
    | {"followup_task", "sub_agent", "update_plan", "create_goal"}
)
INJECTIONS = Injections(
    elements=(
        "environment_context",
        "user_instructions",
        "hook_prompt",
        "turn_aborted",
        "subagent_notification",
        "user_shell_command",
        "user_action",
        "(?:internal_)?goal_context",
        "codex_internal_context",
        "recommended_plugins",
        "skill",
    ),
    openings=(
        r"# AGENTS\.md instructions.*",
        r"Warning: (?:apply_patch was requested via|The maximum number of unified exec processes).*",
        r"# (?:Context from my IDE|Files mentioned by the user).*?\n## My request for Codex:",
    ),
)

_NOISE = frozenset(
    {"session_meta", "event_msg", "turn_context", "world_state", "compacted", "token_usage_record"}
    | {"retained_context", "security_risk_score", "inter_agent_communication_metadata", older.BOOKKEEPING}
)
_NOISE_ITEMS = ("reasoning", "compaction", "ghost_snapshot", "additional_tools")
_OUTPUT_HEADER = re.compile(
    r"(?:(?:Chunk ID|Wall time|Original token|Total output|Exit code|Process )[^\n]{0,80}\n){1,6}Output:\n?"
)
_EXIT_CODE = re.compile(r'(?:Process exited with code |Exit code: |"metadata": ?\{"exit_code": ?)(-?\d{1,10})')
_SPAWNED = re.compile(r'\{"agent_id": ?"([\w-]{1,80})"')
_STATUSES = ("completed", "failed", "declined")


@define
class CodexStream(Reader):
    """The output of `codex exec --json`."""

    format = "codex-stream"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        is_current = line.get("type") in ("thread.started", "turn.started", "item.started", "item.completed")
        return is_current or older.is_older_stream(line)

    def read(self, line: Json) -> Iterator[StreamEvent]:
        match line := older.stream_line(line):
            case {"type": "thread.started", "thread_id": str(session)}:
                self.reported.clear()  # each run numbers its items from 0
                yield SessionStarted(session)
            case {"type": "item.started" | "item.completed" as stage, "item": dict(item)}:
                yield from self._item(item, is_done=stage == "item.completed")
            case {"type": "turn.completed"}:
                yield TotalSpent(_usage(line.get("usage")), covers_session=True)
                yield RunEnded()
            case {"type": "turn.failed"}:
                yield Failed(string(object_at(line, "error").get("message")))
                yield RunEnded()
            case {"type": "error", "message": str(message)}:
                yield Retrying(message)
            case {"prompt": str(prompt)} if len(line) == 1:  # only older versions repeat it
                yield UserSaid(prompt)
            case _:
                yield skipped("event", line.get("type"), ("turn.started", "item.updated", older.BOOKKEEPING))

    def _item(self, item: Json, *, is_done: bool) -> Iterator[StreamEvent]:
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


@define
class CodexSaved(Reader):
    """A file in `~/.codex/sessions`. Its events repeat its items, and add the tokens and each call's status."""

    format = "codex-saved"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        is_current = "payload" in line and line.get("type") in ("session_meta", "response_item", "event_msg")
        return is_current or older.is_older_saved(line)

    def read(self, line: Json) -> Iterator[StreamEvent]:
        line = older.saved_line(line)
        payload = object_at(line, "payload")
        match line.get("type"), payload:
            case "session_meta", _ if self._is_new("session"):  # a fork repeats its parent's after its own
                if object_at(payload, "source").get("subagent"):
                    self.subagent = string(payload.get("agent_nickname")) or "sub-agent"
                yield SessionStarted(string(payload.get("id")))
            case "response_item", _ if object_at(line, "metadata").get("compaction_output"):
                yield Skipped("summary")
            case "response_item", _:
                yield from self._item(payload)
            case "event_msg", {"type": "token_count", "info": {"total_token_usage": total, "last_token_usage": last}}:
                # The event is also sent with no new reply, and then its total is the same.
                yield from self._spent(f"up to {_usage(total).total_tokens}", evolve(_usage(last), model=self.model))
                if object_at(payload, "rate_limits").get("plan_type"):
                    yield Billing()
            case "turn_context", {"model": str(model)}:
                self.model = model
                yield Skipped("line of type turn_context")
            case "event_msg", {"type": "item_completed", "item": {"id": str(call_id)} as item}:
                self.reported.pop("items", None)  # so that it stays among the newest
                self.reported["items"] = []
                if item.get("status") in _STATUSES:
                    self.reported[f"status {call_id}"] = [_STATUSES.index(item["status"])]
                yield Skipped("line of type event_msg")
            case "event_msg", {"type": "task_complete", "error": {"message": str(message)}}:
                yield Failed(message)
            case kind, _:
                yield skipped("line", kind, _NOISE)

    def _item(self, item: Json) -> Iterator[StreamEvent]:
        call_id, kind = string(item.get("call_id") or item.get("id")), string(item.get("type"))
        match item:
            case {"type": "message", "role": "assistant"}:
                yield AgentSaid(content_text(item.get("content")))
            case {"type": "message", "role": "user"}:
                yield from self._prompt(item)
            case {"type": "message", "role": "developer" | "system"}:
                yield Skipped("system message")
            case _ if kind.endswith("_call"):
                tool, namespace = string(item.get("name")) or kind.removesuffix("_call"), string(item.get("namespace"))
                tool = f"{namespace.removesuffix('__')}__{tool}" if namespace.startswith("mcp__") else tool
                yield ToolCalled(call_id, tool, json_text(item.get("arguments", item.get("input", item.get("action")))))
                if "call_id" not in item:  # it ran at OpenAI, which keeps the result
                    yield ToolAnswered(call_id, "", item.get("status") == "failed", agent=self.subagent)
                elif tool == "exec_command":
                    self.reported[f"command {call_id}"] = []
            case _ if kind.endswith("_output"):
                yield from self._output(call_id, content_text(item.get("output", item.get("tools"))))
            case _:
                yield skipped("item", item.get("type"), _NOISE_ITEMS)

    def _prompt(self, item: Json) -> Iterator[StreamEvent]:
        texts = [*map(content_text, objects_in(item.get("content")))] or [string(item.get("content"))]
        marks = objects_in(object_at(item, "internal_chat_message_metadata_passthrough").get("content_item_metadata"))
        authors = [object_at(mark, "provenance").get("type") for mark in marks]
        typed = []
        for place, text in enumerate(texts):
            if self.subagent or authors[place : place + 1] == ["harness"]:
                yield Injected(text)
            else:
                typed.append(text)
        yield from user_words(typed, INJECTIONS)

    def _output(self, call_id: str, text: str) -> Iterator[StreamEvent]:
        # The header's chunk id and time differ in every run, so they would make the same result look like news.
        header = _OUTPUT_HEADER.match(text)
        found = _EXIT_CODE.search(header[0] if header else text[-100:] if text.startswith('{"output":') else "")
        code = int(found[1]) if found else None
        status = next((_STATUSES[place] for place in self.reported.pop(f"status {call_id}", ())), None)
        output = with_exit_code(text[header.end() :], code) if header else text
        if header and "Process running" in header[0]:
            output = f"{output.rstrip()}\n[The command is still running.]"
        yield ToolAnswered(call_id, output, bool(code) or status in ("failed", "declined"), agent=self.subagent)
        # A command that the sandbox stopped gets no item, here or in the stream.
        is_command = self.reported.pop(f"command {call_id}", None) is not None
        if status == "declined" or (is_command and code and status is None and "items" in self.reported):
            yield Denied(call_id, "exec_command" if is_command else "apply_patch")
        if spawned := _SPAWNED.match(text):
            yield SubagentStarted(spawned[1])


def _usage(figures: object) -> Usage:
    return usage_in(figures, ["input_tokens"], "cached_input_tokens", ["output_tokens"])
