"""What happens in a running turn, until it finishes or fails."""

from typing import assert_never

from goalkit.core import approvals, endings, workers
from goalkit.core.approvals import ApprovalStatus
from goalkit.core.budget import charge
from goalkit.core.events import (
    Advise,
    AskApproval,
    Fail,
    Finish,
    Hear,
    Observe,
    Propose,
    ReportWorkspace,
    Spend,
    TurnEvent,
    Wait,
)
from goalkit.core.evidence import DELIVERED_OUTPUT, USER_INPUT, number_of
from goalkit.core.goal import pending_approvals
from goalkit.core.hot import evolve
from goalkit.core.idleness import absorb
from goalkit.core.limits import Limits
from goalkit.core.pairing import after_batch
from goalkit.core.proposal import (
    BlockerKind,
    check_coverage,
    check_immediate,
    check_known,
    default_refs,
    earlier_attempts,
    is_ready,
    tidy,
)
from goalkit.core.recording import admit, own_fact
from goalkit.core.refusal import Refusal
from goalkit.core.review import carry_on
from goalkit.core.state import (
    Complete,
    GoalState,
    InReview,
    PendingRequests,
    Running,
    State,
    Verifying,
    VoidedWork,
    Withdrawn,
    citable,
    unheard,
)
from goalkit.core.text import clip
from goalkit.core.transition import Cause, LookUp, Note, Transition, move
from goalkit.core.usage import Payer, as_usage
from goalkit.core.user_words import on_user_message
from goalkit.core.waiting import Waiting

UNHEARD = Refusal(
    "unread_user_message",
    "Nothing was proposed, because the user has spoken since your prompt. Act on the user's words, then propose again "
    "if that is still right.",
)
_LATE_NOTICE = own_fact(
    "The result above came after its turn was cut short. It may be older than the records before it."
)
_EVIDENCE = Cause.EVIDENCE  # Python 3.11 is slow to find a member through its class


def apply_turn_event(
    state: State, goal: GoalState, turn: Running, event: TurnEvent, limits: Limits
) -> Transition | Refusal:
    if isinstance(event, Observe):
        return _observe(state, goal, turn, event, limits)
    turn = evolve(turn, touched_at=event.at)
    match event:
        case Finish():
            return endings.finish_turn(state, goal, turn, event, limits)
        case Spend(tokens=tokens):
            spent = evolve(goal, phase=turn, meter=charge(goal.meter, Payer.AGENT, tokens))
            return move(state, spent, Note(Cause.SPEND, str(as_usage(tokens).total_tokens)))
        case Hear(numbers=numbers):
            if not numbers or numbers != unheard(goal, turn)[: len(numbers)]:
                return Refusal("already_heard", "The agent was given some of those words already. Ask for new ones.")
            return move(state, evolve(goal, phase=evolve(turn, heard=numbers[-1])), Note(Cause.USER_HEARD))
        case AskApproval():
            return _ask_approval(state, goal, turn, event, limits)
        case Propose():
            return _propose(state, goal, turn, event, limits)
        case Wait():
            return _wait(state, goal, turn, event, limits)
        case Advise(text=text):
            pending = evolve(turn.pending, advice=clip(text, limits.stored_reason_bytes))
            return move(state, evolve(goal, phase=evolve(turn, pending=pending)), Note(Cause.ADVICE))
        case ReportWorkspace(workspace=workspace):
            activity = evolve(turn.activity, workspace=workspace)
            return move(state, evolve(goal, phase=evolve(turn, activity=activity)), Note(Cause.WORKSPACE))
        case Fail():
            return workers.fail(state, goal, turn, event, limits)
        case _:
            assert_never(event)


def observe_late(state: State, goal: GoalState, event: Observe, limits: Limits) -> Transition | None:
    """Keep the results of calls that a voided turn had recorded: they happened, and must not be asked for again.

    None for any other evidence. A verdict in flight or a review has not seen them, so its proposal is withdrawn.
    A deferred proposal stands, because the verifier will be given its case anew.
    """
    calls, phase = state.open_calls, goal.phase
    if (
        VoidedWork(event.turn_id, Payer.AGENT) not in goal.voided
        or isinstance(phase, Complete)
        or not 0 < len(event.drafts) <= len(event.closed)
        or any(place >= len(calls) or calls[place].turn_id != event.turn_id for place in event.closed)
    ):
        return None
    state = evolve(state, open_calls=after_batch(calls, event.closed, (), limits.open_calls))
    goal = evolve(
        goal,
        approvals=approvals.after_results(goal.approvals, event.drafts, event.turn_id),
        meter=charge(goal.meter, Payer.AGENT, event.tokens),
    )
    withdrawal = (Note(Cause.PROPOSAL_WITHDRAWN),) if isinstance(phase, Verifying | InReview) else ()
    phase = Withdrawn(phase.turn) if isinstance(phase, Verifying) else phase
    state, goal, records = admit(state, goal, phase, [*event.drafts, _LATE_NOTICE], event.turn_id, event.at, limits)
    note = Note(Cause.LATE_RESULT, " ".join([record.ref for record in records[:-1]]))
    result = Transition(state)
    if isinstance(phase, InReview):
        result = carry_on(state, evolve(goal, reason=None), phase, event.at, limits)
    return result.after(note, *withdrawal, records=records)


