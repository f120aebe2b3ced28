"""Waits when a clock is set back, and the waits for a provider's usage limit."""

import pytest

from goalkit import Budget
from goalkit.core import events
from goalkit.core.goal import may_request, rest_seconds
from tests.core import stories
from tests.core.world import World


def rest(world):
    return rest_seconds(world.goal_state, world.at, world.limits)


def limited():
    world = World()
    world.fail(retry_after=60)
    return world


@pytest.mark.parametrize("story", [stories.waiting, limited])
@pytest.mark.parametrize(("shift", "seconds"), [(61, 0), (59.5, 0.5), (0, 60), (-2, 60), (-2.5, 0), (-(10**9), 0)])
def test_a_wait_is_never_longer_than_was_asked_wherever_the_clock_goes(story, shift, seconds):
    world = story()
    world.at += shift
    assert (rest(world), world.send(events.Begin, "t9") is None) == (seconds, seconds == 0)


def test_nor_is_it_if_the_clock_was_set_back_before_the_turn_ended():
    world = stories.running()
    world.do(events.Wait, world.turn, 5, "build")
    world.at -= 600
    assert (world.finish().wake_at, rest(world)) == (405, 5)


def test_nor_is_the_rest_after_a_failure():
    world = World()
    world.fail()
    world.at -= 600
    assert rest(world) == 0


def test_a_worker_that_has_sat_out_this_wait_may_begin_whatever_the_clock_says():
    assert stories.waiting().send(events.Begin, "t2", waited_until=1059).code == "waiting"
    assert stories.waiting().send(events.Begin, "t2", waited_until=1060) is None


@pytest.mark.parametrize(("asked", "seconds"), [(0, 1), (-5, 1), (1.2, 2), (7200, 7200), (10**9, 86_400)])
def test_a_usage_limit_is_waited_out_and_is_neither_a_turn_nor_a_failure(asked, seconds):
    world = World(turn_failures=1)
    goal = world.fail(retry_after=asked)
    assert (goal.status, goal.turn_count, goal.wake_at) == ("active", 0, 1000 + seconds)
    assert world.notes == [("limit_wait", f"{seconds} s: HTTP 429")]


def test_a_usage_limit_does_not_reset_the_count_of_failures():
    world = World()
    world.fail(), world.fail(), world.fail(retry_after=5), world.do(events.Wake)
    assert world.fail().pause_kind == "turn_failures"


def test_after_a_day_of_usage_limits_in_all_the_goal_pauses_and_resume_grants_another():
    world, waits = World(), []
    while (goal := world.fail(retry_after=36_000)).status == "active" and len(waits) < 9:
        waits.append(goal.wake_at - world.at)
        world.at = goal.wake_at
        world.play()
    assert (waits, goal.pause_kind) == ([36_000, 36_000, 14_400], "provider_limit")
    assert "HTTP 429" in goal.last_reason
    world.do(events.Resume)
    assert world.fail(retry_after=36_000).wake_at == world.at + 36_000


def test_a_usage_limit_does_not_sleep_through_the_hand_off_unless_the_hand_off_met_it():
    world = World(Budget(seconds=30))
    world.at = world.fail(retry_after=600).wake_at
    assert (world.at, world.fail(retry_after=600).wake_at) == (1030, 1630)


@pytest.mark.parametrize("retry_after", [None, 5])
@pytest.mark.parametrize("attempts", [1, 2])
def test_the_reason_for_a_failure_is_stored_within_its_limit(retry_after, attempts):
    world = World(turn_failures=2, limit_wait_seconds=5)
    for _ in range(attempts):
        world.do(events.Wake), world.begin(), world.do(events.Fail, world.turn, "验" * 9000, retry_after)
    assert {7990 < len(detail.encode()) <= 8000 for _, detail in world.notes} == {True}


def test_advice_outlasts_turns_that_fail():
    world = stories.running()
    world.do(events.Advise, world.turn, "3 FAILED"), world.do(events.Fail, world.turn, "HTTP 500"), world.fail()
    assert world.goal_state.prompt_notes.feedback == "3 FAILED"


def test_only_the_hand_off_has_a_cap_on_its_requests():
    usual, last = stories.running(), stories.handing_off(tokens=10)
    assert may_request(usual.goal_state.phase.start, 1000, usual.limits)
    assert [may_request(last.goal_state.phase.start, made, last.limits) for made in (1, 2)] == [True, False]
