"""Reading a journal of any length."""

import bisect
from collections.abc import Iterator

from goalkit.core.transition import JournalEntry
from goalkit.runtime.sync import Runtime

_PAGE_ENTRIES = 200


def entries_after(runtime: Runtime, seq: int) -> Iterator[JournalEntry]:
    while page := runtime.history(after=seq, limit=_PAGE_ENTRIES):
        yield from page
        seq = page[-1].seq


def last_seq(runtime: Runtime) -> int:
    return bisect.bisect_left(range(2**31 - 1), True, key=lambda seq: not runtime.history(after=seq, limit=1))
