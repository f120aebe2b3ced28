"""The async driver: it serves an operation's requests without ever blocking the event loop."""

import asyncio
from contextlib import suppress
from typing import TypeVar

from goalkit.errors import StoreError
from goalkit.runtime.requests import POLL_SECONDS, Call, Operation, Request, Sleep, Unwanted
from goalkit.stores.base import Store
from goalkit.verifiers.routine import call_async

T = TypeVar("T")


async def drive(store: Store, operation: Operation[T]) -> T:
    """Run `operation`. If the task is cancelled, each commit so far stands, and a takeover carries on."""
    try:
        request = next(operation)
        while True:
            try:
                answer = await _serve(store, request)
            except Exception as error:
                request = operation.throw(error)
            else:
                request = operation.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result


async def _serve(store: Store, request: Request) -> object:
    if isinstance(request, Sleep):
        await asyncio.sleep(request.seconds)
        return None
    if isinstance(request, Call):
        return await _call_while_wanted(store, request)
    method, arguments = request
    return await asyncio.to_thread(method, *arguments) if store.blocking else method(*arguments)


async def _call_while_wanted(store: Store, call: Call) -> object:
    if call.wanted is None:
        return await call_async(call.function, call.argument)
    task = asyncio.ensure_future(call_async(call.function, call.argument))
    try:
        while not (await asyncio.wait([task], timeout=POLL_SECONDS))[0]:
            # A store that cannot be read just now is no reason to throw the call's work away.
            with suppress(StoreError):
                if not await drive(store, call.wanted()):
                    raise Unwanted
        return task.result()
    finally:
        if task.cancel():
            await asyncio.gather(task, return_exceptions=True)
