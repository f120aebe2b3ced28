"""`prune`: delete the finished conversations in which nothing has changed for a long time."""

import argparse
import time

from goalkit import Goal, GoalkitError, Status, Store, StoreError
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command, duration_seconds
from goalkit.conversations.listing import NO_GOAL, prune_conversations
from goalkit.overnight.placement import give_up
from goalkit.supervise.hooks.state import remove_hook_files
from goalkit.supervise.status import status_name


def register(commands: Commands) -> None:
    summary = "remove for good the complete and cleared goals that have not changed for some time"
    parser = add_command(commands, "prune", _prune, summary, user_only=True)
    age_help = "how long it must have been unchanged, such as 12h or 30d"
    parser.add_argument("--older-than", type=_age_seconds, required=True, metavar="TIME", help=age_help)
    status_help = f"the goals with this status instead; {NO_GOAL} is for those with no goal, such as a context alone"
    parser.add_argument("--status", choices=[*(each.value for each in Status), NO_GOAL], help=status_help)
    parser.add_argument("--prefix", default="", metavar="TEXT", help="only keys that begin with this")
    parser.add_argument("--dry-run", action="store_true", help="show what would be removed, and remove nothing")


def _age_seconds(text: str) -> float:
    """Elsewhere a bare number is seconds. Here one that was meant as days would delete nearly everything."""
    seconds = duration_seconds(text)
    if not text.strip()[-1].isalpha():
        raise argparse.ArgumentTypeError(f"{text!r} needs a unit: s, m, h or d")
    return seconds


def _prune(arguments: argparse.Namespace) -> int:
    if "key" in arguments:  # to ignore it would remove far more than the user meant
        raise UsageError("prune works on the whole store. Narrow it with --prefix, or use `goalkit delete --key`.")
    location, count = GoalLocation.of(arguments), 0
    if location.file and not location.file.exists():  # a nightly job would otherwise succeed, and never delete anything
        raise StoreError(f"There is no store at {location.name}. Name one with --store.")
    verb = "Would delete" if arguments.dry_run else "Deleted"
    with location.open(read_only=arguments.dry_run) as store:
        for key, goal in prune_conversations(
            store,
            time.time() - arguments.older_than,
            status=arguments.status,
            prefix=arguments.prefix,
            dry_run=arguments.dry_run,
            on_damaged=_report_damage,
            may_delete=lambda key: _lets_go(store, key, dry_run=arguments.dry_run),
        ):
            count += 1
            if not arguments.dry_run:
                remove_hook_files(location.folder, key)
            terminal.say(f"{verb} {key!r} ({_status(goal)}).")
    terminal.say(f"{verb} {count:,} conversation{'' if count == 1 else 's'} in {location.name}.")
    return Exit.OK


def _lets_go(store: Store, key: str, *, dry_run: bool) -> bool:
    try:
        give_up(store, key, dry_run=dry_run)
    except GoalkitError as error:
        terminal.complain(f"{key!r} was kept. {error}")
        return False
    return True


def _status(goal: Goal | None) -> str:
    return status_name(goal) if goal else "no goal"


def _report_damage(key: str, error: StoreError) -> None:
    terminal.complain(f"{key!r} is damaged, and was kept; `goalkit delete --key` removes it. {error}")
