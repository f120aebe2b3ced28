"""A tool call that needs approval pauses the goal, and runs once with the arguments that were approved."""

import json

import pytest

import goalkit
from goalkit import Budget, Limits, Runtime
from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import audited

DONE = {"status": "complete", "reason": "Done."}
FIVE = {"order": 7, "amount": 5}


def asked(store, *calls, verifier=None, budget=Budget(), **options):
    runtime = Runtime(store, "chat", verifier=verifier or ScriptedVerifier(True), **options)
    runtime.create("Refund the customer", budget=budget)
    turn = runtime.begin_turn()
    for number, arguments in enumerate(calls or [FIVE]):
        assert turn.ask_approval("refund", arguments, call_id=f"c{number}").status == "pending"
    assert turn.should_stop
    turn.finish()
    return runtime


def approved(store, *calls, **options):
    runtime = asked(store, *calls, **options)
    for call in runtime.goal.approvals:
        runtime.decide(call.id, accepted=True)
    return runtime


def test_the_goal_pauses_and_any_process_answers_each_call(any_store):
    runtime = asked(any_store, FIVE, {"amount": 900}, verifier=(verifier := ScriptedVerifier(True)))
    goal, other = runtime.goal, Runtime(any_store, "chat")
    small, large = goal.approvals
    assert (goal.pause_kind, goal.open_turn, json.loads(small.arguments)) == ("awaiting_approval", None, FIVE)
    assert other.decide(large.id, accepted=False, reason="Too much.").approvals == (small,)
    assert other.decide(small.id, accepted=True, by="ann").status == "active"
    with pytest.raises(goalkit.ConflictError):
        other.decide(small.id, accepted=False)

    turn = runtime.begin_turn()
    assert "Too much." in turn.prompt
    assert turn.ask_approval("refund", {"amount": 900}).reason == "Too much."
    [call] = turn.approved_calls()
    assert turn.ask_approval(call.tool, call.arguments).status == "approved"
    turn.record_tool("refund", "Paid.", arguments=FIVE)
    turn.call("update_goal", DONE)
    assert turn.finish().status == "complete"
    said = [record.content for record in verifier.requests[0].evidence if record.proof_kind == "user_input"]
    assert ["refused" in said[0], "900" in said[0], "approved" in said[1]] == [True] * 3
    assert audited(any_store).fault is None


@pytest.mark.parametrize(
    ("tool", "arguments", "status"),
    [
        ("refund", '{"amount":5,"order":7}', "approved"),
        ("refund", {"order": 7, "amount": 50}, "pending"),
        ("refund", {"order": 7, "amount": "5"}, "pending"),
        ("refund", FIVE | {"all": True}, "pending"),
        ("charge", FIVE, "pending"),
    ],
)
def test_an_approval_covers_that_very_call_and_only_once(store, tool, arguments, status):
    turn = approved(store).begin_turn()
    assert [turn.ask_approval(tool, arguments).status for _ in range(2)] == [status, "pending"]


def test_a_call_whose_worker_died_is_not_repeated_in_silence(store):
    runtime = approved(store)
    runtime.begin_turn().ask_approval("refund", FIVE, call_id="c0")
    turn = runtime.begin_turn(takeover=True)
    assert ("outcome is unknown" in turn.prompt, turn.approved_calls()) == (True, [])
    assert turn.ask_approval("refund", FIVE, call_id="c0").status == "unknown"
    turn.ask_approval("refund", FIVE, call_id="c1")
    assert "outcome is unknown" in turn.finish().approvals[0].reason


def test_a_late_result_settles_the_call(store):
    runtime = approved(store)
    turn = SupervisedTurn(started := runtime.begin_turn())
    turn.observe([ToolCalled("c0", "refund", json.dumps(FIVE))])
    started.ask_approval("refund", FIVE, call_id="c0")
    runtime.pause()
    with pytest.raises(goalkit.StaleTurnError):
        turn.observe([ToolAnswered("c0", "Paid.")])
    runtime.resume()
    assert "unknown" not in runtime.begin_turn().prompt


def test_a_call_that_awaits_approval_is_no_failed_fact(store):
    runtime = approved(store)
    turn = runtime.begin_turn()
    SupervisedTurn(turn).observe([ToolCalled("a", "wipe", "{}"), ToolCalled("b", "sh", "{}")])
    turn.ask_approval("wipe", {}, call_id="a")
    SupervisedTurn(turn).close_calls()
    assert [runtime.evidence(entry.ref).tool for entry in turn.catalog().entries] == [None, "sh"]


def test_redacted_arguments_are_never_run_but_the_exact_ones_are(store):
    runtime = approved(store, {"card": "4242"}, redact=lambda text: text.replace("4242", "[card]"))
    turn = runtime.begin_turn()
    assert (turn.approved_calls(), "4242" in turn.prompt) == ([], False)
    statuses = [turn.ask_approval("refund", {"card": card}).status for card in ("[card]", "4242")]
    assert statuses == ["pending", "approved"]


def test_arguments_are_never_cut(store):
    turn = approved(store, limits=Limits(approval_bytes=100)).begin_turn()
    answer = turn.ask_approval("write", "x" * 200)
    assert (answer.status, "100 bytes" in answer.reason, turn.should_stop) == ("refused", True, False)


def test_a_hand_off_runs_no_call_and_the_approval_outlasts_it(store):
    runtime = approved(store, budget=Budget(tokens=5))
    turn = runtime.begin_turn()
    turn.spend(5), turn.fail("Crashed.")
    turn = runtime.begin_turn()
    assert (turn.hand_off, turn.ask_approval("refund", FIVE).status) == (True, "refused")
    turn.finish(), runtime.resume()
    assert runtime.begin_turn().ask_approval("refund", FIVE).status == "approved"


def test_the_users_words_leave_the_question_open_and_an_edit_drops_it(store):
    runtime = asked(store)
    runtime.record_user("Any news?")
    assert len(runtime.goal.approvals) == 1
    goal = runtime.edit("Do not refund")
    assert (goal.approvals, goal.pause_kind) == ((), "user")


@pytest.mark.parametrize("place", range(4))
def test_approved_calls_are_offered_only_if_the_user_has_said_nothing_since_the_first_decision(store, place):
    runtime = asked(store, FIVE, {"amount": 900})
    small, large = runtime.goal.approvals
    steps = [lambda: runtime.decide(small.id, accepted=True), lambda: runtime.decide(large.id, accepted=False)]
    steps.append(runtime.begin_turn)
    steps.insert(place, lambda: runtime.record_user("Stop."))
    for step in steps:
        step()
    assert len(runtime.current_turn().approved_calls()) == (place == 0)
