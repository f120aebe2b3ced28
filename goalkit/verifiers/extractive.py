"""The default checkpointer. It needs no model, and never fills the claim list, so it cannot stall."""

from itertools import zip_longest

from goalkit.core.catalog import Claim
from goalkit.core.checkpoint import CheckpointRequest
from goalkit.core.evidence import ProofKind, Record, number_of
from goalkit.core.text import clip, is_blank


def extractive_checkpointer(request: CheckpointRequest) -> list[Claim]:
    """Keep the head and the tail of the newest evidence of each kind. The rest stays within a search's reach.

    The kinds take turns, so that a flood of tool results never pushes out what the user allowed.
    """
    limits = request.limits
    most = limits.claims // 2
    claim_bytes = min(limits.preview_bytes, limits.claim_chars, limits.checkpoint_bytes // most)
    users, facts, prose = (
        _newest(request, kind, most)
        for kind in (ProofKind.USER_INPUT, ProofKind.EXTERNAL_FACT, ProofKind.DELIVERED_OUTPUT)
    )
    rounds = zip_longest(users, facts[::2], facts[1::2], prose)
    kept = [item for items in rounds for item in items if item][:most]
    claims = [extract_claim(item, claim_bytes, limits.claim_sources) for item in kept]
    return sorted(claims, key=lambda claim: number_of(claim.source_refs[-1]))


def _newest(request: CheckpointRequest, kind: ProofKind, most: int) -> list[Record | Claim]:
    """The newest evidence of one kind, newest first. Of the runs of one command, only the last is news."""
    distinct: dict[object, Record | Claim] = {}
    for record in reversed(request.evidence):
        if record.proof_kind is kind and len(distinct) < most:
            distinct.setdefault((record.tool, record.arguments or record.content), record)
    return [
        *distinct.values(),
        *(claim for claim in reversed(request.previous_claims) if claim.proof_kind is kind),
    ]


def extract_claim(item: Record | Claim, max_bytes: int, max_sources: int) -> Claim:
    if isinstance(item, Claim):
        text, sources = item.text, item.source_refs[-max_sources:]
    elif item.tool is None:
        text, sources = item.content, (item.ref,)
    else:
        call = clip(f"{item.tool} {item.arguments or ''}".strip(), max_bytes // 3)
        text, sources = f"{call} {'failed' if item.failed else 'gave'}: {item.content}", (item.ref,)
    text = clip(text.strip(), max_bytes)
    return Claim(item.proof_kind, "-" if is_blank(text) else text, sources)
