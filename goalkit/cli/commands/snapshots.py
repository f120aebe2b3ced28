"""`diff` and `restore`: what each turn did to the files, and putting a turn's files back."""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

from goalkit import Goal, GoalkitError, Status, Store
from goalkit.cli import terminal
from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command
from goalkit.overnight.placement import reopen
from goalkit.runtime.sync import Runtime
from goalkit.secrets import secret_hider
from goalkit.workspace.describing import first_lines
from goalkit.workspace.history import Workspace

_FILES_AT_ONCE = 200
_LIST_BYTES = 2_000


def register(commands: Commands) -> None:
    diff = add_command(commands, "diff", _diff, "show what the goal, or one turn, did to the files")
    span = diff.add_mutually_exclusive_group()
    span.add_argument("--turn", type=_number, metavar="N", help="show only this turn")
    span.add_argument("--since", type=_number, default=0, metavar="N", help="show the turns after this one")
    diff.add_argument("--patch", action="store_true", help="print the exact bytes, for `git apply`")

    restore = add_command(commands, "restore", _restore, "put the files back as a turn left them", user_only=True)
    tree = restore.add_mutually_exclusive_group(required=True)
    tree.add_argument("--turn", type=_number, metavar="N", help="0 is the start")
    undo_help = "go back to the files that the last restore replaced, or the one with this number"
    tree.add_argument("--undo", type=_number, nargs="?", const=-1, metavar="N", help=undo_help)
    restore.add_argument("paths", nargs="*", metavar="PATH", help="restore only these files or folders")


def _diff(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments)
    with location.open(read_only=True) as store:
        workspace, _ = _open(location.the_one(store), store)
        old, new = workspace.span(arguments.turn, since=arguments.since)
        if arguments.patch and not sys.stdout.isatty():
            terminal.pass_through(workspace.snapshots.patch(old, new))
            return Exit.OK
        changes = workspace.snapshots.changes(old, new)
        terminal.say("\n".join(workspace.describer.describe(changes).lines) or "No file changed.")
        for start in range(0, len(changes), _FILES_AT_ONCE):
            for diff in workspace.describer.diffs(changes[start : start + _FILES_AT_ONCE]):
                terminal.say(f"\n{diff}")
    return Exit.OK


def _restore(arguments: argparse.Namespace) -> int:
    from goalkit.supervise.driving import only_run  # slow to load, and `diff` has no need of it

    location = GoalLocation.of(arguments)
    with location.open() as store, ExitStack() as stack:
        location = location.the_one(store)
        here = location.folder if reopen(Runtime(store, location.key)) else Path.cwd()
        workspace, goal = _open(location, store)
        if goal and goal.status is Status.ACTIVE and (goal.open_turn or goal.wake_at):
            raise GoalkitError(f"An agent is at work on these files. Stop it first, with {location.command('pause')}.")
        # A run has no open turn during its first checks, nor while it ends the agent of a goal that was just paused.
        stack.enter_context(only_run(Runtime(store, location.key)))
        replaced = workspace.before_restores()
        if arguments.turn is not None:
            tree = workspace.tree_of(arguments.turn)
        elif (number := len(replaced) if arguments.undo < 0 else arguments.undo) in replaced:
            tree = replaced[number]
        else:
            raise GoalkitError(f"There is no such restore to undo: this goal has had {len(replaced)}.")
        root = workspace.snapshots.root
        made, left = workspace.restore(tree, [os.path.relpath(here / each, root) for each in arguments.paths])
        lines = workspace.describer.describe(made).lines or ["No file differs, so none was restored."]
        terminal.say("\n".join(first_lines(lines, _LIST_BYTES)))
        if names := first_lines([workspace.describer.name(change.path) for change in left], _LIST_BYTES):
            terminal.say(f"These are ignored, or too large to have a copy, and stay as they are: {', '.join(names)}")
        if made and here != Path.cwd():
            terminal.say(f"The files are in the goal's worktree, {root}.")
        if made:
            terminal.say(f"To undo this: {location.command(f'restore --undo {len(replaced) + 1}')}")
    return Exit.OK


def _open(location: GoalLocation, store: Store) -> tuple[Workspace, Goal | None]:
    """A goal that was cleared keeps its snapshots, since they may hold work that the agent discarded."""
    goal, kept_in = Runtime(store, location.key).goal, store.folder_for(location.key, create=False)
    workspace = Workspace.find(kept_in, location.folder, secret_hider(os.environ), location.file)
    if workspace and (goal is None or goal.id == workspace.goal_id):
        return workspace, goal
    if goal is None:
        raise location.no_goal()
    raise GoalkitError("This goal has no snapshots. They are taken by `goalkit run` and the hooks, on their machine.")


def _number(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number")
    return int(text)
