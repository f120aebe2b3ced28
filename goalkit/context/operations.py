"""What a context does, written once, for `Context`, `AsyncContext` and the adapters."""

import json
from collections.abc import Iterable
from functools import partial

from goalkit.context.fitting import Fitter, Summarise
from goalkit.context.intake import ContextIntake
from goalkit.context.reading import decompress, search
from goalkit.context.replies import results_reply
from goalkit.context.repository import ContextRepository
from goalkit.context.rules.gate import CountTokens
from goalkit.context.rules.ids import message_ref
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.spans import numbers_in
from goalkit.context.rules.status import ContextStatus, status_of
from goalkit.context.rules.step import find_block
from goalkit.context.stored import MESSAGES
from goalkit.context.summarisers.extractive import extractive_summary
from goalkit.context.tools import Read, Write, decode_call, tools_for
from goalkit.context.views.joining import alternating
from goalkit.context.views.rendering import Renderer
from goalkit.context.views.view import View
from goalkit.core.refusal import Refusal
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError
from goalkit.intake.redaction import Redact
from goalkit.intake.values import count_of, instance_of
from goalkit.providers.formats import Format, format_of
from goalkit.providers.shapes import Json
from goalkit.stores.base import Store
from goalkit.stores.reading import key_of, read_each, store_of
from goalkit.tools.arguments import refuse
from goalkit.tools.spec import ToolSpec
from goalkit_ext import kernels


class ContextOperations:
    """Once it has seen its conversation, it refuses to make that again after a delete."""

    def __init__(self, repository: ContextRepository, limits: ContextLimits, redact: Redact | None) -> None:
        self.store, self.key, self.limits = repository.store, repository.key, limits
        self.format, self.count_tokens = repository.renderer.format, repository.renderer.count
        self.tools = tools_for(limits)
        self._repository, self._redact, self._intake = repository, redact, ContextIntake(self.format, redact)
        self._has_seen_messages = False

    def redacting(self, redact: Redact | None) -> "ContextOperations":
        """The same context, with `redact` applied on top of its own function. It has yet to see its conversation."""
        own = self._redact
        if own is None or redact is None or own == redact:
            return ContextOperations(self._repository, self.limits, own or redact)
        return ContextOperations(self._repository, self.limits, lambda text: redact(own(text)))

    def extend(self, messages: Iterable[object]) -> Operation[list[str]]:
        if not (taken := self._intake.messages(messages)):
            return []
        numbers = yield from self._repository.append(taken, must_exist=self._has_seen_messages)
        self._has_seen_messages = True
        return [*map(message_ref, numbers)]

    def view(self, tags: bool = True, alternate: bool = False, tokens: int | None = None) -> Operation[list[Json]]:
        view = yield from self._latest()
        messages = view.messages(tags=tags) if tokens is None else view.messages_within(_room(tokens), tags=tags)
        return alternating(messages, self.format) if alternate else messages

    def status(self) -> Operation[ContextStatus]:
        return status_of((yield from self._latest()).layout(), self.limits)

    def fit(
        self, summarise: Summarise | None, tokens: int | None, limits: ContextLimits | None = None
    ) -> Operation[ContextStatus]:
        limits = limits or self.limits
        if summarise is None:
            summarise = partial(extractive_summary, limits=limits)
        elif not callable(summarise):
            raise InputError(f"summarise must be a function of messages, not {type(summarise).__name__}.")
        fitter = Fitter(self._repository, limits, summarise, self._intake)
        view = yield from fitter.fit(limits.window_tokens if tokens is None else _room(tokens))
        return status_of(view.layout(), limits)

    def originals(self, block_id: object) -> Operation[list[Json]]:
        folds = (yield from self._latest()).folds
        block = find_block(folds, block_id)
        if isinstance(block, Refusal):
            raise InputError(block.message, code=block.code)
        numbers = numbers_in(folds.spans_of(block))
        return (yield from read_each(self.store, self.key, MESSAGES, numbers, lambda it: json.loads(it.json)))

    def call(self, name: object, arguments: object) -> Operation[str]:
        asked = decode_call(name, arguments, self.limits)
        if isinstance(asked, Refusal):
            return refuse(asked)
        if isinstance(asked, Write):
            requests = [*map(self._intake.request, asked.items)]
            outcomes, view = yield from self._repository.apply(lambda _: requests, self.limits)
            return results_reply(requests, outcomes, view.folds)
        view = yield from self._latest()
        if isinstance(asked, Read):
            return (yield from decompress(self.store, self.key, view, asked))
        return (yield from search(self.store, self.key, view, asked))

    def _latest(self) -> Operation[View]:
        view = yield from self._repository.view()
        self._has_seen_messages |= view.message_count > 0
        return view


class BaseContext:
    """What `Context` and `AsyncContext` share."""

    def __init__(
        self,
        store: Store,
        key: str,
        *,
        format: Format = "openai-chat",
        limits: ContextLimits = ContextLimits(),  # noqa: B008  # it is immutable
        count_tokens: CountTokens | None = None,
        redact: Redact | None = None,
    ) -> None:
        store, limits = store_of(store), instance_of(limits, ContextLimits, "limits")
        if count_tokens is not None and not callable(count_tokens):
            raise InputError(f"count_tokens must be a function of a text, not {type(count_tokens).__name__}.")
        count = kernels.count_tokens if count_tokens is None else _checked(count_tokens)
        renderer = Renderer(format_of(format), count, limits.window_tokens)
        self._operations = ContextOperations(ContextRepository(store, key_of(key), renderer), limits, redact)

    @property
    def format(self) -> Format:
        """The format of the messages that it takes and gives."""
        return self._operations.format

    @property
    def limits(self) -> ContextLimits:
        return self._operations.limits

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools to offer the model. Pass their calls to `call`."""
        return self._operations.tools


def operations_of(context: BaseContext) -> ContextOperations:
    """What an adapter drives, whether the host gave it a `Context` or an `AsyncContext`."""
    if not isinstance(context, BaseContext):
        raise InputError(f"history must be a Context or an AsyncContext, not {type(context).__name__}.")
    return context._operations


def _checked(count_tokens: CountTokens) -> CountTokens:
    return lambda text: count_of(count_tokens(text), "What count_tokens returns")


def _room(tokens: object) -> int:
    if room_tokens := count_of(tokens, "tokens"):
        return room_tokens
    raise InputError("tokens must be 1 or more.")
