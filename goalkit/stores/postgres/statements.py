"""The SQL of the PostgreSQL store. Each load, commit, read and find is one statement, and so one round trip."""

from goalkit.stores.base import FORMAT_VERSION, MAX_RESERVATION_SECONDS
from goalkit.stores.indexed import AMOUNTS
from goalkit.stores.sql.commits import SnapshotColumns
from goalkit.stores.sql.tables import IS_OLDER_GOAL

# True, or it fails the statement by dividing by zero. The link then finds out that the store has become newer.
IS_THIS_FORMAT = f"(SELECT 1 / (max(version) = {FORMAT_VERSION})::int FROM goalkit_format) = 1"


def _is_free_for(ticket: str) -> str:
    # A null ticket always passes. A reservation that ends too far ahead was made before the clock was set back.
    return f"""((reserved_for <> {ticket}) IS NOT TRUE OR reserved_until - clock_timestamp()
        NOT BETWEEN interval '0' AND interval '{MAX_RESERVATION_SECONDS + 1} s')"""


_SNAPSHOT = ", ".join(SnapshotColumns._fields)

_IS_NEWS = "stamp IS DISTINCT FROM %(known_stamp)s::bigint"
SELECT_DOCUMENTS = f"""
SELECT key, stamp, format, change_count, {_SNAPSHOT}, CASE WHEN {_IS_NEWS} THEN body ELSE '' END,
CASE WHEN {_IS_NEWS} THEN ARRAY(
    SELECT change FROM goalkit_log_items
    WHERE key = document.key AND log = document.changes_log AND number > document.changes_after AND change IS NOT NULL
    ORDER BY number
) ELSE ARRAY[]::bytea[] END
FROM goalkit_documents AS document WHERE {IS_THIS_FORMAT} AND
"""
LOAD = SELECT_DOCUMENTS + "key = %(key)s AND name = %(name)s"
STAMPS = f"""
SELECT key, name, stamp FROM goalkit_documents WHERE key = ANY (%s::text[]) AND name = ANY (%s::text[])
AND {IS_THIS_FORMAT}
"""
# A body's length is known without fetching it. LIMIT 1 holds the planner to one look-up for each number.
READ = f"""
SELECT body FROM (
    SELECT place, body, sum(length(body)) OVER (ORDER BY place) - coalesce(length(body), 0) AS bytes_before
    FROM unnest(%s::bigint[]) WITH ORDINALITY AS wanted (number, place)
    LEFT JOIN LATERAL (
        SELECT body FROM goalkit_log_items WHERE key = %s AND log = %s AND number = wanted.number LIMIT 1
    ) AS item ON true
) AS page WHERE coalesce(bytes_before, 0) < %s AND {IS_THIS_FORMAT} ORDER BY place
"""
FIND = f"""
SELECT number FROM goalkit_log_items WHERE key = %s AND log = %s AND number >= %s AND number < %s
AND position(%s IN folded) > 0 AND {IS_THIS_FORMAT} ORDER BY number DESC LIMIT %s
"""
DUE_KEYS = f"""
SELECT key FROM goalkit_documents WHERE wake_at <= %(now)s AND due_at <= %(now)s AND {{}} AND {IS_THIS_FORMAT}
ORDER BY updated_at LIMIT %(limit)s
"""
SUM_CHARGES = f"""
SELECT {", ".join(f"sum((charge ->> {place})::numeric)::float8" for place, _ in enumerate(AMOUNTS, 1))}
FROM goalkit_log_items WHERE {{}} AND charged_at >= %(since)s AND charged_at < %(until)s AND {IS_THIS_FORMAT}
"""
OLDER_GOALS = f"SELECT key FROM goalkit_documents WHERE {IS_OLDER_GOAL} AND key > %s ORDER BY key LIMIT %s"
LAST_NUMBER = "SELECT coalesce(max(number), 0) FROM goalkit_log_items WHERE key = %s AND log = %s"

