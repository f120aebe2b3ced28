import pytest

from goalkit import Budget, Proposal, Verdict
from goalkit.core import events
from goalkit.core.criteria import Finding
from goalkit.core.evidence import draft
from goalkit.core.observations import ToolAnswered, ToolCalled
from tests.core import stories
from tests.core.stories import in_review
from tests.core.world import USER, World


def test_a_pending_verdict_pauses_the_goal_with_its_proposal_and_question():
    world = in_review()
    goal = world.goal
    assert (goal.status, goal.pause_kind, goal.open_turn) == ("paused", "awaiting_review", None)
    assert (goal.review.proposal, goal.review.question) == (Proposal("complete", "Because."), "Ship it?")
    assert world.notes == [("review_requested", "Ship it?"), ("paused", goal.last_reason)]
    assert "Ship it?" in goal.last_reason


@pytest.mark.parametrize(("kind", "status"), [("complete", "complete"), ("external", "blocked")])
def test_an_accept_finishes_with_no_further_turn_or_check(kind, status):
    world = in_review(kind)
    goal = world.decide(True, "Good work.")
    assert (goal.status, goal.last_reason, goal.turn_count, goal.review) == (status, "Good work.", 1, None)
    assert (world.notes, world.effect) == ([("review_accept", "Good work."), (status, "Good work.")], None)


def test_a_refusal_goes_to_the_agent():
    world = in_review()
    goal = world.decide(False, "Add a test.")
    assert (goal.status, goal.last_reason, world.notes) == ("active", "Add a test.", [("review_reject", "Add a test.")])
    assert "Add a test." in world.goal_state.prompt_notes.feedback


@pytest.mark.parametrize(("accepted", "word"), [(True, "accepted"), (False, "rejected")])
def test_a_decision_with_no_reason_still_says_what_it_was(accepted, word):
    assert word in in_review().decide(accepted, " ").last_reason


def test_the_question_and_the_answer_are_bounded():
    world = World(must=["docs"])
    world.submit()
    goal = world.ask("验" * 9000)
    assert 7990 < len(goal.review.question.encode()) <= 8000 >= len(goal.last_reason.encode())
    goal = world.decide(False, "a" * 9000)
    assert (len(goal.last_reason), len(goal.findings[0].reason)) == (8000, 1000)


def test_no_clock_runs_during_a_review():
    world = in_review(budget=Budget(seconds=60))
    world.at += 7 * 86_400
    world.decide(False), world.begin()
    assert (world.goal_state.meter.seconds, world.goal_state.phase.start.overdrawn) == (0, ())


@pytest.mark.parametrize(
    ("event", "status"),
    [
        ((events.Speak, draft(USER, "One more thing.")), "active"),
        ((events.SetStandingWords, draft(USER, "Never deploy.")), "active"),
        ((events.Edit, "Ship more"), "paused"),
        ((events.Replace, "g2", "Other", Budget()), "active"),
        ((events.Clear,), None),
    ],
    ids=["words", "standing words", "edit", "replace", "clear"],
)
def test_what_withdraws_a_review_makes_a_decision_late(event, status):
    world = in_review()
    review = world.goal.review
    goal = world.do(*event)
    assert (goal and (goal.status, goal.review, goal.last_reason)) == (status and (status, None, None))
    assert world.send(events.Decide, review.id, True, "").code == "review_closed"


@pytest.mark.parametrize(
    "event",
    [(events.Resume,), (events.Pause,), (events.Wake,), (events.SetBudget, Budget(turns=5)), (events.Begin, "t9")],
)
def test_nothing_else_is_a_decision(event):
    world = in_review()
    review = world.goal.review
    world.send(*event)
    assert world.goal.review == review


def test_a_decision_on_an_earlier_review_cannot_decide_a_later_one():
    world = in_review()
    first = world.goal.review.id
    world.decide(False), world.submit(), world.ask()
    assert world.send(events.Decide, first, True, "").code == "review_closed"


def test_no_one_is_asked_about_a_proposal_that_the_user_has_withdrawn():
    world = stories.verifying()
    world.speak()
    goal = world.do(events.Judged, "t1", Verdict.pending("Ship it?"))
    assert (goal.review, world.causes) == (None, ["verdict_ignored"])


def verifying_with_a_result_owed():
    """Turn t1 called a tool and was taken over. The world speaks for t1 again, and the verifier is at work for t2."""
    world = stories.running()
    world.observe(ToolCalled("c", "sh", None)), world.begin(takeover=True), world.propose(), world.finish()
    world.turn = "t1"
    return world


def test_a_late_result_withdraws_a_review_and_the_goal_goes_on():
    world = verifying_with_a_result_owed()
    asked = world.ask()
    world.observe(ToolAnswered("c", "3 failed"))
    assert (world.causes, world.goal.status) == (["late_result", "proposal_withdrawn"], "active")
    assert (world.goal.last_reason, world.goal.version) == (None, asked.version + 1)
    assert world.goal_state.meter.active_since == world.at
    assert world.send(events.Decide, asked.review.id, True, "").code == "review_closed"


@pytest.mark.parametrize("is_resumed", [True, False])
def test_a_kept_proposal_is_judged_with_a_late_result(is_resumed):
    world = verifying_with_a_result_owed()
    world.do(events.VerifierFailed, world.effect.worker, "HTTP 503")
    if is_resumed:
        world.do(events.Resume)
    result, _ = world.observe(ToolAnswered("c", "3 failed"))
    world.send(events.Resume), world.begin()
    assert result in [world.records[number - 1] for number in world.effect.case.records]


@pytest.mark.parametrize("accepted", [True, False])
def test_the_decision_speaks_for_each_criterion_that_was_not_met_yet(accepted):
    world, settled = (
        World(must=("tests", "docs", "style")),
        (Finding("tests", True, "Seen."), Finding("docs", False, "")),
    )
    world.submit()
    assert world.ask(findings=settled).findings == settled
    decided = Finding("docs", accepted, "Read."), Finding("style", accepted, "Read.")
    assert world.decide(accepted, "Read.").findings == (settled[0], *decided)


def test_a_question_settles_no_criterion_and_nor_does_the_decision_on_a_blocker():
    assert in_review(must=["tests"]).goal.findings == ()
    assert in_review("external", must=["tests"]).decide(True).findings == ()


@pytest.mark.parametrize("leave", [lambda world: world.decide(False), World.speak], ids=["refusal", "words"])
def test_a_review_is_no_way_round_a_budget(leave):
    world = in_review(budget=Budget(turns=1, seconds=60))
    leave(world)
    assert world.goal.limit_kind == "turn_budget"


@pytest.mark.parametrize("leave", [lambda world: world.decide(False), World.speak], ids=["refusal", "words"])
def test_a_turn_that_a_person_answered_is_not_idle_and_its_wait_is_over(leave):
    world = World(Budget(seconds=600), idle_turns=1)
    world.begin(), world.propose(), world.finish(), world.ask(), leave(world)
    world.begin(), world.propose(), world.do(events.Wait, world.turn, 60, "build"), world.finish(), world.ask()
    leave(world)
    assert (world.goal.status, world.goal.wake_at) == ("active", None)


def test_an_edit_during_a_review_leaves_the_goal_for_its_user_to_resume():
    goal = in_review().do(events.Edit, "Ship something else")
    assert (goal.status, goal.pause_kind, goal.review) == ("paused", "user", None)
