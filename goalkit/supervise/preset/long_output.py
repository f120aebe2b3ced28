"""Claude Code shows only the start of a long output, and a test run has its summary at the end."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.events import Event, SessionStarted
from goalkit.core.observations import ToolAnswered
from goalkit.core.text import cut_mark
from goalkit.supervise.preset.supplement import Supplement

_SAVED_ELSEWHERE = re.compile(r"<persisted-output>\n[^\n]{0,100}saved to: ([^\n\0]{1,1000})\n")
_CUT = " characters truncated] ..."


class ClaudeSupplement(Supplement):
    def __init__(self, max_bytes: int) -> None:
        self._max_bytes, self._session = max_bytes, ""

    def complete(self, streamed: Iterable[Event]) -> Iterator[Event]:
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
