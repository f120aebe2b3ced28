"""No proposal stands until the agent has been given all that the user said."""

import json

import pytest

from goalkit import Limits, Runtime, TransitionError
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedVerifier

DONE = {"status": "complete", "reason": "Done."}
STUCK = {"status": "blocked", "blockerKind": "external", "reason": "The server is down."}


def start(store, **options):
    runtime = Runtime(store, "chat", verifier=ScriptedVerifier(True), **options)
    runtime.create("Refund the customer")
    return runtime


def propose(turn, proposal=DONE):
    return json.loads(turn.call("update_goal", proposal))


@pytest.mark.parametrize("proposal", [DONE, STUCK])
@pytest.mark.parametrize("speak", [Runtime.record_user, Runtime.set_standing_words])
def test_a_refusal_carries_the_words_and_so_clears_itself(any_store, speak, proposal):
    turn = start(any_store).begin_turn()
    speak(Runtime(any_store, "chat"), "Stop: that is the wrong customer.")
    refusal = propose(turn, proposal)
    assert (refusal["code"], refusal["userMessages"]) == ("unread_user_message", ["Stop: that is the wrong customer."])
    assert propose(turn, proposal)["ok"]


@pytest.mark.parametrize("in_the_turn", [True, False])
def test_no_message_of_a_flood_is_left_out(store, in_the_turn):
    runtime = start(store)
    turn = runtime.begin_turn() if in_the_turn else None
    for number in range(300):
        runtime.record_user(f"Rule {number}. " + "Mind it. " * 200)
    given = turn.call("update_goal", DONE) if turn else runtime.begin_turn().prompt
    assert all(f"Rule {number}." in given for number in range(300))
    assert len(given) < 110_000


def test_words_past_the_limit_are_refused_and_not_dropped(store):
    runtime = start(store, limits=Limits(unread_messages=1))
    runtime.record_user("One.")
    with pytest.raises(TransitionError, match="yet to read"):
        runtime.record_user("Two.")


def test_words_are_given_once_and_whole_to_whichever_handle_asks(store):
    runtime = start(store)
    runtime.record_user("In the prompt.")
    turn, long = runtime.begin_turn(), "Refund only 300. " * 10_000
    runtime.record_user(long)
    assert (runtime.current_turn().new_user_messages(), turn.new_user_messages()) == ([long], [])
    turn.finish()
    assert "Refund only" not in runtime.begin_turn().prompt


def test_words_heard_in_a_turn_that_fails_are_in_the_next_prompt(store):
    runtime = start(store)
    turn = runtime.begin_turn()
    runtime.record_user("Only 300.")
    turn.new_user_messages()
    turn.fail("Crashed.")
    assert "Only 300." in runtime.begin_turn().prompt


def test_words_that_the_host_records_on_the_turn_are_heard_but_cover_no_others(store):
    runtime = start(store)
    turn = runtime.begin_turn()
    runtime.record_user("From outside.")
    turn.record_user("From the chat.")
    assert propose(turn)["userMessages"] == ["From outside."]


def test_a_supervisor_proposes_nothing_over_them_and_no_wait_outlasts_them(store):
    runtime = start(store)
    turn = runtime.begin_turn()
    runtime.record_user("Stop.")
    SupervisedTurn(turn).propose_complete("The check passes.")
    turn.call("wait_goal", {"seconds": 3600, "reason": "The build."})
    assert (turn.proposal, turn.finish().wake_at) == (None, None)
    assert "Stop." in runtime.begin_turn().prompt
