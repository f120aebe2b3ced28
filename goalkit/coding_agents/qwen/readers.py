"""Qwen Code. Its stream has the shape of Claude Code's, and its saved conversations hold Google's parts."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from attrs import define, evolve

from goalkit.coding_agents.claude.readers import denials_in, message_events
from goalkit.coding_agents.events import (
    Failed,
    Injected,
    Retrying,
    RunEnded,
    SessionStarted,
    Spent,
    StreamEvent,
    TotalSpent,
)
from goalkit.coding_agents.google_parts import part_events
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
)
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.core.usage import Usage

PROSE_TOOLS = frozenset(
    {"agent", "task", "send_message", "list_agents", "skill", "report_findings", "record_artifact"}
    | {"todo_write", "save_memory", "exit_plan_mode", "cron_create", "cron_list", "loop_wakeup"}
)

INJECTIONS = Injections(elements=("system-reminder", "task-notification", "qwen:[a-z-]{1,40}"))
_PROCESS_GROUP = re.compile(r"\nProcess Group PGID: \d{1,10}\Z")


@define
class QwenStream(Reader):
    """The output of `qwen --output-format stream-json`."""

    format = "qwen-stream"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        return "qwen_code_version" in line

    def read(self, line: Json) -> Iterator[StreamEvent]:
        match line:
            case {"type": "assistant", "message": {"content": [{"text": str(text)}]}} if text.startswith("[API Error:"):
                yield Retrying(text)  # the result tells whether the program gave up
            case {"type": "user" | "assistant" as role, "message": {"content": str() | list()} as message}:
                yield from self._spent(string(message.get("id")), _usage(message.get("usage"), message.get("model")))
                yield from tidied(
                    message_events(role, message, "sub-agent" if line.get("parent_tool_use_id") else None)
                )
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                yield SessionStarted(session)
            case {"type": "system", "subtype": "retry" | "api_retry"}:
                yield Retrying(json_text(line.get("data", "")), integer(line.get("error_status")))
            case {"type": "result"} if not line.get("parent_tool_use_id"):
                yield TotalSpent(_usage(line.get("usage")), covers_session=True)
                yield from denials_in(line)
                if line.get("is_error"):
                    yield Failed(content_text(object_at(line, "error").get("message") or line.get("subtype")))
                yield RunEnded()
            case _:
                yield skipped("event", line.get("type"), ("system", "stream_event", "result"))


@define
class QwenSaved(Reader):
    """A file in `~/.qwen/projects`."""

    format = "qwen-saved"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        return "parts" in object_at(line, "message") and "type" in line

    def read(self, line: Json) -> Iterator[StreamEvent]:
        subagent = (string(line.get("agentName")) or "sub-agent") if line.get("isSidechain") else None
        match line:
            case {"type": "user", "message": {"parts": list(parts)}}:
                texts = [*map(content_text, parts)]
                is_typed = line.get("subtype") in (None, "mid_turn_user_message")
                if is_typed and line.get("provenance", "real_user") == "real_user" and not subagent:
                    yield from user_words(texts, INJECTIONS)
                else:
                    yield from map(Injected, texts)
            case {"type": "assistant" | "tool_result" as kind, "message": {"parts": list(parts)}}:
                outputs = ("candidatesTokenCount", "thoughtsTokenCount")
                figures, model = line.get("usageMetadata"), line.get("model")
                usage = usage_in(figures, ["promptTokenCount"], "cachedContentTokenCount", outputs, model)
                if usage.total_tokens:
                    yield Spent(_within_total(usage, object_at(figures).get("totalTokenCount")))
                for event in tidied(part_events(objects_in(parts), subagent)):
                    yield Injected(event.text) if kind == "tool_result" and isinstance(event, AgentSaid) else event
            case {"systemPayload": {"uiEvent": {"event.name": "qwen-code.api_error"} as error}}:
                yield Retrying(string(error.get("error_message")), integer(error.get("status_code")))
            case _:
                yield skipped("line", line.get("type"), ("system",))


def _usage(figures: object, model: object = None) -> Usage:
    return usage_in(figures, ["input_tokens"], "cache_read_input_tokens", ["output_tokens"], model)


def _within_total(usage: Usage, total: object) -> Usage:
    """Some providers count the thoughts among the candidates already, which only the total shows."""
    if isinstance(total, int) and usage.input_tokens <= total < usage.total_tokens:
        return evolve(usage, output_tokens=total - usage.input_tokens)
    return usage


def tidied(events: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
    for event in events:
        match event:
            case ToolAnswered():
                yield evolve(event, content=without_process_id(event.content))
            case ToolCalled():
                yield unwrapped_call(event)
            case _:
                yield event


def without_process_id(output: str) -> str:
    """The id differs in every run, so it would make the same result look like news."""
    return _PROCESS_GROUP.sub("", output)


def unwrapped_call(call: ToolCalled) -> ToolCalled:
    """A tool that the model had to search for is called through `tool_call`, which must not hide its name."""
    if call.tool != "tool_call":
        return call
    with suppress(ValueError):
        match json.loads(call.arguments or ""):
            case {"name": str(tool)} as inner:
                return ToolCalled(call.call_id, tool, json_text(inner.get("arguments", {})))
    return call
