"""Stores that earlier releases really wrote: read as they are, and migrated under kills, races and damage."""

import io
import itertools
import os
import re
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from subprocess import PIPE
from urllib.parse import quote

import pytest

import goalkit
from goalkit.conversations.listing import prune_conversations, sum_usage
from goalkit.stores.base import FORMAT_VERSION
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import audited
from tests.stores.databases import forked, run_sql, table

KEYS = ["a", "b", "c"]
FILL = """
import sys, goalkit
with goalkit.open_store(sys.argv[1]) as store:
    for key in "abc":
        runtime = goalkit.Runtime(store, key, verifier=lambda _: goalkit.Verdict(False, "Not yet."))
        runtime.create("Old work")
        runtime.replace(f"Work {key}")
        turn = runtime.begin_turn()
        for number in range(3):
            turn.record_tool("sh", f"Output {key}{number}")
        turn.call("update_goal", {"status": "complete", "reason": "Done."})
        turn.finish(tokens=5)
        goalkit.Context(store, key).extend([{"role": "user", "content": key}])
"""
OLD_WORKER = """
import io, sys, goalkit
store = goalkit.open_store(sys.argv[1])
runtime = goalkit.Runtime(store, "a", verifier=lambda _: goalkit.Verdict(True, "Yes."))
turn = runtime.begin_turn()
for _ in range(8):  # until PostgreSQL's statements are prepared
    turn.spend(1)
print("running", flush=True)
sys.stdin.readline()
for attempt in (
    lambda: turn.record_tool("sh", "late"),
    lambda: turn.finish(),
    lambda: runtime.goal,
    lambda: runtime.history(),
    lambda: goalkit.Runtime(store, "new").create("Work"),
    lambda: goalkit.Context(store, "a").extend([{"role": "user", "content": "late"}]),
    lambda: goalkit.delete_conversation(store, "b"),
    lambda: list(goalkit.list_conversations(store)),
    lambda: goalkit.open_store(sys.argv[1]),
):
    try:
        print("did", attempt())
    except goalkit.StoreError as error:
        print(error.code)
"""


@pytest.fixture(scope="session")
def originals():
    """What each release wrote into each kind of store, which the tests copy."""
    made = {}
    yield made
    for (_, is_postgres), original in made.items():
        if is_postgres:
            run_sql(os.environ["GOALKIT_TEST_POSTGRES"], f"DROP SCHEMA {original} CASCADE")


@pytest.fixture
def old_target(each_release, durable_target, originals, tmp_path_factory):
    kind = each_release.format_version, "://" in durable_target
    if "://" not in durable_target:
        if kind not in originals:
            each_release.run("-c", FILL, path := tmp_path_factory.mktemp("original") / "goals.db")
            originals[kind] = path
        return shutil.copy(originals[kind], durable_target)
    if kind not in originals:
        run_sql(durable_target, f"CREATE SCHEMA {(schema := f'original_{os.urandom(8).hex()}')}")
        originals[kind] = schema
        each_release.run("-c", FILL, durable_target.rpartition(quote("="))[0] + quote(f"={schema}"))
    for (name,) in run_sql(durable_target, "SELECT tablename FROM pg_tables WHERE schemaname = ?", originals[kind]):
        source = f"{originals[kind]}.{name}"
        run_sql(durable_target, f"CREATE TABLE {name} (LIKE {source} INCLUDING ALL); INSERT INTO {name} TABLE {source}")
    return durable_target


@pytest.fixture
def old_table(each_release, old_target):
    """The name that a table of today had then."""
    old_names = {"documents": "sheets", "snapshots": "sheets", "log_items": "items"}
    return lambda name: table(old_target, old_names[name] if each_release.format_version == 1 else name)


def stored_version(target):
    return run_sql(target, "SELECT version FROM goalkit_format" if "://" in target else "PRAGMA user_version")[0][0]


def assert_whole(store, key):
    runtime = goalkit.Runtime(store, key, verifier=ScriptedVerifier(True))
    assert [(goal.objective, goal.tokens_used) for goal in runtime.goals()] == [("Old work", 0), (f"Work {key}", 5)]
    assert [entry.cause for entry in runtime.history()].count("evidence") == 3
    assert goalkit.Context(store, key).view(tags=False) == [{"role": "user", "content": key}]
    turn = runtime.begin_turn()
    turn.record_tool("sh", f"Output {key}3")
    assert turn.call("search_evidence", {"query": f"OUTPUT {key}"}).count('"ref"') == 4


