"""Whether a command starts a goal or carries the stored one on, and on which budget and terms."""

from collections.abc import Mapping
from enum import Enum, auto

from attrs import asdict, evolve, frozen

from goalkit.core.budget import Budget
from goalkit.core.goal import Goal, Status
from goalkit.core.state import PauseKind
from goalkit.supervise.rules.finish import GuardMode

# How the reason begins of a pause by Ctrl-C or a lost terminal, and of one for a goal that is queued among several.
# The same command carries such a goal on.
INTERRUPTED, NOT_STARTED = "Interrupted.", "Not started:"


class Start(Enum):
    CREATE = auto()
    REPLACE = auto()
    CARRY_ON = auto()
    RESUME = auto()
    REFUSE_NO_GOAL = auto()
    REFUSE_UNFINISHED = auto()


def how_to_start(goal: Goal | None, objective: str | None, *, replace: bool) -> Start:
    """`objective` is None if the stored goal is meant, whatever it is."""
    if goal is None:
        return Start.REFUSE_NO_GOAL if objective is None else Start.CREATE
    if objective is not None and (replace or goal.status is Status.COMPLETE):
        return Start.REPLACE
    if objective is not None and objective.strip() != goal.objective.strip():
        return Start.REFUSE_UNFINISHED
    return Start.RESUME if was_interrupted(goal) else Start.CARRY_ON


def has_not_started(goal: Goal) -> bool:
    return (goal.last_reason or "").startswith(NOT_STARTED)


def was_interrupted(goal: Goal) -> bool:
    return goal.pause_kind is PauseKind.USER and (goal.last_reason or "").startswith((INTERRUPTED, NOT_STARTED))


@frozen(kw_only=True)
class BudgetFlags:
    """The amounts that the user typed. They count over the goal file's, and over what was granted before."""

    turns: int | None = None
    tokens: int | None = None
    seconds: float | None = None
    usd: float | None = None

    def over(self, base: Budget) -> Budget | None:
        """`base` with these amounts, or None if none was typed."""
        given = {name: amount for name, amount in asdict(self).items() if amount is not None}
        return evolve(base, **given) if given else None


def guard_mode_for(named: GuardMode | None, kept: GuardMode | None) -> GuardMode:
    """A run that names no mode is never milder than the default, nor than the goal's mode so far."""
    return named or (GuardMode.REJECT if kept is GuardMode.REJECT else GuardMode.REVIEW)


def changes_of_terms(
    agreed: Mapping[str, str] | None, given: Mapping[str, str], kept: GuardMode, named: GuardMode | None
) -> list[str]:
    """What a run changes of what counts as done. Each term is given by its id, with words for the user."""
    if agreed is None:
        return []
    dropped = [f"it drops {words}" for term, words in agreed.items() if term not in given]
    added = [f"it adds {words}" for term, words in given.items() if term not in agreed]
    is_loosened = named is GuardMode.WARN and kept is not GuardMode.WARN
    return dropped + added + ["it loosens the guard to `warn`"] * is_loosened


def keeps_trust(trusted: bool, agreed: Mapping[str, str] | None, given: Mapping[str, str]) -> bool:
    """The checks of a goal that has no runs from before the work are trusted only while its terms stay the same."""
    return trusted and agreed in (None, given)
