"""One group of messages, as the view shows it.

Anthropic signs a thinking block together with everything before it, and by default the API answers 400 once any of
that has changed (`prefix_mismatch_behavior` in the SDK). The view leaves such a block out, as `drop_block` would.
"""

from collections.abc import Container, Sequence

from attrs import frozen

from goalkit.context.rules.blocks import FoldState
from goalkit.context.rules.gate import CountTokens
from goalkit.context.rules.groups import Group, MessageOutline, Role
from goalkit.context.rules.ids import message_ref
from goalkit.context.rules.layout import MeasuredGroup
from goalkit.context.views import cutting
from goalkit.context.views.rounds import SHOW_ROUND
from goalkit.context.views.summary_copies import SummaryBlanker
from goalkit.core.hot import evolve
from goalkit.providers.formats import Format, parse_message
from goalkit.providers.message import Links, Message, has_users_words, text_of_pieces
from goalkit.providers.parts import media_count
from goalkit.providers.shapes import Json

# What a provider charges depends on the model and on pixels or pages, never on the length of the base64.
_MEDIA_TOKENS = 1000
_MEDIA_CHARS = 4 * _MEDIA_TOKENS


@frozen
class MeasuredMessage:
    number: int
    message: Message
    links: Links
    role: Role
    chars: int
    tokens: int
    has_users_words: bool

    def outline(self) -> MessageOutline:
        links = self.links
        calls = tuple(call.id for call in links.calls)
        return MessageOutline(
            self.number,
            self.role,
            calls,
            links.answers,
            links.opens,
            links.closes,
            links.is_item,
            links.needs_next_item,
        )


@frozen
class RenderedGroup:
    group: Group
    originals: Sequence[MeasuredMessage]
    measured: MeasuredGroup
    plain: Sequence[Json]
    tagged: Sequence[Json]
    # The role and the tokens of each message that is shown.
    tokens: Sequence[tuple[Role, int]]
    # The numbers of the messages that still show signed thinking, and of those that show a cut result.
    signed: Sequence[int]
    cut: Sequence[int]

    @property
    def depends_on_blocks(self) -> bool:
        """Whether a change to a block elsewhere in the view can alter it."""
        return bool(self.signed or self.measured.summary_copies)

    def is_outdated(self, folds: FoldState) -> bool:
        lost_prefix = any(folds.prefix_changed(number, edits_blocks=False) for number in self.signed)
        return lost_prefix or not self.measured.summary_copies.isdisjoint(folds.accepted_summaries)


@frozen
class Renderer:
    format: Format
    count: CountTokens
    window_tokens: int

    def measure(self, body: Json, number: int = 0) -> MeasuredMessage:
        message = parse_message(body, self.format)
        pieces, links, media = [*message.pieces()], message.links(), media_count(body)
        text = text_of_pieces(pieces)
        chars, tokens = len(text) + media * _MEDIA_CHARS, self.count(text) + media * _MEDIA_TOKENS
        return MeasuredMessage(number, message, links, Role(links.kind), chars, tokens, has_users_words(pieces))

    def render(
        self,
        group: Group,
        originals: Sequence[MeasuredMessage],
        folds: FoldState,
        message_count: int,
        *,
        result_tokens: int | None = None,
        keeps_thinking: bool = True,
    ) -> RenderedGroup:
        """`result_tokens` is a limit on each result, beyond the one that the window sets."""
        programmatic = _programmatic_calls(originals)
        messages: list[Message] = []
        signed: list[int] = []
        cut: list[int] = []
        summary_copies: set[str] = set()
        for original in originals:
            message = self._with_cuts(original, programmatic, result_tokens)
            if message is not original.message:
                cut.append(original.number)
                keeps_thinking = keeps_thinking and result_tokens is None
            message = self._edited(message, message.sendable())
            blanker = SummaryBlanker(folds.accepted_summaries)
            message = self._edited(message, message.with_arguments(blanker))
            summary_copies |= blanker.unaccepted
            if (unsigned := message.without_thinking()) is not message.body:
                if keeps_thinking and not folds.prefix_changed(original.number, edits_blocks=blanker.edits_blocks):
                    signed.append(original.number)
                else:
                    message = self._edited(message, unsigned)
            messages.append(message)
        plain = self._rounds(group, messages, message_count)
        # A tag moves no part and changes no text that is read, so the typed fields still hold.
        with_refs = [
            evolve(message, body=message.with_ref(message_ref(number), programmatic))
            for number, message in enumerate(messages, group.first)
        ]
        is_untouched = plain == [each.message.body for each in originals]
        shown = originals if is_untouched else [*map(self.measure, plain)]
        measured = MeasuredGroup(
            group.first,
            group.last,
            chars=sum(each.chars for each in shown),
            tokens=sum(each.tokens for each in shown),
            is_system=originals[0].role is Role.SYSTEM,
            has_users_words=any(each.has_users_words for each in originals),
            summary_copies=frozenset(summary_copies),
        )
        tagged, tokens = self._rounds(group, with_refs, message_count), [(each.role, each.tokens) for each in shown]
        return RenderedGroup(group, originals, measured, plain, tagged, tokens, signed, cut)

    def shown_result_sizes(self, rendered: RenderedGroup) -> list[int]:
        programmatic, shown = _programmatic_calls(rendered.originals), []
        for original in rendered.originals:
            sizes = cutting.result_sizes(original.message, programmatic, self.count)
            limit = cutting.default_limit(sizes, self.window_tokens)
            shown += [min(size, limit or size) for size in sizes]
        return shown

    def _with_cuts(self, original: MeasuredMessage, programmatic: Container[str], result_tokens: int | None) -> Message:
        message = original.message
        if original.tokens <= min(self.window_tokens, result_tokens or self.window_tokens):
            return message
        sizes = cutting.result_sizes(message, programmatic, self.count)
        limit = min(filter(None, (cutting.default_limit(sizes, self.window_tokens), result_tokens)), default=None)
        if limit is None or not sizes:
            return message
        return self._edited(message, cutting.with_cuts(message, original.number, sizes, limit, self.count))

    def _edited(self, message: Message, body: Json) -> Message:
        return message if body is message.body else parse_message(body, self.format)

    def _rounds(self, group: Group, messages: Sequence[Message], message_count: int) -> list[Json]:
        shown: list[Json] = []
        for round in group.rounds:
            own = messages[round.first - group.first : round.last - group.first + 1]
            shown += SHOW_ROUND[self.format](own, round, round.is_over(message_count))
        return shown


def _programmatic_calls(messages: Sequence[MeasuredMessage]) -> set[str]:
    return {call.id for each in messages for call in each.links.calls if call.is_programmatic}
