"""One thread that watches for commits on behalf of all the sleeping goals of a store, sync and async alike."""

import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import TypeAlias

from attrs import frozen

from goalkit.errors import StoreError
from goalkit.process.forks import reset_after_fork

POLL_SECONDS = 0.25

# A conversation's key, and the name of one of its documents.
DocumentId: TypeAlias = tuple[str, str]
ReadStamps: TypeAlias = Callable[[Collection[DocumentId]], Mapping[DocumentId, int]]


@frozen(eq=False)
class _Sleeper:
    document: DocumentId
    stamp: int | None
    wake: Callable[[], None]


class Poller:
    """It makes one query every `POLL_SECONDS`, however many are waiting. Its thread ends when none is."""

    def __init__(self) -> None:
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._sleepers: set[_Sleeper] = set()
        self._is_running = False

    def wait(self, read_stamps: ReadStamps, document: DocumentId, stamp: int | None, seconds: float) -> None:
        changed = threading.Event()
        with self._watching(read_stamps, _Sleeper(document, stamp, changed.set)):
            changed.wait(min(seconds, threading.TIMEOUT_MAX))

    async def wait_async(
        self, read_stamps: ReadStamps, document: DocumentId, stamp: int | None, seconds: float
    ) -> None:
        import asyncio  # a sync host never pays for it

        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        timer = loop.call_later(seconds, changed.set)
        try:
            with self._watching(read_stamps, _Sleeper(document, stamp, wake)):
                await changed.wait()
        finally:
            timer.cancel()

    @contextmanager
    def _watching(self, read_stamps: ReadStamps, sleeper: _Sleeper) -> Iterator[None]:
        try:
            with self._lock:
                self._sleepers.add(sleeper)
                if not self._is_running:
                    threading.Thread(target=self._poll, args=[read_stamps], name="goalkit-poller", daemon=True).start()
                    self._is_running = True
            yield
        finally:
            with self._lock:
                self._sleepers.discard(sleeper)

    def _poll(self, read_stamps: ReadStamps) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                sleepers = [*self._sleepers]
                if not sleepers:
                    self._is_running = False
                    return
            due = _due(sleepers, read_stamps)
            with self._lock:
                self._sleepers.difference_update(due)
            for sleeper in due:
                sleeper.wake()


def _due(sleepers: list[_Sleeper], read_stamps: ReadStamps) -> list[_Sleeper]:
    try:
        stamps = read_stamps({sleeper.document for sleeper in sleepers})
    except Exception as error:
        # They sleep through an outage. After any other failure each reads for itself, and so gets the error.
        return [] if isinstance(error, StoreError) and error.code == "store_unreachable" else sleepers
    return [sleeper for sleeper in sleepers if stamps.get(sleeper.document) != sleeper.stamp]
