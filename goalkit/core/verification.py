"""What a verifier is asked, and what its verdict comes to once the criteria are applied."""

from collections.abc import Collection, Iterable, Sequence
from typing import Self

from attrs import evolve, field, frozen
from attrs.validators import instance_of

from goalkit.core.criteria import Criterion, Finding
from goalkit.core.limits import Limits
from goalkit.core.proposal import Proposal
from goalkit.core.usage import NO_USAGE, Tokens, Usage, usage_or_zero
from goalkit.errors import GoalkitError


@frozen(init=False)
class Verdict:
    """A verifier's answer. The reason goes to the agent on a reject, and to the user on an accept.

    `tokens` may be given as a count or as a `Usage`. It reads back as the count, and `usage` as the `Usage`.
    """

    accepted: bool = field(validator=instance_of(bool))
    reason: str = field(validator=instance_of(str))
    tokens: int = 0
    findings: tuple[Finding, ...] = field(default=(), kw_only=True)
    is_pending: bool = field(default=False, kw_only=True)
    usage: Usage = field(default=NO_USAGE, kw_only=True, eq=False)

    def __init__(
        self,
        accepted: bool,
        reason: str,
        tokens: Tokens | None = None,
        *,
        findings: Iterable[Finding] = (),
        is_pending: bool = False,
        usage: Usage = NO_USAGE,
    ) -> None:
        # `attrs.evolve` passes the old usage too, which stands unless the count is what it changes.
        if tokens is not None and (isinstance(tokens, Usage) or tokens != usage.total_tokens):
            usage = usage_or_zero(tokens)
        # A count that makes no sense is kept, for the runtime to report as the verifier's error.
        count = usage.total_tokens if tokens is None or isinstance(tokens, Usage) else tokens
        self.__attrs_init__(accepted, reason, count, findings=tuple(findings), is_pending=is_pending, usage=usage)

    @classmethod
    def pending(cls, reason: str, tokens: Tokens = 0, *, findings: Iterable[Finding] = ()) -> Self:
        """Leave the decision to a person. `reason` is the question, and `findings` are what is settled already."""
        return cls(False, reason, tokens, findings=findings, is_pending=True)


class VerifierError(GoalkitError):
    """A verifier reached no verdict. `tokens` is what it spent in trying, given as a count or as a `Usage`."""

    code = "no_verdict"

    def __init__(self, message: str, *, tokens: Tokens = 0) -> None:
        super().__init__(message)
        self.usage = usage_or_zero(tokens)
        self.tokens = self.usage.total_tokens


@frozen
class Case:
    """A proposal to be judged, and the numbers of the records that bear on it, each oldest first."""

    goal_id: str
    objective: str
    proposal: Proposal
    records: range
    pinned: tuple[int, ...]
    originals: tuple[int, ...]
    criteria: tuple[Criterion, ...] = ()


def objective_room(limits: Limits) -> int:
    """The escaped bytes of a request that the objective and the criteria may take together."""
    return limits.verifier_bytes * 3 // 8


def apply_criteria(verdict: Verdict, names: Collection[str]) -> Verdict:
    """The verdict on a completion as it counts: its findings are those of `names`, and an accept meets them all."""
    if not verdict.findings:
        if verdict.is_pending or not names:
            return verdict
        return evolve(verdict, findings=[Finding(name, verdict.accepted, "") for name in names])
    found = one_finding_each(verdict.findings)
    if verdict.accepted:
        found |= {name: Finding(name, False, "The verifier gave no finding.") for name in names if name not in found}
    findings = [found[name] for name in names if name in found]
    if verdict.accepted and (unmet := [finding.name for finding in found.values() if not finding.met]):
        reason = f"These criteria are not shown to be met: {', '.join(unmet)}. {verdict.reason}"
        return evolve(verdict, accepted=False, reason=reason, findings=findings)
    return evolve(verdict, findings=findings)


def one_finding_each(findings: Iterable[Finding]) -> dict[str, Finding]:
    """The findings by name. Where two disagree, the one that is not met stands."""
    found: dict[str, Finding] = {}
    for finding in findings:
        if finding.name not in found or (found[finding.name].met and not finding.met):
            found[finding.name] = finding
    return found


def is_reject(verdict: Verdict) -> bool:
    return not verdict.accepted and not verdict.is_pending


def combine(verdicts: Sequence[Verdict]) -> Verdict:
    """One verdict from several, each on its own criteria. Any reject rejects; else any question is asked."""
    rejects = [*filter(is_reject, verdicts)]
    deciding = rejects or [verdict for verdict in verdicts if verdict.is_pending] or verdicts
    return Verdict(
        deciding[0].accepted,
        "\n".join(verdict.reason for verdict in deciding),
        sum((verdict.usage for verdict in verdicts), NO_USAGE),
        findings=[finding for verdict in verdicts for finding in verdict.findings],
        is_pending=deciding[0].is_pending,
    )
