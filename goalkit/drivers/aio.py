"""The async driver: it serves an operation's requests without ever blocking the event loop."""

import asyncio
import contextvars
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from attrs import define

from goalkit.drivers.requests import Call, KeepAlive, Operation, Request, Sleep, Unwanted

T = TypeVar("T")


@define
class _Progress:
    """What a call that may become unwanted shares with the calls that it is made of."""

    is_in_thread: bool = False
    is_unwanted: bool = False


_PROGRESS: contextvars.ContextVar[_Progress] = contextvars.ContextVar("progress")
_LATE_CALLS: set[asyncio.Task[None]] = set()  # the event loop holds a task only weakly


async def drive(operation: Operation[T]) -> T:
    """Run `operation`. If the task is cancelled, each commit so far stands, and a takeover carries on."""
    try:
        request = next(operation)
        while True:
            try:
                answer = await _serve(request)
            except Exception as error:
                request = operation.throw(error)
            else:
                request = operation.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result


async def call_async(function: Any, argument: object) -> object:
    """Await an async callable. A sync one may block, so it gets a thread.

    goalkit's own callables have a twin of `__call__` that can be cancelled, `_call_async`. It is no twin of a
    subclass's `__call__`, which may well be stricter.
    """
    progress = _PROGRESS.get(_Progress())
    if progress.is_unwanted:
        raise Unwanted
    owner = next((base for base in type(function).__mro__ if "__call__" in vars(base)), object)
    if "_call_async" in vars(owner):
        return await function._call_async(argument)
    if is_async(function):
        return await function(argument)
    progress.is_in_thread = True
    try:
        answer = await in_own_thread(function, argument)
    finally:
        progress.is_in_thread = False
    return await answer if inspect.isawaitable(answer) else answer


def is_async(function: object) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def in_own_thread(function: Callable[[Any], T], argument: object) -> Awaitable[T]:
    """Not `asyncio.to_thread`: its pool is small, and a few long calls in it would hold up the host's other work."""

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


def _serve(request: Request) -> Awaitable[object]:
    if isinstance(request, tuple):
        method: Any = request[0]
        answer: Awaitable[object] = method.__self__.run_async(*request)
        return answer
    if isinstance(request, Sleep):
        return asyncio.sleep(request.seconds)
    return _call_while_wanted(request) if isinstance(request, Call) else _keep_alive(request)


async def _call_while_wanted(call: Call) -> object:
    if call.until_unwanted is None:
        return await call_async(call.function, call.argument)
    progress, context = _Progress(), contextvars.copy_context()
    context.run(_PROGRESS.set, progress)
    calling = asyncio.create_task(call_async(call.function, call.argument), context=context)
    try:
        async with _running(drive(call.until_unwanted())) as watching:
            await asyncio.wait([calling, watching], return_when=asyncio.FIRST_COMPLETED)
            if calling.done():
                return calling.result()
            watching.result()
            if progress.is_in_thread and call.on_late_answer:
                progress.is_unwanted = True
                _LATE_CALLS.add(late := asyncio.create_task(_pass_on_answer(calling, call.on_late_answer)))
                late.add_done_callback(_LATE_CALLS.discard)
            raise Unwanted
    finally:
        if not progress.is_unwanted:
            await _cancel(calling)


async def _pass_on_answer(calling: Awaitable[object], receive: Callable[[object], Operation[None]]) -> None:
    [answer] = await asyncio.gather(calling, return_exceptions=True)
    await drive(receive(answer))


async def _keep_alive(request: KeepAlive) -> object:
    async def beat() -> None:
        while True:
            await asyncio.sleep(request.seconds)
            await drive(request.heartbeat())

    try:
        async with _running(beat()):
            return await drive(request.operation)
    except (Exception, asyncio.CancelledError, KeyboardInterrupt):
        await drive(request.release())
        raise


@asynccontextmanager
async def _running(coroutine: Coroutine[Any, Any, T]) -> AsyncIterator[asyncio.Task[T]]:
    """A task that does not outlive the block."""
    task = asyncio.create_task(coroutine)
    try:
        yield task
    finally:
        await _cancel(task)


async def _cancel(task: asyncio.Task[Any]) -> None:
    if task.cancel():
        await asyncio.gather(task, return_exceptions=True)
