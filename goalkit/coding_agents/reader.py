"""What the readers share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any, ClassVar, TypeAlias

from attrs import define, field, frozen

from goalkit.coding_agents.events import Injected, Skipped, Spent, StreamEvent
from goalkit.core.observations import UserSaid
from goalkit.core.usage import Usage

Json: TypeAlias = dict[str, Any]

_KIND_CHARS = 60
_MOST_TOKENS = 10**12
_MOST_DOLLARS = 10**9
_MEDIA_TYPES = ("image", "input_image", "audio", "document", "resource", "resource_link")


@define
class Reader(ABC):
    """Reads the lines of one stream or file, in order.

    Programs repeat themselves, so a reader remembers what it has reported. Its fields are plain data, from which
    another process can read on. `subagent` is set in a file that a sub-agent saved, and `model` by a program that names
    its model apart from the tokens.
    """

    format: ClassVar[str]
    # The tools whose results are a model's words, such as a sub-agent's report or a to-do list.
    prose_tools: ClassVar[frozenset[str]]

    reported: dict[str, list[int]] = field(factory=dict)
    subagent: str | None = None
    model: str | None = None

    @staticmethod
    @abstractmethod
    def recognises(line: Json) -> bool:
        """Whether no other format has a line like this one."""

    @abstractmethod
    def read(self, line: Json) -> Iterator[StreamEvent]:
        """What the line tells. A line of any shape is accepted."""

    def finish(self) -> Iterator[StreamEvent]:
        """What was held back in case the next line went on with it."""
        yield from ()

    def _is_new(self, key: str) -> bool:
        is_new = key not in self.reported
        self.reported.setdefault(key, [])
        return is_new

    def _spent(self, reply: object, usage: Usage) -> Iterator[Spent]:
        """What `usage` adds to the figures that the same reply gave before."""
        before = Usage(*self.reported.pop(key := f"usage {reply}", ())[:3]) if reply else Usage()
        if (more := excess(usage, before)).total_tokens:
            yield Spent(more)
        if reply:
            now = before + more
            self.reported[key] = [now.input_tokens, now.cached_tokens, now.output_tokens]


def excess(usage: Usage, counted: Usage) -> Usage:
    """The part of `usage` that goes beyond `counted`."""
    input_tokens = max(0, usage.input_tokens - counted.input_tokens)
    cached_tokens = min(input_tokens, max(0, usage.cached_tokens - counted.cached_tokens))
    return Usage(input_tokens, cached_tokens, max(0, usage.output_tokens - counted.output_tokens), usage.model)


def usage_in(
    figures: object, inputs: Iterable[str], cached: str, outputs: Iterable[str], model: object = None
) -> Usage:
    """The sums of the named fields. A field that is not a count of tokens is taken for 0."""
    fields = object_at(figures)

    def add_up(names: Iterable[str]) -> int:
        return sum(count for name in names if type(count := fields.get(name)) is int and 0 < count < _MOST_TOKENS)

    input_tokens = add_up(inputs)
    return Usage(input_tokens, min(add_up([cached]), input_tokens), add_up(outputs), string(model) or None)


def object_at(value: object, *path: str) -> Json:
    """The object that `path` leads to, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def objects_in(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def integer(value: object) -> int | None:
    return value if type(value) is int else None


def dollars(value: object) -> float:
    """A cost, or 0 if `value` is none."""
    return float(value) if isinstance(value, int | float) and 0 < value < _MOST_DOLLARS else 0.0


def json_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def content_text(content: object) -> str:
    """A string, or a list of content parts, as text. A part of an unknown type is kept as JSON."""
    match content:
        case None:
            return ""
        case list():
            return "\n".join(map(content_text, content))
        case {"text": str(text)}:
            return text
        case {"type": str(kind)} if kind in _MEDIA_TYPES:
            return "[image]" if "image" in kind else "[file]"
        case {"inlineData": _} | {"fileData": _}:
            return "[file]"
    return json_text(content)


def with_exit_code(output: str, code: int | None) -> str:
    return f"{output.rstrip()}\nExit code: {code}".lstrip("\n") if code else output


def skipped(noun: str, kind: object, known: Container[str] = ()) -> Skipped:
    if not isinstance(kind, str):
        return Skipped(f"{noun} with no type", known=False)
    return Skipped(f"{noun} of type {kind[:_KIND_CHARS]}", known=kind in known)


@frozen(slots=False)
class Injections:
    """Patterns of the text that a program puts under the user's role.

    `elements` are the names of XML elements. One counts only at the start of a line, so that the user may mention it.
    `openings` match from the start of a part of the message.
    """

    elements: tuple[str, ...]
    openings: tuple[str, ...] = ()

    def __add__(self, other: "Injections") -> "Injections":
        return Injections(self.elements + other.elements, self.openings + other.openings)

    @cached_property
    def element(self) -> re.Pattern[str]:
        return re.compile(rf"^[ \t]*<({'|'.join(self.elements)})[ >]", re.MULTILINE)

    @cached_property
    def opening(self) -> re.Pattern[str]:
        return re.compile(rf"\s*(?:{'|'.join(self.openings) or '(?!)'})", re.DOTALL)


def user_words(texts: Iterable[str], injections: Injections) -> Iterator[StreamEvent]:
    """The user's words in the parts of one message, apart from what the program put around them."""
    own = []
    for text in texts:
        kept, at = [], 0
        if opening := injections.opening.match(text):
            at = opening.end()
            yield Injected(opening[0])
        while element := injections.element.search(text, at):
            end = text.find(closing := f"</{element[1]}>", element.end())
            if end < 0:
                break
            kept.append(text[at : element.start()])
            at = end + len(closing)
            yield Injected(text[element.start() : at])
        own.append("".join([*kept, text[at:]]).strip())
    if any(own):
        yield UserSaid("\n".join(filter(None, own)))
