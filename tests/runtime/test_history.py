"""What a host can look back on: usage, earlier goals, past verdicts, and notices."""

import pytest

from goalkit import Limits, StaleTurnError, TransitionError, Usage, Verdict, VerificationRequest, VerifierError, run
from tests.runtime.goals import DONE, Judge, propose, start

REPLY = Usage(1000, 400, 50, "m")


def journalled_tokens(runtime):
    return sum(entry.usage.total_tokens for entry in runtime.history() if entry.usage)


def test_usage_goes_wherever_a_count_does(any_store):
    def verifier(request):
        raise VerifierError("Down.", tokens=REPLY)

    def checkpointer(request):
        request.spend(REPLY), request.spend(5)
        return []

    runtime = start(any_store, verifier, checkpointer=checkpointer, limits=Limits(checkpoint_percent=1))
    script = iter([lambda turn: turn.record_tool("sh", "ok"), lambda turn: turn.call("update_goal", DONE)])
    usage = run(runtime, lambda turn: next(script)(turn) and REPLY).usage
    assert (usage.agent, usage.verifier) == (Usage(2000, 800, 100, "m"), REPLY)
    assert (usage.checkpointer.cached_tokens, usage.checkpointer.total_tokens) == (400, 1055)
    assert runtime.goal.tokens_used == journalled_tokens(runtime) == 4205


@pytest.mark.parametrize("report", ["spend", "finish"])
def test_a_reply_that_a_pause_overtook_is_counted(store, report):
    runtime = start(store)
    turn = runtime.begin_turn()
    runtime.pause()
    with pytest.raises(StaleTurnError):
        getattr(turn, report)(REPLY)
    assert (runtime.goal.usage.agent, runtime.goal.turn_count, journalled_tokens(runtime)) == (REPLY, 0, 1050)


def test_a_verdict_that_a_pause_overtook_is_counted_and_finishes_nothing(store):
    runtime = start(store, lambda request: runtime.pause() and Verdict(True, "Fine.", REPLY))
    goal = propose(runtime)
    assert (goal.status, goal.usage.verifier) == ("paused", REPLY)


def test_a_finish_that_is_sent_twice_is_counted_once(store):
    runtime = start(store)
    turn = runtime.begin_turn()
    turn.finish(7)
    with pytest.raises(StaleTurnError):
        turn.finish(7)
    assert runtime.goal.tokens_used == 7


def test_the_same_standing_words_again_change_nothing(any_store):
    runtime = start(any_store, Judge(Verdict.pending("Ship it?")))
    runtime.set_standing_words("Be brief."), propose(runtime)
    in_review = runtime.goal
    runtime.set_standing_words("Be brief.")
    assert in_review.review
    assert runtime.goal == in_review
    runtime.set_standing_words("Be thorough.")
    assert runtime.goal.review is None


def test_a_series_of_goals_keeps_each_cost_and_the_standing_words(any_store):
    judge = Judge(Verdict(True, "Fine.", 7))
    runtime = start(any_store, judge)
    runtime.set_standing_words("Never touch production.")
    with pytest.raises(TransitionError):
        runtime.next_goal("Too soon")
    propose(runtime), runtime.next_goal("Write the notes")
    turn = runtime.begin_turn()
    assert "Never touch production." in turn.prompt
    turn.finish(), propose(runtime), runtime.set_standing_words(None), runtime.next_goal("Rest"), propose(runtime)
    assert [b"Never touch" in request.to_json() for request in judge.requests] == [True, True, False]
    runtime.next_goal("Drop me"), runtime.clear()
    goals = runtime.goals()
    assert [(goal.status, goal.tokens_used) for goal in goals] == [("complete", 7)] * 3 + [("paused", 0)]
    assert all(goal.created_at <= goal.updated_at for goal in goals)


def test_a_past_request_comes_back_as_it_was_cut(any_store):
    judge = Judge(False)
    runtime = start(any_store, judge, limits=Limits(verifier_bytes=30_000))
    turn = runtime.begin_turn()
    refs = [
        turn.record_tool("sh" * 99, f"{n}验\n" * 4000, arguments=f"{n} " * 3000, agent="a" * 200) for n in range(40)
    ]
    turn.call("update_goal", {**DONE, "evidenceRefs": refs})
    turn.finish(), propose(runtime)
    assert [each.request for each in runtime.verifications()] == judge.requests
    assert VerificationRequest.from_json(judge.requests[0].to_json()) == judge.requests[0]


def test_text_that_is_no_request_is_refused_with_the_place():
    with pytest.raises(ValueError, match=r"\$\.proposal"):
        VerificationRequest.from_json('{"objective": "x", "proposal": {}, "evidence": []}')


def test_a_notice_has_its_entry_and_its_turn(store):
    runtime, notices = start(store), []
    runtime.subscribe(notices.append)
    first = runtime.begin_turn()
    second = runtime.begin_turn(takeover=True)
    second.finish(REPLY), runtime.pause(by="owner")
    entries = runtime.history(after=1)
    assert [(n.seq, n.at, n.cause, n.usage, n.by) for n in notices] == [
        (e.seq, e.at, e.cause, e.usage, e.by) for e in entries
    ]
    assert [notice.turn_id for notice in notices] == [first.id, first.id, second.id, second.id, None]