def all_that_is_read(store):
    goalkit.export_conversation(store, "b", exported := io.BytesIO())
    runtime, just_after_a = goalkit.Runtime(store, "a"), goalkit.Runtime(store, "a").goal.updated_at + 0.001
    old = [[*prune_conversations(store, just_after_a + late, status="active", dry_run=True)] for late in (-1, 0, 1e6)]
    listed = [*goalkit.list_conversations(store)]
    return listed, runtime.goals(), runtime.history(), audited(store, "c"), exported.getvalue(), old


def test_a_read_only_store_shows_all_that_a_migration_would_and_changes_nothing(old_target, old_table, each_release):
    run_sql(old_target, f"DELETE FROM {old_table('documents')} WHERE key = 'a' AND name = 'context'")
    with goalkit.open_store(old_target, read_only=True) as store:
        seen = all_that_is_read(store)
        for write in goalkit.Runtime(store, "a").pause, lambda: goalkit.delete_conversation(store, "a"):
            with pytest.raises(goalkit.StoreError, match="read_only"):
                write()
    assert (store.migrated_from, stored_version(old_target)) == (None, each_release.format_version)
    assert [len(old) for old in seen[-1]] == [0, 1, 3]
    with goalkit.open_store(old_target) as store:
        assert all_that_is_read(store) == seen


def test_a_store_that_is_not_there_reads_as_empty_and_is_not_made(durable_target):
    with goalkit.open_store(durable_target, read_only=True) as store:
        assert [*goalkit.list_conversations(store)] == []
        with pytest.raises(goalkit.StoreError, match="read_only"):
            goalkit.Runtime(store, "a").create("Work")
    if "://" in durable_target:
        assert not run_sql(durable_target, "SELECT 1 FROM pg_tables WHERE schemaname = current_schema")
    else:
        assert not os.path.exists(durable_target)


def test_a_migration_says_so_keeps_everything_and_indexes_it(old_target, each_release, caplog):
    with goalkit.open_store(old_target) as store, goalkit.open_store(old_target) as later:
        assert (store.migrated_from, later.migrated_from) == (each_release.format_version, None)
        assert caplog.text.count("migrated from format") == 1
        assert store.due_keys("", time.time(), 9) == KEYS
        assert sum_usage(store).total_tokens == 15
        for key in KEYS:
            assert_whole(store, key)


def test_a_migration_gives_up_on_a_lock_and_changes_nothing(old_target, old_table, each_release, monkeypatch):
    if "://" in old_target:
        monkeypatch.setattr("goalkit.stores.postgres.schema.LOCK_WAIT_SECONDS", 0.1)
        other, lock = pytest.importorskip("psycopg").connect(old_target), f"TABLE {old_table('log_items')}"
    else:
        monkeypatch.setattr("goalkit.stores.sqlite.connections.BUSY_SECONDS", 0.1)
        other, lock = sqlite3.connect(old_target), "BEGIN IMMEDIATE"
    with closing(other):
        other.execute(lock)
        with pytest.raises(goalkit.StoreError, match="locked"):
            goalkit.open_store(old_target)
    assert stored_version(old_target) == each_release.format_version


def migrate_until_killed(target, last):
    """It is killed at the statement with this number, of those that change anything."""
    numbers = itertools.count(1)

    def note(sql):
        if re.search(r"(?i)\b(create|alter|drop|insert|update|commit)\b", str(sql)) and next(numbers) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    if "://" in target:
        connection_class = pytest.importorskip("psycopg").Connection
        execute = connection_class.execute
        connection_class.execute = lambda self, sql, *more, **options: (
            execute(self, sql, *more, **options),
            note(sql),
        )[0]
    else:
        connect = sqlite3.connect

        def traced(*arguments, **options):
            (connection := connect(*arguments, **options)).set_trace_callback(note)
            return connection

        sqlite3.connect = traced
    goalkit.open_store(target)


@pytest.mark.parametrize("half", [1, 2])
def test_a_killed_migration_loses_nothing(old_target, each_release, half):
    last = 1 if half == 1 else 5 if "://" in old_target else 34 if each_release.format_version == 1 else 16
    assert os.waitpid(forked(migrate_until_killed, old_target, last), 0)[1] == signal.SIGKILL
    assert (stored_version(old_target) == FORMAT_VERSION) == (half == 2)
    with goalkit.open_store(old_target, read_only=True) as store:
        assert audited(store, "c").fault is None
    with goalkit.open_store(old_target) as store:
        assert sorted(store.due_keys("", time.time(), 9)) == KEYS
        goalkit.export_conversation(store, "c", io.BytesIO())
        assert sum_usage(store).total_tokens == 15
        for key in KEYS:
            assert_whole(store, key)


