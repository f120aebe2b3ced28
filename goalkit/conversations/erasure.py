"""`redact_conversation`: rewriting every text that a conversation has stored, all or nothing.

Every string of every record is taken for a text, unless its field is named below. So a new field is covered by
default. A text that was cut from another may end in half a secret, which no function can know, so it is cut anew.
"""

import copy
import json
import logging
import re
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from typing import Any, TypeVar

from attrs import evolve, fields, has

from goalkit.context.intake import ContextIntake
from goalkit.context.stored import CHANGES, CONTEXT, MESSAGES, ContextHeader, StoredMessage
from goalkit.conversations.contents import DOCUMENTS, heads_of, items_of
from goalkit.core import RULES_VERSION, step
from goalkit.core.catalog import CatalogEntry, Claim, StoredCatalog, preview
from goalkit.core.events import Redacted
from goalkit.core.evidence import Draft, Record, draft, number_of
from goalkit.core.limits import Limits
from goalkit.core.text import cut_mark
from goalkit.core.transition import Cause, Note, Transition
from goalkit.errors import ConflictError, InputError, StoreError
from goalkit.intake.redaction import Redactor
from goalkit.providers.formats import format_of
from goalkit.runtime.following import JournalPosition
from goalkit.runtime.repository import appends_of
from goalkit.stores.base import MAX_RESERVATION_SECONDS, Store, random_stamp
from goalkit.stores.draft import ConversationDraft
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS, RECORDS, Attachment, StoredEntry, StoredGoal
from goalkit.stores.format.parts import Log
from goalkit.stores.reading import key_of, store_of
from goalkit.verifiers.extractive import extract_claim
from goalkit_ext import utf8_size

log = logging.getLogger("goalkit")

T = TypeVar("T")

# Ids, and the names that the host's code gave to its tools, criteria and models.
_NOT_TEXTS = re.compile(r"(\w+_)?(id|refs?|model)|started_in_turn|worker|takeover|holder|digest|tool|name|limits")
_DETAILS_OF_IDS = {Cause.EVIDENCE, Cause.USER_MESSAGE, Cause.STANDING_WORDS, Cause.TURN_STARTED, Cause.TURN_FINISHED}
_DETAILS_CUT_FROM_EVENTS = {Cause.CREATE, Cause.REPLACE, Cause.EDIT, Cause.PROPOSAL}
_CUT = re.compile(re.escape(cut_mark(0)).replace("0", r"\d+"))
_CHARS_DROPPED_AT_A_CUT = 200
_ATTEMPTS = 6


def redact_conversation(store: Store, key: str, function: Callable[[str], str]) -> None:
    """Put each stored text of a conversation through `function`, its context's too, and remove its folder of files.

    The goal goes on, and its journal says that it was redacted. If `function` raises, nothing changes.
    """
    store, key, ticket = store_of(store), key_of(key), random_stamp()
    if not callable(function):
        raise InputError(f"function must be a function from text to text, not a {type(function).__name__}.")
    for attempt in range(1, _ATTEMPTS + 1):
        began = time.monotonic()
        with closing(ConversationDraft()) as redacted:
            with store.snapshot(key) as snapshot:
                heads, eraser = heads_of(snapshot, key), _Eraser(snapshot, key, function, redacted)
                for document, head in heads.items():
                    redacted.put(document, eraser.document(head.value))
            if store.rewrite(key, {document: head.stamp for document, head in heads.items()}, redacted):
                store.folders.remove(key)
                log.info("%r: redacted", key)
                _clear_old_bytes(store, key)
                return
        # A worker committed meanwhile. Hold its next commit back for longer than that attempt took.
        seconds = min(2**attempt * (time.monotonic() - began + 0.05), MAX_RESERVATION_SECONDS)
        for document in heads if attempt < _ATTEMPTS else ():
            store.reserve(key, document, ticket, seconds)
    raise ConflictError(f"{key!r} changes faster than it can be redacted. Pause its goal, and try again.")


def _clear_old_bytes(store: Store, key: str) -> None:
    try:
        store.clear_old_bytes()
    except StoreError as error:
        message = f"{key!r} was redacted, but its old bytes may still be in the store's files. Call again. {error}"
        raise StoreError(message, code="erasure_incomplete") from error


