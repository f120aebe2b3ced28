import tracemalloc

import pytest

import goalkit
from goalkit import Budget, Finding, Limits, Runtime, StoreError, Verdict
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import audited

COMPLETE = {"status": "complete", "reason": "Done."}
INFEASIBLE = {"status": "blocked", "blockerKind": "infeasible", "reason": "No such file."}


def start(store, *rulings, **options):
    verifier = ScriptedVerifier(*rulings)
    runtime = Runtime(store, "chat", verifier=verifier, **options)
    runtime.create("Pass.", budget=Budget(seconds=600))
    return runtime, verifier


def propose(runtime, proposal, *outputs):
    turn = runtime.begin_turn()
    for output in outputs:
        turn.record_tool("sh", output, arguments="pytest")
    turn.call("update_goal", proposal)
    return turn.finish()


def test_an_accepted_goal_shows_the_very_request_that_was_judged(any_store):
    runtime, verifier = start(any_store, False, Verdict(True, "It holds.", 7))
    runtime.record_user("请继续")
    propose(runtime, COMPLETE, "1 failed")
    goal = propose(runtime, COMPLETE, "验\0\x1b" * 9_000, "12 passed")
    report, history = audited(any_store), runtime.history()
    assert (report.fault, report.goal, report.entries, report.records) == (None, goal, len(history), 4)
    assert report.acceptance.request == verifier.requests[-1]
    assert report.acceptance.verdict == Verdict(True, "It holds.", 7)
    accept = history[report.acceptance.seq - 1]
    assert (accept.cause, accept.at) == ("verifier_accept", report.acceptance.at)


def test_each_entry_is_replayed_under_its_own_limits_across_goals(any_store):
    runtime, _ = start(any_store, True)
    propose(runtime, COMPLETE, "ok")
    runtime.replace("Build.")
    runtime.begin_turn().record_messages(
        [{"role": "user", "content": "Go."}, {"role": "assistant", "content": "Going."}]
    )
    runtime.pause()
    runtime.clear()
    small = Limits(claims=2, catalog_entries=3, preview_bytes=8, verifier_bytes=8_000)
    runtime, verifier = start(any_store, False, TimeoutError(), True, limits=small)
    runtime.begin_turn()
    runtime.begin_turn(takeover=True).fail("Overloaded.")
    propose(runtime, COMPLETE, *(f"{number} " * 500 for number in range(12)))
    propose(runtime, INFEASIBLE, "not found")
    runtime.resume()
    assert Runtime(any_store, "chat", verifier=verifier, limits=Limits(verifier_bytes=9_000)).begin_turn() is None
    Runtime(any_store, "chat").record_user("A word after the verdict.")
    report = audited(any_store)
    assert (report.fault, report.goal.status) == (None, "blocked")
    assert report.acceptance.request == verifier.requests[-1] != verifier.requests[-2]


def test_an_accept_that_no_longer_stands_is_not_shown(store):
    runtime, _ = start(store, True, True)
    propose(runtime, INFEASIBLE, "not found")
    runtime.resume()
    assert audited(store).acceptance is None
    propose(runtime, COMPLETE, "ok")
    runtime.replace("Build.")
    assert (audited(store).fault, audited(store).acceptance) == (None, None)


def test_entries_committed_during_an_audit_are_no_fault(any_store, monkeypatch):
    runtime, _ = start(any_store)
    read = any_store.read

    def read_beside_a_user(*arguments):
        runtime.record_user("More.")
        return read(*arguments)

    monkeypatch.setattr(any_store, "read", read_beside_a_user)
    report = audited(any_store)
    assert (report.fault, report.entries) == (None, 1)


def test_an_outage_is_an_error_and_no_fault(store, monkeypatch):
    start(store)

    def down(*arguments):
        raise StoreError("The server is gone.")

    monkeypatch.setattr(store, "read", down)
    with pytest.raises(StoreError, match="is gone"):
        audited(store)


def test_memory_does_not_grow_with_the_journal(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        turn, peaks = start(store)[0].begin_turn(), []
        for batches in (6, 18):
            for _ in range(batches):
                turn.record_messages([{"role": "assistant", "content": "x" * 5_000}] * 100)
            tracemalloc.start()
            assert audited(store).fault is None
            peaks.append(tracemalloc.get_traced_memory()[1])
            tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_a_persons_accept_shows_who_gave_it_and_what_the_verifier_saw(any_store):
    verifier = ScriptedVerifier(Verdict.pending("Is it pretty?", findings=[Finding("tests", True, "e1")]))
    runtime = Runtime(any_store, "chat", verifier=verifier)
    runtime.create("Pass.", criteria={"tests": "They pass.", "looks": "It is pretty."})
    review = propose(runtime, COMPLETE, "12 passed").review
    assert (audited(any_store).fault, audited(any_store).acceptance) == (None, None)
    runtime.decide(review.id, accepted=True, reason="Very.", by="ann")
    accepted = audited(any_store).acceptance
    assert (accepted.decision.by, accepted.verdict.reason, accepted.request) == ("ann", "Very.", verifier.requests[0])
    assert runtime.history()[accepted.seq - 1].cause == "review_accept"


def test_advice_from_a_failed_turn_takes_the_place_of_a_reject(store):
    runtime, _ = start(store, False)
    propose(runtime, COMPLETE, "1 failed")
    SupervisedTurn(turn := runtime.begin_turn()).advise("The check failed.")
    turn.fail("Overloaded.")
    assert "The check failed." in runtime.begin_turn().prompt
    assert audited(store).fault is None


def test_every_story_is_replayed_whole(stories):
    store, played = stories
    causes = set()
    for story in played:
        report, history = audited(store, story.key), story.runtime.history()
        assert (report.fault, report.goal, report.replayed) == (None, story.runtime.goal, len(history)), story.key
        causes |= {entry.cause for entry in history}
    assert causes == {*goalkit.Cause}
