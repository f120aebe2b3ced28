"""What is in the view, and which parts of it a range would fold."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias

from attrs import frozen

from goalkit.context.rules.blocks import Block, BlockState, FoldState
from goalkit.context.rules.gate import CountTokens
from goalkit.context.rules.groups import Role
from goalkit.context.rules.ids import block_id, message_ref
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.spans import Span, Spans, merged, touches


@frozen
class MeasuredGroup:
    """An unfolded group, measured as the view shows it."""

    first: int
    last: int
    chars: int
    tokens: int
    is_system: bool = False
    has_users_words: bool = False
    # The summaries that its calls still show, because none of them was accepted.
    summary_copies: frozenset[str] = frozenset()

    @property
    def foldable_tokens(self) -> int:
        """The tokens that folding it could ever free."""
        return 0 if self.is_system else self.tokens


MayFold: TypeAlias = Callable[[MeasuredGroup], bool]


@frozen
class BlockInfo:
    """A block. `tokens` is what it takes up in the view now; `range_tokens`, what its range did."""

    id: str
    state: BlockState
    start: str
    end: str
    topic: str
    summary: str
    tokens: int
    range_tokens: int


@frozen
class Layout:
    """The view in numbers: the unfolded groups, oldest first, and the blocks."""

    message_count: int
    groups: Sequence[MeasuredGroup]
    folds: FoldState
    # The rest is derived from the fields above, and cached so that a status need not measure them again.
    tokens_by_role: Mapping[Role, int]
    foldable_tokens: Sequence[int]
    infos: Sequence[BlockInfo]


@frozen
class Foldable:
    """What one range would fold."""

    groups: Sequence[MeasuredGroup]
    children: Sequence[Block] = ()

    def is_empty(self) -> bool:
        return not self.groups and not self.children

    def own_spans(self) -> Spans:
        return merged(Span(group.first, group.last) for group in self.groups)

    def extent(self) -> Span:
        """From its first message to its last, its children's included."""
        inside: tuple[MeasuredGroup | Block, ...] = (*self.groups, *self.children)
        return Span(min(each.first for each in inside), max(each.last for each in inside))

    def chars(self) -> int:
        return sum(group.chars for group in self.groups) + sum(map(len, self._summaries()))

    def tokens(self, count: CountTokens) -> int:
        return sum(group.tokens for group in self.groups) + sum(map(count, self._summaries()))

    def _summaries(self) -> list[str]:
        return [child.shown for child in self.children if child.state is BlockState.ACTIVE]


def select(layout: Layout, first: int, last: int, limits: ContextLimits) -> Foldable:
    """The range, widened to whole blocks and whole groups, less what is never folded."""
    blocks = layout.folds.outermost_blocks()
    # Blocks nest in each other's gaps, but never cross, so widening once is enough.
    touched = [block for block in blocks if touches(layout.folds.outermost[block.number], first, last)]
    first = min([first, *(block.first for block in touched)])
    last = max([last, *(block.last for block in touched)])
    children = [block for block in blocks if first <= block.first <= last]
    start, stop = group_slice(layout.groups, first, last)
    may_fold = fold_rule(layout, kept_user_places(layout), limits)
    return Foldable([*filter(may_fold, layout.groups[start:stop])], children)


def kept_user_places(layout: Layout) -> set[int]:
    """The places in `groups` of the user's first and latest messages."""
    places = range(len(layout.groups))
    first = _first_user_place(layout, places)
    return {*first, *_first_user_place(layout, reversed(places))} if first else set()


def fold_rule(layout: Layout, kept: Iterable[int], limits: ContextLimits) -> MayFold:
    """Whether a group may be folded now. `kept` is from `kept_user_places`."""
    newest, firsts = layout.message_count - limits.recent_messages, {layout.groups[place].first for place in kept}
    return lambda group: not group.is_system and group.first not in firsts and group.last <= newest


def info_of(block: Block, count: CountTokens) -> BlockInfo:
    return BlockInfo(
        id=block_id(block.number),
        state=block.state,
        start=message_ref(block.first),
        end=message_ref(block.last),
        topic=block.topic,
        summary=block.summary,
        tokens=count(block.shown) if block.state is BlockState.ACTIVE else 0,
        range_tokens=block.range_tokens,
    )


def group_slice(groups: Sequence[MeasuredGroup], first: int, last: int) -> tuple[int, int]:
    """The slice of `groups` that has a message from `first` to `last`."""
    start = bisect_left(groups, first, key=attrgetter("last"))
    return start, bisect_right(groups, last, key=attrgetter("first"))


def _first_user_place(layout: Layout, places: Iterable[int]) -> list[int]:
    return next(([place] for place in places if layout.groups[place].has_users_words), [])
