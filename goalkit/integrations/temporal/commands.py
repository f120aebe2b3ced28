"""Operations that commit an update's command once, however many attempts there are, and however they overlap."""

from collections.abc import Sequence
from typing import assert_never

from goalkit.core import events
from goalkit.core.budget import Budget
from goalkit.core.evidence import ProofKind, draft_words
from goalkit.core.limits import Limits
from goalkit.core.refusal import Refusal
from goalkit.errors import InputError
from goalkit.integrations.temporal.messages import Command, Verb
from goalkit.runtime.book import Book, error_for
from goalkit.runtime.requests import Operation
from goalkit.wire.stored import JOURNAL, Entry
from goalkit.wire.values import text_of

_JOURNAL_PAGE = 256


def obey(book: Book, command: Command) -> Operation[None]:
    """Apply the command, but before each call to the store, stop if the journal shows that it has landed.

    A commit holds only if nothing was committed since its read, which came before the check. So no twin can land
    between the two. `expect` cannot do this: a turn changes the version, and the user's words need not.
    """
    event = _event_of(command, book.limits)
    applying, answer = book.apply(event), None
    while True:
        try:
            request = applying.send(answer)
        except StopIteration as stop:
            # A twin that landed just now would be the cause of the refusal.
            if isinstance(stop.value, Refusal) and not (yield from _has_landed(book, event, command.after_entry)):
                raise error_for(stop.value) from None
            return
        if (yield from _has_landed(book, event, command.after_entry)):
            return
        answer = yield request


def _has_landed(book: Book, event: events.Event, after_entry: int) -> Operation[bool]:
    unread = range(after_entry + 1, (yield from book.read()).entries + 1)
    while unread:
        entries: Sequence[Entry] = yield book.store.read, (book.key, JOURNAL, unread[:_JOURNAL_PAGE])
        if any(entry.at == event.at and entry.input and type(entry.input.event) is type(event) for entry in entries):
            return True
        unread = unread[len(entries) :]
    return False


def _event_of(command: Command, limits: Limits) -> events.Event:
    at, text, budget, expect = command.at, command.arguments.text, command.arguments.budget, command.arguments.expect
    match command.verb:
        case Verb.PAUSE:
            return events.Pause(at, None if text is None else text_of(text, "text"), expect)
        case Verb.RESUME:
            try:
                return events.Resume(at, None if budget is None else Budget(**budget), expect)
            except TypeError:
                raise InputError("A budget's fields are tokens, turns and seconds.") from None
        case Verb.EDIT:
            return events.Edit(at, text_of(text, "text"), expect)
        case Verb.WAKE:
            return events.Wake(at, expect)
        case Verb.RECORD_USER:
            return events.Speak(at, draft_words(ProofKind.USER_INPUT, text_of(text, "text"), limits))
        case _:
            assert_never(command.verb)
