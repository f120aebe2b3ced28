import pytest

from goalkit import Budget
from goalkit.core import events
from goalkit.core.goal import rest_seconds
from goalkit.core.state import Ready
from tests.core import stories
from tests.core.world import World


@pytest.mark.parametrize("phase", ["running", "verifying", "checkpointing"])
def test_a_turn_is_open_until_its_verdict_and_checkpoint_are_in(phase):
    world = World()
    {"running": world.begin, "verifying": world.submit, "checkpointing": lambda: world.play(80)}[phase]()
    assert world.goal.open_turn.id == world.turn
    assert world.send(events.Begin, "rival").code == "turn_open"
    assert world.send(events.Begin, "rival", "another turn").code == "turn_open"
    assert world.send(events.Begin, "rival", world.turn) is None


def test_a_finished_turn_is_closed_to_records():
    world = World()
    world.submit()
    assert world.send(events.Observe, world.turn, ()).code == "stale_turn"


def test_a_takeover_voids_a_running_turn_and_says_so_on_its_record():
    world = World()
    world.begin()
    old = world.turn
    world.propose()
    goal = world.begin(takeover=True)
    assert (world.causes, goal.turn_count, world.should_stop) == (["takeover", "turn_started"], 0, False)
    assert (world.records[-1].turn_id, world.records[-1].failed) == (old, True)
    assert world.goal_state.prompt_notes.interrupted
    assert world.send(events.Spend, old, 1).code == "stale_turn"


def test_a_takeover_inherits_a_pending_verdict_and_fences_the_old_worker():
    world = World()
    world.submit()
    old = world.effect
    world.begin(takeover=True)
    assert (world.effect.case, world.effect.worker, len(world.records)) == (old.case, world.turn, 1)
    assert world.send(events.VerifierFailed, old.worker, "late").code == "stale_turn"
    assert (world.judge(True).status, world.goal.turn_count) == ("complete", 1)


def test_a_takeover_inherits_a_pending_checkpoint():
    world = World()
    world.play(80)
    world.begin(takeover=True)
    assert (world.checkpoint().open_turn, len(world.catalog.entries)) == (None, 3)


def test_a_report_that_the_phase_does_not_await_is_stale():
    world = World()
    world.submit()
    assert world.send(events.Checkpointed, world.turn, ()).code == "stale_turn"


def test_twenty_takeovers_with_no_turn_finished_pause_the_goal():
    world = World()
    for _ in range(20):
        world.begin(takeover=True)
    world.finish()
    for _ in range(20):
        assert world.begin(takeover=True).status == "active"
    assert world.begin(takeover=True).pause_kind == "turn_failures"
    world.do(events.Resume)
    world.begin()
    assert world.begin(takeover=True).status == "active"


def test_three_failures_in_a_row_pause_with_the_cause():
    world = World()
    world.fail(), world.fail(), world.play()
    assert [world.fail().status for _ in range(3)] == ["active", "active", "paused"]
    assert (world.goal.pause_kind, world.goal.turn_count) == ("turn_failures", 1)
    assert "HTTP 429" in world.goal.last_reason
    world.do(events.Resume)
    assert world.fail().status == "active"


def test_back_off_doubles_up_to_a_ceiling_and_ends_with_the_goal():
    world, seconds = World(turn_failures=10), []
    for _ in range(10):
        seconds.append(rest_seconds(world.goal_state, world.at, world.limits))
        world.fail()
    assert seconds == [0, 1, 2, 4, 8, 16, 32, 64, 64, 64]
    assert rest_seconds(world.goal_state, world.at, world.limits) == 0


def test_a_failed_turn_is_not_idle_and_does_not_break_an_idle_streak():
    world = World()
    world.play(0), world.play(0), world.fail()
    assert world.goal.status == "active"
    assert world.play(0).pause_kind == "idle"


@pytest.mark.parametrize(("seconds", "allowed"), [(0, False), (1, True), (3600, True), (3601, False)])
def test_a_wait_has_a_deadline(seconds, allowed):
    world = World()
    world.begin()
    refusal = world.send(events.Wait, world.turn, seconds, "build")
    assert (refusal and refusal.code, world.should_stop) == (None if allowed else "invalid_wait", allowed)


def test_no_turn_begins_until_the_wait_is_over():
    world = World()
    world.begin()
    world.do(events.Wait, world.turn, 60, "build")
    world.at += 10
    assert world.finish().wake_at == 1060
    world.at = 1059.9
    assert world.send(events.Begin, "early").code == "waiting"
    world.at = 1060
    assert world.begin().wake_at is None


def test_a_wait_does_not_sleep_through_the_time_budget():
    world = World(Budget(seconds=30))
    world.begin()
    world.do(events.Wait, world.turn, 3600, "build")
    assert world.finish().wake_at == 1030


def test_advice_is_in_the_next_prompt_only():
    world = World()
    world.begin()
    world.do(events.Advise, world.turn, "3 FAILED")
    world.finish()
    assert world.goal_state.prompt_notes.feedback == "3 FAILED"
    world.play()
    assert world.goal_state.prompt_notes.feedback is None


def test_activity_moves_the_last_activity_but_not_the_version():
    world = World()
    before = world.begin()
    world.at += 5
    world.record()
    assert (world.goal, world.goal.open_turn.last_activity) == (before, 1005)


@pytest.mark.parametrize(
    ("worker", "allowed"), [("", False), ("t", True), ("t" * 36, True), ("t" * 37, False), ("\x01" * 7, False)]
)
def test_a_turn_id_must_fit_the_room_that_the_catalog_keeps_for_it(worker, allowed):
    assert (World().send(events.Begin, worker) is None) == allowed


def test_a_takeover_closes_a_turn_whose_proposal_was_withdrawn():
    world = stories.verifying()
    world.speak()
    assert (world.begin(takeover=True).open_turn, world.effect, world.goal_state.phase) == (None, None, Ready())


def test_a_failed_turn_makes_a_driver_rest_but_lets_a_host_begin_at_once():
    world = World()
    assert (world.fail().wake_at, rest_seconds(world.goal_state, world.at)) == (None, 1)
    assert world.goal_state.prompt_notes.interrupted
    assert world.begin().open_turn


@pytest.mark.parametrize(
    ("story", "event"),
    [
        (World, (events.Begin, "t1")),
        (stories.running, (events.Spend, "t1", 1)),
        (stories.proposed, (events.Finish, "t1")),
        (stories.deferred, (events.Begin, "t2")),
        (stories.verifying, (events.Begin, "t2", True)),
        (stories.checkpointing, (events.Begin, "t2", True)),
    ],
    ids=["begin", "spend", "finish", "second verdict", "inherited verdict", "inherited checkpoint"],
)
def test_whatever_a_worker_does_is_a_sign_of_life(story, event):
    world = story()
    world.at += 5
    assert world.do(*event).open_turn.last_activity == 1005
