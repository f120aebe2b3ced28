import os
from pathlib import Path

import pytest

import goalkit


@pytest.fixture
def limited(cli):
    assert cli.run("Work", "--max-turns", "1").code == 4


def test_resume_grants_the_same_again_or_what_is_asked(cli, limited):
    assert "goalkit run" in cli("resume").out
    assert cli.goal["budget"]["turns"] == 2
    cli("pause")
    cli("resume", "--max-turns", "5")
    assert cli.goal["budget"]["turns"] == 6


def test_a_message_reaches_the_next_prompt_whether_or_not_the_goal_was_stopped(cli, limited):
    assert cli("resume", "-m", "Use the staging key").code == 0
    assert cli("resume", "-m", "And be brief").code == 0
    cli.run(agent="cat > prompt")
    assert "Use the staging key" in Path("prompt").read_text()
    assert "And be brief" in Path("prompt").read_text()


def test_an_active_goal_is_not_resumed_and_gets_no_budget_by_the_way(cli, limited):
    cli("resume")
    before = cli.goal
    assert "goalkit run" in cli("resume").err
    assert "pause it first" in cli("resume", "--max-turns", "9", "-m", "More").err
    assert cli.goal == before


def test_resume_ends_a_wait(cli):
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "default", verifier=goalkit.CommandVerifier(["true"]))
        runtime.create("Work")
        turn = runtime.begin_turn()
        turn.call("wait_goal", {"seconds": 600, "reason": "A build"})
        turn.finish()
        assert "waiting until" in cli("status", "--store", "goals.db").out
        assert cli("resume", "--store", "goals.db").code == 0
        assert runtime.goal.wake_at is None


def test_edit_keeps_the_counts(cli, limited):
    assert cli("edit", "Rest").code == 0
    assert (cli.goal["objective"], cli.goal["turnCount"]) == ("Rest", 1)


def test_clear_keeps_the_log(cli, limited):
    assert cli("clear").code == 0
    assert cli.goal is None
    assert "usage_limited" in cli("log").out


def test_a_command_that_is_not_allowed_changes_nothing(cli, limited):
    before = cli.goal
    assert cli("pause").code == 1
    assert cli("edit", " ").code == 1
    assert cli.goal == before


@pytest.mark.parametrize("words", ["pause", "resume", "edit Rest", "clear"])
def test_with_no_goal_a_command_says_so_and_makes_no_store(cli, words):
    done = cli(*words.split())
    assert (done.code, os.listdir()) == (1, [])
    assert "no goal" in done.err


def test_tool_calls_that_await_approval_are_shown_and_decided_one_by_one(cli):
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "default", verifier=goalkit.CommandVerifier(["true"]))
        runtime.create("Refund the orders")
        turn = runtime.begin_turn()
        first, _ = (turn.ask_approval("refund", {"order": number}) for number in (41, 42))
        turn.finish()
        assert f"{first.id}: refund {first.arguments}" in cli("status", "--store", "goals.db").out
        assert "--review ID" in cli("approve", "--store", "goals.db").err
        assert cli("approve", "--review", first.id, "--store", "goals.db").code == 0
        assert cli("reject", "-m", "It was paid", "--store", "goals.db").code == 0
        assert [call.id for call in runtime.begin_turn().approved_calls()] == [first.id]
