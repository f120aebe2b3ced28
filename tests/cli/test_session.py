"""Runs that are interrupted, killed or overtaken, as real processes."""

import signal
from pathlib import Path

import pytest

from goalkit.cli.session import _HANDOVER_SECONDS
from tests.process.processes import eventually, is_gone, pid_in

HANGS = "sleep 60 & echo $! > pid; wait"
HANGS_SECOND_TIME = f"mkdir once || {{ {HANGS}; }}"


def start_hanging(cli, agent=HANGS, check="false"):
    process = cli.start("run", "Work", *cli.scripts(agent, check))
    return process, pid_in(Path("pid"))


def ending(process, pid):
    _, errors = process.communicate(timeout=20)
    assert "Traceback" not in errors
    eventually(lambda: is_gone(pid))
    return process.returncode, errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_pauses_the_goal_and_ends_the_agents_processes(cli, number):
    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("under nohup")
    process, pid = start_hanging(cli)
    process.send_signal(number)
    assert ending(process, pid) == (5, "")
    assert (cli.goal["status"], cli.goal["pauseKind"]) == ("paused", "user")


@pytest.mark.parametrize(
    "scripts",
    [(HANGS, "false"), ("true", HANGS), ("true", HANGS_SECOND_TIME)],
    ids=["agent", "check", "verifier"],
)
def test_a_pause_from_another_terminal_ends_whatever_is_running(cli, scripts):
    process, pid = start_hanging(cli, *scripts)
    assert cli("pause").code == 0
    assert ending(process, pid) == (5, "")


def test_an_edit_from_another_terminal_restarts_the_agent_on_the_new_objective(cli):
    process, pid = start_hanging(cli, f"grep -q Bake || {{ {HANGS}; }}", "true")
    cli("edit", "Bake")
    assert ending(process, pid) == (0, "")


def test_a_clear_from_another_terminal_ends_the_run(cli):
    process, pid = start_hanging(cli)
    cli("clear")
    assert process.stdout.read().endswith("The goal was cleared.\n")
    assert ending(process, pid) == (5, "")


def test_a_killed_run_leaves_no_agent_and_is_carried_on(cli):
    process, pid = start_hanging(cli, HANGS_SECOND_TIME)
    process.kill()
    ending(process, pid)
    assert cli.run(check="true").code == 0
    assert cli.goal["turnCount"] == 2


def test_a_second_run_starts_its_agent_only_when_the_first_has_none(cli, monkeypatch):
    monkeypatch.setattr("goalkit.cli.session._HANDOVER_SECONDS", _HANDOVER_SECONDS)
    process, pid = start_hanging(cli, f"trap 'sleep 0.3; touch ended' TERM; {HANGS}")
    assert cli.run(agent="ls > seen", check="true").code == 0
    assert "ended" in Path("seen").read_text()
    code, errors = ending(process, pid)
    assert code == 1
    assert "taken this goal over" in errors
    assert cli.goal["status"] == "complete"


def test_a_run_whose_reader_has_left_still_finishes(cli):
    process = cli.start("run", "Work", *cli.scripts(check="true"))
    process.stdout.close()
    assert (process.stderr.read(), process.wait(20)) == ("", 0)
