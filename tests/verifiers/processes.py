"""Real processes for tests, and ways to watch them."""

import subprocess
import sys
import time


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
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def sleeper(pid_file):
    """A command that hangs on a child of its own, whose id it writes to `pid_file`."""
    return ["sh", "-c", 'sleep 60 & echo $! > "$0"; wait', str(pid_file)]


def pid_in(pid_file):
    return int(eventually(lambda: pid_file.exists() and pid_file.read_text()))
