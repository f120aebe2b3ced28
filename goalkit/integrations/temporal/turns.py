"""Operations that say when the next turn is due, and take it."""

import time
from collections.abc import Awaitable, Callable

from goalkit.core.goal import goal_in, rest_seconds
from goalkit.core.reducer import running
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import ConflictError
from goalkit.integrations.temporal.messages import Look, Standing
from goalkit.runtime.goal_operations import GoalOperations
from goalkit.runtime.loop import take_turn
from goalkit.runtime.repository import GoalRepository
from goalkit.runtime.turn_operations import TurnOperations


def look_at(repository: GoalRepository) -> Operation[Look]:
    stored = yield from repository.read()
    goal = goal_in(stored.state)
    at = time.time()
    return Look(
        standing=Standing(
            status=goal.status if goal else None,
            version=stored.state.version,
            turn_count=goal.turn_count if goal else 0,
            review_id=goal.review.id if goal and goal.review else None,
        ),
        at=at,
        entries=stored.entries,
        open_turn=goal.open_turn.id if goal and goal.open_turn else None,
        rest_seconds=rest_seconds(stored.state.goal, at, repository.limits) if stored.state.goal else 0.0,
    )


def attempt_turn(
    operations: GoalOperations,
    takeover: str | None,
    agent: Callable[[TurnOperations], Awaitable[object]],
    *,
    cancellable: bool,
) -> Operation[bool]:
    """Take one turn, and say so; or say that none could begin."""
    try:
        turn = yield from operations.begin_turn(takeover or False)
    except ConflictError:
        return False
    if turn is None:
        return False

    def until_stale() -> Operation[None]:
        return turn.repository.wait_while(lambda state: running(state, turn.id))

    yield from take_turn(turn, Call(agent, turn, until_stale if cancellable else None))
    return True
