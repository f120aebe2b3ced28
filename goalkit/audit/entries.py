"""The checks that hold under any version of the rules: each entry and each record agrees with its event.

They compare data and never sentences, so a message can be reworded without failing an older journal.
"""

from collections.abc import Sequence
from itertools import pairwise

from goalkit.audit.discrepancy import Discrepancy, differences
from goalkit.core import events
from goalkit.core.catalog import CatalogEntry
from goalkit.core.evidence import Draft, Record, draft, ref_of
from goalkit.core.limits import Limits
from goalkit.core.proposal import Citation
from goalkit.core.shown import Shown
from goalkit.core.state import Revision
from goalkit.core.transition import Cause
from goalkit.core.usage import as_usage
from goalkit.stores.format.goal import StepInput, StoredEntry, drafts_in
from goalkit_ext.kernels import truncate_utf8, utf8_size

_LISTS_REFS = Cause.EVIDENCE, Cause.LATE_RESULT, Cause.USER_MESSAGE, Cause.STANDING_WORDS
# Room for the words that a detail puts around what it quotes.
_SENTENCE_BYTES = 100


def drafts_of(event: events.Event, records: Sequence[Record], first_number: int) -> tuple[Draft, ...]:
    """The event's drafts with their text, which only their `records` keep."""
    whole = tuple(draft(r.proof_kind, r.content, r.tool, r.arguments, r.failed, r.agent) for r in records)
    for number, (kept, found) in enumerate(zip(drafts_in(event), whole, strict=True), first_number):
        if (kept.proof_kind, kept.fingerprint) != (found.proof_kind, found.fingerprint):
            raise Discrepancy("record_differs", f"Record {ref_of(number)} is not the evidence that was recorded here.")
    return whole


def check_entries(entries: Sequence[StoredEntry], given: StepInput, records: Sequence[Record]) -> None:
    """Each entry of a transition has its event's date, and its detail quotes the event."""
    for offset, entry in enumerate(entries):
        cause, detail = entry.note.cause, entry.note.detail
        if entry.at != given.event.at:
            message = f"It is dated {entry.at}, but its event is dated {given.event.at}."
        elif cause in _LISTS_REFS and detail.split() != [record.ref for record in records]:
            message = "It does not list the records that its event brought."
        elif not given.is_redacted and _uncut(_quoted_by(cause, given.event), given.limits) not in detail:
            message = f"Its detail is not what its event gives for {cause}."
        else:
            continue
        raise Discrepancy("entry_differs", message, offset)


def check_citations(stored: Sequence[Citation], told: Sequence[Citation]) -> None:
    """`step` takes a citation on trust, so the audit holds it to the record itself."""
    for found, expected in zip(stored, told, strict=True):
        if fields := differences(found, expected):
            raise Discrepancy("record_differs", f"Record {ref_of(expected.number)} was cited with another {fields}.")


def check_listed(entry: CatalogEntry, record: Record) -> None:
    """The catalog lists the newest records, each with the start of its text."""
    is_the_same = (entry.ref, entry.proof_kind, entry.turn_id) == (record.ref, record.proof_kind, record.turn_id)
    if not (is_the_same and record.content.startswith(entry.preview)):
        raise Discrepancy("state_differs", f"The catalog does not list record {record.ref} as it is stored.")


def check_shown(shown: Shown | None, revision: Revision | None, last_record: int) -> Shown:
    """The verifier was asked about this revision, and saw its newest record. `last_record` is as of the asking."""
    if shown is None or revision is None:
        raise Discrepancy("request_differs", "It does not say what the verifier was shown.")
    citable, numbers = range(revision.first_record, last_record + 1), shown.numbers
    if (shown.goal_id, shown.objective, shown.criteria) != (revision.goal_id, revision.objective, revision.criteria):
        problem = "is about another objective"
    elif any(a >= b for a, b in pairwise((*numbers, last_record + 1))) or (citable and last_record not in numbers):
        problem = "does not end with the newest record"
    elif shown.omitted != len(citable) - sum(number in citable for number in numbers):
        problem = "miscounts the records that it omits"
    else:
        return shown
    raise Discrepancy("request_differs", f"The request that the verifier was shown {problem}.")


def _quoted_by(cause: Cause, event: events.Event) -> str:
    """The data of the event that a detail with this cause repeats."""
    match cause, event:
        case Cause.CREATE | Cause.REPLACE | Cause.EDIT, events.Create() | events.Replace() | events.Edit():
            return event.objective or ""
        case Cause.TURN_STARTED, events.Begin(worker=text):
            return text
        case Cause.TURN_FINISHED, events.Finish(turn_id=text):
            return text
        case Cause.SPEND, events.Spend(tokens=tokens) | events.SpendLate(tokens=tokens):
            return str(as_usage(tokens).total_tokens)
        case Cause.PROPOSAL, events.Propose(proposal=proposal):
            return proposal.reason.strip()
        case Cause.VERIFIER_ACCEPT | Cause.REVIEW_REQUESTED | Cause.COMPLETE, events.Judged(verdict=verdict):
            return verdict.reason
        case Cause.VERIFIER_REJECT, events.Judged(verdict=verdict) if not verdict.accepted:
            return verdict.reason
        case Cause.REVIEW_ACCEPT | Cause.REVIEW_REJECT | Cause.COMPLETE, events.Decide(reason=text):
            return text.strip()
        case Cause.PAUSE | Cause.WAIT | Cause.TURN_FAILED, events.Pause() | events.Wait() | events.Fail():
            return event.reason or ""
        case Cause.VERIFIER_ERROR | Cause.CHECKPOINT_FAILED, events.VerifierFailed() | events.CheckpointerFailed():
            return event.cause
    return ""


def _uncut(text: str, limits: Limits) -> str:
    """As much of a text as a detail is sure to keep. One that is near the limit may have lost all but its head."""
    if utf8_size(text) + _SENTENCE_BYTES <= limits.stored_reason_bytes:
        return text
    return truncate_utf8(text, max(0, limits.stored_reason_bytes // 2 - _SENTENCE_BYTES))
