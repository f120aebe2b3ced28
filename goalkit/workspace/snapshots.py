"""A project's files at chosen moments, as trees in a git repository of goalkit's own.

goalkit reads the files itself and hands their bytes to `git fast-import`, so no index flag, filter or attribute can
hide or alter a change. A file is read again only if its metadata changed. That includes its change time, which no
program can set back.
"""

import fcntl
import hashlib
import os
import re
import stat
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import chain, filterfalse
from operator import attrgetter
from pathlib import Path
from typing import IO, Literal, NamedTuple, TypeAlias

import msgspec
from attrs import frozen

from goalkit.errors import GoalkitError
from goalkit.workspace import git, swapping
from goalkit.workspace.listing import lies_in, list_files, output_files, private_ignore_rules

MAX_FILES = 500_000
# The cap of one conversation's snapshots. Files that are not small may fill half of it.
CAP_BYTES = 2_000_000_000
SMALL_BYTES = 100_000
MAX_FILE_BYTES = 16_000_000
# How much is copied of what one run of a check writes, apart from small tracked files.
CHECK_OUTPUT_BYTES = 1_000_000

# File times are coarse, so a file written this close to a snapshot may be written again with the same times.
_CLOCK_STEP_NS = 2_000_000_000
# Each snapshot is one pack, which git syncs to the disk.
_SETTINGS = """
[core]
    repositoryFormatVersion = 0
    bare = true
    compression = 1
    fsync = reference
    protectNTFS = false
[fastimport]
    unpackLimit = 0
"""

_metadata = attrgetter("st_ctime_ns", "st_mtime_ns", "st_size", "st_ino", "st_mode")

FileKind: TypeAlias = Literal["file", "executable", "link", "uncopied"]
# An uncopied file is too large or unreadable. It takes a submodule's mode, whose id needs no object.
_KINDS: dict[bytes, FileKind] = {b"100644": "file", b"100755": "executable", b"120000": "link", b"160000": "uncopied"}
_MODES = {kind: mode for mode, kind in _KINDS.items()}


class StoredFile(NamedTuple):
    """`id` is git's id of the content. That of an uncopied file changes with its metadata."""

    kind: FileKind
    id: str


@frozen
class Change:
    """`old` is None for a file that was added, and `new` for one that was removed."""

    path: str
    old: StoredFile | None
    new: StoredFile | None

    @property
    def verb(self) -> str:
        return "added" if self.old is None else "removed" if self.new is None else "changed"


class _LastLook(msgspec.Struct):
    """What spares the next snapshot from reading every file: each file's metadata, as a hash, its kind and its id.

    `outputs` has the inode of each file that goalkit's output was sent to, so that other processes leave it out too.
    """

    tree: str = ""
    taken_ns: int = 0
    files: dict[bytes, tuple[int, FileKind, str]] = {}
    outputs: dict[bytes, int] = {}


