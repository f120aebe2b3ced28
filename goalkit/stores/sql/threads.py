"""The threads on which a database serves async callers. They are the store's own, so nothing else can fill them.

Commits that arrive while one transaction is being written share the next, and so share its wait for the disk.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias, TypeVar

from goalkit.errors import StoreError
from goalkit.process.forks import reset_after_fork
from goalkit.stores.base import CommitArguments
from goalkit.stores.sql.commits import Transaction
from goalkit.stores.sql.tables import Tables

T = TypeVar("T")

_READ_THREADS = 4
_WRITE_THREADS = 4
_MAX_SHARED_COMMITS = 256


class _Request(NamedTuple):
    commits: Sequence[CommitArguments]
    began: float
    answer: "asyncio.Future[Transaction | None]"


# A transaction that landed, None for one that lost its race, or what went wrong.
_Outcome: TypeAlias = tuple[_Request, Transaction | Exception | None]


class StoreThreads:
    def __init__(self, tables: Tables, encode: Callable[[Sequence[CommitArguments]], Transaction]) -> None:
        self._tables, self._encode = tables, encode
        self.reset()
        reset_after_fork(self)

    def reset(self) -> None:
        # A write can wait long for a lock, so reads have threads of their own. Threads start when first needed.
        self._readers = ThreadPoolExecutor(_READ_THREADS, "goalkit-read")
        self._writers = ThreadPoolExecutor(_WRITE_THREADS, "goalkit-write")
        self._committer = ThreadPoolExecutor(1, "goalkit-commit")
        self._lock = threading.Lock()
        self._queue: list[_Request] = []

    def call(self, method: Callable[..., T], arguments: tuple[Any, ...], *, writes: bool) -> "asyncio.Future[T]":
        return asyncio.wrap_future((self._writers if writes else self._readers).submit(method, *arguments))

    async def commit(self, commits: Sequence[CommitArguments]) -> Transaction | None:
        request = _Request(commits, time.monotonic(), asyncio.get_running_loop().create_future())
        with self._lock:
            if not self._queue or len(self._queue) == _MAX_SHARED_COMMITS:
                self._queue = []
                self._committer.submit(self._write_together, self._queue)
            self._queue.append(request)
        try:
            return await request.answer
        except asyncio.CancelledError:
            # The commit goes on. A worker that is shutting down must see the turn that it began, to hand it over.
            await asyncio.wrap_future(self._committer.submit(lambda: None))
            raise

    def _write_together(self, requests: list[_Request]) -> None:
        with self._lock:
            if self._queue is requests:
                self._queue = []
        outcomes: list[_Outcome] = []
        encoded = []
        for request in requests:
            try:
                encoded.append((request, self._encode(request.commits)))
            except Exception as error:
                outcomes.append((request, error))
        try:
            landed = self._tables.write_together([each for _, each in encoded], requests[0].began)
        except Exception as error:
            if isinstance(error, StoreError) and error.code == "write_in_doubt":
                _answer(outcomes + [(request, error) for request, _ in encoded])
                return
            landed = {}  # one bad commit must not fail the others, so each now tries alone
        for request, transaction in encoded:
            if transaction.commits and (stamp := transaction.commits[0].stamp) in landed:
                outcomes.append((request, transaction if landed[stamp] else None))
            else:
                self._writers.submit(self._write_alone, request, transaction)
        _answer(outcomes)

    def _write_alone(self, request: _Request, transaction: Transaction) -> None:
        try:
            _answer([(request, transaction if self._tables.write(transaction, request.began) else None)])
        except Exception as error:
            _answer([(request, error)])


def _answer(outcomes: Sequence[_Outcome]) -> None:
    """Wake each event loop once, however many of its tasks are waiting."""
    by_loop: defaultdict[asyncio.AbstractEventLoop, list[_Outcome]] = defaultdict(list)
    for outcome in outcomes:
        by_loop[outcome[0].answer.get_loop()].append(outcome)
    for loop, own in by_loop.items():
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(_set_answers, own)


def _set_answers(outcomes: Sequence[_Outcome]) -> None:
    for request, outcome in outcomes:
        if request.answer.cancelled():
            continue
        if isinstance(outcome, Exception):
            request.answer.set_exception(outcome)
        else:
            request.answer.set_result(outcome)
