"""Every number in the goal rules."""

from attrs import fields, frozen

from goalkit.errors import InputError, shown
from goalkit_ext.kernels import fields_size

# Room for a UUID, so that a host that calls `step` itself may use them for turns.
TURN_ID_BYTES = 36

ENTRY_KEYS_BYTES = len('{"ref":,"provenance":,"turnId":,"preview":,"proofKind":}')
# A catalog entry with the longest of everything but the preview, and its comma.
_ENTRY_FRAME_BYTES = (
    ENTRY_KEYS_BYTES + fields_size(f"e{10**12}", "assistant_output", "t" * TURN_ID_BYTES, "", "delivered_output") + 1
)

# Under these, a limit leaves no room for what it bounds: one character, a cut mark, a request's frame.
_LEAST = {
    "preview_bytes": 4,
    "read_bytes": 4,
    "snippet_bytes": 16,
    "record_bytes": 256,
    "stored_reason_bytes": 64,
    "checkpoint_bytes": 64,
    "finding_bytes": 64,
    "claims": 2,
    "excerpt_bytes": 64,
    "share_bytes": 256,
    "verifier_bytes": 8_000,
    "back_off_seconds": 0,
}


@frozen(kw_only=True, cache_hash=True)
class Limits:
    """The numbers in force. A combination that would break a promise is a `ValueError`."""

    # Text from users, agents and verifiers.
    objective_bytes: int = 16_000
    record_bytes: int = 16_000_000
    reason_chars: int = 8_000
    reason_bytes: int = 16_000
    stored_reason_bytes: int = 8_000
    prompt_message_bytes: int = 4_000
    unread_messages: int = 1_000
    criteria: int = 32
    criteria_bytes: int = 16_000
    finding_bytes: int = 1_000

    # The catalog. Once JSON-escaped, a preview may take `preview_escape_factor` times `preview_bytes`.
    preview_bytes: int = 240
    preview_escape_factor: int = 2
    summary_preview_bytes: int = 80
    catalog_entries: int = 100
    catalog_bytes: int = 24_000

    # The tools.
    read_bytes: int = 8_000
    search_hits: int = 20
    search_candidates: int = 500
    snippet_bytes: int = 240
    wait_seconds: int = 3_600

    # Tool calls that await their results: in all, and of the turns before the last finished one.
    open_calls: int = 10_000
    earlier_open_calls: int = 100

    # Tool calls that need approval: how many at a time, and their arguments in all.
    approvals: int = 100
    approval_bytes: int = 1_000_000

    # Proposals, and the verifier's request.
    proposal_refs: int = 100
    repeated_turns: int = 3
    verifier_bytes: int = 256_000
    excerpt_bytes: int = 8_000
    excerpt_arguments_bytes: int = 2_000
    share_bytes: int = 256
    user_messages: int = 20
    pinned_facts: int = 20

    # Checkpoints. One is due when the catalog is `checkpoint_percent` full, in entries or in bytes.
    checkpoint_percent: int = 80
    checkpoint_excerpt_bytes: int = 2_000
    checkpoint_bytes: int = 16_000
    claims: int = 32
    claim_chars: int = 2_000
    claim_sources: int = 32

    # The breakers. A failed turn is retried after `back_off_seconds`, doubled for each further failure.
    checkpoint_stalls: int = 3
    idle_turns: int = 3
    idle_history: int = 8
    idle_prose_bytes: int = 500
    unchanged_turns: int = 5
    turn_failures: int = 3
    takeovers: int = 20
    back_off_seconds: int = 1
    limit_wait_seconds: int = 86_400
    outage_seconds: int = 3_600

    # The hand-off: how often it may begin, its requests to a model, and the tool results of a coding agent.
    hand_off_attempts: int = 2
    hand_off_requests: int = 2
    hand_off_results: int = 10

    # A worker that holds a lease is taken to be gone after so long a silence.
    lease_seconds: int = 25

    # A clock that reads earlier than a wait's start by more than this was set back.
    clock_skew_seconds: int = 2

    def __attrs_post_init__(self) -> None:
        for field in fields(Limits):
            value, least = getattr(self, field.name), _LEAST.get(field.name, 1)
            if type(value) is not int or value < least:
                raise InputError(f"{field.name} must be a whole number, {least} or more, not {shown(value)}.")
        entries = self.claims + 1
        needed_bytes = entries * (_ENTRY_FRAME_BYTES + self.escaped_preview_bytes) + 1
        if self.catalog_entries < entries or self.catalog_bytes < needed_bytes:
            raise InputError(
                f"A full checkpoint plus one record must fit the catalog: that takes catalog_entries={entries} "
                f"and catalog_bytes={needed_bytes}. Raise those, or lower claims or preview_bytes."
            )
        if self.checkpoint_bytes < self.claims:
            raise InputError("checkpoint_bytes must leave a byte for each of the claims.")
        if self.share_bytes * 16 > self.verifier_bytes:
            raise InputError("share_bytes must be at most a sixteenth of verifier_bytes.")
        if self.checkpoint_percent > 100:
            raise InputError("checkpoint_percent must be at most 100.")

    @property
    def escaped_preview_bytes(self) -> int:
        return self.preview_bytes * self.preview_escape_factor
