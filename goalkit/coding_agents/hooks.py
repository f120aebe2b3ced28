"""The hook protocol that the coding agents share: what they send, and what they take as an answer.

`HookFormat` reads the common shape. Each agent's `hooks` module says where that agent differs.
"""

import json
import re
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import ClassVar, TypeAlias, assert_never

from attrs import frozen

from goalkit.coding_agents.reader import Json, content_text, json_text, object_at, objects_in, string
from goalkit.coding_agents.shell_route import without_read_back
from goalkit.core.marker import unmarked
from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.errors import InputError

# The field under which `read` passes its `saved_bytes` on.
SAVED_BYTES = "goalkit_saved_bytes"

_SESSION_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,99}")
# A program puts these before the user's words.
_CONTEXT_ELEMENT = re.compile(r"\s*<(hook_context|system-reminder|ide_[a-z_]{1,20})>")
# A program sends these as prompts of their own, such as <task-notification> when a background command ends.
_PROGRAM_ELEMENT = re.compile(r"\s*<([a-z]{1,20}(?:[-_:][a-z]{1,20}){1,4}|channel)[ >]")
_ATTACHED_FILES = "\n--- Content from referenced files ---"
_UNFINISHED = "running", "pending"


@frozen
class SessionOpened:
    """The agent has started or resumed this conversation."""


@frozen
class Compacted:
    """The agent has replaced its history with a summary."""


@frozen
class Prompted:
    """A prompt that is the user's, unless the agent says that it cannot vouch for that."""

    text: str
    is_vouched_for: bool = True


@frozen
class ToolUsed:
    """`scheduled_prompt` is what the model has set, with this call, to arrive later as if the user had typed it."""

    call: ToolCalled
    result: ToolAnswered
    scheduled_prompt: str = ""


@frozen
class Stopping:
    words: str
    scheduled_prompts: tuple[str, ...] = ()
    has_background_work: bool = False


@frozen
class RequestFailed:
    reason: str


HookEvent: TypeAlias = SessionOpened | Compacted | Prompted | ToolUsed | Stopping | RequestFailed


@frozen
class Payload:
    """`event` is None if nothing that concerns a goal has happened."""

    event_name: str
    event: HookEvent | None
    session: str
    folder: Path | None
    transcript: Path | None
    is_plan_mode: bool


@frozen
class Proceed:
    """Let the agent do what it was about to. The user sees `notice`, and the model gets `context`."""

    notice: str = ""
    context: str = ""


@frozen
class BlockStop:
    """Do not let the agent stop. The model gets `prompt`, and the agents show that to the user too."""

    prompt: str
    notice: str


@frozen
class ReplyToUser:
    """Answer the user's prompt with no request to the model."""

    text: str


HookAnswer: TypeAlias = Proceed | BlockStop | ReplyToUser


