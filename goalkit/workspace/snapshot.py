"""The state of every file in a work tree, read again only where the file system says that it may have changed."""

import hashlib
import os
import stat
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

import msgspec

from goalkit.workspace import git
from goalkit.workspace.byproducts import OwnFiles, is_byproduct
from goalkit.workspace.cache import Copies
from goalkit.workspace.contents import content_id, read_file

# A larger file is not read. It has changed if its size or its times have.
_HASHED_BYTES = 16_000_000
# File times are coarse, so a file written this close to a snapshot may be written again with the same times.
_CLOCK_STEP_NS = 2_000_000_000


class FileState(msgspec.Struct, array_like=True, frozen=True, gc=False):
    """`stamp` sums up the file's metadata. That includes its change time, which no program can set back."""

    blob_id: str
    kind: str  # "file", "executable" or "link"
    size_bytes: int
    stamp: int


class Snapshot(msgspec.Struct, frozen=True):
    """`tree` names the files' paths and contents. `ignore_rules` are git's private ones as the goal found them."""

    tree: str
    head: str
    files: dict[bytes, FileState]
    taken_ns: int
    ignore_rules: bytes


def take_snapshot(root: Path, previous: Snapshot | None, own_files: OwnFiles, copies: Copies) -> Snapshot:
    """The work tree as it is now. Contents that git does not have are added to `copies`."""
    taken_ns = time.time_ns()
    known = previous.files if previous else {}
    settled_ns = previous.taken_ns - _CLOCK_STEP_NS if previous else 0
    ignore_rules = previous.ignore_rules if previous else git.private_ignore_rules(root)
    files = {}
    top = os.fsencode(root) + b"/"
    for path, status, git_id in _present_files(root, ignore_rules, known):
        stamp = hash((status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino, status.st_mode))
        state = known.get(path)
        if state is None or state.stamp != stamp or status.st_ctime_ns >= settled_ns:
            if own_files.include(top + path, status):
                continue
            earlier, (state, content) = state, _read(top + path, status, stamp)
            if state.blob_id.encode() != git_id and (earlier is None or earlier.blob_id != state.blob_id):
                copies.add(state.blob_id, content)
        files[path] = state
    listing = sorted([(path, state.blob_id, state.kind) for path, state in files.items()])
    tree = hashlib.sha256(msgspec.msgpack.encode(listing)).hexdigest()[:16]
    return Snapshot(tree, git.head(root), files, taken_ns, ignore_rules)


def _present_files(
    root: Path, ignore_rules: bytes, known: Mapping[bytes, object]
) -> Iterator[tuple[bytes, os.stat_result, bytes | None]]:
    """Each file and link, with the blob id that the top repository's index has for it."""
    tracked = git.tracked_files(root)
    pending = [*tracked, *(path for path in git.untracked_files(root, ignore_rules) if not is_byproduct(path))]
    # A file that was seen once stays in sight, whatever is ignored later.
    seen = {*pending}
    pending += known.keys() - seen
    seen.update(known)
    top = os.fsencode(root) + b"/"
    for path in pending:
        try:
            status = os.lstat(top + path)
        except OSError:
            continue
        if stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode):
            yield path, status, tracked.get(path)
        elif stat.S_ISDIR(status.st_mode):
            folder = path.rstrip(b"/") + b"/"
            inner = {folder + name for name in _names_in(top + folder, ignore_rules)} - seen
            seen |= inner
            pending += (each for each in inner if not is_byproduct(each))


def _names_in(folder: bytes, ignore_rules: bytes) -> list[bytes]:
    """The paths in a folder that git lists as a whole, as it does a submodule or a nested repository."""
    root = Path(os.fsdecode(folder))
    try:
        return [*git.tracked_files(root), *git.untracked_files(root, ignore_rules)]
    except git.GitError:
        return [name for name in os.listdir(folder) if name != b".git"] if os.access(folder, os.R_OK) else []


def _read(path: bytes, status: os.stat_result, stamp: int) -> tuple[FileState, bytes | None]:
    kind = "link" if stat.S_ISLNK(status.st_mode) else "executable" if status.st_mode & stat.S_IXUSR else "file"
    blob_id, content = content_id(b"unread %d" % stamp), None
    try:
        if kind == "link":
            content = os.readlink(path)
            blob_id = content_id(content)
        elif status.st_size <= _HASHED_BYTES:
            blob_id, content = read_file(path)
    except OSError:
        pass  # a file that cannot be read is known by its stamp, as a huge one is
    return FileState(blob_id, kind, status.st_size, stamp), content
