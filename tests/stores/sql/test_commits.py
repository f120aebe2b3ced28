"""A commit stores its change, and a load always gives what was committed."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

import goalkit
from goalkit.stores.base import Head
from goalkit.stores.format.goal import GOAL
from goalkit.stores.format.parts import Document, Log
from goalkit.stores.sql.commits import MAX_CHAIN_ITEMS, DocumentRows, decode_head, encode_commit
from goalkit.testing import ScriptedVerifier


class Growing(Document):
    def diff(self, old, new):
        return new.removeprefix(old).encode()

    def patch(self, value, change):
        return value + change.decode()


TEXT = Growing("text", str.encode, bytes.decode, lambda value: str(value.count("!")))
LOGS = {name: Log(name, str.encode, bytes.decode) for name in "ab"}
STEPS = st.tuples(
    st.sampled_from([".", ".", ".", "!", "x" * 60_000]),
    st.sampled_from(["a", "a", "ab", "b", "ba", ""]),
    st.sampled_from([0, 1, 1, 2, 40]),
    st.sampled_from([0, 1, 2000]),
)


@given(st.lists(STEPS, max_size=40))
def test_the_rows_of_any_commits_decode_to_the_last_and_stay_few(steps):
    head, value, now, snapshot, items = None, "x" * 300, 0, None, {"a": [], "b": [], "": []}
    for stamp, (added, logs, count, seconds) in enumerate(steps, 1):
        value, now = value + added, now + seconds
        appends = [(LOGS[name], len(items[name]) + 1, ["item"] * count) for name in logs]
        commit = encode_commit("chat", TEXT, head, value, appends, ticket=0, stamp=stamp, now=now)
        head, snapshot, noted = Head(stamp, value, commit.chain), commit.body or snapshot, commit.chain.snapshot
        for item in commit.items:
            items[item.log].append(item)
        tail = items[noted.changes_log][noted.changes_after :]
        changes = [item.change for item in tail if item.change is not None]
        rows = DocumentRows(stamp, 2, commit.chain.change_count, noted, snapshot, changes)
        assert decode_head("chat", TEXT, rows) == head
        assert (noted.label, noted.updated_hour) == (TEXT.label(value), now // 3600)
        assert len(tail) <= MAX_CHAIN_ITEMS


def work(store, turns):
    """Yields after each commit of a goal that goes through checkpoints and rejected proposals."""
    runtime = goalkit.Runtime(store, "chat", verifier=lambda _: goalkit.Verdict(False, "Not yet."))
    runtime.create("Work")
    for number in range(turns):
        turn = runtime.begin_turn()
        for each in range(12):
            turn.record_tool("sh", f"{number}.{each} " + "output " * 100)
            yield runtime
        turn.call("update_goal", {"status": "complete", "reason": "Done."})
        turn.finish(tokens=3)
        yield runtime


def test_a_fresh_load_equals_the_writers_state_after_every_commit(durable_target):
    with goalkit.open_store(durable_target) as store:
        for runtime in work(store, 8):
            assert store.load("chat", GOAL, None) == runtime.operations.repository._head


def test_a_record_stores_far_less_than_the_state(sqlite_target):
    with goalkit.open_store(sqlite_target) as store, closing(sqlite3.connect(sqlite_target)) as db:
        snapshots = {runtime.operations.repository._head.chain.snapshot for runtime in work(store, 10)}
        [(change_bytes,)] = db.execute("SELECT avg(length(change)) FROM log_items")
        state_bytes = len(GOAL.encode(store.load("chat", GOAL, None).value))
    assert len(snapshots) <= 5
    assert change_bytes < state_bytes / 10


def test_a_change_that_is_gone_is_damage_and_not_an_older_state(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier())
        runtime.create("Work " * 100)
        runtime.record_user("one"), runtime.record_user("two")
        with closing(sqlite3.connect(sqlite_target)) as db, db:
            db.execute("DELETE FROM log_items WHERE log = 'journal' AND number = 3")
        with pytest.raises(goalkit.StoreError, match="changes are gone") as raised:
            store.load("chat", GOAL, None)
    assert raised.value.code == "store_damaged"
