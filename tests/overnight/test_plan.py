"""Every run of three goals, in every order of events."""

from itertools import combinations, product

import pytest
from attrs import evolve

from goalkit.overnight.plan import End, Halt, Launch, Situation, Stage, cost_grant, fault_in_order, next_move

KEYS = "abc"


def orders():
    subsets = [names for size in range(4) for names in combinations(KEYS, size)]
    return (dict(zip(KEYS, each, strict=True)) for each in product(subsets, repeat=3))


def can_all_start(after):
    done = set()
    for _ in after:
        done |= {key for key, names in after.items() if done >= {*names}}
    return done == {*after}


def test_exactly_the_orders_that_could_never_finish_are_refused():
    assert all((fault_in_order(after, ()) is None) == can_all_start(after) for after in orders())
    assert "a after c after b after a" in fault_in_order({"a": "c", "b": "a", "c": "b"}, ())
    assert "'x'" in fault_in_order({"a": "x"}, ())
    assert fault_in_order({"a": "x"}, "x") is None


def having(now, key, stage):
    return evolve(now, stages={**now.stages, key: stage})


def events(now):
    """What can happen but for a launch: a goal ends, the user approves or resumes one, a limit comes or goes."""
    for key, stage in now.stages.items():
        ends = {
            Stage.RUNNING: (Stage.STOPPED, Stage.COMPLETE, Stage.QUEUED),
            Stage.STOPPED: (Stage.COMPLETE, Stage.QUEUED),
        }
        yield from (having(now, key, end) for end in ends.get(stage, ()))
    yield evolve(now, is_at_usage_limit=not now.is_at_usage_limit)
    yield from (evolve(now, halt=halt) for halt in Halt)


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_no_goal_starts_too_soon_and_no_run_waits_for_nothing(jobs):
    for after in filter(can_all_start, orders()):
        todo, seen = [Situation(after=after, stages=dict.fromkeys(KEYS, Stage.QUEUED), jobs=jobs)], set()
        while todo:
            now = todo.pop()
            if (state := (*now.stages.values(), now.halt, now.is_at_usage_limit)) in seen:
                continue
            seen.add(state)
            queued, running, _, complete = ([key for key in KEYS if now.stages[key] is stage] for stage in Stage)
            ready = [key for key in queued if {*after[key]} <= {*complete} and not now.halt]
            has_room = len(running) < jobs and not (now.is_at_usage_limit and running)
            assert len(running) <= jobs
            move = next_move(now)
            if isinstance(move, End):
                assert running == ready == []
                assert [*move.left] == queued
                assert all(now.halt or {*move.left[key].split()} & {*after[key]} - {*complete} for key in queued)
                continue
            if isinstance(move, Launch):
                assert (has_room, move.key) == (True, ready[0])
                todo.append(having(now, move.key, Stage.RUNNING))
            else:
                assert running
                assert not (ready and has_room)
            todo += events(now)
        assert (*[Stage.COMPLETE] * 3, None, False) in seen


def test_a_grant_reaches_the_lower_cap_once_and_lowers_no_ceiling():
    amounts = [0.1, 0.3, 0.1 + 0.2, 0.7, 5]
    for run_cap, own_cap, ceiling, used in product(amounts, [None, *amounts], [None, *amounts], [0, *amounts]):
        allowed = min(run_cap, own_cap or run_cap)
        if (grant := cost_grant(run_cap=run_cap, own_cap=own_cap, ceiling=ceiling, used=used)) is None:
            assert max(used, ceiling or 0) > allowed - 1e-6
        else:
            assert used + grant == pytest.approx(allowed)
            assert used + grant > max(used, ceiling or 0)
            assert cost_grant(run_cap=run_cap, own_cap=own_cap, ceiling=used + grant, used=used) is None
