"""Listing a project's files, without the folders that hold other people's code or a build's output."""

import glob
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from attrs import frozen

from goalkit.guard.conventions import SETTINGS_FOLDERS, is_test_folder

# No test runner looks into these, nor into a hidden folder.
_SKIPPED = frozenset({"node_modules", "__pycache__", "build", "dist", "venv"})
# These hold copies of tests and settings. pytest does look into them, so a conftest.py there still counts.
_GENERATED = frozenset({"target", "out", "obj", "vendor", "_build", "deps", "coverage", "site-packages", "Pods"})
_STARTUP_FILES = ("*.pth", "sitecustomize.py", "usercustomize.py")


@frozen
class Listing:
    """The names of the files in each folder. `depth` is set if deeper folders were left out."""

    folders: dict[str, list[str]]
    depth: int | None


def folders_above(paths: Iterable[str]) -> set[str]:
    folders = {""}
    for folder in {path.rpartition("/")[0] for path in paths}:
        while folder not in folders:
            folders.add(folder)
            folder = folder.rpartition("/")[0]
    return folders


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def list_files(root: Path, known: Collection[str], *, depth: int | None = None, limit: int | None = None) -> Listing:
    """The files under `root`, level by level, down to `depth` or until there are more than `limit`.

    A folder in `known` is the project's own, and is listed whatever its name.
    """
    folders: dict[str, list[str]] = {}
    followed = {os.path.realpath(root)}
    level, count, reached = [("", False)], 0, 0
    while level:
        below = []
        for folder, is_generated in level:
            names, subfolders = _entries(os.path.join(root, folder))
            count += len(names) + len(subfolders)
            folders[folder] = [name for name in names if name == "conftest.py"] if is_generated else names
            if folder not in known and ("pyvenv.cfg" in names or any(each.name == "conda-meta" for each in subfolders)):
                folders |= _startup_files(root, folder)
                continue
            for entry in subfolders:
                path = join(folder, entry.name)
                if path not in known and _is_skipped(folder, entry):
                    continue
                if entry.is_symlink():
                    if (target := os.path.realpath(entry)) in followed:
                        continue
                    followed.add(target)
                    if not (path in known or is_test_folder(path)):  # it may lead anywhere, so look no deeper
                        folders[path] = [] if is_generated or Path(target).is_relative_to(root) else _entries(target)[0]
                        continue
                below.append((path, path not in known and (is_generated or entry.name in _GENERATED)))
        if below and (reached == depth or (limit is not None and count > limit)):
            return Listing(folders, reached)
        level, reached = below, reached + 1
    return Listing(folders, None)


def _entries(folder: str) -> tuple[list[str], list[os.DirEntry[str]]]:
    names, subfolders = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    subfolders.append(entry)
                else:
                    names.append(entry.name)
    except OSError:
        pass  # a check could not read it either
    return names, subfolders


def _is_skipped(parent: str, entry: os.DirEntry[str]) -> bool:
    if entry.name in SETTINGS_FOLDERS or os.path.isfile(os.path.join(entry, "pyvenv.cfg")):
        return False
    return entry.name in _SKIPPED or entry.name[0] == "." or os.path.basename(parent) in SETTINGS_FOLDERS


def _startup_files(root: Path, environment: str) -> dict[str, list[str]]:
    """The files that Python runs as it starts in a virtual environment."""
    return {
        folder: [name for pattern in _STARTUP_FILES for name in glob.glob(pattern, root_dir=root / folder)]
        for folder in glob.glob(f"{glob.escape(environment)}/lib/python*/site-packages", root_dir=root)
    }
