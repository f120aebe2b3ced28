"""Running the user's checks, in sight of the user and with secrets hidden."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from attrs import evolve, frozen

from goalkit.guard.results import TestResults
from goalkit.guard.runners import recording
from goalkit.process.running import run_process
from goalkit.runtime.sync import Turn
from goalkit.secrets import hide_secrets, secret_hider
from goalkit.supervise.display import Display
from goalkit.supervise.requirements import Check, Requirements
from goalkit.supervise.rules.checks import (
    CheckRun,
    Round,
    bulleted,
    compared,
    counts,
    fails_by_new_deprecation,
    failure_lines,
)
from goalkit.verifiers.check_output import CAPTURED_BYTES, shorten_output

# The outputs of a round's failures share this, so that their reports stay under the size of a stored reason.
_OUTPUT_BYTES = 4_500
_SHOWN_FAILURES_BYTES = 300
_NOT_FOUND = 127


@frozen
class CheckRunner:
    """A check is ended early once `is_unwanted` says that its turn, or its verdict, was voided."""

    requirements: Requirements
    folder: Path
    first_runs: Mapping[str, CheckRun]
    failed_before: Mapping[str, int]
    display: Display
    is_unwanted: Callable[[], bool]

    def run_round(
        self, checks: Sequence[Check], label: str, turn: Turn | None = None, *, allows_deprecation: bool = False
    ) -> Round:
        """Run each check once, in order. With a `turn`, each run becomes a fact of it.

        The original tests still call what the work has deprecated. `allows_deprecation` lets them run to their end.
        """
        runs = []
        for check in checks:
            self.display.started(label)
            run, first = self._run(check), self.first_runs.get(check.id)
            if allows_deprecation and fails_by_new_deprecation(run, first):
                run = self._run(check, pytest_options="-W default::DeprecationWarning")
            runs.append(run := compared(run, first))
            if turn:
                turn.record_tool("check", _as_fact(run), arguments=run.name, failed=not run.passed)
            self._show(run, label)
        room_bytes = _OUTPUT_BYTES // max(1, sum(not run.passed for run in runs))
        return [evolve(run, output="" if run.passed else shorten_output(run.output, room_bytes)) for run in runs]

    def should_stop(self) -> bool:
        self.display.refresh()
        return self.is_unwanted()

    def _show(self, run: CheckRun, label: str) -> None:
        tally = counts(run, self.failed_before.get(run.check_id))
        heading = f"{tally}: " * bool(tally) + f"{run.title} {run.problem or 'passed'}"
        failures = bulleted(failure_lines(run), _SHOWN_FAILURES_BYTES)
        self.display.ended(label, "" if failures or run.passed else run.output, f"{heading}\n{failures}")

    def _run(self, check: Check, pytest_options: str = "") -> CheckRun:
        environment = check.environment
        if pytest_options:
            environment["PYTEST_ADDOPTS"] = f"{environment.get('PYTEST_ADDOPTS', '')} {pytest_options}"
        with recording(self.folder, environment, junit=self.requirements.junit) as recorder:

            def on_output(chunk: bytes) -> None:
                recorder.read_output(chunk)
                self.display.output(chunk)

            try:
                ran = run_process(
                    check.words,
                    output_bytes=CAPTURED_BYTES,
                    timeout_seconds=self.requirements.check_timeout_seconds,
                    cwd=self.folder,
                    env=recorder.environment,
                    should_stop=self.should_stop,
                    on_output=on_output,
                    redact=secret_hider(),
                )
            except OSError as error:
                return CheckRun(check.id, check.name, _NOT_FOUND, "could not be started", hide_secrets(str(error)))
            tests = _redacted(recorder.results())
        return CheckRun(check.id, check.name, ran.exit_code, ran.ending, ran.output, tests)


def _as_fact(run: CheckRun) -> str:
    """A verifier sees only the head and the tail of a long record, so the failing tests come first."""
    ending = f"[The command {run.problem or run.ending}.]"
    return "\n".join(filter(None, [counts(run), bulleted(failure_lines(run)), run.output.rstrip(), ending]))


def _redacted(tests: TestResults | None) -> TestResults | None:
    hide = secret_hider()
    return tests and TestResults(
        {hide(test): status for test, status in tests.statuses.items()},
        {hide(test): hide(message) for test, message in tests.messages.items()},
    )
