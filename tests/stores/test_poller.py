"""Sleeping goals share one query, and wake when their own goal changes."""

import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import goalkit
from goalkit.stores.format.parts import Document
from goalkit.stores.poller import Poller, Watch

MAIN = Document("main", str.encode, bytes.decode)
POLL_SECONDS = 0.03


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("goalkit.stores.poller.POLL_SECONDS", POLL_SECONDS)


def test_sleeping_goals_share_one_query_and_only_the_changed_one_wakes(any_store, monkeypatch):
    async def agent(turn):
        await turn.call("wait_goal", {"seconds": 3600, "reason": "The build is slow."})

    def counted(name):
        method = getattr(any_store, name)

        def call(store, *arguments):
            calls.append((name, len(arguments[0])))
            return method(*arguments)

        monkeypatch.setattr(type(any_store), name, call)

    async def until(condition):
        while not condition():
            await asyncio.sleep(0.02)

    async def main():
        runtimes = [goalkit.AsyncRuntime(any_store, f"k{n}", verifier=lambda _: None) for n in range(50)]
        await asyncio.gather(*(runtime.create("Work") for runtime in runtimes))
        runs = [asyncio.create_task(goalkit.run_async(runtime, agent)) for runtime in runtimes]
        await until(lambda: calls[-2:] == [("stamps", 50)] * 2)
        calls.clear()
        await until(lambda: len(calls) >= 2)
        assert set(calls) == {("stamps", 50)}
        await runtimes[7].pause()
        assert (await runs[7]).status == "paused"
        assert sum(run.done() for run in runs) == 1

    calls = []
    counted("stamps"), counted("load")
    asyncio.run(asyncio.wait_for(main(), 60))


@pytest.mark.parametrize("change", ["commit", "delete", "create"])
def test_a_sync_sleeper_notices_another_stores_change(durable_target, change):
    with goalkit.open_store(durable_target) as store, goalkit.open_store(durable_target) as other:
        head = None if change == "create" else other.commit("chat", MAIN, None, "old", [])
        with ThreadPoolExecutor(1) as thread:
            sleeping = thread.submit(store.wait_for_change, "chat", MAIN, head, 30)
            time.sleep(1.5 * POLL_SECONDS)
            assert not sleeping.done()
            other.delete("chat") if change == "delete" else other.commit("chat", MAIN, head, "new", [])
            sleeping.result(10)


def test_a_wait_ends_at_its_time_and_then_the_thread_does(store):
    before = set(threading.enumerate())
    store.wait_for_change("chat", MAIN, None, 0.01)
    asyncio.run(store.run_async(store.wait_for_change, ("chat", MAIN, None, 0.01)))
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_sleepers_sleep_through_an_outage_and_wake_at_any_other_failure():
    codes = ["store_too_new", "store_unreachable", "store_unreachable"]

    def read_stamps(documents):
        raise goalkit.StoreError("It failed.", code=codes.pop())

    began = time.monotonic()
    Poller().wait(read_stamps, Watch(("chat", "main"), 1), 30)
    assert (codes, time.monotonic() - began < 20) == ([], True)
