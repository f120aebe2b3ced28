"""`review`, `approve` and `reject`: the user's decision on a finish, or on a tool call."""

import argparse

from goalkit import Status
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_author_flag, add_command, author, not_blank
from goalkit.core.text import clip
from goalkit.supervise import status
from goalkit.supervise.review import changes_to_review, decide
from goalkit.workspace.describing import first_lines

_OBJECTIVE_BYTES = 300
_WARNINGS_BYTES = 1_000


def register(commands: Commands) -> None:
    add_command(commands, "review", _review, "show why you are needed, and the changes that matter most")
    approve = add_command(
        commands, "approve", _approve, "accept the finish or the call that awaits you", user_only=True
    )
    approve.add_argument("-m", "--message", default="", metavar="TEXT", help="a note for the log")
    reject = add_command(commands, "reject", _reject, "send the work back to the agent", user_only=True)
    reject.add_argument("-m", "--message", required=True, type=not_blank, metavar="TEXT", help="what must change")
    for parser in (approve, reject):
        parser.add_argument(
            "--review", metavar="ID", help="decide only if this is still the review, as `status` shows it"
        )
        add_author_flag(parser)


def _review(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments)
    with location.runtime(read_only=True) as runtime:
        if (goal := runtime.goal) is None:
            raise location.no_goal()
        if goal.review is None:
            terminal.say(f"No finish awaits your review: the goal is {status.status_name(goal)}.")
            return Exit.OK
        changes = changes_to_review(runtime, location.folder, location.flags)
        warnings = status.unsaid(status.warnings_of(runtime, location.flags), goal)
    approve, reject = (
        location.command(f"{words} --review {goal.review.id}") for words in ("approve", "reject -m TEXT")
    )
    parts = [
        status.labelled("Objective: ", clip(goal.objective, _OBJECTIVE_BYTES)),
        status.labelled("Why you:   ", goal.review.question),
        *changes,
        status.labelled("Warnings:  ", "\n".join(first_lines(warnings, _WARNINGS_BYTES))) if warnings else "",
        f"To finish, {approve}. To send the work back, {reject}.",
    ]
    terminal.say("\n\n".join(filter(None, parts)))
    return Exit.OK


def _approve(arguments: argparse.Namespace) -> int:
    return _decide(arguments, accepted=True)


def _reject(arguments: argparse.Namespace) -> int:
    return _decide(arguments, accepted=False)


def _decide(arguments: argparse.Namespace, *, accepted: bool) -> int:
    location = GoalLocation.of(arguments)
    with location.runtime() as runtime:
        if runtime.goal is None:
            raise location.no_goal()
        goal = decide(
            runtime,
            location.folder,
            accepted=accepted,
            reason=arguments.message,
            review_id=arguments.review,
            by=author(arguments),
            store_file=location.file,
            flags=location.flags,
        )
        advice = status.next_step(runtime, location.flags)
    now = "" if goal.status is Status.ACTIVE else f" The goal is {status.status_name(goal)}."
    terminal.say(f"{'Approved' if accepted else 'Rejected'}.{now} {advice}".rstrip())
    return Exit.OK
