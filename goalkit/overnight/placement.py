"""Where a goal works: the life of its worktree, from its making to its removal, so that any process can carry it on.

A record is written before each step that a crash could cut short. It lies with the goal's snapshots.
"""

import hashlib
import json
import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Self

import msgspec
from attrs import evolve, frozen

from goalkit.core.goal import Status
from goalkit.core.text import UTF8
from goalkit.errors import GoalkitError
from goalkit.process.locks import locked_or_refused
from goalkit.runtime.sync import Runtime
from goalkit.stores.base import Store
from goalkit.supervise.location import put_file
from goalkit.supervise.status import LISTED_LOCK, status_name
from goalkit.workspace import worktrees
from goalkit.workspace.describing import first_lines
from goalkit.workspace.git import repository_root
from goalkit.workspace.worktrees import Worktree

_RECORD = "worktree.json"
_SUBJECT_BYTES = 72
_NAMES_BYTES = 300
_LOCK_SECONDS = 3


@frozen(kw_only=True)
class Placement:
    """`subfolder` is the part of the repository in which `run` was typed.

    A worktree that `is_partial` is half made or half removed, and holds nobody's work. A whole one has a `set_up_ns`.
    With neither, whatever lies at `path` is not goalkit's. `start` is the commit at which the branch began, and is
    empty until it was ready for an agent. `finished` is the id of the last complete goal whose work became `commit`.
    """

    checkout: str
    path: str
    branch: str
    subfolder: str
    start: str = ""
    set_up_ns: int = 0
    is_partial: bool = False
    finished: str = ""
    commit: str = ""

    @classmethod
    def new(cls, folder: Path, key: str) -> Self:
        """A worktree lies beside the checkout if it can, where a path such as ../shared still leads to its place."""
        checkout = repository_root(folder := folder.resolve())
        if checkout is None or not worktrees.commit_of(checkout, "HEAD"):
            raise GoalkitError("--worktree needs a git repository that has a commit.")
        branch, parent = worktrees.branch_for(key), checkout.parent
        if repository_root(parent) or not os.access(parent, os.W_OK):
            state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
            parent = Path(state, "goalkit", "worktrees", hashlib.sha256(bytes(checkout)).hexdigest()[:12]).resolve()
        if parent.is_relative_to(checkout):
            raise GoalkitError(f"There is no place for worktrees outside {checkout}. Set XDG_STATE_HOME to one.")
        path = parent / f"{checkout.name}.{branch.replace('/', '-')}"
        return cls(checkout=str(checkout), path=str(path), branch=branch, subfolder=os.path.relpath(folder, checkout))

    @classmethod
    def read(cls, store: Store, key: str) -> Self | None:
        file = store.folder_for(key, create=False) / _RECORD
        try:
            return msgspec.convert(json.loads(file.read_bytes()), cls)
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise GoalkitError(f"{file} is damaged: {error}") from error

    @property
    def worktree(self) -> Worktree:
        return Worktree(Path(self.checkout), Path(self.path), self.branch, self.set_up_ns)

    @property
    def folder(self) -> Path:
        return Path(self.path, self.subfolder)

    @property
    def is_ready(self) -> bool:
        return bool(self.set_up_ns) and self.worktree.exists

    def written(self, runtime: Runtime) -> Self:
        put_file(runtime.store.folder_for(runtime.key) / _RECORD, json.dumps(msgspec.to_builtins(self)).encode())
        return self

    def refuse_to_take_over(self) -> None:
        """Call this for a placement that has no record yet."""
        if other := worktrees.branch_in_the_way(Path(self.checkout), self.branch):
            raise GoalkitError(
                f"The branch {other} is not this goal's, and is in the way of its own. "
                "Rename it with `git branch -m`, or give the goal another name."
            )
        self.refuse_a_taken_path()

    def refuse_a_taken_path(self) -> None:
        if os.path.lexists(self.path):
            raise GoalkitError(f"{self.path} is in the way of the worktree. Move it, or give the goal another name.")


def is_placed(runtime: Runtime, wanted: Placement | None, *, is_replaced: bool) -> bool:
    """Whether the goal has a record. It refuses a run that would carry the goal on anywhere else."""
    kept = Placement.read(runtime.store, runtime.key)
    if kept and wanted is None and runtime.goal and not is_replaced:
        raise GoalkitError(f"This goal works on the branch {kept.branch}. Add --worktree.")
    if kept and wanted and kept.folder != wanted.folder:
        raise GoalkitError(f"This goal was begun in {Path(kept.checkout, kept.subfolder)}, and works in {kept.path}.")
    return kept is not None


def forget(runtime: Runtime) -> None:
    """Let a new goal under this key work in the checkout."""
    release(runtime.store, runtime.key)
    (runtime.store.folder_for(runtime.key, create=False) / _RECORD).unlink(missing_ok=True)


