"""One turn's work by some program: what it is given, and how it can end."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, TypeAlias

from attrs import field, frozen

from goalkit.core.limits import Limits
from goalkit.providers.errors import ErrorKind, ProviderError
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise.display import Display

# How long a usage limit is taken to last if the agent does not say.
LIMIT_WAIT_SECONDS = 900.0


@frozen
class Assignment:
    """All that a program needs for one turn.

    `prompt` is `turn.prompt` followed by the guide to the shell route. `launcher` is the absolute path of a program
    that runs this very goalkit, and `environment` names the store, the key and the turn to it.
    """

    turn: Turn
    runtime: Runtime
    prompt: str
    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    launcher: Path
    timeout_seconds: float
    limits: Limits
    display: Display
    notes: str = ""
    fresh_session: bool = False

    def should_stop(self) -> bool:
        """Whether the turn was voided. Programs poll this, which also keeps the display up to date."""
        self.display.refresh()
        return self.turn.is_stale


@frozen
class Finished:
    """The program ended its turn normally. `words` is its last answer, for the display."""

    words: str = ""


@frozen
class Failure:
    reason: str
    error: ProviderError = ProviderError(ErrorKind.OTHER)


Crashed = Failure


@frozen
class TimedOut(Failure):
    pass


@frozen
class UsageLimit(Failure):
    """The provider refuses to serve the agent for now. `resets_at` is in seconds since the epoch, if it is known."""

    resets_at: float | None = field(default=None, kw_only=True)


ProgramExit: TypeAlias = Finished | Failure
Ending: TypeAlias = ProgramExit


def fail_turn(turn: Turn, failure: Failure, limit_wait_seconds: float = LIMIT_WAIT_SECONDS) -> None:
    left = (failure.resets_at or 0) - time.time() if isinstance(failure, UsageLimit) else failure.error.retry_after or 0
    is_limit = isinstance(failure, UsageLimit) or failure.error.kind is ErrorKind.LIMIT
    turn.fail(failure.reason, retry_after=(left + 1 if left > 0 else limit_wait_seconds) if is_limit else None)


class Program(Protocol):
    def work(self, assignment: Assignment) -> Ending:
        """Do the turn's work, and record its words, tool calls and tokens on the turn. Do not end the turn.

        If the turn goes stale, return any ending or let `StaleTurnError` out.
        """

    def close(self) -> None:
        """End whatever was kept running between turns."""
