"""The one decoder for every tool's arguments, and the one encoder for every tool's reply.

A tool declares its arguments as an attrs class with snake_case fields. The decoder takes what models
really send: camelCase or snake_case names, a list given as a JSON string, one value in place of a list,
a number in quotes, and `null` for an optional field. A field typed `object` is passed through unread.
"""

import json
import re
from collections.abc import Callable, Mapping
from enum import StrEnum
from typing import Any, TypeVar, get_origin

import attrs
import cattrs
import msgspec
from cattrs.cols import list_structure_factory
from cattrs.gen import make_dict_structure_fn

from goalkit.core.refusal import Refusal
from goalkit.core.text import clip
from goalkit.intake.values import replace_surrogates

T = TypeVar("T")
Hook = Callable[[Any, Any], Any]

_MESSAGE_BYTES = 1000
_converter = cattrs.Converter()
_encoder = msgspec.json.Encoder()


def decode_arguments(arguments: object, kind: type[T]) -> T | Refusal:
    """A tool's arguments, from a mapping or from JSON text. It never raises."""
    try:
        if isinstance(arguments, str):
            arguments = _loads(arguments) if arguments.strip() else None
        return _converter.structure({} if arguments is None else arguments, kind)
    except cattrs.BaseValidationError as error:
        problem = "; ".join(cattrs.transform_error(error, format_exception=_describe))
        problem = re.sub(r"(?<=\w)_([a-z])", lambda found: found[1].upper(), problem)
    except (ValueError, RecursionError) as error:
        problem = f"not a JSON object ({error})"
    problem = clip(replace_surrogates(problem), _MESSAGE_BYTES)
    return Refusal("invalid_arguments", f"Bad arguments: {problem}. Correct them and call again.")


def reply(fields: Mapping[str, object], *, ok: bool = True) -> str:
    return _encoder.encode({"ok": ok, **fields}).decode()


def refuse(refusal: Refusal, **more: object) -> str:
    missing = {"missingRefs": refusal.missing_refs} if refusal.missing_refs else {}
    return reply({"code": refusal.code, "message": refusal.message, **missing, **more}, ok=False)


def _loads(text: str) -> object:
    # Not msgspec: models send lone surrogates and raw newlines inside strings, and it refuses both.
    return json.loads(text, strict=False)


def _describe(error: BaseException, _: object) -> str:
    return "a required field is missing" if isinstance(error, KeyError) else str(error)


def _expected(what: str, value: object) -> ValueError:
    return ValueError(f"expected {what}, got {'null' if value is None else type(value).__name__}")


def _text(value: object, _: object) -> str:
    if not isinstance(value, str):
        raise _expected("a string", value)
    return replace_surrogates(str.__str__(value))


def _integer(value: object, _: object) -> int:
    try:
        return msgspec.convert(value, int, strict=False)
    except ValueError:
        raise _expected("a whole number", value) from None


def _flag(value: object, _: object) -> bool:
    try:
        return msgspec.convert(value, bool, strict=False)
    except ValueError:
        raise _expected("true or false", value) from None


def _choice(value: object, kind: type[StrEnum]) -> StrEnum:
    try:
        return kind(value.strip().lower() if isinstance(value, str) else "")
    except ValueError:
        raise ValueError(f"expected one of {', '.join(kind)}") from None


def _is_list(kind: Any) -> bool:
    return get_origin(kind) is tuple


def _list_hook(kind: Any) -> Hook:
    strict = list_structure_factory(kind, _converter)

    def structure(value: object, _: object) -> tuple[object, ...]:
        if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
            value = _loads(value)
        return tuple(strict(value if isinstance(value, list | tuple) else [value], kind))

    return structure


def _object_hook(kind: type[T]) -> Hook:
    strict = make_dict_structure_fn(kind, _converter)
    names = {field.name.replace("_", ""): field.name for field in attrs.fields(kind)}  # type: ignore[arg-type]  # attrs.has(kind)

    def structure(value: object, _: object) -> T:
        if not isinstance(value, Mapping):
            raise _expected("an object", value)
        given = {names.get(str(key).replace("_", "").lower()): item for key, item in value.items()}
        return strict({name: item for name, item in given.items() if name and item is not None}, kind)

    return structure


_converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
_converter.register_structure_hook(str, _text)
_converter.register_structure_hook(int, _integer)
_converter.register_structure_hook(bool, _flag)
_converter.register_structure_hook(StrEnum, _choice)
_converter.register_structure_hook_factory(_is_list, _list_hook)
_converter.register_structure_hook_factory(attrs.has, _object_hook)
