"""`list`, `delete`, `export` and `import`: the operator's commands, for whole conversations."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import BinaryIO

import goalkit
from goalkit import Goal, GoalkitError, Status
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command, count
from goalkit.overnight.placement import give_up
from goalkit.supervise.hooks.state import remove_hook_files, with_spooled_results
from goalkit.supervise.status import status_name
from goalkit.tools.reports import goal_json

_STANDARD_STREAM = "-"
_OBJECTIVE_CHARS = 60


def register(commands: Commands) -> None:
    parser = add_command(commands, "list", _list, "show each conversation in the store, and its goal")
    parser.add_argument("--status", choices=[each.value for each in Status], help="only goals with this status")
    parser.add_argument("--prefix", default="", metavar="TEXT", help="only keys that begin so")
    parser.add_argument("--after", metavar="KEY", help="only keys that sort after this one, for the next page")
    parser.add_argument("--limit", type=count, metavar="N", help="at most this many")
    parser.add_argument("--json", action="store_true", help="print one array")

    add_command(commands, "delete", _delete, "remove the conversation that --key names, for good", user_only=True)

    # An export holds what a held-out check printed.
    parser = add_command(commands, "export", _export, "write a conversation as JSON Lines", user_only=True)
    file_help = "a new file (default: standard output)"
    parser.add_argument("file", nargs="?", default=_STANDARD_STREAM, metavar="FILE", help=file_help)

    summary = "add an exported conversation, under its own key or --key"
    parser = add_command(commands, "import", _import, summary, user_only=True)
    parser.add_argument("file", metavar="FILE", help="an export, or - for standard input")


def _list(arguments: argparse.Namespace) -> int:
    location, shown = GoalLocation.of(arguments), 0
    damage: dict[str, GoalkitError] = {}
    filters = {name: getattr(arguments, name) for name in ("status", "prefix", "after", "limit")}
    with location.open(read_only=True) as store:
        listing = goalkit.list_conversations(store, **filters, on_damaged=damage.__setitem__)
        # Each row is written as it is read, since a store has no bound.
        for shown, (key, goal) in enumerate(listing, 1):
            error = damage.pop(key, None)
            if arguments.json:
                entry = {"key": key, "goal": goal and goal_json(goal)} | ({"damaged": str(error)} if error else {})
                terminal.write(("[" if shown == 1 else ",\n") + json.dumps(entry))
            else:
                if shown == 1:
                    terminal.say(_row("KEY", "STATUS", "TURNS", "OBJECTIVE"))
                terminal.say(_goal_row(key, goal, is_damaged=error is not None))
    for key, error in damage.items():  # --status has left these out
        terminal.complain(f"warning: {key!r} is damaged: {error}")
    if arguments.json:
        terminal.write("]\n" if shown else "[]\n")
    elif not shown:
        what = f"{arguments.status} goals" if arguments.status else "conversations"
        such = "such " if arguments.prefix or arguments.after else ""
        terminal.say(f"There are no {such}{what} in {location.name}.")
    return Exit.OK


def _goal_row(key: str, goal: Goal | None, *, is_damaged: bool) -> str:
    key = key if key.isprintable() else repr(key)
    if goal is None:
        return _row(key, "damaged" if is_damaged else "no goal", "", "")
    # Made safe before it is cut, since half of a URL no longer shows where its password is.
    objective = " ".join(terminal.visible(goal.objective).split())
    if len(objective) > _OBJECTIVE_CHARS:
        objective = objective[: _OBJECTIVE_CHARS - 1] + "…"
    return _row(key, status_name(goal), f"{goal.turn_count:,}", objective)


def _row(key: str, status: str, turns: str, objective: str) -> str:
    return f"{key:<24}  {status:<28}  {turns:>5}  {objective}".rstrip()


def _delete(arguments: argparse.Namespace) -> int:
    if "key" not in arguments:
        raise UsageError("A delete cannot be undone, so name the conversation with --key. `goalkit list` shows them.")
    location = GoalLocation.of(arguments)
    with location.open() as store:
        give_up(store, location.key)
        if not goalkit.delete_conversation(store, location.key):
            raise GoalkitError(f"There is no conversation {location.key!r} in {location.name}.")
    remove_hook_files(location.folder, location.key)
    terminal.say(f"Deleted {location.key!r}.")
    return Exit.OK


def _export(arguments: argparse.Namespace) -> int:
    location, to_output = GoalLocation.of(arguments), arguments.file == _STANDARD_STREAM
    with (
        location.open(read_only=True) as stored,
        with_spooled_results(stored, location.key) as store,
        _standard_output() if to_output else _new_file(arguments.file) as file,
    ):
        goalkit.export_conversation(store, location.key, file)
    if not to_output:
        terminal.say(f"Exported {location.key!r} to {arguments.file}.")
    return Exit.OK


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    """An export is safe for a terminal as it is."""
    try:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    except OSError:
        terminal.abandon(sys.stdout)
        raise


@contextmanager
def _new_file(path: str) -> Iterator[BinaryIO]:
    """A private file that replaces no other, is on the disk when the block ends, and is removed if it fails."""
    if os.path.lexists(path):
        raise GoalkitError(f"{path} is already there, and was left as it is. Name a new file.")
    with open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
        try:
            yield file
            file.flush()
            os.fsync(file.fileno())  # the next command may well delete the original
        except BaseException:
            os.remove(path)
            raise


def _import(arguments: argparse.Namespace) -> int:
    location, from_input = GoalLocation.of(arguments, here=True), arguments.file == _STANDARD_STREAM
    with (
        nullcontext(sys.stdin.buffer) if from_input else open(arguments.file, "rb") as file,
        location.open(create=True) as store,
    ):
        key = goalkit.import_conversation(store, file, key=getattr(arguments, "key", None))
    terminal.say(f"Imported {key!r} into {location.name}.")
    return Exit.OK
