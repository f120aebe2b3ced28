"""What the user's words do: they end a wait, and withdraw any proposal, which was made without knowing them."""

from goalkit.core.events import SetStandingWords, Speak
from goalkit.core.evidence import Draft, record_of
from goalkit.core.goal import open_turn_of
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.proposal import Repetition
from goalkit.core.recording import admit
from goalkit.core.refusal import Refusal
from goalkit.core.review import carry_on
from goalkit.core.state import (
    Closing,
    Complete,
    Deferred,
    GoalState,
    InReview,
    Paused,
    PauseKind,
    Phase,
    Ready,
    Running,
    State,
    Verifying,
    Withdrawn,
)
from goalkit.core.transition import Cause, Note, Transition
from goalkit.core.waiting import BackingOff, Waiting

GOAL_COMPLETE = Refusal("goal_complete", "The goal is complete. Replace it to start another.")


def speak(state: State, goal: GoalState, event: Speak, limits: Limits) -> Transition | Refusal:
    if isinstance(goal.phase, Complete):
        return GOAL_COMPLETE
    if event.draft is None:
        return Transition(state)
    return _record_words(state, goal, event.draft, Cause.USER_MESSAGE, event.at, limits)


def set_standing_words(state: State, event: SetStandingWords, limits: Limits) -> Transition | Refusal:
    """They are in every prompt and every request from now on, whichever goal the conversation has."""
    if event.draft is None:
        return Transition(evolve(state, standing_record=0), (Note(Cause.STANDING_WORDS),))
    number = state.last_record + 1
    state = evolve(state, standing_record=number)
    if state.goal is not None:
        return _record_words(state, state.goal, event.draft, Cause.STANDING_WORDS, event.at, limits)
    record = record_of(event.draft, number, "")
    return Transition(evolve(state, last_record=number), (Note(Cause.STANDING_WORDS, record.ref),), (record,))


def on_user_message(goal: GoalState, number: int) -> tuple[GoalState, tuple[Note, ...]]:
    phase, streaks = without_wait(goal.phase), evolve(goal.streaks, unchanged_turns=0)
    if isinstance(phase, Running):
        phase = evolve(phase, activity=evolve(phase.activity, engaged=True), last_non_prose_record=number)
    elif isinstance(phase, Closing):
        phase = evolve(phase, turn=evolve(phase.turn, idle=False))
    withdrawn = without_proposal(phase)
    if withdrawn == phase:
        return evolve(goal, phase=phase, streaks=streaks), ()
    streaks = evolve(streaks, repetition=Repetition())
    return evolve(goal, phase=withdrawn, streaks=streaks), (Note(Cause.PROPOSAL_WITHDRAWN),)


def has_spoken_since_deciding(at_start: GoalState, now: GoalState) -> bool:
    """Whether the user has said anything since the first decision on a call that this turn began with.

    Each decision is one of the user's records, and is never among the unread ones.
    """
    newest = at_start.user_records[-len(at_start.approvals) :] if at_start.approvals else ()
    return now.user_records != at_start.user_records or any(each in at_start.prompt_notes.unread for each in newest)


def message_room(count: int, limits: Limits) -> int:
    """The bytes for each of so many messages, when they go to the agent together. None is ever left out."""
    return max(limits.share_bytes, limits.user_messages * limits.prompt_message_bytes // count)


def without_wait(phase: Phase) -> Phase:
    """`phase` with no wait, neither under way nor asked for."""
    if isinstance(phase, Waiting | BackingOff):
        return Ready()
    if isinstance(phase, Running):
        return evolve(phase, pending=evolve(phase.pending, wait=None))
    if isinstance(phase, Closing):
        return evolve(phase, turn=evolve(phase.turn, wait=None))
    if isinstance(phase, Deferred):
        return evolve(phase, wait=None)
    return phase


def without_proposal(phase: Phase) -> Phase:
    match phase:
        case Running(pending=pending):
            return evolve(phase, pending=evolve(pending, proposal=None, ready=False))
        case Verifying(turn):
            return Withdrawn(turn)
        case Deferred():
            return Ready()
        case Paused(kind):
            return Paused(kind)
        case InReview():
            return Paused(PauseKind.USER)
        case _:
            return phase


def _record_words(
    state: State, goal: GoalState, draft: Draft, cause: Cause, at: float, limits: Limits
) -> Transition | Refusal:
    if len(goal.prompt_notes.unread) >= limits.unread_messages:
        message = f"The agent has yet to read {limits.unread_messages} messages. Let a turn finish, and say this then."
        return Refusal("too_many_unread_messages", message)
    number, phase, turn = state.last_record + 1, goal.phase, open_turn_of(goal)
    goal, notes = on_user_message(goal, number)
    if not isinstance(phase, Complete):  # no turn would ever read them
        goal = evolve(goal, prompt_notes=evolve(goal.prompt_notes, unread=(*goal.prompt_notes.unread, number)))
    state, goal, records = admit(state, goal, goal.phase, [draft], turn.id if turn else "", at, limits)
    result = Transition(state)
    if isinstance(phase, InReview):  # the goal had stopped only to hear from a person, so it goes on
        result = carry_on(state, evolve(goal, reason=None), phase, at, limits)
    return result.after(Note(cause, records[0].ref), *notes, records=records)
