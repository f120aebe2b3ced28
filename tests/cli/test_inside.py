import json
import os
import tempfile
from pathlib import Path

import pytest

import goalkit
from goalkit.cli.commands import inside
from goalkit.supervise.environment import temporary_launcher
from goalkit.testing import ScriptedVerifier


@pytest.fixture
def runtime(cli, monkeypatch):
    """A goal with an open turn, and the environment of that turn's agent."""
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "job", verifier=ScriptedVerifier(True))
        runtime.create("Work")
        monkeypatch.setenv("GOALKIT_STORE", "goals.db")
        monkeypatch.setenv("GOALKIT_KEY", "job")
        monkeypatch.setenv("GOALKIT_TURN", runtime.begin_turn().id)
        yield runtime


def test_exec_passes_output_and_exit_code_on_and_records_a_fact(cli, runtime):
    done = cli("exec", "--", "sh", "-c", "echo 2 failed; exit 9", "--", "--key")
    assert (done.code, done.out) == (9, "2 failed\n")
    assert "recorded as e1" in done.err
    record = runtime.evidence("e1")
    assert (record.proof_kind, record.failed) == ("external_fact", True)
    assert record.arguments == "sh -c 'echo 2 failed; exit 9' -- --key"
    assert record.content == "2 failed\n[The command exited with code 9.]"


def test_exec_records_a_command_that_is_not_there(cli, runtime):
    assert cli("exec", "--", "no-such-tool").code == 127
    assert "no-such-tool" in runtime.evidence("e1").content


def test_exec_records_all_even_if_its_reader_leaves(cli, runtime):
    process = cli.start("exec", "--", "seq", "100000")
    process.stdout.close()
    assert process.wait(20) == 0
    assert "\n100000\n" in runtime.evidence("e1").content


def test_an_interrupted_exec_leaves_a_failed_record(cli, runtime):
    process = cli.start("exec", "--", "sh", "-c", "echo started; sleep 60")
    process.stdout.readline()
    process.terminate()
    process.wait(20)
    assert runtime.evidence("e1").failed


def test_tool_prints_the_reply_and_exits_1_on_a_refusal(cli, runtime):
    done = cli("tool", "get_goal")
    assert (done.code, json.loads(done.out)["objective"]) == (0, "Work")
    refused = cli("tool", "update_goal", "{not json")
    assert (refused.code, json.loads(refused.out)["ok"]) == (1, False)


def test_tool_reads_its_arguments_from_standard_input(cli, runtime):
    process = cli.start("tool", "update_goal", "-", stdin=-1)
    reply, _ = process.communicate('{"status": "complete", "reason": "It\'s done."}')
    assert json.loads(reply)["readyForVerification"]


def test_an_earlier_turns_agent_can_do_nothing_in_a_later_one(cli, runtime):
    runtime.begin_turn(takeover=True)
    for arguments in (("exec", "--", "touch", "ran"), ("tool", "get_goal")):
        done = cli(*arguments)
        assert done.code == 1
        assert "turn is over" in done.err
    assert not Path("ran").exists()


@pytest.mark.parametrize("words", ["pause", "resume", "edit Rest", "clear", "run --agent true --check true"])
def test_the_users_commands_refuse_an_agent(cli, runtime, words):
    before = runtime.goal
    done = cli(*words.split())
    assert (done.code, runtime.goal) == (1, before)
    assert "GOALKIT_TURN" in done.err


def test_outside_a_turn_exec_runs_nothing(cli):
    done = cli("exec", "--", "touch", "ran")
    assert (done.code, os.listdir()) == (1, [])
    assert "GOALKIT_TURN is not set" in done.err


def test_an_agent_reaches_its_goal_from_any_folder_and_its_proposal_stands(cli, monkeypatch):
    monkeypatch.setenv("PATH", os.defpath)
    blocker = json.dumps({"status": "blocked", "blockerKind": "infeasible", "reason": "It is not there."})
    agent = f"cd /; goalkit exec -- ls no-such-file; goalkit tool update_goal '{blocker}'"
    done = cli.run("Sort it", "--key", "job", agent=agent, check="echo >> checked; false")
    assert done.code == 3
    assert "It is not there." in done.out
    assert Path("checked").read_text() == "\n", "only before the work"


def test_a_shell_that_cannot_write_the_store_reaches_its_turn_through_the_run(cli, runtime, monkeypatch):
    monkeypatch.setattr(inside, "_is_sandboxed", lambda store: True)
    with temporary_launcher("goals.db", "job") as launcher:
        monkeypatch.setenv("GOALKIT_RELAY", str(launcher.path.parent))
        monkeypatch.setenv("GOALKIT_STORE", "out-of-reach.db")
        assert "recorded as e1" in cli("exec", "--", "echo", "fact").err
        assert "fact" in json.loads(cli("tool", "read_evidence", '{"ref": "e1"}').out)["text"]
        runtime.pause()
        assert "turn is over" in cli("exec", "--", "touch", "ran").err
    assert not Path("ran").exists()


def test_the_launcher_restores_what_a_server_needs_and_names_an_unusable_folder(cli, monkeypatch):
    monkeypatch.setenv("PGHOST", "a b")
    with temporary_launcher("postgresql:///goals", "job") as launcher:
        assert "PGHOST='a b'" in launcher.path.read_text()
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "missing")
        with pytest.raises(goalkit.GoalkitError, match="set TMPDIR"), temporary_launcher("goals.db", "job"):
            pass
