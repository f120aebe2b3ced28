"""What a provider's trouble does to a goal, whether the agent or the verifier meets it: a wait, and at last a pause."""

import math

from goalkit.core import stops
from goalkit.core.budget import left
from goalkit.core.events import Fail, VerifierFailed
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.state import Deferred, GoalState, Paused, PauseKind, State
from goalkit.core.text import clip
from goalkit.core.transition import Cause, Note, Transition, move
from goalkit.core.waiting import Trouble, Waiting, back_off_seconds


def hold_up(
    state: State, goal: GoalState, event: Fail | VerifierFailed, deferred: Deferred | None, limits: Limits
) -> Transition:
    """Each wait takes a second at least, so their sum reaches its limit. A `deferred` proposal is kept throughout."""
    said, streaks = event.reason if isinstance(event, Fail) else event.cause, goal.streaks

    def pause(kind: PauseKind, reason: str) -> Transition:
        reason = clip(f"{reason} It said: {said}", limits.stored_reason_bytes)
        return stops.stop(state, goal, Paused(kind, deferred), Cause.PAUSED, reason)

    if event.trouble is Trouble.NO_CREDIT:
        return pause(PauseKind.NO_CREDIT, "The provider's balance is empty. Add credit, and resume.")
    is_outage = event.trouble is Trouble.OUTAGE
    waited = streaks.outage_seconds if is_outage else streaks.limit_wait_seconds
    seconds_allowed = (limits.outage_seconds if is_outage else limits.limit_wait_seconds) - waited
    if seconds_allowed <= 0 and is_outage:
        return pause(
            PauseKind.PROVIDER_OUTAGE, f"The provider has been down for {waited} seconds. Resume when it is up."
        )
    if seconds_allowed <= 0:
        reason = f"The provider's usage limits have held the goal up for {waited} seconds. Resume once this one ends."
        return pause(PauseKind.PROVIDER_LIMIT, reason)

    asked = event.retry_after
    if asked is None or is_outage:
        streaks = evolve(streaks, back_offs=streaks.back_offs + 1)
        asked = max(asked or 0, back_off_seconds(streaks.back_offs, limits))
    # A wait must not sleep through the hand-off, unless the hand-off itself met the trouble.
    seconds = math.ceil(max(1.0, min(seconds_allowed, left(goal.meter, event.at).seconds or math.inf, asked)))
    if is_outage:
        streaks = evolve(streaks, outage_seconds=waited + seconds)
    else:
        streaks = evolve(streaks, limit_wait_seconds=waited + seconds)
    wait = Waiting(event.at + seconds, event.at)
    note = Note(Cause.LIMIT_WAIT, clip(f"{seconds} s: {said}", limits.stored_reason_bytes))
    return move(state, evolve(goal, phase=evolve(deferred, wait=wait) if deferred else wait, streaks=streaks), note)
