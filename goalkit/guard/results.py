"""What each test did in one run of a check."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Self

from attrs import field, frozen

_MESSAGE_CHARS = 2_000
_SEPARATOR = re.compile(r"::|[./]")


class ResultStatus(StrEnum):
    """If several runners report one test, the status that is listed last here stands."""

    SKIPPED = "skipped"
    PASSED = "passed"
    FAILED = "failed"


@frozen
class TestResults:
    """Both mappings are by test id. A file that could not be loaded counts as one failed test, named for the file."""

    __test__ = False  # pytest would take this class for a test

    statuses: Mapping[str, ResultStatus]
    messages: Mapping[str, str] = field(factory=dict)

    @classmethod
    def of(cls, reports: Iterable[tuple[str, ResultStatus, str]]) -> Self:
        statuses: dict[str, ResultStatus] = {}
        messages: dict[str, str] = {}
        rank = list(ResultStatus).index
        for test, status, message in reports:
            statuses[test] = max(status, statuses.get(test, status), key=rank)
            line = message.strip().partition("\n")[0]
            # A long line is left out, because a secret that was cut in two could no longer be redacted.
            if status is ResultStatus.FAILED and 0 < len(line) <= _MESSAGE_CHARS:
                messages.setdefault(test, line)
        return cls(statuses, messages)

    @property
    def failed(self) -> list[str]:
        return [test for test, status in self.statuses.items() if status is ResultStatus.FAILED]

    @property
    def ran(self) -> int:
        return len(self._run())

    def lost_since(self, start: "TestResults") -> list[str]:
        """The tests that ran at the start, and are now skipped or gone.

        A file that failed to load is not lost if its tests now run. A case such as `test[0x7f3a]` may have another id
        in each run, so it is not lost if its test has as many cases as before.
        """
        before, now = start._run(), {*self._run()}
        cases_before, cases_now = (Counter(map(_without_case, tests)) for tests in (before, now))
        parents = {test[: found.start()] for test in cases_now for found in _SEPARATOR.finditer(test)}
        return [
            test
            for test in before
            if test not in now and test not in parents
            if test in self.statuses or cases_now[_without_case(test)] < cases_before[_without_case(test)]
        ]

    def _run(self) -> list[str]:
        return [test for test, status in self.statuses.items() if status is not ResultStatus.SKIPPED]


def _without_case(test: str) -> str:
    return re.sub(r"\[.*\]\Z", "[]", test, count=1, flags=re.DOTALL) if test.endswith("]") else test
