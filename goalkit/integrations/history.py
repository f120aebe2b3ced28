"""A framework's conversation, kept in a `Context`: what is stored, and what each request sends."""

import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from attrs import define, evolve

from goalkit.context.fitting import Summarise
from goalkit.context.operations import BaseContext, ContextOperations, operations_of
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.status import ContextStatus
from goalkit.context.summarisers import ModelSummariser
from goalkit.core.evidence import Record
from goalkit.core.usage import Usage
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError
from goalkit.integrations.transactions import Transactions
from goalkit.providers.formats import Format
from goalkit.providers.parts import as_text
from goalkit.providers.shapes import Json
from goalkit.providers.tags import with_tag
from goalkit.runtime.turn_operations import TurnOperations

T = TypeVar("T")

_REPLY_SHARE = 1 / 8  # of the window
_SHARE_AFTER_OVERFLOW = 3 / 4  # of the view that the provider refused
_SMALLEST_VIEW_TOKENS = 1000
# A larger count is no tokenizer's: it includes what the provider's own tools have read.
_LARGEST_CORRECTION = 4.0


@define
class History:
    """What outlasts a turn: the context, and what the provider has shown about how much fits."""

    context: ContextOperations
    summarise: Summarise | None
    most_tokens: int
    """It falls whenever the provider refuses a view."""
    correction: float = 1.0
    """How many tokens the provider counted in the latest request, for each that was estimated."""
    has_nudged: bool = False
    users_words: tuple[Record | str, ...] = ()
    """Those that the latest turn stored, from its prompt or later. If it failed, the next prompt quotes them again."""


def history_of(
    context: BaseContext | None,
    summarise: Summarise | None,
    *,
    formats: Sequence[Format] = ("openai-chat",),
    instead_of: Mapping[str, object],
) -> History | None:
    """`instead_of` holds the framework's own ways to pass a conversation, by their names."""
    if context is None:
        if summarise is not None:
            raise InputError("summarise folds a history. Pass history=Context(...) too.")
        return None
    for name, given in instead_of.items():
        if given:
            raise InputError(f"Pass history or {name}, not both. Add earlier messages with context.extend.")
    if not isinstance(context, BaseContext):
        raise InputError(f"history must be a Context or an AsyncContext, not {type(context).__name__}.")
    if summarise is not None and not callable(summarise):
        raise InputError(f"summarise must be a function of messages, not {type(summarise).__name__}.")
    if context.format not in formats:
        raise InputError(f"This framework needs a history whose format is {' or '.join(formats)}.")
    return History(operations_of(context), summarise, context.limits.window_tokens)


