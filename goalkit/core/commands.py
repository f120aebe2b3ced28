"""What the user can do. The user's stop always wins: leaving a phase voids its turn and its verdict."""

from typing import assert_never

from attrs import evolve

from goalkit.core.budget import LimitKind, Meter, renew
from goalkit.core.catalog import Window
from goalkit.core.checkpoint import Stall
from goalkit.core.events import Clear, Command, Create, Edit, Pause, Replace, Resume, Speak, Wake
from goalkit.core.goal import open_turn_of, status_of
from goalkit.core.limits import Limits
from goalkit.core.proposal import Repetition
from goalkit.core.recording import admit, cut_short
from goalkit.core.refusal import Refusal
from goalkit.core.state import (
    Blocked,
    Briefing,
    Charter,
    Complete,
    Deferred,
    Ending,
    Limited,
    Paused,
    PauseKind,
    Phase,
    Pursuit,
    Ready,
    Running,
    State,
    Stopped,
    Streaks,
    Verifying,
    Waiting,
    Withdrawn,
)
from goalkit.core.text import clip, escaped_size, is_blank
from goalkit.core.transition import Cause, Note, Transition, move
from goalkit.core.verification import objective_room
from goalkit_ext.kernels import utf8_size

_COMPLETE = Refusal("goal_complete", "The goal is complete. Replace it to start another.")


def create(state: State, event: Create | Replace, cause: Cause, limits: Limits) -> Transition | Refusal:
    if refusal := _check_objective(event.objective, limits):
        return refusal
    charter = Charter(event.goal_id, 1, event.objective, state.last_record + 1)
    pursuit = Pursuit(charter, Ready(), Meter(event.budget, event.budget), Window(state.last_record))
    return move(state, pursuit, Note(cause, event.objective))


def obey(state: State, pursuit: Pursuit, event: Command, limits: Limits) -> Transition | Refusal:
    if event.expect not in (None, state.version):
        message = f"The goal is at version {state.version}, not {event.expect}. Read it again, and retry."
        return Refusal("version_mismatch", message)
    # Every command clears a wait, and restarts the count of a repeated blocker.
    streaks = evolve(pursuit.streaks, repetition=Repetition())
    pursuit = evolve(pursuit, phase=_awake(pursuit.phase), streaks=streaks)
    match event:
        case Replace():
            return create(state, event, Cause.REPLACE, limits)
        case Edit():
            return _edit(state, pursuit, event, limits)
        case Pause():
            return _pause(state, pursuit, event, limits)
        case Resume():
            return _resume(state, pursuit, event)
        case Clear():
            return move(state, None, Note(Cause.CLEAR))
        case Wake():
            return move(state, pursuit, Note(Cause.WAKE))
        case _:
            assert_never(event)


def speak(state: State, pursuit: Pursuit, event: Speak, limits: Limits) -> Transition | Refusal:
    if isinstance(pursuit.phase, Complete):
        return _COMPLETE
    if event.draft is None:
        return Transition(state)
    turn = open_turn_of(pursuit)
    pursuit, notes = hear(pursuit, state.last_record + 1)
    unread = (*pursuit.briefing.unread, state.last_record + 1)[-limits.user_messages :]
    pursuit = evolve(pursuit, briefing=evolve(pursuit.briefing, unread=unread))
    state, _, records = admit(state, pursuit, pursuit.phase, [event.draft], turn.id if turn else "", limits)
    return Transition(state, (Note(Cause.USER_MESSAGE, records[0].ref), *notes), records)


def hear(pursuit: Pursuit, number: int) -> tuple[Pursuit, tuple[Note, ...]]:
    """The user's words end a wait and withdraw any proposal, which was made without knowing them."""
    phase = _awake(pursuit.phase)
    if isinstance(phase, Running):
        phase = evolve(phase, activity=evolve(phase.activity, engaged=True), witness=number)
    elif isinstance(phase, Ending):
        phase = evolve(phase, turn=evolve(phase.turn, idle=False))
    withdrawn = _without_proposal(phase)
    if withdrawn == phase:
        return evolve(pursuit, phase=phase), ()
    streaks = evolve(pursuit.streaks, repetition=Repetition())
    return evolve(pursuit, phase=withdrawn, streaks=streaks), (Note(Cause.PROPOSAL_WITHDRAWN),)


