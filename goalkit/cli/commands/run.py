"""`run`: start a goal, or carry one on."""

import argparse
import re
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from goalkit.cli import terminal, wording
from goalkit.cli.exits import UsageError, exit_for
from goalkit.cli.location import GoalLocation
from goalkit.cli.next_step import next_step
from goalkit.cli.options import Commands, add_author_flag, add_budget_flags, add_command, duration_seconds, not_blank
from goalkit.cli.program_flags import add_program_flags, program_from
from goalkit.cli.requirement_flags import add_requirement_flags, limits_from, requirements_from
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.program import LIMIT_WAIT_SECONDS, Program


def register(commands: Commands) -> None:
    summary = "keep an agent working until the check passes, or the judge accepts"
    parser = add_command(commands, "run", _run, summary, user_only=True)
    parser.add_argument("objective", nargs="?", metavar="OBJECTIVE", help="what to achieve; leave it out to carry on")
    parser.add_argument("--replace", action="store_true", help="drop an unfinished goal for this one")
    add_author_flag(parser)
    add_program_flags(parser)
    add_requirement_flags(parser)
    add_budget_flags(parser)

    add = parser.add_argument_group("the provider's usage limits, which are waited out").add_argument
    wait_help = f"how long to wait if the agent names no reset time (default: {wording.duration(LIMIT_WAIT_SECONDS)})"
    add("--limit-wait", type=duration_seconds, default=LIMIT_WAIT_SECONDS, metavar="TIME", help=wait_help)
    add("--limit-pattern", type=_pattern, metavar="REGEX", help="what a plain --agent prints when it meets a limit")


def _run(arguments: argparse.Namespace) -> int:
    # Imported here, so that the commands which an agent calls many times a turn start quickly.
    from goalkit.cli.goal_start import GoalStart
    from goalkit.cli.session import Session
    from goalkit.supervise.supervisor import Supervisor

    location, program = GoalLocation.of(arguments), _program(arguments)
    requirements = requirements_from(arguments, is_plain_agent=isinstance(program, PlainProgram))
    start, limits = GoalStart.of(arguments, requirements, location), limits_from(arguments)
    if location.store == ":memory:":
        terminal.complain("warning: nothing is kept, and `goalkit exec` cannot reach a store in memory.")
    start.rehearse(limits)
    with location.open(create=start.objective is not None) as store:
        supervisor = Supervisor(
            store,
            location.key,
            requirements,
            folder=Path.cwd(),
            limits=limits,
            store_file=location.file,
            limit_wait_seconds=arguments.limit_wait,
        )
        session = Session(supervisor, location, program)
        start.apply(session.runtime)
        goal = session.work()
        advice = next_step(session.runtime, location)
    if advice:
        with suppress(OSError):  # the exit code is the goal's, whether or not anyone is reading
            terminal.say(advice)
    return exit_for(goal)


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
