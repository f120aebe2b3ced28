"""Which records fill a verifier's request.

1. Half of the room goes to the newest records, with no gaps.
2. Older pinned records share the other half: the cited ones, the user's messages, the newest facts, and the
   originals behind cited claims. A pinned fact brings the newest result of the same call with it.
3. What is still free extends the newest run.
"""

from collections.abc import Generator, Iterable, Mapping, Sequence
from typing import TypeAlias, TypeVar

from goalkit.core.evidence import EXTERNAL_FACT, Record, in_one_spelling
from goalkit.core.excerpts import SizedRecord, sized_record, within
from goalkit.core.frozen import frozen
from goalkit.core.limits import Limits
from goalkit.core.verification import Case

T = TypeVar("T")

# It yields the numbers of the records that it needs, and is sent those records, or the first few of them.
Reading: TypeAlias = Generator[Sequence[int], Sequence[Record], T]

_PAGE_RECORDS = 128


@frozen
class _Candidates:
    """The records that may be shown, by number; the newest facts; and each cited fact's newest result."""

    sized: Mapping[int, SizedRecord]
    newest_facts: Sequence[int]
    newest_result: Mapping[int, int]


def select(case: Case, room: int, limits: Limits) -> Reading[dict[int, SizedRecord]]:
    """The records to show, by number, oldest first. Together they take at most `room` bytes."""
    candidates = yield from _read_candidates(case, room, limits)
    sized = candidates.sized
    chosen: dict[int, SizedRecord] = {}
    newest_half = room // 2
    free = _extend_run(case, sized, chosen, newest_half)

    pinned_half = room - newest_half
    older = [number for number in _by_priority(case, candidates) if number not in chosen]
    older = older[: pinned_half // limits.share_bytes]
    # The smallest go first, so that what they leave of their shares passes to the larger.
    for done, number in enumerate(sorted(older, key=lambda number: sized[number].size_bytes)):
        chosen[number] = within(sized[number], pinned_half // (len(older) - done))
        pinned_half -= chosen[number].size_bytes

    _extend_run(case, sized, chosen, free + pinned_half)
    return {number: chosen[number] for number in sorted(chosen)}


def _by_priority(case: Case, candidates: _Candidates) -> Iterable[int]:
    """The pinned records. A fact follows its newest result, so no end of this list holds a pass without its failure."""
    pinned = sorted({*case.pinned, *candidates.newest_facts}, reverse=True)
    newest = candidates.newest_result
    pairs = ((newest.get(number, number), number) for number in (*pinned, *reversed(case.originals)))
    return dict.fromkeys(number for pair in pairs for number in pair)


def _read_candidates(case: Case, room: int, limits: Limits) -> Reading[_Candidates]:
    """Read the pinned records, then go back from the newest until nothing older could be shown."""
    sized: dict[int, SizedRecord] = {}
    calls: dict[int, int] = {}
    unread: Sequence[int] = sorted({*case.pinned, *case.originals})
    while unread:
        records = yield unread[:_PAGE_RECORDS]
        for number, record in zip(unread, records, strict=False):
            sized[number] = sized_record(record, room, limits)
            if record.proof_kind is EXTERNAL_FACT:
                calls[number] = _call_of(record)
        unread = unread[len(records) :]

    sought, newest_of_call = {*calls.values()}, dict[int, int]()
    facts: list[int] = []
    unread, run_bytes = case.records[::-1], 0
    while unread and (run_bytes <= room or len(facts) < limits.pinned_facts or sought):
        records = yield unread[:_PAGE_RECORDS]
        for number, record in zip(unread, records, strict=False):
            is_candidate = run_bytes <= room
            if record.proof_kind is EXTERNAL_FACT:
                if len(facts) < limits.pinned_facts:
                    facts.append(number)
                    is_candidate = True
                if sought and (call := _call_of(record)) in sought:
                    sought.remove(call)
                    newest_of_call[call], is_candidate = number, True
            if is_candidate:
                shown = sized[number] = sized_record(record, room, limits)
                run_bytes += shown.size_bytes
        unread = unread[len(records) :]
    return _Candidates(sized, facts, {number: newest_of_call.get(call, number) for number, call in calls.items()})


def _call_of(record: Record) -> int:
    """What two results of one call have in common. It is a hash, because arguments can take megabytes."""
    return hash((record.tool, record.arguments and in_one_spelling(record.arguments)))


def _extend_run(case: Case, sized: Mapping[int, SizedRecord], chosen: dict[int, SizedRecord], free: int) -> int:
    """Add the newest records to `chosen`, with no gaps, while they fit. Returns the room still free."""
    for number in reversed(case.records):
        whole, held = sized.get(number), chosen.get(number)
        if whole is None or (cost := whole.size_bytes - (held.size_bytes if held else 0)) > free:
            break
        chosen[number], free = whole, free - cost
    return free
