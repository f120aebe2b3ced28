"""What a verifier was shown under the rules of format 1, whose journal did not keep it.

This is a fixed copy of those rules. It must not follow the core: the requests that it rebuilds are in the past.
"""

from collections.abc import Callable, Iterable

import msgspec
from attrs import evolve, frozen

from goalkit.core.evidence import Record
from goalkit.core.excerpts import SizedRecord
from goalkit.core.limits import Limits
from goalkit.core.proposal import Proposal
from goalkit.core.request import RequestBody
from goalkit.core.shown import Shown, describe
from goalkit_ext.kernels import json_size, truncate_json, truncate_json_tail, utf8_size

_POLICY = (
    "Accept a blocker only if the evidence shows it; the agent's own words show nothing. Authority holds if "
    "the work needs a permission or a decision that only the user can give. External holds if something "
    "outside the agent's reach must change first. Repeated holds if the same obstacle stopped real attempts "
    "in several turns in a row. Infeasible holds only if the objective contradicts itself, names a target shown "
    "not to exist, or needs an action that no tool can perform. It never holds for difficulty, uncertainty, "
    "information that could be obtained, or a wish to ask."
)
_REQUEST_FRAME = (
    '{"key":,"goalId":,"objective":,"proposal":{"status":,"reason":,"evidenceRefs":,"blockerKind":},'
    '"policy":,"evidence":[],"omitted":}'
)
_RECORD_FRAME = '{"ref":,"proofKind":,"turnId":,"tool":,"arguments":,"failed":,"content":},'


@frozen
class SentProposal:
    """A proposal that went to the verifier. `pinned` lists the older records to show, the most needed first."""

    goal_id: str
    objective: str
    proposal: Proposal
    records: range
    pinned: tuple[int, ...]


def shown_for(key: str, question: SentProposal, limits: Limits, read: Callable[[int], Record]) -> Shown:
    reason = _clip(question.proposal.reason, limits.verifier_bytes * 3 // 8 // 2)
    proposal = evolve(question.proposal, reason=reason)
    policy = _POLICY if proposal.blocker_kind else None
    asked = proposal.status, reason, proposal.evidence_refs, proposal.blocker_kind
    frame_bytes = _size(
        _REQUEST_FRAME, (key, question.goal_id, question.objective, *asked, policy, len(question.records))
    )
    chosen = _Selection(question, limits.verifier_bytes - frame_bytes, limits, read).choose()
    omitted = len(question.records) - sum(number in question.records for number in chosen)
    return describe(RequestBody(key, question.goal_id, question.objective, proposal, policy, (), omitted), chosen)


class _Selection:
    """Half of the room goes to the newest records, the pinned share the other half, and the newest get what is left."""

    def __init__(self, question: SentProposal, room: int, limits: Limits, read: Callable[[int], Record]) -> None:
        self._question, self._room, self._limits, self._read = question, room, limits, read
        self._excerpts: dict[int, SizedRecord] = {}
        self._chosen: dict[int, SizedRecord] = {}

    def choose(self) -> dict[int, SizedRecord]:
        chosen = self._chosen
        free = self._add_newest(self._room // 2)
        pinned_room = self._room - self._room // 2
        older = [number for number in self._question.pinned if number not in chosen]
        older = older[: pinned_room // self._limits.share_bytes]
        for done, number in enumerate(sorted(older, key=lambda number: self._excerpt(number).size_bytes)):
            chosen[number] = _within(self._excerpt(number), pinned_room // (len(older) - done))
            pinned_room -= chosen[number].size_bytes
        self._add_newest(free + pinned_room)
        return {number: chosen[number] for number in sorted(chosen)}

    def _add_newest(self, free: int) -> int:
        """Add records from the newest back, while they fit. Returns the room that is still free."""
        for number in reversed(self._question.records):
            whole, held = self._excerpt(number), self._chosen.get(number)
            if (cost := whole.size_bytes - (held.size_bytes if held else 0)) > free:
                break
            self._chosen[number], free = whole, free - cost
        return free

    def _excerpt(self, number: int) -> SizedRecord:
        if number not in self._excerpts:
            source = record = self._read(number)
            content_bytes, arguments_bytes = self._limits.excerpt_bytes, self._limits.excerpt_arguments_bytes
            content = _clip(source.content, content_bytes)
            arguments = source.arguments and _clip(source.arguments, arguments_bytes)
            if (content, arguments) != (source.content, source.arguments):
                record = evolve(source, content=content, arguments=arguments)
                ends = source.arguments and _ends(source.arguments, arguments_bytes)
                source = evolve(source, content=_ends(source.content, content_bytes), arguments=ends)
            self._excerpts[number] = _within(_sized(record, source), self._room // 2)
        return self._excerpts[number]


def _sized(record: Record, source: Record) -> SizedRecord:
    values = record.ref, record.proof_kind, record.turn_id, record.tool, record.arguments, record.failed, record.content
    return SizedRecord(record, _size(_RECORD_FRAME, values), source)


def _within(sized: SizedRecord, max_bytes: int) -> SizedRecord:
    if sized.size_bytes <= max_bytes:
        return sized
    tool, arguments, content = sized.record.tool, sized.record.arguments, sized.record.content
    room = max_bytes - sized.size_bytes + sum(map(_escaped_size, (tool, arguments, content)))
    tool = tool and _clip(tool, room // 4)
    room -= _escaped_size(tool)
    arguments = arguments and _clip(arguments, max(room // 3, room - _escaped_size(content)))
    content = _clip(content, room - _escaped_size(arguments))
    return _sized(evolve(sized.record, content=content, tool=tool, arguments=arguments), sized.source)


def _clip(text: str, max_bytes: int) -> str:
    if _escaped_size(text) <= max_bytes:
        return text
    whole_bytes = utf8_size(text)
    room = max_bytes - _escaped_size(_cut_mark(whole_bytes))
    if room < 0:
        return truncate_json("…", max_bytes)
    head = truncate_json(text, room // 2)
    tail = truncate_json_tail(text, room - _escaped_size(head))
    return head + _cut_mark(whole_bytes - utf8_size(head) - utf8_size(tail)) + tail


def _cut_mark(cut_bytes: int) -> str:
    return f"\n[... {cut_bytes} bytes cut ...]\n"


def _ends(text: str, chars: int) -> str:
    """All of the text that an excerpt can show, so that the middle of a large record is not kept in memory."""
    return text if len(text) <= 2 * chars else text[:chars] + text[-chars:]


def _escaped_size(text: str | None) -> int:
    return json_size(text or "") - 2


def _size(frame: str, values: Iterable[object]) -> int:
    return len(frame) + sum(len(msgspec.json.encode(value)) for value in values)
