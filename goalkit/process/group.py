"""Starts a command in a process group that cannot outlive its caller, however and whenever the caller dies.

No handler runs after a SIGKILL, so a watcher process does the killing. It reads a pipe, which closes when the caller
dies. The watcher starts first, and the child writes its own id to that pipe before it becomes the command. So there
is no moment at which the command runs and the watcher does not know of it.
"""

import os
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from goalkit.process.forks import forking_to_exec

_WATCHER_SCRIPT = 'read -r group && [ "$group" ] && { read -r _; kill -s KILL -- "-$group"; }'


@contextmanager
def process_group(command: Sequence[str], **options: Any) -> Iterator["subprocess.Popen[bytes]"]:
    """Start `command` with `Popen`'s `options`, and kill it and all that it started when the block ends."""
    with _watcher() as announce_group:
        with forking_to_exec():  # `preexec_fn` makes Python run its fork hooks
            process = subprocess.Popen(command, start_new_session=True, preexec_fn=announce_group, **options)
        try:
            yield process
        finally:
            signal_group(process.pid, signal.SIGKILL)
            with suppress(BrokenPipeError), process:  # closes the pipes and waits
                pass


def signal_group(group: int, number: int) -> bool:
    """Send a signal to a process group, and return whether the group still had a member."""
    # macOS answers EPERM for a group of zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
        return True
    return False


@contextmanager
def _watcher() -> Iterator[Callable[[], object] | None]:
    """Start the watcher, and give the function by which a new child tells it which group to kill."""
    try:
        watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER_SCRIPT],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except FileNotFoundError:  # an image with no shell has no watcher
        watcher = None
    if watcher is None or watcher.stdin is None:
        yield None
        return
    pipe = watcher.stdin.fileno()
    try:
        # This runs between fork and exec, where it must not take a lock that another thread may have held.
        yield lambda: os.write(pipe, b"%d\n" % os.getpid())
    finally:
        # Closing the pipe would not be enough: a process that the host has forked meanwhile holds it open.
        watcher.communicate(b"\n")
