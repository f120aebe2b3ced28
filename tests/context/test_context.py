"""A context as a host uses it: its tools, its stores, and a goal beside it."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import goalkit
from goalkit.context.stored import CHANGES, CONTEXT, MESSAGES
from goalkit.errors import InputError
from goalkit.stores.memory import MemoryStore

SUMMARY = "The early work, summed up at enough length to pass the lower bound."
BETTER = "A better account of the early work, also long enough for the bound."


def chat(count=20, word="needle"):
    texts = (f"{word}{number:03} 数据 ".ljust(1000, ".") for number in range(1, count + 1))
    return [{"role": "assistant" if place % 2 else "user", "content": text} for place, text in enumerate(texts)]


def opened(store, kind=goalkit.Context, **options):
    return kind(store, "chat", limits=goalkit.ContextLimits(block_ops=True), **options)


def call(context, tool, **arguments):
    return json.loads(context.call(tool, arguments))


def fold(context, start, end, summary=SUMMARY):
    return call(context, "compress", ranges=[{"start": start, "end": end, "summary": summary}])


@pytest.fixture(params=["memory", "sqlite"])
def store(request, tmp_path):
    with goalkit.open_store(":memory:" if request.param == "memory" else tmp_path / "goals.db") as store:
        yield store


@pytest.fixture
def context(store):
    context = opened(store)
    context.extend(chat())
    assert fold(context, "m2", "m7")["results"] == [{"ok": True, "blockId": "b1", "start": "m2", "end": "m7"}]
    return context


def test_a_context_reopened_from_sqlite_is_the_same(tmp_path):
    with goalkit.open_store(tmp_path / "goals.db") as store:
        context = opened(store)
        context.extend(chat(30))
        fold(context, 2, 7), fold(context, 2, 9), fold(context, 12, 18)
        call(context, "acp_rewrite", items=[{"blockId": 2, "summary": BETTER}, {"blockId": 2, "rollback": True}])
        call(context, "acp_retire", ids=[2, 3]), call(context, "acp_restore", blockId=2)
        before = context.view(), context.status(), context.originals("b2")
    with goalkit.open_store(tmp_path / "goals.db") as store:
        context = opened(store)
        assert (context.view(), context.status(), context.originals("b2")) == before
    assert [block.state for block in before[1].blocks] == ["inactive", "active", "retired"]
    assert before[2] == chat()[1:9]


@pytest.mark.parametrize(
    ("part", "stored"),
    [
        (CONTEXT, b'{"identity":"a1","format":"anthropic","message_count":9,"change_count":1}'),
        (MESSAGES, b'{"number":1,"json":"{}","role":"user","text":"Hi","media_count":0,"has_users_words":true}'),
        (
            CHANGES,
            b'{"block":2,"edit":{"spans":[[2,4]],"children":[1],"topic":"","summary":"S","range_tokens":9,'
            b'"kind":"folded"},"disturbed":[2,9]}',
        ),
        (CHANGES, b'{"block":1,"edit":{"summary":"S","kind":"rewritten"},"disturbed":[2,9]}'),
        *(
            (CHANGES, b'{"block":1,"edit":{"kind":"%s"},"disturbed":[2,9]}' % kind)
            for kind in (b"rolled_back", b"retired", b"restored")
        ),
    ],
)
def test_the_stored_forms_stay_as_they_are(part, stored):
    assert json.loads(part.encode(part.decode(stored))) == json.loads(stored)
    for damaged in (stored[:-1], b"{}", b"7"):
        with pytest.raises(goalkit.StoreError):
            part.decode(damaged)


def test_nothing_that_a_host_holds_reaches_what_is_stored(store):
    context, messages = opened(store), [{**each, "extra": {"tags": [1]}} for each in chat()]
    context.extend(messages)
    fold(context, 2, 7)
    before = json.dumps([context.view(), context.originals(1)])
    for message in [*messages, *context.view(), *context.view(tags=False), *context.originals(1)]:
        message.get("extra", {"tags": []})["tags"].append(2)
        message.clear()
    assert json.dumps([context.view(), context.originals(1)]) == before


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ({"role": "tool", "content": ""}, r"\[1\].tool_call_id"),
        ({"role": "user", "content": "é" * 8_000_000}, "16000000"),
    ],
)
def test_a_bad_message_stores_none_of_its_batch(bad, words):
    context = opened(MemoryStore())
    with pytest.raises(InputError, match=words):
        context.extend([*chat(1), bad])
    assert (context.view(), context.extend([]), context.extend(chat(1))) == ([], [], ["m1"])


def test_a_hosts_mistakes_raise(store, context):
    for mistake in (
        lambda: context.originals("b2"),
        lambda: opened(store, format="anthropic").view(),
        lambda: opened(store, format="anthropic").extend(chat(1)),
        lambda: opened(store, format="gemini"),
        lambda: opened(store, count_tokens=4),
        lambda: opened(store, count_tokens=str.split).status(),
        lambda: goalkit.Context("goals.db", "chat"),
        lambda: goalkit.Context(store, "chat", limits=goalkit.Limits()),
    ):
        with pytest.raises(InputError):
            mistake()


def test_the_block_ops_are_offered_only_when_asked_for(store, context):
    plain = goalkit.Context(store, "chat")
    names = [tool.name for tool in context.tools]
    assert names == ["compress", "decompress", "search_context", "acp_retire", "acp_restore", "acp_rewrite"]
    assert plain.tools == context.tools[:3]
    assert [call(plain, name)["code"] for name in (*names[3:], "shell")] == [*["not_enabled"] * 3, "unknown_tool"]


def test_each_item_of_a_batch_is_judged_after_those_before_it(context):
    good = {"start": 8, "end": 13, "summary": BETTER}
    reply = call(context, "compress", ranges=json.dumps([7, {**good, "summary": 7}, good, good]))
    codes = [result.get("code") for result in reply["results"]]
    assert (reply["ok"], codes) == (True, ["invalid_arguments", "invalid_arguments", None, "no_net_shrink"])
    refused = call(
        context, "acp_rewrite", blockId="", items=[{"blockId": "B09"}, {"blockId": 1, "summary": "x", "rollback": 1}]
    )
    assert (refused["ok"], refused["code"], refused["results"][0]["blockId"]) == (False, "unknown_block", "b9")
    assert refused["results"][1]["code"] == "invalid_arguments"
    assert [call(context, "compress", ranges=many)["code"] for many in ([], [good] * 101)] == ["invalid_arguments"] * 2


def test_every_range_that_the_nudge_names_can_be_folded(store, context):
    pressed = goalkit.Context(store, "chat", limits=goalkit.ContextLimits(window_tokens=4000))
    (offered,) = pressed.status().foldable
    assert f"{offered.start} to {offered.end}" in pressed.status().nudge
    assert fold(pressed, offered.start, offered.end, BETTER)["ok"]
    assert pressed.status().nudge is None


def test_decompress_pages_through_a_whole_block(store):
    context, messages = opened(store), [{"role": "assistant", "content": "数" * size} for size in (9000, *[40] * 205)]
    context.extend(messages)
    fold(context, 1, 201)
    pages, offset = [], 0
    while offset is not None:
        reply = call(context, "decompress", blockId="b1", offset=offset)
        pages, offset = [*pages, reply["text"]], reply["nextOffset"]
    expected = "".join(f"[m{n} assistant]\n{each['content']}\n\n" for n, each in enumerate(messages[:201], 1))
    assert "".join(pages) == expected
    assert all(7997 < len(page.encode()) <= 8000 for page in pages[:-1])
    assert {call(context, "decompress", blockId=1, offset=bad)["code"] for bad in (-1, 10**6)} == {"invalid_offset"}


def test_search_ranks_hits_and_says_where_to_read_on(store):
    context, messages = opened(store), chat()
    messages[3]["content"] += " STRASSE straße"
    messages[8]["content"] += " Straße"
    context.extend([*messages, *[{"role": "assistant", "content": "straße"}] * 600, *chat(12)])
    fold(context, 2, 7), fold(context, 2, 12, f"{SUMMARY} Straße."), fold(context, 622, 627)
    hits = call(context, "search_context", query="strasse")["hits"]
    assert [(hit["blockId"], hit["ref"]) for hit in hits] == [("b1", "m4"), ("b2", None), ("b2", "m9")]
    for hit in hits[::2]:
        assert call(context, "decompress", **hit)["text"].startswith(hit["snippet"])
    assert len(call(context, "search_context", query="数据", limit=2)["hits"]) == 2
    assert call(context, "search_context", query=" ")["code"] == "query_blank"
    assert call(goalkit.Context(store, "other"), "search_context", query="x")["hits"] == []


def test_the_loser_of_a_race_is_judged_again():
    class Racing(MemoryStore):
        rival = None

        def commit(self, *arguments):
            rival, self.rival = self.rival, None
            if rival:
                rival()
            return super().commit(*arguments)

    store = Racing()
    context, other = opened(store), opened(store)
    store.rival = lambda: other.extend(chat())
    assert context.extend(chat(1)) == ["m21"]
    store.rival = lambda: fold(other, 2, 7)
    assert fold(context, 2, 7, SUMMARY + " And more.")["code"] == "no_net_shrink"
    store.rival = lambda: fold(other, 8, 9, "refused") and other.extend(chat(1))
    assert fold(context, 8, 13)["results"][0]["blockId"] == "b2"
    assert context.view() == other.view()


def test_threads_can_share_a_context(store):
    context = opened(store)
    with ThreadPoolExecutor(4) as pool:
        refs = [*pool.map(lambda message: (context.extend([message]), context.view())[0][0], chat(60))]
    view = context.view(tags=False)
    assert [view[int(ref[1:]) - 1] for ref in refs] == chat(60)


def test_a_conversation_that_was_deleted_and_begun_again_is_noticed(tmp_path):
    with goalkit.open_store(tmp_path / "goals.db") as store:
        context = opened(store)
        context.extend(chat(3))
        assert context.view(tags=False) == chat(3)
        with closing(sqlite3.connect(tmp_path / "goals.db")) as db:
            db.executescript("DELETE FROM documents; DELETE FROM log_items; DELETE FROM search_runs")
        opened(store).extend(chat(4, "other"))
        assert context.view(tags=False) == chat(4, "other")


def test_an_append_reads_no_message_and_a_view_no_folded_one():
    class Watched(MemoryStore):
        def read(self, key, log, numbers):
            read.extend(numbers if log is MESSAGES else ())
            return super().read(key, log, numbers)

    store, read = Watched(), []
    opened(store).extend(chat(12))
    fold(opened(store), 2, 7)
    read.clear()
    context = opened(store)
    context.extend(chat(1))
    assert read == []
    context.view(), context.extend(chat(1)), context.view()
    assert read == [1, *range(8, 15)]


def test_an_async_context_is_the_same_context(store, context):
    async def use(twin):
        refs = await twin.extend(chat(1))
        reply = json.loads(await twin.call("acp_rewrite", {"blockId": 1, "summary": BETTER}))
        return refs, reply["ok"], await twin.view(), await twin.status(), await twin.originals("b1")

    found = asyncio.run(use(opened(store, goalkit.AsyncContext)))
    assert found == (["m21"], True, context.view(), context.status(), chat()[1:7])


def test_folding_changes_no_evidence_and_makes_none(store, context):
    runtime = goalkit.Runtime(store, "chat", verifier=lambda request: goalkit.Verdict(True, "Seen."))
    runtime.create("Ship it")
    turn = runtime.begin_turn()
    refs = turn.record_messages(context.view())
    assert [runtime.evidence(ref).content for ref in refs] == [m["content"] for m in chat(1) + chat()[7:]]
    for tool in context.tools:
        assert turn.record_tool(tool.name, context.call(tool.name, {"blockId": 1, "query": "needle"})) is None
    assert fold(context, 8, 13)["ok"]
    assert call(turn, "update_goal", status="complete", reason="Done.", evidenceRefs=refs)["ok"]
    assert turn.finish().status == "complete"


def test_escaped_arguments_are_found_by_their_characters_and_kept_as_they_came(store):
    made = {"id": "a", "type": "function", "function": {"name": "grep", "arguments": json.dumps({"for": "Привет"})}}
    work = [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "tool_call_id": "a", "content": "x" * 6000}]
    context = opened(store)
    context.extend([*work, *chat(6)])
    fold(context, "m1", "m2")
    assert [hit["ref"] for hit in call(context, "search_context", query="привет")["hits"]] == ["m1"]
    assert context.originals("b1") == work
    runtime = goalkit.Runtime(store, "chat", verifier=lambda request: goalkit.Verdict(True, "Done."))
    runtime.create("Greet")
    turn = runtime.begin_turn()
    refs = turn.record_messages(work)
    assert [hit["ref"] for hit in call(turn, "search_evidence", query="привет")["hits"]] == [*refs]


@pytest.mark.parametrize("has_written", [True, False])
def test_a_deleted_conversation_is_not_made_again_by_a_context_that_knew_it(store, has_written):
    writer, reader = opened(store), opened(store)
    writer.extend(chat(3))
    reader.view()
    [(key, _)] = goalkit.list_conversations(store)
    goalkit.delete_conversation(store, key)
    with pytest.raises(goalkit.ConflictError, match="new Context"):
        (writer if has_written else reader).extend(chat(1))
    assert not list(goalkit.list_conversations(store))
    assert opened(store).extend(chat(1)) == ["m1"]
