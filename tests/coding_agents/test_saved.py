import pytest

from goalkit.coding_agents.events import Spent
from goalkit.coding_agents.saved import SavedConversation
from goalkit.coding_agents.table import coding_agent
from goalkit.core.observations import ToolAnswered, UserSaid
from tests.coding_agents.samples import PATHS, SAVED, SESSION, Codex, Gemini, jsonl


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


@pytest.mark.parametrize("agent", SAVED)
def test_reading_on_from_a_cursor_gives_what_one_reading_gives(tmp_path, agent):
    path, cursor, events = tmp_path / PATHS[agent], None, []
    text = jsonl(SAVED[agent])
    assert SavedConversation(coding_agent(agent), path).read() == []
    for start in range(0, len(text), 50):  # so most readings meet a half-written line
        append(path, text[start : start + 50])
        conversation = SavedConversation(coding_agent(agent), path, cursor)
        events += conversation.read()
        cursor = conversation.cursor
    assert events == SavedConversation(coding_agent(agent), path).read()
    assert sum(event.usage.total_tokens for event in events if isinstance(event, Spent)) == 2100


def test_a_cursor_stays_small(tmp_path):
    append(
        path := tmp_path / "long.jsonl", jsonl(line for n in range(500) for line in Gemini.shell(f"c{n}", "ls", "", 0))
    )
    conversation = SavedConversation(coding_agent("gemini"), path)
    assert sum(isinstance(event, ToolAnswered) for event in conversation.read()) == 500
    assert len(conversation.cursor) < 4000


SUBAGENTS = {
    "claude": (f".claude/projects/project/{SESSION}/subagents/agent-1.jsonl", [], []),
    "qwen": (f".qwen/projects/project/subagents/{SESSION}/agent-1.jsonl", [], []),
    "gemini": (f".gemini/tmp/project/chats/{SESSION}/1.jsonl", [Gemini.header()], [Gemini.header("1", "subagent")]),
    "codex": (
        ".codex/sessions/2026/01/03/rollout-2026-01-03T00-00-00-child.jsonl",
        [Codex.saved("function_call_output", call_id="s", output='{"agent_id":"child"}')],
        [Codex.meta("child", source={"subagent": {"depth": 1}})],
    ),
}


@pytest.mark.parametrize("agent", SUBAGENTS)
def test_a_sub_agents_file_is_read_too_and_holds_no_words_of_the_users(tmp_path, agent):
    path, parent, header = SUBAGENTS[agent]
    lines = [{**line, "isSidechain": True} for line in SAVED[agent][len(header) :]]
    append(tmp_path / PATHS[agent], jsonl(parent))
    append(tmp_path / path, jsonl([*header, *lines]))
    events = SavedConversation(coding_agent(agent), tmp_path / PATHS[agent]).read()
    assert [event.agent for event in events if isinstance(event, ToolAnswered) and event.failed] == ["sub-agent"]
    assert not any(isinstance(event, UserSaid) for event in events)
    assert sum(event.usage.total_tokens for event in events if isinstance(event, Spent)) == 2100
