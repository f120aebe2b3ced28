"""The sync driver: it serves an operation's requests on the calling thread."""

import inspect
import time
from typing import TypeVar

from goalkit.errors import InputError
from goalkit.runtime.requests import Call, Operation, Sleep

T = TypeVar("T")


def drive(operation: Operation[T]) -> T:
    try:
        request = next(operation)
        while True:
            try:
                answer = request[0](*request[1]) if isinstance(request, tuple) else _serve(request)
            except Exception as error:
                request = operation.throw(error)
            else:
                request = operation.send(answer)
    except StopIteration as stop:
        result: T = stop.value
        return result


def _serve(request: Call | Sleep) -> object:
    if isinstance(request, Sleep):
        time.sleep(request.seconds)
        return None
    answer = request.function(request.argument)
    if inspect.iscoroutine(answer):
        answer.close()
        raise InputError(f"{answer.__qualname__} is async: use it with AsyncRuntime and run_async.")
    return answer
