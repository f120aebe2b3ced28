"""Asks a model through a client of either SDK, reads the reply strictly, and asks once more if it is unusable.

Neither SDK is imported: the host has made the client. That client retries failures of the transport.
"""

import inspect
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from goalkit.core.text import clip, is_blank
from goalkit.core.usage import Usage
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import GoalkitError, InputError
from goalkit.intake.redaction import redact_before_cut
from goalkit.intake.values import cause_of, replace_surrogates, text_of
from goalkit.providers.errors import ErrorKind, ProviderFailure, read_error, read_exception
from goalkit.providers.prices import priced
from goalkit.secrets import secret_hider
from goalkit.tools.reports import Json
from goalkit.verifiers.apis.chat_completions import CHAT_COMPLETIONS
from goalkit.verifiers.apis.common import Api, Reply, ReplyFormat, RequestOptions, StopKind
from goalkit.verifiers.apis.messages import MESSAGES
from goalkit.verifiers.questions import BadReply, Question, asked_again, with_schema_in_words
from goalkit.verifiers.sync_or_async import Callee
from goalkit.verifiers.warning_signs import was_cut

T = TypeVar("T")

_QUOTED_BYTES = 1_000
_ABOUT_FORMAT = re.compile(
    r"schema|grammar|response[ _]?format|json[ _]?(object|mode)|output[ _]?(config|format)|structured[ _-]output"
    r"|guided[ _](json|decoding)|tool[ _]?choice",  # some gateways enforce a schema by forcing a call of a tool
    re.I,
)
# A server that cannot do what was asked answers with one of these, or with an error in the body of a 200.
_UNSUPPORTED_STATUSES = (400, 404, 422, 500, 501)


class ModelError(GoalkitError):
    """The request failed, or did not reach the model whole."""

    code = "model_failed"


class GatewayError(ProviderFailure):
    """The body of a successful response holds an error."""


class NoAnswer(ProviderFailure):
    """The model replied, but not with an answer."""


