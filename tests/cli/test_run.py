import errno
import os
import shlex
from pathlib import Path

import pytest

import goalkit

WORKS = "printf x >> work; echo All done"
THRICE = 'n=$(wc -c < work); echo "only" $n "so far"; test $n -ge 3'


def test_the_check_decides_and_its_complaint_reaches_the_next_prompt(cli):
    done = cli.run("Write thrice", agent=f"cat > prompt; {WORKS}", check=THRICE)
    assert (done.code, cli.goal["status"], cli.goal["turnCount"]) == (0, "complete", 3)
    assert "only 2 so far" in Path("prompt").read_text()
    assert "Turn 3 of 100" in done.out
    assert "\x1b" not in done.out


def test_the_prompt_can_be_an_argument(cli):
    agent = shlex.join(["sh", "-c", 'printf %s "$1" > prompt; cat > stdin', "sh", "{prompt}"])
    assert cli("run", "Say $(touch ran)", "--agent", agent, "--check", "test -f prompt").code == 0
    assert "Say $(touch ran)" in Path("prompt").read_text()
    assert Path("stdin").read_text() == ""
    assert not Path("ran").exists()


def test_an_agent_that_echoes_its_prompt_has_its_own_words_recorded(cli):
    cli.run("Work", agent="cat; echo my own words", check="true")
    with goalkit.open_store(".goalkit/goals.db") as store:
        assert goalkit.Runtime(store, "default").evidence("e1").content.strip() == "my own words"


def test_an_idle_agent_is_paused_as_soon_as_asked(cli):
    assert cli.run("Work", "--idle-turns", "1").code == 5
    assert (cli.goal["pauseKind"], cli.goal["turnCount"]) == ("idle", 2)


@pytest.mark.parametrize(
    ("agent", "cause"), [("echo 401 bad key >&2; exit 3", "401 bad key"), ("sleep 60", "timed out")]
)
def test_an_agent_that_fails_or_hangs_finishes_nothing(cli, monkeypatch, agent, cause):
    monkeypatch.setattr(
        "goalkit.cli.requirement_flags.Limits", lambda **given: goalkit.Limits(**given, turn_failures=1)
    )
    assert cli.run("Work", "--turn-timeout", "0.3", agent=agent, check="true").code == 5
    assert cli.goal["turnCount"] == 0
    assert cause in cli("status").out


def test_a_check_that_hangs_has_failed(cli):
    done = cli.run("Work", "--check-timeout", "0.1", "--max-turns", "1", agent="sleep 0.2", check="sleep 60")
    assert done.code == 4
    assert "timed out" in done.out


def test_every_check_counts_in_order_with_its_own_variables(cli, monkeypatch):
    monkeypatch.setenv("GOALKIT_JUDGE_KEY", "made-up-0123456789")
    checks = [f"NAME={name} sh -c 'echo $NAME$GOALKIT_JUDGE_KEY >> order; test -f {name}'" for name in "ab"]
    done = cli("run", "Work", "--max-turns", "1", "--agent", "X=b sh -c 'touch $X'", *(f"--check={c}" for c in checks))
    assert (done.code, Path("order").read_text().split(), Path("b").exists()) == (4, [*"abab"], True)


@pytest.mark.parametrize("check", ["no-such-program", "./", "env no-such-program"])
def test_a_check_that_cannot_start_is_an_error_at_once_and_can_be_corrected(cli, check):
    done = cli.run("Work", agent="touch ran", check=check)
    assert (done.code, "cannot start" in done.err, Path("ran").exists()) == (1, True, False)
    assert cli.run("Work", agent="touch ran", check="test -f ran").code == 0


def test_a_failure_in_the_middle_of_long_output_reaches_the_first_prompt(cli):
    check = "seq 9000; echo --- FAIL: Test$((6 * 7)); seq 9000; false"
    cli.run("Work", "--max-turns", "1", agent="cat > prompt", check=check)
    assert "Test42" in Path("prompt").read_text()


def test_an_objective_may_be_as_long_in_an_argument_as_in_a_file(cli):
    assert cli.run("写" * 6_000, "--max-turns", "1").code == 4
    assert cli("edit", "读" * 6_000).code == 0


