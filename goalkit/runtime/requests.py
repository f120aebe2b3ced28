"""What an operation can ask of its driver. The answer is sent back in; an exception is thrown back in."""

from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

from attrs import frozen

T = TypeVar("T")

POLL_SECONDS = 0.25

# A method of the store, and its arguments. A bare tuple, since one is made for every record.
Storage: TypeAlias = tuple[Callable[..., Any], tuple[Any, ...]]


@frozen
class Call:
    """Call the host's agent, verifier or checkpointer.

    A driver that can interrupt the call runs `wanted` now and then. Once that says no, it cancels the call
    and throws `Unwanted` in.
    """

    function: Callable[[Any], Any]
    argument: object
    wanted: "Callable[[], Operation[bool]] | None" = None


@frozen
class Sleep:
    seconds: float


class Unwanted(Exception):
    """A call was cancelled because a command made its answer worthless. A report of that is refused as stale."""


Request: TypeAlias = Storage | Call | Sleep
Operation: TypeAlias = Generator[Request, Any, T]
