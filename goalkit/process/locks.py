"""Locks between processes. The system releases each when its holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from goalkit.errors import ConflictError

_RETRY_SECONDS = 0.05


@contextmanager
def locked_folder(folder: Path) -> Iterator[int]:
    """Wait for the lock however long that takes. Gives the descriptor that holds it."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock
    finally:
        os.close(lock)


@contextmanager
def locked_or_refused(file: Path, wait_seconds: float, refusal: str) -> Iterator[None]:
    """If another process still holds the lock after the wait, `refusal` is raised as a `ConflictError`."""
    deadline = time.monotonic() + wait_seconds
    with open(file, "wb") as lock:
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            if time.monotonic() > deadline:
                raise ConflictError(refusal)
            time.sleep(_RETRY_SECONDS)
        yield
