"""Naming the process that holds a lease, so that another on the same machine can tell that it has died."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from zlib import adler32, crc32


def this_process() -> str:
    return f"{_machine()}:{os.getpid()}"


def is_known_dead(holder: str | None) -> bool:
    """False whenever there is doubt, as for another machine's process, or a process id that is in use again."""
    machine, _, pid = (holder or "").partition(":")
    if not machine or machine != _machine() or not pid.isdecimal():
        return False
    try:
        os.kill(int(pid), 0)
        # A process that was killed keeps its id until its parent has waited for it.
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    except ProcessLookupError:
        return True
    except (OSError, OverflowError):
        return False


@cache
def _machine() -> str:
    """The same for exactly the processes that share their ids; or blank, on a system where that cannot be told."""
    with suppress(OSError):
        return _digest(Path("/proc/sys/kernel/random/boot_id").read_text() + os.readlink("/proc/self/ns/pid"))
    if os.name == "posix" and os.uname().sysname == "Darwin":
        import uuid  # slow to import

        return _digest(f"{os.uname().nodename} {uuid.getnode()}")
    return ""


def _digest(text: str) -> str:
    return f"{crc32(text.encode()):08x}{adler32(text.encode()):08x}"
