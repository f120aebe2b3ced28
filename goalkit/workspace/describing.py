"""Changes to files as text of a bounded size, in which no flood of files can hide the change that matters."""

import hashlib
import json
import os
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from goalkit.core.text import UTF8, clip
from goalkit.workspace import git
from goalkit.workspace.snapshots import Change, Snapshots
from goalkit_ext.kernels import mask_volatile

# A larger file is named, and its text is not shown.
TEXT_BYTES = 1_000_000

_BULK_FILES = 20
_DIFFED_FILES = 50
_KEY_FILE = re.compile(
    r"(?:\A|/)(?:\.env(?:\.(?!example|sample|template)[^/]*)?|\.(?:netrc|npmrc|pypirc)|id_\w*(?:sa|25519))\Z"
    r"|\.(?:pem|key)\Z"
)
_SOURCE = re.compile(r"\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|swift|cs|cc?|cpp|h|hpp|sh|sql)\Z")


@frozen
class Description:
    """`lines` name what changed, and `diffs` show the files that matter most. Each diff is whole.

    Two changes have the same `digest` if they differ only in clock times and the like.
    """

    lines: Sequence[str]
    diffs: Sequence[str]
    digest: str


@frozen
class Describer:
    """Paths are shown as one would type them in `folder`. `hide` is given each text whole, before a diff cuts it."""

    snapshots: Snapshots
    folder: Path
    hide: Callable[[str], str]

    def describe(self, changes: Sequence[Change]) -> Description:
        sources = _moves(changes)
        moved_away = set(sources.values())
        changes = [change for change in changes if change.path not in moved_away]
        single, bulk = _split_off_bulk(changes, sources)
        lines = [self._line(change, sources.get(change.path)) for change in single]
        lines += (f"{verb} {len(group):,} files in {self.name(folder)}/" for (verb, folder), group in bulk.items())
        in_bulk = self._unusual_first([change for group in bulk.values() for change in group])
        edits = [change for change in (*single, *in_bulk) if change.path not in sources]
        diffs = self.diffs(edits[:_DIFFED_FILES])
        unshown = [change for change, diff in zip(edits, diffs, strict=False) if "\n@@" not in diff]
        digest = _digest("\n".join([*lines, *diffs]), [*unshown, *edits[_DIFFED_FILES:]])
        if len(edits) > _DIFFED_FILES:
            diffs.append(f"The diffs of {len(edits) - _DIFFED_FILES:,} more files are left out.")
        return Description(lines, diffs, digest)

    def diffs(self, changes: Sequence[Change]) -> list[str]:
        """For each change, a unified diff under the file's name, or a line that says why there is none."""
        ids = {file.id for change in changes for file in (change.old, change.new) if file}
        small = [id for id, size in self.snapshots.sizes(ids).items() if size <= TEXT_BYTES]
        contents = zip(small, self.snapshots.contents(small), strict=True)
        texts = {id: self.hide(data.decode(errors="replace")) for id, data in contents if data is not None}
        bodies, pairs = {}, {}
        for change in changes:
            old, new = (texts.get(file.id) if file else "" for file in (change.old, change.new))
            if holds_secrets(change.path):
                bodies[change] = "(not shown: such files hold secrets)"
            elif old is None or new is None or _is_binary(old) or _is_binary(new):
                bodies[change] = "(not shown: it is binary or large)"
            else:
                pairs[change] = old, new
        bodies.update(zip(pairs, git.unified_diffs([*pairs.values()]) if pairs else (), strict=True))
        return [f"--- {self.name(each.path)}\n{bodies[each] or '(no lines differ)'}" for each in changes]

    def name(self, path: str) -> str:
        """An odd name is quoted, so that it cannot pass for other lines."""
        name = self.hide(os.path.relpath(self.snapshots.root / path, self.folder))
        return name if name.isprintable() else json.dumps(name)

    def _line(self, change: Change, moved_from: str | None) -> str:
        action = f"moved {self.name(moved_from)} to" if moved_from else change.verb
        kind = change.new and change.new.kind != (change.old.kind if change.old else "file") and change.new.kind
        return f"{action} {self.name(change.path)}" + (f" ({kind})" if kind else "")

    def _unusual_first(self, changes: Sequence[Change]) -> list[Change]:
        """Among files that were all changed alike, the one that was also edited has grown by another amount."""
        sizes = self.snapshots.sizes({file.id for each in changes for file in (each.old, each.new) if file})

        def growth(change: Change) -> int:
            old, new = (sizes.get(file.id, 0) if file else 0 for file in (change.old, change.new))
            return new - old

        counts = Counter(map(growth, changes))
        return sorted(changes, key=lambda change: (*_importance(change), counts[growth(change)]))


