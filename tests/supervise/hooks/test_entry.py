"""The installed command, as an agent runs it: through a shell, in a new process."""

import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from goalkit_ext import BACKEND
from tests.supervise.hooks.conftest import is_held


def run(command, payload, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(command, shell=True, input=payload, capture_output=True, cwd="/", env=environment)


def answer(chat, event, **fields):
    done = run(chat.command, chat.payload(event, **fields))
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)


def imported(command, payload=b""):
    lines = run(command, payload, PYTHONPROFILEIMPORTTIME="1").stderr.decode().splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_the_command_holds_the_agent_and_records_parallel_calls(chat):
    answer(chat, "UserPromptSubmit", prompt="goalkit: Make the test pass")
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda name: answer(chat, "PostToolUse", tool_name=name, tool_response="ok"), "abc")
        assert [*answers] == [{}] * 3
    assert sorted(record.tool for record in chat.records("external_fact")) == ["a", "b", "c"]
    assert is_held(answer(chat, "Stop", last_assistant_message="Done."))


def test_a_conversation_with_no_goal_and_a_tool_call_import_next_to_nothing(chat, chat_with):
    chat.type("goalkit: Make the test pass")
    other = chat_with("claude", session="other")
    bare = imported(shlex.join([sys.executable, "-c", "pass"]))
    assert "os" in bare
    for payload in other.payload("UserPromptSubmit", prompt="Hi."), other.payload("PostToolUse", error="goalkit: x"):
        assert imported(other.command, payload) - bare == {"goalkit", "goalkit.supervise", "goalkit.supervise.location"}
    slow = {"attrs", "msgspec", "typing"} if BACKEND == "cython" else {"attrs", "msgspec"}
    assert not slow & imported(chat.command, chat.payload("PostToolUse", tool_response="ok")) - bare


def test_an_agent_that_goalkit_run_drives_is_left_alone(chat):
    payload = chat.payload("UserPromptSubmit", prompt="goalkit: Make the test pass")
    assert json.loads(run(chat.command, payload, GOALKIT_TURN="t1").stdout) == {}


@pytest.mark.parametrize("payload", [b'{"prompt": "goalkit: ', b'{"prompt": "goalkit: x", "session_id": "../x"}'])
def test_a_payload_that_cannot_be_read_holds_nothing(chat, payload):
    done = run(chat.command, payload)
    assert (done.returncode, [*json.loads(done.stdout)]) == (0, ["systemMessage"])


def test_a_broken_install_lets_the_agent_stop(chat, tmp_path):
    chat.type("goalkit: Make the test pass")
    (tmp_path / "msgspec.py").write_text("raise ImportError('half installed')")
    done = run(chat.command, chat.payload("Stop"), PYTHONPATH=str(tmp_path))
    assert "half installed" in json.loads(done.stdout)["systemMessage"]


def test_a_removed_goalkit_does_not_exit_2_which_would_block_every_prompt(chat):
    assert run(chat.command.replace("hook_entry", "gone"), chat.payload("Stop")).returncode == 1
