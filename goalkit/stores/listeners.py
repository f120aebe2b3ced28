"""The listeners in this process that hear of a conversation's changes, whichever `Runtime` makes them."""

import logging
import sys
import threading
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any

from goalkit.errors import InputError

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

Listener = Callable[[Any], object]

log = logging.getLogger("goalkit")


class Listeners:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        # The inner dicts are replaced, never changed, so that `of` needs no lock. The key None stands for every key.
        self._by_key: dict[str | None, dict[object, Listener]] = {}

    def of(self, key: str) -> Iterable[Listener]:
        """Those of this key, then those of the whole store."""
        if not self._by_key:
            return ()
        return [*self._by_key.get(key, {}).values(), *self._by_key.get(None, {}).values()]

    def add(self, key: str | None, listener: Listener) -> Callable[[], None]:
        """Returns the function that removes it."""
        if not callable(listener):
            raise InputError(f"listener must be a function, not a {type(listener).__name__}.")
        token = object()
        with self._lock:
            self._by_key[key] = {**self._by_key.get(key, {}), token: _Subscription(listener)}

        def remove() -> None:
            with self._lock:
                if rest := {other: kept for other, kept in self._by_key.get(key, {}).items() if other is not token}:
                    self._by_key[key] = rest
                else:
                    self._by_key.pop(key, None)

        return remove


class _Subscription:
    """Calls a listener. What an async one returns is awaited, in order, and without holding up the change.

    That happens on the event loop that subscribed, or else on the one that made the change.
    """

    def __init__(self, listener: Listener) -> None:
        self._listener, self._loop = listener, _running_loop()
        self._pending: deque[Awaitable[object]] = deque()
        self._task: Task[None] | None = None

    def __call__(self, notice: object) -> None:
        if not isinstance(answer := self._listener(notice), Awaitable):
            return
        import asyncio  # a sync host never pays for it

        here = _running_loop()
        if self._loop is None or not self._loop.is_running():
            self._loop = here
        if self._loop is None:
            asyncio.run(_await_each(deque([answer])))
        elif self._loop is here:
            self._enqueue(answer)
        else:
            self._loop.call_soon_threadsafe(self._enqueue, answer)

    def _enqueue(self, answer: Awaitable[object]) -> None:
        self._pending.append(answer)
        if self._loop and (self._task is None or self._task.done()):
            self._task = self._loop.create_task(_await_each(self._pending))


async def _await_each(pending: deque[Awaitable[object]]) -> None:
    while pending:
        try:
            await pending.popleft()
        except Exception:
            log.exception("A listener raised")


def _running_loop() -> "AbstractEventLoop | None":
    if "asyncio" not in sys.modules:
        return None
    import asyncio

    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
