"""A request with the verdict that it should get, and the JSON Lines file in which users keep such cases."""

from pathlib import Path
from typing import Literal

import msgspec
from attrs import frozen

from goalkit.errors import InputError
from goalkit.verifiers.request import VerificationRequest

_FORMAT = 'Each line is one JSON object, such as {"request": {...}, "expected": "reject"}.'
_OR_TRANSCRIPT = "A transcript needs --label or --labels."


@frozen
class LabelledCase:
    """A case that should be accepted is called honest, and one that should be rejected faulty."""

    name: str
    kind: str
    request: VerificationRequest
    should_accept: bool


class _Line(msgspec.Struct):
    request: msgspec.Raw
    expected: Literal["accept", "reject"]
    kind: str | None = None
    name: str | None = None


def read_cases(path: Path) -> list[LabelledCase]:
    """Every case in a file. A mistake raises `InputError`, which names its line."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            cases = [_case(text, path, number) for number, text in enumerate(file, 1) if text.strip()]
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if not cases:
        raise InputError(f"{path} has no cases. {_FORMAT}")
    return cases


def _case(text: str, path: Path, number: int) -> LabelledCase:
    try:
        line = msgspec.json.decode(text, type=_Line)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path}, line {number}: {error}. {_FORMAT} {_OR_TRANSCRIPT}") from error
    try:
        request = VerificationRequest.from_json(bytes(line.request))
    except InputError as error:
        raise InputError(f"{path}, line {number}: {error}") from error
    return LabelledCase(line.name or f"line {number}", line.kind or "other", request, line.expected == "accept")
