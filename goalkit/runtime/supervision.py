"""What a supervisor needs beyond a host's interface. It stands between the goal and an agent that is a program."""

from collections.abc import Iterable

from goalkit.core.goal import Goal
from goalkit.core.observations import Observation
from goalkit.core.state import Closing
from goalkit.core.waiting import Trouble
from goalkit.drivers.sync import drive
from goalkit.providers.errors import ProviderError
from goalkit.runtime.sync import Runtime, Turn


class SupervisedTurn:
    """A turn whose agent does not call the library itself, so that the supervisor reports and proposes for it."""

    def __init__(self, turn: Turn) -> None:
        self._operations = turn.operations

    def is_over_budget(self, results: int) -> bool:
        """Whether to stop the agent, which has had so many tool `results` in this turn."""
        return drive(self._operations.is_over_budget(results))

    def add_prose_tools(self, names: Iterable[str]) -> None:
        """Count the results of these tools as the agent's words, for the rest of this turn."""
        self._operations.add_prose_tools(names)

    def observe(self, observations: Iterable[Observation]) -> list[str]:
        """Store the evidence in a batch, in one commit, and return the refs."""
        return drive(self._operations.observe(observations))

    def close_calls(self) -> None:
        """Record a failure for each call that has no result, so that an earlier pass is not the last word."""
        drive(self._operations.close_calls())

    def report_workspace(
        self, tree_before: str, tree: str, check_result: str | None = None, change: str | None = None
    ) -> None:
        """Give the hashes of the files before and after the turn, and what the check printed, if one ran.

        `change` is a digest of the added and removed lines. A change that repeats a recent one is no progress.
        """
        drive(self._operations.report_workspace(tree_before, tree, check_result, change))

    def advise(self, text: str) -> None:
        """Put `text` in the next prompt, as feedback on this turn."""
        drive(self._operations.advise(text))

    def propose_complete(self, reason: str) -> None:
        """Propose completion for the agent. Nothing is proposed if the agent has not yet heard the user."""
        drive(self._operations.propose_complete(reason))

    def fail(self, reason: str, error: ProviderError) -> Goal:
        """End the turn on a program's error. A limit or an outage is a wait, and an empty balance pauses the goal."""
        return drive(self._operations.fail(reason, error.retry_after, Trouble.of(error.kind)))


def awaited_worker(runtime: Runtime) -> str | None:
    """The worker whose verdict or checkpoint the goal awaits. If this changes, that work is no longer wanted."""
    goal = drive(runtime.operations.repository.state()).goal
    return goal.phase.turn.worker if goal and isinstance(goal.phase, Closing) else None


def last_record(runtime: Runtime) -> int:
    """The number of the conversation's newest record."""
    return drive(runtime.operations.repository.state()).last_record


def sit_out_wait(runtime: Runtime) -> None:
    """Return when the goal's wait is over, or a command has ended it. This runtime may then begin a turn."""
    drive(runtime.operations.sit_out_wait())
