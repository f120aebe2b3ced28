"""How to run Claude Code, and where it keeps its files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.agent import SERVER_NAME, CodingAgent, GapFiller, missing, server_json, stream_flag
from goalkit.coding_agents.claude.readers import INJECTIONS, ClaudeSaved, ClaudeStream
from goalkit.coding_agents.events import SessionStarted, StreamEvent
from goalkit.core.observations import ToolAnswered
from goalkit.core.text import cut_mark

_SAVED_ELSEWHERE = re.compile(r"<persisted-output>\n[^\n]{0,100}saved to: ([^\n\0]{1,1000})\n")
_CUT = " characters truncated] ..."


class Claude(CodingAgent):
    name, title = "claude", "Claude Code"
    stream_reader, saved_reader, injections = ClaudeStream, ClaudeSaved, INJECTIONS
    default_command = ("claude", "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    permissions = "The agent may edit files in this folder and run any command, without asking."

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *missing(start, ("-p", "--print")), *missing(start, ("--verbose",)), *stream_flag(start)]
        if launcher:
            words += ["--mcp-config", server_json(launcher, alwaysLoad=True), "--allowedTools", f"mcp__{SERVER_NAME}"]
        return [*words, "--resume", session] if session else words

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return _GapFiller(4_000)

    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        return (conversation.with_suffix("") / "subagents").rglob("agent-*.jsonl")


class _GapFiller(GapFiller):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._session = max_bytes, ""

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        for event in streamed:
            if isinstance(event, SessionStarted):
                self._session = event.id
            yield _with_its_end(event, self._session, self._max_bytes) if isinstance(event, ToolAnswered) else event


def _with_its_end(answer: ToolAnswered, session: str, max_bytes: int) -> ToolAnswered:
    """`answer` with the head and the tail of the whole output, if Claude Code has put that in a file."""
    found = _SAVED_ELSEWHERE.match(answer.content)
    if found is None:
        # The long output of a command that failed gets no file, and what looks like its tail is not.
        is_cut = answer.failed and _CUT in answer.content
        note = "\n[Claude Code may have dropped the end of this output.]"
        return evolve(answer, content=answer.content + note) if is_cut else answer
    try:
        path = Path(found[1]).resolve()
        # A command can print such a notice too, and must not make goalkit read any other file.
        if path.parts[-3:-1] != (session, "tool-results") or not path.is_file():
            return answer
        return evolve(answer, content=_head_and_tail(path, max_bytes))
    except (OSError, UnicodeError):
        return answer


def _head_and_tail(path: Path, max_bytes: int) -> str:
    size, half = path.stat().st_size, max_bytes // 2
    with path.open("rb") as file:
        if size <= max_bytes:
            return file.read(max_bytes).decode(errors="replace")
        head = file.read(half)
        file.seek(size - half)
        return head.decode(errors="ignore") + cut_mark(size - 2 * half) + file.read(half).decode(errors="ignore")


AGENT = Claude()
