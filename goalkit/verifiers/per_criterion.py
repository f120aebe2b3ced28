"""A verifier for each criterion, and the verifier that asks a person."""

from collections.abc import Mapping

from attrs import evolve

from goalkit.core.proposal import ProposalStatus
from goalkit.core.verification import Verdict, VerifierError
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import InputError
from goalkit.intake.answers import verdict_of
from goalkit.verifiers.command import CommandVerifier
from goalkit.verifiers.composed import ask_in_turn
from goalkit.verifiers.request import VerificationRequest
from goalkit.verifiers.sync_or_async import Callee, SyncOrAsync, leaves_of


def ask_for_review(request: VerificationRequest) -> Verdict:
    """A verifier that leaves each decision to a person."""
    if request.proposal.status is not ProposalStatus.COMPLETE:
        return Verdict.pending("Does the agent's blocker hold?")
    criteria = "".join(f"\n{name}: {text}" for name, text in request.criteria.items())
    return Verdict.pending(f"Is this met?{criteria}" if criteria else "Is the objective met?")


class PerCriterion(SyncOrAsync[VerificationRequest, Verdict]):
    """Has each criterion judged by its own verifier. `default` gets the other criteria, and every blocker.

    Each verifier is asked once, about all its criteria. Every `CommandVerifier` runs first. Then come verifiers that
    hold a command, other functions, models and people, in that order, and none of these is asked after a reject.
    """

    def __init__(self, verifiers: Mapping[str, Callee], *, default: Callee | None = None) -> None:
        if not isinstance(verifiers, Mapping):
            raise InputError(f"PerCriterion takes a mapping of names to verifiers, not a {type(verifiers).__name__}.")
        self._verifiers, self._default = dict(verifiers), default
        super().__init__(*self._verifiers.values(), *([] if default is None else [default]))

    def __repr__(self) -> str:
        return f"PerCriterion({self._verifiers!r}, default={self._default!r})"

    def _steps(self, request: VerificationRequest) -> Operation[Verdict]:
        if request.proposal.status is not ProposalStatus.COMPLETE:
            return verdict_of((yield Call(ask_for_review if self._default is None else self._default, request)))
        if unknown := [name for name in self._verifiers if name not in request.criteria]:
            raise VerifierError(
                f"PerCriterion has a verifier for {unknown[0]!r}, but the goal has no such criterion. "
                f"Its criteria are: {', '.join(request.criteria) or 'none'}."
            )
        questions = [(verifier, evolve(request, criteria=own)) for verifier, own in self._shares(request.criteria)]
        return (yield from ask_in_turn(questions, ask_after_reject=lambda each: isinstance(each, CommandVerifier)))

    def _shares(self, criteria: Mapping[str, str]) -> list[tuple[Callee, dict[str, str]]]:
        """Each verifier that has something to judge, with its criteria, in the order of asking."""
        shares: list[tuple[Callee, dict[str, str]]] = []
        assigned = [(verifier, name) for name, verifier in self._verifiers.items()]
        others = [name for name in criteria if name not in self._verifiers]
        if self._default is not None:
            assigned += [(self._default, name) for name in others]
        elif others or not criteria:
            unjudged = f"the criterion {others[0]!r}" if others else "a goal without criteria"
            raise VerifierError(f"PerCriterion has no verifier for {unjudged}. Give it one, or a default.")
        for verifier, name in assigned:
            if (share := next((own for other, own in shares if other == verifier), None)) is None:
                shares.append((verifier, share := {}))
            share[name] = criteria[name]
        if not shares and self._default is not None:
            shares.append((self._default, {}))
        return sorted(shares, key=lambda share: _cost(share[0]))


def _cost(verifier: Callee) -> int:
    if isinstance(verifier, CommandVerifier):
        return 0
    if any(isinstance(leaf, CommandVerifier) for leaf in leaves_of(verifier)):
        return 1
    if verifier is ask_for_review:
        return 4
    return 3 if isinstance(verifier, SyncOrAsync) else 2
