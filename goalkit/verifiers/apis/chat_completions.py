"""OpenAI's Chat Completions. It is used in place of Responses because it is the API that compatible servers have."""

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

_STOP_KINDS: Mapping[str | None, StopKind] = {
    "stop": StopKind.FINISHED,
    "eos": StopKind.FINISHED,  # some compatible servers' word for it
    "content_filter": StopKind.REFUSED,
    "length": StopKind.CUT_OFF,
}


class _Message(msgspec.Struct):
    content: str | list[ReplyPart] | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message | None = None
    finish_reason: str | None = None
    error: Any = None


class _PromptDetails(msgspec.Struct):
    cached_tokens: Count = None


class _Usage(msgspec.Struct):
    prompt_tokens: Count = None
    prompt_tokens_details: _PromptDetails | None = None
    prompt_cache_hit_tokens: Count = None  # DeepSeek's name for the cached tokens
    completion_tokens: Count = None
    total_tokens: Count = None


class _Completion(msgspec.Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: _Usage | None = None
    error: Any = None


def _arguments(question: Question, reply_format: ReplyFormat, options: RequestOptions) -> Json:
    arguments: Json = {
        "messages": [{"role": "system", "content": question.instructions}, *messages_of(question)],
        "extra_body": options.extra_body,
    }
    if reply_format is ReplyFormat.SCHEMA:
        schema = {"name": question.schema_name, "schema": question.schema, "strict": True}
        arguments["response_format"] = {"type": "json_schema", "json_schema": schema}
    elif reply_format is ReplyFormat.JSON:
        arguments["response_format"] = {"type": "json_object"}
    if options.max_output_tokens:
        arguments["max_completion_tokens"] = options.max_output_tokens
    return arguments


def _read(response: object, model: str) -> Reply:
    completion = msgspec.convert(response, _Completion, from_attributes=True)
    if completion.choices is None and not completion.error:
        raise msgspec.ValidationError("It has no `choices`")
    choice = completion.choices[0] if completion.choices else _Choice()
    message = choice.message or _Message()
    parts = message.content if isinstance(message.content, list) else [ReplyPart("text", message.content)]
    refusal = message.refusal or "".join(part.refusal or "" for part in parts)
    return Reply(
        text=replace_surrogates(refusal or text_of_parts(parts)),
        stop_kind=StopKind.REFUSED if refusal else _STOP_KINDS.get(choice.finish_reason, StopKind.OTHER),
        stop_reason=choice.finish_reason,
        usage=_usage(completion.usage or _Usage(), replace_surrogates(completion.model or model)),
        error=error_text(completion.error or choice.error),
    )


def _usage(usage: _Usage, model: str) -> Usage:
    input_tokens, output_tokens = usage.prompt_tokens or 0, usage.completion_tokens or 0
    cached_tokens = (usage.prompt_tokens_details or _PromptDetails()).cached_tokens or usage.prompt_cache_hit_tokens
    # A server may count its model's thinking in the total alone, or give nothing but the total.
    other_tokens = max(0, (usage.total_tokens or 0) - input_tokens - output_tokens)
    return Usage(input_tokens, min(cached_tokens or 0, input_tokens), output_tokens, model, other_tokens=other_tokens)


CHAT_COMPLETIONS = Api("chat.completions.create", tuple(ReplyFormat), _arguments, _read)
