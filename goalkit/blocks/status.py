"""How full the view is, and which ranges are worth folding."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

from attrs import field, frozen

from goalkit.blocks.board import Board, Selection, Stretch, places_of, select
from goalkit.blocks.gate import CountTokens
from goalkit.blocks.groups import Role
from goalkit.blocks.ids import block_id, message_ref
from goalkit.blocks.ledger import Block, BlockState
from goalkit.blocks.limits import ContextLimits
from goalkit.core.marker import mark

_NUDGE_PERCENT = 75
_RANGES_NAMED = 5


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
class FoldableRange:
    """A range that `compress` takes as it is, and the tokens that it takes up in the view."""

    start: str
    end: str
    tokens: int


@frozen
class ContextStatus:
    """The view in figures. The kinds are `system`, `user`, `assistant`, `tool` and `summary`."""

    tokens: int
    tokens_by_kind: Mapping[str, int] = field(hash=False)
    blocks: tuple[BlockInfo, ...]
    foldable: tuple[FoldableRange, ...]
    # For the model, once the view is past 75% of the window and something can be folded.
    nudge: str | None


def status_of(board: Board, limits: ContextLimits, count: CountTokens) -> ContextStatus:
    blocks = tuple(_info(block, count) for block in board.ledger.blocks)
    by_kind = {role.value: board.tokens_by_role.get(role, 0) for role in Role}
    by_kind["summary"] = sum(block.tokens for block in blocks)
    total, ranges = sum(by_kind.values()), foldable_ranges(board, limits, count)
    pressed = ranges and total * 100 > limits.window_tokens * _NUDGE_PERCENT
    return ContextStatus(total, by_kind, blocks, ranges, _nudge(total, ranges, limits) if pressed else None)


def foldable_ranges(board: Board, limits: ContextLimits, count: CountTokens) -> tuple[FoldableRange, ...]:
    """The runs of messages between blocks, oldest first.

    Folding a summary again loses detail, so one range over everything is offered only once those runs hold
    less than half of what can be folded.
    """
    whole = select(board, 1, board.message_count, limits)
    # Each folded span ends a run.
    cuts = [places_of(whole.stretches, *span)[0] for span in board.ledger.folded]
    runs = (Selection(whole.stretches[start:stop]) for start, stop in pairwise([None, *cuts, None]))
    ranges = tuple(_range(run, count) for run in runs if _is_large(run, limits))
    crowded = whole.tokens(count) > 2 * sum(each.tokens for each in ranges)
    return (_range(whole, count),) if crowded and _is_large(whole, limits) else ranges


def advice(ranges: Sequence[FoldableRange]) -> str:
    """The largest of `ranges`, in words for the model."""
    if not ranges:
        return "No range is worth folding yet. Carry on, and compress later."
    largest = sorted(ranges, key=lambda each: each.tokens, reverse=True)[:_RANGES_NAMED]
    named = ", ".join(f"{each.start} to {each.end} ({each.tokens} tokens)" for each in largest)
    return f"Worth folding: {named}."


def _nudge(tokens: int, ranges: Sequence[FoldableRange], limits: ContextLimits) -> str:
    return mark(
        f"The context holds {tokens} of {limits.window_tokens} tokens. Call compress now, with summaries "
        f"that keep what later work needs. The originals stay within reach. {advice(ranges)}"
    )


def _is_large(selection: Selection, limits: ContextLimits) -> bool:
    return selection.has_chars(max(limits.min_range_chars, 1))


def _range(selection: Selection, count: CountTokens) -> FoldableRange:
    parts: list[Stretch | Block] = [*selection.stretches[:1], *selection.stretches[-1:], *selection.children]
    first, last = min(part.first for part in parts), max(part.last for part in parts)
    return FoldableRange(message_ref(first), message_ref(last), selection.tokens(count))


def _info(block: Block, count: CountTokens) -> BlockInfo:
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
