"""What a worker and its agent can do: begin a turn, and work in it until it finishes or fails."""

from typing import assert_never

from attrs import evolve

from goalkit.core import endings
from goalkit.core.budget import charge, overdrawn
from goalkit.core.commands import hear
from goalkit.core.events import Advise, Begin, Fail, Finish, Observe, Propose, Spend, TurnEvent, Wait
from goalkit.core.evidence import DELIVERED_OUTPUT, USER_INPUT, number_of
from goalkit.core.goal import open_turn_of, status_of
from goalkit.core.idleness import Activity, absorb
from goalkit.core.limits import TURN_ID_BYTES, Limits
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
from goalkit.core.recording import admit, cut_short
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    Deferred,
    Ending,
    PauseKind,
    Permit,
    Pursuit,
    Ready,
    Running,
    State,
    Stopped,
    Waiting,
    citable,
)
from goalkit.core.text import clip, escaped_size
from goalkit.core.transition import Cause, LookUp, Note, Transition, move


def begin(state: State, pursuit: Pursuit, event: Begin, limits: Limits) -> Transition | Refusal:
    phase = pursuit.phase
    if not 0 < escaped_size(event.worker) <= TURN_ID_BYTES:
        return Refusal("invalid_id", f"Give an id of 1 to {TURN_ID_BYTES} bytes.")
    if isinstance(phase, Stopped):
        return Refusal("not_active", f"The goal is {status_of(pursuit)}. Resume or replace it.")
    if isinstance(phase, Waiting) and event.at < phase.until:
        return Refusal("waiting", "The goal is waiting. Wake it, or begin when the wait is over.")
    if isinstance(phase, Deferred):
        turn = evolve(phase.turn, worker=event.worker, touched_at=event.at)
        return endings.verify(state, pursuit, turn, phase.proposal, retry=True).after(Note(Cause.VERIFIER_RETRY))
    if (open_turn := open_turn_of(pursuit)) is None:
        return _start(state, pursuit, event)
    if event.takeover not in (True, open_turn.id):
        return Refusal("turn_open", f"Turn {open_turn.id} is open. Wait for it or, if its worker is dead, take over.")
    return _take_over(state, pursuit, event, limits).after(Note(Cause.TAKEOVER, open_turn.id))


def work(state: State, pursuit: Pursuit, turn: Running, event: TurnEvent, limits: Limits) -> Transition | Refusal:
    if isinstance(event, Observe):
        return _observe(state, pursuit, turn, event, limits)
    turn = Running(turn.permit, event.at, turn.activity, turn.witness, turn.asks)
    match event:
        case Spend(tokens=tokens):
            spent = evolve(pursuit, phase=turn, meter=charge(pursuit.meter, tokens))
            return move(state, spent, Note(Cause.SPEND, str(tokens)))
        case Propose():
            return _propose(state, pursuit, turn, event, limits)
        case Wait():
            return _wait(state, pursuit, turn, event, limits)
        case Advise(text=text):
            asks = evolve(turn.asks, advice=clip(text, limits.stored_reason_bytes))
            return move(state, evolve(pursuit, phase=evolve(turn, asks=asks)), Note(Cause.ADVICE))
        case Finish():
            return endings.seal(state, pursuit, turn, event, limits)
        case Fail():
            return _fail(state, pursuit, event, limits)
        case _:
            assert_never(event)


def _start(state: State, pursuit: Pursuit, event: Begin) -> Transition:
    permit = Permit(event.worker, state.last_record + 1, overdrawn(pursuit.meter, event.at))
    turn = Running(permit, event.at, Activity(engaged=bool(pursuit.briefing.unread)))
    return move(state, evolve(pursuit, phase=turn), Note(Cause.TURN_STARTED, permit.id))


