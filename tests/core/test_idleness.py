from functools import reduce
from itertools import permutations

import pytest

from goalkit.core import events
from goalkit.core.evidence import Draft, draft
from goalkit.core.idleness import Activity, WorkspaceFingerprints, absorb
from tests.core.world import FACT, PROSE, USER, World


def activity_of(*drafts):
    return reduce(absorb, drafts, Activity())


def test_each_kind_of_record_adds_to_its_own_part_in_any_order():
    fact, prose = draft(FACT, "3 FAILED"), draft(PROSE, "Again.")
    whole = Activity(True, activity_of(fact).results_digest, activity_of(prose).prose_digest, 6)
    assert {activity_of(*order) for order in permutations([fact, prose, draft(USER, "Go.")])} == {whole}


@pytest.mark.parametrize("fingerprint", [0, 1, 2**32 - 1])
def test_no_result_looks_like_nothing(fingerprint):
    assert activity_of(Draft(FACT, 0, fingerprint)).results_digest != 0


def test_results_whose_fingerprints_have_the_same_sum_are_told_apart():
    assert activity_of(Draft(FACT, 0, 1), Draft(FACT, 0, 4)) != activity_of(Draft(FACT, 0, 2), Draft(FACT, 0, 3))


def turns_until_paused(turn, most=12, **limits):
    """How many turns it takes to pause the goal as idle, or None. `turn` plays one, given its number from 0."""
    world = World(**limits)
    for number in range(most):
        world.begin(), turn(world, number)
        if world.finish().pause_kind == "idle":
            return number + 1
    return None


def result(text, arguments=None):
    return lambda world, n: world.do(
        events.Observe,
        world.turn,
        (draft(FACT, text.format(n=n + 10), "sh", arguments and arguments.format(n=n + 10)),),
    )


SAME = [
    "1 failed in 0.{n}s",
    "took {n}ms",
    "[12:00:{n}] 1 failed",
    "2026-01-05T12:{n}:07Z 1 failed",
    "job 123e4567-e89b-12d3-a456-4266141740{n} failed",
    "<Job at 0x7f3a5c2b10{n}> failed",
]


@pytest.mark.parametrize("text", SAME)
def test_durations_clock_times_uuids_and_addresses_are_no_news(text):
    assert turns_until_paused(result(text)) == turns_until_paused(result("failed", text)) == 4
    assert turns_until_paused(lambda world, n: world.record(PROSE, "Again. " * 80 + text.format(n=n + 10))) == 4


@pytest.mark.parametrize("text", ["{n} failed in 0.5s", "line {n}", "{n}%", "123e4567-e89b-12d3-a456-4266141740{n}"])
def test_any_other_number_is_news_and_so_is_a_result_that_is_only_a_new_id(text):
    assert turns_until_paused(result(text)) is None


@pytest.mark.parametrize(("period", "turns"), [(1, 4), (2, 5), (8, 11), (9, None)])
@pytest.mark.parametrize("kind", [FACT, PROSE])
def test_a_cycle_of_up_to_eight_turns_is_idle(kind, period, turns):
    assert turns_until_paused(lambda world, n: world.record(kind, f"{'long ' * 100}{n % period}"), 20) == turns


def in_workspace(tree, check=lambda n: None, also=lambda world, n: None):
    def turn(world, n):
        also(world, n)
        world.do(events.ReportWorkspace, world.turn, WorkspaceFingerprints(tree(n), tree(n + 1), check(n)))
        assert world.causes == ["workspace"]

    return turn


def busy(world, n):
    world.record()


@pytest.mark.parametrize(
    ("turn", "turns"),
    [
        pytest.param(in_workspace(lambda n: n, lambda n: 7), None, id="a new tree is progress"),
        pytest.param(in_workspace(lambda n: 0), 3, id="the same tree is none"),
        pytest.param(in_workspace(lambda n: n % 2), 4, id="nor is undoing and redoing"),
        pytest.param(in_workspace(lambda n: 0, lambda n: 7, busy), 5, id="the same check, however much is said"),
        pytest.param(in_workspace(lambda n: min(n, 3), lambda n: 7, busy), 8, id="counted from the last new tree"),
        pytest.param(in_workspace(lambda n: 0, lambda n: min(n, 3), busy), 8, id="or from the last new result"),
        pytest.param(in_workspace(lambda n: 0, lambda n: n, busy), None, id="a check that keeps changing"),
        pytest.param(in_workspace(lambda n: 0, also=busy), None, id="no check"),
    ],
)
def test_the_workspace_and_the_check_count(turn, turns):
    assert turns_until_paused(turn) == turns


@pytest.mark.parametrize(
    "act",
    [
        World.speak,
        lambda world: world.do(events.Edit, "Other"),
        lambda world: (world.do(events.Pause), world.do(events.Resume)),
        lambda world: (
            world.begin(),
            unchanged(world),
            world.propose(),
            world.finish(),
            world.ask(),
            world.decide(False),
        ),
    ],
    ids=["words", "edit", "resume", "decision"],
)
def test_the_user_restarts_the_count_of_unchanged_turns(act):
    world = World()
    for _ in range(4):
        world.begin(), unchanged(world), world.finish()
    act(world)
    assert (world.goal.status, world.goal_state.streaks.unchanged_turns) == ("active", 0)


def unchanged(world):
    in_workspace(lambda n: 0, lambda n: 7, busy)(world, 0)


def test_a_turn_that_waits_for_something_is_not_unchanged():
    def waits(world, n):
        unchanged(world), world.do(events.Wait, world.turn, 1, "build")
        world.at += 1

    assert turns_until_paused(waits) is None


def test_a_long_turn_does_not_forget_its_first_words():
    rest = [draft(PROSE, "Still thinking.")] * 5
    assert activity_of(draft(PROSE, "Plan A."), *rest) != activity_of(draft(PROSE, "Plan B."), *rest)


def test_progress_restarts_the_idle_count_though_an_edit_voids_its_verdict():
    world = World()
    world.play(records=0), world.play(records=0)
    world.submit()
    world.do(events.Edit, "Ship more")
    assert world.play(records=0).status == "active"
