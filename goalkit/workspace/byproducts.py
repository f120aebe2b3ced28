"""Files that appear as a side effect of running things. They are no one's work, so they are not a change."""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

_FOLDERS = (
    r"__pycache__|\.(?:pytest|mypy|ruff)_cache|\.hypothesis|\.tox|\.nox|\.venv|htmlcov|node_modules|\.nyc_output"
    r"|\.gradle|\.cache|\.goalkit"
)
_FILES = r"\.coverage(?:\.[^/]*)?|\.eslintcache|\.phpunit\.result\.cache|\.DS_Store|nohup\.out|\.aider\.[^/]*"
_BYPRODUCT = re.compile(rf"(?:\A|/)(?:(?:{_FOLDERS})/|(?:{_FILES})\Z)|\.(?:pyc|log|swp|tsbuildinfo)\Z".encode())


def is_byproduct(path: bytes) -> bool:
    return _BYPRODUCT.search(path) is not None


class OwnFiles:
    """The files that goalkit itself writes as it runs: its store, and wherever its output is redirected."""

    def __init__(self, store_file: Path | None) -> None:
        self._store = os.fsencode(os.path.realpath(store_file)) if store_file else None
        self._outputs = set()
        for descriptor in (1, 2):
            with suppress(OSError):
                if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                    self._outputs.add((status.st_dev, status.st_ino))

    def has(self, path: Path) -> bool:
        try:
            return self.include(os.fsencode(path), path.stat())
        except OSError:
            return False

    def include(self, path: bytes, status: os.stat_result) -> bool:
        if self._store and path.startswith(self._store) and path[len(self._store) :][:1] in (b"", b"-"):
            return True  # SQLite names its companion files so: goals.db-wal
        return (status.st_dev, status.st_ino) in self._outputs
