"""Reading and searching a log, page by page, for goals and contexts alike."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from goalkit.core.search import Match, match
from goalkit.core.text import is_blank
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError
from goalkit.intake.values import text_of
from goalkit.stores import calls
from goalkit.stores.base import Store
from goalkit.stores.format.parts import Log
from goalkit_ext import utf8_size

T = TypeVar("T")
U = TypeVar("U")

_KEY_BYTES = 512
_PAGE_ITEMS = 1000


def store_of(value: object) -> Store:
    if not isinstance(value, Store):
        raise InputError(f"store must come from open_store, not be a {type(value).__name__}.")
    return value


def key_of(value: object) -> str:
    """A conversation's key, if every store can index it."""
    key = text_of(value, "key")
    if is_blank(key) or "\0" in key or utf8_size(key) > _KEY_BYTES:
        raise InputError(f"A key is not blank, holds no NUL, and is at most {_KEY_BYTES} bytes.")
    return key


def key_part(value: object, name: str) -> str:
    """A prefix of keys, or a key to list after."""
    if "\0" in (text := text_of(value, name)):
        raise InputError(f"{name} holds a NUL, which no key does.")
    return text


def read_each(
    store: Store, key: str, log: Log[T], numbers: Sequence[int], keep: Callable[[T], U]
) -> Operation[list[U]]:
    """What `keep` makes of each item. Only one page of the items themselves is in memory at a time."""
    kept: list[U] = []
    while unread := numbers[len(kept) : len(kept) + _PAGE_ITEMS]:
        kept += map(keep, (yield from calls.read(store, key, log, unread)))
    return kept


def find_matches(
    store: Store, key: str, log: Log[T], numbers: range, needle: str, *, most: int, snippet_bytes: int
) -> Operation[dict[int, Match]]:
    """The newest `most` items among `numbers` that hold `needle`, by number, ready for `rank`."""
    assert log.text is not None
    text = log.text
    found = yield from calls.find(store, key, log, numbers, needle, most)
    matches = yield from read_each(store, key, log, found, lambda item: match(text(item), needle, snippet_bytes))
    return {number: hit for number, hit in zip(found, matches, strict=True) if hit}
