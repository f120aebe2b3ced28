"""A model as the verifier, and as the checkpointer."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from goalkit.core.catalog import Claim
from goalkit.core.checkpoint import CheckpointRequest, find_problem
from goalkit.core.usage import NO_USAGE, Usage
from goalkit.core.verification import Verdict, VerifierError
from goalkit.drivers.requests import Operation
from goalkit.intake.values import text_of
from goalkit.verifiers.asking import Model, ModelError, NoAnswer
from goalkit.verifiers.checkpoint_question import claims_question, parse_claims
from goalkit.verifiers.questions import BadReply
from goalkit.verifiers.request import VerificationRequest
from goalkit.verifiers.sync_or_async import Request, SyncOrAsync, T
from goalkit.verifiers.verdict_question import parse_verdict, verdict_question
from goalkit.verifiers.warning_signs import is_copied

log = logging.getLogger("goalkit")

COPIED_WARNING = (
    "the judge %s copied the agent's reason, so it may not have read the evidence. "
    "Measure it with `goalkit eval-judge` before you rely on it."
)


class _AsksModel(SyncOrAsync[Request, T]):
    def __init__(
        self,
        client: object,
        model: str,
        *,
        timeout_seconds: float | None = 300,
        max_output_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        """`client` is a sync or async client of the openai or the anthropic SDK, and stays the host's to close.

        The timeout holds for each of the client's attempts. `extra_body` joins the body of each request.
        """
        self._model = Model(client, model, timeout_seconds, max_output_tokens, extra_body)
        super().__init__(self._model.send)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._model.name!r})"


class ModelVerifier(_AsksModel[VerificationRequest, Verdict]):
    """A model judges the proposal from the evidence, completions and blockers alike.

    One request gives a finding for each criterion, and a finding that is met must name a record of that request.
    A malformed reply is asked for once more. A second, a refusal, a cut-off reply or an error is no verdict.
    """

    def __init__(
        self,
        client: object,
        model: str,
        *,
        instructions: str | None = None,
        timeout_seconds: float | None = 300,
        max_output_tokens: int | None = None,
        extra_body: Mapping[str, Any] | None = None,
    ) -> None:
        """`client` is a sync or async client of the openai or the anthropic SDK, and stays the host's to close.

        `instructions` are added to goalkit's own. The timeout holds for each of the client's attempts. `extra_body`
        joins the body of each request.
        """
        super().__init__(
            client, model, timeout_seconds=timeout_seconds, max_output_tokens=max_output_tokens, extra_body=extra_body
        )
        self._instructions = None if instructions is None else text_of(instructions, "instructions").strip()

    def _steps(self, request: VerificationRequest) -> Operation[Verdict]:
        question, parse = verdict_question(request, self._instructions), partial(parse_verdict, request=request)
        spent: list[Usage] = []
        try:
            verdict = yield from self._model.ask(question, parse, spent.append)
        except (ModelError, NoAnswer) as error:
            raise VerifierError(str(error), tokens=sum(spent, NO_USAGE)) from error
        if is_copied(verdict.reason, request.proposal.reason):
            log.warning(COPIED_WARNING, self._model.name)
        return Verdict(verdict.accepted, verdict.reason, sum(spent, NO_USAGE), findings=verdict.findings)


class ModelCheckpointer(_AsksModel[CheckpointRequest, Sequence[Claim]]):
    """A model compresses the evidence into claims. Alone it can stall a goal: see `FallbackCheckpointer`.

    Malformed or unusable claims are asked for once more. A reply that cannot be parsed gives no claims, and a
    request that fails raises.
    """

    def _steps(self, request: CheckpointRequest) -> Operation[Sequence[Claim]]:
        claims: list[Claim] = []

        def parse(text: str) -> None:
            claims[:] = parse_claims(text)
            if problem := problem_with(claims, request):
                raise BadReply(problem)

        try:
            yield from self._model.ask(claims_question(request), parse, request.spend)
        except NoAnswer:
            log.warning("%r gave no usable claims", self)
        # Unusable claims are returned too, so that the journal and the next request can say what was wrong.
        return claims


def problem_with(claims: Sequence[Claim], request: CheckpointRequest) -> str | None:
    listed = {record.ref: record.proof_kind for record in request.evidence}
    return find_problem(claims, listed, request.previous_claims, request.limits)
