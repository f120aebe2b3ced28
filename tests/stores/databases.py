"""SQL for a test that reaches behind a store's back, and cheap processes to kill."""

import os
import sqlite3
import traceback
import warnings
from contextlib import closing


def run_sql(target, sql, *values):
    if "://" not in target:
        with closing(sqlite3.connect(target, isolation_level=None)) as db:
            return db.execute(sql, values).fetchall()
    import psycopg

    with psycopg.connect(target, autocommit=True) as connection:
        cursor = connection.execute(sql.replace("?", "%s"), values or None)
        return cursor.fetchall() if cursor.description else None


def forked(function, *arguments):
    """The id of a child that calls `function`, and exits with 1 if that raises."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # of a fork with threads
        if pid := os.fork():
            return pid
    try:
        function(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def table(target, name):
    """The name in this store of the table that SQLite calls `name`."""
    return "goalkit_" + name.replace("snapshots", "documents") if "://" in target else name
