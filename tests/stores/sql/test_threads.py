"""Async callers share commits, on threads that nothing else can fill."""

import asyncio
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import patch

import pytest

import goalkit
from goalkit.stores.format.parts import Document, Log

MAIN = Document("main", str.encode, bytes.decode)
NOTES = Log("notes", str.encode, bytes.decode, str)


@pytest.fixture
def opened(durable_target):
    with goalkit.open_store(durable_target) as store:
        yield store


def commit_together(store, commits):
    """Each outcome, and how many commits each transaction was offered. All but the first arrive while it is busy."""
    sizes, queued, write_together = [], threading.Event(), store._tables.write_together

    def held(commits, began):
        sizes.append(len(commits))
        queued.wait(10)
        return write_together(commits, began)

    async def main():
        first = asyncio.ensure_future(store.run_async(store.commit, ("first", MAIN, None, "", [])))
        while not sizes:
            await asyncio.sleep(0.001)
        rest = asyncio.gather(*(store.run_async(store.commit, each) for each in commits), return_exceptions=True)
        await asyncio.sleep(0)
        queued.set()
        await first
        return await rest

    store._tables.write_together = held
    return asyncio.run(main()), sizes[1:]


def next_commits(store, keys):
    heads = {key: store.commit(key, MAIN, None, "old", []) for key in dict.fromkeys(keys)}
    return [(key, MAIN, heads[key], f"new {n}", [(NOTES, 1, [f"Note {n}"])]) for n, key in enumerate(keys)]


def test_commits_that_arrive_together_share_one_transaction(opened):
    commits = next_commits(opened, "abcdefgh")
    with patch.object(opened._tables, "write", wraps=opened._tables.write) as write_alone:
        heads, sizes = commit_together(opened, commits)
    assert sizes == [8]
    assert {call.args[0].commits[0].key for call in write_alone.call_args_list} <= {"first"}
    for number, (key, head) in enumerate(zip("abcdefgh", heads, strict=True)):
        assert opened.load(key, MAIN, None) == head
        assert opened.find(key, NOTES, range(1, 2), f"note {number}", 1) == [1]


def test_of_shared_commits_on_one_head_exactly_one_wins(opened):
    heads, _ = commit_together(opened, next_commits(opened, "aaaab"))
    [winner] = filter(None, heads[:4])
    assert opened.load("a", MAIN, None) == winner
    assert opened.read("a", NOTES, [1]) == [winner.value.replace("new", "Note")]
    assert heads[4].value == "new 4"


def test_a_bad_commit_fails_none_that_shared_its_transaction(opened):
    good, unencodable, refused = next_commits(opened, "abc")
    commits = [good, (*unencodable[:3], "\ud800", []), (*refused[:4], [(NOTES, 1, ["one"]), (NOTES, 1, ["twice"])])]
    outcomes, _ = commit_together(opened, commits)
    assert [type(each).__name__ for each in outcomes] == ["Head", "UnicodeEncodeError", "StoreError"]
    assert [opened.load(key, MAIN, None).value for key in "abc"] == ["new 0", "old", "old"]


def test_a_full_default_executor_does_not_hold_up_the_store(opened):
    async def main():
        loop, release = asyncio.get_running_loop(), threading.Event()
        loop.set_default_executor(ThreadPoolExecutor(1))
        busy = loop.run_in_executor(None, release.wait)
        runtime = goalkit.AsyncRuntime(opened, "chat")
        try:
            await asyncio.wait_for(runtime.create("Work"), 20)
            return await asyncio.wait_for(runtime.history(), 20)
        finally:
            release.set()
            await busy

    assert len(asyncio.run(main())) == 1


def test_async_writers_wait_for_sqlites_lock_side_by_side_and_readers_not_at_all(sqlite_target, monkeypatch):
    monkeypatch.setattr("goalkit.stores.sqlite.connections.BUSY_SECONDS", 1)

    async def main(store):
        writes = [store.run_async(store.commit, (f"k{n}", MAIN, None, "", [])) for n in range(40)]
        outcomes = asyncio.gather(*writes, return_exceptions=True)
        await asyncio.sleep(0.05)
        assert await store.run_async(store.load, ("k0", MAIN, None)) is None
        assert not outcomes.done()
        return await outcomes

    with goalkit.open_store(sqlite_target) as store, closing(sqlite3.connect(sqlite_target)) as other:
        other.execute("BEGIN IMMEDIATE")
        began = time.monotonic()
        assert all("locked" in str(outcome) for outcome in asyncio.run(main(store)))
    assert time.monotonic() - began < 5  # four at a time, they would take 10 seconds


def test_a_closed_store_refuses_async_calls_and_leaves_no_thread(opened):
    before = set(threading.enumerate())
    runtime = goalkit.AsyncRuntime(opened, "chat")
    asyncio.run(runtime.create("Work"))
    asyncio.run(runtime.history())
    own = [thread for thread in set(threading.enumerate()) - before if thread.name.startswith("goalkit-")]
    opened.close()
    for thread in own:
        thread.join(10)
    assert [thread.is_alive() for thread in own] == [False] * max(len(own), 2)
    with pytest.raises(goalkit.StoreError, match="closed"):
        asyncio.run(runtime.pause())
