"""Corners of format 1, each made by the release itself."""

import io
import json
from pathlib import Path

import pytest

import goalkit
from goalkit.stores.format.goal import GOAL, JOURNAL
from goalkit.stores.format.upgrade import upgrade_goal
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import audited
from tests.stores.formats.survey import load

STORY = (Path(__file__).parent / "v1/story.jsonl").read_bytes()
START = """
import sys, goalkit
def fail(request):
    raise goalkit.VerifierError("It is down.", tokens=cost)
def calling(*calls):
    made = [{"id": id, "type": "function", "function": {"name": name, "arguments": id}} for id, name in calls]
    return {"role": "assistant", "content": None, "tool_calls": made}
store = goalkit.open_store(":memory:")
runtime = goalkit.Runtime(store, "chat", verifier=fail, prose_tools=["task"])
"""


@pytest.fixture
def upgraded(first_release, store):
    def run(program):
        export = first_release.run(
            "-c", f"{START}{program}\ngoalkit.export_conversation(store, 'chat', sys.stdout.buffer)"
        )
        goalkit.import_conversation(store, io.BytesIO(export.stdout.encode()))
        assert audited(store).fault is None
        return goalkit.Runtime(store, "chat", verifier=ScriptedVerifier(), prose_tools=["task"])

    return run


def test_a_call_that_was_open_still_pairs_with_its_result(upgraded, store):
    turn = upgraded("""
runtime.create("Pass.")
turn = runtime.begin_turn()
turn.record_messages([calling(("a", "task"))])
turn.fail("Busy.")
turn = runtime.begin_turn()
turn.record_messages([calling(("b", "sh"), ("c", "sh")), {"role": "tool", "tool_call_id": "c", "content": "Built."}])
turn.record_messages([calling(("d", "sh"))])
turn.record_messages([{"role": "tool", "tool_call_id": "d", "content": "Built."}])
""").current_turn()
    assert [call.call_id for call in store.load("chat", GOAL, None).value.state.open_calls] == ["a", "b"]
    refs = turn.record_messages([{"role": "tool", "tool_call_id": id, "content": "Done."} for id in "ab"])
    records = map(goalkit.Runtime(store, "chat").evidence, refs)
    assert [(each.tool, each.arguments, each.proof_kind) for each in records] == [
        ("task", "a", "delivered_output"),
        ("sh", "b", "external_fact"),
    ]


def test_a_second_copy_of_a_sub_agents_report_is_still_prose(upgraded, store):
    turn = upgraded("""
runtime.create("Pass.")
turn = runtime.begin_turn()
turn.record_messages([calling(("a", "task")), {"role": "tool", "tool_call_id": "a", "content": "Done."}])
""").current_turn()
    [ref] = turn.record_messages([{"role": "tool", "tool_call_id": "a", "content": "Done."}])
    assert goalkit.Runtime(store, "chat").evidence(ref).proof_kind == "delivered_output"


@pytest.mark.parametrize("cost", ["float('nan')", "-50", "2.5"])
def test_a_cost_that_was_no_count_is_dropped(upgraded, cost):
    goal = upgraded(f"""
cost = {cost}
runtime.create("Pass.")
turn = runtime.begin_turn()
turn.call("update_goal", {{"status": "complete", "reason": "Done."}})
turn.finish(10)
""").goal
    assert (goal.pause_kind, goal.tokens_used, goal.usage.agent.total_tokens) == ("verifier_error", 10, 10)


def test_a_budget_beyond_any_float_is_no_limit(upgraded):
    runtime = upgraded("runtime.create('Pass.', budget=goalkit.Budget(tokens=10**400, seconds=10**400))")
    assert runtime.goal.budget == goalkit.Budget(tokens=None, seconds=None)


def test_a_goal_that_the_checkpointer_stalled_is_kept_with_its_cause(upgraded):
    runtime = upgraded("""
limits = goalkit.Limits(claims=2, catalog_entries=3, checkpoint_stalls=1)
runtime = goalkit.Runtime(store, "chat", verifier=fail, checkpointer=lambda request: [], limits=limits)
runtime.create("Pass.")
goalkit.run(runtime, lambda turn: turn.record_messages([{"role": "assistant", "content": "Hm."}] * 9) and 0)
runtime.replace("Idle.")
goalkit.run(runtime, lambda turn: 0)
runtime.clear(expect=float(runtime.goal.version))
""")
    assert [(goal.limit_kind, goal.pause_kind) for goal in runtime.goals()] == [
        ("evidence_catalog", None),
        (None, "idle"),
    ]


@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        (b'"content":"Built."', b'"content":"Broke."', "record_differs"),
        (b'"content":"This turn was cut short', b'"content":"This turn went well', "state_differs"),
        (b'"accepted":false', b'"accepted":true', "entry_differs"),
        (b'"tokens":125', b'"tokens":25', "state_differs"),
        (b'"phase":{"is":"Ready"}', b'"phase":{"is":"Complete"}', "state_differs"),
        (b'"objective":"Pass, nul', b'"objective":"Fail, nul', "state_differs"),
    ],
)
def test_an_upgrade_does_not_hide_tampering(store, old, new, code):
    load(store, STORY.replace(old, new, 1))
    assert audited(store, "story").fault.code == code


def test_a_body_that_cannot_be_read_is_passed_on_and_stops_nothing():
    bodies = {}
    for line in map(json.loads, STORY.splitlines()[1:-1]):
        bodies.setdefault(line["part"], {})[line.get("number")] = json.dumps(line["value"]).encode()
    for damaged in bodies["journal"]:
        journal = (bodies["journal"] | {damaged: b"{"}).items()
        *items, (_, _, goal) = upgrade_goal("story", bodies["goal"][None], journal, bodies["records"].get)
        entries = {number: body for part, number, body in items if part is JOURNAL}
        assert entries.pop(damaged) == b"{"
        assert len([*map(JOURNAL.decode, entries.values())]) + 1 == GOAL.decode(goal).entries
    assert [*upgrade_goal("story", b"{", [], {}.get)] == [(GOAL, 0, b"{")]
