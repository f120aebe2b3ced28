import pytest

from goalkit import Budget, Proposal
from goalkit.core import events
from goalkit.core.proposal import INFEASIBLE_NEXT_STEP
from goalkit.core.verification import Case
from tests.core.stories import proposed, running, verifying
from tests.core.world import FACT, PROSE, USER, World


def verifier_fails(world, tokens=0):
    return world.do(events.VerifierFailed, world.effect.worker, "HTTP 503", tokens)


def deferred():
    world = World()
    world.submit()
    verifier_fails(world)
    return world


def test_an_accept_completes_and_its_tokens_count():
    world = World()
    world.submit()
    goal = world.judge(True, "Fine.", tokens=7)
    assert (goal.status, goal.last_reason, goal.tokens_used, goal.blocker) == ("complete", "Fine.", 7, None)
    assert world.notes == [("verifier_accept", "Fine."), ("complete", "Fine.")]


def test_a_reject_goes_into_the_next_prompt_bounded():
    world = World()
    world.submit()
    goal = world.judge(False, "head " + "验" * 9000 + " 3 FAILED")
    assert (goal.status, goal.open_turn) == ("active", None)
    assert 7990 < len(goal.last_reason.encode()) <= 8000
    assert world.goal_state.prompt_notes.feedback.endswith(goal.last_reason)
    assert goal.last_reason.endswith("3 FAILED")


@pytest.mark.parametrize("reason", ["No such branch.", "a" * 9000], ids=["short", "long"])
def test_an_infeasible_stop_is_blocked_and_tells_the_user_what_to_do(reason):
    world = World()
    world.submit("infeasible")
    goal = world.judge(True, reason)
    assert (goal.status, goal.last_reason[:15]) == ("blocked", reason[:15])
    assert goal.last_reason.endswith(INFEASIBLE_NEXT_STEP)
    assert "edit or replace" in goal.last_reason
    assert len(goal.last_reason) <= 8000


def test_a_verifier_error_is_no_verdict_and_the_proposal_gets_one_more_hearing():
    world = World()
    world.submit()
    case = world.effect.case
    goal = verifier_fails(world, tokens=3)
    assert (goal.pause_kind, goal.tokens_used, goal.open_turn) == ("verifier_error", 3, None)
    assert "HTTP 503" in goal.last_reason
    world.do(events.Resume), world.do(events.Pause), world.do(events.Resume), world.begin()
    assert (world.effect.case, world.causes) == (case, ["verifier_retry"])
    assert (world.judge(True).status, world.goal.turn_count) == ("complete", 1)


def test_a_second_error_drops_the_proposal_even_after_a_takeover():
    world = deferred()
    world.do(events.Resume), world.begin(), world.begin(takeover=True)
    assert verifier_fails(world).pause_kind == "verifier_error"
    world.do(events.Resume), world.begin()
    assert world.causes == ["turn_started"]


@pytest.mark.parametrize("resumed_first", [False, True])
@pytest.mark.parametrize("act", [World.speak, lambda world: world.do(events.Edit, "Other")])
def test_the_users_words_or_an_edit_drop_a_kept_proposal(act, resumed_first):
    world = deferred()
    for move in (act, lambda world: world.do(events.Resume))[:: -1 if resumed_first else 1]:
        move(world)
    world.begin()
    assert world.causes == ["turn_started"]


def test_the_verdict_comes_before_the_checkpoint_and_that_before_budgets_and_idleness():
    world = World(Budget(turns=1), idle_turns=1)
    world.begin(), world.record(PROSE, "a", times=80), world.propose(), world.finish()
    assert world.judge(False).status == "active"
    assert world.checkpoint().limit_kind == "turn_budget"


def test_a_completion_in_the_last_turn_beats_the_budget():
    world = World(Budget(turns=1))
    world.submit()
    assert world.judge(True).status == "complete"


@pytest.mark.parametrize(("budget", "kind"), [(Budget(tokens=10), "token_budget"), (Budget(seconds=10), "time_budget")])
def test_a_spent_budget_earns_one_hand_off_turn(budget, kind):
    world = World(budget)
    world.begin()
    for amount, stop in (9, False), (1, True):
        world.at += amount
        world.do(events.Spend, world.turn, amount)
        assert world.should_stop == stop
    assert world.finish().status == "active"
    world.begin()
    assert (world.goal_state.phase.start.overdrawn, world.should_stop) == ((kind,), False)
    assert (world.finish().status, world.goal.limit_kind) == ("usage_limited", kind)


def test_the_turn_budget_is_exact_and_leaves_no_hand_off():
    world = World(Budget(turns=2, tokens=10))
    assert world.play().status == "active"
    assert world.play(tokens=10).limit_kind == "turn_budget"


