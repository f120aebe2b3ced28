"""One goal's trees: as it found the project, and as each turn left it."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from attrs import frozen

from goalkit.core.text import UTF8, clip
from goalkit.errors import GoalkitError
from goalkit.workspace import git, swapping
from goalkit.workspace.describing import Describer, first_lines, holds_secrets, share_room
from goalkit.workspace.snapshots import Change, Snapshots

# A verifier is shown 8,000 bytes of a record, so a longer report is split and not cut again.
_FACT_BYTES = 7_000
_LIST_BYTES = 4_000
_COMMITS_BYTES = 1_500
_DIFF_BYTES = 24_000


@frozen
class TurnChanges:
    """What a turn did to the files. There are no `facts` if no file changed and no commit was made.

    Two turns have the same `digest` if their changes differ only in clock times and the like.
    """

    tree_before: str
    tree: str
    digest: str
    summary: Sequence[str]
    facts: Sequence[str]
    head: str


class _Position(msgspec.Struct):
    """Where the goal's project and snapshots lay, and the tree and commit against which the next turn is compared."""

    goal_id: str
    root: bytes
    snapshots: bytes
    first_head: str
    head: str
    tree: str


class Workspace:
    """The project of one goal. Each call may come from a new process. Paths are shown relative to `folder`."""

    def __init__(self, snapshots: Snapshots, goal_id: str, folder: Path, hide: Callable[[str], str]) -> None:
        self.snapshots, self.describer = snapshots, Describer(snapshots, folder.resolve(), hide)
        self.goal_id = goal_id

    @classmethod
    def find(
        cls, kept_in: Path, folder: Path, hide: Callable[[str], str], store_file: Path | None = None
    ) -> Self | None:
        """The workspace of the last goal whose snapshots were kept in a folder, if any were."""
        if (position := _read_position(kept_in)) is None:
            return None
        root = Path(os.fsdecode(position.root))
        if position.snapshots != os.fsencode(kept_in.resolve()):  # the project was moved or copied, with its store
            root = git.repository_root(folder.resolve()) or folder
        return cls(Snapshots(root, kept_in, store_file), position.goal_id, folder, hide)

    def start(self, also: Iterable[str] = ()) -> str:
        """Save the tree as turn 0, unless the goal has one, and give it. The trees of the goal before it stay too."""
        if 0 not in self.turns():
            before = _read_position(self.snapshots.folder)
            kept = tuple(f"goals/{id}/" for id in (self.goal_id, before and before.goal_id))
            old = [name for name in self.snapshots.names() if name.startswith("goals/") and not name.startswith(kept)]
            self.snapshots.forget(old)
            head, tree = git.head(self.snapshots.root), self.snapshots.take(also)
            self._move_to(tree, head, first_head=head)
            self._name("turn", 0, tree)
        return self.turns()[0]

    def look(self, also: Iterable[str] = ()) -> TurnChanges:
        """What changed since the last turn or check. Once that is recorded, `keep` it."""
        self.start(also)  # the snapshots may have been removed
        last, tree, head = self._position(), self.snapshots.take(also), git.head(self.snapshots.root)
        described = self.describer.describe(self.snapshots.changes(last.tree, tree))
        commits = first_lines(self._commits(last.head, head), _COMMITS_BYTES)
        summary = [*first_lines(described.lines, _LIST_BYTES), *commits]
        heading = "\n".join(["goalkit compared the files with their state before this turn:", *summary])
        facts = _pack([heading, *share_room(described.diffs, _DIFF_BYTES)]) if summary else []
        return TurnChanges(last.tree, tree, described.digest, summary, facts, head)

    def keep(self, turn: int, changes: TurnChanges) -> None:
        """Name the tree after this turn, counted from 1. A turn that is tried again keeps its first beginning."""
        if turn not in self._trees("before"):
            self._name("before", turn, changes.tree_before)
        self._name("turn", turn, changes.tree)
        self._move_to(changes.tree, changes.head)

    def skip_changes(self, also: Iterable[str] = ()) -> str:
        """Pass over what a check has just written, which is not the agent's work. Gives the tree as it is now."""
        self._move_to(tree := self.snapshots.take(also, after_check=True), self._position().head)
        return tree

    def turns(self) -> dict[int, str]:
        """The tree that each turn left. That of turn 0 is the one that the goal found."""
        return self._trees("turn")

    def span(self, turn: int | None = None, *, since: int = 0) -> tuple[str, str]:
        """The trees before and after one turn; or else those of turn `since` and of the last turn."""
        if turn is None:
            return self.tree_of(since), self.tree_of(max(self.turns(), default=0))
        return self._trees("before").get(turn) or self.tree_of(turn), self.tree_of(turn)

    def tree_of(self, turn: int) -> str:
        if turn not in (turns := self.turns()):
            raise GoalkitError(f"There is no snapshot of turn {turn}. The last is of turn {max(turns, default=0)}.")
        return turns[turn]

    def before_restores(self) -> dict[int, str]:
        """The tree that each restore replaced, counted from 1."""
        return self._trees("restore")

    def restore(self, tree: str, within: Sequence[str] = ()) -> tuple[list[Change], list[Change]]:
        """Put a tree back, or the paths `within` it, after saving the present one. Gives the changes made and not made.

        A file of which either tree has no copy stays as it is. So does one that the restored .gitignore files hide,
        since the tree may lack it for that reason alone.
        """
        snapshots = self.snapshots
        with snapshots.swapped({}):  # this waits for a check that has the original tests in place
            present = snapshots.take(also=snapshots.files(tree))
        self._name("restore", len(self.before_restores()) + 1, present)
        wanted = [each for each in snapshots.changes(present, tree) if not within or _is_within(each.path, within)]
        possible = [each for each in wanted if all(file.kind != "uncopied" for file in (each.old, each.new) if file)]
        extra = {each for each in possible if each.new is None and os.path.basename(each.path) != ".gitignore"}
        saved = {path for path, file in snapshots.files(present).items() if file.kind != "uncopied"}
        made = [each for each in possible if each not in extra and saved.issuperset(self._in_the_way_of(each.path))]
        for path, file in snapshots.replacements({each.path: each.new for each in made}).items():
            swapping.put(snapshots.root, path, file, mode=0o600 if holds_secrets(path) else 0o666)
        visible, _ = snapshots.listing()
        for change in extra:
            place = snapshots.root / change.path
            if not os.path.lexists(place) or _is_folder(place):
                made.append(change)  # a file that was put back has taken its place
            elif os.fsencode(change.path) in visible:
                swapping.put(snapshots.root, change.path, None)
                made.append(change)
        self._move_to(snapshots.take(), git.head(snapshots.root))
        done = set(made)
        return made, [change for change in wanted if change not in done]

    def discarded(self, tree: str) -> list[str]:
        """The files in which the goal found work that was not committed, and of which `tree` has none left."""
        changes = self.snapshots.changes(self.tree_of(0), tree)
        elsewhere = {change.new for change in changes}
        by_repository = defaultdict(list)
        for change in changes:
            if change.old and change.old.kind != "uncopied" and change.old not in elsewhere:
                folders = (self.snapshots.root / each for each in Path(change.path).parents)
                by_repository[next(filter(git.is_repository, folders), None)].append(change)
        return sorted(path for root, group in by_repository.items() if root for path in self._discarded_in(root, group))

    def _discarded_in(self, repository: Path, changes: Sequence[Change]) -> Iterable[str]:
        commit = self._position().first_head if repository == self.snapshots.root else "HEAD"
        names = (
            f"{commit or 'none'}:{os.path.relpath(self.snapshots.root / each.path, repository)}" for each in changes
        )
        with suppress(git.GitError):
            committed = git.batch_contents(git.ask(repository, "cat-file", "--batch", given=git.batch_query(names)))
            found = self.snapshots.contents(each.old.id if each.old else "" for each in changes)
            left = self.snapshots.contents(each.new.id if each.new else "none" for each in changes)
            for change, *versions in zip(changes, committed, found, left, strict=True):
                in_commit, at_start, now = ((version or b"").splitlines() for version in versions)
                own = set(at_start) - set(in_commit) - {b""}
                # To rewrite a line or two of the user's is ordinary work.
                if at_start != in_commit and (now in (in_commit, []) or (len(own) > 2 and own.isdisjoint(now))):
                    yield change.path

    def _in_the_way_of(self, path: str) -> list[str]:
        """The files that writing this one would remove: itself, one that has a folder's place, or a folder's files."""
        root = self.snapshots.root
        place = root / swapping.first_non_folder(root, path)
        entries = place.rglob("*") if _is_folder(place) else [place]
        return [str(each.relative_to(root)) for each in entries if os.path.lexists(each) and not _is_folder(each)]

    def _commits(self, old: str, new: str) -> list[str]:
        if old == new:
            return []
        commits = git.commits_between(self.snapshots.root, old, new) if new else []
        lines = [f"commit {UTF8.head(self.describer.hide(commit), 200)}" for commit in commits]
        return lines or [f"HEAD moved from {old[:7]} to {new[:7] or 'a branch with no commits'}"]

    def _name(self, kind: str, number: int, tree: str) -> None:
        self.snapshots.name(f"goals/{self.goal_id}/{kind}-{number}", tree)

    def _trees(self, kind: str) -> dict[int, str]:
        prefix = f"goals/{self.goal_id}/{kind}-"
        return {
            int(name[len(prefix) :]): tree for name, tree in self.snapshots.names().items() if name.startswith(prefix)
        }

    def _position(self) -> _Position:
        """If the file is lost or damaged, the last turn's tree stands in."""
        position = _read_position(self.snapshots.folder)
        if position and position.goal_id == self.goal_id:
            return position
        head = git.head(self.snapshots.root)
        return _Position(self.goal_id, b"", b"", head, head, self.span()[1])

    def _move_to(self, tree: str, head: str, first_head: str | None = None) -> None:
        places = os.fsencode(self.snapshots.root), os.fsencode(self.snapshots.folder)
        first_head = self._position().first_head if first_head is None else first_head
        position = _Position(self.goal_id, *places, first_head, head, tree)
        swapping.write_whole(self.snapshots.folder / "position", msgspec.msgpack.encode(position))


def _read_position(folder: Path) -> _Position | None:
    try:
        return msgspec.msgpack.decode((folder / "position").read_bytes(), type=_Position)
    except (OSError, msgspec.DecodeError):
        return None


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _is_within(path: str, places: Sequence[str]) -> bool:
    return any(Path(path).is_relative_to(place) for place in places)


def _pack(parts: Sequence[str]) -> list[str]:
    """The parts in order, in as few facts as hold them."""
    facts: list[str] = []
    for part in (clip(part, _FACT_BYTES) for part in parts):
        if facts and UTF8.size(facts[-1]) + UTF8.size(part) < _FACT_BYTES:
            facts[-1] += f"\n\n{part}"
        else:
            facts.append(part)
    return facts
