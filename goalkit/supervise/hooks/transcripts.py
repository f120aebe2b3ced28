"""What no payload tells, and only the conversation that the agent saves does."""

import json
import os
from contextlib import suppress
from pathlib import Path

from goalkit.coding_agents.events import Spent
from goalkit.core.usage import Usage
from goalkit.supervise.preset.saved import SavedConversation

_TAIL_BYTES = 8_000_000
_GEMINI_SUMMARY = b"<state_snapshot>"


def new_usage(agent: str, transcript: Path, cursor: str | None) -> tuple[Usage, str]:
    """The tokens that the agent and its sub-agents have spent since `cursor`, and the next cursor."""
    saved = SavedConversation(agent, transcript, cursor)
    return sum((event.usage for event in saved.read() if isinstance(event, Spent)), Usage()), saved.cursor


def codex_exit_code(transcript: Path, call_id: str) -> int | None:
    """Codex saves a command's exit code just before it runs the hook."""
    marks = json.dumps(call_id).encode(), b'"exit_code"'
    for line in reversed(_read_from(transcript, 0)[0].splitlines()):
        if all(mark in line for mark in marks):
            with suppress(ValueError):
                match json.loads(line):
                    case {"payload": {"item": {"id": found, "exit_code": int(code)}}} if found == call_id:
                        return code
    return None


def gemini_compaction(transcript: Path, offset: int) -> tuple[bool, int]:
    """Whether Gemini CLI has compacted its history since `offset`, and the next offset. No hook of its tells."""
    data, end = _read_from(transcript, offset)
    return _GEMINI_SUMMARY in data, end


def _read_from(path: Path, offset: int) -> tuple[bytes, int]:
    """The file from `offset` on, or its tail if that is shorter; and where it ends."""
    try:
        with path.open("rb") as file:
            file.seek(max(offset, os.fstat(file.fileno()).st_size - _TAIL_BYTES))
            return file.read(), file.tell()
    except OSError:  # the agent has not saved it yet
        return b"", offset
