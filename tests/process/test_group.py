import signal
import subprocess
import sys

import pytest

import goalkit
from goalkit.process.group import process_group
from goalkit.stores.sqlite.database import Database
from tests.process.processes import eventually, is_gone, pid_in, sleeper

# The caller gets the signal inside `Popen`, when the command already has a child but no one has been given its id.
SIGNALLED_INSIDE_POPEN = """
import os, pathlib, signal, subprocess, sys, time
from goalkit.process.running import run_process

number, command, pid_file = int(sys.argv[1]), sys.argv[2:], pathlib.Path(sys.argv[-1])
signal.signal(signal.SIGINT, signal.default_int_handler)

class Popen(subprocess.Popen):
    def __init__(self, arguments, **options):
        super().__init__(arguments, **options)
        if arguments == command:
            while not (pid_file.exists() and pid_file.read_text()):
                time.sleep(0.01)
            os.kill(os.getpid(), number)

subprocess.Popen = Popen
run_process(command, output_bytes=99)
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_a_signal_just_as_the_command_starts_leaves_no_process_behind(tmp_path, number):
    command = [sys.executable, "-c", SIGNALLED_INSIDE_POPEN, str(number), *sleeper(tmp_path / "pid")]
    assert subprocess.run(command, capture_output=True, timeout=30).returncode == -number
    eventually(lambda: is_gone(pid_in(tmp_path / "pid")))


def test_starting_a_command_pauses_no_store(tmp_path, monkeypatch):
    paused = []
    with goalkit.open_store(tmp_path / "goals.db") as store:
        runtime = goalkit.Runtime(store, "chat")
        runtime.create("Work")
        monkeypatch.setattr(Database, "before_fork", lambda database: paused.append(database))
        with process_group(["true"]) as process:
            assert process.wait() == 0
        assert (paused, runtime.pause().status) == ([], "paused")


def test_the_group_ends_with_the_block_though_input_is_still_buffered(tmp_path):
    with process_group(sleeper(tmp_path / "pid"), stdin=subprocess.PIPE) as process:
        pid = pid_in(tmp_path / "pid")
        process.stdin.write(b"never read")
    assert process.returncode == -signal.SIGKILL
    eventually(lambda: is_gone(pid))