class Snapshots:
    """The snapshots of the project at `root`, kept in `folder`. Paths are relative to `root`, with forward slashes.

    The store's own files are left out, if `store_file` lies in the project. Any method may raise `GitError`.
    """

    def __init__(self, root: Path, folder: Path, store_file: Path | None = None) -> None:
        self.root, self.folder = root.resolve(), folder.resolve()
        self._repository, self._ignore_file = self.folder / "git", self.folder / "ignore-rules"
        own = [self.folder, *([store_file.resolve()] if store_file else [])]
        names = [re.escape(os.fsencode(os.path.relpath(path, self.root))) for path in own]
        self._own = re.compile(rb"(?:%b)(?:\Z|/|-(?:wal|shm|journal|lock|snapshots))" % b"|".join(names))

    def take(self, also: Iterable[str] = (), *, after_check: bool = False) -> str:
        """Save the files as they are, and give the tree's id. `also` names ignored files to save too.

        A file that was saved once stays in sight while it exists, whatever is ignored later.
        """
        with self._locked():
            last, taken_ns = self._last_look(), time.time_ns()
            visible, tracked = list_files(self.root, self._repository, self._ignore_file)
            others = {*filterfalse(visible.__contains__, chain(tracked, last.files, map(os.fsencode, also)))}
            paths = [*visible, *(path for path in others if lies_in(self.root, path))]
            if len(paths) > MAX_FILES:
                raise self._too_large(f"{MAX_FILES:,} files")
            files, unread = self._compare(paths, last)
            with tempfile.TemporaryFile(dir=self.folder) as edits:
                edits.write(_commit_on(last.tree))
                for path in {*filterfalse(files.__contains__, last.files)} - unread.keys():
                    edits.write(b"D %b\n" % _quoted(path))
                for path, status, is_copied in self._ration(unread, last, tracked if after_check else None):
                    files[path] = self._add(edits, path, status, is_copied, last.files.get(path))
                is_same = last.tree and edits.tell() == len(_commit_on(last.tree))
                edits.seek(0)
                tree = last.tree if is_same else self._commit(edits)
            if unread or not is_same or last.outputs:
                look = _LastLook(tree, taken_ns, files, last.outputs)
                swapping.write_whole(self.folder / "last-look", msgspec.msgpack.encode(look))
            return tree

    def with_files(self, tree: str, files: Mapping[str, StoredFile | None]) -> str:
        """A tree like this one, but for these files. None leaves one out. The project is not touched."""
        edits = [_commit_on(tree)]
        for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
            name = _quoted(os.fsencode(path))
            edits.append(b"M %b %b %b\n" % (_MODES[file.kind], file.id.encode(), name) if file else b"D %b\n" % name)
        with self._locked():
            return self._commit(b"".join(edits))

    def listing(self) -> tuple[set[bytes], set[bytes]]:
        """The paths that nothing ignores now, and those that git tracks."""
        visible, tracked = list_files(self.root, self._repository, self._ignore_file)
        return set(visible), tracked

    def files(self, tree: str) -> dict[str, StoredFile]:
        entries = (entry.partition(b"\t") for entry in self._git("ls-tree", "-rz", tree).split(b"\0")[:-1])
        return {os.fsdecode(path): StoredFile(_KINDS[about[:6]], about[-40:].decode()) for about, _, path in entries}

    def has(self, tree: str) -> bool:
        return self._repository.exists() and bool(self._git("rev-parse", "--quiet", "--verify", f"{tree}^{{tree}}"))

    def read(self, tree: str, path: str) -> bytes | None:
        """The file's content, or a link's target. None if the tree lacks the file, or it is uncopied."""
        return self.contents([f"{tree}:{path}"])[0]

    def contents(self, ids: Iterable[str]) -> list[bytes | None]:
        """Many files at the cost of one. Each is named by its `StoredFile.id`, or as TREE:PATH."""
        query = git.batch_query(ids)
        return git.batch_contents(self._git("cat-file", "--batch", given=query)) if query else []

    def sizes(self, ids: Collection[str]) -> dict[str, int]:
        """The size in bytes of each file that was copied."""
        lines = (
            self._git("cat-file", "--batch-check=%(objectsize)", given=git.batch_query(ids)).splitlines() if ids else []
        )
        return {id: int(line) for id, line in zip(ids, lines, strict=True) if line.isdigit()}

    def changes(self, old: str, new: str) -> list[Change]:
        """The files that differ, in order of path. The cost grows with the change, and not with the tree."""
        fields = self._git("diff-tree", "-r", "-z", "--no-renames", old, new).split(b"\0")
        changes = []
        for about, path in zip(fields[:-1:2], fields[1::2], strict=True):
            words = about[1:].split()
            sides = (
                StoredFile(_KINDS[words[n]], words[n + 2].decode()) if words[n] in _KINDS else None for n in (0, 1)
            )
            changes.append(Change(os.fsdecode(path), *sides))
        return changes

    def patch(self, old: str, new: str) -> bytes:
        """The exact difference, for `git apply`. Uncopied files are left out."""
        return self._git("diff-tree", "-p", "--binary", "--ignore-submodules", old, new)

    def name(self, name: str, tree: str) -> None:
        """Keep a tree under a name, such as "baseline". `forget` may remove a tree that has none."""
        self._git("update-ref", f"refs/trees/{name}", tree)

    def names(self) -> dict[str, str]:
        """Each name, with its tree."""
        if not self._repository.exists():
            return {}
        listing = self._git("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/trees")
        return dict(line.split() for line in listing.decode().splitlines())

    def forget(self, names: Collection[str]) -> None:
        """Drop these names, free the room of all trees that have none, and read git's private ignore rules anew."""
        with self._locked():
            self._ignore_file.write_bytes(private_ignore_rules(self.root))
            if names:
                self._git("update-ref", "--stdin", given=git.batch_query(f"delete refs/trees/{name}" for name in names))
                self._git("gc", "--quiet", "--prune=now")

    def swapped(self, files: Mapping[str, StoredFile | bytes | None]) -> AbstractContextManager[None]:
        """Put these files in place for a while; None takes one away. The present ones come back, also after a crash."""
        return swapping.swapped(self.root, self.folder, self.replacements(files))

    def replacements(self, files: Mapping[str, StoredFile | bytes | None]) -> dict[str, swapping.Replacement | None]:
        """The files with their contents. An uncopied one is left out."""
        stored = {path: file for path, file in files.items() if isinstance(file, StoredFile)}
        contents = [*zip(stored.items(), self.contents(file.id for file in stored.values()), strict=True)]
        if lost := [path for (path, file), data in contents if data is None and file.kind != "uncopied"]:
            raise self._damaged(f"The copy of {lost[0]} is missing")
        return {
            **{path: None for path, file in files.items() if file is None},
            **{path: swapping.Replacement(file) for path, file in files.items() if isinstance(file, bytes)},
            **{path: swapping.Replacement(data, file.kind) for (path, file), data in contents if data is not None},
        }

    def _git(self, *arguments: str, given: bytes | IO[bytes] = b"") -> bytes:
        try:
            return git.run(self.folder, self._repository, *arguments, given=given)
        except git.GitError as error:
            if not (self._repository / "HEAD").exists():
                raise
            raise self._damaged(str(error).rstrip(".")) from error

    def _damaged(self, cause: str) -> git.GitError:
        advice = "The goal can then go on, and you will be asked to approve its finish."
        return git.GitError(f"{cause}. If the snapshots are damaged, move {self._repository} away. {advice}")

    def _commit(self, commands: bytes | IO[bytes]) -> str:
        self._git("fast-import", "--quiet", "--force", "--depth=0", given=commands)
        return self._git("rev-parse", "refs/heads/latest^{tree}").decode().strip()

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Make the repository if it is missing, and keep other writers out."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(self.folder / "lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not (self._ignore_file.exists() and (self._repository / "HEAD").exists()):
                self._git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
                (self._repository / "config").write_text(_SETTINGS)
                self._ignore_file.write_bytes(private_ignore_rules(self.root))
            for left_by_a_crash in self._repository.glob("refs/**/*.lock"):
                left_by_a_crash.unlink(missing_ok=True)
            yield

    def _last_look(self) -> _LastLook:
        with suppress(OSError, msgspec.DecodeError):
            last = msgspec.msgpack.decode((self.folder / "last-look").read_bytes(), type=_LastLook)
            if self.has(last.tree):
                return last
        return _LastLook()

    def _compare(
        self, paths: Iterable[bytes], last: _LastLook
    ) -> tuple[dict[bytes, tuple[int, FileKind, str]], dict[bytes, os.stat_result]]:
        """The files that are known to be as they were, and those that must be read."""
        same, unread = {}, {}
        settled_ns, outputs = last.taken_ns - _CLOCK_STEP_NS, {*output_files()}
        root = os.open(self.root, os.O_RDONLY)  # the system then resolves only the rest of each path
        try:
            for path in paths:
                try:
                    status = os.lstat(path, dir_fd=root)
                except OSError:
                    continue
                known = last.files.get(path)
                is_known = known and known[0] == hash(_metadata(status))
                if known and is_known and (status.st_ctime_ns < settled_ns or known[1] == "uncopied"):
                    same[path] = known
                elif (status.st_dev, status.st_ino) in outputs or last.outputs.get(path) == status.st_ino:
                    last.outputs[path] = status.st_ino
                elif (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)) and not self._own.match(path):
                    unread[path] = status
        finally:
            os.close(root)
        return same, unread

    def _ration(
        self, unread: Mapping[bytes, os.stat_result], last: _LastLook, tracked_after_check: Collection[bytes] | None
    ) -> list[tuple[bytes, os.stat_result, bool]]:
        """Each file, and whether there is room to copy it. The smallest come first."""
        used = sum(pack.stat().st_size for pack in self._repository.glob("objects/pack/*"))
        check_output, rationed = 0, []
        for path, status in sorted(unread.items(), key=lambda item: item[1].st_size):
            # A file that is read again only because it is young needs no new room.
            size = 0 if last.files.get(path, (None,))[0] == hash(_metadata(status)) else status.st_size
            is_copied = size <= SMALL_BYTES or (size <= MAX_FILE_BYTES and used + size <= CAP_BYTES // 2)
            if tracked_after_check is not None and not (size <= SMALL_BYTES and path in tracked_after_check):
                check_output += size
                is_copied = is_copied and (check_output <= CHECK_OUTPUT_BYTES or not size)
            used += size * is_copied
            rationed.append((path, status, is_copied))
        if used > CAP_BYTES:
            raise self._too_large(f"{CAP_BYTES:,} bytes")
        return rationed

    def _add(
        self, edits: IO[bytes], path: bytes, status: os.stat_result, is_copied: bool, known: tuple[int, str, str] | None
    ) -> tuple[int, FileKind, str]:
        """Read one file, and write fast-import's command for it if it has changed."""
        kind: FileKind = "executable" if status.st_mode & stat.S_IXUSR else "file"
        file, content = os.path.join(os.fsencode(self.root), path), None
        with suppress(OSError):
            if stat.S_ISLNK(status.st_mode):
                kind, content = "link", os.readlink(file)
            elif is_copied:
                # A pipe that has just taken the file's place must not make this wait.
                with open(os.open(file, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as opened:
                    content = opened.read(status.st_size) or b""
        if content is None:
            kind, id = "uncopied", blob_id(b"uncopied %d" % hash(_metadata(status)))
            edits.write(b"M 160000 %b %b\n" % (id.encode(), _quoted(path)))
        elif (id := blob_id(content)) != (known and known[1] == kind and known[2]):
            edits.write(b"M %b inline %b\ndata %d\n%b\n" % (_MODES[kind], _quoted(path), len(content), content))
        return hash(_metadata(status)), kind, id

    def _too_large(self, limit: str) -> GoalkitError:
        advice = "Run goalkit in the project's own folder, or name what is not the project's work in a .gitignore."
        return GoalkitError(f"The snapshots of {self.root} would pass their limit of {limit}. {advice}")


def blob_id(content: bytes) -> str:
    """The id that git gives to a file with this content."""
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def _commit_on(tree: str) -> bytes:
    """fast-import's command to begin a commit with the files of this tree, if one is given."""
    start = b"commit refs/heads/latest\ncommitter <> 0 +0000\ndata 0\n"
    return start + (b'M 040000 %b ""\n' % tree.encode() if tree else b"")


def _quoted(path: bytes) -> bytes:
    return b'"%b"' % path.replace(b"\\", b"\\\\").replace(b'"', b'\\"').replace(b"\n", b"\\n")
