"""One turn's work by some program: what it is given, and how it can end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, TypeAlias

from attrs import field, frozen

from goalkit.core.limits import Limits
from goalkit.runtime.internal import InternalTurn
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

    def should_stop(self) -> bool:
        """Whether the turn was voided. Programs poll this, which also keeps the display up to date."""
        self.display.refresh()
        return InternalTurn(self.turn).is_stale


@frozen
class Finished:
    """The program ended its turn normally. `words` is its last answer, for the display."""

    words: str = ""


@frozen
class Crashed:
    reason: str


@frozen
class TimedOut:
    reason: str


@frozen
class UsageLimit:
    """The provider refuses to serve the agent for now. `resets_at` is in seconds since the epoch, if it is known."""

    reason: str
    resets_at: float | None = None


Ending: TypeAlias = Finished | Crashed | TimedOut | UsageLimit


class Program(Protocol):
    def work(self, assignment: Assignment) -> Ending:
        """Do the turn's work, and record its words, tool calls and tokens on the turn. Do not end the turn.

        If the turn goes stale, return any ending or let `StaleTurnError` out.
        """

    def close(self) -> None:
        """End whatever was kept running between turns."""
