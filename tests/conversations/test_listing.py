"""Listing by tenant and by age, pruning, and hearing a whole store."""

import io
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

import goalkit
from goalkit.conversations.listing import prune_conversations
from goalkit.stores.base import KeyFilter
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.stores.databases import run_sql, table

HELLO = [{"role": "user", "content": "Hello"}]
DONE = {"status": "complete", "reason": "Done."}
DAY = 86_400
KEY_TEXT = st.text("\x01a%_\ud7ff\ue000\U0010ffff", max_size=3)


def create(store, *keys):
    for key in keys:
        goalkit.Runtime(store, key).create("Work")


def keys(store, **options):
    return [key for key, _ in goalkit.list_conversations(store, **options)]


@pytest.fixture
def aged(any_store, monkeypatch):
    """Each conversation was begun ten days ago, and those named new have changed since."""
    with monkeypatch.context() as patch:
        then = time.time() - 10 * DAY
        patch.setattr("time.time", lambda: then)
        create(any_store, "old", "old paused", "new goal", "new context")
        goalkit.Runtime(any_store, "old paused").pause()
        for key in ("old context", "new goal"):
            goalkit.Context(any_store, key).extend(HELLO)
    goalkit.Runtime(any_store, "new goal").record_user("Hello")
    goalkit.Context(any_store, "new context").extend(HELLO)
    return any_store


@given(KEY_TEXT.filter(bool), KEY_TEXT, KEY_TEXT)
def test_the_bounds_of_a_selection_hold_exactly_its_keys(key, prefix, after):
    selection = KeyFilter(prefix=prefix, after=after)
    is_within = selection.lowest_key <= key and (selection.key_past_prefix is None or key < selection.key_past_prefix)
    assert is_within == (key.startswith(prefix) and key > after)


def test_a_tenant_is_listed_page_by_page_and_its_prefix_is_literal(any_store):
    create(any_store, "a/1", "b", "b/1", "b/3", "b0", "B/1", "b_%", "验/😀", "\U0010ffffz")
    goalkit.Context(any_store, "b/2").extend(HELLO)
    assert keys(any_store, prefix="b/", limit=2) == ["b/1", "b/2"]
    assert keys(any_store, prefix="b/", after="b/2") == ["b/3"]
    assert keys(any_store, prefix="b/", after="a", status="active") == ["b/1", "b/3"]
    assert keys(any_store, prefix="b/", after="c") == keys(any_store, limit=0) == keys(any_store, prefix="%") == []
    assert [keys(any_store, prefix=each) for each in ("b_", "验", "\U0010ffff")] == [
        ["b_%"],
        ["验/😀"],
        ["\U0010ffffz"],
    ]


def test_a_conversation_is_as_new_as_its_newest_part(aged):
    yesterday = time.time() - DAY
    assert keys(aged, updated_before=yesterday) == ["old", "old context", "old paused"]
    assert keys(aged, updated_before=datetime.fromtimestamp(yesterday, UTC), status="paused") == ["old paused"]
    assert (len(keys(aged, updated_before=float("inf"))), keys(aged, updated_before=-(10**400))) == (5, [])


