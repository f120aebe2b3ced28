"""What the two APIs have in common."""

from collections.abc import Callable, Iterable, Mapping
from enum import Enum, IntEnum, auto
from itertools import cycle
from typing import Annotated, Any

import msgspec
from attrs import frozen

from goalkit.core.usage import Usage
from goalkit.intake.values import replace_surrogates
from goalkit.tools.reports import Json
from goalkit.verifiers.questions import Question

Count = Annotated[int, msgspec.Meta(ge=0)] | None


class ReplyFormat(IntEnum):
    """What the server is asked to enforce, from the most to the least."""

    SCHEMA = auto()
    JSON = auto()
    TEXT = auto()


class StopKind(Enum):
    FINISHED = auto()
    REFUSED = auto()
    CUT_OFF = auto()
    OTHER = auto()


@frozen
class RequestOptions:
    max_output_tokens: int | None
    extra_body: Mapping[str, Any]


@frozen
class Reply:
    """`stop_reason` is the API's own word for the ending.

    `error` is a failure reported in the body, which is the only way left to a gateway that has sent its HTTP 200.
    """

    text: str
    stop_kind: StopKind
    stop_reason: str | None
    usage: Usage
    error: str | None
    cache_write_tokens: Count = None


@frozen
class Api:
    """`method` is the path from a client to its call, and `formats` are those that the API has, the strictest first.

    `read` takes a response and the name of the model that was asked. It raises `msgspec.ValidationError` on a
    response of the wrong shape.
    """

    method: str
    formats: tuple[ReplyFormat, ...]
    arguments: Callable[[Question, ReplyFormat, RequestOptions], Json]
    read: Callable[[object, str], Reply]


class ReplyPart(msgspec.Struct):
    """One part of a reply's content. Thinking is a part too, of another type than text."""

    type: str
    text: str | None = None
    refusal: str | None = None


def text_of_parts(parts: Iterable[ReplyPart]) -> str:
    return "".join(part.text or "" for part in parts if part.type in ("text", "output_text"))


def messages_of(question: Question) -> list[Json]:
    return [{"role": role, "content": text} for role, text in zip(cycle(("user", "assistant")), question.messages)]


def error_text(error: object) -> str | None:
    """All of an error, since gateways put the upstream server's own words under keys of their choosing."""
    return replace_surrogates(str(error)) if error else None
