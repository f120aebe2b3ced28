"""The operation behind `run` and `run_async`: turn after turn, until the goal stops."""

import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Number

from goalkit.core.events import Heartbeat
from goalkit.core.goal import Goal, Status, as_cleared, goal_in, open_turn_of
from goalkit.core.reducer import NO_GOAL
from goalkit.core.usage import Usage
from goalkit.drivers.requests import Call, KeepAlive, Operation
from goalkit.errors import InputError, StaleTurnError, StoreError
from goalkit.intake.values import seconds_of
from goalkit.runtime.goal_operations import GoalOperations, new_worker
from goalkit.runtime.repository import error_for, log
from goalkit.runtime.turn_operations import TurnOperations

# A live worker is silent for two of these periods at most, which leaves the rest for a slow store or a wrong clock.
_CHECKS_PER_TAKEOVER = 5


def run_until_stopped(
    operations: GoalOperations,
    agent_call: Callable[[TurnOperations], Call],
    takeover_after: float | None = None,
    until_wait: bool = False,
) -> Operation[Goal]:
    if takeover_after is None:
        return (yield from _Driver(operations, agent_call, None, until_wait).run())
    if not (takeover_after := seconds_of(takeover_after, "takeover_after")):
        raise InputError("takeover_after must be above 0. Leave it out to take over at once.")
    driver = _Driver(operations, agent_call, takeover_after, until_wait)
    goal: Goal = yield KeepAlive(driver.run(), driver.show_life, takeover_after / _CHECKS_PER_TAKEOVER)
    return goal


def take_turn(turn: TurnOperations, agent_call: Call) -> Operation[None]:
    """Have the agent work, then end its turn, unless that has gone stale."""
    try:
        tokens = yield agent_call
    except Exception as error:
        log.warning("%r: the agent raised %s", turn.repository.key, type(error).__name__)
        ending = turn.fail_on(error)
    else:
        ending = turn.finish(tokens if isinstance(tokens, Number | Usage) and not isinstance(tokens, bool) else 0)
    with suppress(StaleTurnError):
        yield from ending


class _Driver:
    def __init__(
        self,
        operations: GoalOperations,
        agent_call: Callable[[TurnOperations], Call],
        takeover_after: float | None,
        until_wait: bool,
    ) -> None:
        self._operations, self._repository, self._agent_call = operations, operations.repository, agent_call
        self._takeover_after, self._until_wait = takeover_after, until_wait
        self._worker: str | None = None

    def run(self) -> Operation[Goal]:
        last_seen = yield from self._operations.goal()
        if last_seen is None:
            raise error_for(NO_GOAL)
        # Only the first turn takes over at once. If a rival takes over later, this run ends with a conflict.
        takeover = self._takeover_after is None
        while True:
            begin = self._operations.begin_as(self._next_worker, takeover, self._takeover_after)
            if turn := (yield from begin):
                yield from take_turn(turn, self._agent_call(turn))
            takeover, self._worker = False, None
            state = yield from self._repository.state()
            goal = goal_in(state)
            if goal is None or state.goal is None:
                return as_cleared(last_seen)
            if goal.status is not Status.ACTIVE or (self._until_wait and goal.wake_at is not None):
                return goal
            last_seen = goal
            yield from self._operations.sit_out_wait()

    def show_life(self) -> Operation[None]:
        """Commit a heartbeat, unless this driver has no turn open, or its turn has shown life of late."""
        if (worker := self._worker) is None or self._takeover_after is None:
            return
        with suppress(StoreError):  # the work itself reports an outage
            goal = (yield from self._repository.state()).goal
            turn = goal and open_turn_of(goal)
            if turn and abs(time.time() - turn.last_activity) >= self._takeover_after / _CHECKS_PER_TAKEOVER:
                yield from self._repository.apply(Heartbeat(time.time(), worker))

    def _next_worker(self) -> str:
        self._worker = new_worker()
        return self._worker
