import asyncio
import sys

import pytest

import goalkit
from goalkit import CommandVerifier, Finding, PerCriterion, Verdict, VerifierError, ask_for_review
from tests.runtime.goals import DONE, Judge, propose, start

CRITERIA = {"signoff": "The owner agrees", "notes": "The notes are whole", "lint": "No warning", "tests": "They pass"}


def exits(code):
    return CommandVerifier([sys.executable, "-S", "-c", f"raise SystemExit({code})"])


def met(goal):
    return {finding.name: finding.met for finding in goal.findings}


def test_while_a_command_fails_every_command_runs_and_no_one_else_is_asked(store):
    judge = Judge()
    verifier = PerCriterion({"signoff": ask_for_review, "tests": exits(1), "lint": exits(0)}, default=judge)
    goal = propose(start(store, verifier, criteria=CRITERIA))
    assert (goal.status, met(goal), judge.requests) == ("active", {"lint": True, "tests": False}, [])


@pytest.mark.parametrize(
    "holding",
    [lambda check: goalkit.CombinedVerifier(check, Judge()), lambda check: PerCriterion({}, default=check)],
    ids=["combined", "nested"],
)
def test_a_failing_command_inside_another_verifier_comes_first_too(store, holding):
    judge = Judge()
    verifier = PerCriterion({"notes": judge, "tests": holding(exits(1))}, default=judge)
    goal = propose(start(store, verifier, criteria=CRITERIA))
    assert (goal.status, met(goal), judge.requests) == ("active", {"tests": False}, [])


def test_the_person_is_asked_last_and_only_about_their_own_criteria(store):
    judge = Judge(Verdict(True, "Fine.", 7))
    verifier = PerCriterion({"signoff": ask_for_review, "tests": exits(0), "notes": judge}, default=judge)
    goal = propose(start(store, verifier, criteria=CRITERIA))
    assert [[*request.criteria] for request in judge.requests] == [["notes", "lint"]]
    assert (goal.review.question, goal.tokens_used) == ("Is this met?\nsignoff: The owner agrees", 7)
    assert met(goal) == {"notes": True, "lint": True, "tests": True}


def test_a_verifier_cannot_answer_for_anothers_criterion(store):
    overreaching = Judge(Verdict(True, "Fine.", findings=[Finding(name, True, "") for name in CRITERIA]))
    goal = propose(start(store, PerCriterion({"notes": overreaching}, default=Judge(False)), criteria=CRITERIA))
    assert (goal.status, [name for name, is_met in met(goal).items() if is_met]) == ("active", ["notes"])


def test_a_criterion_with_no_verifier_is_no_verdict(store):
    goal = propose(start(store, PerCriterion({"tests": Judge()}), criteria=CRITERIA))
    assert (goal.pause_kind, "'signoff'" in goal.last_reason) == ("verifier_error", True)


class Unprintable(VerifierError):
    def __str__(self):
        raise RuntimeError


@pytest.mark.parametrize("error", [VerifierError, Unprintable])
def test_an_error_keeps_the_tokens_of_those_before_it(store, error):
    def down(request):
        raise error("Down.", tokens=5)

    verifier = PerCriterion({"tests": Judge(Verdict(True, "Fine.", 7))}, default=down)
    assert propose(start(store, verifier, criteria=CRITERIA)).tokens_used == 12


@pytest.mark.parametrize(("default", "status"), [(Judge(), "blocked"), (None, "paused")])
def test_a_blocker_goes_to_the_default_or_else_to_a_person(store, default, status):
    turn = start(store, PerCriterion({"tests": Judge(False)}, default=default), criteria=CRITERIA).begin_turn()
    turn.record_tool("sh", "403", failed=True)
    turn.call("update_goal", {"status": "blocked", "reason": "No access.", "blockerKind": "authority"})
    assert turn.finish().status == status


def test_async_and_sync_verifiers_mix(store):
    async def judge(request):
        return Verdict(True, "Fine.")

    async def main():
        runtime = goalkit.AsyncRuntime(store, "chat", verifier=PerCriterion({"tests": exits(0)}, default=judge))
        await runtime.create("Ship it", criteria=CRITERIA)
        return await goalkit.run_async(runtime, lambda turn: turn.call("update_goal", DONE))

    assert met(asyncio.run(main())) == dict.fromkeys(CRITERIA, True)


@pytest.mark.parametrize("criteria", [{"test": "They pass"}, None])
def test_a_verifier_for_a_criterion_that_the_goal_lacks_is_no_verdict(store, criteria):
    goal = propose(start(store, PerCriterion({"tests": exits(1)}, default=Judge()), criteria=criteria))
    assert (goal.pause_kind, "'tests'" in goal.last_reason) == ("verifier_error", True)