@pytest.mark.parametrize(
    "options",
    [{"prefix": 1}, {"prefix": "\0"}, {"after": b"a"}, {"limit": -1}, {"updated_before": float("nan")}],
    ids=str,
)
def test_a_bad_option_is_refused_at_the_call(store, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        goalkit.list_conversations(store, **options)


def test_a_listing_from_memory_looks_at_each_conversation_once(store, monkeypatch):
    create(store, *(f"k{number}" for number in range(300)))
    looks = []
    monkeypatch.setattr("goalkit.conversations.listing._PAGE_DOCUMENTS", 10)
    monkeypatch.setattr("goalkit.stores.memory._is_older", lambda *_: looks.append(None) is None)
    assert len(keys(store)) == len(looks) == 300


def test_a_damaged_conversation_is_named_and_kept_and_the_listing_goes_on(durable_target, caplog):
    with goalkit.open_store(durable_target) as store:
        create(store, "a", "b", "c")
        run_sql(durable_target, f"UPDATE {table(durable_target, 'snapshots')} SET body = ? WHERE key = 'b'", b"{")
        damaged = {}
        listed = dict(goalkit.list_conversations(store, on_damaged=damaged.__setitem__))
        assert [(key, bool(goal)) for key, goal in listed.items()] == [("a", True), ("b", False), ("c", True)]
        assert ({key: error.code for key, error in damaged.items()}, "'b'" in caplog.text) == (
            {"b": "store_damaged"},
            True,
        )
        assert keys(store, status="active", limit=2) == ["a", "c"]
        assert [key for key, _ in prune_conversations(store, time.time() + 1, status="active")] == ["a", "c"]
        assert goalkit.delete_conversation(store, "b")


def test_a_prune_spares_all_that_is_unfinished_unless_its_status_is_named(any_store):
    def pruned(**options):
        named = [*prune_conversations(any_store, time.time() + 1, dry_run=True, **options)]
        assert [*prune_conversations(any_store, time.time() + 1, **options)] == named
        return [key for key, _ in named]

    create(any_store, "active", "cleared", "complete", "in review", "paused")
    goalkit.Runtime(any_store, "cleared").clear()
    goalkit.Runtime(any_store, "paused").pause()
    for key, verifier in ("complete", ScriptedVerifier(True)), ("in review", goalkit.ask_for_review):
        goalkit.run(goalkit.Runtime(any_store, key, verifier=verifier), ScriptedAgent(DONE))
    goalkit.Context(any_store, "context").extend(HELLO)
    goalkit.Runtime(any_store, "standing words").set_standing_words("Be brief.")

    assert pruned() == ["cleared", "complete"]
    assert pruned(status="paused") == ["in review", "paused"]
    assert pruned(status="none") == ["context", "standing words"]
    assert keys(any_store) == ["active"]


def test_a_prune_keeps_a_conversation_that_changed_after_it_was_listed(any_store):
    create(any_store, "a", "b", "c")
    pruning = prune_conversations(any_store, time.time(), status="active")
    assert next(pruning)[0] == "a"
    goalkit.Runtime(any_store, "b").record_user("Hello")
    goalkit.Context(any_store, "c").extend(HELLO)
    assert [*pruning] == []


def test_a_stores_listener_hears_every_key_until_it_is_removed(store):
    heard = []
    goalkit.Runtime(store, "a").subscribe(lambda notice: heard.append("own"))
    remove = store.subscribe(lambda notice: heard.append(notice.key))
    create(store, "a", "b")
    remove()
    create(store, "c")
    assert heard == ["own", "a", "b"]


def test_usage_is_summed_by_prefix_and_period_without_loading_a_conversation(any_store, monkeypatch):
    def spend(key, days_ago, usage):
        with monkeypatch.context() as patch:
            patch.setattr("time.time", lambda: now - days_ago * DAY)
            runtime = goalkit.Runtime(any_store, key, verifier=lambda _: goalkit.Verdict(True, "Yes.", tokens=7))
            runtime.next_goal("Work")
            goalkit.run(runtime, lambda turn: turn.call("update_goal", DONE) and usage)

    now = time.time()
    spend("acme/1", 40, goalkit.Usage(100, 50, 10, usd=0.1))
    spend("acme/1", 2, goalkit.Usage(200, 0, 20, usd=0.2))
    spend("acme/2", 1, 1000)
    spend("acmex/1", 1, goalkit.Usage(usd=5))
    goalkit.export_conversation(any_store, "acme/1", file := io.BytesIO())
    goalkit.import_conversation(any_store, io.BytesIO(file.getvalue()), key="copy/1")
    monkeypatch.setattr(type(any_store), "load", None)

    whole = goalkit.Usage(300, 50, 30, other_tokens=1021, usd=0.3, unpriced_tokens=1021)
    assert goalkit.sum_usage(any_store, prefix="acme/") == whole
    assert goalkit.sum_usage(any_store, prefix="acme/", since=now - 2 * DAY, until=now - DAY).total_tokens == 227
    assert goalkit.sum_usage(any_store, prefix="acme/2") == goalkit.Usage(other_tokens=1007)
    assert goalkit.sum_usage(any_store, prefix="copy/").usd == 0.3
    assert goalkit.sum_usage(any_store).usd == 5.6
    assert goalkit.sum_usage(any_store, prefix="%") == goalkit.Usage()


def test_a_bill_outlasts_its_conversations_and_a_delete_keeps_only_the_tenant(any_store):
    def spend(key):
        runtime = goalkit.Runtime(any_store, key, verifier=lambda _: goalkit.Verdict(True, "Yes."))
        runtime.create("Work")
        goalkit.run(runtime, lambda turn: turn.call("update_goal", DONE) and goalkit.Usage(10, usd=0.5))

    for _ in range(2):
        spend("acme/old")
        assert len([*prune_conversations(any_store, time.time() + DAY)]) == 1
        spend("acme/jane")
        assert goalkit.delete_conversation(any_store, "acme/jane")

    bills = [goalkit.sum_usage(any_store, prefix=prefix).usd for prefix in ("acme/", "acme/old", "acme/jane", "b")]
    assert (bills, [*goalkit.list_conversations(any_store)]) == ([2, 1, None, None], [])
    assert not goalkit.sum_usage(any_store, since=time.time() + DAY)
