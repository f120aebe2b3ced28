"""The bytes that a coding agent prints, as events."""

import re
from collections.abc import Iterator

from goalkit.coding_agents.events import Skipped, StreamEvent
from goalkit.coding_agents.reader import Reader
from goalkit.coding_agents.saved import events_in

LONGEST_LINE_BYTES = 64 * 2**20
_ERROR_TAIL_BYTES = 8_000
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
# Start-up notices, and the frames of a stack trace.
_NO_CAUSE = re.compile(r"\s*(?:warning\b|ripgrep |yolo mode|approval mode|reading prompt|at .*:\d+:\d+\)?$)", re.I)


class StreamLines:
    """Cuts standard output into lines for a reader."""

    def __init__(self, reader: Reader) -> None:
        self._reader, self._line, self._is_too_long = reader, bytearray(), False

    def read(self, chunk: bytes) -> Iterator[StreamEvent]:
        *ends, start = chunk.split(b"\n")
        for end in ends:
            line, self._line = self._line + end, bytearray()
            if self._is_too_long:
                self._is_too_long = False
                yield Skipped(f"line longer than {LONGEST_LINE_BYTES >> 20} MiB", known=False)
            else:
                yield from events_in(bytes(line), self._reader)
        self._line += start
        if len(self._line) > LONGEST_LINE_BYTES:
            self._line, self._is_too_long = bytearray(), True

    def finish(self) -> Iterator[StreamEvent]:
        if self._line.rstrip().endswith(b"}"):  # anything else was cut off when the program ended
            yield from self.read(b"\n")
        yield from self._reader.finish()


class ErrorTail:
    """The end of standard error, which has the cause if a program fails before its stream starts."""

    def __init__(self) -> None:
        self._tail = b""

    def add(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-_ERROR_TAIL_BYTES:]

    def text(self) -> str:
        lines = _COLOUR.sub("", self._tail.decode(errors="replace")).splitlines()
        return "\n".join(line for line in lines if not _NO_CAUSE.match(line)).strip()
