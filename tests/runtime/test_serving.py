import asyncio
import threading
import time
from collections import Counter
from contextlib import asynccontextmanager, suppress

import pytest

import goalkit
from goalkit.runtime.serving import serve

DONE = {"status": "complete", "reason": "Done."}
ENDLESS = goalkit.Budget(tokens=None, turns=None)


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("goalkit.runtime.serving.POLL_SECONDS", 0.01)


async def accept(request):
    return goalkit.Verdict(True, "Yes.")


async def finish(turn):
    await turn.call("update_goal", DONE)


def maker(store, agent, **options):
    return lambda key: (goalkit.AsyncRuntime(store, key, verifier=accept, **options), agent)


@asynccontextmanager
async def serving(store, make, **options):
    worker = asyncio.create_task(serve(store, make, **options))
    try:
        async with asyncio.timeout(20):  # less than a default lease
            yield
    finally:
        worker.cancel()
        with suppress(asyncio.CancelledError):
            await worker


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def create(store, *keys):
    for key in keys:
        goalkit.Runtime(store, key).create("Work", budget=ENDLESS)


def complete(store):
    return [key for key, _ in goalkit.list_conversations(store, status="complete")]


def test_two_workers_run_each_turn_once_and_keep_to_their_prefix_and_their_slots(durable_target):
    turns, at_once = Counter(), []

    async def agent(turn):
        at_once.append(turn.id)
        assert len(at_once) <= 6
        turns[turn.key] += 1
        await turn.record_tool("sh", f"step {turns[turn.key]}")
        if turns[turn.key] == 2:
            await finish(turn)
        at_once.remove(turn.id)

    async def main(one, other):
        async with serving(one, maker(one, agent), concurrency=3, prefix="a/"):  # noqa: SIM117
            async with serving(other, maker(other, agent), concurrency=3, prefix="a/"):
                await until(lambda: len(complete(one)) == 12)

    with goalkit.open_store(durable_target) as one, goalkit.open_store(durable_target) as other:
        create(one, "b/other", *(f"a/{number}" for number in range(12)))
        asyncio.run(main(one, other))
    assert turns == {f"a/{number}": 2 for number in range(12)}


def test_a_goal_that_waits_or_needs_approval_holds_no_slot_and_goes_on_when_it_may(any_store):
    seen = []

    async def agent(turn):
        seen.append(turn.key)
        if turn.key == "waits" and seen.count("waits") == 1:
            await turn.call("wait_goal", {"seconds": 3600, "reason": "The build is slow."})
        elif turn.key != "asks" or (await turn.ask_approval("pay", {"usd": 1})).status == "approved":
            await finish(turn)

    async def main():
        async with serving(any_store, maker(any_store, agent), concurrency=1):
            await until(lambda: complete(any_store) == ["works"])
            assert any_store.due_keys("", time.time(), 9) == []
            assert any_store.due_keys("", time.time() + 3601, 9) == ["waits"]
            goalkit.Runtime(any_store, "waits").wake()
            goalkit.Runtime(any_store, "paused").resume()
            asks = goalkit.Runtime(any_store, "asks")
            asks.decide(asks.goal.approvals[0].id, accepted=True)
            await until(lambda: len(complete(any_store)) == 4)

    create(any_store, "waits", "asks", "paused", "works")
    goalkit.Runtime(any_store, "paused").pause()
    asyncio.run(main())
    assert seen[:3] == ["waits", "asks", "works"]


def test_endless_goals_take_turns_and_starve_no_newcomer(any_store):
    turns = Counter()

    async def agent(turn):
        turns[turn.key] += 1
        await (finish(turn) if turn.key == "new" else turn.record_tool("sh", f"step {turns.total()}"))

    async def main():
        async with serving(any_store, maker(any_store, agent), concurrency=1):
            await until(lambda: min(turns["a"], turns["b"]) >= 3)
            create(any_store, "new")
            await until(lambda: complete(any_store))

    create(any_store, "a", "b")
    asyncio.run(main())


def test_a_goal_that_cannot_be_driven_is_tried_again_later_and_stops_no_other(store, caplog):
    tries = Counter()

    async def make(key):
        tries[key] += 1
        if key == "broken" and tries[key] < 3:
            raise LookupError("no such tenant")
        return goalkit.AsyncRuntime(store, "good" if key == "mixed up" else key, verifier=accept), finish

    async def main():
        async with serving(store, make, concurrency=1):
            await until(lambda: complete(store) == ["broken", "good"])

    create(store, "broken", "mixed up", "good")
    asyncio.run(main())
    assert ("no such tenant" in caplog.text, "for that key" in caplog.text, tries["good"]) == (True, True, 1)


def test_a_cancelled_worker_hands_its_turns_over_at_once(any_store):
    began = []

    async def hang(turn):
        began.append(turn.key)
        await asyncio.Event().wait()

    async def main():
        async with serving(any_store, maker(any_store, hang)):
            await until(lambda: len(began) == 2)
            assert any_store.due_keys("", time.time(), 9) == []
        async with serving(any_store, maker(any_store, finish)):
            await until(lambda: len(complete(any_store)) == 2)

    create(any_store, "a", "b")
    asyncio.run(main())


def test_a_silent_turn_is_taken_over_when_its_lease_ends(any_store):
    async def main():
        async with serving(any_store, maker(any_store, finish, limits=limits)):
            await until(lambda: complete(any_store))

    limits = goalkit.Limits(lease_seconds=1)
    create(any_store, "a")
    goalkit.Runtime(any_store, "a", verifier=accept, limits=limits).begin_turn()
    asyncio.run(main())


def test_a_mistake_or_a_closed_store_ends_it(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        for make, concurrency in (None, 1), (maker(store, finish), 0):
            with pytest.raises(ValueError, match=r"make|concurrency"):
                asyncio.run(serve(store, make, concurrency=concurrency))
    with pytest.raises(goalkit.StoreError, match="closed"):
        asyncio.run(serve(store, maker(store, finish)))


def test_a_worker_that_is_cancelled_while_it_begins_a_turn_hands_that_over_too(sqlite_target, monkeypatch):
    def slow_write(*arguments):
        is_writing.set()
        time.sleep(0.1)
        return write(*arguments)

    async def main():
        async with serving(store, maker(store, finish)):
            await until(is_writing.is_set)
        await store.run_async(store.commit_together, ([],))  # it follows any write that is left

    with goalkit.open_store(sqlite_target) as store:
        create(store, "a")
        is_writing, write = threading.Event(), store._tables.write_together
        monkeypatch.setattr(store._tables, "write_together", slow_write)
        asyncio.run(main())
        assert store.due_keys("", time.time(), 9) == ["a"] or complete(store)
