"""From the flags of `run` to the goals that it is to work on. Each mistake is refused before a store is made."""

import argparse
from pathlib import Path

from attrs import evolve, frozen

from goalkit import GoalkitError, Runtime, open_store
from goalkit.cli.exits import UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import author, budget_flags
from goalkit.cli.requirement_flags import limits_from, requirements_from
from goalkit.overnight.placement import Placement
from goalkit.stores.targets import MEMORY
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.steering import GoalOrder
from goalkit.workspace import git
from goalkit.workspace.worktrees import branch_for


@frozen
class AskedGoal:
    """With no `placement`, the goal works in the checkout."""

    location: GoalLocation
    requirements: Requirements
    order: GoalOrder
    placement: Placement | None

    @property
    def folder(self) -> Path:
        return self.placement.folder if self.placement else self.location.folder

    @property
    def after(self) -> list[str]:
        return [*self.requirements.file.after] if self.requirements.file else []


def asked_goals(arguments: argparse.Namespace, location: GoalLocation) -> list[AskedGoal]:
    files, is_several = arguments.files, len(arguments.files) > 1
    for flag, is_given in ("--jobs above 1", arguments.jobs > 1), ("--setup", arguments.setup is not None):
        if is_given and not arguments.worktree:
            raise UsageError(f"{flag} needs --worktree, which gives each goal a folder of its own.")
    if is_several and (arguments.objective is not None or "key" in arguments):
        raise UsageError("Each --file has its own objective, and its name is its key. Leave out OBJECTIVE and --key.")
    if arguments.worktree and location.store == MEMORY:
        raise UsageError("--worktree needs a store that lasts, or nothing would know of the worktrees.")
    if not files or not (is_several or arguments.worktree) or "key" in arguments:
        return [_asked(arguments, location, files[0] if files else None)]
    by_branch: dict[str, str] = {}
    for file in files:
        # Some file systems take two names that differ only in case for the same.
        if other := by_branch.get(branch := branch_for(Path(file).stem).casefold()):
            raise UsageError(f"{other} and {file} would be the same goal. Give each goal a file name of its own.")
        by_branch[branch] = file
    return [_asked(arguments, location.with_key(Path(file).stem), file) for file in files]


def _asked(arguments: argparse.Namespace, location: GoalLocation, file: str | None) -> AskedGoal:
    is_several, arguments = len(arguments.files) > 1, argparse.Namespace(**vars(arguments), file=file)
    try:
        placement = Placement.new(location.folder, location.key) if arguments.worktree else None
    except GoalkitError as error:
        raise UsageError(str(error)) from error
    try:
        folder = placement.folder if placement else location.folder
        requirements = requirements_from(arguments, folder=folder, agent=arguments.preset, is_there=not placement)
        order = _order(arguments, requirements, location.key)
    except UsageError as error:
        raise error if not is_several or str(file) in str(error) else UsageError(f"{file}: {error}") from None
    if is_several:  # the flag is then the cap of the whole run
        order = evolve(order, budget_flags=evolve(order.budget_flags, usd=None))
    if is_several or placement:
        guarded = _goal_files_in_reach(arguments.files, placement)
        requirements = evolve(requirements, guard_globs=[*requirements.guard_globs, *guarded])
    return AskedGoal(location, requirements, order, placement)


def _order(arguments: argparse.Namespace, requirements: Requirements, key: str) -> GoalOrder:
    order = GoalOrder(
        objective=arguments.objective,
        budget_flags=budget_flags(arguments),
        replace=arguments.replace,
        confirmed=arguments.confirm_change,
        by=author(arguments),
    )
    if order.objective is not None and requirements.file and requirements.file.objective is not None:
        raise UsageError(f"{arguments.file} has an objective already. Leave out one of the two.")
    if (objective := order.objective_with(requirements)) is None:
        if len(arguments.files) > 1:
            raise UsageError(f"{arguments.file}: objective is missing.")
        if order.replace:
            raise UsageError("--replace needs the new OBJECTIVE.")
        return order
    with open_store(MEMORY) as scratch:
        try:
            Runtime(scratch, key, limits=limits_from(arguments)).create(objective, criteria=requirements.criteria_texts)
        except GoalkitError as error:
            if requirements.file is None:
                raise
            raise UsageError(f"{arguments.file}: {error}") from error
    return order


def _goal_files_in_reach(files: list[str], placement: Placement | None) -> list[str]:
    """A goal guards its own file where that lies. These are all of the run's, as the agent finds them."""
    paths = [Path(file).resolve() for file in files]
    if placement is None:
        return [*map(str, paths)]
    checkout = Path(placement.checkout)
    inside = [path.relative_to(checkout) for path in paths if path.is_relative_to(checkout)]
    committed = git.batch_contents(
        git.ask(checkout, "cat-file", "--batch", given=git.batch_query(f"HEAD:{path}" for path in inside))
    )
    return [str(Path(placement.path, path)) for path, data in zip(inside, committed, strict=True) if data is not None]
