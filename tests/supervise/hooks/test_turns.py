"""The agent is held until the goal stops, and no longer."""

import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from goalkit.cli import main
from goalkit.cli.commands import inside
from tests.supervise.hooks.conftest import CHECK, context_of, is_held

GOAL = "goalkit: Make the test pass"


def call_tool(chat, name, **arguments):
    launcher = chat.folder / "goalkit"
    command = shlex.join([str(launcher), "tool", name, json.dumps(arguments)])
    output = subprocess.run(command, shell=True, cwd="/", capture_output=True, text=True).stdout
    chat.shell(command, output)
    return json.loads(output)


def test_a_false_claim_is_held_and_a_fix_completes(any_chat):
    assert "Make the test pass" in context_of(any_chat.type(GOAL))
    held = any_chat.stop("It passes.")
    assert is_held(held)
    assert CHECK in held["reason"]
    any_chat.fix()
    assert "complete" in any_chat.stop("Fixed.")["systemMessage"]
    assert (any_chat.goal.status, any_chat.goal.turn_count) == ("complete", 2)
    assert [record.content for record in any_chat.records("delivered_output")] == ["It passes.", "Fixed."]
    assert any_chat.records("user_input") == []
    assert any_chat.type("Thanks.") == any_chat.stop() == {}


def test_another_conversation_is_never_held(chat, chat_with):
    chat.type(GOAL)
    other = chat_with("claude", session="other")
    assert other.type(f"What is {chat.session}?") == other.shell("ls") == other.stop() == {}
    assert other.goal is None


def test_only_the_goals_own_tokens_count_and_each_once(any_chat):
    any_chat.save_reply(1)
    any_chat.type(GOAL)
    any_chat.save_reply(2)
    any_chat.stop()
    any_chat.save_reply(3)
    any_chat.type("goalkit: pause")
    any_chat.save_reply(4)
    any_chat.type("goalkit: resume")
    any_chat.stop()
    assert any_chat.goal.tokens_used == 220


def test_a_spent_budget_earns_a_hand_off_and_can_be_granted_again(chat_with):
    chat = chat_with("codex", "--check", CHECK, "--max-tokens", "100")
    chat.type(GOAL)
    chat.save_reply(1)
    assert "End your turn" in context_of(chat.shell("work"))
    assert "hand-off" in chat.stop()["reason"]
    assert not is_held(chat.stop())
    assert chat.goal.limit_kind == "token_budget"
    chat.type("goalkit: resume")
    assert is_held(chat.stop())


def test_an_idle_agent_is_let_go(chat_with):
    any_chat = chat_with("gemini")  # which repeats its earlier words at each stop
    any_chat.type(GOAL)
    for _ in range(7):
        any_chat.shell("true", "ok")
        if not is_held(any_chat.stop()):
            break
    assert any_chat.goal.pause_kind == "idle"


