"""Importing an export of any version, which is read once through."""

import io
import logging
import uuid
from collections.abc import Iterator
from contextlib import closing
from typing import Any, BinaryIO, TextIO, TypeVar

import msgspec
from attrs import evolve

from goalkit.context.stored import CONTEXT, ContextHeader
from goalkit.conversations.contents import DOCUMENTS, Documents
from goalkit.conversations.export import END, EXPORT_FORMAT, Header, Line, require_binary
from goalkit.conversations.import_checks import ReferenceChecker
from goalkit.errors import ConflictError, InputError, StoreError
from goalkit.stores.base import FORMAT_VERSION, Store
from goalkit.stores.draft import ConversationDraft
from goalkit.stores.format.goal import GOAL, JOURNAL, PAST_GOALS, RECORDS, StoredGoal
from goalkit.stores.format.parts import Document, Log, Part
from goalkit.stores.format.upgrade import OLD_GOAL, OLD_JOURNAL, GoalUpgrade
from goalkit.stores.reading import key_of, store_of

log = logging.getLogger("goalkit")

T = TypeVar("T")

_HEADER_CHARS = 10_000
_LINE_CHARS = 1_000_000_000  # neither SQLite nor PostgreSQL holds a longer value
_SHOWN_CHARS = 40

_DOCUMENTS_BY_VERSION: dict[int, Documents] = {
    1: {
        OLD_GOAL: lambda goal: {RECORDS: goal.state.last_record, OLD_JOURNAL: goal.entries},
        CONTEXT: DOCUMENTS[CONTEXT],
    },
    2: DOCUMENTS,
    3: DOCUMENTS,
}


class ExportReader:
    """It raises `InputError`, naming the line, at the first thing that is wrong.

    Take the `documents`, and after each one the `items` of its logs.
    """

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._line_number = self._value_count = 0
        self._checker = ReferenceChecker()
        header = self._header()
        self.key, self._documents = header.key, _DOCUMENTS_BY_VERSION[header.version]

    def documents(self) -> Iterator[tuple[Document[Any], Any, dict[Log[Any], int]]]:
        """Each document, with its value and the lengths of its logs."""
        unseen = {document.name: document for document in self._documents}
        while (line := self._line()).part != END or not self._value_count:
            if line.part not in unseen:
                due = [*unseen, END] if self._value_count else [*unseen]
                raise self.error(f"expected {' or '.join(map(repr, due))}, but found {_named(line)}")
            document = unseen.pop(line.part)
            value = self._value(document, line)
            yield document, value, self._documents[document](value)
        if line.number != self._value_count:
            raise self.error(f"it counts {line.number} values, but {self._value_count} came before it")
        if self._next(_HEADER_CHARS):
            raise self.error("there is more after the end line, but a file holds one conversation")

    def items(self, log: Log[T], length: int) -> Iterator[T]:
        for number in range(1, length + 1):
            line = self._line()
            if (line.part, line.number) != (log.name, number):
                raise self.error(f"expected {log.name!r} number {number}, but found {_named(line)}")
            yield self._value(log, line)

    def error(self, problem: str) -> InputError:
        """The error for the line that was read last."""
        return InputError(f"Line {self._line_number} of the export: {problem.rstrip('.')}.", code="invalid_export")

    def _header(self) -> Header:
        text = self._next(_HEADER_CHARS)
        if not text:
            raise InputError("The export is empty.", code="invalid_export")
        header = self._parse(text, Header, "it is not the header of a goalkit export")
        if header.format != EXPORT_FORMAT or header.version < 1:
            raise self.error("it is not the header of a goalkit export")
        if header.version > FORMAT_VERSION:
            message = f"The export has version {header.version}, newer than {FORMAT_VERSION}. Upgrade goalkit."
            raise InputError(message, code="export_too_new")
        return header

    def _line(self) -> Line:
        if text := self._next(_LINE_CHARS):
            return self._parse(text, Line, "it is damaged or cut short")
        raise self.error("the file stops here with no end line, so it was cut short")

    def _next(self, most_chars: int) -> str:
        """The next line that is not blank, or as much of it as is allowed. At the end of the file, no text."""
        while text := self._text.readline(most_chars):
            self._line_number += 1
            if not text.isspace():
                break
        return text

    def _parse(self, text: str, kind: type[T], problem: str) -> T:
        try:
            return msgspec.json.decode(text, type=kind)
        except UnicodeError:
            raise self.error("it is not UTF-8 text. Unpack the file if it is packed, or save it as UTF-8") from None
        except (msgspec.DecodeError, RecursionError) as error:
            raise self.error(f"{problem} ({error}). An export has one JSON object on each line") from None

    def _value(self, part: Part[T], line: Line) -> T:
        if not line.value:
            raise self.error("its value is missing")
        try:
            value = part.decode(bytes(line.value))
        except StoreError as error:
            raise self.error(f"it is damaged: {error.__cause__}") from None
        if problem := self._checker.problem_in(value, line.number):
            raise self.error(problem)
        self._value_count += 1
        return value


def import_conversation(store: Store, file: BinaryIO, *, key: str | None = None) -> str:
    """Add the conversation in an export, under its own key or `key`, and return the key. It is all or nothing.

    An export of any earlier release is upgraded. A key that is in use raises `ConflictError`. A bad file raises a
    `ValueError` that names the line.
    """
    require_binary(file)
    # Bad bytes are let through here, so that the reader can say which line has them.
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape")
    try:
        reader = ExportReader(text)
        key = key_of(reader.key if key is None else key)
        with closing(ConversationDraft()) as draft:
            for document, value, lengths in reader.documents():
                if document is OLD_GOAL:
                    _upgrade_goal(reader, draft, value)
                else:
                    _copy_document(reader, draft, document, value, lengths)
            if not store_of(store).add(key, draft):
                message = f"The store already has a conversation {key!r}. Delete it first, or choose another key."
                raise ConflictError(message, code="key_taken")
    finally:
        text.detach()  # the file is the caller's to close
    log.info("%r: imported", key)
    return key


def _copy_document(
    reader: ExportReader, draft: ConversationDraft, document: Document[Any], value: object, lengths: dict[Log[Any], int]
) -> None:
    if isinstance(value, ContextHeader):  # a live Context must not take this for the one that it has cached
        value = evolve(value, identity=uuid.uuid4().hex)
    for part, length in lengths.items():
        draft.append(document, part, reader.items(part, length))
    draft.put(document, value)


def _upgrade_goal(reader: ExportReader, draft: ConversationDraft, old: StoredGoal) -> None:
    draft.append(GOAL, RECORDS, reader.items(RECORDS, old.state.last_record))
    upgrade = GoalUpgrade(reader.key, lambda number: draft.body(RECORDS, number))
    for number, old_entry in enumerate(reader.items(OLD_JOURNAL, old.entries), 1):
        entry, past_goal = upgrade.entry(number, old_entry)
        draft.append(GOAL, JOURNAL, [entry])
        if past_goal:
            draft.append(GOAL, PAST_GOALS, [past_goal])
    draft.put(GOAL, upgrade.goal(old))


def _named(line: Line) -> str:
    return repr(line.part[:_SHOWN_CHARS]) + ("" if line.number is None else f" number {line.number}")
