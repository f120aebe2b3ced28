"""`events`: following a conversation's journal, whichever process writes it.

The journal is the only source, so no change is lost or repeated. A store's notifications only end a wait sooner.
"""

from collections.abc import AsyncIterator, Iterator

from attrs import frozen

from goalkit.core import events as core_events
from goalkit.core.evidence import Record
from goalkit.core.goal import Status
from goalkit.core.transition import Cause
from goalkit.core.usage import Usage
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError, StoreError
from goalkit.intake.values import count_of
from goalkit.stores import calls
from goalkit.stores.base import Head, Store
from goalkit.stores.format.goal import GOAL, JOURNAL, RECORDS, StoredEntry, StoredGoal, drafts_in
from goalkit.stores.reading import read_each

_PAGE_ENTRIES = 100
_WAIT_SECONDS = 3_600

# Formats 1 and 2 stored neither an entry's status nor its last record. These are the rules that their releases had.
_OLD_STATUS_AFTER: dict[Cause, Status | None] = {
    **dict.fromkeys((Cause.CREATE, Cause.REPLACE, Cause.RESUME), Status.ACTIVE),
    **dict.fromkeys((Cause.REVIEW_ACCEPT, Cause.REVIEW_REJECT), Status.ACTIVE),
    **dict.fromkeys((Cause.PAUSE, Cause.PAUSED), Status.PAUSED),
    Cause.USAGE_LIMITED: Status.USAGE_LIMITED,
    Cause.BLOCKED: Status.BLOCKED,
    Cause.COMPLETE: Status.COMPLETE,
    Cause.CLEAR: None,
}
_OLD_CUTS_OF_A_TURN = Cause.PAUSE, Cause.TAKEOVER  # each added a record that says so
_OLD_ENDS_OF_A_TURN = (
    core_events.Finish,
    core_events.Fail,
    core_events.Edit,
    core_events.Replace,
    core_events.Clear,
)


@frozen(kw_only=True)
class GoalEvent:
    """An entry of the journal, with the `records` that it added, and the goal's `status` after it (None for no goal).

    `seq`, `at`, `cause`, `detail`, `usage` and `by` are those of its `JournalEntry`.
    """

    seq: int
    at: float
    cause: Cause
    detail: str
    status: Status | None
    records: tuple[Record, ...]
    usage: Usage | None
    by: str | None


class JournalPosition:
    """Where a reader of the journal is: after entry number `seq`, which is dated `at`."""

    def __init__(self, seq: int = 0) -> None:
        self.seq, self.at, self.last_record = seq, 0.0, 0
        self.status: Status | None = None
        self._is_in_turn = self._is_in_review = False

    def advance(self, entry: StoredEntry) -> range:
        """Go past the next entry, and return the numbers of the records that it added."""
        first_record, self.seq, self.at = self.last_record + 1, self.seq + 1, entry.at
        if entry.last_record is None:
            self._pass_old(entry)
        else:
            self.last_record, self.status = entry.last_record, entry.status
        return range(first_record, self.last_record + 1)

    def _pass_old(self, entry: StoredEntry) -> None:
        cause = entry.note.cause
        if entry.input:
            is_cut_short = self._is_in_turn and cause in _OLD_CUTS_OF_A_TURN
            self.last_record += len(drafts_in(entry.input.event)) + is_cut_short
            self._is_in_turn &= not (is_cut_short or isinstance(entry.input.event, _OLD_ENDS_OF_A_TURN))
        self._is_in_turn |= cause is Cause.TURN_STARTED
        ends_review = self._is_in_review and cause is Cause.PROPOSAL_WITHDRAWN
        self.status = Status.ACTIVE if ends_review else _OLD_STATUS_AFTER.get(cause, self.status)
        if cause is Cause.REVIEW_REQUESTED:
            self._is_in_review = True
        elif cause is Cause.EDIT or self.status is not Status.PAUSED:
            self._is_in_review = False


class Follower:
    """Iterate over it, with `for` or `async for`. It waits for each change, and ends if the conversation is deleted."""

    def __init__(self, store: Store, key: str, after: int) -> None:
        self._store, self._key, self._after = store, key, count_of(after, "after")
        self._position: JournalPosition | None = None
        self._head: Head[StoredGoal] | None = None

    def __iter__(self) -> Iterator[GoalEvent]:
        from goalkit.drivers.sync import drive

        while (page := drive(self._next_page())) is not None:
            yield from page

    async def __aiter__(self) -> AsyncIterator[GoalEvent]:
        from goalkit.drivers.aio import drive  # a sync host never pays for asyncio

        while (page := await drive(self._next_page())) is not None:
            for event in page:
                yield event

    def _next_page(self) -> Operation[list[GoalEvent] | None]:
        store, key = self._store, self._key
        try:
            position = self._position = self._position or (yield from self._start())
            while position.seq == self._entry_count:
                yield from calls.wait_for_change(store, key, GOAL, self._head, _WAIT_SECONDS, is_following=True)
                self._head = yield from calls.load(store, key, GOAL, self._head)
            return (yield from self._read_page(position)) if position.seq < self._entry_count else None
        except StoreError as error:
            if error.code == "store_incomplete" and not (yield from calls.load(store, key, GOAL, None)):
                return None
            raise

    @property
    def _entry_count(self) -> int:
        return self._head.value.entries if self._head else 0

    def _start(self) -> Operation[JournalPosition]:
        self._head = yield from calls.load(self._store, self._key, GOAL, None)
        if self._after > self._entry_count:
            message = f"The journal has {self._entry_count} entries, so `after` is from another conversation."
            raise InputError(message, code="unknown_seq")
        for entry in (yield from calls.read(self._store, self._key, JOURNAL, [self._after] if self._after else [])):
            if entry.last_record is not None:  # an older entry's position is known only from those before it
                (position := JournalPosition(self._after - 1)).advance(entry)
                return position
        return JournalPosition()

    def _read_page(self, position: JournalPosition) -> Operation[list[GoalEvent] | None]:
        # The entry before is read again. If it has another date, the key has been deleted and used anew.
        numbers = range(max(1, position.seq), self._entry_count + 1)[:_PAGE_ENTRIES]
        entries = yield from read_each(self._store, self._key, JOURNAL, numbers, lambda entry: entry)
        if position.seq and entries.pop(0).at != position.at:
            return None
        added = [(entry, position.advance(entry), position.seq, position.status) for entry in entries]
        wanted = [number for _, numbers, seq, _ in added if seq > self._after for number in numbers]
        records = iter((yield from read_each(self._store, self._key, RECORDS, wanted, lambda record: record)))
        return [
            GoalEvent(
                seq=seq,
                at=entry.at,
                cause=entry.note.cause,
                detail=entry.note.detail,
                status=status,
                records=tuple(next(records) for _ in numbers),
                usage=core_events.usage_in(entry.input.event) if entry.input else None,
                by=core_events.author_of(entry.input.event) if entry.input else None,
            )
            for entry, numbers, seq, status in added
            if seq > self._after
        ]
