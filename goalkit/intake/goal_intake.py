"""Each kind of text that enters a goal: checked, then redacted, then cut to its limit.

That order matters, because a cut could leave half of a secret that `redact` no longer knows.
"""

import os
from collections.abc import Callable, Container, Iterable, Mapping
from zlib import crc32

import attrs

from goalkit.core.approvals import Approval
from goalkit.core.catalog import Claim
from goalkit.core.checkpoint import SHOWN_REF_BYTES, find_size_problem
from goalkit.core.criteria import NAME_BYTES as CRITERION_NAME_BYTES
from goalkit.core.criteria import Criterion, Finding
from goalkit.core.evidence import NAME_BYTES, Draft, ProofKind, draft_result, draft_words, in_one_spelling
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.observations import Observation, ToolAnswered, ToolCalled
from goalkit.core.proposal import Proposal, tidy
from goalkit.core.refusal import Refusal
from goalkit.core.text import clip
from goalkit.core.usage import Tokens, Usage, as_usage
from goalkit.core.verification import Verdict, one_finding_each
from goalkit.errors import InputError
from goalkit.intake.answers import claims_of, verdict_of
from goalkit.intake.redaction import Redactor
from goalkit.intake.values import cause_of, text_of, text_or_json, tokens_of
from goalkit_ext.kernels import truncate_utf8, utf8_size


