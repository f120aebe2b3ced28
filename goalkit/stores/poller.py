"""One thread that watches for commits on behalf of all the sleeping goals and followers of a store.

It polls, which is always right. A follower is also woken at once by any commit that is announced: one made through
the same store object, or one that PostgreSQL notifies. An announcement names the stamp that the commit replaced.
"""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NamedTuple, Protocol, TypeAlias

from goalkit.errors import StoreError
from goalkit.process.forks import reset_after_fork

POLL_SECONDS = 0.25
_FOLLOWER_POLL_SECONDS = 0.05  # where other processes' commits are not announced
_LINGER_SECONDS = 2.0  # a follower is not asleep while it reads, and that must not end the thread and its connection
_REMEMBERED_STAMPS = 4096

# A conversation's key, and the name of one of its documents.
DocumentId: TypeAlias = tuple[str, str]
ReadStamps: TypeAlias = Callable[[Collection[DocumentId]], Mapping[DocumentId, int]]


class Announcements(Protocol):
    def receive(self, keys: Collection[str], seconds: float) -> Iterable[int]:
        """For `seconds`, each stamp that a commit to one of `keys` replaces. It may miss some, and never raises."""

    def close(self) -> None: ...


class Watch(NamedTuple):
    """A wait for the document to have another stamp than this one."""

    document: DocumentId
    stamp: int | None
    is_following: bool = False


_Wake: TypeAlias = Callable[[], None]


class Poller:
    """It makes one query for each poll, however many are waiting. Its thread ends when none is."""

    def __init__(self, listen: Callable[[], Announcements] | None = None) -> None:
        self._listen = listen
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._sleepers: dict[_Wake, Watch] = {}
        self._followers: dict[int | None, set[_Wake]] = {}  # by stamp
        self._replaced: OrderedDict[int, None] = OrderedDict()
        self._followed_at: float | None = None
        self._is_running = False

    def announce(self, replaced_stamp: int) -> None:
        if self._followed_at is None:
            return
        with self._lock:
            self._replaced[replaced_stamp] = None  # for a follower that has read that stamp, and is not asleep yet
            if len(self._replaced) > _REMEMBERED_STAMPS:
                self._replaced.popitem(last=False)
            woken = [*self._followers.get(replaced_stamp, ())]
        for wake in woken:
            wake()

    def wait(self, read_stamps: ReadStamps, watch: Watch, seconds: float) -> None:
        changed = threading.Event()
        with self._watching(read_stamps, watch, changed.set):
            changed.wait(min(seconds, threading.TIMEOUT_MAX))

    async def wait_async(self, read_stamps: ReadStamps, watch: Watch, seconds: float) -> None:
        import asyncio  # a sync host never pays for it

        loop, changed = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(changed.set)

        timer = loop.call_later(seconds, changed.set)
        try:
            with self._watching(read_stamps, watch, wake):
                await changed.wait()
        finally:
            timer.cancel()

    @contextmanager
    def _watching(self, read_stamps: ReadStamps, watch: Watch, wake: _Wake) -> Iterator[None]:
        try:
            with self._lock:
                self._sleepers[wake] = watch
                if watch.is_following:
                    self._followers.setdefault(watch.stamp, set()).add(wake)
                    self._followed_at = time.monotonic()
                    if watch.stamp in self._replaced:
                        wake()
                if not self._is_running:
                    threading.Thread(target=self._poll, args=[read_stamps], name="goalkit-poller", daemon=True).start()
                    self._is_running = True
            yield
        finally:
            with self._lock:
                self._sleepers.pop(wake, None)
                others = self._followers.get(watch.stamp, set())
                others.discard(wake)
                if not others:
                    self._followers.pop(watch.stamp, None)

    def _poll(self, read_stamps: ReadStamps) -> None:
        announcements = self._listen() if self._listen else None
        while (followed := self._followed_keys()) is not None:
            if self._followed_at is None:
                if announcements:
                    announcements.close()
                time.sleep(POLL_SECONDS)
            elif announcements:
                for stamp in announcements.receive(followed, POLL_SECONDS):
                    self.announce(stamp)
            else:
                time.sleep(_FOLLOWER_POLL_SECONDS)
            with self._lock:
                sleepers = self._sleepers.copy()
            for wake in _due(sleepers, read_stamps):
                with self._lock:
                    self._sleepers.pop(wake, None)
                wake()
        if announcements:
            announcements.close()

    def _followed_keys(self) -> set[str] | None:
        """None once nobody needs the thread, which must then end."""
        with self._lock:
            if self._followers:
                self._followed_at = time.monotonic()
            elif self._followed_at and time.monotonic() - self._followed_at > _LINGER_SECONDS:
                self._followed_at = None
            if not (self._sleepers or self._followed_at):
                self._is_running = False
                return None
            return {watch.document[0] for watch in self._sleepers.values() if watch.is_following}


def _due(sleepers: Mapping[_Wake, Watch], read_stamps: ReadStamps) -> Iterable[_Wake]:
    try:
        stamps = read_stamps({watch.document for watch in sleepers.values()}) if sleepers else {}
    except Exception as error:
        # They sleep through an outage. After any other failure each reads for itself, and so gets the error.
        return [] if isinstance(error, StoreError) and error.code == "store_unreachable" else sleepers
    return [wake for wake, watch in sleepers.items() if stamps.get(watch.document) != watch.stamp]
