"""The state of format 1, read into today's records. What it did not keep is filled in by the upgrade."""

import sys

from goalkit.core import state
from goalkit.core.budget import Budget, LimitKind, Meter
from goalkit.core.checkpoint import ListedRecords, Stall
from goalkit.core.idleness import Activity
from goalkit.core.proposal import Attempt, Repetition
from goalkit.core.usage import GoalUsage, usage_or_zero
from goalkit.core.waiting import Waiting
from goalkit.stores.format.codecs import (
    COUNT,
    FLAG,
    POSITIVE,
    SECONDS,
    TEXT,
    Array,
    Converted,
    Nullable,
    Number,
    Scalar,
    Word,
)
from goalkit.stores.format.goal import StoredGoal
from goalkit.stores.format.tables import Choice, Field, Table, UncheckedTable, many, optional
from goalkit.stores.format.v3.state import CATALOG, PROMPT_NOTES
from goalkit.stores.format.v3.values import FALSE, PROOF_KIND, PROPOSAL, ZERO

# Format 1 stored whatever a verifier's error gave as its cost, and added that to the total. NaN became null.
UNCHECKED_COUNT = Scalar("a number", int, float, bool, type(None))
_USAGE = Converted(UNCHECKED_COUNT, lambda tokens: GoalUsage(agent=usage_or_zero(tokens)))


# It also stored budgets that no float can hold, and then could not read them. They mean no limit.
def _budget_field(amount: Number, default: int | None) -> Field:
    return Field(Nullable(Converted(amount, lambda given: given if given <= sys.float_info.max else None)), default)


BUDGET = UncheckedTable(
    Budget,
    {"usd": None},
    tokens=_budget_field(POSITIVE, 30_000_000),
    turns=_budget_field(POSITIVE, 100),
    seconds=_budget_field(Number("a number above 0", float, int, least=5e-324), None),
)


_LIMIT_KIND = Word(LimitKind, "token_budget time_budget turn_budget evidence_catalog")
_PAUSE_KIND = Word(state.PauseKind, "user idle turn_failures verifier_error")
_WAKE_AT = optional(Converted(SECONDS, lambda until: Waiting(until, 0.0)), "wait")

_ACTIVITY = Table(
    Activity, {"workspace": None}, engaged=FALSE, results_digest=ZERO, prose_digest=ZERO, prose_bytes=ZERO
)
_TURN_START = Table(state.TurnStart, id=TEXT, first_record=POSITIVE, overdrawn=Array(_LIMIT_KIND))
_PENDING = Table(
    state.PendingRequests, proposal=optional(PROPOSAL), ready=FALSE, wake_at=_WAKE_AT, advice=optional(TEXT)
)
_FINISHED_TURN = Table(
    state.FinishedTurn,
    permit=Field(_TURN_START, attribute="start"),
    worker=TEXT,
    touched_at=SECONDS,
    recorded=FLAG,
    idle=FLAG,
    wake_at=_WAKE_AT,
)
_LISTING = Table(ListedRecords, last=COUNT, kinds=Array(PROOF_KIND), truncated=FLAG)
_DEFERRED = Table(state.Deferred, turn=_FINISHED_TURN, proposal=PROPOSAL)

_PHASE = Choice(
    Ready=Table(state.Ready),
    Waiting=Table(Waiting, {"since": 0.0}, until=SECONDS),
    Running=Table(
        state.Running,
        permit=Field(_TURN_START, attribute="start"),
        touched_at=SECONDS,
        activity=_ACTIVITY,
        witness=Field(COUNT, 0, "last_non_prose_record"),
        asks=Field(_PENDING, {}, "pending"),
    ),
    Verifying=Table(state.Verifying, turn=_FINISHED_TURN, proposal=PROPOSAL, retry=FLAG),
    Withdrawn=Table(state.Withdrawn, turn=_FINISHED_TURN),
    Checkpointing=Table(state.Checkpointing, turn=_FINISHED_TURN, listing=_LISTING),
    Deferred=_DEFERRED,
    Paused=Table(state.Paused, kind=_PAUSE_KIND, deferred=optional(_DEFERRED)),
    Blocked=Table(state.Blocked, blocker=PROPOSAL),
    Limited=Table(state.Limited, kind=Nullable(_LIMIT_KIND)),
    Complete=Table(state.Complete),
)

_REVISION = Table(
    state.Revision,
    {"criteria": ()},
    id=Field(TEXT, attribute="goal_id"),
    revision=Field(POSITIVE, attribute="number"),
    objective=TEXT,
    first_record=POSITIVE,
)
_METER = Table(
    Meter,
    grant=BUDGET,
    ceiling=BUDGET,
    tokens=Field(_USAGE, 0, "usage"),
    turns=ZERO,
    seconds=Field(SECONDS, 0.0),
    active_since=optional(SECONDS),
)
_ATTEMPT = Table(Attempt, turn_id=TEXT, witness=Field(COUNT, attribute="last_non_prose_record"))
_STREAKS = Table(
    state.Streaks,
    {"unchanged_turns": 0, "limit_wait_seconds": 0},
    idle_turns=ZERO,
    failures=ZERO,
    takeovers=ZERO,
    stall=Field(Table(Stall, streak=ZERO, problem=optional(TEXT)), {}),
    repetition=Field(Table(Repetition, reason=Field(TEXT, ""), attempts=many(_ATTEMPT)), {}),
    previous=Field(Converted(_ACTIVITY, lambda previous: (previous,)), {}, "recent"),
)

_GOAL = Table(
    state.GoalState,
    {"findings": (), "voided": (), "created_at": 0.0},
    charter=Field(_REVISION, attribute="revision"),
    phase=_PHASE,
    meter=_METER,
    window=Field(CATALOG, attribute="catalog"),
    streaks=Field(_STREAKS, {}),
    briefing=Field(PROMPT_NOTES, {}, "prompt_notes"),
    user_records=many(POSITIVE),
    reason=optional(TEXT),
)
_STATE = Table(
    state.State,
    {"open_calls": (), "standing_record": 0, "past_goals": 0, "updated_at": 0.0},
    pursuit=optional(_GOAL, "goal"),
    last_record=ZERO,
    last_claim=ZERO,
    version=ZERO,
)

STORED_GOAL = Table(StoredGoal, {"rules": 1}, state=Field(_STATE, {}), entries=ZERO)
