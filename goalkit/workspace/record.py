"""The workspace of one goal: what changed in it since the last look, as facts for the verifier."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from attrs import frozen

from goalkit.core.text import UTF8, clip
from goalkit.workspace import git
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache, Copies
from goalkit.workspace.changes import Change, changes_between
from goalkit.workspace.contents import TEXT_BYTES
from goalkit.workspace.diffs import file_diff, first_lines, share_room, shown_path
from goalkit.workspace.snapshot import FileState, Snapshot, take_snapshot

# A verifier is shown 8,000 bytes of a record, so a longer report is split and not cut again.
_FACT_BYTES = 7_000
_LIST_BYTES = 4_000
_COMMITS_BYTES = 1_500
_DIFF_BYTES = 24_000
_DIFFED_FILES = 50


@frozen
class Update:
    """One look at the workspace. There are no `facts` if no file changed and no commit was made."""

    tree_before: str
    tree: str
    facts: Sequence[str]
    summary: Sequence[str]
    snapshot: Snapshot


@frozen
class Workspace:
    """Each method that looks at the files may raise `GitError`. Paths are shown relative to `folder`."""

    root: Path
    folder: Path
    cache: Cache
    own_files: OwnFiles
    hide: Callable[[str], str]

    def watch(self, *, goal_is_new: bool) -> None:
        """Take the first snapshot, unless there is one."""
        if self._last() is None:
            snapshot = self._take(None)
            self._save(snapshot, is_start=goal_is_new)

    def look(self) -> Update:
        """What changed since the last snapshot. Once that is recorded, `accept` it."""
        last = self._last()
        now = self._take(last)
        before = last or now
        changes = changes_between(before.files, now.files) if before.tree != now.tree else []
        listed = first_lines([self._describe(change) for change in changes], _LIST_BYTES)
        summary = [*listed, *first_lines(self._commits(before.head, now.head), _COMMITS_BYTES)]
        if not summary:
            return Update(before.tree, now.tree, (), (), now)
        edits = [change for change in changes if change.moved_from is None]
        diffs = share_room([self._diff(change) for change in edits[:_DIFFED_FILES]], _DIFF_BYTES, self.hide)
        if len(edits) > _DIFFED_FILES:
            diffs.append(f"The diffs of {len(edits) - _DIFFED_FILES:,} more files are left out.")
        heading = "\n".join(["goalkit compared the files with their state before this turn:", *summary])
        return Update(before.tree, now.tree, _pack([heading, *diffs]), summary, now)

    def accept(self, update: Update) -> None:
        self._save(update.snapshot, is_start=False)

    def skip_changes(self) -> None:
        """Pass over what a check has just written, such as a report with a timestamp. It is not the agent's work."""
        last = self._last()
        self._save(self._take(last), is_start=self._is_start(last))

    def is_as_found(self) -> bool:
        """Whether the last snapshot is known to have the files and the commit with which the goal began."""
        return self._is_start(self._last())

    def _is_start(self, snapshot: Snapshot | None) -> bool:
        return snapshot is not None and self.cache.get("start") == _identity(snapshot)

    def _last(self) -> Snapshot | None:
        try:
            return msgspec.msgpack.decode(self.cache.get("snapshot") or b"", type=Snapshot)
        except msgspec.DecodeError:
            return None

    def _take(self, previous: Snapshot | None) -> Snapshot:
        snapshot = take_snapshot(self.root, previous, self.own_files, copies := Copies())
        self.cache.put(copies)
        return snapshot

    def _save(self, snapshot: Snapshot, *, is_start: bool) -> None:
        start = {"start": _identity(snapshot)} if is_start else {}
        self.cache.put({"snapshot": msgspec.msgpack.encode(snapshot), **start})

    def _commits(self, old: str, new: str) -> list[str]:
        if old == new:
            return []
        commits = git.commits_between(self.root, old, new) if new else []
        lines = [f"commit {UTF8.head(self.hide(commit), 200)}" for commit in commits]
        return lines or [f"HEAD moved from {old[:7]} to {new[:7] or 'a branch with no commits'}"]

    def _describe(self, change: Change) -> str:
        source = f"{self._name(change.moved_from)} to " if change.moved_from else ""
        line = f"{change.verb} {source}{self._name(change.path)}"
        if change.new is None:
            return line
        if change.new.kind != (change.old.kind if change.old else "file"):
            line += f" ({change.new.kind})"
        return line + (f" ({change.new.size_bytes:,} bytes)" if change.new.size_bytes > TEXT_BYTES else "")

    def _diff(self, change: Change) -> str:
        return file_diff(self._name(change.path), self._content(change.old), self._content(change.new))

    def _content(self, state: FileState | None) -> bytes | None:
        if state is None:
            return b""
        return self.cache.content(state.blob_id) if state.size_bytes <= TEXT_BYTES else None

    def _name(self, path: bytes) -> str:
        return shown_path(self.root / os.fsdecode(path), self.folder)


def _identity(snapshot: Snapshot) -> bytes:
    return f"{snapshot.tree} {snapshot.head}".encode()


def _pack(parts: Sequence[str]) -> list[str]:
    """The parts in order, in as few facts as hold them."""
    facts: list[str] = []
    for part in (clip(part, _FACT_BYTES) for part in parts):
        if facts and UTF8.size(facts[-1]) + UTF8.size(part) < _FACT_BYTES:
            facts[-1] += f"\n\n{part}"
        else:
            facts.append(part)
    return facts
