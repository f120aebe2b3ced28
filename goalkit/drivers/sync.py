"""The sync driver: it serves an operation's requests on the calling thread."""

import inspect
import threading
import time
from typing import TypeVar

from goalkit.drivers.requests import Call, KeepAlive, Operation, Sleep
from goalkit.errors import InputError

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


def _serve(request: Call | Sleep | KeepAlive) -> object:
    if isinstance(request, Sleep):
        time.sleep(request.seconds)
        return None
    if isinstance(request, KeepAlive):
        return _keep_alive(request)
    answer = request.function(request.argument)
    if inspect.iscoroutine(answer):
        answer.close()
        raise InputError(f"{answer.__qualname__} is async: use it with AsyncRuntime and run_async.")
    return answer


def _keep_alive(request: KeepAlive) -> object:
    done = threading.Event()

    def beat() -> None:
        while not done.wait(request.seconds):
            drive(request.heartbeat())

    beating = threading.Thread(target=beat, name="goalkit-heartbeat", daemon=True)
    beating.start()
    try:
        return drive(request.operation)
    except BaseException:
        drive(request.release())
        raise
    finally:
        done.set()
        beating.join()
