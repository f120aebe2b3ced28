"""Verifiers made of several, and a checkpointer with the default one behind it."""

from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeAlias

from attrs import evolve

from goalkit.core.catalog import Claim
from goalkit.core.checkpoint import CheckpointRequest, Outcome, outcome_of
from goalkit.core.proposal import ProposalStatus
from goalkit.core.usage import NO_USAGE
from goalkit.core.verification import Verdict, VerifierError, apply_criteria, combine, is_reject, one_finding_each
from goalkit.drivers.requests import Call, Operation
from goalkit.intake.answers import claims_of, verdict_of
from goalkit.intake.values import cause_of, message_of
from goalkit.verifiers.extractive import extractive_checkpointer
from goalkit.verifiers.model import log, problem_with
from goalkit.verifiers.request import VerificationRequest
from goalkit.verifiers.sync_or_async import SyncOrAsync

_Verifier: TypeAlias = Callable[[VerificationRequest], Verdict | Awaitable[Verdict]]
_Checkpointer: TypeAlias = Callable[[CheckpointRequest], Sequence[Claim] | Awaitable[Sequence[Claim]]]


class AllOf(SyncOrAsync[VerificationRequest, Verdict]):
    """Asks each verifier in turn about the whole request, until one rejects."""

    def _steps(self, request: VerificationRequest) -> Operation[Verdict]:
        return ask_in_turn((verifier, request) for verifier in self._callees)


class CombinedVerifier(AllOf):
    """Accepts `complete` only if `check` does, and then `judge`. A blocker goes to `judge` alone.

    They are typically a `CommandVerifier` and a `ModelVerifier`, so that a failing check costs no tokens. Each
    judges all the criteria. If one leaves the decision to a person, the other must still not reject.
    """

    def __init__(self, check: _Verifier, judge: _Verifier) -> None:
        super().__init__(check, judge)
        self._check, self._judge = check, judge

    def __repr__(self) -> str:
        return f"CombinedVerifier({self._check!r}, {self._judge!r})"

    def _steps(self, request: VerificationRequest) -> Operation[Verdict]:
        if request.proposal.status is not ProposalStatus.COMPLETE:
            return verdict_of((yield Call(self._judge, request)))
        return (yield from super()._steps(request))


def ask_in_turn(
    questions: Iterable[tuple[_Verifier, VerificationRequest]],
    *,
    ask_after_reject: Callable[[_Verifier], bool] = lambda verifier: False,
) -> Operation[Verdict]:
    """One verdict from several verifiers. An error also bills what was spent on those before it."""
    verdicts: list[Verdict] = []
    doubted: set[str] = set()
    for verifier, request in questions:
        if any(map(is_reject, verdicts)) and not ask_after_reject(verifier):
            break
        spent = sum((each.usage for each in verdicts), NO_USAGE)
        try:
            verdict = verdict_of((yield Call(verifier, request)))
        except VerifierError as error:
            raise VerifierError(message_of(error), tokens=spent + error.usage) from error
        except Exception as error:
            raise VerifierError(cause_of(error), tokens=spent) from error
        is_completion = request.proposal.status is ProposalStatus.COMPLETE
        verdicts.append(apply_criteria(verdict, request.criteria) if is_completion else verdict)
        if not verdicts[-1].accepted:
            doubted.update(request.criteria)
    # An accept must not tick off a criterion that another verifier rejected, or left to a person.
    findings = [
        each for verdict in verdicts for each in verdict.findings if not (verdict.accepted and each.name in doubted)
    ]
    # Of two findings that agree, the later one stands, unless only the earlier has a reason.
    best = one_finding_each(sorted(findings, key=lambda each: bool(each.reason))[::-1])
    return evolve(combine(verdicts), findings=[best[name] for name in dict.fromkeys(each.name for each in findings)])


class FallbackCheckpointer(SyncOrAsync[CheckpointRequest, Sequence[Claim]]):
    """`checkpointer`'s claims; or the default extractive ones, if it raises or its claims could stall the goal."""

    def __init__(self, checkpointer: _Checkpointer) -> None:
        super().__init__(checkpointer)
        self._checkpointer = checkpointer

    def __repr__(self) -> str:
        return f"FallbackCheckpointer({self._checkpointer!r})"

    def _steps(self, request: CheckpointRequest) -> Operation[Sequence[Claim]]:
        # The log gets neither the error's message nor a bad ref, because they could quote the evidence.
        try:
            claims = claims_of((yield Call(self._checkpointer, request)))
        except Exception as error:
            why = f"raised {type(error).__name__}"
        else:
            if problem_with(claims, request):
                why = "gave unusable claims"
            elif outcome_of(True, len(claims), truncated=True, limits=request.limits) is Outcome.STALLED:
                why = "filled the claim list"
            else:
                return claims
        log.warning("the checkpointer %s, so the extractive one stands in", why)
        return extractive_checkpointer(request)
