"""What is in the view, and what of it a range would fold."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from operator import attrgetter

from attrs import frozen

from goalkit.blocks.gate import CountTokens
from goalkit.blocks.groups import Role
from goalkit.blocks.ledger import Block, BlockState, Ledger
from goalkit.blocks.limits import ContextLimits
from goalkit.blocks.spans import Span, Spans, merged, touches


@frozen
class Stretch:
    """An unfolded group, measured as the view shows it."""

    first: int
    last: int
    chars: int
    tokens: int
    is_system: bool = False
    has_users_words: bool = False
    # The summaries that can be read in its calls.
    drafts: frozenset[str] = frozenset()


@frozen
class Board:
    message_count: int
    stretches: Sequence[Stretch]
    ledger: Ledger
    # The tokens of all the stretches, kept up as they come and go.
    tokens_by_role: Mapping[Role, int]


@frozen
class Selection:
    """What one range would fold."""

    stretches: Sequence[Stretch]
    children: Sequence[Block] = ()

    def spans(self) -> Spans:
        own = (Span(stretch.first, stretch.last) for stretch in self.stretches)
        return merged((*own, *(span for child in self.children for span in child.spans)))

    def chars(self) -> int:
        return sum(self._sizes_in_chars())

    def has_chars(self, least: int) -> bool:
        """Whether `chars` is `least` or more, found without visiting all of a long range."""
        return any(total >= least for total in accumulate(self._sizes_in_chars()))

    def tokens(self, count: CountTokens) -> int:
        return sum(stretch.tokens for stretch in self.stretches) + sum(map(count, self._summaries()))

    def _sizes_in_chars(self) -> Iterable[int]:
        return chain((stretch.chars for stretch in self.stretches), map(len, self._summaries()))

    def _summaries(self) -> list[str]:
        return [child.shown for child in self.children if child.state is BlockState.ACTIVE]


def select(board: Board, first: int, last: int, limits: ContextLimits) -> Selection:
    """The range, widened to whole blocks and whole groups, less what is never folded."""
    blocks = board.ledger.outermost()
    # Blocks nest in each other's gaps, but never cross, so widening once is enough.
    touched = [block for block in blocks if touches(block.spans, first, last)]
    first = min([first, *(block.first for block in touched)])
    last = max([last, *(block.last for block in touched)])
    children = [block for block in blocks if first <= block.first <= last]
    start, stop = places_of(board.stretches, first, last)
    newest_foldable = board.message_count - limits.recent_messages
    kept = (_first_of_the_user(board.stretches), _first_of_the_user(reversed(board.stretches)))
    stretches = [
        stretch
        for stretch in board.stretches[start:stop]
        if not stretch.is_system and stretch.first not in kept and stretch.last <= newest_foldable
    ]
    return Selection(stretches, children)


def places_of(stretches: Sequence[Stretch], first: int, last: int) -> tuple[int, int]:
    """The slice of `stretches` that has a message from `first` to `last`."""
    start = bisect_left(stretches, first, key=attrgetter("last"))
    return start, bisect_right(stretches, last, key=attrgetter("first"))


def _first_of_the_user(stretches: Iterable[Stretch]) -> int | None:
    return next((stretch.first for stretch in stretches if stretch.has_users_words), None)
