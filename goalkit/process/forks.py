"""Telling a store's parts about a fork. The child has its parent's objects, but none of its threads."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Protocol
from weakref import WeakSet


class OwnsThreads(Protocol):
    def reset(self) -> None:
        """Forget every thread, and every lock that one of them may hold."""


class Pausable(Protocol):
    def before_fork(self) -> None: ...

    def after_fork_in_parent(self) -> None: ...

    def after_fork_in_child(self) -> None: ...


_THREAD_OWNERS: WeakSet[OwnsThreads] = WeakSet()
_PAUSABLES: WeakSet[Pausable] = WeakSet()
_PAUSABLES_LOCK = threading.Lock()
_WILL_EXEC = ContextVar("will_exec", default=False)
_exec_lock = threading.RLock()


def reset_after_fork(owner: OwnsThreads) -> None:
    _THREAD_OWNERS.add(owner)


def pause_for_forks(pausable: Pausable) -> None:
    with _PAUSABLES_LOCK:
        _PAUSABLES.add(pausable)


@contextmanager
def forking_to_exec() -> Iterator[None]:
    """In this block a child becomes another program at once and uses no store, so no store pauses for its fork.

    Threads enter it one at a time. A fork holds the GIL, and many in a row would keep the store's threads waiting.
    """
    token = _WILL_EXEC.set(True)
    try:
        with _exec_lock:
            yield
    finally:
        _WILL_EXEC.reset(token)


def _unless_exec(hook: Callable[[], None]) -> Callable[[], None]:
    return lambda: None if _WILL_EXEC.get() else hook()


@_unless_exec
def _before() -> None:
    _PAUSABLES_LOCK.acquire()
    for pausable in _PAUSABLES:
        pausable.before_fork()


@_unless_exec
def _after_in_parent() -> None:
    for pausable in _PAUSABLES:
        pausable.after_fork_in_parent()
    _PAUSABLES_LOCK.release()


@_unless_exec
def _after_in_child() -> None:
    global _exec_lock
    _exec_lock = threading.RLock()
    _PAUSABLES_LOCK.release()
    for pausable in _PAUSABLES:
        pausable.after_fork_in_child()
    for owner in _THREAD_OWNERS:
        owner.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_after_in_parent, after_in_child=_after_in_child)
