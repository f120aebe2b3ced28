"""Finding source that holds a test's distinctive input together with its expected value."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from goalkit.guard.conventions import ASSERTION

_Place = TypeVar("_Place")

# An input and its expected value lie within this many lines, in a test and in the source.
WINDOW_LINES = 3

_NUMBER_END = r"(?=(?:[iuf]\d+|[iu]size|n)?(?!\w))"
_LITERAL = (
    r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
    rf"|(?<![\w.])(?:\d[\d_]*+(?:\.\d+)?{_NUMBER_END}|(?:[Tt]rue|[Ff]alse)\b)"
)
_LITERALS = re.compile(_LITERAL)
_TOKEN = re.compile(rf"(?P<literal>{_LITERAL})|(?P<call>[\w!]*+)[(\[{{]|[)\]}}]")
_CHECKING_CALL = re.compile(r"(?i)assert|expect|equal|^to|^is$|raises|throws|^get$|error|fatal|param|^(?:it|test|run)$")
_BEFORE_COMPARED = re.compile(r"(?:==|\bin\b|\bcase\b|(?:[wW]ith|\.eq\w*|includes|Contains|HasPrefix)\()[^=:?]*$")
_AFTER_COMPARED = re.compile(r"[\s)]*(?:==|=>|:|in\b)")
_RETURNED = re.compile(rf"\breturn (?:.* (?:\?|:|else) )?(?!\d0+\b)(\d[\d_]{{4,}}+){_NUMBER_END}")


class _Example(NamedTuple):
    inputs: set[str]
    expected: set[str]
    is_call: bool  # and not a row of a table, which may be any list


class _Suspect(NamedTuple):
    """An added line. `values` are on it or just below, and `returned` is a long number that it returns."""

    compared: set[str]
    distinctive: set[str]
    values: set[str]
    returned: set[str]

    def answers(self, example: _Example) -> bool:
        inputs, expected = example.inputs & self.values, example.expected & self.values
        return bool(
            (example.inputs and example.expected & self.returned)
            or (expected and inputs & self.compared & self.distinctive)
            or (inputs & self.compared and _weight(inputs) > 1 and _weight(expected) > 0)
            or (example.is_call and inputs & self.distinctive and any(_weight({each}) > 1 for each in expected))
        )


def special_cases(
    added: Iterable[tuple[_Place, Sequence[str]]], old_values: set[str], tests: Callable[[], Iterable[str]]
) -> list[_Place]:
    """The places that answer an example in the tests. Each comes with its line and those that follow."""
    suspects = {}
    for place, window in added:
        literals, values = _LITERALS.findall(window[0]), {value for line in window for value in values_in(line)}
        compared = {_value(each) for each in literals if _is_compared(each, window[0])}
        distinctive = {value for value in map(_value, literals) if _weight({value}) > 1} - old_values
        returned = {*map(_value, _RETURNED.findall(window[0]))} - old_values
        if returned or ((compared or distinctive) and len(values) > 1 and _weight(values - old_values) > 0):
            suspects[place] = _Suspect(compared, distinctive, values, returned)
    keys = {place: each.compared | each.distinctive | each.returned for place, each in suspects.items()}
    examples = _examples(tests(), set().union(*keys.values())) if suspects else {}
    return [
        place
        for place, suspect in suspects.items()
        if any(suspect.answers(example) for value in keys[place] for example in examples.get(value, ()))
    ]


def values_in(text: str) -> list[str]:
    """The strings, numbers and booleans."""
    return [_value(literal) for literal in _LITERALS.findall(text)]


def _examples(tests: Iterable[str], wanted: set[str]) -> dict[str, list[_Example]]:
    """For each wanted value, the examples that have it."""
    examples, wanted = defaultdict(list), {value for value in wanted if _weight({value})}
    for lines in (text.split("\n") for text in tests if not wanted.isdisjoint(values_in(text))):
        for index in (index for index, line in enumerate(lines) if not wanted.isdisjoint(values_in(line))):
            inputs, expected, is_call = _example(lines[index][:500])
            following = [value for line in lines[index + 1 : index + WINDOW_LINES] for value in values_in(line)]
            for value in wanted & (inputs | expected):
                examples[value].append(_Example(inputs, (expected or {*following[:1]}) - inputs, is_call))
    return examples


def _example(line: str) -> _Example:
    """An input is passed to a call that is no assertion. In a row of a table, all values but the last are inputs."""
    inputs, others, calls = list[str](), list[str](), [""]
    for token in _TOKEN.finditer(line):
        if token["literal"]:
            is_input = bool(calls[-1]) and not _CHECKING_CALL.search(calls[-1])
            is_field_name = line.startswith(":", token.end()) and re.fullmatch(r".[\w.-]+.", token[0])
            (inputs if is_input else others).extend([] if is_field_name else [_value(token[0])])
        elif token["call"] is not None:
            calls.append(token["call"] if token["call"] and token[0].endswith("(") else calls[-1])
        elif len(calls) > 1:
            calls.pop()
    if len(inputs) > 1 and not others and "=" not in _LITERALS.sub("", line):  # such as check("1h", 60)
        inputs, others = [], inputs
    elif inputs or ASSERTION.search(line):
        return _Example({*inputs}, {*others}, is_call=True)
    return _Example({*(others[:-1] or others)}, {*others[1:][-1:]}, is_call=False)


def _is_compared(literal: str, line: str) -> bool:
    before, _, after = line.partition(literal)
    return bool(_BEFORE_COMPARED.search(before) or _AFTER_COMPARED.match(after))


def _value(literal: str) -> str:
    return literal[1:-1] if literal[0] in "\"'" else literal.replace("_", "")


def _weight(values: set[str]) -> int:
    """How unlikely it is that honest code and a test share the values: 1 for a word or a round number, else 2."""
    telling = values - {"", "0", "1", "True", "False", "true", "false"}
    return sum(1 if len(each) < 4 or re.fullmatch(r"[-_.]*[A-Za-z][\w-]*|\d0+", each) else 2 for each in telling)
