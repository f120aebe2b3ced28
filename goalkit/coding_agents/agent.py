"""The protocol that each coding agent fills in. No agent's command writes to the user's settings."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from goalkit.coding_agents.events import StreamEvent
from goalkit.coding_agents.reader import Injections, Reader
from goalkit.errors import InputError

SERVER_NAME = "goalkit"


class GapFiller:
    """Adds to one run's stream what the program leaves out of it. Make it before the program starts.

    This class adds nothing.
    """

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        """Call this with no events too, since files grow while the stream is silent."""
        yield from streamed

    def finish(self) -> Iterator[StreamEvent]:
        """What is left when the run has ended."""
        yield from ()


class CodingAgent(ABC):
    name: ClassVar[str]
    title: ClassVar[str]
    stream_reader: ClassVar[type[Reader]]
    saved_reader: ClassVar[type[Reader]]
    injections: ClassVar[Injections]
    # What `--agent` replaces, and what that command lets the agent do.
    default_command: ClassVar[tuple[str, ...]]
    permissions: ClassVar[str]
    # The arguments by which a user would choose a session, which goalkit does itself.
    session_arguments: ClassVar[tuple[str, ...]] = ("--resume", "-r", "--continue", "-c", "--session-id")
    # Whether a flag can give the program an MCP server.
    takes_server: ClassVar[bool] = True

    @abstractmethod
    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        """`start`, with the flags that make it stream its work, run `launcher mcp`, and resume `session`."""

    def check(self, start: Sequence[str]) -> None:
        """Refuse a command of the user's that works against the flags that the preset adds."""
        # What comes before the program's name belongs to a wrapper, such as `env` or `nice`.
        first = next((place for place, word in enumerate(start) if Path(word).name.startswith(self.name)), 0) + 1
        for word, following in zip(start[first:], [*start[first + 1 :], ""], strict=False):
            flag, has_value, value = word.partition("=")
            if flag in self.session_arguments:
                raise InputError(f"Leave {flag} out of --agent: with a preset, goalkit resumes the session itself.")
            if flag == "--output-format" and (value if has_value else following) != "stream-json":
                raise InputError(f"Leave {flag} out of --agent: with a preset, goalkit reads the JSON stream.")

    def trust_step(self, error_output: str) -> str | None:
        """What the user must do, if the program refused to work in this folder. goalkit never does it for them."""
        return None

    @abstractmethod
    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        """The filler for a run that resumes `session`, or that starts a new one if that is empty."""

    @abstractmethod
    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        """Where the sub-agents of a saved conversation save theirs. `session_ids` are those that it has named."""


def missing(words: Sequence[str], spellings: Sequence[str]) -> Sequence[str]:
    return () if set(spellings) & set(words) else spellings[:1]


def stream_flag(words: Sequence[str]) -> Sequence[str]:
    return () if any(word.endswith("stream-json") for word in words) else ("--output-format", "stream-json")


def server_json(launcher: Path, **options: bool) -> str:
    server = {"command": str(launcher), "args": ["mcp"], **options}
    return json.dumps({"mcpServers": {SERVER_NAME: server}}, separators=(",", ":"))
