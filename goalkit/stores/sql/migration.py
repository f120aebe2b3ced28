"""The second half of a migration: upgrading each goal and its journal.

The first half is one short transaction, in a database's `schema.py`. It changes the tables and their version, which
makes every worker of an earlier release fail. From then on each goal is upgraded in a transaction of its own, by
whoever reads it first. So a kill loses nothing, and no worker waits for the whole store.

A goal of format 1 is written anew, with its journal. One of format 2 only lacks what `indexed.py` gives.
"""

import logging
from collections.abc import Iterator
from contextlib import closing

from goalkit.errors import StoreError
from goalkit.stores.base import FORMAT_VERSION
from goalkit.stores.draft import ConversationDraft, DraftRow, updated_at
from goalkit.stores.format.goal import GOAL, JOURNAL, RECORDS, StoredGoal
from goalkit.stores.format.parts import Log
from goalkit.stores.format.upgrade import upgrade_goal
from goalkit.stores.indexed import encoded_charge
from goalkit.stores.sql.commits import DocumentRows, damaged, decode_head, encode_snapshot
from goalkit.stores.sql.tables import Tables

log = logging.getLogger("goalkit.stores")

_PAGE_KEYS = 100
_PAGE_ITEMS = 1000


def upgrade_all(tables: Tables) -> None:
    """Upgrade every goal that can be read, and name the others."""
    after = ""
    while keys := tables.older_goals(after, _PAGE_KEYS):
        for key in keys:
            try:
                upgrade_conversation(tables, key)
            except StoreError as error:
                if error.code != "store_damaged":
                    raise
                log.warning("%r: the goal is damaged, and was left in its older format", key)
        after = keys[-1]


def upgrade_conversation(tables: Tables, key: str) -> None:
    """Upgrade one goal, unless another worker is quicker. One that is damaged raises, and stays as it was."""
    with closing(ConversationDraft()) as draft:
        with tables.snapshot() as old:
            rows = old.document(key, GOAL.name, None)
            if rows is None or rows.format == FORMAT_VERSION:
                return
            goal = (from_format_1 if rows.format == 1 else _from_format_2)(draft, old, key, rows)
        tables.write_conversation(key, [encode_snapshot(key, GOAL, rows.stamp, goal, updated_at(GOAL, goal))], draft)


def from_format_1(draft: ConversationDraft, old: Tables, key: str, rows: DocumentRows) -> StoredGoal:
    """Put the upgraded items in the draft, and return the upgraded goal."""

    def read_record(number: int) -> bytes | None:
        return old.bodies(key, RECORDS.name, [number])[0]

    goal_body = rows.body
    try:
        for part, number, body in upgrade_goal(key, rows.body, _journal(old, key), read_record):
            if isinstance(part, Log):
                draft.add_row(GOAL, part, DraftRow(number, body, charge=_charge(body) if part is JOURNAL else None))
            else:
                goal_body = body
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise damaged(key, GOAL, f"it cannot be upgraded from format 1 ({error!r})") from error
    return GOAL.decode(goal_body)


def _from_format_2(draft: ConversationDraft, old: Tables, key: str, rows: DocumentRows) -> StoredGoal:
    goal = decode_head(key, GOAL, rows).value
    for number, body in _journal(old, key):
        if charge := _charge(body):
            draft.add_row(GOAL, JOURNAL, DraftRow(number, body, charge=charge))
    return goal


def _charge(entry_body: bytes) -> str | None:
    try:
        return encoded_charge(JOURNAL.decode(entry_body)) if b'tokens"' in entry_body else None
    except StoreError:  # the audit reports a damaged entry, which must not stop a migration
        return None


def _journal(tables: Tables, key: str) -> Iterator[tuple[int, bytes]]:
    unread = range(1, tables.last_number(key, JOURNAL.name) + 1)
    while unread:
        page = tables.bodies(key, JOURNAL.name, unread[:_PAGE_ITEMS])
        yield from ((number, body) for number, body in zip(unread, page, strict=False) if body is not None)
        unread = unread[len(page) :]
