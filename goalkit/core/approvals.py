"""Tool calls that need a person's approval. An approval lets one call run once, with the arguments that were shown."""

from collections.abc import Iterable, Sequence
from enum import StrEnum

from attrs import field

from goalkit.core.evidence import Draft, in_one_spelling
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.pairing import NO_RESULT
from goalkit_ext.kernels import utf8_size

UNKNOWN_OUTCOME = (
    "An approved call like this one was started, and its outcome is unknown. Check whether it took effect."
)
_NOT_IN_A_HAND_OFF = "The budget is spent, so this call cannot run. Report what remains to be done."


class ApprovalStatus(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REFUSED = "refused"
    UNKNOWN = "unknown"  # the call was started, and has no result


@frozen
class Approval:
    """A tool call that needs a person's yes. `reason` is the person's, or says why the call may not run.

    The `arguments` are redacted like any text, so a call is recognised by the `digest` of its exact tool and arguments.
    """

    id: str
    tool: str
    arguments: str
    call_id: str | None = None
    status: ApprovalStatus = ApprovalStatus.PENDING
    reason: str = ""
    digest: str = field(default="", repr=False)
    started_in_turn: str | None = field(default=None, repr=False)


Approvals = tuple[Approval, ...]


def with_status(approvals: Iterable[Approval], status: ApprovalStatus) -> Approvals:
    return tuple([each for each in approvals if each.status is status])


def ask(
    approvals: Approvals, call: Approval, turn_id: str, is_hand_off: bool, limits: Limits
) -> tuple[Approval, Approvals]:
    """The answer to a call, and the approvals after it. If the answer is `approved`, that approval is now used up."""
    if is_hand_off:
        return evolve(call, status=ApprovalStatus.REFUSED, reason=_NOT_IN_A_HAND_OFF), approvals
    same = [each for each in approvals if each.digest == call.digest]
    started = with_status(same, ApprovalStatus.UNKNOWN)
    if replayed := [each for each in started if each.call_id is not None and each.call_id == call.call_id]:
        return evolve(replayed[0], reason=UNKNOWN_OUTCOME), approvals
    if approved := with_status(same, ApprovalStatus.APPROVED):
        used = evolve(approved[0], status=ApprovalStatus.UNKNOWN, call_id=call.call_id, started_in_turn=turn_id)
        return approved[0], updated(approvals, used)
    asked = [each for each in with_status(same, ApprovalStatus.PENDING) if each.call_id == call.call_id]
    if known := (*with_status(same, ApprovalStatus.REFUSED), *asked):
        return known[0], approvals
    if problem := _size_problem(approvals, call, limits):
        return evolve(call, status=ApprovalStatus.REFUSED, reason=problem), approvals
    pending = evolve(call, reason=UNKNOWN_OUTCOME if started else "")
    return pending, (*approvals, pending)


def updated(approvals: Approvals, changed: Approval) -> Approvals:
    return tuple([changed if each.id == changed.id else each for each in approvals])


def after_results(approvals: Approvals, drafts: Sequence[Draft], turn_id: str) -> Approvals:
    """A started call is done with once its turn records a result of that tool, with the same arguments or with none."""
    left = [*approvals]
    for draft in drafts:
        if draft.content == NO_RESULT:
            continue
        for each in left:
            if (each.started_in_turn, each.tool) == (turn_id, draft.tool) and (
                draft.arguments is None or in_one_spelling(draft.arguments) == in_one_spelling(each.arguments)
            ):
                left.remove(each)
                break
    return tuple(left)


def after_turn(approvals: Approvals, turn_id: str, is_hand_off: bool) -> Approvals:
    """What outlasts a finished turn. Its prompt has told the agent of the refusals and the earlier unknown outcomes.

    An approval that the agent did not use lapses, unless the turn was a hand-off or had to stop for another one.
    """
    keeps_unused = is_hand_off or bool(with_status(approvals, ApprovalStatus.PENDING))
    return tuple(
        each
        for each in approvals
        if each.status is ApprovalStatus.PENDING
        or each.started_in_turn == turn_id
        or (each.status is ApprovalStatus.APPROVED and keeps_unused)
    )


def _size_problem(approvals: Approvals, call: Approval, limits: Limits) -> str | None:
    """A person must see the arguments whole, so they are never cut."""
    if len(approvals) >= limits.approvals:
        return f"At most {limits.approvals} calls can await approval at a time. Make this one in a later turn."
    if sum(utf8_size(each.arguments) for each in (*approvals, call)) > limits.approval_bytes:
        return (
            f"Calls that await approval may have {limits.approval_bytes} bytes of arguments in all. Use smaller ones."
        )
    return None
