"""Operations that say when the next turn is due, and take it."""

import time
from collections.abc import Awaitable, Callable, Sequence

from goalkit.core.goal import back_off_seconds, goal_in
from goalkit.core.reducer import running
from goalkit.core.transition import Cause
from goalkit.errors import ConflictError
from goalkit.integrations.temporal.messages import Sighting, Standing
from goalkit.runtime.book import Book
from goalkit.runtime.conversation import Conversation
from goalkit.runtime.loop import take_turn
from goalkit.runtime.requests import Call, Operation
from goalkit.runtime.work import Work
from goalkit.wire.stored import JOURNAL, Entry, Ledger


def sight(book: Book) -> Operation[Sighting]:
    ledger = yield from book.read()
    goal = goal_in(ledger.state)
    due_at = (goal and goal.wake_at) or (yield from _back_off_ends_at(book, ledger))
    at = time.time()
    return Sighting(
        standing=Standing(
            status=goal.status if goal else None,
            version=ledger.state.version,
            turn_count=goal.turn_count if goal else 0,
        ),
        at=at,
        entries=ledger.entries,
        open_turn=goal.open_turn.id if goal and goal.open_turn else None,
        rest_seconds=max(0.0, due_at - at),
    )


def attempt_turn(
    conversation: Conversation, takeover: str | None, agent: Callable[[Work], Awaitable[object]], *, cancellable: bool
) -> Operation[bool]:
    """Take one turn, and say so; or say that none could begin."""
    try:
        work = yield from conversation.begin_turn(takeover or False)
    except ConflictError:
        return False
    if work is None:
        return False

    def is_running() -> Operation[bool]:
        return running((yield from work.book.state()), work.id) is not None

    yield from take_turn(work, Call(agent, work, is_running if cancellable else None))
    return True


def _back_off_ends_at(book: Book, ledger: Ledger) -> Operation[float]:
    """It counts from the journal's entry, so that no look starts it again, and any command ends it."""
    if ledger.state.pursuit and (seconds := back_off_seconds(ledger.state.pursuit, book.limits)):
        newest: Sequence[Entry] = yield book.store.read, (book.key, JOURNAL, [ledger.entries])
        if newest[0].note.cause is Cause.TURN_FAILED:
            return newest[0].at + seconds
    return 0.0