class TurnHistory:
    """The history as one turn reads and writes it. What it stores passes the runtime's `redact` too."""

    def __init__(self, history: History, turn: TurnOperations, charge: Callable[[Usage], None]) -> None:
        self._history, self._turn, summarise = history, turn, history.summarise
        self._summarise = summarise.reporting_to(charge) if isinstance(summarise, ModelSummariser) else summarise
        self._context = history.context.redacting(turn.intake.redactor.function)
        self._transactions = Transactions(turn, self._context)
        self.format, self.tools = self._context.format, self._context.tools
        self.blocks_checksum = 0
        """It changes whenever a fold does more to the view than append to it."""
        self._queued: list[Json] = []
        self._prompt_ref = ""
        # The estimates for the request that awaits its reply: of its view, and of all else in it.
        self._sent_tokens: int | None = None
        self._overhead_tokens = 0

    def begin(self) -> Operation[None]:
        """The prompt quotes the user's words, but a fold drops a prompt. So they are stored as messages too."""
        words, stored = tuple(self._turn.users_words), self._history.users_words
        new = [record.content for record in words if record not in stored and record.content not in stored]
        *_, self._prompt_ref = yield from self._add(map(_from_user, [*new, self._turn.prompt]))
        self._history.users_words = words

    def add_users_words(self, words: Sequence[str]) -> Operation[None]:
        yield from self._add(map(_from_user, words))
        self._history.users_words += tuple(words)

    def queue(self, messages: Iterable[Json]) -> None:
        """Have `messages` stored by the next `store_with`."""
        self._queued += messages

    def store_with(self, recording: Operation[T]) -> Operation[T]:
        """Run `recording`, and store the queued messages in the same transaction."""
        messages, self._queued = self._queued, []
        return self._transactions.together(recording, messages) if messages else recording

    def call(self, name: str, arguments: object) -> Operation[str]:
        return self._transactions.while_allowed(self._context.call(name, arguments))

    def view(self, overhead: object) -> Operation[list[Json]]:
        """The messages for the next request, folded to leave room for a reply and for `overhead`.

        That is whatever else the request holds, such as instructions and tools, as JSON data.
        """
        history, context = self._history, self._context
        limits = evolve(context.limits, window_tokens=max(1, int(context.limits.window_tokens / history.correction)))
        self._overhead_tokens = context.count_tokens(as_text(overhead))
        room = room_for_view(limits.window_tokens, self._overhead_tokens, history.most_tokens)
        status = yield from self._fit(room, limits)
        if status.nudge and not history.has_nudged:
            yield from self._add([_from_user(status.nudge)])
        history.has_nudged = bool(status.nudge)
        messages = yield from context.view(tokens=room)
        # A long turn has its prompt folded, and with it the objective. A reply can fold only once a message follows it.
        shows_prompt = any(_shows_ref(message, self._prompt_ref) for message in reversed(messages))
        if not shows_prompt or _has_oversized_reply(status, room):
            [self._prompt_ref] = yield from self._add([_from_user(self._turn.prompt)])
            status = yield from self._fit(room, limits)
            messages = yield from context.view(tokens=room)
        self._sent_tokens = min(status.tokens, room)
        self.blocks_checksum = zlib.crc32(repr(status.blocks).encode())
        return messages

    def replied(self, input_tokens: int) -> None:
        """Correct the estimate by the provider's count. Never downward: some servers count only what they keep."""
        sent, self._sent_tokens = self._sent_tokens, None
        if sent and input_tokens:
            ratio = input_tokens / (sent + self._overhead_tokens)
            self._history.correction = min(max(ratio, 1.0), _LARGEST_CORRECTION)

    def shrink(self) -> bool:
        """Make later views smaller, after a provider refused one as too long. Says whether to ask again."""
        refused, self._sent_tokens = self._sent_tokens, None
        if refused is None:  # the request was a sub-agent's
            return False
        most_tokens = int(refused * _SHARE_AFTER_OVERFLOW)
        if most_tokens < _SMALLEST_VIEW_TOKENS:  # something else is too long, such as the instructions
            return False
        self._history.most_tokens = most_tokens
        return True

    def _add(self, messages: Iterable[Json]) -> Operation[list[str]]:
        return self._transactions.while_allowed(self._context.extend(messages))

    def _fit(self, room: int, limits: ContextLimits) -> Operation[ContextStatus]:
        """The recent messages fold too if no cut of their results would do, since the request would fail for good."""
        status = yield from self._fold(room, limits)
        if _uncuttable_tokens(status) > room:
            status = yield from self._fold(room, evolve(limits, recent_messages=1))
        return status

    def _fold(self, room: int, limits: ContextLimits) -> Operation[ContextStatus]:
        status = yield from self._context.fit(self._summarise, room, limits)
        if status.tokens > room and self._summarise:  # the gate may have refused its summary
            status = yield from self._context.fit(None, room, limits)
        return status


def room_for_view(window_tokens: int, overhead_tokens: int, most_tokens: int) -> int:
    """At least a quarter of the window: tools that are loaded on demand are counted, though they are not sent."""
    free_tokens = int(window_tokens * (1 - _REPLY_SHARE)) - overhead_tokens
    return max(1, min(most_tokens, max(free_tokens, window_tokens // 4)))


def _from_user(text: str) -> Json:
    return {"role": "user", "content": text}


def _uncuttable_tokens(status: ContextStatus) -> int:
    """A view cuts only tools' results."""
    return status.tokens - status.tokens_by_kind["tool"]


def _has_oversized_reply(status: ContextStatus, room: int) -> bool:
    """Whether the model's own words and arguments are what keeps the view from fitting."""
    return 0 < _uncuttable_tokens(status) - room <= status.tokens_by_kind["assistant"]


def _shows_ref(message: Json, ref: str) -> bool:
    content = message.get("content")
    return message.get("role") == "user" and isinstance(content, str) and content.endswith(str(with_tag("", ref)))
