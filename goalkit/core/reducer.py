"""`step`: the one function through which a goal changes."""

from goalkit.core import commands, endings, review, turns, user_words, workers
from goalkit.core.budget import run_clock
from goalkit.core.events import (
    Begin,
    Create,
    Decide,
    Event,
    Heartbeat,
    Observe,
    Redacted,
    Release,
    Report,
    SetStandingWords,
    Speak,
    SpendLate,
    TurnEvent,
    UserEvent,
)
from goalkit.core.goal import looks_different
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.refusal import Refusal
from goalkit.core.state import Closing, GoalState, Running, State, Stopped
from goalkit.core.transition import Transition

NO_GOAL = Refusal("no_goal", "There is no goal. Create one.")
STALE = Refusal("stale_turn", "This turn was finished, taken over, or voided by a command. Begin another.")


def step(state: State, event: Event, limits: Limits) -> Transition | Refusal:
    """The next state with the effects to perform, or a refusal. It is total and pure."""
    now = workers.without_downtime(state, event.at, limits, is_takeover=isinstance(event, Begin))
    if not isinstance(event, TurnEvent):
        result = _route(now, event, limits)
    elif open_turn := running(now, event.turn_id):
        result = turns.apply_turn_event(now, *open_turn, event, limits)
    else:
        result = (now.goal and isinstance(event, Observe) and turns.observe_late(now, now.goal, event, limits)) or STALE
    if isinstance(result, Refusal):
        return result
    if not result.notes:
        return Transition(state, effect=result.effect)
    # Evidence that withdraws nothing changes neither the clock nor the `Goal`, and it is most of all events.
    if isinstance(event, Observe) and not event.tokens and len(result.notes) == 1:
        return result
    return _update_clock_and_version(state, result, event.at)


def running(state: State, turn_id: str) -> tuple[GoalState, Running] | None:
    """The goal and its running turn, if that turn is `turn_id`. Any other turn is stale."""
    goal = state.goal
    if goal and isinstance(goal.phase, Running) and goal.phase.start.id == turn_id:
        return goal, goal.phase
    return None


def awaiting(state: State, worker: str) -> tuple[GoalState, Closing] | None:
    """The goal and its ending turn, if that awaits a report from `worker`. Any other report is stale."""
    goal = state.goal
    if goal and isinstance(goal.phase, Closing) and goal.phase.turn.worker == worker:
        return goal, goal.phase
    return None


def _route(
    state: State, event: UserEvent | Redacted | Begin | Heartbeat | Release | SpendLate | Report, limits: Limits
) -> Transition | Refusal:
    goal = state.goal
    if isinstance(event, Begin):
        return workers.begin(state, goal, event, limits) if goal else NO_GOAL
    if isinstance(event, Report):
        ending = awaiting(state, event.worker)
        return (ending and endings.receive(state, *ending, event, limits)) or STALE
    if isinstance(event, Heartbeat | Release):
        return (goal and workers.report_life(state, goal, event)) or STALE
    if isinstance(event, Redacted):
        return workers.after_erasure(state, limits)
    if isinstance(event, SpendLate):
        return (goal and workers.spend_late(state, goal, event)) or STALE
    if isinstance(event, Create):
        return commands.create(state, event, limits)
    if isinstance(event, Decide):
        return review.decide(state, event, limits)
    if isinstance(event, SetStandingWords):
        return user_words.set_standing_words(state, event, limits)
    if goal is None:
        return NO_GOAL
    if isinstance(event, Speak):
        return user_words.speak(state, goal, event, limits)
    return commands.apply_command(state, goal, event, limits)


def _update_clock_and_version(before: State, result: Transition, at: float) -> Transition:
    """Time counts exactly while the goal is active, and the version goes up whenever the `Goal` looks different."""
    goal = result.state.goal
    if goal is not None:
        meter = run_clock(goal.meter, at, running=not isinstance(goal.phase, Stopped))
        if meter is not goal.meter:
            goal = evolve(goal, meter=meter)
    version = before.version + looks_different(before.goal, goal)
    return evolve(result, state=evolve(result.state, goal=goal, version=version, updated_at=at))
