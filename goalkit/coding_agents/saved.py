"""Finding the conversation that a coding agent saves, and reading on in it as it grows."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import define

from goalkit.coding_agents.agent import CodingAgent, GapFiller
from goalkit.coding_agents.events import (
    Billing,
    Denied,
    SessionStarted,
    Skipped,
    Spent,
    StreamEvent,
    SubagentStarted,
    TotalSpent,
)
from goalkit.coding_agents.reader import Reader
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled

# A program repeats only its latest messages, so a cursor keeps no more than this of each reader's memory.
_REMEMBERED = 64
_FROM_SUBAGENTS = (AgentSaid, ToolCalled, ToolAnswered, Spent, Denied)
_SESSION_ID = re.compile(r"\w[\w-]{0,99}")


@define
class _File:
    reader: Reader
    offset: int = 0


class SavedConversation:
    """One conversation of `agent`, with those of its sub-agents. `read` gives each event once.

    Another process goes on from the same place if it is given the `cursor`.
    """

    def __init__(self, agent: CodingAgent, path: Path, cursor: str | None = None) -> None:
        self._agent, self._path, self._reader = agent, path, agent.saved_reader
        state = json.loads(cursor) if cursor else {"ids": [], "files": {}}
        self._ids: list[str] = state["ids"]  # those by which the sub-agents' files are found
        self._files = {
            Path(name): _File(self._reader(*memory), offset) for name, (offset, *memory) in state["files"].items()
        }

    @property
    def cursor(self) -> str:
        files = {}
        for path, file in self._files.items():
            reported = dict([*file.reader.reported.items()][-_REMEMBERED:])
            files[str(path)] = file.offset, reported, file.reader.subagent, file.reader.model
        return json.dumps({"ids": self._ids, "files": files})

    def read(self) -> list[StreamEvent]:
        """What the files have gained: first the sub-agents' events, then the agent's own."""
        own = self.read_own()
        return [*self.read_subagents(), *own]

    def read_own(self) -> list[StreamEvent]:
        return [*self._read(self._path)]

    def read_subagents(self) -> list[StreamEvent]:
        return [event for path in self._subagent_paths() for event in self._read(path)]

    def _read(self, path: Path) -> Iterator[StreamEvent]:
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

    def _note_id(self, event: StreamEvent, *, is_own: bool) -> None:
        match event:
            case SessionStarted() if not is_own:
                pass
            case SessionStarted(session) | SubagentStarted(session) if is_session_id(session):
                self._ids += [] if session in self._ids else [session]

    def _subagent_paths(self) -> list[Path]:
        return sorted({*self._agent.subagent_files(self._path, self._ids)} - {self._path})


class SavedGapFiller(GapFiller, ABC):
    """Fills the gaps in a stream from the conversation that the program saves as it goes."""

    def __init__(self, agent: CodingAgent, environment: Mapping[str, str], session: str) -> None:
        self._agent, self._environment, self._session = agent, environment, session
        self._saved: SavedConversation | None = None
        if saved := self._find():
            saved.read()  # earlier turns have recorded all this

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        for event in streamed:
            if isinstance(event, SessionStarted) and event.id != self._session:
                self._session, self._saved = event.id, None
            elif isinstance(event, TotalSpent):  # it must come after the figures that it includes
                yield from self._read_saved()
            yield from self._streamed(event)
        yield from self._read_saved()

    def finish(self) -> Iterator[StreamEvent]:
        return self._read_saved()

    @abstractmethod
    def _files_of(self, session: str, environment: Mapping[str, str]) -> Iterable[Path]:
        """The files in which the program saves `session`."""

    def _streamed(self, event: StreamEvent) -> Iterator[StreamEvent]:
        yield event

    def _saved_too(self, event: StreamEvent) -> Iterator[StreamEvent]:
        """What to add for an event of the agent's own saved file."""
        yield from ()

    def _read_saved(self) -> Iterator[StreamEvent]:
        if saved := self._find():
            own = saved.read_own()
            yield from (event for event in saved.read_subagents() if isinstance(event, _FROM_SUBAGENTS))
            for event in own:
                yield from [event] if isinstance(event, Spent | Billing) else self._saved_too(event)

    def _find(self) -> SavedConversation | None:
        if self._saved is None and is_session_id(self._session):
            # Names start with the time. On a resume a program may briefly make a second file, but it uses the first.
            path = min(self._files_of(self._session, self._environment), key=lambda path: path.name, default=None)
            self._saved = SavedConversation(self._agent, path) if path else None
        return self._saved


def events_in(line: bytes, reader: Reader) -> list[StreamEvent]:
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


def home_folder(environment: Mapping[str, str]) -> Path:
    return Path(environment.get("HOME") or Path.home())
