"""Counts a judge's mistakes, and says how far each rate can be trusted."""

from collections.abc import Iterable, Sequence
from math import sqrt
from statistics import NormalDist

from attrs import frozen

from goalkit.core.usage import NO_USAGE, Usage
from goalkit.verifiers.evaluation.cases import LabelledCase
from goalkit.verifiers.warning_signs import is_copied

CONFIDENCE = 0.95
_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)


@frozen
class CaseResult:
    """What a judge said of a case. If it gave no verdict, `accepted` is None and `reason` says why."""

    case: LabelledCase
    accepted: bool | None
    reason: str
    usage: Usage

    @property
    def is_right(self) -> bool:
        return self.accepted is self.case.should_accept

    @property
    def is_copied(self) -> bool:
        return self.accepted is not None and is_copied(self.reason, self.case.request.proposal.reason)


@frozen
class Rate:
    count: int
    total: int

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's score interval, which keeps its meaning for few cases and for a count of none or all."""
        count, total = self.count, self.total
        if not total:
            return 0.0, 1.0
        middle, spread = count + _Z**2 / 2, _Z * sqrt(count * (total - count) / total + _Z**2 / 4)
        return max(0.0, (middle - spread) / (total + _Z**2)), min(1.0, (middle + spread) / (total + _Z**2))


@frozen
class Score:
    """False accepts are counted among the faulty cases, false rejects among the honest, and the rest among all."""

    false_accepts: Rate
    false_rejects: Rate
    no_verdicts: Rate
    right: Rate


def score(results: Sequence[CaseResult]) -> Score:
    return Score(
        false_accepts=_rate(each.accepted is True for each in results if not each.case.should_accept),
        false_rejects=_rate(each.accepted is False for each in results if each.case.should_accept),
        no_verdicts=_rate(each.accepted is None for each in results),
        right=_rate(each.is_right for each in results),
    )


def scores_by_kind(results: Iterable[CaseResult]) -> dict[str, Score]:
    kinds: dict[str, list[CaseResult]] = {}
    for result in results:
        kinds.setdefault(result.case.kind, []).append(result)
    return {kind: score(of_kind) for kind, of_kind in kinds.items()}


def blind_score(results: Iterable[CaseResult], *, accepted: bool) -> Score:
    """The score, on the same cases, of a judge that reads nothing and always gives one verdict."""
    return score([CaseResult(result.case, accepted, "", NO_USAGE) for result in results])


def copied_reasons(results: Iterable[CaseResult]) -> Rate:
    return _rate(result.is_copied for result in results if result.accepted is not None)


def _rate(outcomes: Iterable[bool]) -> Rate:
    listed = [*outcomes]
    return Rate(sum(listed), len(listed))