def prepare(
    runtime: Runtime, new: Placement, head: str, bases: Mapping[str, str], set_up: Callable[[Placement], None]
) -> None:
    """Have the goal's worktree ready. A new branch begins at `head`, or from the commits of the goals in `bases`.

    If that fails, or `set_up` raises, nothing is left that was made for it.
    """
    if (placement := Placement.read(runtime.store, runtime.key)) and placement.is_ready:
        return
    if placement is None:
        new.refuse_to_take_over()
    placement = _begun(runtime, placement or new)
    worktree = placement.worktree
    try:
        worktree.add(next(iter(bases.values()), head))
        for count, (key, commit) in enumerate(bases.items()):
            if conflicts := worktree.merge(commit, f"Merge the work of {key}"):
                others = " and ".join([*bases][:count]) or placement.branch
                raise GoalkitError(
                    f"the work of {key} has a merge conflict with that of {others}, in {_some(conflicts)}. "
                    "Merge one of their branches into the other."
                )
        placement.folder.mkdir(parents=True, exist_ok=True)
        set_up(placement)
    except BaseException:
        _emptied(runtime, placement)
        if not placement.start:
            forget(runtime)
        raise
    placement = evolve(placement, start=placement.start or worktree.tip)
    evolve(placement, set_up_ns=time.time_ns(), is_partial=False).written(runtime)


def reopen(runtime: Runtime) -> bool:
    """Check a complete goal's branch out again, for the user. Gives whether the goal is one that has a worktree."""
    placement = Placement.read(runtime.store, runtime.key)
    if placement and placement.start and not placement.is_ready:
        _begun(runtime, placement).worktree.add(placement.commit or placement.start)
        evolve(placement, set_up_ns=time.time_ns(), is_partial=False).written(runtime)
    return placement is not None


def save_work(runtime: Runtime) -> None:
    """Commit a stopped goal's work. A complete goal's worktree then goes, unless it holds more than the branch."""
    goal, placement = runtime.goal, Placement.read(runtime.store, runtime.key)
    if goal is None or placement is None:
        return
    is_complete = goal.status is Status.COMPLETE
    if placement.finished != goal.id:
        if placement.is_ready:
            subject = "WIP: " * (not (is_complete or goal.review)) + goal.objective.strip().partition("\n")[0]
            note = f"The goal {runtime.key} was {status_name(goal)} after turn {goal.turn_count}."
            placement.worktree.commit(f"{UTF8.head(subject, _SUBJECT_BYTES)}\n\n{note}\n")
        if is_complete:
            placement = evolve(placement, finished=goal.id, commit=placement.worktree.tip).written(runtime)
    if is_complete:
        with suppress(UnsavedWorkError):
            release(runtime.store, runtime.key)


class UnsavedWorkError(GoalkitError):
    code = "unsaved_work"


def release(store: Store, key: str, *, dry_run: bool = False) -> None:
    """Remove the goal's worktree, if it has one, and keep its branch. It refuses if any work would be lost."""
    if (placement := Placement.read(store, key)) is None:
        return
    if placement.set_up_ns and (unsaved := placement.worktree.unsaved()):
        raise UnsavedWorkError(
            f"The worktree of {key!r} holds work that is not committed: {_some(unsaved)}. "
            f"Commit it, or drop it with `git worktree remove --force {placement.path}`."
        )
    if not dry_run:
        _emptied(Runtime(store, key), placement)


def give_up(store: Store, key: str, *, dry_run: bool = False) -> None:
    """Call this before a conversation is deleted, so that its worktree is not left behind with no owner."""
    if (store.folder_for(key, create=False) / _RECORD).exists():
        with claimed(store, key):
            release(store, key, dry_run=dry_run)


def claimed(store: Store, key: str) -> AbstractContextManager[None]:
    """Keep other runs, and `delete`, away from a goal and its worktree."""
    refusal = f"Another run has the goal {key!r}. Wait for it to end, or end it with Ctrl-C."
    return locked_or_refused(store.folder_for(key) / LISTED_LOCK, _LOCK_SECONDS, refusal)


def _begun(runtime: Runtime, placement: Placement) -> Placement:
    """The placement, with its path free and claimed for a new worktree."""
    (placement := _emptied(runtime, placement)).refuse_a_taken_path()
    return evolve(placement, is_partial=True).written(runtime)


def _emptied(runtime: Runtime, placement: Placement) -> Placement:
    """The placement with no worktree. A branch on which no agent has worked goes too, to begin anew."""
    # A folder that is no longer a worktree may hold anything, so it stays.
    if placement.is_partial or placement.is_ready or (placement.set_up_ns and not os.path.lexists(placement.path)):
        placement = evolve(placement, set_up_ns=0, is_partial=True).written(runtime)
        placement.worktree.remove(with_branch=not placement.start)
        return evolve(placement, is_partial=False).written(runtime)
    return evolve(placement, set_up_ns=0)


def _some(names: list[str]) -> str:
    return ", ".join(first_lines(names, _NAMES_BYTES))
