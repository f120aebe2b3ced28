import asyncio
import shutil
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby, islice
from pathlib import Path

import pytest

import goalkit
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.stores.databases import run_sql

DONE = {"status": "complete", "reason": "Done."}
WITHDRAW = f"""
import sys, goalkit, goalkit.testing
runtime = goalkit.Runtime(goalkit.open_store(sys.argv[1]), "a", verifier=goalkit.ask_for_review)
runtime.create("Work")
goalkit.run(runtime, goalkit.testing.ScriptedAgent({DONE}))
runtime.record_user("One more thing.")
"""


def events_so_far(runtime, after=0):
    return [*islice(runtime.events(after=after), len(runtime.history()) - after)]


def tell_a_story(store):
    runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier(True))
    runtime.create("Work", by="ada")
    runtime.record_user("Hello")
    runtime.begin_turn().record_tool("sh", "12 passed")
    runtime.pause()
    runtime.resume()
    goalkit.run(runtime, ScriptedAgent(DONE))
    runtime.clear()
    return runtime


def test_each_change_comes_with_its_status_and_records_from_wherever_one_starts(any_store, monkeypatch):
    monkeypatch.setattr("goalkit.runtime.following._PAGE_ENTRIES", 3)
    runtime = tell_a_story(any_store)
    events = events_so_far(runtime)
    assert [(each.seq, each.cause, each.by) for each in events] == [(e.seq, e.cause, e.by) for e in runtime.history()]
    stops = [(each.cause, each.status) for each in events if each.status != "active"]
    assert stops == [("pause", "paused"), ("complete", "complete"), ("clear", None)]
    records = [(each.cause, record.ref) for each in events for record in each.records]
    assert records[:3] == [("user_message", "e1"), ("evidence", "e2"), ("pause", "e3")]
    for after in range(len(events)):
        assert events_so_far(runtime, after) == events[after:]


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_an_older_journal_has_its_statuses_and_records_too(version, tmp_path):
    stored = Path(__file__).parents[1] / "stores" / "formats" / version / "store.sqlite"
    with goalkit.open_store(shutil.copy(stored, tmp_path)) as store:
        for key, goal in goalkit.list_conversations(store):
            runtime = goalkit.Runtime(store, key)
            assert events_so_far(runtime)[-1].status == (goal and goal.status), key
            old_count = len(runtime.history())
            runtime.set_standing_words("Be brief.")
            events = events_so_far(runtime)
            assert [record.content for each in events[old_count:] for record in each.records] == ["Be brief."], key
            assert events_so_far(runtime, len(events) // 2) == events[len(events) // 2 :]


def test_an_older_review_that_the_user_withdrew_was_active_again(release, sqlite_target):
    release.run("-c", WITHDRAW, sqlite_target)
    with goalkit.open_store(sqlite_target, read_only=True) as store:
        statuses = [status for status, _ in groupby(each.status for each in events_so_far(goalkit.Runtime(store, "a")))]
    assert statuses == ["active", "paused", "active"]


def test_a_follower_waits_for_a_conversation_and_ends_when_it_is_deleted(durable_target):
    with goalkit.open_store(durable_target) as store, goalkit.open_store(durable_target) as other:
        events = goalkit.Runtime(store, "chat").events()
        with ThreadPoolExecutor(1) as thread:
            first = thread.submit(next, events)
            goalkit.Runtime(other, "chat").create("Work")
            assert first.result(20).cause == "create"
        goalkit.delete_conversation(other, "chat")
        assert [*events] == []


def test_a_follower_does_not_run_on_into_another_conversation_under_its_key(store):
    goalkit.Runtime(store, "chat").create("First")
    events = goalkit.Runtime(store, "chat").events()
    next(events)
    goalkit.delete_conversation(store, "chat")
    runtime = tell_a_story(store)
    assert [*events] == []
    with pytest.raises(ValueError, match="another conversation"):
        next(runtime.events(after=999))


def test_notifications_wake_many_followers_on_a_few_connections(postgres_target, monkeypatch):
    name = f"followers-{time.time_ns()}"

    async def follow(store, number):
        return await anext(goalkit.AsyncRuntime(store, f"k{number % 10}").events(after=1))

    async def main(store, other):
        followers = asyncio.gather(*(follow(store, number) for number in range(200)))
        locks = "SELECT 1 FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory'"
        while len(store._poller._sleepers) < 200 or len(run_sql(postgres_target, f"{locks} AND {mine}")) < 10:
            await asyncio.sleep(0.05)
        monkeypatch.setattr("goalkit.stores.poller._due", lambda *_: [])  # from now on, no poll wakes anyone
        assert len(run_sql(postgres_target, f"SELECT 1 FROM pg_stat_activity WHERE {mine}")) <= 11
        await asyncio.gather(*(goalkit.AsyncRuntime(other, f"k{n}").pause() for n in range(5)))
        for number in range(5, 10):
            goalkit.Runtime(other, f"k{number}").pause()
        return await followers

    mine = f"application_name = '{name}'"
    with (
        goalkit.open_store(f"{postgres_target}&application_name={name}") as store,
        goalkit.open_store(postgres_target) as other,
    ):
        for number in range(10):
            goalkit.Runtime(other, f"k{number}").create("Work")
        assert {event.cause for event in asyncio.run(asyncio.wait_for(main(store, other), 60))} == {"pause"}


def test_a_commit_that_nobody_follows_notifies_nobody(postgres_target):
    psycopg = pytest.importorskip("psycopg")
    with goalkit.open_store(postgres_target) as store, psycopg.connect(postgres_target, autocommit=True) as listener:
        listener.execute("LISTEN goalkit")
        runtime, stamps = goalkit.Runtime(store, "unfollowed"), set()
        runtime.create("Work")
        stamps.update(map(str, store.stamps([("unfollowed", "goal")]).values()))
        runtime.pause()
        run_sql(postgres_target, "NOTIFY goalkit, 'last'")
        payloads = iter((each.payload for each in listener.notifies()).__next__, "last")
        assert stamps.isdisjoint(payloads)


def test_nothing_is_lost_or_repeated_when_every_connection_breaks(postgres_target):
    def write():
        for number in range(30):
            writer.record_user(str(number))
            if number % 10 == 5:
                run_sql(postgres_target, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {mine}")

    mine = f"application_name = '{(name := f'broken-{time.time_ns()}')}'"
    with (
        goalkit.open_store(f"{postgres_target}&application_name={name}") as store,
        goalkit.open_store(postgres_target) as other,
    ):
        (writer := goalkit.Runtime(other, "chat")).create("Work")
        (writing := threading.Thread(target=write)).start()
        heard = [event.records[0].content for event in islice(goalkit.Runtime(store, "chat").events(after=1), 30)]
        writing.join()
    assert heard == [*map(str, range(30))]
