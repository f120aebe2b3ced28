"""Sending a commit: one prepared statement, whose parameters are put into PostgreSQL's binary form here.

psycopg's own adapters look at the type of every item of every array, which cost more than all the rest of a commit.
"""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any, TypeAlias

from goalkit.stores.indexed import folded_text
from goalkit.stores.postgres import statements
from goalkit.stores.postgres.links import execute_encoded
from goalkit.stores.postgres.pool import Connection
from goalkit.stores.sql.commits import Commit

_Encode: TypeAlias = Callable[[Any], bytes]

# The object id of each type, and how its values are sent.
_TYPES: dict[str, tuple[int, _Encode]] = {
    "text": (25, str.encode),
    "bigint": (20, Struct("!q").pack),
    "float8": (701, Struct("!d").pack),
    "bytea": (17, bytes),
}
_COMMIT_TYPES = [_TYPES[kind] for kind in statements.COMMIT_TYPES.values()]
_ITEM_TYPES = [_TYPES[kind] for kind in statements.ITEM_TYPES.values()]
_ARRAY_HEADER = Struct("!5i").pack  # dimensions, whether there may be nulls, the items' type, length, first index
_LENGTH = Struct("!i").pack
_NULL = _LENGTH(-1)


def write_commit(connection: Connection, commit: Commit) -> bool:
    pairs = zip(_COMMIT_TYPES, _commit_values(commit), strict=True)
    parameters = [None if value is None else encode(value) for (_, encode), value in pairs]
    parameters += _arrays(_ITEM_TYPES, _item_values(commit))
    sql = statements.FIRST_COMMIT if commit.base_stamp is None else statements.NEXT_COMMIT
    return bool(execute_encoded(connection, sql, parameters).ntuples)


def write_shared(connection: Connection, commits: Sequence[Commit]) -> list[int]:
    """The stamps of those that landed."""
    items = [(*item, commit.stamp) for commit in commits for item in _item_values(commit)]
    parameters = _arrays(_COMMIT_TYPES, [*map(_commit_values, commits)])
    parameters += _arrays([*_ITEM_TYPES, _TYPES["bigint"]], items)
    result = execute_encoded(connection, statements.SHARED_COMMIT, parameters)
    return [int(result.get_value(row, 0) or 0) for row in range(result.ntuples)]


def has_landed(connection: Connection, commit: Commit) -> bool:
    log, number = commit.items[0][:2] if commit.items else ("", 0)
    values = {"key": commit.key, "name": commit.name, "stamp": commit.stamp, "log": log, "number": number}
    return bool(connection.execute(statements.LANDED, values).rowcount)


def _commit_values(commit: Commit) -> tuple[object, ...]:
    return (*commit[:8], commit.chain.change_count, *commit.chain.snapshot, commit.body)


def _item_values(commit: Commit) -> list[tuple[object, ...]]:
    texts = [folded_text(log, item) for log, _, items in commit.appends for item in items]
    return [(*row, text) for row, text in zip(commit.items, texts, strict=True)]


def _arrays(types: Sequence[tuple[int, _Encode]], rows: Sequence[Sequence[object]]) -> list[bytes]:
    """One array for each column of the `rows`."""
    arrays = []
    for place, (oid, encode) in enumerate(types):
        pieces = [_ARRAY_HEADER(1, 1, oid, len(rows), 1)]
        for row in rows:
            if (value := row[place]) is None:
                pieces.append(_NULL)
            else:
                pieces += _LENGTH(len(encoded := encode(value))), encoded
        arrays.append(b"".join(pieces))
    return arrays
