"""Comparing a replayed state with the stored one, when goalkit's sentences in it may have been reworded since.

A state has four such texts. Each is held to the data in it: the reason to the journal's own detail, the feedback
and the findings to what the verifier or the person said, and a checkpoint's problem to being there at all.
"""

from collections.abc import Sequence

from attrs import evolve, frozen

from goalkit.audit.discrepancy import differences
from goalkit.core.events import Decide, Event, Judged
from goalkit.core.state import GoalState, State, Stopped
from goalkit.core.transition import Cause, Note

_QUOTING = "goal.prompt_notes.feedback", "goal.findings.reason", "goal.streaks.stall.problem"
_REJECTS = Cause.VERIFIER_REJECT, Cause.REVIEW_REJECT


@frozen
class Sentences:
    """What the stored state's texts must say. `finding_reasons` are those that came from outside goalkit.

    `feedback_today` is the replayed feedback for which `feedback` stands.
    """

    reason: str | None = None
    feedback: str | None = None
    feedback_today: str | None = None
    finding_reasons: frozenset[str] = frozenset()


def sentences_in(goal: GoalState | None) -> Sentences:
    """For a state that was stored, whose every text is therefore as it was worded then."""
    if goal is None:
        return Sentences()
    feedback = goal.prompt_notes.feedback
    return Sentences(goal.reason, feedback, feedback, frozenset(finding.reason for finding in goal.findings))


def sentences_after(
    before: Sentences, event: Event, goal: GoalState | None, replayed: Sequence[Note], stored: Sequence[Note]
) -> Sentences:
    """`goal` and the `replayed` notes are what the event gives today."""
    if goal is None:
        return Sentences()
    reason, finding_reasons, feedback_today = before.reason, before.finding_reasons, goal.prompt_notes.feedback
    # New feedback that is not a reject's is the host's advice, which is data.
    feedback = before.feedback if feedback_today == before.feedback_today else feedback_today
    for today, then in zip(replayed, stored, strict=True):
        if today.detail == goal.reason and (today.cause in _REJECTS or isinstance(goal.phase, Stopped)):
            reason = then.detail
        if today.cause in _REJECTS:
            feedback = then.detail
    if isinstance(event, Judged | Decide):
        given = {each.reason for each in event.verdict.findings} if isinstance(event, Judged) else {event.reason}
        finding_reasons = (finding_reasons | given) & {finding.reason for finding in goal.findings}
    return Sentences(goal.reason and reason, feedback, feedback_today, finding_reasons)


def state_differences(stored: State, replayed: State, sentences: Sentences) -> str:
    if (goal := replayed.goal) is not None:
        stall = evolve(goal.streaks.stall, problem=goal.streaks.stall.problem and "")
        findings = (
            each if each.reason in sentences.finding_reasons else evolve(each, reason="") for each in goal.findings
        )
        goal = evolve(
            goal,
            reason=sentences.reason,
            prompt_notes=evolve(goal.prompt_notes, feedback=goal.prompt_notes.feedback and sentences.feedback),
            streaks=evolve(goal.streaks, stall=stall),
            findings=tuple(findings),
        )
    return differences(stored, evolve(replayed, goal=goal), _QUOTING)
