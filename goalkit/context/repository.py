"""Loads and commits one context, and caches its latest view."""

import uuid
from collections.abc import Callable, Sequence

from attrs import evolve, frozen

from goalkit.context.rules.blocks import BlockChange
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.spans import numbers_in
from goalkit.context.rules.step import Request, step
from goalkit.context.stored import CHANGES, CONTEXT, MESSAGES, ContextHeader, StoredMessage
from goalkit.context.views.rendering import Renderer
from goalkit.context.views.view import View
from goalkit.core.refusal import Refusal
from goalkit.drivers.requests import Operation
from goalkit.errors import ConflictError, InputError
from goalkit.stores import calls
from goalkit.stores.base import Head, Store
from goalkit.stores.reading import read_each


@frozen
class _CommittedView:
    """The view as of one commit."""

    head: Head[ContextHeader] | None
    view: View


class ContextRepository:
    def __init__(self, store: Store, key: str, renderer: Renderer) -> None:
        self.store, self.key, self.renderer = store, key, renderer
        # It is only ever replaced whole, so threads and tasks need no lock: at worst, one catches up again.
        self._cached = self._empty = _CommittedView(None, View(renderer))

    def view(self) -> Operation[View]:
        return (yield from self._latest()).view

    def append(self, messages: Sequence[StoredMessage], *, must_exist: bool) -> Operation[range]:
        """The numbers that the messages got. Only the header is read, so the cost does not grow with the context."""
        race = None
        while True:
            head = yield from self._load(None)
            if head is None and must_exist:
                message = f"The conversation {self.key!r} was deleted. To begin it again, make a new Context."
                raise ConflictError(message, code="deleted")
            header = head.value if head else ContextHeader(uuid.uuid4().hex, self.renderer.format)
            first = header.message_count + 1
            numbered = [evolve(each, number=number) for number, each in enumerate(messages, first)]
            after, appends = evolve(header, message_count=numbered[-1].number), [(MESSAGES, first, numbered)]
            if (yield from calls.commit(self.store, self.key, CONTEXT, head, after, appends, race)):
                return range(first, after.message_count + 1)
            race = yield from calls.after_lost_race(self.store, self.key, CONTEXT, race)

    def apply(
        self, requests_for: Callable[[View], Sequence[Request | Refusal]], limits: ContextLimits
    ) -> Operation[tuple[list[BlockChange | Refusal], View]]:
        """Judge each request after those before it, and store the changes. Returns the outcomes and the new view.

        If someone else commits first, the requests are asked for and judged again.
        """
        race = None
        while True:
            base = yield from self._latest()
            view, outcomes = base.view, []
            for each in requests_for(view):
                outcome = each if isinstance(each, Refusal) else step(view.layout(), each, limits, view.renderer.count)
                view = view.changed([outcome]) if isinstance(outcome, BlockChange) else view
                outcomes.append(outcome)
            changes = [outcome for outcome in outcomes if isinstance(outcome, BlockChange)]
            if not changes or base.head is None:
                return outcomes, view
            count = base.head.value.change_count
            after, appends = evolve(base.head.value, change_count=count + len(changes)), [(CHANGES, count + 1, changes)]
            if head := (yield from calls.commit(self.store, self.key, CONTEXT, base.head, after, appends, race)):
                self._cached = _CommittedView(head, view)
                return outcomes, view
            race = yield from calls.after_lost_race(self.store, self.key, CONTEXT, race)

    def _latest(self) -> Operation[_CommittedView]:
        snapshot = self._cached
        head = yield from self._load(snapshot.head)
        while head is not snapshot.head:
            snapshot = yield from self._advanced(snapshot, head)
            # If the conversation was begun again meanwhile, what was just read may be a mix of the two.
            head = yield from self._load(head)
            if _continues(head, snapshot.head):
                break
        self._cached = snapshot
        return snapshot

    def _load(self, known: Head[ContextHeader] | None) -> Operation[Head[ContextHeader] | None]:
        head = yield from calls.load(self.store, self.key, CONTEXT, known)
        if head and head.value.format != self.renderer.format:
            message = f"The context {self.key!r} holds {head.value.format} messages: open it with that format."
            raise InputError(message, code="wrong_format")
        return head

    def _advanced(self, snapshot: _CommittedView, head: Head[ContextHeader] | None) -> Operation[_CommittedView]:
        if head is None:
            return self._empty
        base = snapshot if _continues(head, snapshot.head) else self._empty
        unread = range(base.head.value.change_count + 1 if base.head else 1, head.value.change_count + 1)
        view = base.view.changed((yield from read_each(self.store, self.key, CHANGES, unread, lambda it: it)))
        numbers = numbers_in(view.lacking(head.value.message_count))
        stored = yield from read_each(self.store, self.key, MESSAGES, numbers, lambda it: it)
        return _CommittedView(head, view.extended(stored))


def _continues(later: Head[ContextHeader] | None, earlier: Head[ContextHeader] | None) -> bool:
    """False if the conversation was deleted in between, or the store was restored from a copy."""
    if later is None or earlier is None:
        return False
    new, old = later.value, earlier.value
    has_grown = new.message_count >= old.message_count and new.change_count >= old.change_count
    return new.identity == old.identity and has_grown
