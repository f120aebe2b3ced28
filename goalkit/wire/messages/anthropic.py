"""Anthropic's Messages. Calls and results are parts of the content."""

from collections.abc import Iterator
from typing import Literal

from attrs import frozen

from goalkit.core.facts import Fact
from goalkit.wire.messages.parts import Content, facts_in
from goalkit.wire.messages.shapes import Json


@frozen
class Message:
    role: Literal["user", "assistant", "system"]
    content: Content

    def facts(self) -> Iterator[Fact]:
        return facts_in(self.role, self.content)


def kind_of(message: Json) -> type[Message]:
    return Message
