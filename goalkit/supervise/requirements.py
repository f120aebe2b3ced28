"""What the user requires of a finished goal. It comes from flags or a goal file, and never from the store."""

import hashlib
import os
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol

from attrs import field, frozen

from goalkit.core.verification import Verdict
from goalkit.secrets import hide_secrets
from goalkit.supervise.goal_file import GoalFile
from goalkit.supervise.rules.finish import HELD_OUT, LEAST_PASSES, GuardMode, Terms
from goalkit.verifiers.request import VerificationRequest

# The name of a judge that is a coding agent begins with this and a colon.
AGENT_JUDGE = "agent"


class Judge(Protocol):
    """A model or a coding agent as a verifier. It gives up once `should_stop` says that no verdict is wanted."""

    @property
    def name(self) -> str: ...

    def verdict(self, request: VerificationRequest, should_stop: Callable[[], bool]) -> Verdict: ...


@frozen
class Check:
    """A command that runs without a shell. `variables` are the assignments before it, as in `CI=1 pytest`."""

    words: tuple[str, ...]
    variables: tuple[tuple[str, str], ...] = ()

    @property
    def name(self) -> str:
        return hide_secrets(shlex.join([*(f"{name}={value}" for name, value in self.variables), *self.words]))

    @property
    def environment(self) -> dict[str, str]:
        return {**os.environ, **dict(self.variables)}

    @property
    def id(self) -> str:
        return _digest((self.variables, self.words))


@frozen
class RequiredCriterion:
    """A criterion with neither a check nor a judge is for the user to review."""

    text: str
    check: Check | None = None
    judge: Judge | None = None


@frozen(kw_only=True)
class Requirements:
    """`checks` and `judge` speak for the whole objective. `file` is the goal file that the criteria came from.

    `default_judge` is asked only if there is no other, and no check failed before the work. `guard_mode` is None
    unless the user named one. `guard_globs` and `junit` are relative to the working folder.
    """

    checks: Sequence[Check] = ()
    held_out: Sequence[Check] = ()
    judge: Judge | None = None
    default_judge: Judge | None = None
    criteria: Mapping[str, RequiredCriterion] = field(factory=dict)
    file: GoalFile | None = None
    trusts_checks: bool = False
    passes: int = LEAST_PASSES
    junit: Sequence[str] = ()
    guard_mode: GuardMode | None = None
    guard_globs: Sequence[str] = ()
    turn_timeout_seconds: float = 3600
    check_timeout_seconds: float = 3600

    @property
    def all_checks(self) -> list[Check]:
        """Each command that must pass in the agent's sight, once."""
        return [*dict.fromkeys([*self.checks, *(each.check for each in self.criteria.values() if each.check)])]

    @property
    def judges(self) -> list[Judge]:
        """Each judge that the user named, once."""
        named = filter(None, (self.judge, *(each.judge for each in self.criteria.values())))
        return [*{judge.name: judge for judge in named}.values()]

    @property
    def criteria_texts(self) -> dict[str, str]:
        return {name: criterion.text for name, criterion in self.criteria.items()}

    def criteria_differing_from(self, stored: Mapping[str, str]) -> list[str]:
        """The names of those that a goal with the `stored` criteria lacks, has in other words, or has in addition."""
        given = {(name, hide_secrets(text).strip()) for name, text in self.criteria_texts.items()}
        return sorted({name for name, _ in given ^ {(name, text.strip()) for name, text in stored.items()}})

    def terms(self, guard_mode: GuardMode) -> Terms:
        criteria = self.criteria.items()
        return Terms(
            checks=tuple(check.id for check in self.all_checks),
            checked_criteria={name: each.check.id for name, each in criteria if each.check},
            reviewed_criteria={name: each.text for name, each in criteria if not (each.check or each.judge)},
            judge=" and ".join(judge.name for judge in self.judges) or None,
            default_judge=self.default_judge.name if self.default_judge else None,
            has_held_out=bool(self.held_out),
            trusts_checks=self.trusts_checks,
            passes=self.passes,
            guard_mode=guard_mode,
        )

    def to_agree_on(self) -> dict[str, str]:
        """All that a later run may not change unasked: an id for each term, with words for the user."""
        return {_digest(term): hide_secrets(words) for term, words in self._each_term()}

    def _each_term(self) -> Iterator[tuple[object, str]]:
        yield from ((("check", check.id), f"the check `{check.name}`") for check in self.all_checks)
        yield from ((("held out", check.id), HELD_OUT) for check in self.held_out)
        reviewed = (name for name, each in self.criteria.items() if not (each.check or each.judge))
        simple_terms = [
            *(f"the judge {judge.name}" for judge in self.judges),
            *(f"your review of {name}" for name in reviewed),
            *(f"--junit {path}" for path in self.junit),
            *["--trust-check"] * self.trusts_checks,
            *[f"--passes {self.passes}"] * (self.passes != LEAST_PASSES),
        ]
        yield from ((words, words) for words in simple_terms)


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