def holds_secrets(path: str) -> bool:
    return _KEY_FILE.search(path) is not None


def share_room(texts: Sequence[str], room_bytes: int) -> list[str]:
    """The texts cut to fit together. Short ones stay whole, so that a long one cannot crowd them out."""
    fitted = list(texts)
    shortest_first = sorted(range(len(fitted)), key=lambda index: UTF8.size(fitted[index]))
    for done, index in enumerate(shortest_first):
        fitted[index] = clip(fitted[index], room_bytes // (len(fitted) - done))
        room_bytes -= UTF8.size(fitted[index])
    return fitted


def first_lines(lines: Sequence[str], room_bytes: int) -> list[str]:
    """As many of the lines as fit, and then a count of the rest."""
    for count, line in enumerate(lines):
        room_bytes -= UTF8.size(line) + 1
        if room_bytes < 0:
            return [*lines[:count], f"and {len(lines) - count:,} more"]
    return list(lines)


def _moves(changes: Sequence[Change]) -> dict[str, str]:
    """The new path of each file that was moved unchanged, with its old one."""
    removed = defaultdict(list)
    for change in reversed(changes):
        if change.new is None:
            removed[change.old].append(change.path)
    return {each.path: removed[each.new].pop() for each in changes if each.old is None and removed.get(each.new)}


def _split_off_bulk(
    changes: Sequence[Change], moves: dict[str, str]
) -> tuple[list[Change], dict[tuple[str, str], list[Change]]]:
    """The changes to name one by one, and the groups to sum up, by verb and folder.

    A group is many files of one type in one folder; or else many files anywhere below a folder, the deepest first.
    """
    bulk: dict[tuple[str, str], list[Change]] = defaultdict(list)
    rest = list(changes)
    for depth in (None, *range(max((change.path.count("/") for change in changes), default=0), 0, -1)):
        groups = defaultdict(list)
        for change in rest:
            *folders, name = change.path.split("/")
            if depth is None or len(folders) >= depth:
                verb = "moved" if change.path in moves else change.verb
                groups[verb, "/".join(folders[:depth]), depth or os.path.splitext(name)[1]].append(change)
        for (verb, folder, _), group in groups.items():
            if len(group) > _BULK_FILES:
                bulk[verb, folder] += group
        taken = {change.path for group in bulk.values() for change in group}
        rest = [change for change in rest if change.path not in taken]
    return sorted(rest, key=_importance), bulk


def _importance(change: Change) -> tuple[bool, bool]:
    return not _SOURCE.search(change.path), change.old is None


def _is_binary(text: str) -> bool:
    """Unlike git, this does not let one NUL in a comment make a source file binary."""
    return "\0" in text and (text.count("\0") + text.count("\ufffd")) * 20 > len(text)


def _digest(text: str, unshown: Sequence[Change]) -> str:
    # Line numbers move as a file grows, and a count of seconds since 1970 is a clock time too.
    positions_and_times = rf"(?m)^@@.*|\b{str(int(time.time()))[:3]}\d{{7}}(?:\d{{3}}){{0,3}}(?:\.\d+)?\b"
    return hashlib.sha256(f"{mask_volatile(re.sub(positions_and_times, '', text))}{unshown}".encode()).hexdigest()[:16]
