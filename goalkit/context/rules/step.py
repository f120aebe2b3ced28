"""The reducer of a context. Every request gets a change or a refusal, whatever the model put in it."""

from typing import TypeAlias, assert_never

from attrs import frozen

from goalkit.context.rules.blocks import (
    Block,
    BlockChange,
    BlockState,
    Edit,
    Folded,
    FoldState,
    Restored,
    Retired,
    Rewritten,
    RolledBack,
    edited,
    new_block,
)
from goalkit.context.rules.gate import CountTokens, check_summary
from goalkit.context.rules.ids import block_id, message_ref, number_in
from goalkit.context.rules.layout import Layout, select
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.spans import Span
from goalkit.context.rules.status import advice, foldable_ranges
from goalkit.core.refusal import Refusal

_TOPIC_CHARS = 100


@frozen
class Fold:
    """Each end is a message's ref or a block's id, as the model spelled it."""

    start: object
    end: object
    summary: str
    topic: str = ""


@frozen
class Alter:
    block_id: object
    edit: Rewritten | RolledBack | Retired | Restored


Request: TypeAlias = Fold | Alter


def step(layout: Layout, request: Request, limits: ContextLimits, count: CountTokens) -> BlockChange | Refusal:
    match request:
        case Fold():
            return _fold(layout, request, limits, count)
        case Alter():
            return _alter(layout, request, limits, count)
        case _:
            assert_never(request)


def find_block(folds: FoldState, given: object) -> Block | Refusal:
    number, known = number_in(given, "b"), len(folds.blocks)
    if number is None:
        return Refusal("invalid_block_id", 'That is no block id. Give the one on the summary, such as "b5".')
    if not 1 <= number <= known:
        hint = f"The newest is {block_id(known)}." if known else "Nothing is folded yet: compress makes blocks."
        return Refusal("unknown_block", f"There is no block {block_id(number)}. {hint}")
    return folds.blocks[number - 1]


def _fold(layout: Layout, request: Fold, limits: ContextLimits, count: CountTokens) -> BlockChange | Refusal:
    def refused(code: str, problem: str) -> Refusal:
        return Refusal(code, f"{problem} {advice(foldable_ranges(layout, limits))}")

    start, end = _end_of_range(layout, request.start), _end_of_range(layout, request.end)
    if start is None or end is None:
        known = f"The newest is {message_ref(layout.message_count)}." if layout.message_count else "There is none."
        return refused("unknown_message", f"The {'end' if start else 'start'} is no message's ref. {known}")
    if start.first > end.last:
        return refused("nothing_to_fold", "The start comes after the end.")
    selection = select(layout, start.first, end.last, limits)
    if selection.is_empty():
        return refused(
            "nothing_to_fold",
            "Nothing in this range can be folded. System messages, the user's first and latest messages, "
            f"and the last {limits.recent_messages} messages with their calls always stay.",
        )
    if not selection.children and selection.chars() < limits.min_range_chars:
        problem = f"Range too small ({selection.chars()} chars, min {limits.min_range_chars})."
        return refused("range_too_small", problem)
    topic = " ".join(request.topic.split())[:_TOPIC_CHARS]
    children = tuple(child.number for child in selection.children)
    edit = Folded(selection.own_spans(), children, topic, request.summary, selection.tokens(count))
    block = new_block(edit, layout.folds.blocks)
    return check_summary(block, None, limits, count) or _change(layout, block, edit)


def _end_of_range(layout: Layout, given: object) -> Span | None:
    number = number_in(given, "m")
    if number is not None:
        return Span(number, number) if 1 <= number <= layout.message_count else None
    block = find_block(layout.folds, given)
    return Span(block.first, block.last) if isinstance(block, Block) else None


def _alter(layout: Layout, request: Alter, limits: ContextLimits, count: CountTokens) -> BlockChange | Refusal:
    block, edit = find_block(layout.folds, request.block_id), request.edit
    if isinstance(block, Refusal):
        return block
    name = block_id(block.number)
    if block.state is BlockState.INACTIVE:
        outer = layout.folds.outermost_around(block)
        return Refusal("inactive_block", f"{name} is now part of {block_id(outer.number)}. Name that block.")
    if isinstance(edit, Restored):
        if block.state is BlockState.ACTIVE:
            return Refusal("not_retired", f"{name} is in the view already. Leave it as it is.")
    elif block.state is BlockState.RETIRED:
        return Refusal("inactive_block", f"{name} is retired. Call acp_restore to put it back in the view.")
    if isinstance(edit, RolledBack) and len(block.summaries) == 1:
        return Refusal("nothing_to_roll_back", f"{name} has its first summary. To change it, give a new one.")
    refusal = check_summary(edited(block, edit), block, limits, count) if isinstance(edit, Rewritten) else None
    return refusal or _change(layout, block, edit)


def _change(layout: Layout, block: Block, edit: Edit) -> BlockChange:
    first = block.first
    if isinstance(edit, Folded | Rewritten):
        # A call that holds this summary is about to be blanked, and it may stand before the block.
        first = min([first, *(group.first for group in layout.groups if edit.summary in group.summary_copies)])
    return BlockChange(block.number, edit, Span(first, layout.message_count))
