"""Mistakes that the conformance run must catch. Each is a text, and what takes its place."""

import inspect
from contextlib import contextmanager

from goalkit.core import (
    approvals,
    budget,
    checkpoint,
    commands,
    endings,
    reducer,
    review,
    stops,
    turns,
    user_words,
    workers,
)

# In a function of the core. The replay must disagree with the specification.
IN_THE_CORE = {
    "a finish over the user's unheard words": (turns._propose, "if unheard(goal, turn):", "if False:"),
    "a verdict that counts after the user has spoken": (user_words.without_proposal, "Withdrawn(turn)", "phase"),
    "a reject that completes the goal": (endings._judged, "if verdict.accepted:", "if True:"),
    "a verdict that misses a late result": (turns.observe_late, "Withdrawn(phase.turn)", "phase"),
    "a review that misses a late result": (turns.observe_late, "if isinstance(phase, InReview):", "if False:"),
    "a case that lacks the newest record": (endings.verify, "citable(state, goal)", "citable(state, goal)[:-1]"),
    "a verdict from a stale worker": (reducer.awaiting, " and goal.phase.turn.worker == worker", ""),
    "a decision on another review": (review.decide, " and phase.review.id == event.review_id", ""),
    "a stale worker that finishes another's turn": (reducer.running, " and goal.phase.start.id == turn_id", ""),
    "a review that outlasts an edit": (commands._edit, "without_proposal(goal.phase)", "goal.phase"),
    "an endless hand-off": (workers._start, "goal.meter.hand_offs + 1", "goal.meter.hand_offs"),
    "a second hand-off after one that finished": (
        endings.finish_turn,
        "if start.overdrawn and meter.hand_offs:",
        "if False:",
    ),
    "a turn past the turn budget": (stops.on_spent_budget, "meter.turns < meter", "meter.turns <= meter"),
    "unpriced tokens taken to be free": (budget.charge, "meter.ceiling.usd is not None", "False"),
    "a dead worker's silence that is charged": (
        workers.without_downtime,
        "at - last_sign < limits.lease_seconds",
        "True",
    ),
    "a live turn that is taken over": (workers._may_take_over, ">= event.takeover_after", ">= 0"),
    "takeovers that are not counted": (workers.begin, "goal.streaks.takeovers + 1", "0"),
    "one failure too many": (workers.fail, "failures < limits", "failures <= limits"),
    "a verifier that is tried for ever": (endings._verifier_failed, "if phase.retry:", "if False:"),
    "an approval that is not used up": (approvals.ask, "status=ApprovalStatus.UNKNOWN, ", ""),
    "progress that leaves the idle count": (
        endings.finish_turn,
        "streaks.idle_turns if turn.idle else 0",
        "streaks.idle_turns",
    ),
    "a stall that is not counted": (checkpoint.next_streak, "streak + 1", "streak"),
    "a stall count that relief does not reset": (checkpoint.next_streak, "return 0", "return streak"),
    "a stall count that an edit keeps": (commands._edit, "stall=Stall(), ", ""),
    "a stall count that a checkpointer's error resets": (
        endings.receive,
        "close_turn(state, goal,",
        "close_turn(state, _with_stall(goal, Stall()),",
    ),
    "one stall too many": (endings._checkpointed, ">= limits.checkpoint_stalls", "> limits.checkpoint_stalls"),
}

# In goal.qnt. Quint must find a run that breaks the promise, or else that promise would show nothing.
IN_THE_RULES = {
    "unheard words": ("noFalseFinish", 'need(not(s.unheard), "unread_user_message")', '"ok"'),
    "an unseen result": ("noFalseFinish", '{ ...t, turn: { ...s.turn, proposal: "" } }', "t"),
    "endless hand-offs": ("noEndlessRun", "s.handOffs + (if (handOff) 1 else 0)", "0"),
    "endless turns": ("noEndlessRun", "s.used.turns + 1", "s.used.turns"),
    "endless takeovers": ("noEndlessRun", "s.takeovers >= LIMITS.takeovers", "false"),
    "endless waits": ("noEndlessRun", "s.limitWaits + limitWait", "0"),
    "a resume with no new grant": (
        "noStopByBookkeeping",
        '{ ...s.renew(), status: "active"',
        '{ ...s, status: "active"',
    ),
}


def with_mistake(source, old, new):
    assert source.count(old) == 1, f"The source has changed, so spell this mistake anew: {old}"
    return source.replace(old, new)


@contextmanager
def planted(function, old, new):
    """Swaps the function's code, so that every module that has imported it runs the mistake."""
    original, made = function.__code__, {}
    exec(with_mistake(inspect.getsource(function), old, new), function.__globals__, made)
    function.__code__ = made[function.__name__].__code__
    try:
        yield
    finally:
        function.__code__ = original
