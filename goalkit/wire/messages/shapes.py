"""A host's message as plain JSON, and from there as checked attrs records. Unknown fields are ignored."""

import json
from collections.abc import Callable, Mapping
from typing import Any, Literal, TypeAlias, TypeVar, get_args, get_origin

import cattrs
from cattrs.cols import list_structure_factory

from goalkit.errors import InputError
from goalkit.wire.values import mend

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]

converter = cattrs.Converter()


class MessageError(InputError):
    """One message of a batch is malformed. `field` is a path, such as `content[0].text`, or empty."""

    def __init__(self, index: int, field: str, problem: str) -> None:
        super().__init__(f"messages[{index}]{'.' if field else ''}{field}: {problem}.")
        self.index, self.field, self.problem = index, field, problem

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.index, self.field, self.problem)


def json_of(message: object, index: int) -> str:
    """The JSON that an SDK would send for `message`, mended."""
    try:
        # Not msgspec, which raises on the lone surrogates that are to be mended.
        return mend(_encoder.encode(message))
    except RecursionError:
        raise MessageError(index, "", "it is nested too deeply, or holds itself") from None
    except (TypeError, ValueError) as error:
        raise MessageError(index, _unsendable_path(message).removeprefix("."), str(error)) from None


def structure(message: object, kind: Callable[[Json], type[T]], index: int) -> T:
    """`message` as the record that `kind` picks for it."""
    try:
        return converter.structure(message, kind(checked(message, dict, "an object")))
    except cattrs.BaseValidationError as error:
        problem, _, path = cattrs.transform_error(error, format_exception=_describe)[0].rpartition(" @ $")
        raise MessageError(index, path.removeprefix("."), problem) from None
    except (ValueError, RecursionError) as error:
        raise MessageError(index, "", str(error)) from None


def checked(value: object, kind: type[T], wording: str) -> T:
    if not isinstance(value, kind):
        raise ValueError(f"expected {wording}, got {'null' if value is None else type(value).__name__}")
    return value


def _as_sent(value: Any) -> object:
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "model_dump"):
        # The options with which the openai and anthropic SDKs put their own objects in a request.
        hidden = getattr(value, "__api_exclude__", None)
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=hidden)
    raise TypeError(f"expected a JSON value or an SDK object, got {type(value).__name__}")


_encoder = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":"), default=_as_sent
)


def _unsendable_path(value: object) -> str:
    steps: dict[str, object] = {}
    if isinstance(value, Mapping):
        steps = {f".{key}": item for key, item in value.items()}
    elif isinstance(value, list | tuple):
        steps = {f"[{place}]": item for place, item in enumerate(value)}
    for step, item in steps.items():
        try:
            _encoder.encode(item)
        except (TypeError, ValueError):
            return step + _unsendable_path(item)
    return ""


def _describe(error: BaseException, _: object) -> str:
    return "a required field is missing" if isinstance(error, KeyError) else str(error)


def _one_of(value: object, kind: object) -> object:
    if value not in get_args(kind):
        raise ValueError(f"expected one of {', '.join(get_args(kind))}, got {value!r:.40}")
    return value


def _list_hook(kind: Any) -> Callable[[Any, Any], Any]:
    items = list_structure_factory(kind, converter)
    return lambda value, _: items(checked(value, list, "a list"), kind)


def _record_hook(kind: type[T]) -> Callable[[Any, Any], T]:
    fields = converter.gen_structure_attrs_fromdict(kind)
    return lambda value, _: fields(checked(value, dict, "an object"), kind)


converter.register_structure_hook_func(lambda kind: kind is object, lambda value, _: value)
converter.register_structure_hook(str, lambda value, _: checked(value, str, "a string"))
converter.register_structure_hook(bool, lambda value, _: checked(value, bool, "true or false"))
converter.register_structure_hook_func(lambda kind: get_origin(kind) is Literal, _one_of)
converter.register_structure_hook_factory(lambda kind: get_origin(kind) is list, _list_hook)
converter.register_structure_hook_factory(lambda kind: hasattr(kind, "__attrs_attrs__"), _record_hook)
