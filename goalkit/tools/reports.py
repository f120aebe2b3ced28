"""Records as models and operators read them: JSON values with camelCase keys."""

from collections.abc import Iterable
from typing import Any

import msgspec

from goalkit.core.approvals import Approval
from goalkit.core.budget import Meter, left
from goalkit.core.catalog import CatalogEntry
from goalkit.core.criteria import Finding
from goalkit.core.evidence import Record
from goalkit.core.goal import Goal
from goalkit.core.proposal import Proposal
from goalkit.core.transition import JournalEntry
from goalkit.core.usage import Payer, Usage, tokens_without_price

Json = dict[str, Any]


class _EntryJson(msgspec.Struct, rename="camel", gc=False):
    """A struct and not a dict, because a hundred are made for each `get_goal`."""

    ref: str
    provenance: str
    turn_id: str
    preview: str
    proof_kind: str


def catalog_json(entries: Iterable[CatalogEntry]) -> list[_EntryJson]:
    return [_EntryJson(e.ref, e.provenance, e.turn_id, e.preview, e.proof_kind) for e in entries]


def encode_catalog(entries: Iterable[CatalogEntry]) -> bytes:
    """The entries as a compact JSON array. `catalog_size` gives its length without making it."""
    return msgspec.json.encode(catalog_json(entries))


def record_json(record: Record) -> Json:
    return {
        "ref": record.ref,
        "proofKind": record.proof_kind,
        "turnId": record.turn_id,
        "tool": record.tool,
        "arguments": record.arguments,
        "failed": record.failed,
        "content": record.content,
        **({} if record.agent is None else {"agent": record.agent}),
    }


def proposal_json(proposal: Proposal) -> Json:
    return {
        "status": proposal.status,
        "reason": proposal.reason,
        "evidenceRefs": [*proposal.evidence_refs],
        "blockerKind": proposal.blocker_kind,
    }


def finding_json(finding: Finding) -> Json:
    return {"name": finding.name, "met": finding.met, "reason": finding.reason}


def usage_json(usage: Usage) -> Json:
    return {
        "inputTokens": usage.input_tokens,
        "cachedTokens": usage.cached_tokens,
        "outputTokens": usage.output_tokens,
        "totalTokens": usage.total_tokens,
        "model": usage.model,
        "usd": usage.usd,
        "unpricedTokens": tokens_without_price(usage),
    }


def budget_left_json(meter: Meter, at: float) -> Json:
    tokens, turns, seconds, usd = left(meter, at)
    money = {} if usd is None else {"usd": round(usd, 4)}
    return {"tokens": tokens, "turns": turns, "seconds": None if seconds is None else round(seconds), **money}


def approval_json(call: Approval) -> Json:
    return {"id": call.id, "tool": call.tool, "arguments": call.arguments, "reason": call.reason}


def goal_json(goal: Goal) -> Json:
    budget, turn, review = goal.budget, goal.open_turn, goal.review
    return {
        "id": goal.id,
        "revision": goal.revision,
        "version": goal.version,
        "objective": goal.objective,
        "status": goal.status,
        "turnCount": goal.turn_count,
        "tokensUsed": goal.tokens_used,
        "budget": {"tokens": budget.tokens, "turns": budget.turns, "seconds": budget.seconds, "usd": budget.usd},
        "lastReason": goal.last_reason,
        "limitKind": goal.limit_kind,
        "pauseKind": goal.pause_kind,
        "blocker": goal.blocker and proposal_json(goal.blocker),
        "wakeAt": goal.wake_at,
        "openTurn": turn and {"id": turn.id, "lastActivity": turn.last_activity},
        "checkpointStalls": goal.checkpoint_stalls,
        "criteria": dict(goal.criteria),
        "findings": [finding_json(finding) for finding in goal.findings],
        "review": review and {"id": review.id, "proposal": proposal_json(review.proposal), "question": review.question},
        "approvals": [approval_json(call) for call in goal.approvals],
        "usage": {str(payer): usage_json(getattr(goal.usage, payer)) for payer in Payer},
        "createdAt": goal.created_at,
        "updatedAt": goal.updated_at,
    }


def entry_json(entry: JournalEntry) -> Json:
    return {
        "seq": entry.seq,
        "at": entry.at,
        "cause": entry.cause,
        "detail": entry.detail,
        "usage": None if entry.usage is None else usage_json(entry.usage),
        "by": entry.by,
    }