def test_a_spent_time_budget_earns_one_last_turn(cli):
    done = cli.run("Work", "--max-time", "0.05s", agent="sleep 0.1")
    assert (done.code, cli.goal["limitKind"]) == (4, "time_budget")
    assert done.out.count("the last") == 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--agent", "no-such-agent", "--check", "true"], "no-such-agent"),
        (["--agent", "true", "--check", "./no-such-check"], "no-such-check"),
        (["--agent", " ", "--check", "true"], "--agent is blank"),
        (["--agent", "echo 'open", "--check", "true"], "no closing quotation"),
        (["--agent", "true", "--check", "true && false"], "without a shell"),
        (["--agent", "true", "--check", "true", "--max-turns", "0"], "--max-turns"),
        (["--agent", "true", "--check", "true", "--max-time", "soon"], "--max-time"),
        (["--agent", "true", "--check", "true", "--key", ""], "--key"),
        (["--agent", "true", "--check", "true", "--passes", "1"], "--passes"),
        (["--agent", "true", "--check", "true", "--max-cost", "nan"], "--max-cost"),
        (["--agent", "true", "--check", "true", "--judge", "agent"], "agent:NAME"),
        (["--agent", "true", "--agent", "false", "--check", "true"], "given two"),
        (["--agent", "sh -c 'echo {prompt}'", "--check", "true"], "whole argument"),
        (["--agent", "echo 'Do this: {prompt}'", "--check", "true"], "whole argument"),
        (["--agent", "true > log", "--check", "true"], "without a shell"),
    ],
)
def test_a_bad_command_line_is_named_before_anything_is_stored(cli, flags, cause):
    done = cli("run", "Work", *flags)
    assert done.code == 2
    assert cause in done.err
    assert os.listdir() == []


def test_a_blank_objective_leaves_no_store(cli):
    done = cli.run(" ")
    assert done.code == 1
    assert "blank" in done.err
    assert os.listdir() == []


def test_the_default_store_stays_out_of_git(cli):
    cli.run("Work", check="true")
    assert Path(".goalkit/.gitignore").read_text() == "*\n"


def test_a_new_objective_replaces_only_a_completed_goal_unasked(cli):
    cli.run("First", check="true")
    assert cli.run("Second", "--max-turns", "1").code == 4
    refused = cli.run("Third", check="true")
    assert (refused.code, cli.goal["objective"]) == (1, "Second")
    assert "--replace" in refused.err
    assert cli.run("Third", "--replace", check="true").code == 0
    assert cli.goal["objective"] == "Third"


def test_a_stopped_goal_stays_stopped_and_says_what_to_do(cli):
    cli.run("Work", "--max-turns", "1", "--key", "my job")
    done = cli.run("--key", "my job", "--max-turns", "9", agent="touch ran")
    assert done.code == 4
    assert "`goalkit resume [--max-turns N] --key 'my job'`" in done.out
    assert "new budget" in done.out
    assert not Path("ran").exists()


def test_a_new_budget_applies_to_a_goal_that_is_carried_on(cli):
    cli.run("Work", "--max-turns", "1")
    cli("resume")
    assert cli.run("--max-turns", "2").code == 4
    assert cli.goal["turnCount"] == 3


def test_the_same_command_line_again_carries_on_under_the_same_cap(cli):
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "default", verifier=goalkit.CommandVerifier(["false"]))
        runtime.create("Work", budget=goalkit.Budget(turns=2))
        runtime.begin_turn().finish()
        assert cli.run("Work", "--max-turns", "2", "--store", "goals.db").code == 4
        assert runtime.goal.turn_count == 2


def test_with_no_goal_there_is_nothing_to_carry_on(cli):
    done = cli.run()
    assert (done.code, os.listdir()) == (1, [])
    assert "no goal" in done.err


def test_a_passing_check_does_not_finish_before_the_agent_has_heard_the_user(cli):
    agent = "cat > prompt; mkdir once && env -u GOALKIT_TURN goalkit resume -m 'Mind the docs.'; true"
    assert cli.run("Work", agent=agent, check="test -d once").code == 0
    assert (cli.goal["turnCount"], "Mind the docs." in Path("prompt").read_text()) == (2, True)


def test_repeating_a_command_through_exec_is_idle(cli):
    assert cli.run("Work", "--idle-turns", "1", "--max-turns", "3", agent="goalkit exec -- seq 300").code == 5


def test_reading_leaves_an_empty_file_empty(cli):
    Path("empty.db").touch()
    cli("status", "--store", "empty.db")
    assert Path("empty.db").stat().st_size == 0


def test_a_disk_that_fills_up_pauses_the_goal_at_once_with_the_cause(cli, monkeypatch):
    def fill(pairs):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("goalkit.workspace.git.unified_diffs", fill)
    assert cli.run("Work", agent=WORKS).code == 5
    assert ("TMPDIR" in cli.goal["lastReason"], Path("work").read_text()) == (True, "x")