# NOTIFY makes the whole server commit one transaction at a time, so a commit notifies only if someone listens. A
# listener says so by sharing one of 256 advisory locks, chosen by the key. Any role can listen, so no key is sent.
CHANNEL = "goalkit"
_KEYS_LOCK = f"{int.from_bytes(b'goal')}, hashtext(key) & 255"
WATCH_KEYS = f"SELECT key FROM unnest(%s::text[]) AS key WHERE pg_try_advisory_lock_shared({_KEYS_LOCK})"
_ANNOUNCE = f"""CASE WHEN pg_try_advisory_lock({_KEYS_LOCK}) THEN pg_advisory_unlock({_KEYS_LOCK})
ELSE pg_notify('{CHANNEL}', base_stamp::text) IS NULL END"""

# The parameters of a commit, in order. Each of its items' is an array. In a shared commit, all are.
COMMIT_TYPES = {
    "key": "text",
    "name": "text",
    "base_stamp": "bigint",
    "ticket": "bigint",
    "stamp": "bigint",
    "updated_at": "float8",
    "due_at": "float8",
    "wake_at": "float8",
    "change_count": "bigint",
    "snapshot_stamp": "bigint",
    "label": "text",
    "updated_hour": "bigint",
    "changes_log": "text",
    "changes_after": "bigint",
    "body": "bytea",
}
ITEM_TYPES = {
    "log": "text",
    "number": "bigint",
    "body": "bytea",
    "change": "bytea",
    "charge": "text",
    "folded": "bytea",
}

_ALWAYS = ("stamp", "updated_at", "due_at", "wake_at", "change_count", *SnapshotColumns._fields)
_PARAMETERS = {column: f"${place}::{kind}" for place, (column, kind) in enumerate(COMMIT_TYPES.items(), 1)}
_ITEM_ARRAYS = ", ".join(f"${place}::{kind}[]" for place, kind in enumerate(ITEM_TYPES.values(), len(_PARAMETERS) + 1))
_ITEM_NAMES = ", ".join(ITEM_TYPES)
_CHARGE = "charge::json, (charge::json ->> 0)::float8"
_INSERT_ITEMS = f"""
INSERT INTO goalkit_log_items (key, document, stamp, log, number, body, change, folded, charge, charged_at)
SELECT key, name, stamp, log, number, body, change, folded, {_CHARGE}
"""


def _assignments(values: dict[str, str]) -> str:
    # A column that is set to what it was leaves its index alone, and a body that is kept is not copied.
    plain = ", ".join(f"{column} = {values[column]}" for column in _ALWAYS)
    return f"{plain}, body = coalesce({values['body']}, document.body), format = {FORMAT_VERSION}, reserved_for = NULL"


