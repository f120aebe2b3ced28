"""The operation behind `run` and `run_async`: turn after turn, until the goal stops."""

import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Number

from goalkit.core.goal import Goal, Status, as_cleared, back_off_seconds, goal_in
from goalkit.core.reducer import NO_GOAL
from goalkit.errors import StaleTurnError
from goalkit.runtime.book import Book, error_for, log
from goalkit.runtime.conversation import Conversation
from goalkit.runtime.requests import POLL_SECONDS, Call, Operation, Sleep
from goalkit.runtime.work import Work
from goalkit.wire.values import cause_of


def pursue(conversation: Conversation, agent_call: Callable[[Work], Call]) -> Operation[Goal]:
    last_seen = yield from conversation.goal()
    if last_seen is None:
        raise error_for(NO_GOAL)
    # Only the first turn takes over. If a rival takes over later, this run ends with a conflict.
    takeover = True
    while True:
        if work := (yield from conversation.begin_turn(takeover)):
            yield from take_turn(work, agent_call(work))
        takeover = False
        state = yield from conversation.book.state()
        goal = goal_in(state)
        if goal is None or state.pursuit is None:
            return as_cleared(last_seen)
        if goal.status is not Status.ACTIVE:
            return goal
        last_seen = goal
        until = goal.wake_at or time.time() + back_off_seconds(state.pursuit, conversation.book.limits)
        yield from _rest(conversation.book, until, goal.version)


def take_turn(work: Work, agent_call: Call) -> Operation[None]:
    """Have the agent work, then end its turn, unless that has gone stale."""
    try:
        tokens = yield agent_call
    except Exception as error:
        log.warning("%r: the agent raised %s", work.book.key, type(error).__name__)
        ending = work.fail(cause_of(error))
    else:
        ending = work.finish(tokens if isinstance(tokens, Number) and not isinstance(tokens, bool) else 0)
    with suppress(StaleTurnError):
        yield from ending


def _rest(book: Book, until: float, version: int) -> Operation[None]:
    """Sleep until then, or until anyone changes the goal."""
    while (remaining := until - time.time()) > 0:
        yield Sleep(min(remaining, POLL_SECONDS))
        if (yield from book.state()).version != version:
            return