def _take_over(state: State, pursuit: Pursuit, event: Begin, limits: Limits) -> Transition:
    """Void a running turn, or inherit a finished one. Either way, the old worker is refused from now on."""
    takeovers = pursuit.streaks.takeovers + 1
    pursuit = evolve(pursuit, streaks=evolve(pursuit.streaks, takeovers=takeovers))
    state, pursuit, records = cut_short(state, pursuit, "a takeover", limits)
    if takeovers >= limits.takeovers:
        reason = f"The goal was taken over {takeovers} times with no turn finished. Find why workers die, and resume."
        result = endings.pause(state, pursuit, PauseKind.TURN_FAILURES, reason)
    elif isinstance(pursuit.phase, Ending):
        result = endings.inherit(state, pursuit, pursuit.phase, event, limits)
    else:
        result = _start(state, pursuit, event)
    return result.after(records=records)


def _observe(state: State, pursuit: Pursuit, turn: Running, event: Observe, limits: Limits) -> Transition:
    if not event.drafts and not event.calls:
        return Transition(state)
    activity, witness, user_spoke = turn.activity, turn.witness, False
    for number, draft in enumerate(event.drafts, state.last_record + 1):
        activity = absorb(activity, draft)
        if draft.proof_kind is not DELIVERED_OUTPUT:
            witness = number
            user_spoke = user_spoke or draft.proof_kind is USER_INPUT
    turn = Running(turn.permit, event.at, activity, witness, turn.asks)
    state, pursuit, records = admit(state, pursuit, turn, event.drafts, turn.permit.id, limits)
    note = Note(Cause.EVIDENCE, " ".join([record.ref for record in records]))
    if not user_spoke:
        return Transition(state, (note,), records)
    pursuit, notes = hear(pursuit, witness)
    return move(state, pursuit, *notes).after(note, records=records)


def _propose(state: State, pursuit: Pursuit, turn: Running, event: Propose, limits: Limits) -> Transition | Refusal:
    if turn.asks.proposal is not None:
        return Refusal("proposal_already_recorded", "This turn's proposal is recorded, and stands. End your turn.")
    if isinstance(proposal := tidy(event.proposal, limits), Refusal):
        return proposal
    if refusal := check_known(proposal.evidence_refs, citable(state, pursuit), pursuit.window.claims):
        return refusal

    kind, attempts = proposal.blocker_kind, earlier_attempts(proposal, pursuit.streaks.repetition)
    if kind and not proposal.evidence_refs:
        this_turn = range(turn.permit.first_record, state.last_record + 1)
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
            refusal = check_coverage(cited, attempts, turn.permit.id)
        else:
            refusal = check_immediate(kind, cited, state.last_record, limits)
        if refusal:
            return refusal

    turn = evolve(turn, asks=evolve(turn.asks, proposal=proposal, ready=ready))
    note = Note(Cause.PROPOSAL, f"{kind or proposal.status}: {proposal.reason}")
    return move(state, evolve(pursuit, phase=turn), note)


def _wait(state: State, pursuit: Pursuit, turn: Running, event: Wait, limits: Limits) -> Transition | Refusal:
    if not 1 <= event.seconds <= limits.wait_seconds:
        message = f"Wait for 1 to {limits.wait_seconds} seconds. If that is too short, wait again afterwards."
        return Refusal("invalid_wait", message)
    asks = evolve(turn.asks, wake_at=event.at + event.seconds)
    turn = evolve(turn, asks=asks, activity=evolve(turn.activity, engaged=True))
    note = Note(Cause.WAIT, clip(f"{event.seconds} s: {event.reason}", limits.stored_reason_bytes))
    return move(state, evolve(pursuit, phase=turn), note)


def _fail(state: State, pursuit: Pursuit, event: Fail, limits: Limits) -> Transition:
    """A provider's error is neither a turn nor idle. It may cost no tokens, so it has a count of its own."""
    failures, note = (
        pursuit.streaks.failures + 1,
        Note(Cause.TURN_FAILED, clip(event.reason, limits.stored_reason_bytes)),
    )
    streaks, briefing = evolve(pursuit.streaks, failures=failures), evolve(pursuit.briefing, interrupted=True)
    pursuit = evolve(pursuit, phase=Ready(), streaks=streaks, briefing=briefing)
    if failures < limits.turn_failures:
        return move(state, pursuit, note)
    reason = clip(
        f"{failures} turns in a row failed. Mend the cause, and resume. The last: {event.reason}",
        limits.stored_reason_bytes,
    )
    return endings.pause(state, pursuit, PauseKind.TURN_FAILURES, reason).after(note)
