"""The message formats, by name."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Literal, Protocol, TypeAlias, get_args

from goalkit.core.facts import Fact
from goalkit.errors import InputError
from goalkit.wire.messages import anthropic, openai_chat, openai_responses
from goalkit.wire.messages.shapes import Json, json_of, structure

Format: TypeAlias = Literal["openai-chat", "anthropic", "openai-responses"]
FORMATS: tuple[Format, ...] = get_args(Format)


class Message(Protocol):
    def facts(self) -> Iterator[Fact]: ...


_KINDS: dict[str, Callable[[Json], type[Message]]] = {
    "openai-chat": openai_chat.kind_of,
    "anthropic": anthropic.kind_of,
    "openai-responses": openai_responses.kind_of,
}


def read_facts(messages: Iterable[object], format: str) -> list[Fact]:
    """What `messages` say, in order. They are mappings or SDK objects. See `MessageError`."""
    if format not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}, not {format!r}.")
    if (
        not isinstance(messages, Iterable)
        or isinstance(messages, str | bytes | Mapping)
        or hasattr(messages, "model_dump")
    ):
        raise InputError(f"messages must be a list of messages, not {type(messages).__name__}.")
    return [
        fact
        for index, message in enumerate(messages)
        for fact in structure(json.loads(json_of(message, index)), _KINDS[format], index).facts()
    ]
