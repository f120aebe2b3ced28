"""Which messages fold together or not at all, and which calls and results have no partner.

A round is one reply of the model, with the results of its calls. Any other message is a round by itself.
A result pairs only within its round, so an id may be used again in the next, and calls of one round that share
an id pair in order. A group is one round, or several while a tool that runs at the provider spans them.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Self

from attrs import define, field, frozen


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


@frozen
class MessageOutline:
    """All that grouping needs to know of a message. It is `TOOL` only if it holds nothing but results."""

    number: int
    role: Role
    # Calls whose results must follow at once, and such results.
    calls: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    # Calls that the provider lets stay open over several rounds, and their results.
    opens: tuple[str, ...] = ()
    closes: tuple[str, ...] = ()
    # Whether it is one of several items in which a reply may come; and whether it needs the next of them.
    is_item: bool = False
    needs_next_item: bool = False


@frozen
class Round:
    first: int
    last: int
    # The calls with no result yet.
    waiting: tuple[str, ...] = ()
    # The results that answer no waiting call: a message's number, and the place among its results.
    unpaired_results: frozenset[tuple[int, int]] = frozenset()
    takes_items: bool = False
    takes_results: bool = True

    def is_over(self, message_count: int) -> bool:
        """Whether the calls that are still waiting were interrupted."""
        return self.last < message_count or not self.takes_results


@frozen
class Group:
    rounds: tuple[Round, ...]
    # The calls that the provider lets stay open, and that are not closed yet.
    open_calls: frozenset[str] = frozenset()

    @property
    def first(self) -> int:
        return self.rounds[0].first

    @property
    def last(self) -> int:
        return self.rounds[-1].last


def gather(groups: Iterable[Group], outlines: Iterable[MessageOutline]) -> list[Group]:
    """`groups`, with later messages added. Nothing joins across a gap, where messages were folded."""
    gathered = [*groups]
    growing = _GrowingGroup.of(gathered.pop()) if gathered else None
    for outline in outlines:
        if growing is None or not growing.takes(outline):
            gathered += [growing.finished()] if growing else []
            growing = _GrowingGroup([], _GrowingRound(outline.number, outline.number), set())
        growing.add(outline)
    return [*gathered, growing.finished()] if growing else gathered


def unanswered_places(call_ids: Sequence[str], waiting: Iterable[str]) -> list[int]:
    """The places in `call_ids` of the calls that are `waiting`. Of those that share an id, they are the last."""
    left, places = Counter(waiting), []
    for place in reversed(range(len(call_ids))):
        if left[call_ids[place]] > 0:
            left[call_ids[place]] -= 1
            places.append(place)
    return places[::-1]


# `gather` builds in these, because copying a frozen round for each of its messages would take quadratic time.


@define
class _GrowingRound:
    first: int
    last: int
    call_ids: list[str] = field(factory=list)
    waiting: dict[str, int] = field(factory=dict)
    unpaired_results: set[tuple[int, int]] = field(factory=set)
    takes_items: bool = False
    takes_results: bool = True

    def takes(self, outline: MessageOutline) -> bool:
        is_answer = self.takes_results and any(map(self.waiting.get, outline.answers))
        return is_answer or (self.takes_items and outline.is_item)

    def add(self, outline: MessageOutline) -> None:
        for place, call_id in enumerate(outline.answers):
            if self.waiting.get(call_id):
                self.waiting[call_id] -= 1
            else:
                self.unpaired_results.add((outline.number, place))
        self.await_calls(outline.calls)
        self.last = outline.number
        self.takes_items = outline.is_item and (self.takes_items or outline.needs_next_item or bool(outline.calls))
        # No result may follow the user's words.
        self.takes_results = outline.role is not Role.USER

    def await_calls(self, call_ids: Iterable[str]) -> None:
        for call_id in call_ids:
            self.call_ids.append(call_id)
            self.waiting[call_id] = self.waiting.get(call_id, 0) + 1

    def finished(self) -> Round:
        places = (
            unanswered_places(self.call_ids, Counter(self.waiting).elements()) if any(self.waiting.values()) else ()
        )
        waiting = tuple(self.call_ids[place] for place in places)
        unpaired = frozenset(self.unpaired_results)
        return Round(self.first, self.last, waiting, unpaired, self.takes_items, self.takes_results)


@define
class _GrowingGroup:
    earlier: list[Round]
    latest: _GrowingRound
    open_calls: set[str]

    @classmethod
    def of(cls, group: Group) -> Self:
        *earlier, round = group.rounds
        latest = _GrowingRound(
            round.first, round.last, [], {}, {*round.unpaired_results}, round.takes_items, round.takes_results
        )
        latest.await_calls(round.waiting)
        return cls(earlier, latest, {*group.open_calls})

    def takes(self, outline: MessageOutline) -> bool:
        continues_open_call = bool(self.open_calls) and outline.role in (Role.ASSISTANT, Role.TOOL)
        return outline.number == self.latest.last + 1 and (continues_open_call or self.latest.takes(outline))

    def add(self, outline: MessageOutline) -> None:
        if outline.number > self.latest.last and not self.latest.takes(outline):
            self.earlier.append(self.latest.finished())
            self.latest = _GrowingRound(outline.number, outline.number)
        self.latest.add(outline)
        self.open_calls.update(outline.opens)
        self.open_calls.difference_update(outline.closes)

    def finished(self) -> Group:
        return Group((*self.earlier, self.latest.finished()), frozenset(self.open_calls))
