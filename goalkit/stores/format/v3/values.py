"""The small records that both the state and the events hold, and the records of evidence."""

import sys

from goalkit.core.approvals import Approval, ApprovalStatus
from goalkit.core.catalog import Claim
from goalkit.core.criteria import Criterion, Finding
from goalkit.core.evidence import ProofKind, Record
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.pairing import OpenCall
from goalkit.core.proposal import BlockerKind, Proposal, ProposalStatus
from goalkit.core.usage import Payer, Usage
from goalkit.stores.format.codecs import COUNT, FLAG, TEXT, Array, Number, Word
from goalkit.stores.format.tables import Field, Row, Table, many, optional

AMOUNT = Number("a number that is not negative", float, int, least=0, most=sys.float_info.max)
ZERO = Field(COUNT, 0)
FALSE = Field(FLAG, False)

PROOF_KIND = Word(ProofKind, "user_input delivered_output external_fact")
PAYER = Word(Payer, "agent verifier checkpointer")

RECORD = Table(
    Record,
    ref=TEXT,
    proof_kind=PROOF_KIND,
    turn_id=TEXT,
    content=TEXT,
    tool=optional(TEXT),
    arguments=optional(TEXT),
    failed=FALSE,
    agent=optional(TEXT),
)
PROPOSAL = Table(
    Proposal,
    status=Word(ProposalStatus, "complete blocked"),
    reason=TEXT,
    evidence_refs=many(TEXT),
    blocker_kind=optional(Word(BlockerKind, "infeasible authority external repeated")),
)
CLAIM = Table(Claim, proof_kind=PROOF_KIND, text=TEXT, source_refs=Array(TEXT), ref=Field(TEXT, ""))
CRITERION = Table(Criterion, name=TEXT, text=TEXT)
FINDING = Table(Finding, name=TEXT, met=FLAG, reason=TEXT)
USAGE = Table(
    Usage,
    input_tokens=ZERO,
    cached_tokens=ZERO,
    output_tokens=ZERO,
    model=optional(TEXT),
    other_tokens=ZERO,
    usd=optional(AMOUNT),
    unpriced_tokens=ZERO,
)
WORKSPACE = Table(WorkspaceFingerprints, tree_before=COUNT, tree=COUNT, check=optional(COUNT), change=optional(COUNT))
OPEN_CALL = Row(
    OpenCall, call_id=TEXT, tool=TEXT, turn_id=TEXT, entry=COUNT, place=COUNT, last_record=COUNT, proves_less=FLAG
)
APPROVAL = Table(
    Approval,
    id=TEXT,
    tool=TEXT,
    arguments=TEXT,
    call_id=optional(TEXT),
    status=Word(ApprovalStatus, "pending approved refused unknown"),
    reason=Field(TEXT, ""),
    digest=TEXT,
    started_in_turn=optional(TEXT),
)
