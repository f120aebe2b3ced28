"""The operations behind `run`, `run_async` and `serve`: taking turns under a lease, until the goal stops."""

import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from typing import TypeVar

from goalkit.core.events import Begin, Heartbeat, Release
from goalkit.core.goal import Goal, Status, as_cleared, due_at, goal_in, open_turn_of, rest_seconds
from goalkit.core.limits import Limits
from goalkit.core.reducer import NO_GOAL
from goalkit.core.state import State
from goalkit.core.usage import Usage
from goalkit.drivers.requests import Call, KeepAlive, Operation
from goalkit.errors import ConflictError, StaleTurnError, StoreError
from goalkit.intake.values import seconds_of
from goalkit.runtime.goal_operations import GoalOperations, new_worker
from goalkit.runtime.holders import is_known_dead, this_process
from goalkit.runtime.repository import error_for, log
from goalkit.runtime.turn_operations import TurnOperations

T = TypeVar("T")
AgentCall = Callable[[TurnOperations], Call]

# A live worker is silent for two of these periods at most, which leaves the rest for a slow store or a wrong clock.
_CHECKS_PER_LEASE = 5
_WATCH_SECONDS = 1.0


def run_until_stopped(
    operations: GoalOperations, agent_call: AgentCall, takeover_after: float | None = None, until_wait: bool = False
) -> Operation[Goal]:
    patience = None if takeover_after is None else seconds_of(takeover_after, "takeover_after")
    # A turn that the host began by hand on this very runtime is being handed to this worker.
    worker = _Worker(operations, agent_call, patience or None, patience == 0 or operations.begun_by_hand or False)
    return worker.leased(worker.run(until_wait, waits_for_rivals=patience is None))


def take_one_turn(operations: GoalOperations, agent_call: AgentCall, takeover: str | None = None) -> Operation[bool]:
    """Take one turn to its end, and say so; or say at once that none is due. `takeover` names a turn to void."""
    goal = (yield from operations.repository.state()).goal
    if goal is None or rest_seconds(goal, time.time(), operations.repository.limits):
        return False
    worker = _Worker(operations, agent_call, None, takeover or False)
    try:
        return (yield from worker.leased(worker.take_turn()))
    except ConflictError as error:
        if error.code != "turn_open":
            raise
        return False


def seconds_until_due(state: State, limits: Limits) -> float | None:
    """How long until `take_one_turn` can take one, unless something else happens first. None if the goal is stopped."""
    if (goal := state.goal) is None or (due := due_at(goal, limits)) is None:
        return None
    if open_turn_of(goal) is None:
        return rest_seconds(goal, time.time(), limits)
    return 0.0 if goal.lease and is_known_dead(goal.lease.holder) else max(0.0, due - time.time())


def take_turn(turn: TurnOperations, agent_call: Call) -> Operation[None]:
    """Have the agent work, then end its turn, unless that has gone stale."""
    try:
        tokens = yield agent_call
    except Exception as error:
        log.warning("%r: the agent raised %s", turn.repository.key, type(error).__name__)
        ending = turn.fail(error)
    else:
        ending = turn.finish(tokens if isinstance(tokens, Number | Usage) and not isinstance(tokens, bool) else 0)
    with suppress(StaleTurnError):
        yield from ending


class _Worker:
    """It takes over a turn that is silent for `patience` seconds, and at first the one that `takeover` allows."""

    def __init__(
        self, operations: GoalOperations, agent_call: AgentCall, patience: float | None, takeover: bool | str
    ) -> None:
        self._operations, self._repository, self._agent_call = operations, operations.repository, agent_call
        lease_seconds = self._repository.limits.lease_seconds
        self._patience, self._takeover = patience or lease_seconds, takeover
        # Rivals may wait no longer than the lease, however patient this worker is with them.
        self._period = min(self._patience, lease_seconds) / _CHECKS_PER_LEASE
        self._id: str | None = None

    def leased(self, operation: Operation[T]) -> Operation[T]:
        result: T = yield KeepAlive(operation, self._show_life, self._period, self._release)
        return result

    def run(self, until_wait: bool, waits_for_rivals: bool) -> Operation[Goal]:
        last_seen = yield from self._operations.goal()
        if last_seen is None:
            raise error_for(NO_GOAL)
        while True:
            try:
                yield from self.take_turn()
            except ConflictError as error:
                if error.code != "turn_open" or not waits_for_rivals:
                    raise
                yield from self._watch_rival()
            goal = goal_in((yield from self._repository.state()))
            if goal is None:
                return as_cleared(last_seen)
            if goal.status is not Status.ACTIVE or (until_wait and goal.wake_at is not None):
                return goal
            last_seen = goal
            yield from self._operations.sit_out_wait(is_fresh=True)

    def take_turn(self) -> Operation[bool]:
        if turn := (yield from self._operations.begin(self._begin_event)):
            yield from take_turn(turn, self._agent_call(turn))
        self._id, self._takeover = None, False
        return turn is not None

    def _begin_event(self, state: State, is_first: bool) -> Begin:
        takeover = is_first and self._takeover
        if (goal := state.goal) and (turn := open_turn_of(goal)) and goal.lease and is_known_dead(goal.lease.holder):
            takeover = turn.id
        self._id = new_worker()
        return Begin(time.time(), self._id, takeover, self._patience, holder=this_process())

    def _watch_rival(self) -> Operation[None]:
        """Wait until another worker's turn is worth a new try. Its silence is timed by a clock that cannot be set."""
        self._id, self._takeover = None, False
        repository, deadline = self._repository, time.monotonic() + self._patience
        seen = yield from repository.state()
        turn = open_turn_of(seen.goal) if seen.goal else None
        while turn and (seconds := seconds_until_due(seen, repository.limits)):
            if time.monotonic() >= deadline:
                self._takeover = turn.id
                return
            yield from repository.wait_for_change(min(seconds, _WATCH_SECONDS))
            if (yield from repository.state()) != seen:
                return

    def _show_life(self) -> Operation[None]:
        """Commit a heartbeat, unless this worker has no turn open, or its turn has shown life of late."""
        if (worker := self._id) is not None:
            with suppress(StoreError):  # the work itself reports an outage
                goal = (yield from self._repository.state()).goal
                turn = goal and open_turn_of(goal)
                if turn and abs(time.time() - turn.last_activity) >= self._period:
                    yield from self._repository.apply(Heartbeat(time.time(), worker))

    def _release(self) -> Operation[None]:
        if self._id is not None:
            with suppress(StoreError):  # then the lease runs out by itself
                yield from self._repository.apply(Release(time.time(), self._id))
