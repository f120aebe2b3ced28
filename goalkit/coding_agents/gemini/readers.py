"""Gemini CLI. Its stream leaves out exit codes, most results and sub-agents, which only its saved files have."""

import re
from collections.abc import Iterator

from attrs import define, evolve, field

from goalkit.coding_agents.events import (
    Denied,
    Failed,
    Injected,
    Retrying,
    RunEnded,
    SessionStarted,
    Skipped,
    StreamEvent,
    TotalSpent,
)
from goalkit.coding_agents.google_parts import is_api_message, part_events
from goalkit.coding_agents.reader import (
    Injections,
    Json,
    Reader,
    content_text,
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
    {"invoke_agent", "complete_task", "generalist", "codebase_investigator", "cli_help", "activate_skill"}
    | {"write_todos", "update_topic", "save_memory", "exit_plan_mode"}
)

_SHELL = "run_shell_command"
# With no permission for these, the program does not offer them, and answers that there is no such tool.
_GUARDED_TOOLS = (_SHELL, "replace", "write_file", "web_fetch")
INJECTIONS = Injections(
    elements=("session_context", "hook_context", "loaded_context", "state_snapshot"),
    openings=(
        r"This is the (?:Gemini CLI|Qwen Code)\. We are setting up the context.*",
        r"Here is (?:a summary of changes in )?the user's editor context.*",
        r"System: Please continue\.\s*\Z",
    ),
)
_CANNED_REPLIES = ("Got it. Thanks for the context!", "Got it. Thanks for the additional context!")
_ATTACHED_FILES = "--- Content from referenced files ---"
_REPEATED = Skipped("repeated message")
_WRAPPER = "<untrusted_context>\n", "\n</untrusted_context>"
_SHELL_FOOTER = re.compile(r"(Exit Code|Signal|Background PIDs|Process Group PGID): [\w, ()-]{1,200}")


@define
class GeminiStream(Reader):
    """The output of `gemini --output-format stream-json`."""

    format = "gemini-stream"
    prose_tools = PROSE_TOOLS
    _deltas: list[str] = field(factory=list)
    _tools: dict[str, str] = field(factory=dict)

    @staticmethod
    def recognises(line: Json) -> bool:
        return (line.get("type") == "init" and "session_id" in line) or {"tool_name", "tool_id"} <= line.keys()

    def read(self, line: Json) -> Iterator[StreamEvent]:
        if line.get("role") == "assistant" and isinstance(line.get("content"), str):
            self._deltas.append(line["content"])
            return
        yield from self.finish()
        match line:
            case {"type": "init", "session_id": str(session)}:
                yield SessionStarted(session)
            case {"type": "message", "role": "user", "content": str(text)}:
                yield from user_words([text], INJECTIONS)
            case {"type": "tool_use", "tool_id": str(call_id), "tool_name": str(tool)}:
                self._tools[call_id] = tool
                yield ToolCalled(call_id, tool, json_text(line.get("parameters", {})))
            case {"type": "tool_result", "tool_id": str(call_id)}:
                tool, error = self._tools.pop(call_id, ""), object_at(line, "error")
                text = content_text(error.get("message") or line.get("output"))
                yield ToolAnswered(call_id, text, line.get("status") != "success")
                kind = error.get("type")
                if kind == "policy_violation" or (kind == "tool_not_registered" and tool in _GUARDED_TOOLS):
                    yield Denied(call_id, tool)
            case {"type": "error", "severity": "error", "message": str(message)}:
                yield Retrying(message)
            case {"type": "result"}:
                yield TotalSpent(_run_total(object_at(line, "stats")))
                if line.get("status") == "error":
                    yield Failed(string(object_at(line, "error").get("message")))
                yield RunEnded()
            case _:
                yield skipped("event", line.get("type"), ("error",))

    def finish(self) -> Iterator[StreamEvent]:
        text, self._deltas = "".join(self._deltas), []
        if text:
            yield AgentSaid(text)


