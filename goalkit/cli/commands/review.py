"""`review`, `approve` and `reject`: the user's decision on a finish, or on a tool call."""

import argparse

from attrs import evolve

from goalkit import Runtime, Status
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_author_flag, add_command, author, not_blank
from goalkit.core.text import clip
from goalkit.overnight.placement import reopen, save_work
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
    with location.open(read_only=True) as store:
        meant = location.meant(store)
        awaiting = [each for each in meant if (goal := Runtime(store, each.key).goal) and goal.review]
        if not awaiting and len(meant) > 1:
            terminal.say("No finish awaits your review.")
        else:
            named = (evolve(each, is_named=True).the_one(store) for each in awaiting or meant)
            terminal.say("\n\n\n".join(_review_of(Runtime(store, each.key), each) for each in named))
    return Exit.OK


def _review_of(runtime: Runtime, location: GoalLocation) -> str:
    if (goal := runtime.goal) is None:
        raise location.no_goal()
    if goal.review is None:
        return f"No finish awaits your review: the goal is {status.status_name(goal)}."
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
    return "\n\n".join(filter(None, parts))


def _approve(arguments: argparse.Namespace) -> int:
    return _decide(arguments, accepted=True)


def _reject(arguments: argparse.Namespace) -> int:
    return _decide(arguments, accepted=False)


def _decide(arguments: argparse.Namespace, *, accepted: bool) -> int:
    location = GoalLocation.of(arguments)
    with location.open() as store:
        location = location.the_one(store)
        if (runtime := Runtime(store, location.key)).goal is None:
            raise location.no_goal()
        if accepted and runtime.goal.review:
            reopen(runtime)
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
        if goal.status is Status.COMPLETE:
            save_work(runtime)
        advice = status.next_step(runtime, location.flags)
    now = "" if goal.status is Status.ACTIVE else f" The goal is {status.status_name(goal)}."
    terminal.say(f"{'Approved' if accepted else 'Rejected'}.{now} {advice}".rstrip())
    return Exit.OK
