"""Codecs for records. Each is a table that spells out the stored names, tags and defaults.

Nothing is taken from the class, so a class or a field can be renamed, and a default changed, with no effect on
what is stored or on what stored data means.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, Final, NamedTuple, TypeVar

import msgspec

from goalkit.stores.format.codecs import SAME, Array, Codec, Data, Mismatch, Nullable, expected, shortened

T = TypeVar("T")

REQUIRED: Final = object()

_TAG = "is"

# What `Table.write` and `Table.diff` do for each field.
_WRITE_PLAIN = "if (held := value.{attribute}) != {name}_default: data['{name}'] = held"
_WRITE_OPTIONAL = "if (held := value.{attribute}) is not None: data['{name}'] = {name}_codec.inner.write(held)"
_WRITE_MANY = "if held := value.{attribute}: data['{name}'] = {name}_codec.write(held)"
_WRITE_NESTED = "if (held := {name}_codec.write(value.{attribute})) != {name}_default: data['{name}'] = held"
_DIFF_PLAIN = "if (after := new.{attribute}) != old.{attribute}: data['{name}'] = after"
_DIFF_NESTED = """if (after := new.{attribute}) is not old.{attribute}:
    if (change := {name}_codec.diff(old.{attribute}, after)) is not SAME: data['{name}'] = change"""


class Field(NamedTuple):
    """`default` is data, and a field that equals it is left out. `attribute` is needed if it is not the stored name."""

    codec: Codec[Any]
    default: Data = REQUIRED
    attribute: str = ""


def optional(codec: Codec[Any], attribute: str = "") -> Field:
    """A field that may be None, and is then left out."""
    return Field(Nullable(codec), None, attribute)


def many(codec: Codec[Any], attribute: str = "") -> Field:
    """A tuple, which is left out if it is empty."""
    return Field(Array(codec), [], attribute)


def _write_line(field: Field) -> str:
    if field.codec.is_plain:
        return _WRITE_PLAIN
    if isinstance(field.codec, Nullable) and field.default is None:
        return _WRITE_OPTIONAL
    return _WRITE_MANY if isinstance(field.codec, Array) and field.default == [] else _WRITE_NESTED


def _diff_line(field: Field) -> str:
    return _DIFF_PLAIN if field.codec.is_plain else _DIFF_NESTED


class Table(Codec[T]):
    """A record as an object, with a keyword for each stored name. Its change holds only the fields that changed.

    `unstored` gives the value of each attribute that this format does not keep.
    """

    def __init__(
        self, kind: type[T], unstored: Mapping[str, object] | None = None, /, **fields: Field | Codec[Any]
    ) -> None:
        self.kind, self.unstored = kind, {**(unstored or {})}
        given = {name: field if isinstance(field, Field) else Field(field) for name, field in fields.items()}
        self.fields = {name: field._replace(attribute=field.attribute or name) for name, field in given.items()}

    @cached_property
    def write(self) -> Callable[[T], Data]:
        return self._compile("value", _write_line, "data")

    @cached_property
    def diff(self) -> Callable[[T, T], Data]:
        return self._compile("old, new", _diff_line, "data or SAME")

    def read(self, data: Data) -> T:
        self._check_names(data)
        values = self.unstored.copy()
        try:
            for name, (codec, default, attribute) in self.fields.items():
                held = data.get(name, default)
                if held is REQUIRED:
                    raise Mismatch("is missing")
                values[attribute] = None if held is None is default else codec.read(held)
        except Mismatch as error:
            raise error.inside(f".{name}") from None
        return self._build(values)

    def patch(self, value: T, change: Data) -> T:
        self._check_names(change)
        values = self.unstored.copy()
        try:
            for name, (codec, _, attribute) in self.fields.items():
                held = getattr(value, attribute)
                values[attribute] = codec.patch(held, change[name]) if name in change else held
        except Mismatch as error:
            raise error.inside(f".{name}") from None
        return self._build(values)

    def _compile(self, parameters: str, line_for: Callable[[Field], str], result: str) -> Callable[..., Any]:
        """A function with a line for each field, as attrs makes `__init__`. A loop costs twice as much."""
        lines, scope = [f"def function({parameters}):", "data = {}"], dict[str, Any](SAME=SAME)
        for name, field in self.fields.items():
            scope |= {f"{name}_codec": field.codec, f"{name}_default": field.default}
            lines += line_for(field).format(name=name, attribute=field.attribute).splitlines()
        exec("\n    ".join([*lines, f"return {result}"]), scope)
        function: Callable[..., Any] = scope["function"]
        return function

    def _check_names(self, data: Data) -> None:
        if type(data) is not dict:
            raise expected("an object", data)
        if not data.keys() <= self.fields.keys():
            unknown = next(name for name in data if name not in self.fields)
            raise Mismatch(f"has {shortened(unknown)}, which is not a field of the format")

    def _build(self, values: dict[str, Any]) -> T:
        try:
            return self.kind(**values)
        except ValueError as error:
            raise Mismatch(f"is impossible ({error})") from None


class UncheckedTable(Table[T]):
    """A table for what a host has set, such as limits.

    The class's own checks are skipped, because what an earlier release accepted must stay readable when those
    checks tighten. The same few values come back in every entry, so they are cached.
    """

    def __init__(
        self, kind: type[T], unstored: Mapping[str, object] | None = None, /, **fields: Field | Codec[Any]
    ) -> None:
        super().__init__(kind, unstored, **fields)
        self._read = lru_cache(32)(lambda text: Table.read(self, msgspec.json.decode(text)))

    @cached_property
    def write(self) -> Callable[[T], Data]:
        return lru_cache(32)(self._compile("value", _write_line, "data"))

    def read(self, data: Data) -> T:
        value: T = self._read(msgspec.json.encode(data))
        return value

    def _build(self, values: dict[str, Any]) -> T:
        value: Any = object.__new__(self.kind)
        value.__setstate__(values)  # as unpickling does
        built: T = value
        return built


class Row(Table[T]):
    """A record as an array of plain values, for those that are stored by the hundred."""

    def __init__(self, kind: type[T], /, **fields: Field | Codec[Any]) -> None:
        super().__init__(kind, **fields)
        self._values = attrgetter(*(field.attribute for field in self.fields.values()))

    def write(self, value: T) -> Data:
        return [*self._values(value)]

    def read(self, data: Data) -> T:
        if type(data) is not list or len(data) != len(self.fields):
            raise expected(f"an array of {', '.join(self.fields)}", data)
        return super().read(dict(zip(self.fields, data, strict=True)))

    diff, patch = Codec.diff, Codec.patch


class Choice(Codec[Any]):
    """One of several records, with a keyword for each tag. A change has a tag only if the class changed."""

    def __init__(self, tag_name: str = _TAG, /, **tables: Table[Any]) -> None:
        self.tag_name, self.tables = tag_name, tables
        self._by_class = {table.kind: (tag, table) for tag, table in tables.items()}

    def write(self, value: Any) -> Data:
        tag, table = self._by_class[type(value)]
        return {self.tag_name: tag, **table.write(value)}

    def read(self, data: Data) -> Any:
        if type(data) is not dict:
            raise expected("an object", data)
        fields = data.copy()
        tag = fields.pop(self.tag_name, None)
        if type(tag) is not str or tag not in self.tables:
            raise expected(f"one of {', '.join(self.tables)}", tag).inside(f".{self.tag_name}")
        return self.tables[tag].read(fields)

    def diff(self, old: Any, new: Any) -> Data:
        return self._by_class[type(new)][1].diff(old, new) if type(old) is type(new) else self.write(new)

    def patch(self, value: Any, change: Data) -> Any:
        if type(change) is dict and self.tag_name not in change:
            return self._by_class[type(value)][1].patch(value, change)
        return self.read(change)
