"""What `step` answers when it does not refuse."""

from enum import StrEnum
from typing import TypeAlias

from attrs import field

from goalkit.core.approvals import Approval
from goalkit.core.catalog import Claim
from goalkit.core.evidence import Record
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve, hot
from goalkit.core.state import GoalState, State
from goalkit.core.usage import Usage
from goalkit.core.verification import Case


class Cause(StrEnum):
    """Why the journal has an entry."""

    CREATE = "create"
    REPLACE = "replace"
    EDIT = "edit"
    PAUSE = "pause"
    RESUME = "resume"
    CLEAR = "clear"
    WAKE = "wake"
    BUDGET = "budget"
    USER_MESSAGE = "user_message"
    STANDING_WORDS = "standing_words"
    REDACTED = "redacted"

    TURN_STARTED = "turn_started"
    TAKEOVER = "takeover"
    HEARTBEAT = "heartbeat"
    RELEASE = "release"
    EVIDENCE = "evidence"
    LATE_RESULT = "late_result"
    USER_HEARD = "user_heard"
    WORKSPACE = "workspace"
    SPEND = "spend"
    PROPOSAL = "proposal"
    PROPOSAL_WITHDRAWN = "proposal_withdrawn"
    WAIT = "wait"
    ADVICE = "advice"
    TURN_FAILED = "turn_failed"
    LIMIT_WAIT = "limit_wait"
    TURN_FINISHED = "turn_finished"

    VERIFIER_RETRY = "verifier_retry"
    VERIFIER_ACCEPT = "verifier_accept"
    VERIFIER_REJECT = "verifier_reject"
    VERIFIER_ERROR = "verifier_error"
    VERDICT_IGNORED = "verdict_ignored"
    REVIEW_REQUESTED = "review_requested"
    REVIEW_ACCEPT = "review_accept"
    REVIEW_REJECT = "review_reject"
    APPROVAL_REQUESTED = "approval_requested"
    APPROVAL_GIVEN = "approval_given"
    APPROVAL_REFUSED = "approval_refused"
    APPROVAL_USED = "approval_used"
    CHECKPOINT = "checkpoint"
    CHECKPOINT_FAILED = "checkpoint_failed"

    COMPLETE = "complete"
    BLOCKED = "blocked"
    USAGE_LIMITED = "usage_limited"
    PAUSED = "paused"


@hot
@frozen
class Note:
    """One line for the journal."""

    cause: Cause
    detail: str = ""


@frozen
class JournalEntry:
    """A note as a host reads it back. `seq` counts from 1; `detail` is for people.

    `usage` is what the entry charged to its goal, and `by` is whom the host named as the command's author.
    """

    seq: int
    at: float
    cause: Cause
    detail: str
    usage: Usage | None = field(default=None, kw_only=True)
    by: str | None = field(default=None, kw_only=True)


@frozen
class LookUp:
    """Read these records, and send the same `Propose` again with their citations."""

    numbers: tuple[int, ...]


@frozen
class Verify:
    """Have the case judged, and report `Judged` or `VerifierFailed`."""

    worker: str
    case: Case


@frozen
class Checkpoint:
    """Have these records compressed, and report `Checkpointed` or `CheckpointerFailed`."""

    worker: str
    objective: str
    claims: tuple[Claim, ...]
    numbers: range
    feedback: str | None


# An `Approval` is the answer to `AskApproval`: make the call only if it is approved.
Effect: TypeAlias = LookUp | Verify | Checkpoint | Approval


@hot
@frozen
class Transition:
    """Commit `state`, `notes` and `records` together, then perform `effect`. With no notes, nothing changed.

    `past_goal`, which is committed too, is the last state of a goal that this transition replaced or cleared.
    """

    state: State
    notes: tuple[Note, ...] = ()
    records: tuple[Record, ...] = ()
    effect: Effect | None = None
    past_goal: State | None = None

    def after(self, *notes: Note, records: tuple[Record, ...] = ()) -> "Transition":
        """This transition, with what led up to it."""
        return evolve(self, notes=notes + self.notes, records=records + self.records)


def move(state: State, goal: GoalState | None, *notes: Note, effect: Effect | None = None) -> Transition:
    """The transition to `state` with another goal."""
    return Transition(evolve(state, goal=goal), notes, (), effect)