@define
class GeminiSaved(Reader):
    """A file in `~/.gemini/tmp`. A message is written again, whole, whenever it gains something.

    `/chat save` writes the API's own messages instead, as Qwen Code's does too.
    """

    format = "gemini-saved"
    prose_tools = PROSE_TOOLS

    @staticmethod
    def recognises(line: Json) -> bool:
        return "projectHash" in line or line.get("type") == "gemini" or is_api_message(line)

    def read(self, line: Json) -> Iterator[StreamEvent]:
        match line:
            case {"type": "gemini", "id": str(message_id)}:
                yield from self._reply(message_id, line)
            case {"type": "user", "id": str(message_id)}:
                yield from self._prompt(line.get("content")) if self._is_new(message_id) else [_REPEATED]
            case {"projectHash": _}:
                self.subagent = "sub-agent" if line.get("kind") == "subagent" else None
                yield SessionStarted(string(line.get("sessionId")))
                yield from self._messages(line)  # older versions save one JSON document
            case {"role": "model", "parts": [{"text": str(text)}]} if text in _CANNED_REPLIES:
                yield Skipped("reply that no model wrote")
            case {"role": "user" | "model" as role, "parts": list(parts)}:
                yield from self._api_message(role, objects_in(parts))
            case {"$set": {"messages": list()} as update}:
                yield from self._messages(update)
            case {"$set": _} | {"$patch": _} | {"$rewindTo": _}:
                yield Skipped("update to an earlier line")
            case _:
                yield skipped("line", line.get("type"), ("info", "warning", "error"))

    def _messages(self, holder: Json) -> Iterator[StreamEvent]:
        for message in objects_in(holder.get("messages")):
            yield from self.read(message)

    def _api_message(self, role: str, parts: list[Json]) -> Iterator[StreamEvent]:
        if role == "user" and not any("functionResponse" in part for part in parts):
            yield from self._prompt(parts)
            return
        for event in part_events(parts, None):
            match event:
                case AgentSaid(text) if role == "user":
                    yield Injected(text)
                case ToolAnswered():
                    yield tidied(event)
                case _:
                    yield event

    def _prompt(self, content: object) -> Iterator[StreamEvent]:
        parts = [{"text": content}] if isinstance(content, str) else objects_in(content)
        if any("functionResponse" in part for part in parts):
            yield _REPEATED  # the reply that made the call holds its result
            return
        texts = [*map(content_text, parts)]
        typed = next((place for place, text in enumerate(texts) if text.strip() == _ATTACHED_FILES), len(texts))
        if self.subagent or any("<state_snapshot>" in text and text.lstrip().startswith("<") for text in texts):
            typed = 0
        yield from user_words(texts[:typed], INJECTIONS)
        yield from map(Injected, texts[typed:])

    def _reply(self, message_id: str, line: Json) -> Iterator[StreamEvent]:
        usage = usage_in(line.get("tokens"), ("input", "tool"), "cached", ("output", "thoughts"), line.get("model"))
        yield from self._spent(message_id, usage)
        content = line.get("content")
        parts = [part for part in objects_in(content) if not part.get("thought")]
        text = string(content) or "".join(string(part.get("text")) for part in parts)
        if line.get("thoughts") and self._is_new(f"thoughts {message_id}"):
            yield Skipped("reasoning")
        if text and self._is_new(message_id):
            yield AgentSaid(text)
        for call in objects_in(line.get("toolCalls")):
            call_id, tool = string(call.get("id")), string(call.get("name"))
            if call.get("status") in ("success", "error", "cancelled") and self._is_new(f"call {call_id}"):
                yield ToolCalled(call_id, tool, json_text(call.get("args", {})))
                yield self._answer(call_id, tool, call)

    def _answer(self, call_id: str, tool: str, call: Json) -> ToolAnswered:
        events = part_events(objects_in(call.get("result")), None)
        texts = [event.content for event in events if isinstance(event, ToolAnswered)]
        return tidied(ToolAnswered(call_id, "\n".join(texts), call["status"] != "success", tool, self.subagent))


def tidied(answer: ToolAnswered) -> ToolAnswered:
    """A result as the model got it, without what the program put around it."""
    answer = evolve(answer, content=_unwrapped(answer.content))
    return _shell_answer(answer) if answer.tool == _SHELL else answer


def _run_total(stats: Json) -> Usage:
    usage = usage_in(stats, ["input_tokens"], "cached", ["output_tokens"])
    total = usage_in(stats, ["total_tokens"], "", ()).input_tokens  # only this figure includes the thoughts
    return evolve(usage, output_tokens=max(usage.output_tokens, total - usage.input_tokens))


def _unwrapped(text: str) -> str:
    opening, closing = _WRAPPER
    inside, found, after = text.rpartition(closing)
    # A long result has a notice before the opening tag. Only a hook's context follows the closing one.
    is_wrapped = found and (not after.strip() or after.lstrip().startswith("<hook_context>"))
    return inside.removeprefix(opening) if is_wrapped else text


def _shell_answer(answer: ToolAnswered) -> ToolAnswered:
    """A command that fails has the status "success". Only the lines under its output tell, and only if it failed."""
    lines = answer.content.split("\n")
    footer = []
    while lines and _SHELL_FOOTER.fullmatch(lines[-1]):
        footer.append(lines.pop())
    # Process ids differ in every run, so they would make the same result look like news.
    failures = [line for line in reversed(footer) if line.startswith(("Exit Code", "Signal"))]
    failures = [line for line in failures if not line.endswith((": 0", ": (none)"))]
    content = "\n".join([*lines, *failures]).removeprefix("Output: ")
    return evolve(answer, content=content, failed=answer.failed or bool(failures))
