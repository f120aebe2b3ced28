import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import goalkit
from goalkit.process.group import commands_suspended, process_group, running_time
from goalkit.process.running import run_process
from goalkit.stores.sqlite.database import Database
from tests.process.processes import eventually, is_gone, pid_in, python, sleeper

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
        with process_group(["true"]) as group:
            assert group.process.wait() == 0
        assert (paused, runtime.pause().status) == ([], "paused")


def test_the_group_ends_with_the_block_though_input_is_still_buffered(tmp_path):
    with process_group(sleeper(tmp_path / "pid"), stdin=subprocess.PIPE) as group:
        pid = pid_in(tmp_path / "pid")
        group.process.stdin.write(b"never read")
    assert group.process.returncode == -signal.SIGKILL
    eventually(lambda: is_gone(pid))


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a command has started")

# As a coding agent does, this runs each argument in a shell with a session of its own and an empty environment.
AGENT = """
import subprocess, sys, time
for script in sys.argv[1:]:
    with open("shell.log", "w") as log:
        output = log if "to-a-file" in script else subprocess.PIPE
        shell = subprocess.Popen(["/bin/sh", "-c", script], start_new_session=True, stdout=output, stderr=log, env={})
    if script.endswith("exit"):
        shell.wait()
open("ready", "w").close()
time.sleep(60)
"""
SHELLS = {
    "running": "echo $$ > running; exec sleep 60",
    "to-a-file": "echo $$ > to-a-file; exec sleep 60",
    "background": "sleep 60 & echo $! > background; exit",
    "redirected": "sleep 60 > log & echo $! > redirected; exit",
    "detached": "setsid sh -c 'echo $$ > detached; exec sleep 60' > log 2>&1 & exit",
    "detached-from-a-live-shell": "setsid sh -c 'echo $$ > detached-from-a-live-shell; exec sleep 60' > log & wait",
}
CALLER = """
import sys
from goalkit.cli import interruptible
from goalkit.process.running import run_process
with interruptible():
    run_process(sys.argv[1:], output_bytes=99)
"""


@pytest.fixture
def caller(tmp_path):
    """A process whose command has started all of the `SHELLS`, and their ids."""
    command = [sys.executable, "-c", CALLER, *python(AGENT), *SHELLS.values()]
    with subprocess.Popen(command, cwd=tmp_path, process_group=0, stderr=subprocess.DEVNULL) as process:
        eventually((tmp_path / "ready").exists)
        pids = {name: pid_in(tmp_path / name) for name in SHELLS}
        yield process, pids
        process.kill()
        for pid in pids.values():
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


@on_linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=lambda number: number.name)
def test_only_what_was_detached_on_purpose_outlives_the_caller(caller, number):
    process, pids = caller
    process.send_signal(number)
    process.wait()
    # A caller that ends in order spares what may be a daemon.
    spared = {"detached", "detached-from-a-live-shell", *(["redirected"] if number == signal.SIGTERM else [])}
    eventually(lambda: {name for name, pid in pids.items() if not is_gone(pid)} == spared)


@on_linux
def test_ctrl_z_suspends_the_commands_too_until_the_job_is_continued(caller):
    process, pids = caller

    def suspended():
        watched = {"caller": process.pid, **pids}
        return {name for name, pid in watched.items() if ") T " in Path(f"/proc/{pid}/stat").read_text()}

    for _ in range(2):
        process.send_signal(signal.SIGTSTP)
        eventually(lambda: suspended() == {"caller", "running", "to-a-file", "background"})
        process.send_signal(signal.SIGCONT)
        eventually(lambda: not suspended())


def test_the_time_for_which_a_command_is_suspended_does_not_count():
    started, before = time.monotonic(), running_time()
    with commands_suspended():
        time.sleep(0.05)
    assert running_time() - before <= time.monotonic() - started - 0.05


@pytest.mark.parametrize("given", [None, {"GOALKIT_JUDGE_KEY": "the judge's own", "OTHER": "kept"}])
def test_no_command_inherits_the_judges_key(monkeypatch, given):
    monkeypatch.setenv("GOALKIT_JUDGE_KEY", "the judge's own")
    monkeypatch.setenv("OTHER", "kept")
    outcome = run_process(["/bin/sh", "-c", "echo $GOALKIT_JUDGE_KEY$OTHER"], output_bytes=99, env=given)
    assert outcome.output == "kept\n"
