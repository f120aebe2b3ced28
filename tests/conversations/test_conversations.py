import io
import json

import pytest

import goalkit
from goalkit.testing import ScriptedVerifier
from tests.stores.formats.survey import exported

TEXT = "nul \0, line \u2028, escape \x1b\x9b, 验证 😀"
MESSAGES = [{"role": ("user", "assistant")[n % 2], "content": f"{n} {TEXT} " + "word " * 200} for n in range(16)]
FOLD = {"ranges": [{"start": "m2", "end": "m10", "topic": "Words", "summary": "Many words were said. " * 4}]}


def runtime_of(store, key="chat"):
    return goalkit.Runtime(store, key, verifier=ScriptedVerifier(True))


def converse(store, key="chat"):
    """A goal in mid-turn, and a context with a block."""
    runtime = runtime_of(store, key)
    runtime.create(f"Work on {TEXT}")
    runtime.record_user(TEXT)
    turn = runtime.begin_turn()
    turn.record_tool("sh", "12 passed", arguments="pytest -q")
    context = goalkit.Context(store, key)
    context.extend(MESSAGES)
    assert json.loads(context.call("compress", FOLD))["ok"]
    return runtime, turn, context


def test_a_list_has_each_key_once_in_order_and_filters_by_status(any_store, monkeypatch):
    monkeypatch.setattr("goalkit.conversations.listing._PAGE_DOCUMENTS", 2)
    for key in "ecadb":
        runtime_of(any_store, key).create(f"Work {key}")
    runtime_of(any_store, "b").pause()
    runtime_of(any_store, "d").clear()
    for key in ("a", "bb", "f"):
        goalkit.Context(any_store, key).extend(MESSAGES[:1])
    listed = [f"{key} {goal and goal.status}" for key, goal in goalkit.list_conversations(any_store)]
    assert listed == ["a active", "b paused", "bb None", "c active", "d None", "e active", "f None"]
    assert [key for key, _ in goalkit.list_conversations(any_store, status="active")] == ["a", "c", "e"]
    paused = dict(goalkit.list_conversations(any_store, status=goalkit.Status.PAUSED))
    assert paused == {"b": runtime_of(any_store, "b").goal}


def test_a_hosts_mistake_is_named(store):
    with pytest.raises(ValueError, match="one of active, paused"):
        goalkit.list_conversations(store, status="done")
    with pytest.raises(ValueError, match="open_store"):
        goalkit.delete_conversation("goals.db", "chat")
    for file in ("chat.jsonl", io.StringIO()):
        with pytest.raises(ValueError, match="binary mode"):
            goalkit.import_conversation(store, file)
    with pytest.raises(ValueError, match="no conversation 'chat'"):
        exported(store)


def test_nothing_that_was_live_brings_a_deleted_conversation_back(any_store):
    runtime, turn, context = converse(any_store)
    assert goalkit.delete_conversation(any_store, "chat")
    with pytest.raises(goalkit.StaleTurnError):
        turn.record_tool("sh", "late")
    assert (runtime.goal, runtime.history(), context.view()) == (None, [], [])
    assert [*goalkit.list_conversations(any_store)] == []
    assert not goalkit.delete_conversation(any_store, "chat")


def test_nothing_that_was_live_spoils_the_next_conversation_under_its_key(any_store):
    _, turn, context = converse(any_store)
    goalkit.delete_conversation(any_store, "chat")
    runtime_of(any_store).create("New work")
    with pytest.raises(goalkit.StaleTurnError):
        turn.finish()
    assert goalkit.Context(any_store, "chat").extend(MESSAGES[:1]) == ["m1"]
    assert len(context.view()) == 1
    assert [entry.cause for entry in runtime_of(any_store).history()] == ["create"]


def test_a_run_ends_when_its_conversation_is_deleted_during_the_verdict(any_store):
    def verifier(request):
        goalkit.delete_conversation(any_store, "chat")
        return goalkit.Verdict(True, "Yes.")

    def agent(turn):
        turn.call("update_goal", {"status": "complete", "reason": "Done."})

    runtime = goalkit.Runtime(any_store, "chat", verifier=verifier)
    runtime.create("Work")
    assert goalkit.run(runtime, agent).status == "paused"
    assert [*goalkit.list_conversations(any_store)] == []
