"""What travels through Temporal. These are dataclasses, because its default converter takes no attrs records.

Running workflows replay their histories through later releases, so the name of an activity or a field can never
change, and a new field needs a default.
"""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from goalkit.core.goal import Status

LOOK, TAKE_TURN, APPLY_COMMAND = "goalkit.look", "goalkit.take_turn", "goalkit.obey"
STOP_MEMO = "goalkit.last_stop"
TURN_IS_ALIVE = "turn_is_alive"
# The type of the failure with which the workflow refuses an update that it could take a moment later.
BUSY = "WorkflowBusy"


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Where a goal stands. The rest is in the store alone: even a reason can quote evidence.

    `status` is None if there is no goal. `decide` takes the id of the review or of an approval that the goal awaits.
    """

    status: Status | None
    version: int
    turn_count: int
    review_id: str | None = None
    approval_ids: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class WorkflowSettings:
    """The workflow's argument."""

    key: str
    poll_seconds: float
    heartbeat_seconds: float
    turn_seconds: float
    retry_seconds: float
    # A worker replays a run's whole history to pick it up, so a run ends well before the server would ask.
    history_events: int = 1000
    # How long an earlier run has spent between failed tries.
    retried_seconds: float = 0
    # When a turn that an earlier run began was last known to be alive.
    turn_alive_at: float = 0


@dataclass(frozen=True, kw_only=True)
class Look:
    """The store as a worker saw it, `at` a time by its own clock, when the journal had so many `entries`."""

    standing: Standing
    at: float
    entries: int
    open_turn: str | None
    rest_seconds: float
    # How long the open turn's worker may yet be silent before it is taken for dead.
    lease_seconds: float = 0


@dataclass(frozen=True, kw_only=True)
class TurnAttempt:
    """One try at a turn. It may take over the turn named in `takeover`, and no other."""

    key: str
    takeover: str | None
    turn_seconds: float


class Verb(StrEnum):
    PAUSE = "pause"
    RESUME = "resume"
    EDIT = "edit"
    WAKE = "wake"
    RECORD_USER = "record_user"
    DECIDE = "decide"


@dataclass(frozen=True, kw_only=True)
class UpdateArguments:
    """An update's argument. `text` is the reason, the objective or the user's words."""

    text: str | None = None
    budget: dict[str, Any] | None = None
    expect: int | None = None
    criteria: dict[str, str] | None = None
    by: str | None = None
    review_id: str | None = None
    accepted: bool | None = None
    # The converter drops a field that it does not know, and these are the names that `Runtime` has for `text`.
    reason: str | None = None
    objective: str | None = None


@dataclass(frozen=True, kw_only=True)
class GoalUpdate:
    """An update on its way to the store. Every retry bears the same date, and lands after the same entry."""

    key: str
    verb: Verb
    arguments: UpdateArguments
    at: float
    after_entry: int