class Model:
    """A host's client, and the settings of each request.

    `reply_format` is the strictest format that the server has not refused.
    """

    def __init__(
        self,
        client: object,
        name: str,
        timeout_seconds: float | None,
        max_output_tokens: int | None,
        extra_body: Mapping[str, Any] | None,
    ) -> None:
        self._api, self._create = _api_of(client)
        self.name = text_of(name, "model")
        if is_blank(name):
            raise InputError("model is blank: give the model's name.")
        if timeout_seconds is not None and not timeout_seconds > 0:
            raise InputError(f"timeout_seconds must be more than 0, or None, not {timeout_seconds!r}.")
        if max_output_tokens is not None and (type(max_output_tokens) is not int or max_output_tokens < 1):
            raise InputError(f"max_output_tokens must be a whole number above 0, or None, not {max_output_tokens!r}.")
        self._timeout_seconds = timeout_seconds
        self._options = RequestOptions(max_output_tokens, dict(extra_body or {}))
        self.reply_format = ReplyFormat.SCHEMA
        # The SDKs wrap `create` in a plain function, also where it is async. `post` they leave bare.
        is_async = inspect.iscoroutinefunction(getattr(client, "post", self._create))
        self.send: Callee = self._send_async if is_async else self._send

    def ask(self, question: Question, parse: Callable[[str], T], spend: Callable[[Usage], None]) -> Operation[T]:
        """The parsed answer. `spend` is given the usage of every reply, usable or not."""
        reply = yield from self._whole_reply(question, spend)
        try:
            return _answer(reply, parse)
        except BadReply as bad:
            question = asked_again(question, reply.text, str(bad))
        reply = yield from self._whole_reply(question, spend)
        try:
            return _answer(reply, parse)
        except BadReply as bad:
            raise NoAnswer(f"{self.name} gave an unusable reply twice. {bad} It was: {_quoted(reply.text)}") from bad

    def _whole_reply(self, question: Question, spend: Callable[[Usage], None]) -> Operation[Reply]:
        """A reply that the model wrote to its end, after it was shown all of the question."""
        reply = yield from self._reply_in_any_format(question, spend)
        if was_cut((question.instructions, *question.messages), reply.usage.input_tokens):
            raise ModelError(
                f"The server counted only {reply.usage.input_tokens} tokens in {len(question.messages[0].encode())} "
                f"bytes of data, so it cut the request before {self.name} read it. Give the model a larger context "
                f"window (OLLAMA_CONTEXT_LENGTH for Ollama), or lower {question.size_setting}."
            )
        if reply.stop_kind is StopKind.REFUSED:
            raise NoAnswer(f"{self.name} refused to answer ({reply.stop_reason}): {_quoted(reply.text)}")
        if reply.stop_kind is StopKind.CUT_OFF:
            raise NoAnswer(
                f"The reply of {self.name} was cut off ({reply.stop_reason}). Raise max_output_tokens or, if the "
                f"model's context window is full, lower {question.size_setting}."
            )
        return reply

    def _reply_in_any_format(self, question: Question, spend: Callable[[Usage], None]) -> Operation[Reply]:
        """Ask in the strictest format, and step down for as long as the server refuses the format."""
        formats = [each for each in self._api.formats if each >= self.reply_format]
        while True:
            reply_format = formats.pop(0)
            asked = question if reply_format is ReplyFormat.SCHEMA else with_schema_in_words(question)
            try:
                response = yield Call(self.send, self._api.arguments(asked, reply_format, self._options))
            except Exception as error:
                failure = error
            else:
                reply = self._read(response)
                spend(priced(reply.usage, reply.cache_write_tokens))
                if reply.error is None:
                    # Only a success shows that the format was what the server objected to.
                    self.reply_format = reply_format
                    return reply
                failure = GatewayError(reply.error, read_error(reply.error))
            if type(failure).__name__ == "APITimeoutError" and self._timeout_seconds:
                raise ModelError(  # it is no outage: a judge that is too slow would be billed for each new try
                    f"{self.name} timed out after {self._timeout_seconds:g} s. Raise timeout_seconds "
                    f"(--judge-timeout), or lower {question.size_setting}."
                ) from None
            if not (formats and _refuses_format(failure)):
                raise ModelError(self._explained(failure, question)) from failure

    def _explained(self, error: Exception, question: Question) -> str:
        """Why a request failed, in words that name what to change."""
        cause, class_name = _shortened(cause_of(error)), type(error).__name__
        if class_name == "APIConnectionError" and (request := getattr(error, "request", None)):
            return f"{self.name} could not be reached at {request.url.netloc.decode()}: {error.__cause__ or error}"
        if getattr(error, "status_code", None) == 404:
            return (
                f"{self.name} was not found. Check the model's name and the base URL, which ends in /v1 for the "
                f"openai SDK but not for the anthropic SDK. {cause}"
            )
        if read_exception(error).kind is ErrorKind.TOO_LONG:
            return (
                f"The request, with {len(question.messages[0].encode())} bytes of data, is too long for {self.name}. "
                f"Lower {question.size_setting}, or use a larger context window. {cause}"
            )
        return f"The request to {self.name} failed. {cause}"

    def _read(self, response: object) -> Reply:
        try:
            return self._api.read(response, self.name)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise ModelError(
                f"The server's response is not a model's reply ({error}). Check the base URL. "
                f"It was: {_quoted(str(response))}"
            ) from error

    def _send(self, arguments: Json) -> Any:
        return self._create(model=self.name, timeout=self._timeout_seconds, **arguments)

    async def _send_async(self, arguments: Json) -> object:
        return await self._send(arguments)


def _api_of(client: object) -> tuple[Api, Callable[..., Any]]:
    for api in (CHAT_COMPLETIONS, MESSAGES):
        with suppress(AttributeError):
            if not isinstance(client, type):
                return api, attrgetter(api.method)(client)
    raise InputError(
        "client must be a client of the openai or the anthropic SDK, such as openai.OpenAI(), "
        f"not {type(client).__name__}."
    )


def _answer(reply: Reply, parse: Callable[[str], T]) -> T:
    if reply.stop_kind is not StopKind.FINISHED:
        raise BadReply(f"It did not end as an answer does: its stop reason is {reply.stop_reason!r}.")
    return parse(reply.text)


def _refuses_format(error: Exception) -> bool:
    """Whether the server objects to the format in which the reply was asked for."""
    is_unsupported = isinstance(error, GatewayError) or getattr(error, "status_code", None) in _UNSUPPORTED_STATUSES
    is_too_long = read_exception(error).kind is ErrorKind.TOO_LONG
    return is_unsupported and bool(_ABOUT_FORMAT.search(_shortened(cause_of(error)))) and not is_too_long


def _quoted(text: str) -> str:
    return repr(_shortened(replace_surrogates(text)))


def _shortened(text: str) -> str:
    """A server may quote the key back, and a secret that is cut in two would no longer be found."""
    return clip(redact_before_cut(secret_hider()(text)), _QUOTED_BYTES)
