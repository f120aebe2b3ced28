"""A goal's stored form: its ledger, its records and its journal, as JSON.

Field names, class names (the tags of phases and events) and defaults are all part of the store's format,
because a field at its default is left out. The fixtures of each format version hold them in place.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import cattrs
import msgspec
from attrs import frozen
from cattrs.strategies import configure_tagged_union

from goalkit.core.catalog import CatalogEntry
from goalkit.core.events import Event
from goalkit.core.evidence import Draft, Record, searchable
from goalkit.core.goal import status_of
from goalkit.core.hot import hot
from goalkit.core.limits import Limits
from goalkit.core.state import Phase, State
from goalkit.core.transition import Note
from goalkit.errors import StoreError
from goalkit.wire.shelf import Log, Sheet

T = TypeVar("T")


@hot
@frozen
class Ledger:
    """The state, and how many journal entries led to it."""

    state: State = State()
    entries: int = 0


@hot
@frozen
class Input:
    """What `step` was given."""

    event: Event
    limits: Limits


@hot
@frozen
class Entry:
    """One note of a transition. Its first note also holds its input, so that it can be replayed."""

    at: float
    note: Note
    input: Input | None = None


@cache
def _converter() -> cattrs.Converter:
    """Built at first use, since a host on the memory store never needs it."""
    converter = cattrs.Converter(omit_if_default=True)
    converter.register_structure_hook(bool | str, lambda value, _: msgspec.convert(value, bool | str))
    # The catalog is most of a state, and is written at every commit: rows are half the size of objects.
    converter.register_unstructure_hook(
        CatalogEntry,
        lambda entry: (entry.ref, entry.provenance, entry.turn_id, entry.preview, entry.proof_kind),
    )
    converter.register_structure_hook(CatalogEntry, lambda row, _: CatalogEntry(*row))
    # A draft's text is in its record, so the journal keeps only what ties the two together.
    converter.register_unstructure_hook(
        Draft, lambda draft: {"proof_kind": draft.proof_kind, "fingerprint": draft.fingerprint}
    )
    configure_tagged_union(Phase, converter, tag_name="is")
    configure_tagged_union(Event, converter, tag_name="is")
    return converter


def _encode(value: Any) -> bytes:
    return msgspec.json.encode(_converter().unstructure(value))


def _decoder(kind: type[T]) -> Callable[[bytes], T]:
    def decode(data: bytes) -> T:
        try:
            return _converter().structure(msgspec.json.decode(data), kind)
        except (TypeError, ValueError, cattrs.BaseValidationError) as error:
            problem = "; ".join(cattrs.transform_error(error)) if isinstance(error, ExceptionGroup) else error
            message = f"A stored {kind.__name__.lower()} is damaged: {problem}"
            raise StoreError(message, code="store_damaged") from error

    return decode


def _status(ledger: Ledger) -> str | None:
    return status_of(ledger.state.pursuit).value if ledger.state.pursuit else None


LEDGER = Sheet("goal", _encode, _decoder(Ledger), _status)
RECORDS = Log("records", _encode, _decoder(Record), searchable)
JOURNAL = Log("journal", _encode, _decoder(Entry))
SHELVES = (LEDGER, RECORDS, JOURNAL)