class _Eraser:
    """It gives each document as it is to be, and puts that document's logs into the `redacted` draft."""

    def __init__(self, store: Store, key: str, function: Callable[[str], str], redacted: ConversationDraft) -> None:
        self._store, self._key, self._function, self._redacted = store, key, function, redacted
        self._redactor = Redactor(function)
        self._limits = Limits()  # those of the entry that was read last
        # Each copy of a text must become the same text, even if the function makes up a new name at each call.
        self._changed_texts: dict[str, str] = {}
        self._changed_records: dict[int, tuple[int, int]] = {}  # by number: the fingerprint before, and after
        self._fingerprints: dict[int, int] = {}  # those pairs, for the records of the entry that was read last

    def document(self, value: StoredGoal | ContextHeader | Attachment) -> object:
        if isinstance(value, StoredGoal):
            return self._goal(value)
        return self._context(value) if isinstance(value, ContextHeader) else self._attachment(value)

    def _goal(self, stored: StoredGoal) -> StoredGoal:
        lengths, position = DOCUMENTS[GOAL](stored), JournalPosition()
        self._redacted.append(GOAL, RECORDS, map(self._record, self._items(RECORDS, lengths)))
        entries = (self._entry(entry, position.advance(entry)) for entry in self._items(JOURNAL, lengths))
        self._redacted.append(GOAL, JOURNAL, entries)
        self._redacted.append(GOAL, PAST_GOALS, map(self._value, self._items(PAST_GOALS, lengths)))

        before, event = self._value(stored), Redacted(time.time())
        result = step(before.state, event, self._limits)
        assert isinstance(result, Transition)
        [(_, _, [entry])] = appends_of(before, event, self._limits, result)
        # The audit can replay nothing before this entry, so it is given the state to go on from.
        self._redacted.append(GOAL, JOURNAL, [evolve(entry, input=evolve(entry.input, state_before=before.state))])
        return StoredGoal(result.state, before.entries + 1, RULES_VERSION)

    def _context(self, header: ContextHeader) -> ContextHeader:
        lengths, intake = DOCUMENTS[CONTEXT](header), ContextIntake(format_of(header.format), self._function)

        def message(old: StoredMessage) -> StoredMessage:
            return evolve(intake.messages([json.loads(old.json)])[0], number=old.number)

        self._redacted.append(CONTEXT, MESSAGES, map(message, self._items(MESSAGES, lengths)))
        self._redacted.append(CONTEXT, CHANGES, map(self._value, self._items(CHANGES, lengths)))
        return evolve(header, identity=uuid.uuid4().hex)  # so that a live Context drops what it has cached

    def _attachment(self, attachment: Attachment) -> Attachment:
        try:
            value = json.loads(attachment.text)
        except ValueError:
            return self._value(attachment)
        redacted = self._redactor.json(value)
        return attachment if redacted == value else evolve(attachment, text=json.dumps(redacted))

    def _record(self, old: Record) -> Record:
        text = self._redactor.text
        arguments, agent = old.arguments and text(old.arguments), old.agent and text(old.agent)
        new = evolve(old, content=text(old.content), arguments=arguments, agent=agent)
        if new != old:
            self._changed_records[number_of(old.ref)] = _fingerprint(old), _fingerprint(new)
        return new

    def _entry(self, old: StoredEntry, record_numbers: Iterable[int]) -> StoredEntry:
        note = old.note
        if given := old.input:
            self._limits = given.limits
            self._fingerprints = dict(filter(None, map(self._changed_records.get, record_numbers)))
            given = self._value(given)
            if given.event != old.input.event and note.cause in _DETAILS_CUT_FROM_EVENTS:
                note = Note(note.cause, _widen_cut(note.detail))
            given = evolve(given, is_redacted=True)
        return evolve(old, note=note if note.cause in _DETAILS_OF_IDS else self._value(note), input=given)

    def _value(self, value: T) -> T:
        new: Any = value
        match value:
            case str() if type(value) is str and value:  # the members of an enum are strings too
                new = self._text(value)
            case tuple():
                new = getattr(value, "_make", tuple)(map(self._value, value))  # a named tuple keeps its class
            case Draft(fingerprint=fingerprint):
                new = evolve(value, fingerprint=self._fingerprints.get(fingerprint, fingerprint))
            case Claim(text=text, source_refs=[ref]) if number_of(ref) in self._changed_records and _CUT.search(text):
                new = evolve(value, text=extract_claim(self._redacted_record(ref), utf8_size(text), 1).text)
            case StoredCatalog():
                claims = self._value(value.claims)
                new = evolve(value, claims=claims, entries=tuple(self._listed(each, claims) for each in value.entries))
            case _ if has(type(value)):
                new = copy.copy(value)
                for field in fields(type(new)):
                    if not _NOT_TEXTS.fullmatch(field.name):
                        object.__setattr__(new, field.name, self._value(getattr(value, field.name)))
        redacted: T = new
        return redacted

    def _text(self, old: str) -> str:
        if old not in self._changed_texts and (new := self._redactor.text(old)) != old:
            self._changed_texts[old] = new
        return self._changed_texts.get(old, old)

    def _listed(self, entry: CatalogEntry, claims: Iterable[Claim]) -> CatalogEntry:
        text = next((claim.text for claim in claims if claim.ref == entry.ref), None)
        if text is None and number_of(entry.ref) in self._changed_records:
            text = self._redacted_record(entry.ref).content
        return entry if text is None else evolve(entry, preview=preview(text, self._limits))

    def _redacted_record(self, ref: str) -> Record:
        return RECORDS.decode(self._redacted.body(RECORDS, number_of(ref)) or b"")

    def _items(self, part: Log[T], lengths: dict[Log[Any], int]) -> Iterator[T]:
        return items_of(self._store, self._key, part, lengths[part])


def _fingerprint(record: Record) -> int:
    return draft(
        record.proof_kind, record.content, record.tool, record.arguments, record.failed, record.agent
    ).fingerprint


def _widen_cut(text: str) -> str:
    if cut := _CUT.search(text):
        return (
            text[: max(0, cut.start() - _CHARS_DROPPED_AT_A_CUT)] + cut[0] + text[cut.end() + _CHARS_DROPPED_AT_A_CUT :]
        )
    return text
