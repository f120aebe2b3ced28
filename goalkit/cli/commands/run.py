"""`run`: start a goal, or carry one on."""

import argparse
import re
from contextlib import suppress

from attrs import evolve

from goalkit import GoalkitError, Limits, Runtime, open_store
from goalkit.cli import terminal
from goalkit.cli.exits import UsageError, exit_for
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import (
    Commands,
    add_author_flag,
    add_budget_flags,
    add_command,
    author,
    budget_flags,
    duration_seconds,
    not_blank,
)
from goalkit.cli.program_flags import add_program_flags, program_from
from goalkit.cli.progress import display_for
from goalkit.cli.requirement_flags import add_requirement_flags, limits_from, requirements_from
from goalkit.stores.targets import MEMORY
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.program import LIMIT_WAIT_SECONDS, Program
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.status import duration, next_step
from goalkit.supervise.steering import GoalOrder, NoGoalError, UnfinishedGoalError


def register(commands: Commands) -> None:
    summary = "keep an agent working until the check passes, or the judge accepts"
    parser = add_command(commands, "run", _run, summary, user_only=True)
    parser.add_argument("objective", nargs="?", metavar="OBJECTIVE", help="what to achieve; leave it out to carry on")
    parser.add_argument("--replace", action="store_true", help="drop an unfinished goal for this one")
    confirm_help = "carry the goal on, though these flags change what counts as done"
    parser.add_argument("--confirm-change", action="store_true", help=confirm_help)
    fresh_help = "give the agent a new session each turn, and tell it what was tried"
    parser.add_argument("--fresh-session", action="store_true", help=fresh_help)
    add_author_flag(parser)
    add_program_flags(parser)
    add_requirement_flags(parser)
    add_budget_flags(parser)

    add = parser.add_argument_group("the provider's usage limits, which are waited out").add_argument
    wait_help = f"how long to wait if the agent names no reset time (default: {duration(LIMIT_WAIT_SECONDS)})"
    add("--limit-wait", type=duration_seconds, default=LIMIT_WAIT_SECONDS, metavar="TIME", help=wait_help)
    add("--limit-pattern", type=_pattern, metavar="REGEX", help="what a plain --agent prints when it meets a limit")


def _run(arguments: argparse.Namespace) -> int:
    # Imported here, so that the commands which an agent calls many times a turn start quickly.
    from goalkit.supervise.driving import drive
    from goalkit.supervise.supervisor import Supervisor

    location = GoalLocation.of(arguments, here=arguments.objective is not None or arguments.file is not None)
    program, limits = _program(arguments), limits_from(arguments)
    requirements = requirements_from(arguments, folder=location.folder, agent=arguments.preset)
    order = _order(arguments, requirements, location.key, limits)
    if location.store == MEMORY:
        terminal.complain("warning: nothing is kept, and `goalkit exec` cannot reach a store in memory.")
    with location.open(create=order.objective_with(requirements) is not None) as store:
        runtime = Runtime(store, location.key, limits=limits)
        supervisor = Supervisor(
            store,
            location.key,
            requirements,
            folder=location.folder,
            display=display_for(runtime, location.flags),
            limits=limits,
            store_file=location.file,
            limit_wait_seconds=arguments.limit_wait,
        )
        try:
            goal = drive(supervisor, program, location.target, order, fresh_sessions=arguments.fresh_session)
        except NoGoalError as error:
            if requirements.file:
                raise UsageError(
                    f"{arguments.file}: objective is missing, and there is no goal to carry on."
                ) from error
            raise location.no_goal() from error
        except UnfinishedGoalError as error:
            raise GoalkitError(f"{error} Add --replace to drop it. {next_step(runtime, location.flags)}") from error
        advice = next_step(runtime, location.flags)
    if advice:
        with suppress(OSError):  # the exit code is the goal's, whether or not anyone is reading
            terminal.say(advice)
    return exit_for(goal)


def _order(arguments: argparse.Namespace, requirements: Requirements, key: str, limits: Limits) -> GoalOrder:
    """What the user asks for. A bad key, objective or criterion is refused now, before a store is made for it."""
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
        if order.replace:
            raise UsageError("--replace needs the new OBJECTIVE.")
        return order
    with open_store(MEMORY) as scratch:
        try:
            Runtime(scratch, key, limits=limits).create(objective, criteria=requirements.criteria_texts)
        except GoalkitError as error:
            if requirements.file is None:
                raise
            raise UsageError(f"{arguments.file}: {error}") from error
    return order


def _program(arguments: argparse.Namespace) -> Program:
    program = program_from(arguments)
    if arguments.limit_pattern is None:
        return program
    if not isinstance(program, PlainProgram):
        raise UsageError("--limit-pattern is for a plain --agent. Other agents report their limits themselves.")
    return evolve(program, limit_pattern=arguments.limit_pattern)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(not_blank(text), re.MULTILINE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from error
    if pattern.search(""):
        raise argparse.ArgumentTypeError(f"{text!r} matches empty output, so any turn could pass for a limit")
    return pattern
