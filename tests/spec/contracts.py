"""Contracts on the arithmetic, for CrossHair to check for all values. docs/internals/review.md has the command.

Each function calls the real code, and must return true for all arguments that meet its `pre`.
"""

from types import SimpleNamespace

from goalkit import Limits
from goalkit.core import budget, selection
from goalkit.core.waiting import back_off_seconds
from goalkit_ext import _twins

LIMITS = Limits()


def nothing_is_left_exactly_when_the_ceiling_is_reached(ceiling: int, used: int) -> bool:
    """
    pre: ceiling > 0 and used >= 0
    post: _
    """
    left = budget._left(ceiling, used)
    return 0 <= left <= ceiling and (left == 0) == (used >= ceiling)


def a_renewal_leaves_one_grant_and_only_if_it_is_due(ceiling: int, used: int, grant: int, is_new: bool) -> bool:
    """
    pre: ceiling > 0 and 0 <= used < 10**300 and 0 < grant < 10**300
    post: _
    """
    renewed = budget._renewed(ceiling, used, grant, is_new)
    return budget._left(renewed, used) == grant if is_new or used >= ceiling else renewed == ceiling


def a_renewal_of_seconds_or_money_leaves_something(ceiling: float, used: float, grant: float) -> bool:
    """
    pre: 0 < ceiling < 1e9 and 0 <= used < 1e9 and 1e-6 < grant < 1e9
    post: _
    """
    return budget._left(budget._renewed(ceiling, used, grant, False), used) > 0


def a_back_off_takes_1_to_64_seconds(failures: int) -> bool:
    """
    pre: failures >= 1
    post: _
    """
    return 1 <= back_off_seconds(failures, LIMITS) <= 64


def three_records_share_the_room(room: int, oldest: int, middle: int, newest: int, pins: tuple[bool, bool]) -> bool:
    """They fit, the newest is whole, and none is cut below a share. Records are only sizes here, and a cut is exact.

    pre: room >= 512 and 0 < oldest <= room // 2 and 0 < middle <= room // 2 and 0 < newest <= room // 2
    post: _
    """
    sizes = {1: oldest, 2: middle, 3: newest}
    sized = {number: SimpleNamespace(size_bytes=size) for number, size in sizes.items()}
    case = SimpleNamespace(records=range(1, 4), pinned=[number for number in (1, 2) if pins[number - 1]], originals=())

    def read_candidates(*_):
        yield from ()
        return selection._Candidates(sized, (), {})

    def within(record, most):
        return record if record.size_bytes <= most else SimpleNamespace(size_bytes=most)

    real = selection._read_candidates, selection.within
    selection._read_candidates, selection.within = read_candidates, within
    try:
        next(selection.select(case, room, LIMITS))
    except StopIteration as done:
        shown = {number: record.size_bytes for number, record in done.value.items()}
    finally:
        selection._read_candidates, selection.within = real
    return (
        sum(shown.values()) <= room
        and shown[3] == newest
        and all(size == sizes[number] or size >= LIMITS.share_bytes for number, size in shown.items())
        and (room < 4 * LIMITS.share_bytes or all(number in shown for number in case.pinned))
    )


def a_utf8_head_is_the_longest_that_fits(text: str, most: int) -> bool:
    """
    pre: most >= 0
    post: _
    """
    return _is_longest(text, _twins.truncate_utf8(text, most), most, _twins.utf8_size)


def a_utf8_tail_is_the_longest_that_fits(text: str, most: int) -> bool:
    """
    pre: most >= 0
    post: _
    """
    return _is_longest(text[::-1], _twins.truncate_utf8_tail(text, most)[::-1], most, _twins.utf8_size)


def a_json_head_is_the_longest_that_fits(text: str, most: int) -> bool:
    """
    pre: most >= 0
    post: _
    """
    return _is_longest(text, _twins.truncate_json(text, most), most + 2, _twins.json_size)


def a_json_tail_is_the_longest_that_fits(text: str, most: int) -> bool:
    """
    pre: most >= 0
    post: _
    """
    return _is_longest(text[::-1], _twins.truncate_json_tail(text, most)[::-1], most + 2, _twins.json_size)


def _is_longest(text, head, most, size):
    return text.startswith(head) and size(head) <= most and (head == text or size(text[: len(head) + 1]) > most)
