import pytest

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
    chat.stop("It is correct-horse-battery.")
    stored = b"".join(path.read_bytes() for path in (chat.project / ".git/goalkit/main").glob("goals.db*"))
    assert b"DEPLOY_TOKEN" in stored
    assert b"correct-horse-battery" not in stored
