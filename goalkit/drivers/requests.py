"""What an operation can ask of its driver. The answer is sent back in; an exception is thrown back in."""

from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

from attrs import frozen

T = TypeVar("T")

# A bound method of a store, and its arguments. It is a bare tuple, because one is made for every record.
# `goalkit.stores.calls` makes these, and gives their arguments and answers their types.
StoreCall: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]


@frozen
class Call:
    """Call the host's agent, verifier or checkpointer, or a part of one.

    A driver that can interrupt the call runs `until_unwanted` beside it. If that ends first, the driver cancels
    the call and throws `Unwanted` in. A call that is in a thread just then cannot be cancelled, so its answer, or
    its exception, goes to `on_late_answer`.
    """

    function: Callable[[Any], Any]
    argument: object
    until_unwanted: "Callable[[], Operation[None]] | None" = None
    on_late_answer: "Callable[[object], Operation[None]] | None" = None


@frozen
class Sleep:
    seconds: float


@frozen
class KeepAlive:
    """Run `operation`, and meanwhile run `heartbeat` every so many `seconds`. The answer is that of `operation`.

    If it is interrupted or cancelled, or raises, `release` is run first.
    """

    operation: "Operation[Any]"
    heartbeat: "Callable[[], Operation[None]]"
    seconds: float
    release: "Callable[[], Operation[None]]"


class Unwanted(Exception):
    """A call was cancelled because a command made its answer worthless. A report of that is refused as stale."""


Request: TypeAlias = StoreCall | Call | Sleep | KeepAlive
Operation: TypeAlias = Generator[Request, Any, T]
