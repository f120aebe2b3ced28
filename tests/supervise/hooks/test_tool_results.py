import os
import sys
from pathlib import Path

import pytest

import goalkit
from goalkit.cli import main
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.supervise.hooks import spool
from tests.supervise.hooks.conftest import CHECK, context_of

GOAL = "goalkit: Make the test pass"


def test_a_commands_result_is_a_fact_with_its_failure(any_chat):
    any_chat.type(GOAL)
    any_chat.shell("pytest", "3 passed")
    any_chat.shell("pytest", "1 failed", code=3)
    passed, failed = any_chat.records("external_fact")
    assert (passed.failed, failed.failed) == (False, True)
    assert "pytest" in failed.arguments
    assert "1 failed" in failed.content
    assert "4242" not in passed.content + failed.content, "a process id would make each run look new"


def test_a_subagents_commands_are_facts_and_its_report_is_prose(chat):
    chat.type(GOAL)
    chat.shell("pytest", "3 passed", agent_id="a1", agent_type="tester")
    report = {"content": [{"type": "text", "text": "All is well."}]}
    chat.send("PostToolUse", tool_name="Agent", tool_input={"prompt": "Test."}, tool_response=report)
    assert [record.agent for record in chat.records("external_fact")] == ["tester"]
    assert [record.content for record in chat.records("delivered_output")] == ["All is well."]


@pytest.mark.parametrize(
    ("name", "response", "content", "failed"),
    [
        ("claude", {"type": "text", "file": {"content": "a\nb"}}, "a\nb", False),
        ("claude", {"filePath": "a", "structuredPatch": [{"lines": ["-x", "+y"]}]}, "Wrote a\n-x\n+y", False),
        ("claude", [{"type": "text", "text": "pong"}], "pong", False),
        ("claude", {"stdout": "so far", "stderr": "", "interrupted": True}, "so far", True),
        ("claude", {"unknown": 1}, '{"unknown": 1}', False),
        ("codex", {"content": [{"type": "text", "text": "no"}], "isError": True}, "no", True),
        ("gemini", {"llmContent": "no", "error": {"message": "no"}}, "no", True),
        ("qwen", {"llmContent": [{"text": "pong"}]}, "pong", False),
    ],
)
def test_other_tools_results_are_read_as_text(chat_with, name, response, content, failed):
    chat = chat_with(name)
    chat.type(GOAL)
    chat.send("AfterTool" if name == "gemini" else "PostToolUse", tool_name="tool", tool_response=response)
    assert [(record.content, record.failed) for record in chat.records("external_fact")] == [(content, failed)]


def test_secrets_are_hidden_before_they_are_stored(chat, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "correct-horse-battery")
    chat.type(GOAL)
    chat.shell("env", "DEPLOY_TOKEN=correct-horse-battery")
    chat.shell("cat .env", "A=1\nOTHER_API_KEY=battery-staple-4711-horse\n")
    chat.shell("ls", "ordinary")
    stored = b"".join(path.read_bytes() for path in chat.state.rglob("*") if path.is_file())
    assert (chat.folder / "spool").exists()
    assert b"battery-staple" not in stored
    assert b"DEPLOY_TOKEN" in stored
    assert b"correct-horse-battery" not in stored


@pytest.mark.parametrize(
    ("extra", "word"),
    [({"returnCodeInterpretation": "Condition is false"}, "false"), ({"backgroundTaskId": "b7"}, "running")],
)
def test_claudes_empty_result_says_what_happened(chat, extra, word):
    chat.type(GOAL)
    chat.send("PostToolUse", tool_name="Bash", tool_response={"stdout": "", "stderr": "", **extra})
    assert word in chat.records("external_fact")[0].content


def test_spooled_results_count_once_and_in_order_whatever_stops_the_intake(chat, monkeypatch):
    chat.type(GOAL)
    observe = SupervisedTurn.observe

    def die_after(*arguments):
        observe(*arguments)
        raise SystemExit

    for number, crash in enumerate([lambda *_: sys.exit(), die_after]):
        chat.shell("work", f"{number}a")
        with (chat.folder / "spool").open("a") as spool:
            spool.write('\n{"goal": "torn')
        chat.shell("work", f"{number}b")
        with monkeypatch.context() as patch:
            patch.setattr(SupervisedTurn, "observe", crash)
            with pytest.raises(SystemExit):
                chat.stop()
        chat.shell("work", f"{number}c")
    assert [record.content for record in chat.records("external_fact")] == ["0a", "0b", "0c", "1a", "1b", "1c"]