def test_workers_that_open_an_old_store_at_once_all_succeed(old_target):
    def start(number):
        with goalkit.open_store(old_target) as store:
            return goalkit.Runtime(store, KEYS[number % 3]).record_user("Hello")

    with ThreadPoolExecutor(6) as threads:
        assert sorted(threads.map(start, range(6))) == ["e4"] * 3 + ["e5"] * 3
    with goalkit.open_store(old_target) as store:
        for key in KEYS:
            assert_whole(store, key)


def test_a_running_worker_of_an_earlier_release_fails_and_changes_nothing(old_target, each_release):
    failure = "store_failed" if each_release.format_version == 1 else "store_too_new"
    with each_release.start("-c", OLD_WORKER, old_target, stdin=PIPE, stdout=PIPE) as worker:
        assert worker.stdout.readline() == "running\n"
        with goalkit.open_store(old_target) as store:
            before = [*goalkit.list_conversations(store)]
            assert worker.communicate("\n")[0].split() == [failure] * 8 + ["store_too_new"]
            assert [*goalkit.list_conversations(store)] == before
            assert before[0][1].tokens_used == 13


def test_a_damaged_goal_is_named_kept_as_it_was_and_upgraded_once_it_is_repaired(old_target, old_table, caplog):
    where = "WHERE key = 'b' AND name = 'goal'"
    [(body,)] = run_sql(old_target, f"SELECT body FROM {old_table('snapshots')} {where}")
    run_sql(old_target, f"UPDATE {old_table('snapshots')} SET body = ? {where}", body[:40])
    with goalkit.open_store(old_target) as store:
        assert "'b'" in caplog.text
        assert [(key, bool(goal)) for key, goal in goalkit.list_conversations(store)] == [
            ("a", True),
            ("b", False),
            ("c", True),
        ]
        with pytest.raises(goalkit.StoreError) as raised:
            goalkit.Runtime(store, "b").create("Over it")
        assert raised.value.code == "store_damaged"
        snapshots = table(old_target, "snapshots")
        assert run_sql(old_target, f"SELECT body FROM {snapshots} {where}") == [(body[:40],)]
        run_sql(old_target, f"UPDATE {snapshots} SET body = ? {where}", body)
        for key in KEYS:
            assert_whole(store, key)


@pytest.mark.parametrize("log", ["journal", "records"])
def test_a_goal_with_a_damaged_item_goes_on(old_target, old_table, log):
    damages = {"a": "DELETE FROM {}", "b": "UPDATE {} SET body = substr(body, 1, 9)"}
    for key, damage in damages.items():
        run_sql(old_target, damage.format(old_table("log_items")) + " WHERE (key, log, number) = (?, ?, 1)", key, log)
    with goalkit.open_store(old_target) as store:
        for key in damages:
            runtime = goalkit.Runtime(store, key)
            assert runtime.evidence(runtime.record_user("Hello")).content == "Hello"
            assert (runtime.goal.objective, runtime.goal.tokens_used) == (f"Work {key}", 5)


def test_a_store_that_became_newer_while_it_was_open_is_refused(durable_target):
    with goalkit.open_store(durable_target) as store:
        runtime = goalkit.Runtime(store, "chat")
        runtime.create("Work")
        goalkit.export_conversation(store, "chat", file := io.BytesIO())
        renumber = "UPDATE goalkit_format SET version = {}" if "://" in durable_target else "PRAGMA user_version = {}"
        run_sql(durable_target, renumber.format(FORMAT_VERSION + 1))
        for attempt in (
            runtime.pause,
            runtime.history,
            lambda: goalkit.Runtime(store, "new").create("Work"),
            lambda: [*goalkit.list_conversations(store)],
            lambda: goalkit.delete_conversation(store, "chat"),
            lambda: goalkit.export_conversation(store, "chat", io.BytesIO()),
            lambda: goalkit.import_conversation(store, io.BytesIO(file.getvalue()), key="copy"),
        ):
            with pytest.raises(goalkit.StoreError) as raised:
                attempt()
            assert raised.value.code == "store_too_new"
        run_sql(durable_target, renumber.format(FORMAT_VERSION))
        assert [(key, goal.status) for key, goal in goalkit.list_conversations(store)] == [("chat", "active")]
