"""A file's JSON values with their places, so that an error can name its line."""

import codecs
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from attrs import define

from goalkit.errors import InputError

# A JSON value, with the offset in the text at which it starts.
Placed: TypeAlias = tuple[int, Any]

_SHOWN_CHARS = 20
_BLANK = re.compile(r"[\s\ufeff]*")  # files joined with `cat` keep their byte-order marks
_PUNCTUATION = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder().raw_decode


@define
class JsonSource:
    """Holds JSON values one after another, which covers a plain document and JSON Lines alike."""

    text: str
    _counted: tuple[int, int] = (0, 1)

    def line(self, at: int) -> int:
        # Counting from the start each time would take quadratic time.
        start, line = self._counted if self._counted[0] <= at else (0, 1)
        self._counted = at, line + self.text.count("\n", start, at)
        return self._counted[1]

    def values(self, is_conversation: Callable[[object], bool]) -> Iterator[Placed]:
        """The values at the top level. An array of conversations counts as its items."""
        end = 0
        while (at := self._skip(_BLANK, end)) < len(self.text):
            value, end = self._value(at)
            if isinstance(value, list) and value and is_conversation(value[0]):
                yield from self.inside(at)
            else:
                yield at, value

    def objects_by_line(self) -> Iterator[object]:
        """For each line that is not blank, its object; or its text, if it holds none."""
        for line in filter(str.strip, self.text.replace("\n\ufeff", "\n").split("\n")):
            try:
                yield json.loads(line) if line.startswith("{") else line
            except (ValueError, RecursionError):
                yield line

    def inside(self, at: int) -> Iterator[Placed]:
        """The items of the valid array at `at`; or, of an object, its keys and values in turn."""
        end = at + 1
        while self.text[at := self._skip(_PUNCTUATION, end)] not in "]}":
            value, end = _decode(self.text, at)
            yield at, value

    def start_of(self, at: int, path: Sequence[str]) -> int:
        """Where the value that `path` leads to starts, in the object at `at`. Of a key given twice, the last counts."""
        for key in path:
            members = self.inside(at)
            at = {name: start for (_, name), (start, _) in zip(members, members, strict=True)}[key]
        return at

    def error(self, at: int, field: str, problem: str) -> InputError:
        return InputError(f"line {self.line(at)}: {field}{': ' if field else ''}{problem}.")

    def _skip(self, pattern: re.Pattern[str], at: int) -> int:
        found = pattern.match(self.text, at)
        return found.end() if found else at

    def _value(self, at: int) -> tuple[Any, int]:
        try:
            return _decode(self.text, at)
        except json.JSONDecodeError as error:
            start = "" if error.lineno == self.line(at) else f", in the value that starts on line {self.line(at)}"
            raise InputError(f"line {error.lineno}, column {error.colno}: not JSON: {_cause(error)}{start}.") from None
        except RecursionError:
            raise self.error(at, "", "the JSON is nested too deeply") from None
        except ValueError:
            raise self.error(at, "", "a number has too many digits") from None


def _cause(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + _SHOWN_CHARS]
    if not found:
        return "the file ends too soon"
    if found[0] in "\r\n":  # anywhere but in a string, it would have been skipped
        return "the line ends inside a string"
    return f"{error.msg.removesuffix(' at')} at {found!r}"


def text_of(data: bytes) -> str:
    """A file that is still being written may end inside a character, which is left off."""
    try:
        return codecs.getincrementaldecoder(json.detect_encoding(data))().decode(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"line {line}: not {error.encoding.upper()} text. Save the file as UTF-8.") from None
