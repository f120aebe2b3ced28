"""Running the user's checks, in sight of the user and with secrets hidden."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import evolve, frozen

from goalkit.process.running import Outcome, run_process
from goalkit.runtime.sync import Turn
from goalkit.supervise.display import Display


@frozen
class CheckRunner:
    """A check is ended early once `is_unwanted` says that its turn, or its verdict, was voided."""

    folder: Path
    timeout_seconds: float
    output_bytes: int
    hide: Callable[[str], str]
    display: Display
    is_unwanted: Callable[[], bool]

    def run(self, check: Sequence[str]) -> Outcome:
        """Raises `OSError` if the check cannot be started."""
        outcome = run_process(
            check,
            output_bytes=self.output_bytes,
            timeout_seconds=self.timeout_seconds,
            cwd=self.folder,
            should_stop=self.should_stop,
            on_output=self.display.output,
        )
        return evolve(outcome, output=self.hide(outcome.output))  # now, before a report cuts a secret in two

    def record(self, turn: Turn, checks: Sequence[tuple[str, ...]]) -> dict[tuple[str, ...], Outcome]:
        """Run each check, and record it as a fact of the turn."""
        outcomes = {}
        for check in checks:
            self.display.started("check")
            try:
                outcome = self.run(check)
            except OSError as error:  # it could when the run began, so the agent may be able to put it back
                outcome = Outcome(None, f"could not be started: {error}", "")
            turn.record_tool("check", outcome.transcript, arguments=shlex.join(check), failed=not outcome.passed)
            name = f"`{shlex.join(check)}` " if len(checks) > 1 else ""
            self.display.ended("check", outcome.output, name + outcome.ending)
            outcomes[check] = outcome
        return outcomes

    def should_stop(self) -> bool:
        self.display.refresh()
        return self.is_unwanted()
