"""Runs that are interrupted, killed or overtaken, as real processes."""

import signal
from pathlib import Path

import pytest

from tests.process.processes import eventually, is_gone, pid_in

HANGS = "sleep 60 & echo $! > pid; wait"
HANGS_ONCE = f"mkdir once && {{ {HANGS}; }}; touch made"


def hangs_on_run(number):
    """A check that fails at the start, and then passes until it hangs."""
    return f"echo >> runs; n=$(wc -l < runs); [ $n = {number} ] && {{ {HANGS}; }}; [ $n != 1 ]"


def start_hanging(cli, agent=HANGS, check="test -f made"):
    process = cli.start("run", "Work", *cli.scripts(agent, check))
    return process, pid_in(Path("pid"))


def ending(process, pid):
    _, errors = process.communicate(timeout=20)
    assert "Traceback" not in errors
    eventually(lambda: is_gone(pid))
    return process.returncode, errors


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_pauses_the_goal_and_ends_the_agents_processes_and_the_same_line_carries_on(cli, number):
    if number == signal.SIGHUP and signal.getsignal(number) == signal.SIG_IGN:
        pytest.skip("under nohup")
    process, pid = start_hanging(cli, HANGS_ONCE)
    process.send_signal(number)
    assert ending(process, pid) == (5, "")
    assert (cli.goal["status"], cli.goal["pauseKind"]) == ("paused", "user")
    assert cli.run("Work", agent=HANGS_ONCE, check="test -f made").code == 0


@pytest.mark.parametrize(
    "scripts",
    [(HANGS, "false"), *(("true", hangs_on_run(number)) for number in (1, 2, 3))],
    ids=["agent", "first-check", "check", "verifier"],
)
def test_a_pause_from_another_terminal_ends_whatever_is_running(cli, scripts):
    process, pid = start_hanging(cli, *scripts)
    assert cli("pause").code == 0
    assert ending(process, pid) == (5, "")
    assert (cli.run("Work", agent=scripts[0], check=scripts[1]).code, cli.goal["warnings"]) == (5, [])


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
    process, pid = start_hanging(cli, HANGS_ONCE)
    process.kill()
    ending(process, pid)
    assert cli.run(agent=HANGS_ONCE, check="test -f made").code == 0


def test_a_run_killed_among_the_original_tests_loses_none_of_the_agents_work(cli):
    Path("test_it.sh").write_text("test -f made\n")
    check = f"sh test_it.sh && {{ grep -q mine test_it.sh || {{ {HANGS}; }}; }}"
    process, pid = start_hanging(cli, "touch made; echo 'true mine' >> test_it.sh", check)
    process.kill()
    ending(process, pid)
    cli("pause")
    assert "mine" in Path("test_it.sh").read_text()


def test_a_second_run_leaves_a_live_one_alone(cli, monkeypatch):
    monkeypatch.setattr("goalkit.supervise.driving._WINDING_DOWN_SECONDS", 0)
    _, pid = start_hanging(cli)
    before = cli.goal
    done = cli.run("Other work", "--replace", agent="touch ran")
    assert (done.code, "Another run" in done.err) == (1, True)
    assert (cli.goal["id"], is_gone(pid), Path("ran").exists()) == (before["id"], False, False)


def test_a_run_whose_reader_has_left_still_finishes(cli):
    process = cli.start("run", "Work", *cli.scripts(check="true"))
    process.stdout.close()
    assert (process.stderr.read(), process.wait(20)) == ("", 0)
