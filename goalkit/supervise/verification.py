"""The verifier that a user's requirements describe: commands first, then models, then the user."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from attrs import evolve

from goalkit.core.proposal import ProposalStatus
from goalkit.core.verification import Verdict, combine, is_reject
from goalkit.errors import VerifierError
from goalkit.process.running import Outcome
from goalkit.supervise.requirements import Criterion, Judge, Requirements
from goalkit.verifiers.command import CommandVerifier, report
from goalkit.verifiers.per_criterion import PerCriterion, ask_for_review
from goalkit.verifiers.request import VerificationRequest

_Verifier: TypeAlias = Callable[[VerificationRequest], Verdict]


class _Check(CommandVerifier):
    """A command verifier whose command is run by the supervisor, which shows it and can stop it."""

    def __init__(self, command: Sequence[str], run: Callable[[Sequence[str]], Outcome]) -> None:
        super().__init__(command)
        self._words, self._run = command, run

    def __call__(self, request: VerificationRequest) -> Verdict:
        try:
            outcome = self._run(self._words)
        except OSError as error:
            raise VerifierError(f"The check `{self._words[0]}` could not be started: {error}") from error
        return Verdict(outcome.passed, report(self._words, outcome))


def verdict_on(
    request: VerificationRequest,
    requirements: Requirements,
    run_check: Callable[[Sequence[str]], Outcome],
    should_stop: Callable[[], bool],
) -> Verdict:
    def model(judge: Judge) -> _Verifier:
        return lambda request: judge.verdict(request, should_stop)

    def verifier_of(criterion: Criterion) -> _Verifier:
        if criterion.check:
            return verifiers.setdefault(tuple(criterion.check), _Check(criterion.check, run_check))
        return verifiers.setdefault(id(criterion.judge), model(criterion.judge)) if criterion.judge else ask_for_review

    # Criteria that share a command or a model share its verifier, which is then asked once for them all.
    verifiers: dict[object, _Verifier] = {}
    criteria, judge = requirements.criteria, requirements.judge
    judges = [each.judge for each in criteria.values() if each.judge]
    if request.proposal.status is not ProposalStatus.COMPLETE:
        for each in filter(None, (judge, *judges)):
            return model(each)(request)
        return CommandVerifier(["true"])(request)  # no command can judge a blocker: this lets it through, and says so

    steps: list[Callable[[], Verdict]] = []
    if requirements.check:
        steps.append(partial(_Check(requirements.check, run_check), request))
    if criteria:
        steps.append(partial(PerCriterion({name: verifier_of(each) for name, each in criteria.items()}), request))
    if judge and not any(judge is each for each in judges):
        steps.append(partial(model(judge), evolve(request, criteria={}) if criteria else request))
    return _all_of(steps)


def _all_of(steps: Sequence[Callable[[], Verdict]]) -> Verdict:
    """The first reject; or else a question for the user, if any step has one; or else an accept."""
    verdicts: list[Verdict] = []
    for step in steps:
        try:
            verdicts.append(step())
        except VerifierError as error:
            raise VerifierError(str(error), tokens=sum((each.usage for each in verdicts), error.usage)) from error
        if is_reject(verdicts[-1]):
            break
    return combine(verdicts)
