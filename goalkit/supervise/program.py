"""One turn's work by some program: what it is given, and how it can end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, TypeAlias

from attrs import field, frozen

from goalkit.core.limits import Limits
from goalkit.core.marker import mark
from goalkit.providers.errors import ErrorKind, ProviderError
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise.display import Display

# How long a usage limit is taken to last if the agent does not say.
LIMIT_WAIT_SECONDS = 900.0


@frozen
class Assignment:
    """All that a program needs for one turn.

    `notes` is what the supervisor adds to the turn's prompt. `launcher` is the absolute path of a program that runs
    this very goalkit, and `environment` names the store, the key and the turn to it. With `fresh_session`, the agent
    starts with no history.
    """

    turn: Turn
    runtime: Runtime
    notes: str
    folder: Path
    environment: Mapping[str, str] = field(repr=False)
    launcher: Path
    timeout_seconds: float
    limits: Limits
    display: Display
    fresh_session: bool = False

    def prompt(self, guide: str) -> str:
        """All that the agent is told. `guide` says how it reaches the goal's tools."""
        return "".join(f"{part}\n" for part in (self.turn.prompt, self.notes, mark(guide)) if part)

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
    """The program failed. `error` says what its provider's last error means, if there was one."""

    reason: str
    error: ProviderError = ProviderError(ErrorKind.OTHER)


ProgramExit: TypeAlias = Finished | Failure


def fail_turn(turn: Turn, failure: Failure, limit_wait_seconds: float = LIMIT_WAIT_SECONDS) -> None:
    """End the turn. The goal then waits out a limit or an outage, pauses for an empty balance, or tries again."""
    error = failure.error
    if error.kind is ErrorKind.LIMIT:
        error = ProviderError(error.kind, error.retry_after + 1 if error.retry_after else limit_wait_seconds)
    SupervisedTurn(turn).fail(failure.reason, error)


class Program(Protocol):
    def work(self, assignment: Assignment) -> ProgramExit:
        """Do the turn's work, and record its words, tool calls and tokens on the turn. Do not end the turn.

        If the turn goes stale, return anything or let `StaleTurnError` out.
        """

    def close(self) -> None:
        """End whatever was kept running between turns."""
