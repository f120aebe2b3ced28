"""The view, derived from the stored messages and changes, and kept up as more of them arrive.

A `View` is immutable, so threads can share one. It holds only the messages that are unfolded, already
rendered group by group: catching up renders again just the groups that an append or a change affects.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Self

import msgspec
from attrs import evolve, frozen

from goalkit.blocks.board import Board, Stretch, places_of
from goalkit.blocks.gate import CountTokens
from goalkit.blocks.groups import Group, Role, gather
from goalkit.blocks.ids import message_ref
from goalkit.blocks.ledger import BlockState, Change, Folded, Ledger, replay
from goalkit.blocks.spans import Span, Spans, without
from goalkit.core.marker import mark
from goalkit.wire.context.dialect import Dialect, user_message
from goalkit.wire.context.drafts import Blanker
from goalkit.wire.context.intake import text_of_message
from goalkit.wire.context.stored import Original
from goalkit.wire.messages.parts import media_count
from goalkit.wire.messages.shapes import Json

# What a provider charges depends on the model and on pixels or pages, never on the length of the base64.
_MEDIA_TOKENS = 1000
_MEDIA_CHARS = 4 * _MEDIA_TOKENS

_OPENING = user_message(mark("Earlier messages are retired. search_context finds them."))


@frozen
class Shown:
    """One group, rendered. `signed` lists its messages that still show thinking."""

    group: Group
    originals: Sequence[Original]
    stretch: Stretch
    plain: Sequence[Json]
    tagged: Sequence[Json]
    signed: Sequence[int]


@frozen
class View:
    dialect: Dialect
    count: CountTokens
    ledger: Ledger = Ledger()  # it is immutable
    shown: Sequence[Shown] = ()
    message_count: int = 0

    def board(self) -> Board:
        return Board(self.message_count, [each.stretch for each in self.shown], self.ledger)

    def messages(self, *, tags: bool) -> list[Json]:
        """What to send. It is a copy: only its strings are shared."""
        rows = [(each.stretch.first, each.tagged if tags else each.plain) for each in self.shown]
        active = (block for block in self.ledger.blocks if block.state is BlockState.ACTIVE)
        rows += ((block.first, [user_message(block.shown)]) for block in active)
        rows.sort(key=itemgetter(0))
        if self.ledger.folded:
            self._open_with_the_user(rows)
        copy: list[Json] = msgspec.to_builtins([message for _, row in rows for message in row])
        return copy

    def changed(self, changes: Sequence[Change]) -> Self:
        if not changes:
            return self
        after = evolve(self, ledger=replay(self.ledger, changes))
        shown, stretches = [*self.shown], [each.stretch for each in self.shown]
        for edit in (change.edit for change in changes if isinstance(change.edit, Folded)):
            for span in edit.spans:
                start, stop = places_of(stretches, *span)
                del shown[start:stop], stretches[start:stop]
        for place, each in enumerate(shown):
            if (each.signed or each.stretch.drafts) and after._is_outdated(each):
                shown[place] = after._render(each.group, each.originals)
        return evolve(after, shown=shown)

    def lacking(self, message_count: int) -> Spans:
        """The messages to read, to be `extended` to that many. Folded ones are never needed."""
        return without(Span(self.message_count + 1, message_count), self.ledger.folded)

    def extended(self, originals: Sequence[Original]) -> Self:
        if not originals:
            return self
        after, latest = evolve(self, message_count=originals[-1].number), self.shown[-1:]
        outlines = (self.dialect.outline(json.loads(each.json), each.number) for each in originals)
        by_number = {each.number: each for old in latest for each in old.originals}
        by_number.update((each.number, each) for each in originals)
        rendered = (
            after._render(group, [by_number[number] for number in range(group.first, group.last + 1)])
            for group in gather((each.group for each in latest), outlines)
        )
        return evolve(after, shown=[*self.shown[:-1], *rendered])

    def _is_outdated(self, shown: Shown) -> bool:
        unbound = any(self.ledger.prefix_changed(number, edits_blocks=False) for number in shown.signed)
        return unbound or not shown.stretch.drafts.isdisjoint(self.ledger.written)

    def _render(self, group: Group, originals: Sequence[Original]) -> Shown:
        untouched = [json.loads(each.json) for each in originals]
        bodies: list[Json] = []
        signed: list[int] = []
        drafts: set[str] = set()
        for original, body in zip(originals, untouched, strict=True):
            blanker = Blanker(self.ledger.written)
            blanked = self.dialect.with_calls(body, blanker)
            unsigned = self.dialect.unsigned(blanked)
            unbound = self.ledger.prefix_changed(original.number, edits_blocks=blanker.edits_blocks)
            bodies.append(unsigned if unbound else blanked)
            drafts |= blanker.drafts
            if not unbound and unsigned is not blanked:
                signed.append(original.number)
        plain = self._rounds(group, bodies)
        refs = (message_ref(each.number) for each in originals)
        tagged = self._rounds(group, [*map(self.dialect.tagged, bodies, refs)])
        measured = originals if plain == untouched else [*map(self._as_shown, plain)]
        stretch = Stretch(
            group.first,
            group.last,
            chars=sum(len(each.text) + each.media_count * _MEDIA_CHARS for each in measured),
            tokens_by_role=tuple(self._tokens(measured)),
            is_system=originals[0].role is Role.SYSTEM,
            has_users_words=any(each.has_users_words for each in originals),
            drafts=frozenset(drafts),
        )
        return Shown(group, originals, stretch, plain, tagged, signed)

    def _rounds(self, group: Group, bodies: Sequence[Json]) -> list[Json]:
        messages: list[Json] = []
        for round in group.rounds:
            own = bodies[round.first - group.first : round.last - group.first + 1]
            messages += self.dialect.shown(own, round, over=round.is_over(self.message_count))
        return messages

    def _as_shown(self, message: Json) -> Original:
        role, text = self.dialect.outline(message, 0).role, text_of_message(message, self.dialect)
        return Original(0, "", role, text, media_count(message), has_users_words=False)

    def _tokens(self, messages: Iterable[Original]) -> Iterator[tuple[Role, int]]:
        return ((each.role, self.count(each.text) + each.media_count * _MEDIA_TOKENS) for each in messages)

    def _open_with_the_user(self, rows: list[tuple[int, Sequence[Json]]]) -> None:
        """Retiring the first block can leave the model speaking first, which some providers refuse."""
        for place, (first, row) in enumerate(rows):
            if row and (role := self.dialect.outline(row[0], first).role) is not Role.SYSTEM:
                if role is not Role.USER and self.ledger.folded[0].first < first:
                    rows.insert(place, (first, [_OPENING]))
                return
