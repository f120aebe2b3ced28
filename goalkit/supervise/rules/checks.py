"""Whether one run of a check passed, and how to say so. A check passes only if its exit code and its results agree."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, frozen

from goalkit.core.text import UTF8, clip
from goalkit.guard.results import ResultStatus, TestResults

# A shell exits with these if it cannot find a program, or cannot execute it.
_START_FAILURES = (126, 127)
# `python -m pytest` exits with 1 if the runner is not installed.
_MISSING_RUNNER = re.compile(r"[^\n]+: No module named (?:pytest|tox|nox|nose2|coverage|mypy|ruff)\s*")
_NAME_BYTES = 500
_TEST_LINE_BYTES = 300
_LISTED_BYTES = 1_500


@frozen
class CheckRun:
    """One run of a check. `name` is its command, for people, and `ending` completes "The check …".

    `tests` is None if the check reports none. `lost` names those that ran in its first run, and are skipped or gone.
    """

    check_id: str
    name: str
    exit_code: int | None
    ending: str
    output: str
    tests: TestResults | None = None
    lost: tuple[str, ...] = ()
    has_lost_its_results: bool = False

    @property
    def problem(self) -> str | None:
        """Why this run is not a pass. Whether lost tests count depends on the finish, which knows what was edited."""
        if self.exit_code != 0:
            return self.ending
        if self.has_lost_its_results:
            return f"{self.ending}, but reported no tests, though its first run did"
        if self.failed_tests:
            return f"{self.ending}, but tests failed"
        if self.tests is not None and not self.tests.ran:
            return f"{self.ending}, but ran no test"
        return None

    @property
    def passed(self) -> bool:
        return self.problem is None

    @property
    def could_not_start(self) -> bool:
        is_missing = self.exit_code in _START_FAILURES or _MISSING_RUNNER.fullmatch(self.output) is not None
        return is_missing and not (self.tests and self.tests.statuses)

    @property
    def failed_tests(self) -> list[str]:
        return self.tests.failed if self.tests else []

    @property
    def passed_count(self) -> int:
        return self.tests.ran - len(self.tests.failed) if self.tests else 0

    @property
    def title(self) -> str:
        return f"`{clip(self.name, _NAME_BYTES)}`"


# One run of each check, in the user's order.
Round: TypeAlias = Sequence[CheckRun]


def compared(run: CheckRun, first: CheckRun | None) -> CheckRun:
    """`run`, with what it lacks of the check's first run."""
    before = first.tests if first else None
    lost = run.tests.lost_since(before) if run.tests and before else ()
    has_lost_its_results = run.tests is None and before is not None and bool(before.statuses)
    return evolve(run, lost=tuple(lost), has_lost_its_results=has_lost_its_results)


def unskipped(first: CheckRun, earlier: CheckRun | None) -> CheckRun:
    """A first run after an unfinished goal. A test that ran before that goal, and is skipped now, must run again."""
    if first.tests is None or earlier is None or earlier.tests is None:
        return first
    skipped = {
        test: ResultStatus.FAILED for test in first.tests.lost_since(earlier.tests) if test in first.tests.statuses
    }
    return evolve(first, tests=evolve(first.tests, statuses={**first.tests.statuses, **skipped}))


def fails_by_new_deprecation(run: CheckRun, first: CheckRun | None) -> bool:
    """Whether the run may have failed only because pytest takes a warning for an error, as it did not at first."""

    def is_warned(each: CheckRun) -> bool:
        messages = each.tests.messages.values() if each.tests else ()
        return not each.passed and any("DeprecationWarning" in text for text in (each.output, *messages))

    return first is not None and is_warned(run) and not is_warned(first)


def all_pass(runs: Round) -> bool:
    return all(run.passed for run in runs)


def failures_in(runs: Round) -> list[str]:
    """Each failing test; and the name of each check that fails with no failing test."""
    return [name for run in runs if not run.passed for name in run.failed_tests or [run.title]]


def counts(run: CheckRun, failed_before: int | None = None) -> str:
    """Such as "3 of 41 fail; was 9". It is empty if the check reports no tests."""
    if run.tests is None or not run.tests.statuses:
        return ""
    failed, ran, skipped = len(run.failed_tests), run.tests.ran, len(run.tests.statuses) - run.tests.ran
    text = f"{failed:,} of {ran:,} fail" if failed else f"{ran:,} of {ran:,} pass"
    if failed_before not in (None, failed):
        text += f"; was {failed_before:,}" if failed else f"; {failed_before:,} failed before"
    return text + (f"; {skipped:,} skipped" if skipped else "")


def failure_lines(run: CheckRun) -> list[str]:
    """Each failing test, with the first line of its failure if that is known."""
    messages = run.tests.messages if run.tests else {}
    lines = (f"{test}: {messages[test]}" if test in messages else test for test in run.failed_tests)
    return [UTF8.head(line, _TEST_LINE_BYTES) for line in lines]


def report(run: CheckRun, failed_before: int | None = None, list_bytes: int = _LISTED_BYTES) -> str:
    """How a run went. The counts and the failing tests come first, and the output last."""
    tally = counts(run, failed_before)
    if run.passed:
        return f"The check {run.title} passed" + (f": {tally}." if tally else ".")
    heading = f"{tally}. " * bool(tally) + f"The check {run.title} {run.problem}."
    tests = f"\n{bulleted(failure_lines(run), list_bytes)}\n" if run.failed_tests else " "
    return heading + tests + (f"Its output:\n{run.output.rstrip()}" if run.output.strip() else "It printed nothing.")


def failure_reports(runs: Round, failed_before: Mapping[str, int]) -> list[str]:
    failed = [run for run in runs if not run.passed]
    return [report(run, failed_before.get(run.check_id), _LISTED_BYTES // len(failed)) for run in failed]


def bulleted(lines: Sequence[str], room_bytes: int = _LISTED_BYTES) -> str:
    """A list of as many lines as fit, and then a count of the rest."""
    shown = []
    for line in lines:
        shown.append(f"- {clip(line, _LISTED_BYTES)}")
        if (room_bytes := room_bytes - UTF8.size(shown[-1]) - 1) < 0:
            break
    return "\n".join(shown + [f"- and {len(lines) - len(shown):,} more"] * (len(lines) > len(shown)))