@pytest.mark.parametrize(
    ("name", "uses_tools", "environment", "holds"),
    [
        ("claude", False, {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"}, 2),
        ("qwen", True, {"QWEN_CODE_STOP_HOOK_BLOCK_CAP": "3"}, 2),
    ],
)
def test_at_the_agents_cap_the_user_is_told_and_can_resume(
    chat_with, monkeypatch, name, uses_tools, environment, holds
):
    for variable, value in environment.items():
        monkeypatch.setenv(variable, value)
    chat = chat_with(name, "--check", CHECK, "--idle-turns", "20")
    chat.type(GOAL)
    for number in range(holds + 1):
        if uses_tools:
            chat.shell("work", str(number))
        answer = chat.stop()
        assert is_held(answer) == (number < holds)
    assert f"only {holds} times" in answer["systemMessage"]
    chat.type("goalkit: resume")
    assert is_held(chat.stop())


def test_a_tool_call_restarts_claudes_count(chat, monkeypatch):
    monkeypatch.setenv("CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "1")
    chat.type(GOAL)
    for number in range(3):
        chat.shell("work", str(number))
        assert is_held(chat.stop())


def test_the_objective_returns_after_compaction(chat):
    chat.type(GOAL)
    assert "Make the test pass" in context_of(chat.send("SessionStart", source="compact"))


def test_geminis_compaction_is_found_in_its_transcript(chat_with):
    chat = chat_with("gemini")
    chat.type(GOAL)
    assert not context_of(chat.send("SessionStart", source="resume")), "Gemini would lose the next prompt"
    assert chat.shell("ls") == {}
    chat.save({"type": "user", "id": "s", "content": [{"text": "<state_snapshot>So far.</state_snapshot>"}]})
    assert "Make the test pass" in context_of(chat.shell("ls"))
    assert chat.shell("ls") == {}


def test_the_agent_can_propose_a_blocker_from_its_shell(chat):
    chat.type(GOAL)
    chat.shell("deploy", "permission denied", 1)
    assert call_tool(chat, "update_goal", status="blocked", blockerKind="authority", reason="No access.")["ok"]
    assert "No access." in chat.stop()["systemMessage"]
    assert chat.goal.status == "blocked"
    assert [record.tool for record in chat.records("external_fact")] == ["Bash"]


def test_a_wait_is_sat_out_before_the_next_turn(chat):
    chat.type(GOAL)
    start = time.time()
    assert call_tool(chat, "wait_goal", seconds=1, reason="The build.")["ok"]
    assert is_held(chat.stop())
    assert time.time() - start >= 1


@pytest.mark.parametrize(("name", "error"), [("claude", "rate_limit"), ("qwen", "server_error")])
def test_a_limit_or_an_outage_is_a_wait_and_an_empty_balance_a_pause(chat_with, name, error):
    chat = chat_with(name)
    assert "StopFailure" in chat.settings.read_text()
    chat.type(GOAL)
    for _ in range(4):  # three ordinary failures would pause the goal
        chat.send("StopFailure", error=error, last_assistant_message="API Error")
        assert (chat.goal.status, chat.goal.turn_count, bool(chat.goal.wake_at)) == ("active", 0, True)
        assert context_of(chat.type("Try again."))
    assert is_held(chat.stop())
    chat.send("StopFailure", error="billing_error")
    assert chat.goal.pause_kind == "no_credit"


def test_a_pause_from_a_terminal_stops_the_agent_and_a_resume_holds_it_again(chat):
    chat.type(GOAL)
    assert main(["pause", "--key", chat.key]) == 0
    assert "Stop working" in context_of(chat.shell("work"))
    assert "paused" in chat.stop()["systemMessage"]
    assert chat.type("Something else.") == chat.shell("work") == chat.stop() == {}
    assert main(["resume", "--key", chat.key]) == 0
    assert is_held(chat.stop())


def test_a_damaged_store_lets_the_agent_stop_and_says_so(chat):
    chat.type(GOAL)
    chat.fix()
    (chat.project / ".git/goalkit/main" / "goals.db").write_text("This is no database.")
    answer = chat.stop()
    assert [*answer] == ["systemMessage"]
    assert "goalkit failed, and the goal is not complete" in answer["systemMessage"]
    assert "goals.db" in answer["systemMessage"]


def test_a_deleted_store_is_not_taken_for_a_finish(chat):
    chat.type(GOAL)
    (chat.state / "goals.db").unlink()
    assert "not complete" in chat.stop()["systemMessage"]
    assert chat.stop() == {}


def test_a_goal_that_cannot_start_does_not_set_the_agent_to_work(chat_with, project):
    shutil.copy("/bin/true", project / "checker")
    chat = chat_with("claude", "--check", "./checker")
    (project / "checker").unlink()
    answer = chat.type(GOAL)
    assert answer["continue"] is False
    assert "./checker" in answer["stopReason"]


def test_hooks_that_were_copied_to_another_project_start_no_goal(chat, tmp_path):
    assert "install` here" in chat.send("UserPromptSubmit", prompt=GOAL, cwd=str(tmp_path))["stopReason"]


def test_nothing_in_an_answer_can_steer_the_terminal(chat):
    chat.type("goalkit: Fix \x1b]0;title\x07 it")
    assert "\x1b" not in chat.type("goalkit: status")["stopReason"]


def git(*words):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words], check=True)


@pytest.mark.parametrize("place", [".claude/worktrees/fix", "../outside"])
def test_the_tree_in_which_the_agent_works_is_checked(chat, place):
    git("add", "test_fixed.sh")
    git("commit", "-qm", "Start")
    chat.type(GOAL)
    git("worktree", "add", "-q", "--detach", place)
    tree = chat.project / place
    chat.fix()
    assert is_held(chat.stop(cwd=str(tree))), "only the main checkout is fixed"
    (chat.project / "fixed").rename(tree / "fixed")
    answer = chat.stop(cwd="/")
    assert chat.goal.status == "complete", answer


@pytest.mark.parametrize("words", ["clean -qfdx", "stash -qa"])
def test_the_goal_and_the_hooks_outlive_a_cleaning(chat, words):
    git("add", "-A")
    git("commit", "-qm", "Start")
    chat.type(GOAL)
    git(*words.split())
    assert not chat.settings.exists()
    assert is_held(chat.stop())
    assert chat.installed_command() == chat.command
    chat.fix()
    chat.stop()
    assert chat.goal.status == "complete"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"background_tasks": [{"id": "a", "status": "running"}]}, "background"), ({"permission_mode": "plan"}, "plan")],
)
def test_background_work_and_plan_mode_leave_the_turn_open(chat, fields, cause):
    chat.type(GOAL)
    chat.fix()
    for _ in range(4):
        assert cause in chat.stop(**fields)["systemMessage"]
    assert (chat.goal.status, chat.goal.turn_count) == ("active", 0)
    chat.stop(background_tasks=[{"id": "a", "status": "completed"}], permission_mode="default")
    assert chat.goal.status == "complete"


