"""`report`: what needs the user, and what became of each goal."""

import argparse
import os
from collections.abc import Sequence

from goalkit import GoalkitError, Runtime, Store
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command
from goalkit.cli.report_formats import FORMATS, as_markdown
from goalkit.overnight.report import GoalReport, report_of


def register(commands: Commands) -> None:
    summary = "show what needs you, and what became of each goal, or of the one that --key names"
    parser = add_command(commands, "report", _report, summary)
    format_help = "markdown fits a pull request; html is one file, with plots and diffs (default: %(default)s)"
    parser.add_argument("--format", choices=FORMATS, default="text", help=format_help)


def _report(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments)
    with location.open(read_only=True) as store:
        wanted = [location] if location.is_named else location.all_in(store)
        if not (reports := _reports(store, wanted, with_diffs=arguments.format == "html")):
            raise location.no_goal()
    text = FORMATS[arguments.format](reports)
    if arguments.format == "text":
        terminal.write(text)
    else:  # a file is UTF-8, whatever the terminal's encoding is
        terminal.pass_through(text.encode())
    return Exit.OK


def add_to_step_summary(store: Store, locations: Sequence[GoalLocation]) -> None:
    """In a job of GitHub Actions, the report appears on the run's page. A failure changes no outcome."""
    try:
        if (path := os.environ.get("GITHUB_STEP_SUMMARY")) and (reports := _reports(store, locations)):
            with open(path, "a", encoding="utf-8") as file:
                file.write(f"\n{as_markdown(reports)}")
    except (GoalkitError, OSError) as error:
        terminal.complain(f"warning: the report could not be added to GITHUB_STEP_SUMMARY: {error}")


def _reports(store: Store, locations: Sequence[GoalLocation], *, with_diffs: bool = False) -> list[GoalReport]:
    return [
        report_of(runtime, goal, each.folder, each.flags, with_diffs=with_diffs)
        for each in locations
        if (goal := (runtime := Runtime(store, each.key)).goal)
    ]
