"""Performing the core's effects: a verdict and a checkpoint. Whatever goes wrong is reported as an event."""

import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeAlias

from attrs import frozen

from goalkit.core.catalog import Claim
from goalkit.core.checkpoint import CheckpointRequest, excerpt_for_checkpoint
from goalkit.core.events import Checkpointed, CheckpointerFailed, Judged, Report, SpendLate, VerifierFailed
from goalkit.core.hot import evolve
from goalkit.core.reducer import awaiting
from goalkit.core.refusal import Refusal
from goalkit.core.request import open_request
from goalkit.core.selection import select
from goalkit.core.shown import Shown, describe
from goalkit.core.state import State
from goalkit.core.transition import Checkpoint, Transition, Verify
from goalkit.core.usage import NO_USAGE, Payer, Tokens, as_usage
from goalkit.core.verification import Case, Verdict, VerifierError
from goalkit.core.waiting import Trouble
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import StoreError
from goalkit.intake import Intake
from goalkit.runtime.repository import GoalRepository, log
from goalkit.stores import calls
from goalkit.stores.format.goal import RECORDS
from goalkit.verifiers.request import VerificationRequest, request_of

Verifier: TypeAlias = Callable[[VerificationRequest], Verdict]
Checkpointer: TypeAlias = Callable[[CheckpointRequest], Sequence[Claim]]
AsyncVerifier: TypeAlias = Callable[[VerificationRequest], Awaitable[Verdict]]
AsyncCheckpointer: TypeAlias = Callable[[CheckpointRequest], Awaitable[Sequence[Claim]]]


@frozen
class EffectRunner:
    repository: GoalRepository
    intake: Intake
    verifier: Verifier | AsyncVerifier | None
    checkpointer: Checkpointer | AsyncCheckpointer

    def follow(self, result: Transition) -> Operation[State]:
        """Perform effects and report them until none is left, or a command overtakes one."""
        while isinstance(effect := result.effect, Verify | Checkpoint):
            with self.intake.redactor.lent_to_callee():
                report = yield from (self._judge(effect) if isinstance(effect, Verify) else self._compress(effect))
            outcome = yield from self.repository.apply_billed(report)
            if isinstance(outcome, Refusal):
                return (yield from self.repository.state())
            result = outcome
        return result.state

    def _judge(self, effect: Verify) -> Operation[Report]:
        if self.verifier is None:
            return VerifierFailed(time.time(), effect.worker, "This Runtime has no verifier.")
        built = yield from build_request(self.repository, effect.case)
        if isinstance(built, Refusal):
            return VerifierFailed(time.time(), effect.worker, built.message)
        request, shown = built

        def bill_late(answer: object) -> Operation[None]:
            return self._spend_late(effect.worker, Payer.VERIFIER, self._tokens_billed(answer))

        answer = None
        try:
            answer = yield Call(self.verifier, request, partial(self._until_overtaken, effect.worker), bill_late)
            return Judged(time.time(), effect.worker, self.intake.verdict(answer), shown)
        except Exception as error:
            log.warning("%r: the verifier raised %s", self.repository.key, type(error).__name__)
            tokens = self._tokens_billed(error if isinstance(error, VerifierError) else answer)
            trouble, retry_after = trouble_in(error)
            return VerifierFailed(time.time(), effect.worker, self.intake.cause(error), tokens, retry_after, trouble)

    def _compress(self, effect: Checkpoint) -> Operation[Report]:
        limits, spent = self.repository.limits, NO_USAGE
        records = yield from self.repository.read_each(
            RECORDS, effect.numbers, lambda record: excerpt_for_checkpoint(record, limits)
        )

        def spend(tokens: Tokens) -> None:
            nonlocal spent
            spent += as_usage(self.intake.tokens(tokens))

        def bill_late(_: object) -> Operation[None]:
            return self._spend_late(effect.worker, Payer.CHECKPOINTER, spent)

        request = CheckpointRequest(effect.objective, effect.claims, tuple(records), effect.feedback, limits, spend)
        try:
            answer = yield Call(self.checkpointer, request, partial(self._until_overtaken, effect.worker), bill_late)
            claims, problem = self.intake.claims(answer)
        except Exception as error:
            log.warning("%r: the checkpointer raised %s", self.repository.key, type(error).__name__)
            spent_so_far, spent = spent, NO_USAGE  # in a thread, it may go on and spend more
            return CheckpointerFailed(time.time(), effect.worker, self.intake.cause(error), spent_so_far)
        return Checkpointed(time.time(), effect.worker, claims, spent, problem)

    def _until_overtaken(self, worker: str) -> Operation[None]:
        return self.repository.wait_while(lambda state: awaiting(state, worker))

    def _tokens_billed(self, answer: object) -> Tokens:
        return self.intake.billed_tokens(answer.usage) if isinstance(answer, VerifierError | Verdict) else 0

    def _spend_late(self, worker: str, payer: Payer, tokens: Tokens) -> Operation[None]:
        """Count what a call cost that ran on after it was overtaken. No one awaits this, so it does not raise."""
        try:
            if tokens:
                yield from self.repository.apply(SpendLate(time.time(), worker, payer, tokens))
        except StoreError as error:
            log.warning("%r: a late reply's tokens were not counted: %s", self.repository.key, error)


def trouble_in(error: Exception) -> tuple[Trouble | None, float | None]:
    """What the exception says of a provider, and the seconds that the provider asked to wait."""
    from goalkit.providers.errors import read_exception  # most processes never meet an error

    found = read_exception(error)
    return Trouble.of(found.kind), found.retry_after


def build_request(repository: GoalRepository, case: Case) -> Operation[tuple[VerificationRequest, Shown] | Refusal]:
    """The request for a case, and the same as the journal keeps it. The core says which records to read."""
    if isinstance(opened := open_request(repository.key, case, repository.limits), Refusal):
        return opened
    body, room = opened
    selecting = select(case, room, repository.limits)
    try:
        numbers = next(selecting)
        while True:
            numbers = selecting.send((yield from calls.read(repository.store, repository.key, RECORDS, numbers)))
    except StopIteration as stop:
        chosen = stop.value
    omitted = len(case.records) - sum(map(case.records.__contains__, chosen))
    body = evolve(body, evidence=tuple([each.record for each in chosen.values()]), omitted=omitted)
    return request_of(body), describe(body, chosen)
