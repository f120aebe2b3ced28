"""Groups and summaries, put in a row.

Where messages are left out, two can meet that the host never put side by side. If the provider refuses that pair,
a short message goes between them. Neighbours that the host itself chose are never changed.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from attrs import evolve, frozen

from goalkit.context.rules.blocks import Block
from goalkit.context.rules.groups import Role
from goalkit.context.views.notes import ACKNOWLEDGED, CONTINUE, LEFT_OUT, assistant_message, user_message
from goalkit.context.views.rendering import RenderedGroup
from goalkit.providers.formats import Format
from goalkit.providers.shapes import Json


class Segment(NamedTuple):
    """What one group or one block shows. For a block, `last` is None: nothing follows it as the host wrote it."""

    first: int
    last: int | None
    messages: Sequence[Json]
    first_role: Role
    last_role: Role


def segments_of(groups: Iterable[RenderedGroup], blocks: Iterable[Block], tags: bool) -> list[Segment]:
    """The segments in the order of the view. A group that shows nothing has none."""
    segments = [
        Segment(each.measured.first, each.measured.last, shown, each.tokens[0][0], each.tokens[-1][0])
        for each in groups
        if (shown := each.tagged if tags else each.plain)
    ]
    segments += (Segment(block.first, None, [user_message(block.shown)], Role.USER, Role.USER) for block in blocks)
    return sorted(segments, key=lambda segment: segment.first)


@frozen
class Joined:
    """The messages so far, and what the next join needs to know of them."""

    format: Format
    # The first message of the oldest retired block.
    first_retired: int | None = None
    messages: Sequence[Json] = ()
    last: int | None = 0
    # None until a message comes that is not one of the leading system messages.
    last_role: Role | None = None
    has_lost_its_start: bool = False

    def followed_by(self, segments: Iterable[Segment]) -> Self:
        messages, last, last_role, lost_start = [*self.messages], self.last, self.last_role, self.has_lost_its_start
        for segment in segments:
            is_new_join = last is None or segment.last is None or segment.first != last + 1
            if last_role is None:
                lost_start = lost_start or is_new_join
                # Some providers refuse a conversation in which the model speaks first.
                if lost_start and segment.first_role not in (Role.SYSTEM, Role.USER):
                    # What went before may only have been empty.
                    is_retired = self.first_retired is not None and self.first_retired < segment.first
                    messages.append(user_message(LEFT_OUT if is_retired else CONTINUE))
            elif is_new_join and self.format == "anthropic":
                messages += _around_system(last_role, segment.first_role)
            messages += segment.messages
            last = segment.last
            if last_role is not None or segment.last_role is not Role.SYSTEM:
                last_role = segment.last_role
        return evolve(self, messages=messages, last=last, last_role=last_role, has_lost_its_start=lost_start)


def _around_system(before: Role, after: Role) -> list[Json]:
    """Anthropic takes a system message in mid-conversation only after the user's turn, and before the model's."""
    between = []
    if before is Role.SYSTEM and after is not Role.ASSISTANT:
        between.append(assistant_message(ACKNOWLEDGED))
    if after is Role.SYSTEM and before in (Role.SYSTEM, Role.ASSISTANT):
        between.append(user_message(CONTINUE))
    return between
