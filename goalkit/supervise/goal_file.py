"""Reading a goal file: an objective, a budget and criteria, in TOML. Each mistake is reported with its key."""

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, frozen

from goalkit.core.budget import Budget
from goalkit.errors import InputError
from goalkit.supervise.amounts import parse_dollars, parse_duration

_FILE_BYTES = 1_000_000
_LARGEST_COUNT = 10**12
_DECIDERS = ("check", "judge", "review")


@frozen
class CriterionTable:
    """`key` is the table's name in messages. `judge` is a model's name, or True for the one that --judge names."""

    key: str
    text: str
    check: str | None
    judge: str | bool


@frozen
class GoalFile:
    """`objective` may be left to the command line. `budget` is None if the file sets none.

    `after` has the keys of the goals that must be complete before this one starts.
    """

    path: Path
    objective: str | None
    budget: Budget | None
    criteria: Mapping[str, CriterionTable]
    guard: Sequence[str]
    held_out: Sequence[str]
    trust_check: bool
    after: Sequence[str] = ()


def read_goal_file(path: Path) -> GoalFile:
    """Raises `InputError` for any file that is not a goal file."""
    try:
        with path.open("rb") as file:
            data = file.read(_FILE_BYTES + 1)
        if len(data) > _FILE_BYTES:
            raise InputError(f"it is larger than {_FILE_BYTES:,} bytes")
        return _goal_file(path.absolute(), tomllib.loads(data.decode("utf-8-sig")))
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path}: {str(error).rstrip('.')}" + "." * (str(error)[-1] != "?")) from error


def _goal_file(path: Path, document: dict[str, Any]) -> GoalFile:
    _table(document, "", ("objective", "budget", "criteria", "guard", "held_out", "trust_check", "after"))
    criteria = _table(document.get("criteria", {}), "criteria")
    return GoalFile(
        path,
        _text(document["objective"], "objective") if "objective" in document else None,
        _budget(document["budget"]) if "budget" in document else None,
        {name: _criterion(table, _key("criteria", name)) for name, table in criteria.items()},
        _texts(document.get("guard", []), "guard", example="data/*.csv"),
        _texts(document.get("held_out", []), "held_out", example="pytest -q ../hidden"),
        _switch(document.get("trust_check", False), "trust_check"),
        _texts(document.get("after", []), "after", example="schema"),
    )


def _budget(value: object) -> Budget:
    budget = Budget()
    for name, amount in _table(value, "budget", ("turns", "tokens", "time", "seconds", "cost", "usd")).items():
        try:
            if name in ("time", "seconds"):
                budget = evolve(budget, seconds=parse_duration(str(amount)))
            elif name in ("cost", "usd"):
                budget = evolve(budget, usd=parse_dollars(str(amount)))
            elif type(amount) is int and 0 < amount <= _LARGEST_COUNT:
                budget = evolve(budget, **{name: amount})
            else:
                raise InputError(f"{amount!r} is not a whole number from 1 to {_LARGEST_COUNT}")
        except ValueError as error:
            raise InputError(f"budget.{name}: {error}") from error
    return budget


def _criterion(value: object, key: str) -> CriterionTable:
    table = _table(value, key, ("text", *_DECIDERS))
    if "text" not in table:
        raise InputError(f"{key}.text is missing: say what must be true")
    _switch(table.get("review", False), f"{key}.review")
    given = [name for name in _DECIDERS if table.get(name, False) is not False]
    if len(given) != 1:
        found = " and ".join(given) or "none"
        raise InputError(f"{key} needs exactly one of check, judge and review = true, and has {found}")
    judge = table.get("judge", False)
    return CriterionTable(
        key,
        _text(table["text"], f"{key}.text"),
        _text(table["check"], f"{key}.check") if given == ["check"] else None,
        judge if isinstance(judge, bool) else _text(judge, f"{key}.judge"),
    )


def _table(value: object, key: str, names: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{key} must be a table, under the heading [{key}{'' if names else '.NAME'}]")
    for name in value:
        if names is not None and name not in names:
            close = difflib.get_close_matches(name[:100].lower(), names, n=1)
            hint = f"Did you mean {close[0]}?" if close else f"The keys here are {', '.join(names)}"
            raise InputError(f"{_key(key, name)} is not a known key. {hint}")
    return value


def _text(value: object, key: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{key} must be text in quotes")
    if not value.strip() or "\0" in value:
        raise InputError(f"{key} {'holds a NUL' if value.strip() else 'is blank'}")
    return value


def _texts(value: object, key: str, *, example: str) -> list[str]:
    if not isinstance(value, list):
        raise InputError(f'{key} must be a list, such as ["{example}"]')
    return [_text(each, f"each item of {key}") for each in value]


def _switch(value: object, key: str) -> bool:
    if not isinstance(value, bool):
        raise InputError(f"{key} must be true or false, without quotes")
    return value


def _key(parent: str, name: str) -> str:
    written = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else json.dumps(name, ensure_ascii=False)
    return f"{parent}.{written}" if parent else written
