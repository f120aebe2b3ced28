"""The user's commands to start, carry on and resume a goal, for the command line and for hooks alike."""

from typing import TYPE_CHECKING

from attrs import frozen

from goalkit.core.budget import Budget
from goalkit.core.goal import Goal, Status
from goalkit.errors import GoalkitError, TransitionError
from goalkit.runtime.sync import Runtime
from goalkit.secrets import hide_secrets
from goalkit.supervise.ledger import Baseline
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.rules.starting import BudgetFlags, Start, changes_of_terms, how_to_start

if TYPE_CHECKING:
    from goalkit.supervise.supervisor import Supervisor


@frozen(kw_only=True)
class GoalOrder:
    """What the user asks for. With no `objective`, the goal file's is meant, or else the stored goal.

    `confirmed` lets the requirements differ from those with which the goal began.
    """

    objective: str | None = None
    budget_flags: BudgetFlags = BudgetFlags()
    replace: bool = False
    confirmed: bool = False
    by: str | None = None

    def objective_with(self, requirements: Requirements) -> str | None:
        return self.objective if self.objective is not None or not requirements.file else requirements.file.objective

    def new_budget(self, requirements: Requirements) -> Budget:
        base = (requirements.file.budget if requirements.file else None) or Budget()
        return self.budget_flags.over(base) or base


class NoGoalError(GoalkitError):
    code = "no_goal"


class UnfinishedGoalError(GoalkitError):
    """Another goal is in the way. The caller adds how to drop it."""

    code = "unfinished_goal"


def start(supervisor: "Supervisor", order: GoalOrder) -> Goal:
    """Leave in the store the goal that the user asks for: a new one, or the stored one carried on."""
    runtime, requirements = supervisor.runtime, supervisor.requirements
    goal, objective, criteria = runtime.goal, order.objective_with(requirements), requirements.criteria_texts
    how = how_to_start(goal, objective and hide_secrets(objective), replace=order.replace)
    if how is Start.REFUSE_NO_GOAL:
        raise NoGoalError("There is no goal to carry on, and no objective for a new one.")
    if goal is None or how is Start.CREATE:
        return runtime.create(objective or "", budget=order.new_budget(requirements), criteria=criteria, by=order.by)
    if how is Start.REPLACE:
        budget = order.new_budget(requirements)
        return runtime.replace(objective or "", budget=budget, criteria=criteria, expect=goal.version, by=order.by)
    if how is Start.REFUSE_UNFINISHED:
        raise UnfinishedGoalError(f"There is an unfinished goal ({goal.status}): {goal.objective[:200]!r}.")
    if goal.status is Status.COMPLETE:
        return goal
    refuse_changes(supervisor, goal, order)
    if how is Start.RESUME:
        goal = runtime.resume(expect=goal.version, by=order.by)
    # Only flags change the budget of a goal that is carried on. The agent could have written to the file.
    if (typed := order.budget_flags.over(goal.grant)) in (None, goal.grant):
        return goal
    if goal.status is not Status.ACTIVE:
        supervisor.display.warning("A stopped goal takes its new budget from `goalkit resume`.")
        return goal
    return runtime.set_budget(typed or goal.grant, by=order.by)


def resume(
    runtime: Runtime, *, budget_flags: BudgetFlags | None = None, message: str | None = None, by: str | None = None
) -> Goal:
    """Make a stopped or waiting goal go on. A goal that is already at work stays so, and gets only the message."""
    if (goal := runtime.goal) is None:
        raise NoGoalError("There is no goal to resume.")
    budget = budget_flags.over(goal.grant) if budget_flags else None
    if goal.status is Status.ACTIVE and budget is not None:
        raise TransitionError("The goal is already active. To give it a new budget, pause it first.")
    if message:  # first, so that no worker can resume without it
        runtime.record_user(message, by=by)
    goal = runtime.goal or goal  # a message withdraws a review, and ends a wait
    if goal.status is not Status.ACTIVE or goal.wake_at is not None:
        return runtime.resume(budget=budget, by=by)
    return runtime.set_budget(budget, by=by) if budget else goal


def refuse_changes(supervisor: "Supervisor", goal: Goal, order: GoalOrder) -> None:
    """Raise if the run would carry the goal on with other criteria or, unless that is confirmed, on other terms."""
    _refuse_other_criteria(goal, baseline := supervisor.kept_baseline(), supervisor.requirements)
    if not order.confirmed:
        _refuse_other_terms(baseline, supervisor.requirements)


def _refuse_other_criteria(goal: Goal, baseline: Baseline, requirements: Requirements) -> None:
    """A goal must not slip past a criterion because this run was not told of it."""
    if requirements.file is None:
        if goal.criteria and baseline.goal_file:
            raise GoalkitError(f"This goal's criteria are in {baseline.goal_file}. Give that as --file.")
        return
    if different := requirements.criteria_differing_from(goal.criteria):
        raise GoalkitError(
            f"{requirements.file.path.name} and the unfinished goal differ in these criteria: {', '.join(different)}. "
            "Restore the file, or add --replace to start anew from it."
        )


def _refuse_other_terms(baseline: Baseline, requirements: Requirements) -> None:
    given = requirements.to_agree_on()
    if changes := changes_of_terms(baseline.agreed, given, baseline.guard_mode, requirements.guard_mode):
        raise GoalkitError(
            f"This run would change what counts as done: {'; '.join(changes)}. "
            "Give the same flags as before or, if you mean the change, add --confirm-change."
        )
