"""Finding the conversation that a coding agent saves, and reading on in it as it grows."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import define

from goalkit.coding_agents.events import Event, SessionStarted, Skipped, SubagentStarted
from goalkit.coding_agents.formats import READERS
from goalkit.coding_agents.reader import Reader

# A program repeats only its latest messages, so a cursor keeps no more than this of each reader's memory.
_REMEMBERED = 64
_SESSION_ID = re.compile(r"\w[\w-]{0,99}")


@define
class _File:
    reader: Reader
    offset: int = 0


class SavedConversation:
    """One conversation of `agent`, with those of its sub-agents. `read` gives each event once.

    Another process goes on from the same place if it is given the `cursor`.
    """

    def __init__(self, agent: str, path: Path, cursor: str | None = None) -> None:
        self._agent, self._path, self._reader = agent, path, READERS[f"{agent}-saved"]
        state = json.loads(cursor) if cursor else {"ids": [], "files": {}}
        self._ids: list[str] = state["ids"]  # those by which the sub-agents' files are found
        self._files = {
            Path(name): _File(self._reader(reported, subagent), offset)
            for name, (offset, reported, subagent) in state["files"].items()
        }

    @property
    def cursor(self) -> str:
        files = {
            str(path): (file.offset, dict([*file.reader.reported.items()][-_REMEMBERED:]), file.reader.subagent)
            for path, file in self._files.items()
        }
        return json.dumps({"ids": self._ids, "files": files})

    def read(self) -> list[Event]:
        """What the files have gained: first the sub-agents' events, then the agent's own."""
        own = self.read_own()
        return [*self.read_subagents(), *own]

    def read_own(self) -> list[Event]:
        return [*self._read(self._path)]

    def read_subagents(self) -> list[Event]:
        return [event for path in self._subagent_paths() for event in self._read(path)]

    def _read(self, path: Path) -> Iterator[Event]:
        file = self._files.setdefault(path, _File(self._reader()))
        # The file may not be there yet.
        with suppress(OSError), path.open("rb") as lines:
            lines.seek(file.offset)
            for line in lines:
                if not line.endswith(b"\n"):  # the program is still writing it
                    return
                file.offset += len(line)
                for event in events_in(line, file.reader):
                    self._note_id(event, is_own=path == self._path)
                    yield event

    def _note_id(self, event: Event, *, is_own: bool) -> None:
        match self._agent, event:
            case ("codex", SubagentStarted(id)) | ("gemini", SessionStarted(id)):
                if is_session_id(id) and id not in self._ids and (is_own or self._agent == "codex"):
                    self._ids.append(id)

    def _subagent_paths(self) -> Iterator[Path]:
        folder, name = self._path.parent, self._path.stem
        match self._agent:
            case "claude":
                yield from sorted((folder / name / "subagents").rglob("agent-*.jsonl"))
            case "qwen":
                yield from sorted((folder.parent / "subagents" / name).glob("*.jsonl"))
            case "gemini":
                for session in self._ids:
                    yield from sorted((folder / session).glob("*.jsonl"))
            case "codex":
                for session in self._ids:  # the list grows if a sub-agent starts another
                    known = [path for path in self._files if path.stem.endswith(session)]
                    yield from known or folder.parent.parent.parent.glob(f"*/*/*/rollout-*-{session}.jsonl")


def events_in(line: bytes, reader: Reader) -> list[Event]:
    """What one line of JSON tells."""
    try:
        value = json.loads(line.decode("utf-8-sig", "replace"))
        if isinstance(value, dict):
            return [*reader.read(value)]
    except (ValueError, RecursionError):
        pass
    return [Skipped("line that is not a JSON object", known=False)] if line.strip() else []


def is_session_id(text: str) -> bool:
    """Whether `text` is safe as an argument and in a file's name."""
    return bool(_SESSION_ID.fullmatch(text))


def find_saved(agent: str, session: str, environment: Mapping[str, str]) -> Path | None:
    """The file in which Codex, Qwen Code or Gemini CLI saves `session`."""
    home = Path(environment.get("HOME") or Path.home())
    if agent == "codex":
        folder = Path(environment.get("CODEX_HOME") or home / ".codex")
        found = folder.glob(f"sessions/*/*/*/rollout-*-{session}.jsonl")
    elif agent == "qwen":
        folder = Path(environment.get("QWEN_RUNTIME_DIR") or environment.get("QWEN_HOME") or home / ".qwen")
        found = folder.glob(f"projects/*/chats/{session}.jsonl")
    else:
        folder = Path(environment.get("GEMINI_CLI_HOME") or home)
        found = folder.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl")
    # Names start with the time. On a resume, Gemini CLI briefly makes a second file, but writes on in the first.
    return min(found, key=lambda path: path.name, default=None)