def _edit(state: State, pursuit: Pursuit, event: Edit, limits: Limits) -> Transition | Refusal:
    if isinstance(pursuit.phase, Complete):
        return _COMPLETE
    if refusal := _check_objective(event.objective, limits):
        return refusal
    phase = _without_proposal(pursuit.phase) if isinstance(pursuit.phase, Stopped) else Ready()
    edited = evolve(
        pursuit,
        charter=Charter(pursuit.charter.id, pursuit.charter.revision + 1, event.objective, state.last_record + 1),
        phase=Limited(None) if isinstance(phase, Limited) else phase,
        meter=renew(pursuit.meter, event.at),
        window=Window(state.last_record),
        streaks=evolve(pursuit.streaks, stall=Stall()),
        briefing=Briefing(unread=pursuit.briefing.unread, edited=True),
        reason=None,
    )
    return move(state, edited, Note(Cause.EDIT, event.objective))


def _pause(state: State, pursuit: Pursuit, event: Pause, limits: Limits) -> Transition | Refusal:
    if isinstance(pursuit.phase, Stopped):
        return Refusal("not_active", f"The goal has already stopped: it is {status_of(pursuit)}.")
    phase = Paused(PauseKind.USER, pursuit.phase if isinstance(pursuit.phase, Deferred) else None)
    reason = clip(event.reason or "Paused by the user. Resume to carry on.", limits.stored_reason_bytes)
    state, pursuit, records = cut_short(state, pursuit, "a pause", limits)
    return move(state, evolve(pursuit, phase=phase, reason=reason)).after(Note(Cause.PAUSE, reason), records=records)


def _resume(state: State, pursuit: Pursuit, event: Resume) -> Transition | Refusal:
    phase = pursuit.phase
    if isinstance(phase, Complete):
        return _COMPLETE
    if not isinstance(phase, Paused | Blocked | Limited):
        return Refusal("already_active", "The goal is already active. Begin a turn to carry on.")
    starts_afresh = phase == Limited(LimitKind.EVIDENCE_CATALOG)
    resumed = evolve(
        pursuit,
        phase=phase.deferred if isinstance(phase, Paused) and phase.deferred else Ready(),
        meter=renew(pursuit.meter, event.at, event.budget),
        window=Window(state.last_record) if starts_afresh else pursuit.window,
        streaks=Streaks(stall=Stall() if starts_afresh else pursuit.streaks.stall, previous=pursuit.streaks.previous),
        briefing=evolve(pursuit.briefing, resumed=True),
        reason=None,
    )
    return move(state, resumed, Note(Cause.RESUME))


def _awake(phase: Phase) -> Phase:
    """`phase` with no wait, neither under way nor asked for."""
    if isinstance(phase, Waiting):
        return Ready()
    if isinstance(phase, Running):
        return evolve(phase, asks=evolve(phase.asks, wake_at=None))
    if isinstance(phase, Ending | Deferred):
        return evolve(phase, turn=evolve(phase.turn, wake_at=None))
    return phase


def _without_proposal(phase: Phase) -> Phase:
    match phase:
        case Running(asks=asks):
            return evolve(phase, asks=evolve(asks, proposal=None, ready=False))
        case Verifying(turn):
            return Withdrawn(turn)
        case Deferred():
            return Ready()
        case Paused(kind):
            return Paused(kind)
        case _:
            return phase


def _check_objective(objective: str, limits: Limits) -> Refusal | None:
    if is_blank(objective):
        return Refusal("objective_blank", "The objective is blank. Say what is to be done.")
    if utf8_size(objective) > limits.objective_bytes or escaped_size(objective) > objective_room(limits):
        most = min(limits.objective_bytes, objective_room(limits))
        return Refusal("objective_too_long", f"The objective is over {most} bytes. Shorten it.")
    return None
