import asyncio
import io
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

import goalkit
from goalkit.stores.base import KeyFilter
from goalkit.stores.draft import ConversationDraft
from goalkit.stores.format.parts import Document, Log
from tests.stores.databases import run_sql

# The kernel refuses to grow any file past the limit, as it does on a full disk. Then room is made.
FILLER = """
import resource, sys, goalkit
with goalkit.open_store(sys.argv[1]) as store:
    runtime = goalkit.Runtime(store, "chat", verifier=lambda request: goalkit.Verdict(False, "No."))
    runtime.create("Work")
    turn, heard = runtime.begin_turn(), []
    runtime.subscribe(heard.append)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, before[1]))
    try:
        for count in range(1000):
            turn.record_tool("sh", f"output {count} " * 500)
    except goalkit.StoreError as error:
        print(count, error)
    assert len(heard) == count
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        turn.finish(tokens=5)
    except goalkit.StoreError:
        assert runtime.goal.turn_count == 0
    resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert turn.record_tool("sh", "room again") == f"e{count + 1}"
    turn.finish(tokens=5)
"""


def test_a_full_disk_fails_the_write_and_loses_nothing(sqlite_target):
    done = subprocess.run([sys.executable, "-c", FILLER, sqlite_target], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    count = int(done.stdout.split()[0])
    assert count > 0
    assert sqlite_target in done.stdout
    assert run_sql(sqlite_target, "PRAGMA integrity_check") == [("ok",)]
    with goalkit.open_store(sqlite_target) as store:
        runtime = goalkit.Runtime(store, "chat")
        expected = [*(f"output {each} " * 500 for each in range(count)), "room again"]
        assert [runtime.evidence(f"e{number}").content for number in range(1, count + 2)] == expected
        assert (runtime.goal.turn_count, runtime.goal.tokens_used) == (1, 5)


def test_a_write_that_fills_the_file_half_way_is_undone_whole(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        runtime = goalkit.Runtime(store, "chat")
        runtime.create("Work")
        # This leaves room for the record, and not for its searchable text.
        store._tables._database._connections.writer.execute("PRAGMA max_page_count = 80")
        with pytest.raises(goalkit.StoreError, match="disk is full"):
            runtime.record_user("x" * 100_000)
        assert [entry.cause for entry in runtime.history()] == ["create"]
        assert runtime.record_user("short") == "e1"


@pytest.mark.parametrize("content", [b"x", b"my notes\n" * 200], ids=["one byte", "text"])
def test_another_kind_of_file_is_left_alone(sqlite_target, content):
    Path(sqlite_target).write_bytes(content)
    with pytest.raises(goalkit.StoreError) as raised:
        goalkit.open_store(sqlite_target)
    assert (raised.value.code, Path(sqlite_target).read_bytes()) == ("not_a_store", content)


def test_another_programs_database_is_left_alone(sqlite_target):
    run_sql(sqlite_target, "CREATE TABLE items (name)")
    before = Path(sqlite_target).read_bytes()
    with pytest.raises(goalkit.StoreError) as raised:
        goalkit.open_store(sqlite_target)
    assert (raised.value.code, Path(sqlite_target).read_bytes()) == ("not_a_store", before)


def test_a_newer_format_is_refused(sqlite_target):
    goalkit.open_store(sqlite_target).close()
    run_sql(sqlite_target, "PRAGMA user_version = 99")
    with pytest.raises(goalkit.StoreError, match="version 99") as raised:
        goalkit.open_store(sqlite_target)
    assert raised.value.code == "store_too_new"


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(goalkit.StoreError, match="no folder"):
        goalkit.open_store(tmp_path / "absent" / "goals.db")


def test_deleted_text_is_in_none_of_the_files(sqlite_target, tmp_path):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    with goalkit.open_store(sqlite_target) as store:
        for key in ("private", "public"):
            runtime = goalkit.Runtime(store, key)
            runtime.create(f"A {key} objective")
            for length in range(1, 3000, 400):
                runtime.record_user(f"{key} words " * length)
        assert b"private" in on_disk()
        goalkit.delete_conversation(store, "private")
        assert b"private" not in on_disk()
        assert b"public" in on_disk()


def test_no_write_is_acknowledged_once_the_file_is_deleted(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        runtime = goalkit.Runtime(store, "chat")
        runtime.create("Work")
        Path(sqlite_target).unlink()
        with pytest.raises(goalkit.StoreError, match="deleted or replaced"):
            runtime.pause()


def test_no_operator_works_on_a_file_that_took_the_stores_place(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        goalkit.Runtime(store, "chat").create("Work")
        goalkit.export_conversation(store, "chat", file := io.BytesIO())
        Path(sqlite_target).unlink()
        for operation in (
            lambda: goalkit.import_conversation(store, io.BytesIO(file.getvalue()), key="copy"),
            lambda: goalkit.export_conversation(store, "chat", io.BytesIO()),
            lambda: goalkit.delete_conversation(store, "chat"),
        ):
            with pytest.raises(goalkit.StoreError, match="deleted or replaced"):
                operation()
        assert not Path(sqlite_target).exists()


def test_every_connection_syncs_through_the_drives_cache(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        connections = store._tables._database._connections.all
        assert {each.execute("SELECT * FROM pragma_synchronous").fetchone() for each in connections} == {(2,)}
        assert {each.execute("PRAGMA fullfsync").fetchone() for each in connections} == {(1,)}


def test_no_text_is_encoded_or_folded_under_the_write_lock(sqlite_target):
    def with_lock_free(function):
        def checked(text):
            with closing(sqlite3.connect(sqlite_target, timeout=0)) as other:
                other.execute("BEGIN IMMEDIATE")
            calls.append(function)
            return function(text)

        return checked

    calls, document = [], Document("main", with_lock_free(str.encode), bytes.decode)
    notes = Log("notes", with_lock_free(str.encode), bytes.decode, with_lock_free(str))
    with goalkit.open_store(sqlite_target) as store:
        assert store.commit("a", document, None, "value", [(notes, 1, ["note"] * 20)])
        assert asyncio.run(store.run_async(store.commit, ("b", document, None, "value", [(notes, 1, ["note"] * 20)])))
        with closing(ConversationDraft()) as draft:
            draft.append(document, notes, ["note"] * 20)
            draft.put(document, "value")
            assert store.add("c", draft)
    assert calls.count(str) == 60


def test_a_damaged_record_stops_no_later_commit_or_search(sqlite_target):
    def decode(body):
        if body == b"{":
            raise goalkit.StoreError("It is damaged.", code="store_damaged")
        return body.decode()

    document, notes = Document("main", str.encode, bytes.decode), Log("notes", str.encode, decode, str)
    with goalkit.open_store(sqlite_target) as store:
        head = store.commit("chat", document, None, "value", [(notes, 1, ["note"] * 3)])
        run_sql(sqlite_target, "UPDATE log_items SET body = '{' WHERE number = 2")
        assert store.find("chat", notes, range(1, 4), "note", 9) == [3, 1]
        assert store.commit("chat", document, head, "value", [(notes, 4, ["other"] * 20)])
        assert store.find("chat", notes, range(1, 24), "note", 9) == [3, 1]


@pytest.mark.parametrize(
    "selection",
    [
        KeyFilter(prefix="tenant-07/"),
        KeyFilter(after="tenant-29/"),
        KeyFilter(label="paused"),
        KeyFilter(label="active", prefix="tenant-07/"),
        KeyFilter(updated_before=7200),
    ],
    ids=["prefix", "after", "status", "status and prefix", "age"],
)
def test_a_listing_steps_over_no_conversation_that_it_leaves_out(sqlite_target, selection):
    with goalkit.open_store(sqlite_target) as store:
        run_sql(
            sqlite_target,
            """WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 29999)
            INSERT INTO documents SELECT printf('tenant-%02d/%d', n / 1000, n), 'goal', 1, 2, iif(n < 29990, 1e9, 1), 0,
                1, iif(n < 29990, 'active', 'paused'), iif(n < 29990, 277777, 0), '', 0, 0, 0, NULL, NULL
            FROM numbers""",
        )
        steps = []
        [reader] = store._tables._database._connections.idle_readers
        reader.set_progress_handler(lambda: steps.append(None), 1)
        assert len(store._tables.scan("goal", selection, 10)) == 10
    assert len(steps) < 3000


def test_finding_work_steps_over_no_goal_that_is_finished_or_waiting(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        run_sql(
            sqlite_target,
            """WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 9999)
            INSERT INTO documents (key, name, due_at, wake_at) SELECT n, 'goal', nullif(n % 2, 0) * 1e11,
                nullif(n % 2, 0) * 1e11 FROM numbers""",
        )
        goalkit.Runtime(store, "new").create("Work")
        steps = []
        [reader] = store._tables._database._connections.idle_readers
        reader.set_progress_handler(lambda: steps.append(None), 1)
        assert store.due_keys("", 1e10, 10) == ["new"]
    assert len(steps) < 200


def test_a_new_store_and_all_beside_it_are_its_owners_alone(sqlite_target, tmp_path):
    with goalkit.open_store(sqlite_target) as store:
        goalkit.Runtime(store, "chat").create("Work")
        store.folder_for("chat")
        assert [path.stat().st_mode & 0o077 for path in tmp_path.iterdir()] == [0] * 4


@pytest.mark.parametrize("has_ofd_locks", [True, False])
def test_no_one_writes_between_anothers_commit_and_the_end_of_its_checkpoint(sqlite_target, has_ofd_locks, monkeypatch):
    """SQLite's own lock ends with the commit, and its WAL-reset bug needs a write just then."""

    def after_a_commit(writer):
        assert not writer.in_transaction
        with pytest.raises(goalkit.StoreError, match="locked"):
            goalkit.Runtime(other, "chat").create("Work")
        return True

    monkeypatch.setattr("goalkit.stores.sqlite.connections.BUSY_SECONDS", 0.05)
    if not has_ofd_locks:
        monkeypatch.setattr("goalkit.stores.sqlite.locks._are_supported", lambda folder: False)
    with goalkit.open_store(sqlite_target) as store, goalkit.open_store(sqlite_target) as other:
        store._tables._database._as_only_writer(after_a_commit, time.monotonic())
        assert goalkit.Runtime(other, "chat").create("Work").status == "active"
