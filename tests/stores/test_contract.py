"""What every store promises, whatever it keeps its bytes in."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import goalkit
from goalkit.core.search import fold
from goalkit.stores.base import PAGE_BYTES, KeyFilter
from goalkit.stores.draft import ConversationDraft
from goalkit.stores.format.parts import Document, Log

MAIN = Document("document", str.encode, bytes.decode, lambda value: value.partition(" ")[0] or None)
OTHER = Document("other", str.encode, bytes.decode)
NOTES = Log("notes", str.encode, bytes.decode, str)
PLAIN = Log("plain", str.encode, bytes.decode)

AWKWARD = ["nul \0 here", "'); DROP TABLE items; --", "100% _ * ? [a] \\", "%s %(key)s $1", "验证 😀", '{"a"},NULL', ""]


def fill(store, key, notes, value="first"):
    return store.commit(key, MAIN, None, value, [(NOTES, 1, notes)])


def test_what_was_never_written_is_none(any_store):
    assert any_store.load("chat", MAIN, None) is None


def test_a_commit_writes_the_document_and_every_log(any_store):
    head = any_store.commit("chat", MAIN, None, "first", [(NOTES, 1, ["a", "b"]), (PLAIN, 1, ["c"])])
    assert any_store.load("chat", MAIN, None) == head
    assert any_store.read("chat", NOTES, [1, 2]) == ["a", "b"]
    assert any_store.read("chat", PLAIN, [1]) == ["c"]


def test_a_known_head_comes_back_as_the_same_object_until_it_changes(any_store):
    head = fill(any_store, "chat", ["a"])
    assert any_store.load("chat", MAIN, head) is head
    any_store.commit("chat", MAIN, head, "second", [])
    assert any_store.load("chat", MAIN, head).value == "second"


@pytest.mark.parametrize("from_nothing", [True, False])
def test_a_commit_on_an_old_head_writes_nothing(any_store, from_nothing):
    old = fill(any_store, "chat", ["a"])
    new = any_store.commit("chat", MAIN, old, "first", [])  # the same value, and still another version
    assert any_store.commit("chat", MAIN, None if from_nothing else old, "late", [(NOTES, 2, ["late"])]) is None
    assert any_store.load("chat", MAIN, None) == new
    with pytest.raises(goalkit.StoreError) as raised:
        any_store.read("chat", NOTES, [1, 2])
    assert raised.value.code == "store_incomplete"


def test_keys_and_documents_are_apart(any_store):
    keys = ["chat", "Chat", "chat ", "%", "é", "e\u0301", "1", "01", "字" * 170]
    for key in keys:
        assert fill(any_store, key, [key], value=key)
    assert any_store.commit("chat", OTHER, None, "other", [])
    for key in keys:
        assert (any_store.load(key, MAIN, None).value, any_store.read(key, NOTES, [1])) == (key, [key])


def test_any_text_is_kept_and_found(any_store):
    fill(any_store, "chat", AWKWARD, value="a \0")
    numbers = range(1, len(AWKWARD) + 1)
    assert any_store.read("chat", NOTES, numbers) == AWKWARD
    for needle in ["\0", "here", "%", "_", "*", "\\", "drop", "证", "😀", "null", "here'", "ÿ"]:
        expected = [number for number in reversed(numbers) if needle in fold(AWKWARD[number - 1])]
        assert any_store.find("chat", NOTES, numbers, needle, 10) == expected


def test_a_read_keeps_the_order_asked_for(any_store):
    fill(any_store, "chat", [*"abcde"])
    assert any_store.read("chat", NOTES, [5, 3, 1]) == [*"eca"]
    assert any_store.read("chat", NOTES, range(2, 5)) == [*"bcd"]
    assert any_store.read("chat", NOTES, []) == []


def test_a_read_from_a_disk_stops_after_a_page_but_never_before_one_item(durable_target):
    notes = ["x" * (PAGE_BYTES + 1), *(letter * (PAGE_BYTES // 2) for letter in "abc")]
    with goalkit.open_store(durable_target) as store:
        fill(store, "chat", notes)
        assert store.read("chat", NOTES, [1, 2]) == notes[:1]
        assert store.read("chat", NOTES, [2, 3, 4]) == notes[1:3]


def test_a_search_gives_the_newest_within_its_range(any_store):
    notes = [f"{'Needle' if number % 3 else 'hay'} {'.' * (number * 997 % 20_000)}" for number in range(1, 61)]
    head = fill(any_store, "chat", notes[:40])
    for number, note in enumerate(notes[40:], 41):
        head = any_store.commit("chat", MAIN, head, "next", [(NOTES, number, [note])])
    fill(any_store, "another", ["needle"] * 60)
    for numbers in [range(1, 61), range(1, 1), range(1, 99), *(range(start, start + 7) for start in range(1, 55))]:
        expected = [number for number in reversed(numbers) if number % 3 and number <= 60]
        for limit in (2, 100):
            assert any_store.find("chat", NOTES, numbers, "needle", limit) == expected[:limit]


def test_of_racing_threads_one_wins_each_version(any_store):
    def add(name):
        while True:
            head = any_store.load("chat", MAIN, None)
            number = int(head.value) + 1 if head else 1
            if any_store.commit("chat", MAIN, head, str(number), [(NOTES, number, [name])]):
                return number

    names = [f"note {each}" for each in range(48)]
    with ThreadPoolExecutor(12) as threads:
        numbers = [*threads.map(add, names)]
    assert sorted(numbers) == [*range(1, 49)]
    assert [any_store.read("chat", NOTES, [number])[0] for number in numbers] == names


def test_a_scan_pages_in_code_point_order_and_filters_by_label(any_store):
    values = {"b": "odd 1", "B": "even 2", "😀": "odd 3", "\uffee": "even 4", "a-z": "odd 5", "ab": " 6"}
    for key, value in values.items():
        fill(any_store, key, [], value)
    any_store.commit("c", OTHER, None, "odd", [])
    assert any_store.scan(MAIN, KeyFilter(), 10) == sorted(values.items())
    assert any_store.scan(MAIN, KeyFilter(after="a-z"), 2) == [("ab", " 6"), ("b", "odd 1")]
    assert [key for key, _ in any_store.scan(MAIN, KeyFilter(label="odd"), 10)] == ["a-z", "b", "😀"]


def test_a_delete_takes_all_of_one_key_and_no_old_head_fits_afterwards(any_store):
    old = fill(any_store, "chat", ["gone", "gone"])
    any_store.commit("chat", OTHER, None, "other", [(PLAIN, 1, ["gone"])])
    fill(any_store, "kept", ["kept"])
    assert [any_store.delete("chat"), any_store.delete("chat")] == [True, False]
    assert any_store.load("chat", MAIN, old) is any_store.load("chat", OTHER, None) is None
    assert any_store.commit("chat", MAIN, old, "late", []) is None
    fill(any_store, "chat", ["new"])
    assert any_store.commit("chat", MAIN, old, "late", []) is None
    assert any_store.find("chat", NOTES, range(1, 3), "gone", 10) == []
    with pytest.raises(goalkit.StoreError):
        any_store.read("chat", PLAIN, [1])
    assert any_store.read("kept", NOTES, [1]) == ["kept"]


def test_a_snapshot_sees_no_later_commit_or_delete(any_store):
    head = fill(any_store, "chat", ["a"])
    with any_store.snapshot("chat") as snapshot:
        any_store.commit("chat", MAIN, head, "second", [(NOTES, 2, ["b"])])
        any_store.delete("chat")
        fill(any_store, "chat", ["c"], "third")
        assert snapshot.load("chat", MAIN, None) == head
        assert snapshot.read("chat", NOTES, [1]) == ["a"]


def draft_of(*notes):
    draft = ConversationDraft()
    draft.append(MAIN, NOTES, notes)
    draft.put(MAIN, "drafted")
    return closing(draft)


def test_a_draft_becomes_a_conversation_that_goes_on(any_store):
    with draft_of("a", "B") as draft:
        assert (draft.body(NOTES, 2), draft.body(NOTES, 3)) == (b"B", None)
        assert any_store.add("chat", draft)
    head = any_store.load("chat", MAIN, None)
    assert head.value == "drafted"
    assert any_store.commit("chat", MAIN, head, "second", [(NOTES, 3, ["b"])])
    assert any_store.find("chat", NOTES, range(1, 4), "b", 10) == [3, 2]


def test_a_draft_is_not_added_under_a_key_with_any_document(any_store):
    any_store.commit("chat", OTHER, None, "other", [])
    with draft_of("a") as draft:
        assert not any_store.add("chat", draft)
    assert any_store.load("chat", MAIN, None) is None


def test_a_rewrite_replaces_what_is_read_and_searched_unless_someone_has_committed(any_store):
    old = fill(any_store, "chat", ["old"] * 20)
    new = any_store.commit("chat", MAIN, old, "second", [])
    with draft_of(*["new"] * 20) as draft:
        assert not any_store.rewrite("chat", {MAIN: old.stamp}, draft)
        assert any_store.read("chat", NOTES, [1]) == ["old"]
        assert any_store.reserve("chat", MAIN, 7, 10)
        assert any_store.rewrite("chat", {MAIN: new.stamp}, draft)
    assert [len(any_store.find("chat", NOTES, range(1, 21), word, 99)) for word in ("old", "new")] == [0, 20]
    assert any_store.commit("chat", MAIN, new, "late", []) is None


@pytest.mark.parametrize("is_async", [False, True])
def test_commits_made_together_all_land_or_none_does(any_store, is_async):
    def together(*commits):
        if is_async:
            return asyncio.run(any_store.run_async(any_store.commit_together, (commits,)))
        return any_store.commit_together(commits)

    def note(base, number):
        return "chat", MAIN, base, f"main {number}", [(NOTES, number, [f"note {number}"])], 0

    main, other = together(note(None, 1), ("chat", OTHER, None, "other", [], 0))
    assert together(note(main, 2), ("chat", OTHER, None, "late", [], 0)) is None
    assert any_store.load("chat", MAIN, None) == main
    check = "chat", OTHER, other, other.value, [], 0
    main, checked = together(note(main, 2), check)
    assert checked is other is any_store.load("chat", OTHER, other)
    assert any_store.read("chat", NOTES, [1, 2]) == ["note 1", "note 2"]
    any_store.delete("chat")
    assert together(note(None, 1), check) is None
    assert any_store.load("chat", MAIN, None) is None


def test_a_closed_store_refuses_at_once_and_closes_again(durable_target):
    with goalkit.open_store(durable_target) as store:
        fill(store, "chat", ["a"])
    with pytest.raises(goalkit.StoreError, match="closed"):
        store.load("chat", MAIN, None)
    with pytest.raises(goalkit.StoreError, match="closed"), store.snapshot("chat"):
        pass
    store.close()


def test_one_store_serves_many_async_goals_and_contexts(any_store):
    async def agent(turn):
        await turn.record_tool("sh", "12 passed")
        assert json.loads(await turn.call("update_goal", {"status": "complete", "reason": "They pass."}))["ok"]

    async def run_until_stopped(key):
        runtime = goalkit.AsyncRuntime(any_store, key, verifier=lambda request: goalkit.Verdict(True, "Yes."))
        await runtime.create("Pass")
        await goalkit.AsyncContext(any_store, key).extend([{"role": "user", "content": key}])
        return await goalkit.run_async(runtime, agent)

    async def main():
        return await asyncio.gather(*(run_until_stopped(f"chat-{each}") for each in range(20)))

    assert {(goal.status, goal.turn_count) for goal in asyncio.run(main())} == {("complete", 1)}
    assert goalkit.Context(any_store, "chat-7").view(tags=False) == [{"role": "user", "content": "chat-7"}]
