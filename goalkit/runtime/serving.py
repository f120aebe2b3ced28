"""`serve`: a worker that drives every goal of a store that is due.

It keeps no queue of its own. The store's index says which goals are due, and a turn's lease says who has it.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, NoReturn, TypeAlias

from goalkit.core.goal import due_at
from goalkit.core.usage import Usage
from goalkit.errors import InputError, StoreError
from goalkit.intake.values import count_of
from goalkit.runtime.aio import AsyncRuntime, AsyncTurn, take_one_turn
from goalkit.runtime.repository import log
from goalkit.stores.base import Store
from goalkit.stores.reading import key_part, store_of

_Made: TypeAlias = tuple[AsyncRuntime, Callable[[AsyncTurn], Awaitable[int | Usage | None]]]
_Make: TypeAlias = Callable[[str], _Made | Awaitable[_Made]]

POLL_SECONDS = 0.1
_LONGEST_DELAY_SECONDS = 60.0
_LEAST_PAGE_KEYS, _PAGE_KEYS_PER_SLOT = 100, 8
_RIVALRY_SECONDS = 10.0


async def serve(store: Store, make: _Make, *, concurrency: int = 10, prefix: str = "") -> NoReturn:
    """Take turns for the goals whose keys begin with `prefix`, `concurrency` at a time, until it is cancelled.

    `make(key)` gives the goal's runtime and its agent, each time that this worker picks the goal up. It may be async.
    Any number of processes may serve one store. A worker that is cancelled hands its turns over at once.
    """
    if not callable(make):
        raise InputError(f"make must be a function of a key, not a {type(make).__name__}.")
    if not count_of(concurrency, "concurrency"):
        raise InputError("concurrency must be 1 or more.")
    await _Server(store_of(store), make, concurrency, key_part(prefix, "prefix")).run()


class _Delay(NamedTuple):
    seconds: float
    until: float


class _Server:
    def __init__(self, store: Store, make: _Make, concurrency: int, prefix: str) -> None:
        self._store, self._make, self._concurrency, self._prefix = store, make, concurrency, prefix
        self._running: dict[str, asyncio.Task[None]] = {}
        self._waiting: deque[str] = deque()
        self._delays: dict[str, _Delay] = {}  # for the goals that were due, and got no turn
        self._slot_freed = asyncio.Event()
        self._has_rival_until = 0.0

    async def run(self) -> NoReturn:
        next_poll = 0.0
        try:
            while True:
                self._slot_freed.clear()
                if not self._waiting or (self._has_free_slot() and time.monotonic() >= next_poll):
                    self._waiting, next_poll = await self._due_keys(), time.monotonic() + POLL_SECONDS
                while self._waiting and self._has_free_slot():
                    if (key := self._waiting.popleft()) not in self._running:
                        self._running[key] = asyncio.create_task(self._drive(key), name=f"goalkit {key}")
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_SECONDS):
                        await self._slot_freed.wait()
        finally:
            tasks = [task for task in self._running.values() if task.cancel()]
            await asyncio.gather(*tasks, return_exceptions=True)

    def _has_free_slot(self) -> bool:
        return len(self._running) < self._concurrency

    async def _due_keys(self) -> deque[str]:
        now = time.monotonic()
        self._delays = {key: each for key, each in self._delays.items() if now < each.until + _LONGEST_DELAY_SECONDS}
        left_out = {*self._running, *(key for key, delay in self._delays.items() if now < delay.until)}
        limit = max(_LEAST_PAGE_KEYS, _PAGE_KEYS_PER_SLOT * self._concurrency) + len(left_out)
        try:
            keys = await self._store.run_async(self._store.due_keys, (self._prefix, time.time(), limit))
        except StoreError as error:
            if error.code != "store_unreachable":
                raise
            log.warning("serve cannot reach the store, and keeps trying: %s", error)
            return deque()
        keys = [key for key in keys if key not in left_out]
        if now < self._has_rival_until:  # workers that all began with the oldest goal would race for every one
            random.Random().shuffle(keys)
        return deque(keys)

    async def _drive(self, key: str) -> None:
        seconds = min(2 * self._delays.get(key, _Delay(POLL_SECONDS, 0)).seconds, _LONGEST_DELAY_SECONDS)
        try:
            if await self._take_turns(key):
                seconds = 0
            else:  # another worker was quicker
                seconds, self._has_rival_until = POLL_SECONDS, time.monotonic() + _RIVALRY_SECONDS
        except Exception:
            log.exception("%r: serve could not drive the goal, and tries again in %.1f s", key, seconds)
        finally:
            del self._running[key]
            self._delays.pop(key, None)
            if seconds:
                self._delays[key] = _Delay(seconds, time.monotonic() + seconds)
            self._slot_freed.set()

    async def _take_turns(self, key: str) -> bool:
        """Whether it took any. The goal keeps its slot only while no other goal is waiting for one."""
        made = self._make(key)
        runtime, agent = await made if isinstance(made, Awaitable) else made
        if not isinstance(runtime, AsyncRuntime) or runtime.key != key:
            raise InputError("make(key) must give an AsyncRuntime for that key, and then its agent.")
        has_taken_any = False
        while await take_one_turn(runtime, agent):
            has_taken_any = True
            await asyncio.sleep(0)  # with a store in memory, a turn may never let the other tasks run
            goal = runtime.operations.repository.last_state.goal
            if self._waiting or goal is None or due_at(goal) != 0:
                break
        return has_taken_any
