"""The paths that a pattern from `--guard` names."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path

from goalkit.guard.walk import Listing, join
from goalkit.workspace.byproducts import is_byproduct


def glob_from_root(pattern: str, root: Path, folder: Path) -> str:
    """The user's pattern, relative to the root. One with no slash matches at any depth, as in a .gitignore."""
    anywhere = "" if "/" in pattern.rstrip("/") else "**/"
    return relative_to(root, folder / (anywhere + pattern))


def matches(pattern: str, root: Path, listing: Listing) -> set[str]:
    """The files that match, and those in folders that do. A cache or a log must be named exactly."""
    top, anywhere, rest = pattern.partition("**/")
    if anywhere and not glob.has_magic(top) and not os.path.isabs(top):
        # Only the project's own folders are searched, and not those of its dependencies.
        folders = [folder for folder in listing.folders if f"{folder}/".startswith(top)]
    else:
        folders, rest = [""], pattern
    found: set[str] = set()
    for folder in folders:
        for name in {rest, *glob.glob(rest, root_dir=root / folder, recursive=True, include_hidden=True)}:
            paths = (relative_to(root, file) for file in files_at(root / folder / name))
            found.update(path for path in paths if path == join(folder, rest) or not is_byproduct(os.fsencode(path)))
    return found


def relative_to(root: Path, path: Path) -> str:
    """The path as a baseline has it: relative to the root, or absolute if it is outside."""
    normal = Path(os.path.normpath(path))
    return "/".join(normal.relative_to(root).parts) if normal.is_relative_to(root) else str(normal)


def files_at(path: Path) -> Iterator[Path]:
    if os.path.isfile(path):
        yield path
    for folder, subfolders, names in os.walk(path):
        subfolders[:] = [name for name in subfolders if name != ".git"]
        yield from (Path(folder, name) for name in names)
