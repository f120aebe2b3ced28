"""Everything that can happen to a conversation. `at` is the time, in seconds since the epoch."""

from typing import TypeAlias

from goalkit.core.approvals import Approval
from goalkit.core.budget import Budget
from goalkit.core.catalog import Claim
from goalkit.core.criteria import Criterion
from goalkit.core.evidence import Draft
from goalkit.core.frozen import frozen
from goalkit.core.hot import hot
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.observations import ToolCalled
from goalkit.core.pairing import OpenCall
from goalkit.core.proposal import Citation, Proposal
from goalkit.core.shown import Shown
from goalkit.core.usage import Payer, Tokens, Usage, as_usage
from goalkit.core.verification import Verdict
from goalkit.core.waiting import Trouble

# From the user. `expect`, if given, is the goal's version as the user last saw it. `by` names the user.


@frozen
class Create:
    """If it `follows_complete`, it may also take the place of a goal that is complete."""

    at: float
    goal_id: str
    objective: str
    budget: Budget
    criteria: tuple[Criterion, ...] = ()
    by: str | None = None
    follows_complete: bool = False


@frozen
class Replace:
    at: float
    goal_id: str
    objective: str
    budget: Budget
    expect: int | None = None
    criteria: tuple[Criterion, ...] = ()
    by: str | None = None


@frozen
class Edit:
    """The objective or the criteria stay as they are if they are None."""

    at: float
    objective: str | None
    expect: int | None = None
    criteria: tuple[Criterion, ...] | None = None
    by: str | None = None


@frozen
class Pause:
    at: float
    reason: str | None = None
    expect: int | None = None
    by: str | None = None


@frozen
class Resume:
    at: float
    budget: Budget | None = None
    expect: int | None = None
    by: str | None = None


@frozen
class SetBudget:
    at: float
    budget: Budget
    expect: int | None = None
    by: str | None = None


@frozen
class Clear:
    at: float
    expect: int | None = None
    by: str | None = None


@frozen
class Wake:
    at: float
    expect: int | None = None
    by: str | None = None


@frozen
class Speak:
    """The user's words, from outside any turn. There is no draft if they are not evidence."""

    at: float
    draft: Draft | None
    by: str | None = None


@frozen
class SetStandingWords:
    """The user's words for every goal of the conversation from now on. With no draft, there are none."""

    at: float
    draft: Draft | None
    by: str | None = None


@frozen
class Decide:
    """A person's answer to a review, or to a tool call that awaits approval."""

    at: float
    review_id: str
    accepted: bool
    reason: str
    by: str | None = None


@frozen
class Redacted:
    """The conversation's stored texts were rewritten."""

    at: float


# From a worker, and from the agent in its turn.


@hot
@frozen
class Begin:
    """`worker` is a new id. `takeover` is true, or the id of the one turn that may be taken over.

    A turn that has been silent for `takeover_after` seconds may be taken over too. `waited_until` is the end of a
    wait that this worker has sat out by a clock that cannot be set back. A worker that will send heartbeats names
    its process as the `holder`. `over_quota` is the host's reason to allow no new turn.
    """

    at: float
    worker: str
    takeover: bool | str = False
    takeover_after: float | None = None
    waited_until: float | None = None
    holder: str | None = None
    over_quota: str | None = None


@frozen
class Heartbeat:
    """The worker is alive, in its turn or at its verdict or checkpoint."""

    at: float
    worker: str


@frozen
class Release:
    """The worker is shutting down, so any other may take its turn over at once."""

    at: float
    worker: str


@hot
@frozen
class Observe:
    """New evidence, with the calls that it `opened` and the places of the open calls that it `closed`.

    The `calls` are those opened, with their arguments. They are only for the journal, where their results find them.
    """

    at: float
    turn_id: str
    drafts: tuple[Draft, ...]
    calls: tuple[ToolCalled, ...] = ()
    opened: tuple[OpenCall, ...] = ()
    closed: tuple[int, ...] = ()
    tokens: Tokens = 0


