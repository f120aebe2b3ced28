"""The blocks of a context, and the changes that make them. A change is checked before it is stored."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from typing import TypeAlias, assert_never

from attrs import Factory, evolve, field, frozen

from goalkit.context.rules.ids import block_id, message_ref
from goalkit.context.rules.spans import Span, Spans, holds, merged
from goalkit.core.marker import CLOSING, OPENING, mark


class BlockState(StrEnum):
    ACTIVE = "active"
    RETIRED = "retired"
    # Inside a later block, for good.
    INACTIVE = "inactive"


@frozen
class Block:
    number: int
    # Its first and last messages, its children's included.
    first: int
    last: int
    # The messages that it took from the view. `FoldState.spans_of` adds those of its children.
    own_spans: Spans
    children: tuple[int, ...]
    topic: str
    # Each version that a rollback can reach, the current one last.
    summaries: tuple[str, ...]
    # What its range took up in the view when it was folded.
    range_tokens: int
    state: BlockState = BlockState.ACTIVE
    # The summary in its wrapper, as the view shows it.
    shown: str = field(init=False, eq=False, default=Factory(lambda block: _wrapped(block), takes_self=True))

    @property
    def summary(self) -> str:
        return self.summaries[-1]


@frozen
class Folded:
    """`spans` are the messages that leave the view. Format 1 repeats the children's there, which changes nothing."""

    spans: Spans
    children: tuple[int, ...]
    topic: str
    summary: str
    range_tokens: int


@frozen
class Rewritten:
    summary: str


@frozen
class RolledBack:
    pass


@frozen
class Retired:
    pass


@frozen
class Restored:
    pass


Edit: TypeAlias = Folded | Rewritten | RolledBack | Retired | Restored


@frozen
class BlockChange:
    block: int
    edit: Edit
    # The messages that had the changed part of the view before them: from its start to the newest at the time.
    disturbed: Span


@frozen
class FoldState:
    """What the changes so far add up to."""

    blocks: tuple[Block, ...] = ()
    # By its number, all the messages in each block that is inside no other. A gap is one that could not be folded.
    outermost: Mapping[int, Spans] = field(factory=dict, hash=False)
    folded: Spans = ()
    disturbed: Spans = ()
    # The view blanks these in the calls that wrote them.
    accepted_summaries: frozenset[str] = frozenset()

    def outermost_blocks(self) -> list[Block]:
        return [self.blocks[number - 1] for number in self.outermost]

    def spans_of(self, block: Block) -> Spans:
        """Every message in a block, its children's too."""
        return _all_spans(block.number, self.blocks, self.outermost)

    def innermost_around(self, number: int) -> Block:
        """The block that took a folded message from the view."""
        return next(block for block in self.blocks if holds(block.own_spans, number))

    def outermost_around(self, block: Block) -> Block:
        return next(self.blocks[number - 1] for number, spans in self.outermost.items() if holds(spans, block.first))

    def prefix_changed(self, number: int, *, edits_blocks: bool) -> bool:
        """Whether the view before a message is no longer the one that the model saw when it wrote it.

        A host may serve a call first, and append the message that made it afterwards. So a message that
        edits blocks, and comes straight after a change, is taken to be older than that change.
        """
        return holds(self.disturbed, number) or (edits_blocks and holds(self.disturbed, number - 1))


def replay(state: FoldState, changes: Iterable[BlockChange]) -> FoldState:
    blocks, folded, disturbed = [*state.blocks], [*state.folded], [*state.disturbed]
    summaries: list[str] = []
    for change in changes:
        edit = change.edit
        if isinstance(edit, Folded):
            blocks.append(new_block(edit, blocks))
            for child in edit.children:
                blocks[child - 1] = evolve(blocks[child - 1], state=BlockState.INACTIVE)
            folded += edit.spans
        else:
            blocks[change.block - 1] = edited(blocks[change.block - 1], edit)
        if isinstance(edit, Folded | Rewritten):
            summaries.append(edit.summary)
        disturbed.append(change.disturbed)
    # Only now are spans gathered, and only for the outermost blocks: doing it at each level of nesting is quadratic.
    outermost = {
        number: _all_spans(number, blocks, state.outermost)
        for number in (*state.outermost, *range(len(state.blocks) + 1, len(blocks) + 1))
        if blocks[number - 1].state is not BlockState.INACTIVE
    }
    accepted = state.accepted_summaries.union(summaries)
    return FoldState(tuple(blocks), outermost, merged(folded), merged(disturbed), accepted)


def new_block(edit: Folded, earlier: Sequence[Block]) -> Block:
    inside: tuple[Span | Block, ...] = (*edit.spans, *(earlier[child - 1] for child in edit.children))
    first, last = min(each.first for each in inside), max(each.last for each in inside)
    return Block(
        len(earlier) + 1, first, last, edit.spans, edit.children, edit.topic, (edit.summary,), edit.range_tokens
    )


def edited(block: Block, edit: Rewritten | RolledBack | Retired | Restored) -> Block:
    match edit:
        case Rewritten(summary):
            return evolve(block, summaries=(*block.summaries, summary))
        case RolledBack():
            return evolve(block, summaries=block.summaries[:-1])
        case Retired():
            return evolve(block, state=BlockState.RETIRED)
        case Restored():
            return evolve(block, state=BlockState.ACTIVE)
        case _:
            assert_never(edit)


def summary_in(text: str) -> str | None:
    """The summary in a text that shows a block, or None if it is any other text."""
    heading, _, rest = text.removeprefix(f"{OPENING}\n").partition("\n")
    is_block = text.startswith(f"{OPENING}\nBlock b") and ", your summary of " in heading
    return rest.removesuffix(f"\n{CLOSING}") if is_block else None


def _all_spans(number: int, blocks: Sequence[Block], known: Mapping[int, Spans]) -> Spans:
    if number in known:
        return known[number]
    spans: list[Span] = []
    unvisited = [number]
    while unvisited:
        block = blocks[unvisited.pop() - 1]
        if block.number in known:
            spans += known[block.number]
        else:
            spans += block.own_spans
            unvisited += block.children
    return merged(spans)


def _wrapped(block: Block) -> str:
    covered = f"{message_ref(block.first)} to {message_ref(block.last)}"
    heading = f"Block {block_id(block.number)}, your summary of {covered}: {block.topic}"
    return mark(f"{heading.rstrip()}\n{block.summary}")
