"""Finds, on Linux, the process groups that a command has started besides its own.

Several coding agents run each shell command in a new session, which a signal to the agent's group does not reach. A
process belongs to a command if it descends from it, or if it has inherited the command's mark, as an orphan has. The
mark is the soft limit on file locks. Linux has not enforced that limit since 2.4, and unlike a variable it survives a
cleared environment.

The watcher of `group.py` runs this file as a script, so it imports nothing of goalkit's.
"""

import os
import signal
import sys
import time
from contextlib import suppress
from typing import NamedTuple

_RLIMIT_LOCKS = 10  # Python has no name for it
_CLEAN_UP_SECONDS = 1.0


class _Process(NamedTuple):
    parent: int
    group: int
    session: int


def new_mark() -> int:
    return int.from_bytes(os.urandom(7))


if sys.platform == "linux":
    import resource

    def take_mark(mark: int) -> None:
        """Mark this process, and all that it will start."""
        with suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (mark, resource.RLIM_INFINITY))

    def _has_mark(pid: int, mark: int) -> bool:
        with suppress(OSError):
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0] == mark
        return False

else:

    def take_mark(mark: int) -> None:
        """Other systems have no /proc in which to look for it."""

    def _has_mark(pid: int, mark: int) -> bool:
        return False


def groups_of(command: int, mark: int, *, spare_daemons: bool = True) -> set[int]:
    """The process groups of the command with this id, but for the sessions that were detached on purpose.

    Such a session writes to a file, and its leader was started by a shell or has lost its parent: that is what
    `setsid server > log &` leaves. A session with no leader may be a daemon that forked twice, or what an agent's
    shell left in the background. `spare_daemons` says which to assume.
    """
    if os.path.realpath("/proc/self") != f"/proc/{os.getpid()}":  # there is no /proc, or it is another namespace's
        return {command}
    pids = [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    marked = {pid for pid in pids if _has_mark(pid, mark)}
    if not marked:
        return {command}
    processes = {pid: process for pid in pids if (process := _process(pid))}
    ours = marked & processes.keys()
    # A goalkit among them gives its own commands another mark.
    while children := {pid for pid, process in processes.items() if process.parent in ours} - ours:
        ours |= children

    def is_detached(pid: int) -> bool:
        session = processes[pid].session
        if session == command:
            return False
        if session not in ours:
            return spare_daemons and _writes_to_a_file(pid)
        parent = processes[session].parent
        if parent not in ours or is_detached(parent):
            return parent in ours or _writes_to_a_file(session)
        return _is_shell(parent) and _writes_to_a_file(session)

    return {command, *(processes[pid].group for pid in ours if not is_detached(pid))}


def signal_groups(groups: set[int], number: int) -> bool:
    """Send a signal to each process group, and return whether any still had a member."""
    has_member = False
    for group in groups:
        # macOS answers EPERM for a group of zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
            has_member = True
    return has_member


def _process(pid: int) -> _Process | None:
    with suppress(OSError, ValueError), open(f"/proc/{pid}/stat", "rb") as file:
        state, parent, group, session, *_ = file.read().rpartition(b")")[2].split()
        return None if state == b"Z" else _Process(int(parent), int(group), int(session))
    return None


def _is_shell(pid: int) -> bool:
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/exe").endswith(("sh", "busybox"))
    return False


def _writes_to_a_file(pid: int) -> bool:
    with suppress(OSError):
        return not os.readlink(f"/proc/{pid}/fd/1").startswith(("pipe:", "socket:", "/dev/pts/"))
    return True


def _end_abandoned(command: int, mark: int) -> None:
    """End a command whose caller has died. A sandbox gets a moment in which to take its mount points away."""
    groups = groups_of(command, mark, spare_daemons=False)
    for number in (signal.SIGTERM, signal.SIGCONT):
        signal_groups(groups, number)
    time.sleep(_CLEAN_UP_SECONDS)
    signal_groups(groups | groups_of(command, mark, spare_daemons=False), signal.SIGKILL)


if __name__ == "__main__":
    _end_abandoned(int(sys.argv[1]), int(sys.argv[2]))
