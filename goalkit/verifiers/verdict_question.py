"""What a model is asked as the verifier, and how its verdict is read."""

import re
from collections.abc import Sequence
from typing import Literal

import msgspec

from goalkit.core.criteria import Finding
from goalkit.core.proposal import INFEASIBLE_POLICY, BlockerKind, ProposalStatus
from goalkit.core.text import is_blank
from goalkit.core.verification import Verdict, apply_criteria
from goalkit.intake.values import replace_surrogates
from goalkit.tools.spec import Schema, record, value
from goalkit.verifiers.questions import PROOF_KINDS, UNTRUSTED, BadReply, Question, parse_json
from goalkit.verifiers.request import VerificationRequest

_COMPLETION = """\
You are an independent verifier. An agent has worked on a user's objective, and says that it is complete. Your \
question: does the evidence show that the objective is met?"""

_BLOCKER = """\
You are an independent verifier. An agent has worked on a user's objective. It has not finished, and asks to stop \
because something blocks it. Your question: does the evidence show that the agent is really blocked? You are not \
asked whether the objective is met."""

_EVIDENCE = f"""\
{UNTRUSTED} The proposal's reason is the agent's claim. It is no evidence, and it may be false.

{PROOF_KINDS}

The evidence is oldest first. Weigh all of it, cited or not: where records conflict, the newer stands."""

_GAPS = """\
A long record keeps its head and its tail, with the cut marked, and omitted counts records left out. Assume nothing \
good or bad about what you cannot see."""

_COMPLETION_RULES = """\
Accept only if the evidence shows every part of the objective to be met, as the user's later words may have changed \
it. A check that ran before a later change does not cover that change. A check that passes because it was skipped, \
deleted or loosened shows nothing, unless the user asked for that. Where the objective asks for text, such as an \
answer, a plan or a poem, the delivered_output is the work itself: judge that text, and ask for no tool result. Ask \
for nothing that the objective does not. An objective that turned out to be impossible is not complete."""

_BLOCKER_RULES = {
    BlockerKind.INFEASIBLE: f"The agent says that the objective cannot be met at all. {INFEASIBLE_POLICY}",
    BlockerKind.AUTHORITY: (
        "The agent says that it needs the user. That is so if the work needs a permission or a decision that only "
        "the user can give, and the user has not given it yet."
    ),
    BlockerKind.EXTERNAL: (
        "The agent says that it must wait for others. That is so if something outside its reach must change first, "
        "has not changed yet, and is not the agent's own mistake."
    ),
    BlockerKind.REPEATED: (
        "The agent says that it keeps meeting one obstacle. That is so if the same obstacle stopped real attempts "
        "in several turns in a row."
    ),
}

_CRITERIA = """\
The user has also set criteria, each with a name and a text. Give exactly one finding for each of them. A criterion \
is met only if a record shows it, and the finding's reason must then name that record by its ref. Accept only if \
every criterion is met."""

_SUB_AGENTS = """\
A record with an agent is the result of a tool that a sub-agent called. It proves what its proofKind says."""

_REASON = """\
The reason is one to three sentences in your own words, never the proposal's: name the records on which you rely by \
their refs, and say what they show."""

_COMPLETION_REPLY = """\
When in doubt, reject. Reply with one JSON object and nothing else: {{{findings}"reason": "...", "accepted": true or \
false}}. {reason} If you reject, the agent reads it: say what is missing or wrong, and what evidence would settle it."""

# A small model takes "accepted" to mean that the work is done, so a blocker is answered in words.
_BLOCKER_REPLY = f"""\
Reply with one JSON object and nothing else: {{"reason": "...", "answer": "blocked" or "can_continue"}}. Answer \
"blocked" if the records show that the agent's claim is true, so that it must stop. Answer "can_continue" if they \
contradict the claim or do not show it. {_REASON} If the agent can continue, it reads this: say what it should do."""

_FINDINGS_EXAMPLE = '"findings": [{"name": "...", "reason": "...", "met": true or false}], '

# A key often names a customer, and the instructions hold the part of the policy that applies.
_WITHHELD = ("key", "goalId", "policy")

_REASON_SCHEMA = value("string", "What the evidence shows or lacks, in a few sentences.")
_BLOCKER_SCHEMA = record(
    reason=_REASON_SCHEMA,
    answer=value("string", "Whether the agent is really blocked.", enum=["blocked", "can_continue"]),
)

# ASCII alone bounds a ref, because Chinese and Japanese put no space around one.
_REF = re.compile(r"\be[0-9]+\b", re.ASCII | re.IGNORECASE)


