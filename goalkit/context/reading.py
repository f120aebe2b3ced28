"""The two context tools that only read: `decompress` and `search_context`."""

import json

from goalkit.context.replies import heading, hit, transcribed
from goalkit.context.rules.blocks import FoldState
from goalkit.context.rules.ids import block_id, message_ref, number_in
from goalkit.context.rules.spans import Span, holds, numbers_in
from goalkit.context.rules.step import find_block
from goalkit.context.stored import MESSAGES, StoredMessage
from goalkit.context.tools import MOST_HITS, PAGE_BYTES, Read, Search
from goalkit.context.views.view import View
from goalkit.core.refusal import Refusal
from goalkit.core.search import Match, hit_count, match, needle_of, rank
from goalkit.core.text import page
from goalkit.drivers.requests import Operation
from goalkit.providers.formats import parse_message
from goalkit.stores import calls
from goalkit.stores.base import Store
from goalkit.stores.reading import find_matches, read_each
from goalkit.tools.arguments import refuse, reply

_SNIPPET_BYTES = 240
_MOST_RANKED = 500
_READ_AHEAD = 100


def decompress(store: Store, key: str, view: View, asked: Read) -> Operation[str]:
    source = yield from _source(store, key, view, asked.block_id)
    if isinstance(source, Refusal):
        return refuse(source)
    (name, numbers), offset = source, asked.offset
    # One character more than a page can hold, to learn whether another page follows.
    wanted, end, read = "", 0, 0
    while read < len(numbers) and len(wanted) <= PAGE_BYTES:
        for text in map(transcribed, (yield from calls.read(store, key, MESSAGES, numbers[read : read + _READ_AHEAD]))):
            start = max(0, offset - end)
            wanted += text[start : start + PAGE_BYTES + 1 - len(wanted)]
            end, read = end + len(text), read + 1
    if not 0 <= offset <= end:
        return refuse(Refusal("invalid_offset", "The offset is outside the block. Give 0, or a nextOffset."))
    text, more = page(wanted, 0, PAGE_BYTES)
    next_offset = None if more is None else offset + more
    return reply({"blockId": name, "text": text, "nextOffset": next_offset})


def search(store: Store, key: str, view: View, asked: Search) -> Operation[str]:
    needle, folds = needle_of(asked.query), view.folds
    if isinstance(needle, Refusal):
        return refuse(needle)
    matches = (yield from _in_originals(store, key, folds, needle)) if folds.blocks else {}
    cut = view.cut_messages()
    in_cut = yield from read_each(store, key, MESSAGES, cut, lambda it: match(it.text, needle, _SNIPPET_BYTES))
    matches |= {number: found for number, found in zip(cut, in_cut, strict=True) if found}
    # Summaries are keyed above every message, so that they come first among equals.
    above = view.message_count
    for block in folds.blocks:
        if found := match(f"{block.topic}\n{block.summary}".lstrip(), needle, _SNIPPET_BYTES):
            matches[above + block.number] = found
    best = rank(matches, hit_count(asked.limit, MOST_HITS))
    places = yield from _places(store, key, folds, {each: matches[each] for each in best if each <= above})
    hits = [
        hit(places[each][0], matches[each], each, places[each][1])
        if each <= above
        else hit(block_id(each - above), matches[each])
        for each in best
    ]
    return reply({"hits": hits})


def _source(store: Store, key: str, view: View, given: object) -> Operation[tuple[str, list[int]] | Refusal]:
    """The name and the messages of what `given` names: a block, or a message with a result, which may have been cut."""
    block = find_block(view.folds, given)
    if not isinstance(block, Refusal):
        return block_id(block.number), numbers_in(view.folds.spans_of(block))
    number = number_in(given, "m") if block.code == "invalid_block_id" else None
    if number and number <= view.message_count:
        (stored,) = yield from calls.read(store, key, MESSAGES, [number])
        if parse_message(json.loads(stored.json), view.renderer.format).tool_results():
            return message_ref(number), [number]
    return block


def _in_originals(store: Store, key: str, folds: FoldState, needle: str) -> Operation[dict[int, Match]]:
    """Matches in the newest folded messages. Those in unfolded messages must not crowd them out."""
    matches: dict[int, Match] = {}
    numbers = range(folds.folded[0].first, folds.folded[-1].last + 1)
    while numbers and len(matches) < _MOST_RANKED:
        found = yield from find_matches(
            store, key, MESSAGES, numbers, needle, most=_MOST_RANKED, snippet_bytes=_SNIPPET_BYTES
        )
        matches |= {number: each for number, each in found.items() if holds(folds.folded, number)}
        numbers = range(numbers.start, min(found) if len(found) == _MOST_RANKED else 0)
    return matches


def _places(store: Store, key: str, folds: FoldState, hits: dict[int, Match]) -> Operation[dict[int, tuple[str, int]]]:
    """For each hit, the id and the offset at which `decompress` shows its snippet. The block is the innermost."""

    def measure(stored: StoredMessage) -> tuple[int, int]:
        found = hits.get(stored.number)
        place = len(heading(stored.number, stored.role)) + stored.text.find(found.snippet) if found else 0
        return len(transcribed(stored)), place

    blocks = {number: folds.innermost_around(number) for number in hits if holds(folds.folded, number)}
    names = {number: block_id(blocks[number].number) if number in blocks else message_ref(number) for number in hits}
    places: dict[int, tuple[str, int]] = {}
    for name, last_hit in {names[number]: number for number in sorted(hits)}.items():
        spans = folds.spans_of(blocks[last_hit]) if last_hit in blocks else (Span(last_hit, last_hit),)
        numbers, start = [number for number in numbers_in(spans) if number <= last_hit], 0
        measures = yield from read_each(store, key, MESSAGES, numbers, measure)
        for number, (length, place) in zip(numbers, measures, strict=True):
            if names.get(number) == name:
                places[number] = name, start + place
            start += length
    return places
