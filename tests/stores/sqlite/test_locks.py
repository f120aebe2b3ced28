"""A tool in the worker's process may open and close the store's files at any moment, and so drop its POSIX locks."""

import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

import goalkit

fcntl = pytest.importorskip("fcntl")
pytestmark = pytest.mark.skipif(not hasattr(fcntl, "F_OFD_SETLK"), reason="the system has no such locks")

PAUSE = """
import sys, goalkit
with goalkit.open_store(sys.argv[1]) as store:
    goalkit.Runtime(store, "chat").pause()
"""
ANY_PROGRAM = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], timeout=0)
print(db.execute(sys.argv[2]).fetchall())
db.close()
"""
WRITE_AT_ONCE_OR_FAIL = """
import sys, goalkit, goalkit.stores.sqlite.connections as connections
connections.BUSY_SECONDS = 0.1
goalkit.Runtime(goalkit.open_store(sys.argv[1]), "other").create("Work")
"""
WRITER_THAT_GREPS = """
import glob, sys, threading, goalkit
def grep():
    while True:
        for name in glob.glob(sys.argv[1] + "*"):
            open(name, "rb").close()
runtime = goalkit.Runtime(goalkit.open_store(sys.argv[1]), "chat")
threading.Thread(target=grep, daemon=True).start()
sys.setswitchinterval(0.0002)
for number in range(15):
    text = f"{sys.argv[2]} {number} " + "x" * 60_000
    assert runtime.evidence(runtime.record_user(text)).content == text
"""


def python(program, *arguments, check=True):
    done = subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done


def grep(target):
    for path in Path(target).parent.iterdir():
        path.read_bytes()


@pytest.fixture
def opened(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        goalkit.Runtime(store, "chat").create("Work")
        yield store


def test_every_write_is_kept_and_a_pause_is_heard(opened, sqlite_target):
    runtime = goalkit.Runtime(opened, "chat")
    grep(sqlite_target)
    python(ANY_PROGRAM, sqlite_target, "SELECT count(*) FROM documents")
    runtime.record_user("Hello")
    assert (
        python(ANY_PROGRAM, sqlite_target, "SELECT count(*) FROM log_items WHERE log = 'records'").stdout == "[(1,)]\n"
    )
    grep(sqlite_target)
    python(PAUSE, sqlite_target)
    assert runtime.goal.status == "paused"


def test_another_store_that_closes_in_this_process_does_no_harm(opened, sqlite_target):
    goalkit.open_store(sqlite_target).close()
    python(PAUSE, sqlite_target)
    assert goalkit.Runtime(opened, "chat").resume().status == "active"


def test_no_one_else_writes_during_a_write_whose_locks_were_dropped(opened, sqlite_target):
    def work(connection):
        grep(sqlite_target)
        return python(WRITE_AT_ONCE_OR_FAIL, sqlite_target, check=False)

    assert "database is locked" in opened._tables._database.write(work, time.monotonic()).stderr


def test_a_snapshot_whose_locks_were_dropped_still_sees_one_moment(opened, sqlite_target):
    goalkit.Runtime(opened, "chat").record_user("Hello " * 2000)
    python(ANY_PROGRAM, sqlite_target, "PRAGMA wal_checkpoint(TRUNCATE)")
    with opened.snapshot("chat") as snapshot:
        grep(sqlite_target)
        python(PAUSE.replace('Runtime(store, "chat").pause()', 'delete_conversation(store, "chat")'), sqlite_target)
        assert goalkit.Runtime(snapshot, "chat").evidence("e1").content == "Hello " * 2000


def test_workers_that_grep_all_the_time_lose_nothing(opened, sqlite_target):
    with ThreadPoolExecutor(3) as threads:
        [*threads.map(lambda name: python(WRITER_THAT_GREPS, sqlite_target, name), "abc")]
    runtime = goalkit.Runtime(opened, "chat")
    assert len({runtime.evidence(f"e{number}").content for number in range(1, 46)}) == 45
    assert python(ANY_PROGRAM, sqlite_target, "PRAGMA integrity_check").stdout == "[('ok',)]\n"


@pytest.mark.parametrize("ending", ["store.close()", "del store", "pass", "os.waitpid(os.fork() or os._exit(0), 0)"])
def test_the_last_process_to_leave_leaves_one_file(sqlite_target, tmp_path, ending):
    start = 'import os, sys, goalkit; store = goalkit.open_store(sys.argv[1]); goalkit.Runtime(store, "a").create("b")'
    python(f"{start}; {ending}", sqlite_target)
    assert [path.name for path in tmp_path.iterdir()] == ["goals.db"]


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_no_write_is_acknowledged_once_a_file_beside_the_store_is_deleted(opened, sqlite_target, suffix):
    Path(sqlite_target + suffix).unlink()
    with pytest.raises(goalkit.StoreError, match=f"{suffix} was deleted"):
        goalkit.Runtime(opened, "chat").pause()


def test_a_store_that_is_named_by_a_link_is_protected_too(opened, sqlite_target, tmp_path):
    opened.close()
    (link := tmp_path / "link.db").symlink_to(sqlite_target)
    with goalkit.open_store(link) as store:
        grep(sqlite_target)
        python(PAUSE, sqlite_target)
        assert goalkit.Runtime(store, "chat").resume().status == "active"


def test_writers_wait_for_the_lock_side_by_side_and_readers_not_at_all(opened, sqlite_target, monkeypatch):
    monkeypatch.setattr("goalkit.stores.sqlite.connections.BUSY_SECONDS", 1)
    together = threading.Barrier(9)

    def write(_):
        together.wait()
        with pytest.raises(goalkit.StoreError, match="locked"):
            goalkit.Runtime(opened, "chat").pause()

    with closing(sqlite3.connect(sqlite_target, isolation_level=None)) as other, ThreadPoolExecutor(8) as threads:
        other.execute("BEGIN IMMEDIATE")
        writes, _, began = [threads.submit(write, each) for each in range(8)], together.wait(), time.monotonic()
        with goalkit.open_store(sqlite_target) as late:
            assert goalkit.Runtime(late, "chat").goal == goalkit.Runtime(opened, "chat").goal
        assert not any(each.done() for each in writes)
        [each.result() for each in writes]
    assert time.monotonic() - began < 5  # one after another, they would take 8 seconds
