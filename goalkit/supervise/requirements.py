"""What the user requires of a finished goal. It comes from flags or a goal file, and never from the store."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from attrs import field, frozen

from goalkit.core.verification import Verdict
from goalkit.guard.options import GuardOptions
from goalkit.supervise.goal_file import GoalFile
from goalkit.verifiers.request import VerificationRequest


class Judge(Protocol):
    """A model as a verifier. It gives up once `should_stop` says that the verdict is no longer wanted."""

    def verdict(self, request: VerificationRequest, should_stop: Callable[[], bool]) -> Verdict: ...


@frozen
class Criterion:
    """A criterion with neither a check nor a judge is for the user to review."""

    text: str
    check: Sequence[str] = ()
    judge: Judge | None = None


@frozen(kw_only=True)
class Requirements:
    """`check` and `judge` speak for the whole objective. `file` is the goal file that the criteria came from."""

    check: Sequence[str] = ()
    judge: Judge | None = None
    criteria: Mapping[str, Criterion] = field(factory=dict)
    file: GoalFile | None = None
    guard: GuardOptions = GuardOptions()
    timeout_seconds: float = 3600

    @property
    def checks(self) -> list[tuple[str, ...]]:
        """Each command that must pass, once."""
        commands = (self.check, *(criterion.check for criterion in self.criteria.values()))
        return list(dict.fromkeys(tuple(command) for command in commands if command))

    @property
    def criteria_texts(self) -> dict[str, str]:
        return {name: criterion.text for name, criterion in self.criteria.items()}