@frozen
class Hear:
    """The agent is being given the user's messages, which are the records with these `numbers`."""

    at: float
    turn_id: str
    numbers: tuple[int, ...]


@frozen
class AskApproval:
    """The agent wants to make a `call` that needs a person's approval."""

    at: float
    turn_id: str
    call: Approval


@frozen
class ReportWorkspace:
    at: float
    turn_id: str
    workspace: WorkspaceFingerprints


@hot
@frozen
class Spend:
    at: float
    turn_id: str
    tokens: Tokens


@frozen
class SpendLate:
    """Tokens that were billed to a worker, though a command or a takeover has voided its work."""

    at: float
    worker: str
    payer: Payer
    tokens: Tokens


@hot
@frozen
class Propose:
    """`citations` is empty at first, and then the answer to a `LookUp`. A host may propose on its agent's behalf."""

    at: float
    turn_id: str
    proposal: Proposal
    citations: tuple[Citation, ...] = ()
    by_host: bool = False


@frozen
class Wait:
    at: float
    turn_id: str
    seconds: int
    reason: str


@frozen
class Advise:
    """The host has something for the next prompt, such as the output of a failed check."""

    at: float
    turn_id: str
    text: str


@hot
@frozen
class Finish:
    at: float
    turn_id: str
    tokens: Tokens = 0


@frozen
class Fail:
    """`retry_after` is the wait that the provider asked for, in seconds. With no `trouble`, it means a usage limit."""

    at: float
    turn_id: str
    reason: str
    retry_after: float | None = None
    trouble: Trouble | None = None


# The results of effects.


@frozen
class Judged:
    """`shown` is only for the journal."""

    at: float
    worker: str
    verdict: Verdict
    shown: Shown | None = None


@frozen
class VerifierFailed:
    at: float
    worker: str
    cause: str
    tokens: Tokens = 0
    retry_after: float | None = None
    trouble: Trouble | None = None


@hot
@frozen
class Checkpointed:
    """If the claims were too large to store, there are none, and `problem` says how."""

    at: float
    worker: str
    claims: tuple[Claim, ...]
    tokens: Tokens = 0
    problem: str | None = None


@frozen
class CheckpointerFailed:
    at: float
    worker: str
    cause: str
    tokens: Tokens = 0


UserCommand: TypeAlias = Replace | Edit | Pause | Resume | SetBudget | Clear | Wake
UserEvent: TypeAlias = Create | UserCommand | Speak | SetStandingWords | Decide
TurnEvent: TypeAlias = Observe | Hear | AskApproval | ReportWorkspace | Spend | Propose | Wait | Advise | Finish | Fail
Report: TypeAlias = Judged | VerifierFailed | Checkpointed | CheckpointerFailed
Event: TypeAlias = UserEvent | Redacted | Begin | Heartbeat | Release | SpendLate | TurnEvent | Report
_WithTokens: TypeAlias = Observe | Spend | SpendLate | Finish | Report


def usage_in(event: Event) -> Usage | None:
    """The tokens that the event charges to the goal, if any."""
    if isinstance(event, Judged):
        return event.verdict.usage or None
    if isinstance(event, _WithTokens) and event.tokens:
        return as_usage(event.tokens)
    return None


def author_of(event: Event) -> str | None:
    return event.by if isinstance(event, UserEvent) else None


def late_spend_of(event: Spend | Finish | Report) -> SpendLate | None:
    """What to report after `event` was refused as stale, so that its tokens count all the same."""
    if (usage := usage_in(event)) is None:
        return None
    if isinstance(event, Spend | Finish):
        return SpendLate(event.at, event.turn_id, Payer.AGENT, usage)
    return SpendLate(event.at, event.worker, payer_of(event), usage)


def payer_of(report: Report) -> Payer:
    return Payer.VERIFIER if isinstance(report, Judged | VerifierFailed) else Payer.CHECKPOINTER
