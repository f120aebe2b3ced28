"""A conversation's state."""

from goalkit.core import state
from goalkit.core.budget import LimitKind, Meter
from goalkit.core.catalog import CatalogEntry, StoredCatalog
from goalkit.core.checkpoint import ListedRecords, Stall
from goalkit.core.idleness import Activity
from goalkit.core.proposal import Attempt, Repetition
from goalkit.core.usage import GoalUsage
from goalkit.core.waiting import BackingOff, Waiting
from goalkit.stores.format.codecs import COUNT, FLAG, POSITIVE, SECONDS, TEXT, Array, Word
from goalkit.stores.format.tables import Choice, Field, Row, Table, many, optional
from goalkit.stores.format.v3.settings import BUDGET
from goalkit.stores.format.v3.values import (
    APPROVAL,
    CLAIM,
    CRITERION,
    FALSE,
    FINDING,
    OPEN_CALL,
    PAYER,
    PROOF_KIND,
    PROPOSAL,
    USAGE,
    WORKSPACE,
    ZERO,
)

_LIMIT_KIND = Word(LimitKind, "token_budget time_budget turn_budget cost_budget evidence_catalog quota")
_PAUSE_KIND = Word(
    state.PauseKind,
    "user idle turn_failures verifier_error awaiting_review awaiting_approval provider_limit provider_outage no_credit",
)

_ACTIVITY = Table(
    Activity,
    engaged=FALSE,
    results_digest=ZERO,
    prose_digest=ZERO,
    prose_bytes=ZERO,
    workspace=optional(WORKSPACE),
)
_WAITING = Table(Waiting, until=SECONDS, since=SECONDS)
_TURN_START = Table(state.TurnStart, id=TEXT, first_record=POSITIVE, overdrawn=many(_LIMIT_KIND))
_PENDING = Table(
    state.PendingRequests, proposal=optional(PROPOSAL), ready=FALSE, wait=optional(_WAITING), advice=optional(TEXT)
)
_FINISHED_TURN = Table(
    state.FinishedTurn,
    start=_TURN_START,
    worker=TEXT,
    touched_at=SECONDS,
    recorded=FLAG,
    idle=FLAG,
    wait=optional(_WAITING),
)
_LISTING = Table(ListedRecords, last=COUNT, kinds=Array(PROOF_KIND), truncated=FLAG)
_DEFERRED = Table(
    state.Deferred, turn=_FINISHED_TURN, proposal=PROPOSAL, retry=Field(FLAG, True), wait=optional(_WAITING)
)
_REVIEW = Table(state.Review, id=TEXT, proposal=PROPOSAL, question=TEXT)

_PHASE = Choice(
    ready=Table(state.Ready),
    waiting=_WAITING,
    backing_off=Table(BackingOff, until=SECONDS, since=SECONDS),
    running=Table(
        state.Running,
        start=_TURN_START,
        touched_at=SECONDS,
        activity=Field(_ACTIVITY, {}),
        last_non_prose_record=ZERO,
        pending=Field(_PENDING, {}),
        heard=ZERO,
    ),
    verifying=Table(state.Verifying, turn=_FINISHED_TURN, proposal=PROPOSAL, retry=FLAG),
    withdrawn=Table(state.Withdrawn, turn=_FINISHED_TURN),
    checkpointing=Table(state.Checkpointing, turn=_FINISHED_TURN, listing=_LISTING),
    deferred=_DEFERRED,
    paused=Table(state.Paused, kind=_PAUSE_KIND, deferred=optional(_DEFERRED)),
    in_review=Table(state.InReview, turn=_FINISHED_TURN, review=_REVIEW),
    awaiting_approval=Table(state.AwaitingApproval, turn=_FINISHED_TURN),
    blocked=Table(state.Blocked, blocker=PROPOSAL),
    limited=Table(state.Limited, kind=optional(_LIMIT_KIND)),
    complete=Table(state.Complete),
)

_REVISION = Table(
    state.Revision, goal_id=TEXT, number=POSITIVE, objective=TEXT, first_record=POSITIVE, criteria=many(CRITERION)
)
_GOAL_USAGE = Table(GoalUsage, agent=Field(USAGE, {}), verifier=Field(USAGE, {}), checkpointer=Field(USAGE, {}))
_METER = Table(
    Meter,
    grant=BUDGET,
    ceiling=BUDGET,
    usage=Field(_GOAL_USAGE, {}),
    turns=ZERO,
    seconds=SECONDS,
    active_since=optional(SECONDS),
    hand_offs=ZERO,
    unpriced_model=optional(TEXT),
)
_CATALOG_ENTRY = Row(CatalogEntry, ref=TEXT, provenance=TEXT, turn_id=TEXT, preview=TEXT, proof_kind=PROOF_KIND)
CATALOG = Table(StoredCatalog, floor=COUNT, claims=many(CLAIM), entries=many(_CATALOG_ENTRY))
_ATTEMPT = Table(Attempt, turn_id=TEXT, last_non_prose_record=COUNT)
_STREAKS = Table(
    state.Streaks,
    idle_turns=ZERO,
    unchanged_turns=ZERO,
    failures=ZERO,
    takeovers=ZERO,
    limit_wait_seconds=ZERO,
    outage_seconds=ZERO,
    back_offs=ZERO,
    stall=Field(Table(Stall, streak=ZERO, problem=optional(TEXT)), {}),
    repetition=Field(Table(Repetition, reason=Field(TEXT, ""), attempts=many(_ATTEMPT)), {}),
    recent=many(_ACTIVITY),
)
PROMPT_NOTES = Table(
    state.PromptNotes, feedback=optional(TEXT), unread=many(POSITIVE), edited=FALSE, resumed=FALSE, interrupted=FALSE
)

_GOAL = Table(
    state.GoalState,
    revision=_REVISION,
    phase=_PHASE,
    meter=_METER,
    catalog=CATALOG,
    streaks=Field(_STREAKS, {}),
    briefing=Field(PROMPT_NOTES, {}, "prompt_notes"),
    user_records=many(POSITIVE),
    reason=optional(TEXT),
    findings=many(FINDING),
    voided=many(Table(state.VoidedWork, worker=TEXT, payer=PAYER)),
    created_at=SECONDS,
    lease=optional(Table(state.Lease, holder=optional(TEXT))),
    approvals=many(APPROVAL),
)

STATE = Table(
    state.State,
    goal=optional(_GOAL),
    last_record=ZERO,
    last_claim=ZERO,
    version=ZERO,
    open_calls=many(OPEN_CALL),
    standing_record=ZERO,
    past_goals=ZERO,
    updated_at=SECONDS,
)
