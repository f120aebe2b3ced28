"""Starts a command that cannot outlive its caller, however and whenever the caller dies.

No handler runs after a SIGKILL, so a watcher process does the killing. It reads a pipe, which closes when the caller
dies. The watcher starts first, and the child writes its own id to that pipe before it becomes the command. So there
is no moment at which the command runs and the watcher does not know of it.
"""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from goalkit.process import descendants
from goalkit.process.descendants import signal_groups
from goalkit.process.forks import forking_to_exec
from goalkit.secrets import JUDGE_KEY_VARIABLE

# The command is stopped first, so that its children keep their parent while they are looked for.
_WATCHER_SCRIPT = """\
read -r group && [ "$group" ] || exit
read -r _ || { kill -s STOP -- "-$group"; "$1" -I -S "$2" "$group" "$3"; }
kill -s KILL -- "-$group"
"""

_RUNNING: set["ProcessGroup"] = set()
_suspended_seconds = 0.0


class ProcessGroup:
    """A command's process, with all that it has started."""

    def __init__(self, process: "subprocess.Popen[bytes]", mark: int) -> None:
        self.process, self._mark, self._groups = process, mark, {process.pid}

    def signal(self, number: int) -> bool:
        """Signal each process, and return whether there was any."""
        # A group that was found once stays ours, although its parent has ended since.
        self._groups = {group for group in self._groups if signal_groups({group}, 0)}
        self._groups |= descendants.groups_of(self.process.pid, self._mark)
        return signal_groups(self._groups, number)

    @property
    def is_alive(self) -> bool:
        return signal_groups(self._groups, 0)


@contextmanager
def process_group(
    command: Sequence[str], *, env: Mapping[str, str] | None = None, **options: Any
) -> Iterator[ProcessGroup]:
    """Start `command` with `Popen`'s `options`, and kill it and all that it started when the block ends.

    No command gets the judge's key.
    """
    env = {name: value for name, value in (os.environ if env is None else env).items() if name != JUDGE_KEY_VARIABLE}
    if folder := options.get("cwd"):  # make and Node believe $PWD, which would lead a worktree's check to the checkout
        env["PWD"] = os.path.abspath(folder)
    mark = descendants.new_mark()
    with _watcher(mark) as announce:

        def prepare() -> None:
            # This runs between fork and exec, where it must not take a lock that another thread may have held.
            descendants.take_mark(mark)
            announce()

        with forking_to_exec():  # `preexec_fn` makes Python run its fork hooks
            process = subprocess.Popen(command, start_new_session=True, preexec_fn=prepare, env=env, **options)
        _RUNNING.add(group := ProcessGroup(process, mark))
        try:
            yield group
        finally:
            _RUNNING.discard(group)
            group.signal(signal.SIGKILL)
            with suppress(BrokenPipeError), process:  # closes the pipes and waits
                pass


@contextmanager
def commands_suspended() -> Iterator[None]:
    """Suspend every running command for the length of the block, which then counts toward no timeout."""
    global _suspended_seconds
    groups, started = [*_RUNNING], time.monotonic()
    try:
        for group in groups:
            group.signal(signal.SIGSTOP)
        yield
    finally:
        _suspended_seconds += time.monotonic() - started
        for group in groups:
            group.signal(signal.SIGCONT)


def running_time() -> float:
    """A monotonic clock, in seconds, that stands still while the commands are suspended."""
    return time.monotonic() - _suspended_seconds


@contextmanager
def _watcher(mark: int) -> Iterator[Callable[[], object]]:
    """Start the watcher, and give the function by which a new child tells it which group to kill."""
    try:
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER_SCRIPT, "sh", sys.executable, descendants.__file__, str(mark)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except FileNotFoundError:  # an image with no shell has no watcher
        watcher = None
    if watcher is None or watcher.stdin is None:
        yield lambda: None
        return
    pipe = watcher.stdin.fileno()
    try:
        yield lambda: os.write(pipe, b"%d\n" % os.getpid())
    finally:
        # Closing the pipe would not be enough: a process that the host has forked meanwhile holds it open.
        watcher.communicate(b"\n")
