"""Verifiers and checkpointers that are written once, as an operation, and serve both the sync and the async runtime."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any, Generic, TypeAlias, TypeVar

from goalkit.drivers import aio, sync
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError

T = TypeVar("T")
Request = TypeVar("Request")

Callee: TypeAlias = Callable[[Any], Any]


class SyncOrAsync(ABC, Generic[Request, T]):
    """A callable whose `_steps` yield a `Call` for each of its `callees` that they need."""

    def __init__(self, *callees: Callee) -> None:
        for callee in callees:
            if not callable(callee):
                raise InputError(f"{type(self).__name__} is made of callables, not of {type(callee).__name__}.")
        self._callees = callees
        self._is_async = any(map(_is_async, callees))

    @abstractmethod
    def _steps(self, request: Request) -> Operation[T]: ...

    def __call__(self, request: Request) -> Any:
        """The answer; or a coroutine for it, if the client or any callee is async."""
        if not self._is_async:
            return sync.drive(self._steps(request))
        coroutine: Any = self._call_async(request)
        coroutine.__qualname__ = repr(self)  # by this name a sync runtime says what it cannot await
        return coroutine

    async def _call_async(self, request: Request) -> T:
        return await aio.drive(self._steps(request))


def leaves_of(function: Callee) -> Iterator[Callee]:
    """The function itself; or, for a `SyncOrAsync`, all the callables that it is made of, at any depth."""
    if isinstance(function, SyncOrAsync):
        for callee in function._callees:
            yield from leaves_of(callee)
    else:
        yield function


def _is_async(function: Callee) -> bool:
    if type(function).__call__ is SyncOrAsync.__call__ and isinstance(function, SyncOrAsync):
        return function._is_async
    return aio.is_async(function)