def _observe(state: State, goal: GoalState, turn: Running, event: Observe, limits: Limits) -> Transition:
    if event.opened or event.closed:
        state = evolve(state, open_calls=after_batch(state.open_calls, event.closed, event.opened, limits.open_calls))
    elif not (event.drafts or event.calls or event.tokens):
        return Transition(state)
    if event.tokens:
        goal = evolve(goal, meter=charge(goal.meter, Payer.AGENT, event.tokens))
    if goal.approvals:
        goal = evolve(goal, approvals=approvals.after_results(goal.approvals, event.drafts, turn.start.id))
    activity, last_non_prose, user_spoke = turn.activity, turn.last_non_prose_record, False
    for number, draft in enumerate(event.drafts, state.last_record + 1):
        activity = absorb(activity, draft)
        if draft.proof_kind is not DELIVERED_OUTPUT:
            last_non_prose = number
            user_spoke = user_spoke or draft.proof_kind is USER_INPUT
    turn = evolve(turn, touched_at=event.at, activity=activity, last_non_prose_record=last_non_prose)
    state, goal, records = admit(state, goal, turn, event.drafts, turn.start.id, event.at, limits)
    note = Note(_EVIDENCE, " ".join([record.ref for record in records]))
    if not user_spoke:
        return Transition(state, (note,), records)
    goal, notes = on_user_message(goal, last_non_prose)
    return move(state, goal, *notes).after(note, records=records)


def _ask_approval(state: State, goal: GoalState, turn: Running, event: AskApproval, limits: Limits) -> Transition:
    answer, after = approvals.ask(goal.approvals, event.call, turn.start.id, bool(turn.start.overdrawn), limits)
    if after == goal.approvals:
        return Transition(state, effect=answer)
    if answer.status is ApprovalStatus.APPROVED:
        notes = [Note(Cause.APPROVAL_USED, answer.id)]
    else:  # the agent wants to do more, so a proposal from before that no longer stands
        notes = [Note(Cause.APPROVAL_REQUESTED, answer.id)] + [Note(Cause.PROPOSAL_WITHDRAWN)] * turn.pending.ready
        turn = evolve(turn, pending=PendingRequests(advice=turn.pending.advice))
    return move(state, evolve(goal, phase=turn, approvals=after), *notes, effect=answer)


def _propose(state: State, goal: GoalState, turn: Running, event: Propose, limits: Limits) -> Transition | Refusal:
    if turn.pending.proposal is not None:
        return Refusal("proposal_already_recorded", "This turn's proposal is recorded, and stands. End your turn.")
    if unheard(goal, turn):
        return UNHEARD
    if pending_approvals(goal):
        return Refusal("approval_pending", "A call of yours awaits approval. End your turn, and propose in the next.")
    if isinstance(proposal := tidy(event.proposal, limits), Refusal):
        return proposal
    if refusal := check_known(proposal.evidence_refs, citable(state, goal), goal.catalog.claims):
        return refusal

    kind, attempts = proposal.blocker_kind, earlier_attempts(proposal, goal.streaks.repetition)
    if kind and not proposal.evidence_refs:
        this_turn = range(turn.start.first_record, state.last_record + 1)
        if isinstance(refs := default_refs(this_turn, attempts, limits), Refusal):
            return refs
        proposal = evolve(proposal, evidence_refs=refs)

    ready = is_ready(proposal, attempts, limits)
    if kind and ready:
        # A cited claim has no number, and so counts toward nothing.
        numbers = tuple(sorted(filter(None, map(number_of, proposal.evidence_refs))))
        cited = event.citations
        if tuple(citation.number for citation in cited) != numbers:
            return Transition(state, effect=LookUp(numbers))
        if kind is BlockerKind.REPEATED:
            refusal = check_coverage(cited, attempts, turn.start.id)
        else:
            refusal = check_immediate(kind, cited, state.last_record, limits)
        if refusal:
            return refusal

    turn = evolve(turn, pending=evolve(turn.pending, proposal=proposal, ready=ready))
    note = Note(Cause.PROPOSAL, f"{kind or proposal.status}: {proposal.reason}")
    return move(state, evolve(goal, phase=turn), note)


def _wait(state: State, goal: GoalState, turn: Running, event: Wait, limits: Limits) -> Transition | Refusal:
    if not 1 <= event.seconds <= limits.wait_seconds:
        message = f"Wait for 1 to {limits.wait_seconds} seconds. If that is too short, wait again afterwards."
        return Refusal("invalid_wait", message)
    pending = evolve(turn.pending, wait=Waiting(event.at + event.seconds, event.at))
    turn = evolve(turn, pending=pending, activity=evolve(turn.activity, engaged=True))
    note = Note(Cause.WAIT, clip(f"{event.seconds} s: {event.reason}", limits.stored_reason_bytes))
    return move(state, evolve(goal, phase=turn), note)
