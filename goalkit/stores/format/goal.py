"""What is stored for a goal: its state, its records, its journal, the goals before it, and its attachments."""

from attrs import frozen

from goalkit.core import RULES_VERSION
from goalkit.core.events import Event, Observe, SetStandingWords, Speak
from goalkit.core.evidence import Draft, searchable
from goalkit.core.goal import Status, status_of
from goalkit.core.hot import hot
from goalkit.core.limits import Limits
from goalkit.core.state import State
from goalkit.core.transition import Note
from goalkit.stores.format.codecs import COUNT, FLAG, POSITIVE, SECONDS, TEXT, Nullable, Word
from goalkit.stores.format.parts import document_of, log_of
from goalkit.stores.format.tables import Field, Table, optional
from goalkit.stores.format.v3.events import EVENT, NOTE
from goalkit.stores.format.v3.settings import LIMITS
from goalkit.stores.format.v3.state import STATE
from goalkit.stores.format.v3.values import RECORD


@hot
@frozen
class StoredGoal:
    """The state, how many journal entries led to it, and the version of the `rules` that made it."""

    state: State = State()
    entries: int = 0
    rules: int = RULES_VERSION


@hot
@frozen
class StepInput:
    """What `step` was given. Only the first step under new `rules` keeps its state, for the audit to start from.

    If it `is_redacted`, its texts were rewritten later, so it can no longer be replayed.
    """

    event: Event
    limits: Limits
    rules: int = RULES_VERSION
    state_before: State | None = None
    is_redacted: bool = False


@hot
@frozen
class StoredEntry:
    """One note of a transition. The first note also holds the transition's input, so that it can be replayed.

    For those who follow the journal, it has the newest record's number and the goal's status after the transition.
    A goal that stops is still active in all but the transition's last entry. Before format 3, neither was kept.
    """

    at: float
    note: Note
    input: StepInput | None = None
    last_record: int | None = None
    status: Status | None = Status.ACTIVE


@frozen
class Attachment:
    """A text that goalkit's own command line keeps with one goal."""

    goal_id: str
    text: str


def drafts_in(event: Event) -> tuple[Draft, ...]:
    """The event's evidence. It became the first records of its transition, and only those keep its text."""
    if isinstance(event, Observe):
        return event.drafts
    return (event.draft,) if isinstance(event, Speak | SetStandingWords) and event.draft else ()


def _status(stored: StoredGoal) -> str | None:
    return str(status_of(stored.state.goal)) if stored.state.goal else None


_INPUT = Table(
    StepInput,
    event=EVENT,
    limits=Field(LIMITS, {}),
    rules=Field(POSITIVE, 2),
    state_before=optional(STATE),
    is_redacted=Field(FLAG, False),
)
_STATUS = Field(Nullable(Word(Status, "active paused blocked usage_limited complete")), "active")
_ENTRY = Table(StoredEntry, at=SECONDS, note=NOTE, input=optional(_INPUT), last_record=optional(COUNT), status=_STATUS)
_ATTACHMENT = Table(Attachment, goal_id=TEXT, text=TEXT)

GOAL = document_of(
    "goal",
    Table(StoredGoal, state=STATE, entries=COUNT, rules=POSITIVE),
    label=_status,
    changed_at=lambda stored: stored.state.updated_at,
)
RECORDS = log_of("records", RECORD, searchable)
JOURNAL = log_of("journal", _ENTRY)
PAST_GOALS = log_of("past_goals", STATE)
ATTACHMENTS = {
    name: document_of(f"attached_{name}", _ATTACHMENT)
    for name in ("guard", "session", "warnings", "hook", "baseline", "progress", "proof", "trace")
}
