"""Groups and summaries, put in a row.

Where messages are left out, two can meet that the host never put side by side. If the provider refuses that pair,
a short message goes between them. Neighbours that the host itself chose are never changed.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import NamedTuple, Self

from attrs import evolve, frozen

from goalkit.context.rules.blocks import Block
from goalkit.context.rules.groups import Role
from goalkit.context.views.notes import ACKNOWLEDGED, CONTINUE, LEFT_OUT, assistant_message, user_message
from goalkit.context.views.rendering import RenderedGroup
from goalkit.providers.formats import Format
from goalkit.providers.shapes import Json

_MERGED_ROLES = ("system", "developer", "user", "assistant")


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


def alternating(messages: Sequence[Json], format: Format) -> list[Json]:
    """A view for chat templates that need the user and the model to take turns, such as Gemma's and Mistral's."""
    shown: list[Json] = []
    for role, neighbours in groupby(messages, key=_role):
        run = [*neighbours]
        # Mistral's templates count a call and its results as the middle of the model's turn, which it must end.
        if role == "user" and shown and _role(shown[-1]) == "tool":
            shown.append(assistant_message(ACKNOWLEDGED))
        shown += [_merged(run, _text_type(format, role))] if role in _MERGED_ROLES else run
    return shown


def _role(message: Json) -> object:
    return message.get("role")


def _text_type(format: Format, role: object) -> str:
    if format != "openai-responses":
        return "text"
    return "output_text" if role == "assistant" else "input_text"


def _merged(run: Sequence[Json], text_type: str) -> Json:
    """One message with the content of all. Of their other fields, the first to have a value counts."""
    if len(run) == 1:
        return run[0]
    fields = {key: value for message in reversed(run) for key, value in message.items() if value is not None}
    contents = [message["content"] for message in run if message.get("content")]
    if all(isinstance(content, str) for content in contents):
        return {**run[0], **fields, "content": "\n\n".join(contents)}
    lists = (each if isinstance(each, list) else [{"type": text_type, "text": each}] for each in contents)
    return {**run[0], **fields, "content": [part for parts in lists for part in parts]}
