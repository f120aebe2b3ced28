"""Asking the user's judges. The checks have passed by then, and a person is asked afterwards."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from attrs import evolve, frozen

from goalkit.core.evidence import ProofKind, Record
from goalkit.core.proposal import Proposal, ProposalStatus
from goalkit.core.verification import Verdict
from goalkit.drivers.sync import drive
from goalkit.supervise.requirements import AGENT_JUDGE, Judge, Requirements
from goalkit.verifiers.command import CommandVerifier
from goalkit.verifiers.composed import ask_in_turn
from goalkit.verifiers.request import VerificationRequest

_Verifier: TypeAlias = Callable[[VerificationRequest], Verdict]


@frozen
class Judges:
    """`work` gives the whole goal's diff and the checks' results, each with the name of the tool that it stands for."""

    requirements: Requirements
    should_stop: Callable[[], bool]
    work: Callable[[], Sequence[tuple[str, str]]] = tuple

    def on_blocker(self, request: VerificationRequest) -> Verdict:
        if judges := self.requirements.judges:
            return judges[0].verdict(request, self.should_stop)
        return CommandVerifier(["true"])(request)  # no command can judge a blocker: this lets it through, and says so

    def on_completion(self, request: VerificationRequest) -> Verdict:
        """Each judge is asked once: about all its criteria, or else about the whole objective."""
        requirements = self.requirements
        names = {name: each.judge.name for name, each in requirements.criteria.items() if each.judge}
        asked = requirements.judges or filter(None, [requirements.default_judge])
        verifiers = {judge.name: self._verifier(judge) for judge in asked}
        questions: list[tuple[_Verifier, Mapping[str, str]]] = []
        for judge, verifier in verifiers.items():
            own = {name: request.criteria[name] for name in names if names[name] == judge}
            # Criteria that no goal file names, such as a host's, go to the judge of the whole objective.
            questions.append((verifier, own if requirements.criteria else request.criteria))
        return drive(ask_in_turn((verifier, evolve(request, criteria=criteria)) for verifier, criteria in questions))

    def _verifier(self, judge: Judge) -> _Verifier:
        if judge.name.startswith(f"{AGENT_JUDGE}:"):
            return lambda request: judge.verdict(self._without_the_workers_account(request), self.should_stop)
        return lambda request: judge.verdict(request, self.should_stop)

    def _without_the_workers_account(self, request: VerificationRequest) -> VerificationRequest:
        said = [record for record in request.evidence if record.proof_kind is ProofKind.USER_INPUT]
        work = enumerate(self.work(), 1)
        facts = [Record(f"w{number}", ProofKind.EXTERNAL_FACT, "", text, tool) for number, (tool, text) in work]
        proposal = Proposal(ProposalStatus.COMPLETE, "The work is put forward as complete.")
        return evolve(request, proposal=proposal, evidence=(*said, *facts), omitted=0)