class HookFormat:
    name: ClassVar[str]
    # goalkit installs into the first file. Earlier releases may have used the others.
    settings_files: ClassVar[tuple[str, ...]]
    settings_allow_comments: ClassVar[bool] = False
    trust_step: ClassVar[str]

    prompt_event: ClassVar[str] = "UserPromptSubmit"
    stop_event: ClassVar[str] = "Stop"
    tool_events: ClassVar[tuple[str, ...]] = ("PostToolUse", "PostToolUseFailure")
    failure_events: ClassVar[tuple[str, ...]] = ("StopFailure",)

    # The agent sets this to the session's id for the commands that its model runs.
    shell_variable: ClassVar[str]
    # The agent cuts an answer's text that is longer than this.
    context_bytes: ClassVar[int] = 100_000
    # How the user raises `most_blocks`, and whether a tool call restarts the agent's count.
    cap_advice: ClassVar[str] = ""
    tools_restart_the_count: ClassVar[bool] = True
    # Whether each stop reports all that the model has said since the user's prompt.
    repeats_words: ClassVar[bool] = False
    # Whether a payload says that the agent is in plan mode.
    reports_plan_mode: ClassVar[bool] = True
    # If no event reports a compaction: the text by which one is known in the saved conversation.
    compaction_mark: ClassVar[str] = ""

    def key(self, session: str) -> str:
        """The name of a conversation's goal in the store."""
        return f"{self.name}-{session}"

    def is_shell_of(self, key: str, environment: Mapping[str, str]) -> bool:
        """Whether `environment` is that of a command which the model runs in this key's conversation."""
        return self.shell_variable in environment and key == self.key(environment[self.shell_variable])

    def most_blocks(self, environment: Mapping[str, str], project: Path) -> int | None:
        """After this many blocked stops in a row the agent stops, whatever a hook says."""
        return None

    def hook_entries(self, command: str) -> dict[str, Json]:
        """For each event, the entry in the settings that runs `command`."""
        # The slow ones may run checks and sit out a wait. goalkit bounds those, and a timeout would let the agent stop.
        quick = dict.fromkeys(["SessionStart", *self.tool_events], 120)
        slow = dict.fromkeys([self.prompt_event, self.stop_event, *self.failure_events], 86_400)
        return {event: {"hooks": [self._hook(command, seconds)]} for event, seconds in (quick | slow).items()}

    def read(self, data: bytes, saved_bytes: int | None = None) -> Payload:
        """If the payload is read late, `saved_bytes` is how long the saved conversation was when it came."""
        try:
            fields = json.loads(data.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError) as error:
            raise InputError("The agent sent its hook something that is not JSON.") from error
        if not isinstance(fields, dict) or not _SESSION_ID.fullmatch(string(fields.get("session_id"))):
            raise InputError("The agent sent its hook no usable session_id.")
        name, folder, transcript = (string(fields.get(key)) for key in ("hook_event_name", "cwd", "transcript_path"))
        return Payload(
            name,
            self._event(name, {**fields, SAVED_BYTES: saved_bytes}),
            fields["session_id"],
            Path(folder) if folder else None,
            Path(transcript) if transcript else None,
            fields.get("permission_mode") == "plan",
        )

    def _hook(self, command: str, timeout_seconds: int) -> Json:
        return {"type": "command", "command": command, "timeout": timeout_seconds}

    def _event(self, name: str, fields: Json) -> HookEvent | None:
        if name in self.tool_events:
            used = self._tool_use(fields)
            return ToolUsed(without_read_back(used.call), used.result, used.scheduled_prompt)
        if fields.get("agent_id"):  # a sub-agent's prompt is the model's, and its stop ends no turn
            return None
        if name == "SessionStart":
            return Compacted() if fields.get("source") == "compact" else SessionOpened()
        if name == self.prompt_event:
            return self._prompt(fields)
        if name == self.stop_event:
            return self._stop(fields)
        if name in self.failure_events:
            parts = (string(fields.get(key)) for key in ("error", "error_details", "last_assistant_message"))
            return RequestFailed(": ".join(dict.fromkeys(filter(None, parts))) or "The agent's request failed.")
        return None

    def _prompt(self, fields: Json) -> Prompted | None:
        prompt, start = string(fields.get("prompt")), 0
        while opening := _CONTEXT_ELEMENT.match(prompt, start):
            if (end := prompt.find(closing := f"</{opening[1]}>", opening.end())) < 0:
                break
            start = end + len(closing)
        text = prompt[start:].partition(_ATTACHED_FILES)[0].strip()
        return Prompted(text) if unmarked(text).strip() and not _PROGRAM_ELEMENT.match(text) else None

    def _stop(self, fields: Json) -> Stopping:
        return Stopping(
            string(fields.get("last_assistant_message")),
            tuple(string(job.get("prompt")) for job in objects_in(fields.get("session_crons"))),
            any(task.get("status", "running") in _UNFINISHED for task in objects_in(fields.get("background_tasks"))),
        )

    def _tool_use(self, fields: Json) -> ToolUsed:
        call_id, tool = string(fields.get("tool_use_id")), string(fields.get("tool_name")) or "unknown"
        subagent = (string(fields.get("agent_type")) or "sub-agent") if fields.get("agent_id") else None
        if fields["hook_event_name"] == "PostToolUseFailure":
            text, failed = content_text(fields.get("error")), True
        else:
            response = fields.get("tool_response")
            text, failed = self._result_text(response), any(map(object_at(response).get, ("error", "isError")))
        call = ToolCalled(call_id, tool, json_text(fields.get("tool_input", {})))
        return ToolUsed(call, ToolAnswered(call_id, text, failed, tool, subagent))

    def _result_text(self, response: object) -> str:
        match response:
            case {"llmContent": content} | {"content": list(content)}:
                return content_text(content)
        return content_text(response)


def hook_format(name: str) -> HookFormat:
    """The format of the agent that has this name in the table."""
    found: HookFormat = import_module(f"{__package__}.{name}.hooks").HOOKS
    return found


def answer_json(answer: HookAnswer, event_name: str) -> dict[str, object]:
    """Codex ignores an answer that has a key which it does not know, so there is nothing here but what it needs."""
    match answer:
        case BlockStop(prompt, notice):
            return {"decision": "block", "reason": prompt, "systemMessage": notice}
        case ReplyToUser(text):
            # With a "block", Claude Code would put the prompt back, in front of whatever the user types next.
            return {"continue": False, "stopReason": text}
        case Proceed(notice, context):
            added = {"hookSpecificOutput": {"hookEventName": event_name, "additionalContext": context}}
            return {**({"systemMessage": notice} if notice else {}), **(added if context else {})}
        case _:
            assert_never(answer)
