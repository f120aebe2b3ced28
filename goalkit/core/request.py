"""The request that a verifier gets, and its size as JSON, which is found without encoding it."""

from collections.abc import Mapping

from attrs import field

from goalkit.core.criteria import Criterion, criteria_size
from goalkit.core.evidence import Record
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.proposal import POLICY, Proposal
from goalkit.core.refusal import Refusal
from goalkit.core.text import ESCAPED, clip
from goalkit.core.verification import Case, objective_room
from goalkit_ext.kernels import fields_size, json_size

_REQUEST_FRAME_BYTES = len(
    '{"key":,"goalId":,"objective":,"proposal":{"status":,"reason":,"evidenceRefs":[],"blockerKind":},'
    '"policy":,"evidence":[],"omitted":}'
)
_RECORD_FRAME_BYTES = len('{"ref":,"proofKind":,"turnId":,"tool":,"arguments":,"failed":false,"content":}')
_AGENT_FRAME_BYTES = len(',"agent":')


@frozen
class RequestBody:
    """All that a verifier gets. `omitted` counts the records of this revision that had no room."""

    key: str
    goal_id: str
    objective: str
    proposal: Proposal
    policy: str | None
    evidence: tuple[Record, ...]
    omitted: int
    criteria: Mapping[str, str] = field(factory=dict, hash=False, kw_only=True)


def open_request(key: str, case: Case, limits: Limits) -> tuple[RequestBody, int] | Refusal:
    """A request with no evidence yet, and the room for evidence. The objective and the criteria are never cut."""
    proposal = evolve(case.proposal, reason=clip(case.proposal.reason, objective_room(limits) // 2, ESCAPED))
    policy = POLICY if proposal.blocker_kind else None
    criteria = {criterion.name: criterion.text for criterion in case.criteria}
    body = RequestBody(key, case.goal_id, case.objective, proposal, policy, (), len(case.records), criteria=criteria)
    room = limits.verifier_bytes - request_size(body)
    if room < 2 * limits.share_bytes:
        message = "The objective leaves no room for evidence. Raise verifier_bytes, or edit it to be shorter."
        return Refusal("request_too_small", message)
    return body, room


def record_size(record: Record) -> int:
    return (
        _RECORD_FRAME_BYTES
        - record.failed  # true is a letter shorter than false
        + fields_size(record.ref, record.proof_kind, record.turn_id, record.content, record.tool, record.arguments)
        + (0 if record.agent is None else _AGENT_FRAME_BYTES + json_size(record.agent))
    )


def request_size(body: RequestBody) -> int:
    proposal = body.proposal
    texts = body.key, body.goal_id, body.objective, body.policy, proposal.status, proposal.reason, proposal.blocker_kind
    return (
        _REQUEST_FRAME_BYTES
        + fields_size(*texts)
        + criteria_size([Criterion(*pair) for pair in body.criteria.items()])
        + _listed_size([json_size(ref) for ref in proposal.evidence_refs])
        + _listed_size([record_size(record) for record in body.evidence])
        + len(str(body.omitted))
    )


def _listed_size(sizes: list[int]) -> int:
    return sum(sizes) + max(0, len(sizes) - 1)
