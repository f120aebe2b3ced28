"""What sizing finds. A count of tokens is None unless a tokenizer or a window was given."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import median_low
from typing import Self

from attrs import frozen

from goalkit.core.limits import Limits


@frozen
class CheckpointCost:
    """The catalog that a checkpoint left."""

    claims: int
    catalog_bytes: int


@frozen(kw_only=True)
class TurnCost:
    """The catalog as the turn ends, before any checkpoint; and the request, had the turn proposed `complete`."""

    turn: int
    messages: int
    records: int
    catalog_entries: int
    catalog_bytes: int
    catalog_tokens: int | None
    catalog_fill: float
    truncated: bool
    checkpoint: CheckpointCost | None
    verifier_bytes: int
    verifier_tokens: int | None
    verifier_records: int
    omitted: int


@frozen
class WindowCost:
    """The tokens of each request to the agent's model, as it was saved and as a `Context` would fold it."""

    unfolded_tokens: tuple[int, ...]
    folded_tokens: tuple[int, ...]
    folds: int


@frozen
class LeftOut:
    """Things of one kind that are not counted. They hold no evidence if they are `known`, and else they may."""

    kind: str
    count: int
    known: bool


@frozen
class Conversation:
    file: str
    line: int
    format: str
    turns: tuple[TurnCost, ...]
    left_out: tuple[LeftOut, ...]
    window: WindowCost | None


@frozen
class Spread:
    median: int
    max: int

    @classmethod
    def of(cls, values: Iterable[int | None]) -> Self | None:
        known = [value for value in values if value is not None]
        return cls(median_low(known), max(known)) if known else None


@frozen(kw_only=True)
class WindowSummary:
    """Each `over` counts the requests that do not fit a window of so many `tokens`."""

    tokens: int
    requests: int
    folds: int
    unfolded_tokens: Spread | None
    folded_tokens: Spread | None
    unfolded_over: int
    folded_over: int
    verifier_over: int


@frozen(kw_only=True)
class Summary:
    conversations: int
    turns: int
    records: int
    checkpoints: int
    truncated_turns: int
    omitting_turns: int
    catalog_entries: Spread | None
    catalog_bytes: Spread | None
    catalog_tokens: Spread | None
    verifier_bytes: Spread | None
    verifier_tokens: Spread | None
    window: WindowSummary | None


@frozen(kw_only=True)
class Sizing:
    """What one `setting` of the sweep costs. If it cannot be used, `refusal` says why, and there are no figures.

    `skipped_files` says why each file in a folder that is no transcript was passed over.
    """

    setting: Mapping[str, int]
    limits: Limits | None = None
    conversations: tuple[Conversation, ...] = ()
    summary: Summary | None = None
    refusal: str | None = None
    skipped_files: tuple[str, ...] = ()


def summary_of(conversations: Sequence[Conversation], window_tokens: int | None) -> Summary:
    turns = [turn for conversation in conversations for turn in conversation.turns]
    windows = [conversation.window for conversation in conversations if conversation.window]
    return Summary(
        conversations=len(conversations),
        turns=len(turns),
        records=sum(turn.records for turn in turns),
        checkpoints=sum(turn.checkpoint is not None for turn in turns),
        truncated_turns=sum(turn.truncated for turn in turns),
        omitting_turns=sum(turn.omitted > 0 for turn in turns),
        catalog_entries=Spread.of(turn.catalog_entries for turn in turns),
        catalog_bytes=Spread.of(turn.catalog_bytes for turn in turns),
        catalog_tokens=Spread.of(turn.catalog_tokens for turn in turns),
        verifier_bytes=Spread.of(turn.verifier_bytes for turn in turns),
        verifier_tokens=Spread.of(turn.verifier_tokens for turn in turns),
        window=_window_summary(window_tokens, windows, turns) if window_tokens else None,
    )


def _window_summary(room: int, windows: Sequence[WindowCost], turns: Sequence[TurnCost]) -> WindowSummary:
    unfolded = [tokens for window in windows for tokens in window.unfolded_tokens]
    folded = [tokens for window in windows for tokens in window.folded_tokens]
    return WindowSummary(
        tokens=room,
        requests=len(folded),
        folds=sum(window.folds for window in windows),
        unfolded_tokens=Spread.of(unfolded),
        folded_tokens=Spread.of(folded),
        unfolded_over=sum(tokens > room for tokens in unfolded),
        folded_over=sum(tokens > room for tokens in folded),
        verifier_over=sum((turn.verifier_tokens or 0) > room for turn in turns),
    )
