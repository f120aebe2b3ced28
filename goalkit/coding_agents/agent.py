"""The protocol that each coding agent fills in. No agent's command writes to the user's settings."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import ClassVar

from attrs import field, frozen

from goalkit.coding_agents.events import StreamEvent
from goalkit.coding_agents.reader import Injections, Json, Reader
from goalkit.core.marker import mark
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


class AcpDialect:
    """What an agent does in its own way under the Agent Client Protocol. This class keeps to the protocol."""

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return GapFiller()

    def tool_name(self, call_id: str) -> str:
        """The name of a call's tool, if its id shows that."""
        return ""

    def model_name(self, model_id: str) -> str:
        """The name under which a price list has the model."""
        return model_id

    def has_failed(self, result: Json) -> bool:
        """Whether a prompt has failed, although its result says that the turn ended."""
        return False


@frozen
class JudgeSetup:
    """What makes a program a judge: its `arguments`, more `variables`, and `files` for the folder that it starts in."""

    arguments: Sequence[str]
    variables: Mapping[str, str] = field(factory=dict)
    files: Mapping[str, str] = field(factory=dict)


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
    # Whether the program gives the cost of a run at its end.
    reports_cost: ClassVar[bool] = False
    acp: ClassVar[AcpDialect] = AcpDialect()

    # The names of the files and folders from which the program loads a project's instructions and settings.
    project_files: ClassVar[tuple[str, ...]]
    # The judge can read its folder and do nothing else. It loads no instructions, hooks, skills or MCP servers.
    judge: ClassVar[JudgeSetup]
    # The flags, each with a value, that choose a model. They are all that a judge keeps of the user's command.
    model_flags: ClassVar[tuple[str, ...]] = ("--model", "-m")

    @abstractmethod
    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        """`start`, with the flags that make it stream its work, run `launcher mcp`, and resume `session`."""

    def judge_command(self, start: Sequence[str]) -> list[str]:
        """The program and the model of `start`, with none of its permissions, as a judge that streams its work."""
        size = self._program_size(start)
        words, rest = [*start[:size]], iter(start[size:])
        for word in rest:
            flag, has_value, value = word.partition("=")
            if flag in self.model_flags and self._chooses_model(flag, value := value if has_value else next(rest, "")):
                words += [flag, value]
        return self.command([*words[:size], *self.judge.arguments, *words[size:]], None, None)

    def literal(self, prompt: str) -> str:
        """`prompt`, escaped so that the program replaces none of it."""
        return prompt

    def check(self, start: Sequence[str]) -> None:
        """Refuse a command of the user's that works against the flags that the preset adds."""
        first = self._program_size(start)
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

    def _program_size(self, start: Sequence[str]) -> int:
        """How many words of `start` name the program, with any wrapper such as `env`, `nice` or `npx`."""
        for size, (before, word) in enumerate(pairwise(["", *start]), 1):
            if before not in self.model_flags and re.match(rf"{self.name}(?:$|[-.@])", Path(word).name):
                return size
        return next((place for place, word in enumerate(start) if word.startswith("--")), len(start))

    def _chooses_model(self, flag: str, value: str) -> bool:
        return True


def with_escaped_at_signs(prompt: str) -> str:
    """`prompt` for a program that takes `@word` for a file's name. It passes the backslash on, so the model is told."""
    if "@" not in prompt:
        return prompt
    note = mark("A backslash was put before each at sign in this message. It is no part of the text.")
    return prompt.replace("@", "\\@") + f"{note}\n"


def missing(words: Sequence[str], spellings: Sequence[str]) -> Sequence[str]:
    return () if set(spellings) & set(words) else spellings[:1]


def stream_flag(words: Sequence[str]) -> Sequence[str]:
    return () if any(word.endswith("stream-json") for word in words) else ("--output-format", "stream-json")


def server_json(launcher: Path, **options: bool) -> str:
    server = {"command": str(launcher), "args": ["mcp"], **options}
    return json.dumps({"mcpServers": {SERVER_NAME: server}}, separators=(",", ":"))
