"""Writing files into a project: for good, or for the length of one check.

A swap first copies what it will replace into a folder of its own, and then lists the copies in a manifest. From then
until the manifest is removed, any process can bring the files back.
"""

import fcntl
import glob
import json
import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from goalkit.errors import GoalkitError


class Replacement(NamedTuple):
    """`kind` is "file", "executable" or "link". With None, the file keeps the permissions that it has."""

    content: bytes
    kind: str | None = None


def put(root: Path, path: str, file: Replacement | None, *, mode: int = 0o666) -> None:
    """Write one file, or remove it. Whatever is in its way is removed, and no link is followed."""
    target, obstacle = root / path, root / first_non_folder(root, path)
    if file is None and obstacle != target:
        return
    if obstacle == target and target.is_file() and not target.is_symlink():
        mode = target.stat().st_mode & 0o777
    _remove(obstacle)
    if file is None:
        with suppress(OSError):  # Python would take an empty folder for a package
            for folder in takewhile(lambda each: each not in (root, Path.cwd()), target.parents):
                folder.rmdir()
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if file.kind == "link":
        os.symlink(file.content, target)
        return
    mode = {"executable": mode | (mode & 0o444) >> 2, "file": mode & ~0o111, None: mode}[file.kind]
    with open(os.open(target, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as opened:
        opened.write(file.content)


@contextmanager
def swapped(root: Path, folder: Path, files: Mapping[str, Replacement | None]) -> Iterator[None]:
    with open(folder / "swap.lock", "wb") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copies = folder / "swap"
        _swap_back(copies)
        copies.mkdir()
        places = {first_non_folder(root, path): path for path in files}
        # A project may be moved or copied, with the store that lies in it.
        home = os.path.relpath(root, folder) if folder.is_relative_to(root) else str(root)
        try:
            # A folder that goes aside as a whole takes the places inside it along.
            outermost = [place for place in places if not any(str(each) in places for each in Path(place).parents)]
            for number, place in enumerate(outermost):
                _copy(root / place, copies / str(number))
            write_whole(copies / "manifest", json.dumps({"root": home, "places": outermost}).encode())
            agents = {path: _content_hash(root / path) for path in files}
            for path, file in sorted(files.items(), key=lambda item: item[1] is not None):
                put(root, path, file)
            try:
                yield
            finally:
                known = {path: (None, agents[path], file and hash(file.content)) for path, file in files.items()}
                _keep_edits(root, folder, [path for path in files if _content_hash(root / path) not in known[path]])
        finally:
            _swap_back(copies)


def finish_swaps(snapshot_folders: Path) -> list[Path]:
    """Bring back the files of each swap that a crash cut short, among the conversations kept in this folder.

    Someone may have edited a file since, so what is replaced is kept. Returns the folders that hold it.
    """
    kept = []
    for manifest in snapshot_folders.glob("*/swap/manifest"):
        folder = manifest.parent.parent
        with suppress(BlockingIOError, PermissionError), open(folder / "swap.lock", "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            replaced = _new_folder_in(folder)
            kept += [replaced] * _swap_back(manifest.parent, replaced)
    return kept


def write_whole(file: Path, content: bytes) -> None:
    """Replace a file in one step."""
    (draft := file.with_suffix(".new")).write_bytes(content)
    draft.replace(file)


def _keep_edits(root: Path, folder: Path, paths: Sequence[str]) -> None:
    """The user may have saved a file while the check ran, and the swap back is about to replace it."""
    kept = _new_folder_in(folder)
    for path in paths:
        _copy(root / path, kept / path)
    if paths:
        message = "%s changed while the original tests were in place. That version is replaced, and kept in %s."
        logging.getLogger("goalkit").warning(message, ", ".join(paths[:10]), kept)


def _new_folder_in(folder: Path) -> Path:
    return folder / f"replaced-{len([*folder.glob('replaced-*')]) + 1}"


def _content_hash(file: Path) -> int | None:
    return hash(file.read_bytes()) if file.is_file() and not file.is_symlink() else None


def _swap_back(copies: Path, keep_replaced_in: Path | None = None) -> bool:
    if is_due := (manifest := copies / "manifest").exists():
        listed = json.loads(manifest.read_bytes())
        if not (root := (copies.parent / listed["root"]).resolve()).is_dir():
            return False
        for number, place in enumerate(listed["places"]):
            if keep_replaced_in:
                _copy(root / place, keep_replaced_in / place)
            _remove(root / first_non_folder(root, place))
            _copy(copies / str(number), root / place)
        manifest.unlink()
    _remove(copies)
    return is_due


def first_non_folder(root: Path, path: str) -> str:
    """The shortest start of `path` that is not a real folder; or `path` itself."""
    if os.path.isabs(path) or ".." in Path(path).parts:
        raise GoalkitError(f"{path!r} lies outside the project, so goalkit does not write it.")
    starts = reversed(Path(path).parents[:-1])
    return next((str(each) for each in starts if (root / each).is_symlink() or not (root / each).is_dir()), path)


def _copy(source: Path, target: Path) -> None:
    """The copy is dated now. With an old date, make and cargo would keep what they built from the other version."""
    if os.path.lexists(source):
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir() and not source.is_symlink():
            shutil.copytree(source, target, symlinks=True, copy_function=shutil.copy)
        else:
            shutil.copy(source, target, follow_symlinks=False)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
    # Python takes bytecode for current if its source has the same size, and was written in the same second.
    if path.suffix == ".py":
        for bytecode in path.parent.glob(f"__pycache__/{glob.escape(path.stem)}.*pyc"):
            bytecode.unlink(missing_ok=True)
