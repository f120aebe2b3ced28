"""Real processes for tests, and ways to watch them."""

import os
import sys
import time
from pathlib import Path


def python(code):
    return [sys.executable, "-S", "-c", code]


def eventually(condition, seconds=20):
    """The first true value of `condition`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_gone(pid):
    """A zombie counts: in a container there may be no one to reap it."""
    try:
        os.kill(pid, 0)
        return sys.platform == "linux" and ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (ProcessLookupError, FileNotFoundError):
        return True


def sleeper(pid_file):
    """A command that hangs on a child of its own, whose id it writes to `pid_file`."""
    return ["sh", "-c", 'sleep 60 & echo $! > "$0"; wait', str(pid_file)]


def pid_in(pid_file):
    return int(eventually(lambda: pid_file.exists() and pid_file.read_text()))
