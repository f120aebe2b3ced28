"""The two phases in which an active goal rests, and how long they last when a clock is set back."""

from enum import StrEnum

from goalkit.core.frozen import frozen
from goalkit.core.limits import Limits

_LONGEST_BACK_OFF_DOUBLINGS = 6


class Trouble(StrEnum):
    """A provider's error that is no failure of the agent's or the verifier's."""

    LIMIT = "limit"
    OUTAGE = "outage"
    NO_CREDIT = "no_credit"

    @classmethod
    def of(cls, kind: str) -> "Trouble | None":
        """The trouble that a kind of provider's error stands for, if any."""
        return cls(kind) if kind in [*cls] else None


@frozen
class Waiting:
    """Active, but no turn begins before `until`. The wait began at `since`."""

    until: float
    since: float = 0.0


@frozen
class BackingOff:
    """Active, after a failed turn. A driver rests until `until`, but a host may begin a turn at once."""

    until: float
    since: float


def back_off_seconds(failures: int, limits: Limits) -> int:
    return limits.back_off_seconds << min(failures - 1, _LONGEST_BACK_OFF_DOUBLINGS)


def seconds_to_go(rest: Waiting | BackingOff, at: float, limits: Limits) -> float:
    """Never more than was asked for. If the clock was set back, no one can tell what is left, so nothing is."""
    if at < rest.since - limits.clock_skew_seconds:
        return 0.0
    return max(0.0, rest.until - max(at, rest.since))
