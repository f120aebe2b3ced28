"""Callables that are written once, and serve both the sync and the async runtime.

A routine is a generator that yields each call that it wants made, as a function and its argument. The answer is
sent back in; an exception is thrown back in.
"""

import asyncio
import contextvars
import inspect
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeAlias, TypeVar

from goalkit.errors import InputError

T = TypeVar("T")
Request = TypeVar("Request")

Part: TypeAlias = Callable[[Any], Any]
Steps: TypeAlias = Generator[tuple[Part, object], Any, T]


class Routine(ABC, Generic[Request, T]):
    def __init__(self, *parts: Part) -> None:
        for part in parts:
            if not callable(part):
                raise InputError(f"{type(self).__name__} is made of callables, not of {type(part).__name__}.")
        self._is_async = any(map(_is_async, parts))

    @abstractmethod
    def _steps(self, request: Request) -> Steps[T]: ...

    def __call__(self, request: Request) -> Any:
        """The answer; or a coroutine for it, if the client or any part is async."""
        if self._is_async:
            coroutine: Any = self._call_async(request)
            coroutine.__qualname__ = repr(self)  # by this name a sync runtime says what it cannot await
            return coroutine
        steps = self._steps(request)
        try:
            part, argument = next(steps)
            while True:
                try:
                    answer = part(argument)
                except Exception as error:
                    part, argument = steps.throw(error)
                else:
                    part, argument = steps.send(answer)
        except StopIteration as stop:
            return stop.value

    async def _call_async(self, request: Request) -> T:
        steps = self._steps(request)
        try:
            part, argument = next(steps)
            while True:
                try:
                    answer = await call_async(part, argument)
                except Exception as error:
                    part, argument = steps.throw(error)
                else:
                    part, argument = steps.send(answer)
        except StopIteration as stop:
            result: T = stop.value
            return result


async def call_async(function: Any, argument: object) -> object:
    """Await an async callable. A sync one may block, so it gets a thread.

    goalkit's own callables have a twin of `__call__` that can be cancelled, `_call_async`. It is no twin of a
    subclass's `__call__`, which may well be stricter.
    """
    owner = next((base for base in type(function).__mro__ if "__call__" in vars(base)), object)
    if "_call_async" in vars(owner):
        return await function._call_async(argument)
    if _is_async(function):
        return await function(argument)
    answer = await in_own_thread(function, argument)
    return await answer if inspect.isawaitable(answer) else answer


def in_own_thread(function: Callable[[Any], T], argument: object) -> Awaitable[T]:
    """Not `asyncio.to_thread`: its pool is small, and a few long calls in it would hold up all storage."""

    def call() -> T:
        try:
            return function(argument)
        except StopIteration as error:  # a future cannot hold one, and on Python 3.11 it then never ends
            raise RuntimeError("It raised StopIteration, as next() does when nothing is left.") from error

    executor = ThreadPoolExecutor(1, "goalkit")
    try:
        return asyncio.wrap_future(executor.submit(contextvars.copy_context().run, call))
    finally:
        executor.shutdown(wait=False)


def _is_async(function: Part) -> bool:
    if type(function).__call__ is Routine.__call__ and isinstance(function, Routine):
        return function._is_async
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)
