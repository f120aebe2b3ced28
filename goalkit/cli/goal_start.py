"""Leaving in the store the goal that a `run` command line asks for: a new one, or the stored one carried on."""

import argparse
from typing import Self

from attrs import frozen

from goalkit import Budget, Goal, Limits, Runtime, Status, open_store
from goalkit.cli import terminal
from goalkit.cli.exits import UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.next_step import next_step
from goalkit.cli.options import author, budget_from
from goalkit.errors import GoalkitError
from goalkit.guard.keeper import kept_baseline
from goalkit.runtime.internal import InternalRuntime
from goalkit.secrets import hide_secrets
from goalkit.supervise.requirements import Requirements


@frozen
class GoalStart:
    """`objective` is None if the stored goal is meant, whatever it is."""

    objective: str | None
    requirements: Requirements
    arguments: argparse.Namespace
    location: GoalLocation

    @classmethod
    def of(cls, arguments: argparse.Namespace, requirements: Requirements, location: GoalLocation) -> Self:
        from_file = requirements.file.objective if requirements.file else None
        if from_file is not None and arguments.objective is not None:
            raise UsageError(f"{arguments.file} has an objective already. Leave out one of the two.")
        objective = from_file or arguments.objective
        if objective is None and arguments.replace:
            raise UsageError("--replace needs the new OBJECTIVE.")
        return cls(objective, requirements, arguments, location)

    def rehearse(self, limits: Limits) -> None:
        """Have a bad key, objective or criterion refused before a store is made for it."""
        if self.objective is None:
            return
        with open_store(":memory:") as scratch:
            try:
                runtime = Runtime(scratch, self.location.key, limits=limits)
                runtime.create(self.objective, budget=self._new_budget(), criteria=self.requirements.criteria_texts)
            except GoalkitError as error:
                if self.requirements.file is None:
                    raise
                raise UsageError(f"{self.arguments.file}: {error}") from error

    def apply(self, runtime: Runtime) -> None:
        goal, objective, criteria = runtime.goal, self.objective, self.requirements.criteria_texts
        by = author(self.arguments)
        if goal is None:
            if objective is None and self.requirements.file:
                raise UsageError(f"{self.arguments.file}: objective is missing, and there is no goal to carry on.")
            if objective is None:
                raise self.location.no_goal()
            runtime.create(objective, budget=self._new_budget(), criteria=criteria, by=by)
        elif objective is not None and (self.arguments.replace or goal.status is Status.COMPLETE):
            runtime.replace(objective, budget=self._new_budget(), criteria=criteria, expect=goal.version, by=by)
        elif objective is None or self._is_about(goal, objective):
            self._check_criteria(runtime, goal)
            self._change_budget(runtime, goal)
        else:
            raise GoalkitError(
                f"There is an unfinished goal ({goal.status}): {goal.objective[:200]!r}. "
                f"Add --replace to drop it. {next_step(runtime, self.location)}".rstrip()
            )

    def _is_about(self, goal: Goal, objective: str) -> bool:
        # A file's objective cannot be left out, so the file may also name a goal that has stopped.
        may_be_meant = goal.status is Status.ACTIVE or self.arguments.objective is None
        return may_be_meant and hide_secrets(objective).strip() == goal.objective.strip()

    def _check_criteria(self, runtime: Runtime, goal: Goal) -> None:
        """A goal must not slip past a criterion because this run was not told of it."""
        if goal.status is Status.COMPLETE:
            return
        if self.requirements.file is None:
            baseline = kept_baseline(runtime)
            if goal.criteria and baseline and baseline.goal_file:
                raise UsageError(f"This goal's criteria are in {baseline.goal_file}. Give that as --file.")
            return
        given = {name: hide_secrets(text).strip() for name, text in self.requirements.criteria_texts.items()}
        stored = {name: text.strip() for name, text in goal.criteria.items()}
        if different := sorted({name for name, _ in given.items() ^ stored.items()}):
            raise GoalkitError(
                f"{self.arguments.file} and the unfinished goal differ in these criteria: {', '.join(different)}. "
                "Restore the file, or add --replace to start anew from it."
            )

    def _new_budget(self) -> Budget:
        file = self.requirements.file
        base = (file.budget if file else None) or Budget()
        return budget_from(self.arguments, base) or base

    def _change_budget(self, runtime: Runtime, goal: Goal) -> None:
        """Only flags change the budget of a goal that is carried on. The agent could have written to the file."""
        budget = budget_from(self.arguments, InternalRuntime(runtime).grant)
        if budget is None or goal.status is Status.COMPLETE:
            return
        if goal.status is Status.ACTIVE:
            InternalRuntime(runtime).set_budget(budget, by=author(self.arguments))
        else:
            terminal.complain(f"warning: a stopped goal takes its new budget from {self.location.command('resume')}.")
