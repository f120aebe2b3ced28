"""Anthropic's Messages."""

from collections.abc import Mapping
from typing import Any

import msgspec

from goalkit.core.usage import Usage
from goalkit.intake.values import replace_surrogates
from goalkit.tools.reports import Json
from goalkit.verifiers.apis.common import (
    Api,
    Count,
    Reply,
    ReplyFormat,
    ReplyPart,
    RequestOptions,
    StopKind,
    error_text,
    messages_of,
    text_of_parts,
)
from goalkit.verifiers.questions import Question

# This API demands a cap. This one has room for some thinking and a whole checkpoint.
_DEFAULT_OUTPUT_TOKENS = 16_000

_STOP_KINDS: Mapping[str | None, StopKind] = {
    "end_turn": StopKind.FINISHED,
    "refusal": StopKind.REFUSED,
    "max_tokens": StopKind.CUT_OFF,
    "model_context_window_exceeded": StopKind.CUT_OFF,
}


class _Usage(msgspec.Struct):
    """Here `input_tokens` leaves out what was read from the cache or written to it."""

    input_tokens: Count = None
    cache_read_input_tokens: Count = None
    cache_creation_input_tokens: Count = None
    output_tokens: Count = None


class _Message(msgspec.Struct):
    content: list[ReplyPart] | None = None
    model: str | None = None
    stop_reason: str | None = None
    usage: _Usage | None = None
    error: Any = None


def _arguments(question: Question, reply_format: ReplyFormat, options: RequestOptions) -> Json:
    # The SDK lets each key of extra_body replace ours whole, and a host sets `effort` beside our `format`.
    extra_body = dict(options.extra_body)
    output_config = extra_body.pop("output_config", {})
    if reply_format is ReplyFormat.SCHEMA:
        output_config = {"format": {"type": "json_schema", "schema": question.schema}, **output_config}
    return {
        "system": question.instructions,
        "messages": messages_of(question),
        "extra_body": extra_body,
        "max_tokens": options.max_output_tokens or _DEFAULT_OUTPUT_TOKENS,
        **({"output_config": output_config} if output_config else {}),
    }


def _read(response: object, model: str) -> Reply:
    message = msgspec.convert(response, _Message, from_attributes=True)
    if message.content is None and not message.error:
        raise msgspec.ValidationError("It has no `content`")
    return Reply(
        text=replace_surrogates(text_of_parts(message.content or ())),
        stop_kind=_STOP_KINDS.get(message.stop_reason, StopKind.OTHER),
        stop_reason=message.stop_reason,
        usage=_usage(message.usage or _Usage(), replace_surrogates(message.model or model)),
        error=error_text(message.error),
        cache_write_tokens=message.usage.cache_creation_input_tokens if message.usage else None,
    )


def _usage(usage: _Usage, model: str) -> Usage:
    cached_tokens = usage.cache_read_input_tokens or 0
    input_tokens = (usage.input_tokens or 0) + (usage.cache_creation_input_tokens or 0) + cached_tokens
    return Usage(input_tokens, cached_tokens, usage.output_tokens or 0, model)


MESSAGES = Api("messages.create", (ReplyFormat.SCHEMA, ReplyFormat.TEXT), _arguments, _read)
