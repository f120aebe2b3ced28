"""Reading what an agent sends to a hook."""

import json
import re
from pathlib import Path
from typing import TypeAlias

from attrs import frozen

from goalkit.coding_agents.reader import Json, objects_in, string
from goalkit.core.marker import unmarked
from goalkit.errors import InputError
from goalkit.supervise.hooks.agents import GEMINI, QWEN, Agent

_SESSION_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,99}")
# A program puts these before the user's words.
_CONTEXT_ELEMENT = re.compile(r"\s*<(hook_context|system-reminder|ide_[a-z_]{1,20})>")
# A program sends these as prompts of their own, such as <task-notification> when a background command ends.
_PROGRAM_ELEMENT = re.compile(r"\s*<([a-z]{1,20}(?:[-_:][a-z]{1,20}){1,4}|channel)[ >]")
_ATTACHED_FILES = "\n--- Content from referenced files ---"
_PASTE_PLACEHOLDER = "[Pasted Content"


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
    fields: Json


@frozen
class Stopping:
    """`scheduled_prompts` are those that the model has set to arrive later."""

    words: str
    scheduled_prompts: tuple[str, ...] = ()


@frozen
class RequestFailed:
    reason: str


Event: TypeAlias = SessionOpened | Compacted | Prompted | ToolUsed | Stopping | RequestFailed


@frozen
class Payload:
    """`event` is None if nothing that concerns a goal has happened."""

    event_name: str
    event: Event | None
    session: str
    folder: Path | None
    transcript: Path | None


def read_payload(agent: Agent, data: bytes) -> Payload:
    try:
        fields = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{agent.title} sent its hook something that is not JSON.") from error
    if not isinstance(fields, dict) or not _SESSION_ID.fullmatch(string(fields.get("session_id"))):
        raise InputError(f"{agent.title} sent its hook no usable session_id.")
    folder, transcript = (string(fields.get(name)) for name in ("cwd", "transcript_path"))
    return Payload(
        string(fields.get("hook_event_name")),
        _event(agent, fields),
        fields["session_id"],
        Path(folder) if folder else None,
        Path(transcript) if transcript else None,
    )


def _event(agent: Agent, fields: Json) -> Event | None:
    match fields.get("hook_event_name"):
        case "PostToolUse" | "PostToolUseFailure" | "AfterTool":
            return ToolUsed(fields)
        case _ if fields.get("agent_id"):  # a sub-agent's prompt is the model's, and its stop ends no turn
            return None
        case "SessionStart":
            return Compacted() if fields.get("source") == "compact" else SessionOpened()
        case "UserPromptSubmit" | "BeforeAgent":
            return _prompt(agent, string(fields.get("prompt")), string(fields.get("submitted_prompt")))
        case "Stop" | "AfterAgent":
            scheduled = tuple(string(job.get("prompt")) for job in objects_in(fields.get("session_crons")))
            return Stopping(string(fields.get("last_assistant_message") or fields.get("prompt_response")), scheduled)
        case "StopFailure":
            return RequestFailed(string(fields.get("last_assistant_message") or fields.get("error")))
    return None


def _prompt(agent: Agent, prompt: str, submitted: str) -> Prompted | None:
    # Gemini CLI sends our reason for a hold back as a prompt, joined to those of any other hooks.
    if agent is GEMINI and unmarked(prompt) != prompt:
        return None
    if submitted and _PASTE_PLACEHOLDER not in submitted:
        prompt = submitted
    text = _without_context(prompt).partition(_ATTACHED_FILES)[0].strip()
    if not unmarked(text).strip() or _PROGRAM_ELEMENT.match(text):
        return None
    # Qwen Code fires this event for stop reasons too. Only what the user has typed afresh has a submitted_prompt.
    return Prompted(text, is_vouched_for=agent is not QWEN or bool(submitted))


def _without_context(prompt: str) -> str:
    start = 0
    while opening := _CONTEXT_ELEMENT.match(prompt, start):
        closing = f"</{opening[1]}>"
        if (end := prompt.find(closing, opening.end())) < 0:
            break
        start = end + len(closing)
    return prompt[start:]
