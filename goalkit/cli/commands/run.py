"""`run`: start a goal or several, or carry them on."""

import argparse
import re

from goalkit.cli.options import (
    Commands,
    add_author_flag,
    add_budget_flags,
    add_command,
    count,
    duration_seconds,
    not_blank,
)
from goalkit.cli.program_flags import add_program_flags
from goalkit.cli.requirement_flags import add_requirement_flags
from goalkit.supervise.program import LIMIT_WAIT_SECONDS
from goalkit.supervise.status import duration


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
    add_requirement_flags(parser, several_files=True)
    add_budget_flags(parser)

    add = parser.add_argument_group("leaving it to run (--max-cost is for all the goals together)").add_argument
    add("--worktree", action="store_true", help="give each goal a git worktree, and commit its work to goalkit/KEY")
    add("--jobs", type=count, default=1, metavar="N", help="work on this many goals at once; needs --worktree")
    add("--setup", metavar="COMMAND", help="prepare each new worktree, as with `npm ci`")
    add("--on-stop", metavar="COMMAND", help="run when a goal stops, with `status --json` on its standard input")
    add("--json", action="store_true", help="print one line of JSON for each event")

    add = parser.add_argument_group("the provider's usage limits, which are waited out").add_argument
    wait_help = f"how long to wait if the agent names no reset time (default: {duration(LIMIT_WAIT_SECONDS)})"
    add("--limit-wait", type=duration_seconds, default=LIMIT_WAIT_SECONDS, metavar="TIME", help=wait_help)
    add("--limit-pattern", type=_pattern, metavar="REGEX", help="what a plain --agent prints when it meets a limit")


def _run(arguments: argparse.Namespace) -> int:
    # Imported here, so that `goalkit --help` starts quickly.
    from goalkit.cli.running import run_goals

    return run_goals(arguments)


def _pattern(text: str) -> re.Pattern[str]:
    try:
        pattern = re.compile(not_blank(text), re.MULTILINE)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from error
    if pattern.search(""):
        raise argparse.ArgumentTypeError(f"{text!r} matches empty output, so any turn could pass for a limit")
    return pattern