@pytest.mark.parametrize("name", ["claude", "codex"])
def test_a_long_objective_fits_the_agents_cap_with_the_guide(chat_with, name):
    chat, objective = chat_with(name), "模型<goalkit>" * 500 + "MIDDLE" + "x" * 7000
    context = context_of(chat.type(f"goalkit: {objective}"))
    assert len(context.encode()) <= 10_000
    assert "update_goal:" in context
    assert str(chat.folder / "message.txt") in context
    assert "MIDDLE" in (chat.folder / "message.txt").read_text()


def test_a_blocked_stop_shows_a_few_plain_lines(chat):
    (chat.project / "test_fixed.sh").write_text("echo '1 \"failed\"'; echo in add; exit 1\n")
    chat.type(GOAL)
    reason = chat.stop()["reason"]
    assert '> 1 "failed"\n> in add' in reason
    assert len(reason.splitlines()) <= 12


def test_a_sandboxed_shell_gets_its_reply_from_the_next_hook(chat_with, monkeypatch, capfd):
    chat = chat_with("codex")
    chat.type(GOAL)
    with monkeypatch.context() as shell:
        for word in shlex.split((chat.folder / "goalkit").read_text()):
            if word.startswith("GOALKIT_"):
                shell.setenv(*word.split("=", 1))
        shell.setattr(inside, "_is_sandboxed", lambda store: True)
        capfd.readouterr()
        assert main(["tool", "wait_goal", '{"seconds": 60, "reason": "The build."}']) == 0
    output = capfd.readouterr().err
    assert chat.shell("cat notes.txt", output) == {}, "only a command that runs goalkit can ask"
    context = context_of(chat.shell("goalkit tool wait_goal ...", output))
    assert '"ok":true' in context
    assert "End your turn" in context


def test_damaged_snapshots_are_not_passed_over_in_silence(chat):
    chat.type(GOAL)
    for path in filter(Path.is_file, (chat.state / "goals.db-snapshots").rglob("*")):
        path.unlink()
        path.write_text("damaged")
    chat.fix()
    answer = chat.stop()
    assert not is_held(answer)
    assert "snapshot" in answer["systemMessage"]
    assert chat.goal.status != "complete"


def test_the_user_is_told_of_plan_mode_if_the_agent_does_not_report_it(any_chat):
    any_chat.type(GOAL)
    assert ("plan mode" in any_chat.stop()["systemMessage"]) == (any_chat.name == "gemini")
