"""A conversation's state. It is bounded: records live in the store, and the state holds their numbers.

A phase carries exactly the data that exists in it, so leaving the phase drops the data. The larger records take
keywords only and are changed with `evolve`, so that no code can reset a field by leaving it out.
"""

from enum import StrEnum
from typing import TypeAlias

from goalkit.core.approvals import Approval
from goalkit.core.budget import LimitKind, Meter
from goalkit.core.catalog import StoredCatalog
from goalkit.core.checkpoint import ListedRecords, Stall
from goalkit.core.criteria import Criterion, Finding
from goalkit.core.frozen import frozen
from goalkit.core.hot import hot
from goalkit.core.idleness import Activity
from goalkit.core.pairing import OpenCall
from goalkit.core.proposal import Proposal, Repetition
from goalkit.core.usage import Payer
from goalkit.core.waiting import BackingOff, Waiting


class PauseKind(StrEnum):
    USER = "user"
    IDLE = "idle"
    TURN_FAILURES = "turn_failures"
    VERIFIER_ERROR = "verifier_error"
    AWAITING_REVIEW = "awaiting_review"
    AWAITING_APPROVAL = "awaiting_approval"
    PROVIDER_LIMIT = "provider_limit"
    PROVIDER_OUTAGE = "provider_outage"
    NO_CREDIT = "no_credit"


@hot
@frozen
class TurnStart:
    """What is fixed when a turn begins. If a budget is `overdrawn` by then, it is the hand-off turn."""

    id: str
    first_record: int
    overdrawn: tuple[LimitKind, ...]


@hot
@frozen
class PendingRequests:
    """What the running turn wants done at its end. A proposal that is not `ready` only counts a repetition."""

    proposal: Proposal | None = None
    ready: bool = False
    wait: Waiting | None = None
    advice: str | None = None


@hot
@frozen
class FinishedTurn:
    """A finished turn whose ending is still being worked out. Only `worker` may report on it."""

    start: TurnStart
    worker: str
    touched_at: float
    recorded: bool
    idle: bool
    wait: Waiting | None


@frozen
class Review:
    """A proposal that awaits a person's decision, and the question that the verifier put."""

    id: str
    proposal: Proposal
    question: str


@frozen
class Ready:
    """Active, and between turns."""


@hot
@frozen
class Running:
    """The agent is at work. `last_non_prose_record` is 0 until the turn has such a record.

    `heard` numbers the newest of the user's messages that the agent was given after its prompt.
    """

    start: TurnStart
    touched_at: float
    activity: Activity
    last_non_prose_record: int = 0
    pending: PendingRequests = PendingRequests()
    heard: int = 0


@hot
@frozen
class Verifying:
    """The verifier is at work; for the second time, if it is a `retry`."""

    turn: FinishedTurn
    proposal: Proposal
    retry: bool


@frozen
class Withdrawn:
    """The verifier is at work, but the user has spoken since, so its verdict will not count."""

    turn: FinishedTurn


@hot
@frozen
class Checkpointing:
    """The checkpointer is at work."""

    turn: FinishedTurn
    listing: ListedRecords


@frozen
class Deferred:
    """Active, with a proposal on which the verifier gave no verdict. It is judged before any turn begins.

    If the verifier failed, that is a `retry`. If its provider was in trouble, the `wait` comes first.
    """

    turn: FinishedTurn
    proposal: Proposal
    retry: bool = True
    wait: Waiting | None = None


@frozen
class Paused:
    """Stopped until the user resumes it."""

    kind: PauseKind
    deferred: Deferred | None = None


@frozen
class InReview:
    """Stopped until a person decides on the proposal, or the user withdraws it."""

    turn: FinishedTurn
    review: Review


@frozen
class AwaitingApproval:
    """Stopped until a person has decided on each tool call that the turn asked about."""

    turn: FinishedTurn


@frozen
class Blocked:
    """Stopped by a blocker that the verifier accepted."""

    blocker: Proposal


@frozen
class Limited:
    """Stopped by a limit. An edit clears its `kind`."""

    kind: LimitKind | None


@frozen
class Complete:
    """The verifier, or the person that it asked, accepted a completion."""


Closing: TypeAlias = Verifying | Withdrawn | Checkpointing
Stopped: TypeAlias = Paused | InReview | AwaitingApproval | Blocked | Limited | Complete
Phase: TypeAlias = Ready | Waiting | BackingOff | Running | Closing | Deferred | Stopped


@frozen
class Revision:
    """What the user asks for. Records from number `first_record` on belong to this revision."""

    goal_id: str
    number: int
    objective: str
    first_record: int
    criteria: tuple[Criterion, ...] = ()


@hot
@frozen(kw_only=True)
class Streaks:
    """What has happened several times in a row. `recent` is what the last few turns did, oldest first."""

    idle_turns: int = 0
    unchanged_turns: int = 0
    failures: int = 0
    takeovers: int = 0
    limit_wait_seconds: int = 0
    outage_seconds: int = 0
    back_offs: int = 0
    stall: Stall = Stall()
    repetition: Repetition = Repetition()
    recent: tuple[Activity, ...] = ()


@hot
@frozen
class PromptNotes:
    """What each prompt must say until a turn finishes. `unread` numbers the user's messages."""

    feedback: str | None = None
    unread: tuple[int, ...] = ()
    edited: bool = False
    resumed: bool = False
    interrupted: bool = False


@frozen
class VoidedWork:
    """Work that a command or a takeover voided. Its worker may still be billed for it."""

    worker: str
    payer: Payer


@hot
@frozen
class Lease:
    """The worker of the open turn sends heartbeats. `holder` names its process, or is None if it gave the turn up."""

    holder: str | None


@hot
@frozen(kw_only=True)
class GoalState:
    """One goal. `user_records` numbers the user's newest messages, across revisions."""

    revision: Revision
    phase: Phase
    meter: Meter
    catalog: StoredCatalog
    streaks: Streaks = Streaks()
    prompt_notes: PromptNotes = PromptNotes()
    user_records: tuple[int, ...] = ()
    reason: str | None = None
    findings: tuple[Finding, ...] = ()
    voided: tuple[VoidedWork, ...] = ()
    created_at: float = 0.0
    lease: Lease | None = None
    approvals: tuple[Approval, ...] = ()


@hot
@frozen
class State:
    """A conversation. Its counters outlive its goals, so that no ref and no version is ever used twice.

    `standing_record` numbers the user's standing words, or is 0. `past_goals` counts those replaced or cleared.
    """

    goal: GoalState | None = None
    last_record: int = 0
    last_claim: int = 0
    version: int = 0
    open_calls: tuple[OpenCall, ...] = ()
    standing_record: int = 0
    past_goals: int = 0
    updated_at: float = 0.0


def citable(state: State, goal: GoalState) -> range:
    """The numbers of this revision's records."""
    return range(goal.revision.first_record, state.last_record + 1)


def unheard(goal: GoalState, turn: Running) -> tuple[int, ...]:
    """The user's messages that came too late for this turn's prompt, and that the agent was not given since."""
    return tuple(
        [number for number in goal.prompt_notes.unread if number >= turn.start.first_record and number > turn.heard]
    )