class Intake:
    def __init__(self, limits: Limits, redactor: Redactor, price_of: Callable[[Usage], float | None]) -> None:
        self._price_of = price_of
        self._limits, self.redactor, self._redacts = limits, redactor, redactor.is_active

    def text(self, value: object, name: str) -> str:
        """A text that the core refuses if it is too long, such as an objective."""
        text = text_of(value, name)
        return self.redactor.text(text) if self._redacts else text

    def reason(self, value: object, name: str = "reason") -> str:
        return clip(self.text(value, name), self._limits.stored_reason_bytes)

    def name(self, value: object, name: str) -> str | None:
        """A short label that may be left out, such as who gave a command."""
        return None if value is None else truncate_utf8(self.text(value, name), NAME_BYTES)

    def cause(self, error: BaseException) -> str:
        """An exception in words. It must be reported even if `redact` is what raised it, and raises again."""
        try:
            return self.reason(cause_of(error))
        except Exception:
            return f"{type(error).__name__}. Its message is left out, because redact raised on it."

    def tokens(self, value: object) -> Tokens:
        tokens = tokens_of(value)
        if not isinstance(tokens, Usage) or tokens.model is None:
            return tokens
        model = self.name(tokens.model, "model")
        usd = self._price_of(tokens) if tokens.usd is None else tokens.usd
        return tokens if (model, usd) == (tokens.model, tokens.usd) else attrs.evolve(tokens, model=model, usd=usd)

    def billed_tokens(self, usage: Usage) -> Tokens:
        """What a failed call cost, as far as that can be stored. It must not hide the failure."""
        try:
            return self.tokens(usage)
        except Exception:
            return 0

    def criteria(self, value: object) -> tuple[Criterion, ...]:
        if not isinstance(value, Mapping):
            raise InputError(f"criteria must map each name to its text, not be a {type(value).__name__}.")
        return tuple(
            Criterion(self.text(name, "A criterion's name"), self.text(text, "A criterion"))
            for name, text in value.items()
        )

    def words(self, kind: ProofKind, value: object) -> Draft | None:
        return draft_words(kind, self.text(value, "text"), self._limits)

    def result(
        self,
        tool: object,
        output: object,
        arguments: object,
        failed: object,
        agent: object,
        prose_tools: Container[str],
    ) -> Draft | None:
        tool, output = text_of(tool, "name"), text_or_json(output, "output")
        arguments = None if arguments is None else text_or_json(arguments, "arguments")
        if self._redacts:
            redact = self.redactor.text
            tool, output, arguments = redact(tool), redact(output), arguments and redact(arguments)
        agent = None if agent is None else self.name(agent, "agent")
        return draft_result(tool, output, arguments, bool(failed), agent, prose_tools, self._limits)

    def observation(self, observation: Observation) -> Observation:
        """The observation with ids and names that can be stored. Its other texts enter once it is paired."""
        if isinstance(observation, ToolCalled):
            tool = truncate_utf8(self.text(observation.tool, "A tool's name"), NAME_BYTES)
            return ToolCalled(self._call_id(observation.call_id), tool, observation.arguments)
        if isinstance(observation, ToolAnswered):
            return evolve(observation, call_id=self._call_id(observation.call_id))
        return observation

    def open_call(self, call: ToolCalled) -> ToolCalled:
        """A call as it is kept for a later result."""
        arguments = call.arguments and clip(self.text(call.arguments, "arguments"), self._limits.record_bytes)
        return ToolCalled(call.call_id, call.tool, arguments)

    def approval(self, tool: object, arguments: object, call_id: object) -> Approval:
        """A call that needs approval. Its arguments are never cut, because a person must see them whole."""
        tool, arguments = text_of(tool, "tool"), text_or_json(arguments, "arguments")
        return Approval(
            f"approval-{os.urandom(6).hex()}",
            truncate_utf8(self.text(tool, "tool"), NAME_BYTES),
            self.text(arguments, "arguments"),
            None if call_id is None else self._call_id(call_id),
            digest=digest_of_call(tool, arguments),
        )

    def quota_answer(self, answer: object) -> str | None:
        """Anything but None or a reason raises, so that a hook that answers False does not allow a turn."""
        if answer is None:
            return None
        return self.reason(answer, "What quota returns, unless it is None,").strip() or "The host's quota is spent."

    def proposal(self, proposal: Proposal) -> Proposal:
        """The proposal without what `tidy` drops. One that is over a limit is left for `step` to refuse."""
        proposal = evolve(proposal, reason=self.text(proposal.reason, "reason"))
        return proposal if isinstance(tidied := tidy(proposal, self._limits), Refusal) else tidied

    def verdict(self, answer: object) -> Verdict:
        verdict, limits = verdict_of(answer), self._limits
        found = one_finding_each(
            Finding(
                truncate_utf8(self.text(each.name, "name"), CRITERION_NAME_BYTES),
                each.met,
                clip(self.text(each.reason, "reason"), limits.finding_bytes),
            )
            for each in verdict.findings
        )
        # Of a flood of findings, the unmet are kept first, so that dropping the rest never makes an accept.
        findings = [*found.values()]
        if len(findings) > 2 * limits.criteria:
            findings = sorted(findings, key=lambda finding: finding.met)[: 2 * limits.criteria]
        usage = as_usage(self.tokens(verdict.usage))
        return evolve(verdict, reason=self.reason(verdict.reason), findings=findings, usage=usage)

    def claims(self, answer: Iterable[Claim]) -> tuple[tuple[Claim, ...], str | None]:
        """The claims; or none, and why, if there are too many or they are too large to store."""
        claims = claims_of(answer)
        if self._redacts:
            claims = tuple(evolve(claim, text=self.redactor.text(claim.text)) for claim in claims)
        if problem := find_size_problem(claims, self._limits):
            return (), problem
        return tuple([evolve(claim, source_refs=self._sources(claim.source_refs)) for claim in claims]), None

    def _sources(self, refs: tuple[str, ...]) -> tuple[str, ...]:
        """Too many sources stay too many, and an unknown one stays unknown."""
        distinct = [*dict.fromkeys(refs)][: self._limits.claim_sources + 1]
        return tuple([clip(self.text(ref, "ref"), SHOWN_REF_BYTES) for ref in distinct])

    def _call_id(self, value: object) -> str:
        """An id that is long, or holds a secret, gives way to a checksum, so that different ids stay different."""
        given = text_of(value, "A call's id")
        kept = self.text(given, "A call's id")
        if kept == given and utf8_size(given) <= NAME_BYTES:
            return given
        return f"{truncate_utf8(kept, NAME_BYTES // 2)}#{crc32(given.encode()):08x}"


def digest_of_call(tool: str, arguments: str) -> str:
    """The same for the same call, however its JSON is spelled."""
    from hashlib import sha256  # slow to import

    return sha256(f"{tool!a} {in_one_spelling(arguments)}".encode()).hexdigest()
