"""A conversation as JSON Lines: a header; each document, followed by its logs in order; and an end line.

    {"format":"goalkit-export","version":3,"key":"chat-42"}
    {"part":"goal","value":{…}}
    {"part":"records","number":1,"value":{…}}
    {"part":"end","number":2}

A value is in its stored form. A document counts its logs, and the end line counts the values, so no line can go
missing unnoticed.
"""

import io
import re
from typing import BinaryIO, TypeVar

import msgspec

from goalkit.conversations.contents import DOCUMENTS, heads_of, items_of
from goalkit.errors import InputError
from goalkit.stores.base import FORMAT_VERSION, Store
from goalkit.stores.format.parts import Part
from goalkit.stores.reading import key_of, store_of

T = TypeVar("T")

EXPORT_FORMAT = "goalkit-export"
END = "end"

# JSON allows these unescaped, but editors take some of them for line ends, and terminals obey the others.
_CONTROLS = re.compile("[\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Header(msgspec.Struct):
    format: str
    version: int
    key: str = ""


class Line(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    part: str
    number: int | None = None
    value: msgspec.Raw = msgspec.Raw()


def export_conversation(store: Store, key: str, file: BinaryIO) -> None:
    """Write a conversation, as it is at one moment, to a binary file as JSON Lines. Its workers may carry on."""
    key = key_of(key)
    require_binary(file)
    with store_of(store).snapshot(key) as snapshot:
        heads, value_count = heads_of(snapshot, key), 0
        file.write(_encode(Header(EXPORT_FORMAT, FORMAT_VERSION, key)))
        for document, head in heads.items():
            lengths = DOCUMENTS[document](head.value)
            file.write(_value_line(document, None, head.value))
            for log, length in lengths.items():
                for number, item in enumerate(items_of(snapshot, key, log, length), 1):
                    file.write(_value_line(log, number, item))
            value_count += 1 + sum(lengths.values())
        file.write(_encode(Line(END, value_count)))


def require_binary(file: object) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
        raise InputError(f'file must be open in binary mode, as by open(path, "rb"), not be a {type(file).__name__}.')


def _value_line(part: Part[T], number: int | None, value: T) -> bytes:
    return _encode(Line(part.name, number, msgspec.Raw(part.encode(value))))


def _encode(line: Header | Line) -> bytes:
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", msgspec.json.encode(line).decode()).encode() + b"\n"