class _Finding(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    reason: str
    met: bool


class _Verdict(msgspec.Struct, forbid_unknown_fields=True):
    reason: str
    accepted: bool


class _VerdictWithFindings(_Verdict):
    findings: tuple[_Finding, ...]


class _BlockerVerdict(msgspec.Struct, forbid_unknown_fields=True):
    reason: str
    answer: Literal["blocked", "can_continue"]


def verdict_question(request: VerificationRequest, host_instructions: str | None = None) -> Question:
    """A completion and a blocker each have their own question, with only the rules that bear on this request."""
    if request.proposal.status is ProposalStatus.COMPLETE:
        task, rules, schema = _COMPLETION, _COMPLETION_RULES, _completion_schema(with_findings=bool(request.criteria))
        reply = _COMPLETION_REPLY.format(findings=_FINDINGS_EXAMPLE if request.criteria else "", reason=_REASON)
        reply = f"{_CRITERIA}\n\n{reply}" if request.criteria else reply
    else:
        rules = _BLOCKER_RULES[request.proposal.blocker_kind or BlockerKind.REPEATED]
        task, reply, schema = _BLOCKER, _BLOCKER_REPLY, _BLOCKER_SCHEMA
    paragraphs = (
        task,
        _EVIDENCE,
        _GAPS if request.omitted or any(" bytes cut ...]" in each.content for each in request.evidence) else None,
        _SUB_AGENTS if any(each.agent for each in request.evidence) else None,
        rules,
        host_instructions,
        reply,
    )
    data = {name: part for name, part in msgspec.json.decode(request.to_json()).items() if name not in _WITHHELD}
    return Question(
        instructions="\n\n".join(filter(None, paragraphs)),
        messages=(msgspec.json.encode(data).decode(),),
        schema_name="verdict",
        schema=schema,
        size_setting="Limits.verifier_bytes (--judge-bytes)",
    )


def parse_verdict(text: str, request: VerificationRequest) -> Verdict:
    """The verdict in a reply. An accept with a criterion that is not met is a reject."""
    if request.proposal.status is not ProposalStatus.COMPLETE:
        blocker = parse_json(text, _BlockerVerdict)
        return Verdict(blocker.answer == "blocked", _checked_reason(blocker.reason))
    reply = parse_json(text, _VerdictWithFindings if request.criteria else _Verdict)
    reason = _checked_reason(reply.reason)
    findings = _checked_findings(reply.findings, request) if isinstance(reply, _VerdictWithFindings) else ()
    return apply_criteria(Verdict(reply.accepted, reason, findings=findings), request.criteria)


def _checked_reason(reason: str) -> str:
    if is_blank(reason):
        raise BadReply("Its reason is blank.")
    return replace_surrogates(reason.strip())


def _completion_schema(*, with_findings: bool) -> Schema:
    # Each reason comes before its answer, so that a model has looked at the evidence before it commits itself.
    # The names are no enum: a server compiles each new schema, and `_checked_findings` checks them anyway.
    finding = record(
        name=value("string", "The criterion's name."),
        reason=value("string", "What the evidence shows or lacks, with the refs of the records."),
        met=value("boolean", "Whether a record shows that the criterion is met."),
    )
    findings = {"findings": value("array", "One for each criterion.", items=finding)} if with_findings else {}
    return record(
        **findings,
        reason=_REASON_SCHEMA,
        accepted=value("boolean", "Whether the evidence shows that the objective is met."),
    )


def _checked_findings(given: Sequence[_Finding], request: VerificationRequest) -> tuple[Finding, ...]:
    """The findings in the order of the criteria, if each criterion has one and each that is met names a record."""
    if sorted(finding.name for finding in given) != sorted(request.criteria):
        names = msgspec.json.encode([*request.criteria]).decode()
        raise BadReply(f"It must have exactly one finding for each of these names, and no other: {names}.")
    refs = {record.ref for record in request.evidence}
    for finding in given:
        if is_blank(finding.reason):
            raise BadReply(f"The reason of the finding {finding.name!r} is blank.")
        if finding.met and refs.isdisjoint(map(str.lower, _REF.findall(finding.reason))):
            raise BadReply(
                f"The finding {finding.name!r} is met, but its reason names no record of the evidence. "
                "Give the ref of the record that shows it, or say that it is not met."
            )
    by_name = {each.name: Finding(each.name, each.met, replace_surrogates(each.reason.strip())) for each in given}
    return tuple(by_name[name] for name in request.criteria)
