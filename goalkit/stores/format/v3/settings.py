"""What a host sets: limits and budgets. The numbers here say what a missing field means, and never change."""

import sys

from goalkit.core.budget import Budget
from goalkit.core.limits import Limits
from goalkit.stores.format.codecs import COUNT, POSITIVE, Nullable, Number
from goalkit.stores.format.tables import Field, UncheckedTable

_ABOVE_ZERO = Number("a number above 0", float, int, least=5e-324, most=sys.float_info.max)

BUDGET = UncheckedTable(
    Budget,
    tokens=Field(Nullable(POSITIVE), 30_000_000),
    turns=Field(Nullable(POSITIVE), 100),
    seconds=Field(Nullable(_ABOVE_ZERO), None),
    usd=Field(Nullable(_ABOVE_ZERO), None),
)

LIMITS = UncheckedTable(
    Limits,
    objective_bytes=Field(POSITIVE, 16_000),
    record_bytes=Field(POSITIVE, 16_000_000),
    reason_chars=Field(POSITIVE, 8_000),
    reason_bytes=Field(POSITIVE, 16_000),
    stored_reason_bytes=Field(POSITIVE, 8_000),
    prompt_message_bytes=Field(POSITIVE, 4_000),
    criteria=Field(POSITIVE, 32),
    criteria_bytes=Field(POSITIVE, 16_000),
    finding_bytes=Field(POSITIVE, 1_000),
    preview_bytes=Field(POSITIVE, 240),
    preview_escape_factor=Field(POSITIVE, 2),
    summary_preview_bytes=Field(POSITIVE, 80),
    catalog_entries=Field(POSITIVE, 100),
    catalog_bytes=Field(POSITIVE, 24_000),
    read_bytes=Field(POSITIVE, 8_000),
    search_hits=Field(POSITIVE, 20),
    search_candidates=Field(POSITIVE, 500),
    snippet_bytes=Field(POSITIVE, 240),
    wait_seconds=Field(POSITIVE, 3_600),
    open_calls=Field(POSITIVE, 10_000),
    earlier_open_calls=Field(POSITIVE, 100),
    proposal_refs=Field(POSITIVE, 100),
    repeated_turns=Field(POSITIVE, 3),
    verifier_bytes=Field(POSITIVE, 256_000),
    excerpt_bytes=Field(POSITIVE, 8_000),
    excerpt_arguments_bytes=Field(POSITIVE, 2_000),
    share_bytes=Field(POSITIVE, 256),
    user_messages=Field(POSITIVE, 20),
    pinned_facts=Field(POSITIVE, 20),
    checkpoint_percent=Field(POSITIVE, 80),
    checkpoint_excerpt_bytes=Field(POSITIVE, 2_000),
    checkpoint_bytes=Field(POSITIVE, 16_000),
    claims=Field(POSITIVE, 32),
    claim_chars=Field(POSITIVE, 2_000),
    claim_sources=Field(POSITIVE, 32),
    checkpoint_stalls=Field(POSITIVE, 3),
    idle_turns=Field(POSITIVE, 3),
    idle_history=Field(POSITIVE, 8),
    idle_prose_bytes=Field(POSITIVE, 500),
    unchanged_turns=Field(POSITIVE, 5),
    turn_failures=Field(POSITIVE, 3),
    takeovers=Field(POSITIVE, 20),
    back_off_seconds=Field(COUNT, 1),
    limit_wait_seconds=Field(POSITIVE, 86_400),
    hand_off_requests=Field(POSITIVE, 10),
    clock_skew_seconds=Field(POSITIVE, 2),
    unread_messages=Field(POSITIVE, 1_000),
    approvals=Field(POSITIVE, 100),
    approval_bytes=Field(POSITIVE, 1_000_000),
    outage_seconds=Field(POSITIVE, 3_600),
    hand_off_attempts=Field(POSITIVE, 2),
    hand_off_results=Field(POSITIVE, 10),
    lease_seconds=Field(POSITIVE, 25),
)
