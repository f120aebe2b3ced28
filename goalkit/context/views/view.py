"""The view, derived from the stored messages and changes, and updated as more of them arrive.

A `View` never changes, so threads can share one. It holds only the messages that are unfolded, already
rendered group by group: catching up renders again just the groups that an append or a change affects.
"""

import json
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Self

import msgspec
from attrs import evolve, field, frozen

from goalkit.context.rules.blocks import Block, BlockChange, BlockState, Folded, FoldState, replay
from goalkit.context.rules.groups import Role, gather
from goalkit.context.rules.layout import BlockInfo, Foldable, Layout, MeasuredGroup, group_slice, info_of
from goalkit.context.rules.spans import Span, Spans, merged, without
from goalkit.context.rules.status import view_tokens
from goalkit.context.stored import StoredMessage
from goalkit.context.views.cutting import limit_that_saves
from goalkit.context.views.joining import Joined, segments_of
from goalkit.context.views.rendering import RenderedGroup, Renderer
from goalkit.providers.shapes import Json


@frozen
class View:
    renderer: Renderer
    folds: FoldState = field(factory=FoldState)
    message_count: int = 0
    groups: Sequence[RenderedGroup] = ()
    # The rest is derived, and cached so that no operation has to visit every group. The tokens are packed in an
    # array because a sum over scattered objects outgrows the processor's cache.
    measured: Sequence[MeasuredGroup] = ()
    foldable_tokens: "array[int]" = field(factory=lambda: array("q"))
    tokens_by_role: Mapping[Role, int] = field(factory=dict)
    infos: Sequence[BlockInfo] = ()
    # The first message of each group that `depends_on_blocks`.
    dependent: Sequence[int] = ()
    # By `tags`, the view without its last group. No append can alter that part.
    prefixes: dict[bool, Joined] = field(factory=dict)

    def layout(self) -> Layout:
        return Layout(
            self.message_count, self.measured, self.folds, self.tokens_by_role, self.foldable_tokens, self.infos
        )

    def messages(self, *, tags: bool) -> list[Json]:
        """What to send. It is a copy: only its strings are shared."""
        if tags not in self.prefixes:
            self.prefixes[tags] = self._joined(self.groups[:-1], tags)
        prefix = self.prefixes[tags]
        messages = _copy(prefix.messages)
        messages += _copy(evolve(prefix, messages=()).followed_by(segments_of(self.groups[-1:], (), tags)).messages)
        return messages

    def messages_within(self, room_tokens: int, *, tags: bool) -> list[Json]:
        """As `messages`, with the largest results cut as far as it takes to fit the room."""
        if (excess_tokens := view_tokens(self.layout()) - room_tokens) <= 0:
            return self.messages(tags=tags)
        sizes = [size for each in self.groups for size in self.renderer.shown_result_sizes(each)]
        limit, keeps_thinking = limit_that_saves(sizes, excess_tokens), True
        groups: list[RenderedGroup] = []
        for each in self.groups:
            arguments = each.group, each.originals, self.folds, self.message_count
            groups.append(self.renderer.render(*arguments, result_tokens=limit, keeps_thinking=keeps_thinking))
            keeps_thinking = keeps_thinking and not groups[-1].cut
        return _copy(self._joined(groups, tags).messages)

    def messages_in(self, selection: Foldable) -> list[Json]:
        """A copy of what the view shows of a range, without tags."""
        groups = (self.groups[group_slice(self.measured, each.first, each.first)[0]] for each in selection.groups)
        segments = segments_of(groups, _active(selection.children), tags=False)
        return _copy([message for segment in segments for message in segment.messages])

    def cut_messages(self) -> list[int]:
        return [number for each in self.groups for number in each.cut]

    def changed(self, changes: Sequence[BlockChange]) -> Self:
        if not changes:
            return self
        folds, infos = replay(self.folds, changes), [*self.infos]
        new_folds = [change.edit for change in changes if isinstance(change.edit, Folded)]
        altered = {change.block for change in changes}.union(*(fold.children for fold in new_folds))
        for number in sorted(altered):
            infos[number - 1 : number] = [info_of(folds.blocks[number - 1], self.renderer.count)]
        after = evolve(self, folds=folds, infos=tuple(infos), prefixes={})
        return after._without(merged(span for fold in new_folds for span in fold.spans))._refreshed()

    def lacking(self, message_count: int) -> Spans:
        """The messages to read, to be `extended` to that many. Folded ones are never needed."""
        return without(Span(self.message_count + 1, message_count), self.folds.folded)

    def extended(self, stored: Sequence[StoredMessage]) -> Self:
        if not stored:
            return self
        count, latest = stored[-1].number, self.groups[-1:]
        added = [self.renderer.measure(json.loads(each.json), each.number) for each in stored]
        by_number = {each.number: each for each in (*(old for group in latest for old in group.originals), *added)}
        rendered = [
            self.renderer.render(group, [by_number[n] for n in range(group.first, group.last + 1)], self.folds, count)
            for group in gather((each.group for each in latest), (each.outline() for each in added))
        ]
        dependent = [first for first in self.dependent if first < rendered[0].group.first]
        return evolve(
            self,
            message_count=count,
            groups=[*self.groups[:-1], *rendered],
            measured=[*self.measured[:-1], *(each.measured for each in rendered)],
            foldable_tokens=self.foldable_tokens[:-1]
            + array("q", (each.measured.foldable_tokens for each in rendered)),
            dependent=[*dependent, *(each.group.first for each in rendered if each.depends_on_blocks)],
            tokens_by_role=self._recounted(latest, rendered),
            prefixes={
                tags: prefix.followed_by(segments_of(rendered[:-1], (), tags))
                for tags, prefix in self.prefixes.copy().items()
            },
        )

    def _joined(self, groups: Iterable[RenderedGroup], tags: bool) -> Joined:
        blocks = self.folds.outermost_blocks()
        first_retired = min((block.first for block in blocks if block.state is BlockState.RETIRED), default=None)
        return Joined(self.renderer.format, first_retired).followed_by(segments_of(groups, _active(blocks), tags))

    def _without(self, spans: Spans) -> Self:
        if not spans:
            return self
        groups, measured, tokens = [*self.groups], [*self.measured], self.foldable_tokens[:]
        removed: list[RenderedGroup] = []
        for span in reversed(spans):
            start, stop = group_slice(measured, *span)
            removed += groups[start:stop]
            del groups[start:stop], measured[start:stop], tokens[start:stop]
        by_role = self._recounted(removed, ())
        return evolve(self, groups=groups, measured=measured, foldable_tokens=tokens, tokens_by_role=by_role)

    def _refreshed(self) -> Self:
        """With each group rendered again that a change to the blocks has outdated."""
        if not self.dependent:
            return self
        groups, measured, tokens = [*self.groups], [*self.measured], self.foldable_tokens[:]
        places = [place for first in self.dependent for place in range(*group_slice(measured, first, first))]
        outdated = [place for place in places if groups[place].is_outdated(self.folds)]
        for place in outdated:
            old = groups[place]
            new = groups[place] = self.renderer.render(old.group, old.originals, self.folds, self.message_count)
            measured[place], tokens[place] = new.measured, new.measured.foldable_tokens
        return evolve(
            self,
            groups=groups,
            measured=measured,
            foldable_tokens=tokens,
            dependent=[measured[place].first for place in places if groups[place].depends_on_blocks],
            tokens_by_role=self._recounted((self.groups[at] for at in outdated), (groups[at] for at in outdated)),
        )

    def _recounted(self, removed: Iterable[RenderedGroup], added: Iterable[RenderedGroup]) -> Mapping[Role, int]:
        totals = Counter(self.tokens_by_role)
        for sign, groups in ((-1, removed), (1, added)):
            for role, count in (pair for each in groups for pair in each.tokens):
                totals[role] += sign * count
        return totals


def _active(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if block.state is BlockState.ACTIVE]


def _copy(messages: Sequence[Json]) -> list[Json]:
    copy: list[Json] = msgspec.to_builtins(messages)
    return copy