# The items are joined to the row that the first part wrote, so a commit that loses its race adds none.
_COMMIT = f"""
WITH written AS ({{}} RETURNING key, name, stamp, {_PARAMETERS["base_stamp"]} AS base_stamp), appended AS (
    {_INSERT_ITEMS} FROM written, unnest({_ITEM_ARRAYS}) AS item ({_ITEM_NAMES})
)
SELECT {_ANNOUNCE}, {_PARAMETERS["ticket"]} FROM written
"""
_INSERTED = ("key", "name", "body", *_ALWAYS)
FIRST_COMMIT = _COMMIT.format(f"""
INSERT INTO goalkit_documents ({", ".join(_INSERTED)}, first_stamp, format)
SELECT {", ".join(_PARAMETERS[column] for column in _INSERTED)}, {_PARAMETERS["stamp"]}, {FORMAT_VERSION}
WHERE {IS_THIS_FORMAT} ON CONFLICT DO NOTHING
""")
NEXT_COMMIT = _COMMIT.format(f"""
UPDATE goalkit_documents AS document SET {_assignments(_PARAMETERS)}
WHERE key = {_PARAMETERS["key"]} AND name = {_PARAMETERS["name"]} AND stamp = {_PARAMETERS["base_stamp"]}
AND {_is_free_for(_PARAMETERS["ticket"])} AND {IS_THIS_FORMAT}
""")
# Many commits. It skips a row that is locked, so it neither holds the others up nor deadlocks. Its last parameter
# gives the stamp of each item's commit.
SHARED_COMMIT = f"""
WITH wanted AS (
    SELECT * FROM unnest({", ".join(f"{parameter}[]" for parameter in _PARAMETERS.values())})
    AS wanted ({", ".join(COMMIT_TYPES)})
), free AS (
    SELECT wanted.* FROM wanted, LATERAL (
        SELECT 1 FROM goalkit_documents WHERE key = wanted.key AND name = wanted.name AND stamp = wanted.base_stamp
        AND {_is_free_for("wanted.ticket")} FOR NO KEY UPDATE SKIP LOCKED
    ) AS locked WHERE {IS_THIS_FORMAT}
), written AS (
    UPDATE goalkit_documents AS document SET {_assignments({column: f"free.{column}" for column in COMMIT_TYPES})}
    FROM free WHERE document.key = free.key AND document.name = free.name
    RETURNING document.key, document.name, document.stamp, free.base_stamp
), appended AS (
    {_INSERT_ITEMS} FROM written
    JOIN unnest({_ITEM_ARRAYS}, ${len(COMMIT_TYPES) + len(ITEM_TYPES) + 1}::bigint[]) AS item ({_ITEM_NAMES}, stamp)
    USING (stamp)
)
SELECT stamp, {_ANNOUNCE} FROM written
"""
HAS_STAMP = (
    f"SELECT 1 FROM goalkit_documents WHERE key = %s AND name = %s AND stamp = %s AND {IS_THIS_FORMAT} FOR SHARE"
)
# A later commit replaces the document's stamp, but never an item's.
LANDED = """
SELECT 1 FROM goalkit_documents WHERE key = %(key)s AND name = %(name)s AND %(stamp)s IN (stamp, first_stamp)
UNION ALL
SELECT 1 FROM goalkit_log_items WHERE key = %(key)s AND log = %(log)s AND number = %(number)s AND stamp = %(stamp)s
"""
PUT_ITEMS = f"""
INSERT INTO goalkit_log_items (key, document, stamp, log, number, body, folded, charge, charged_at)
SELECT %s::text, %s::text, 0, %s::text, number, body, folded, {_CHARGE}
FROM unnest(%b::bigint[], %b::bytea[], %b::bytea[], %b::text[]) AS item (number, body, folded, charge)
ON CONFLICT (key, log, number) DO UPDATE
SET body = excluded.body, folded = excluded.folded, change = NULL, charge = excluded.charge,
charged_at = excluded.charged_at
"""
RESERVE = f"""
WITH reserved AS (
    UPDATE goalkit_documents
    SET reserved_for = %(ticket)s, reserved_until = clock_timestamp() + make_interval(secs => %(seconds)s)
    WHERE key = %(key)s AND name = %(name)s AND {_is_free_for("%(ticket)s")} AND {IS_THIS_FORMAT} RETURNING 1
)
SELECT EXISTS (TABLE reserved) OR NOT EXISTS (SELECT 1 FROM goalkit_documents WHERE key = %(key)s AND name = %(name)s)
"""
LOCK_DOCUMENTS = f"""
SELECT name, first_stamp, updated_at FROM goalkit_documents WHERE key = %s AND {IS_THIS_FORMAT} ORDER BY name FOR UPDATE
"""
DELETE = """
WITH items AS (
    DELETE FROM goalkit_log_items WHERE key = %(key)s AND document = ANY (%(names)s)
    RETURNING number, charge, charged_at
), kept AS (
    INSERT INTO goalkit_log_items (key, log, number, document, stamp, body, charge, charged_at)
    SELECT %(kept_key)s, %(kept_log)s, number, '', 0, '', charge, charged_at FROM items WHERE charged_at IS NOT NULL
)
DELETE FROM goalkit_documents WHERE key = %(key)s AND name = ANY (%(names)s)
"""