def test_resume_renews_only_what_is_spent_counted_from_what_is_used():
    world = World(Budget(tokens=10, turns=5, seconds=100))
    world.play(tokens=13), world.play()
    assert world.do(events.Resume).budget == Budget(tokens=23, turns=5, seconds=100)


def test_a_new_budget_is_counted_from_what_is_used_and_is_the_next_grant():
    world = World()
    world.play(tokens=13)
    world.at += 4
    world.do(events.Pause)
    goal = world.do(events.Resume, Budget(tokens=None, turns=1, seconds=6))
    assert goal.budget == Budget(tokens=None, turns=2, seconds=10)
    world.play()
    assert world.do(events.Resume).budget.turns == 3


def test_a_hand_off_judged_after_a_renewal_does_not_stop_the_goal_again():
    world = World(Budget(tokens=10))
    world.play(tokens=10), world.submit(), verifier_fails(world), world.do(events.Resume), world.begin()
    assert world.judge(False).status == "active"


def test_time_counts_only_while_the_goal_is_active_and_never_backwards():
    world = World(Budget(seconds=10))
    for seconds, command in (4, events.Pause), (500, events.Resume), (-50, events.Pause), (0, events.Resume):
        world.at += seconds
        world.do(command)
    world.begin()
    world.at += 5.5
    assert not world.should_stop
    world.at += 0.5
    assert world.should_stop


@pytest.mark.parametrize(
    ("previous", "turn", "idle"),
    [
        ([], [], True),
        ([], [(PROSE, "a" * 499)], True),
        ([], [(PROSE, "验" * 83), (PROSE, "a" * 251)], False),
        ([(PROSE, "a" * 500)], [(PROSE, "a" * 500)], True),
        ([(PROSE, "a" * 500)], [(PROSE, "b" * 500)], False),
        ([], [(USER, "a")], False),
        ([], [(FACT, "a")], False),
        ([(FACT, "a")], [], True),
        ([(FACT, "a"), (FACT, "b")], [(FACT, "b"), (PROSE, "Again."), (FACT, "a")], True),
        ([(FACT, "a1"), (FACT, "b2")], [(FACT, "a2"), (FACT, "b1")], False),
        ([(FACT, "a")], [(FACT, "a"), (PROSE, "a" * 500)], False),
    ],
)
def test_what_an_idle_turn_is(previous, turn, idle):
    world = World(idle_turns=1)
    for records in [(USER, "Go."), *previous], turn:
        world.begin()
        for kind, text in records:
            world.record(kind, text)
        world.finish()
    assert world.goal.pause_kind == ("idle" if idle else None)


def test_a_wait_or_a_message_between_turns_is_not_idleness():
    world = World(idle_turns=1)
    world.begin(), world.do(events.Wait, world.turn, 1, "build"), world.finish(), world.speak()
    assert world.play(0).status == "active"


def test_only_idle_turns_in_a_row_pause_and_resume_restarts_the_count():
    world = World()
    assert [world.play(records).status for records in (0, 0, 1, 0, 0, 0)] == ["active"] * 5 + ["paused"]
    world.do(events.Resume)
    assert [world.play(0).status for _ in range(3)] == ["active", "active", "paused"]


def test_a_turn_in_which_the_user_speaks_is_not_idle():
    world = running(idle_turns=1)
    world.speak()
    assert world.finish().status == "active"


def test_nor_is_one_at_whose_end_the_user_speaks():
    world = running(idle_turns=1)
    world.propose(), world.finish(), world.speak()
    assert world.do(events.VerifierFailed, world.turn, "ignored").status == "active"


def test_a_turn_after_a_resume_is_compared_with_the_last_before_it():
    world = running(idle_turns=1)
    world.record(text="Same."), world.finish(), world.do(events.Pause), world.do(events.Resume)
    world.begin(), world.record(text="Same.")
    assert world.finish().pause_kind == "idle"


def test_the_verifier_is_asked_about_this_goal_and_this_proposal():
    proposal = Proposal("complete", "Because.")
    assert verifying().effect.case == Case("g1", "Ship it", proposal, range(1, 2), (), ())


def test_a_verifier_error_ends_the_wait_that_its_turn_asked_for():
    world = proposed()
    world.do(events.Wait, world.turn, 60, "build"), world.finish(), verifier_fails(world)
    assert world.goal_state.phase.deferred.turn.wait is None


def test_the_next_step_outlasts_the_verifiers_words_when_there_is_no_room_for_both():
    world = World(stored_reason_bytes=64)
    world.submit("infeasible")
    assert world.judge(True, "a").last_reason == f"\n\n{INFEASIBLE_NEXT_STEP}"
