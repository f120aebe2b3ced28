"""`pause`, `resume`, `edit` and `clear`: the user's commands, which work from any terminal."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

from goalkit import Goal, Limits, Runtime, TransitionError
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_author_flag, add_budget_flags, add_command, author, budget_flags
from goalkit.cli.requirement_flags import with_long_objectives
from goalkit.supervise.status import next_step
from goalkit.supervise.steering import resume


def register(commands: Commands) -> None:
    pause = add_command(commands, "pause", _pause, "stop the goal and its agent, and keep the goal", user_only=True)

    resume = add_command(commands, "resume", _resume, "make a stopped goal active again", user_only=True)
    message_help = "tell the agent something; this also works while the goal is active"
    resume.add_argument("-m", "--message", metavar="TEXT", help=message_help)
    add_budget_flags(resume)

    edit = add_command(commands, "edit", _edit, "change the objective, keeping the counts", user_only=True)
    edit.add_argument("objective", metavar="OBJECTIVE")

    clear = add_command(commands, "clear", _clear, "remove the goal, keeping its log", user_only=True)
    for parser in (pause, resume, edit, clear):
        add_author_flag(parser)


def _pause(arguments: argparse.Namespace) -> int:
    with _steering(arguments, "Paused.") as (runtime, _):
        runtime.pause(by=author(arguments))
    return Exit.OK


def _resume(arguments: argparse.Namespace) -> int:
    with _steering(arguments, "Active.") as (runtime, goal):
        flags, advice = budget_flags(arguments), next_step(runtime, GoalLocation.of(arguments).flags)
        if goal.review and not arguments.message:
            raise TransitionError(f"The goal awaits your review. {advice}")
        resumed = resume(runtime, budget_flags=flags, message=arguments.message, by=author(arguments))
        if resumed == goal and not arguments.message:
            raise TransitionError(f"The goal is already active. {advice}")
    return Exit.OK


def _edit(arguments: argparse.Namespace) -> int:
    with _steering(arguments, "Edited.") as (runtime, _):
        runtime.edit(arguments.objective, by=author(arguments))
    return Exit.OK


def _clear(arguments: argparse.Namespace) -> int:
    with _steering(arguments, "Cleared.") as (runtime, _):
        runtime.clear(by=author(arguments))
    return Exit.OK


@contextmanager
def _steering(arguments: argparse.Namespace, done: str) -> Iterator[tuple[Runtime, Goal]]:
    """The goal to command. Afterwards, say what the user can do next."""
    location = GoalLocation.of(arguments)
    with location.open() as store:
        location = location.the_one(store)
        runtime = Runtime(store, location.key, limits=with_long_objectives(Limits()))
        if (before := runtime.goal) is None:
            raise location.no_goal()
        yield runtime, before
        advice = next_step(runtime, location.flags)
    terminal.say(f"{done} {advice}".rstrip())
