"""An agent that hooks hold cannot give the user's commands from its shell."""

import pytest

from goalkit.cli import main
from tests.supervise.hooks.conftest import SESSION
from tests.supervise.hooks.test_steering import GOAL

SHELLS = {
    "claude": ("CLAUDE_CODE_SESSION_ID", SESSION),
    "codex": ("CODEX_SESSION_ID", SESSION),
    "qwen": ("QWEN_CODE_SESSION_ID", SESSION),
    "gemini": ("GEMINI_CLI", "1"),
}


def test_the_agent_cannot_steer_its_goal_from_any_folder_and_the_user_can(any_chat, monkeypatch, capfd):
    any_chat.type(GOAL)
    pause = ["pause", "--key", any_chat.key, "--store", str(any_chat.project / ".git/goalkit/main" / "goals.db")]
    with monkeypatch.context() as shell:
        shell.setenv(*SHELLS[any_chat.name])
        for folder in any_chat.project, "/":
            shell.chdir(folder)
            assert main(pause) == 1
            assert "is the user's command" in capfd.readouterr().err
    assert any_chat.goal.status == "active"
    assert main(pause) == 0
    assert any_chat.goal.status == "paused"


@pytest.mark.parametrize("words", ["clear", "hook uninstall"])
def test_the_agent_cannot_steer_its_goal_but_can_read_it(chat, monkeypatch, words):
    chat.type(GOAL)
    before = chat.goal.id, chat.goal.objective, chat.goal.status, chat.installed_command()
    monkeypatch.setenv(*SHELLS["claude"])
    monkeypatch.setenv("GOALKIT_KEY", "default" if "hook" in words else chat.key)
    assert main(words.split()) == 1
    assert (chat.goal.id, chat.goal.objective, chat.goal.status, chat.installed_command()) == before
    assert main(["status"]) == 0


def test_a_conversation_with_no_goal_may_use_every_command(chat, monkeypatch):
    chat.type(GOAL)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "other")
    monkeypatch.setenv(*SHELLS["gemini"])
    assert main(["pause", "--key", chat.key]) == 0
