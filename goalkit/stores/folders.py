"""The private folders in which conversations keep files, such as snapshots of a working directory."""

import hashlib
import os
import shutil
import weakref
from contextlib import suppress
from pathlib import Path


class Folders:
    """One folder for each key, under `root`. With no root they are temporary, and last as long as this object."""

    def __init__(self, root: Path | None = None) -> None:
        self._root = root

    def path_of(self, key: str, *, create: bool) -> Path:
        if self._root is None:
            import tempfile  # a worker that keeps no files never pays for it

            self._root = Path(tempfile.mkdtemp(prefix="goalkit-"))
            weakref.finalize(self, _remove_own, self._root, os.getpid())
        folder = self._root / _name_for(key)
        if create and not folder.is_dir():
            self._root.mkdir(0o700, parents=True, exist_ok=True)
            (self._root / ".gitignore").write_text("*\n")  # a store may lie inside a repository
            folder.mkdir(0o700, exist_ok=True)
        return folder

    def remove(self, key: str) -> None:
        if self._root:
            with suppress(FileNotFoundError):
                shutil.rmtree(self._root / _name_for(key))


def folders_of_server(name: str, schema: str) -> Folders:
    """For a store that is not a file, they lie in the user's state folder on this machine."""
    state = os.environ.get("XDG_STATE_HOME", "")
    home = Path(state) if os.path.isabs(state) else Path(os.path.expanduser("~/.local/state"))
    return Folders(home / "goalkit" / "snapshots" / _name_for(f"{name} {schema}"))


def _name_for(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _remove_own(root: Path, pid: int) -> None:
    if pid == os.getpid():  # a forked child leaves its parent's files alone
        shutil.rmtree(root, ignore_errors=True)
