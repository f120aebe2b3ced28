"""Runs one command, so that nothing it does can hang its caller, fill memory, or outlive the call."""

import codecs
import os
import selectors
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from typing import IO

from attrs import frozen

from goalkit.core.text import UTF8, clip, cut_mark
from goalkit.process.group import ProcessGroup, process_group, running_time

POLL_SECONDS = 0.1
# Between SIGTERM and SIGKILL.
GRACE_SECONDS = 2.0

_CHUNK_BYTES = 65_536
_TICK_SECONDS = 0.01
# More than the longest secret, such as a private key.
_SECRET_BYTES = 16_384


@frozen
class ProcessResult:
    """How a command ended. `exit_code` is negative for a signal, and None if we had to end it."""

    exit_code: int | None
    ending: str  # completes "The command …"
    output: str

    @property
    def passed(self) -> bool:
        return self.exit_code == 0

    @property
    def transcript(self) -> str:
        """The output, followed by a line that says how the command ended."""
        return f"{self.output.rstrip()}\n[The command {self.ending}.]".lstrip("\n")


def run_process(
    command: Sequence[str],
    *,
    output_bytes: int,
    timeout_seconds: float | None = None,
    stdin_text: str | None = "",
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    on_output: Callable[[bytes], object] = lambda chunk: None,
    on_errors: Callable[[bytes], object] | None = None,
    redact: Callable[[str], str] = str,
) -> ProcessResult:
    """Run `command` in a process group of its own, and end that group however the call ends.

    The outcome keeps the head and the tail of standard output and error together, which are cut only after `redact` has
    had them. `on_output` gets both as they come, unless `on_errors` is given, which then gets standard error. A
    `stdin_text` of None passes our own standard input on. Raises `OSError` if the command cannot be started.
    """
    output = HeadAndTail(output_bytes, redact)

    def receive(pipe: IO[bytes], chunk: bytes) -> None:
        output.add(chunk)
        (on_errors if on_errors and pipe is group.process.stderr else on_output)(chunk)

    with (
        process_group(
            command,
            bufsize=0,
            stdin=None if stdin_text is None else subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if on_errors else subprocess.STDOUT,
            cwd=cwd,
            env=env,
        ) as group,
        selectors.DefaultSelector() as selector,
    ):
        child = _Child(group, selector, (stdin_text or "").encode(errors="replace"), receive)
        try:
            cut_short = child.wait(timeout_seconds, should_stop)
        finally:
            child.terminate()
    if cut_short:
        return ProcessResult(None, cut_short, output.text())
    code = group.process.returncode
    ending = f"exited with code {code}" if code >= 0 else f"was killed by signal {-code}"
    return ProcessResult(code, ending, output.text())


class _Child:
    """A started process and its pipes, which are served without ever blocking."""

    def __init__(
        self,
        group: ProcessGroup,
        selector: selectors.BaseSelector,
        stdin: bytes,
        receive: Callable[[IO[bytes], bytes], None],
    ) -> None:
        self._group = group
        self._process = process = group.process
        self._selector = selector
        self._unsent = memoryview(stdin)
        self._receive = receive
        for pipe in (process.stdin, process.stdout, process.stderr):
            if pipe is not None:
                os.set_blocking(pipe.fileno(), False)
                selector.register(pipe, selectors.EVENT_WRITE if pipe is process.stdin else selectors.EVENT_READ, pipe)

    def wait(self, timeout_seconds: float | None, should_stop: Callable[[], bool]) -> str | None:
        """Wait for the process to exit, or say why we gave up."""
        started = polled = running_time()
        # The exit is what counts, not the pipe's end: a grandchild may hold that open for ever.
        while self._process.poll() is None:
            now = running_time()
            if timeout_seconds is not None and now - started >= timeout_seconds:
                return f"timed out after {timeout_seconds:g} s"
            if now - polled >= POLL_SECONDS:
                polled = now
                if should_stop():
                    return "was stopped before it finished"
            self._serve(_TICK_SECONDS)
        # A filter such as tee may still be passing the last output on.
        self._serve_while(lambda: not self._is_done(), POLL_SECONDS)
        return None

    def terminate(self) -> None:
        """Ask the group to end, and read what it prints until it does."""
        if self._group.signal(signal.SIGTERM):
            self._serve_while(lambda: not self._is_done() and self._group.is_alive, GRACE_SECONDS)
        self._serve_while(lambda: self._serve(0), POLL_SECONDS)

    def _is_done(self) -> bool:
        return self._process.poll() is not None and not self._selector.get_map()

    def _serve_while(self, condition: Callable[[], bool], seconds: float) -> None:
        deadline = running_time() + seconds
        while condition() and running_time() < deadline:
            self._serve(_TICK_SECONDS)

    def _serve(self, seconds: float) -> bool:
        """Move one chunk through each pipe that is ready within `seconds`, and return whether any was."""
        ready = self._selector.select(seconds)
        for key, _ in ready:
            pipe: IO[bytes] = key.data
            has_more = self._write(key.fd) if pipe is self._process.stdin else self._read(pipe)
            if not has_more:
                self._selector.unregister(pipe)
                pipe.close()
        return bool(ready)

    def _read(self, pipe: IO[bytes]) -> bool:
        if chunk := os.read(pipe.fileno(), _CHUNK_BYTES):
            self._receive(pipe, chunk)
        return bool(chunk)

    def _write(self, descriptor: int) -> bool:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent[:_CHUNK_BYTES]) :]
        except BrokenPipeError:
            return False
        return bool(self._unsent)


class HeadAndTail:
    """A stream as text of at most `max_bytes`, kept in memory of that order however long the stream is.

    A secret that is cut in two cannot be recognised. So a margin is kept at each side of the cut, and dropped only
    after `redact` has seen it.
    """

    def __init__(self, max_bytes: int, redact: Callable[[str], str]) -> None:
        self._max_bytes, self._redact = max_bytes, redact
        self._half_bytes = max_bytes // 2 + 2 * _SECRET_BYTES
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped_bytes = 0

    def add(self, chunk: bytes, *, final: bool = False) -> None:
        # Bad bytes are replaced first, because a replacement is three times the size of the byte that it replaces.
        valid = self._decoder.decode(chunk, final).encode()
        room = self._half_bytes - len(self._head)
        self._head += valid[:room]
        self._tail += valid[room:]
        excess = max(0, len(self._tail) - self._half_bytes)
        self._dropped_bytes += excess
        del self._tail[:excess]

    def text(self) -> str:
        self.add(b"", final=True)
        if not self._dropped_bytes:
            return clip(self._redact((self._head + self._tail).decode()), self._max_bytes)
        total_bytes = len(self._head) + self._dropped_bytes + len(self._tail)
        room = (self._max_bytes - len(cut_mark(total_bytes))) // 2
        # All that "ignore" can drop is a code point split by the cut.
        head, tail = (self._redact(part.decode(errors="ignore")) for part in (self._head, self._tail))
        head = UTF8.head(head, max(0, min(room, UTF8.size(head) - _SECRET_BYTES)))
        tail = UTF8.tail(tail, max(0, min(room, UTF8.size(tail) - _SECRET_BYTES)))
        return head + cut_mark(total_bytes - UTF8.size(head) - UTF8.size(tail)) + tail
