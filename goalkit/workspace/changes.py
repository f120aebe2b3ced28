"""What differs between two snapshots."""

from collections import defaultdict
from collections.abc import Mapping

from attrs import frozen

from goalkit.workspace.snapshot import FileState


@frozen
class Change:
    """`old` is None for a file that was added, and `new` for one that was removed."""

    path: bytes
    old: FileState | None
    new: FileState | None
    moved_from: bytes | None = None

    @property
    def verb(self) -> str:
        if self.moved_from is not None:
            return "moved"
        return "added" if self.old is None else "removed" if self.new is None else "changed"


def changes_between(before: Mapping[bytes, FileState], after: Mapping[bytes, FileState]) -> list[Change]:
    """Changes to existing files come first, so that a flood of new files cannot push them out of a report."""
    removed = defaultdict(list)
    for path in sorted(before.keys() - after.keys(), reverse=True):
        removed[before[path].blob_id].append(path)
    changes = []
    for path, new in after.items():
        if (old := before.get(path)) is not None:
            if (old.blob_id, old.kind) != (new.blob_id, new.kind):
                changes.append(Change(path, old, new))
        elif new.size_bytes and removed.get(new.blob_id):
            source = removed[new.blob_id].pop()
            changes.append(Change(path, before[source], new, moved_from=source))
        else:
            changes.append(Change(path, None, new))
    changes += (Change(path, before[path], None) for paths in removed.values() for path in paths)
    return sorted(changes, key=lambda change: (change.old is None, change.path))