def test_a_pause_from_any_process_is_noticed_and_loses_no_result(chat):
    chat.type(GOAL)
    assert chat.shell("work", "before") == {}
    with goalkit.open_store(chat.state / "goals.db") as store:
        goalkit.Runtime(store, chat.key).pause()
    assert "Stop working" in context_of(chat.shell("work", "after"))
    chat.stop()
    chat.shell("other work", "meanwhile")
    chat.type("goalkit: resume")
    assert [record.content for record in chat.records("external_fact") if record.tool == "Bash"] == ["before", "after"]


def test_words_from_a_terminal_reach_the_agent_after_its_next_call(chat):
    chat.type(GOAL)
    with goalkit.open_store(chat.state / "goals.db") as store:
        goalkit.Runtime(store, chat.key).record_user("Leave the schema alone.")
    assert "Leave the schema alone." in context_of(chat.shell("work"))
    assert chat.shell("work") == {}


@pytest.mark.parametrize("command", ["log", "export"])
def test_a_command_that_reads_shows_spooled_results_and_changes_nothing(chat, capfd, command):
    chat.type(GOAL)
    chat.shell("ls", "spooled-4711")
    files = [chat.state / "goals.db", chat.folder / "spool"]
    before = [*map(Path.read_bytes, files)]
    assert main([command, "--key", chat.key]) == 0
    assert "spooled-4711" in capfd.readouterr().out
    assert [*map(Path.read_bytes, files)] == before


@pytest.mark.parametrize("command", ["delete", "prune"])
def test_a_deleted_conversation_leaves_no_files(chat, command):
    chat.type(GOAL)
    chat.shell("ls", "spooled")
    flags = ["--key", chat.key] if command == "delete" else ["--status", "active", "--older-than", "0.000001s"]
    assert main([command, *flags]) == 0
    assert not chat.folder.exists()


def test_an_agent_cannot_export_what_a_held_out_check_printed(chat, monkeypatch):
    chat.type(GOAL)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", chat.session)
    assert main(["export", "--key", chat.key]) == 1


@pytest.mark.parametrize("command", [goalkit.Runtime.pause, lambda runtime: runtime.record_user("Go on.")])
def test_a_hosts_record_is_not_taken_for_an_intake_that_failed(chat, monkeypatch, command):
    chat.type(GOAL)
    chat.shell("work", "spooled")
    with monkeypatch.context() as patch:
        patch.setattr(SupervisedTurn, "observe", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            chat.stop()
    with goalkit.open_store(chat.state / "goals.db") as store:
        command(goalkit.Runtime(store, chat.key))
    chat.type("goalkit: resume")
    assert [record.content for record in chat.records("external_fact") if record.tool == "Bash"] == ["spooled"]


def test_a_pause_is_noticed_in_a_store_behind_a_link(chat_with, tmp_path):
    (link := tmp_path / "link.db").symlink_to(tmp_path / "real.db")
    chat = chat_with("claude", "--check", CHECK, "--store", str(link))
    chat.type(GOAL)
    with goalkit.open_store(link) as store:  # while it is open, the pause is only in the log
        goalkit.Runtime(store, chat.key).pause()
        assert "Stop working" in context_of(chat.shell("work"))


@pytest.mark.parametrize("is_paused", [False, True])
def test_uninstalling_loses_no_result(chat, is_paused):
    chat.type(GOAL)
    if is_paused:
        assert main(["pause", "--key", chat.key]) == 0
    chat.shell("work", "spooled")
    assert main(["hook", "uninstall"]) == 0
    assert chat.folder.exists() == is_paused
    chat.install()
    chat.type("goalkit: resume")
    assert [record.content for record in chat.records("external_fact") if record.tool == "Bash"] == ["spooled"]


def test_a_new_spool_is_on_disk_with_its_name(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    spool.append(str(tmp_path), {}), spool.append(str(tmp_path), {})
    file = (tmp_path / spool.SPOOL_NAME).stat().st_ino
    assert synced == [file, tmp_path.stat().st_ino, file]
