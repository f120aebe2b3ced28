import gc
import io
import json
import tracemalloc

import pytest

import goalkit
from goalkit.runtime.attachments import attach, attachment
from tests.conversations.test_conversations import MESSAGES, converse, runtime_of
from tests.stores.formats.mutations import import_and_use, mutated
from tests.stores.formats.survey import exported, load


def seen(store, key="chat"):
    runtime, context = runtime_of(store, key), goalkit.Context(store, key)
    records = [runtime.evidence(ref) for ref in ("e1", "e2")]
    return runtime.goal, runtime.history(), records, context.view(), context.originals("b1")


@pytest.fixture(scope="module")
def source():
    store = goalkit.open_store(":memory:")
    converse(store)
    return store


def test_a_conversation_moves_into_and_out_of_any_store_whole(source, any_store, store, monkeypatch):
    monkeypatch.setattr("goalkit.conversations.contents._PAGE_ITEMS", 3)
    assert load(any_store, exported(source)) == "chat"
    assert load(store, exported(any_store), key="moved") == "moved"
    assert seen(source) == seen(any_store) == seen(store, "moved")


def test_an_imported_goal_is_listed_searched_and_finished(source, any_store):
    load(any_store, exported(source))
    assert [key for key, _ in goalkit.list_conversations(any_store, status="active")] == ["chat"]
    turn = runtime_of(any_store).current_turn()
    assert [hit["ref"] for hit in json.loads(turn.call("search_evidence", {"query": "PYTEST"}))["hits"]] == ["e2"]
    turn.call("update_goal", {"status": "complete", "reason": "Done.", "evidenceRefs": ["e2"]})
    assert turn.finish().status == "complete"


def test_an_import_never_overwrites(source, any_store):
    goalkit.Context(any_store, "chat").extend(MESSAGES[:1])
    before = exported(any_store)
    with pytest.raises(goalkit.ConflictError, match="another key"):
        load(any_store, exported(source))
    assert exported(any_store) == before


def test_a_live_context_notices_that_an_older_export_took_its_place(store):
    context = goalkit.Context(store, "chat")
    context.extend(MESSAGES[:1])
    older = exported(store)
    context.extend(MESSAGES[1:2])
    context.view()
    goalkit.delete_conversation(store, "chat")
    load(store, older)
    goalkit.Context(store, "chat").extend(MESSAGES[3:4])
    assert context.view(tags=False) == [MESSAGES[0], MESSAGES[3]]


def test_an_export_is_of_one_moment(any_store):
    class Meddling(io.BytesIO):
        def write(self, line):
            goalkit.delete_conversation(any_store, "chat")
            runtime_of(any_store).create("Other work")
            return super().write(line)

    converse(any_store)
    before = exported(any_store)
    goalkit.export_conversation(any_store, "chat", file := Meddling())
    assert file.getvalue() == before


def test_an_export_has_nothing_that_an_editor_or_a_terminal_would_obey(source):
    assert all(line.isprintable() for line in exported(source).decode().split("\n"))


@pytest.fixture
def eager_collector():
    """With older releases of psycopg, pages that are done with wait for the collector, and would count as held."""
    thresholds = gc.get_threshold()
    gc.freeze()
    gc.collect()  # Python puts full collections off while the last one left many objects
    gc.set_threshold(50, 1, 1)
    yield
    gc.set_threshold(*thresholds)
    gc.unfreeze()


@pytest.mark.usefixtures("eager_collector")
def test_export_and_import_hold_a_page_and_not_the_conversation(durable_target, tmp_path, monkeypatch):
    module = "postgres.tables" if "://" in durable_target else "sqlite.reads"
    monkeypatch.setattr(f"goalkit.stores.{module}.PAGE_BYTES", 50_000)
    with goalkit.open_store(durable_target) as store, open(tmp_path / "chat.jsonl", "w+b") as file:
        _, turn, _ = converse(store)
        turn.record_messages([{"role": "assistant", "content": "x" * 40_000}] * 100)
        load(store, exported(store), key="warm")
        tracemalloc.start()
        try:
            goalkit.export_conversation(store, "chat", file)
            file.seek(0)
            goalkit.import_conversation(store, file, key="copy")
            _, peak_bytes = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
        assert peak_bytes < file.tell() / 2


def rewritten(data):
    return "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in data.splitlines()).encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: b"\n" + data.replace(b"\n", b" \n\t\n"),
        rewritten,
    ],
    ids=["on Windows", "with blank lines", "by another JSON writer"],
)
def test_a_file_is_read_as_people_save_it(source, store, save):
    load(store, save(exported(source)))
    assert seen(store) == seen(source)


def test_a_file_cut_anywhere_or_short_of_any_line_imports_nothing(source, any_store):
    data = exported(source)
    lines = data.splitlines(keepends=True)
    without_context = [line for line in lines if not line.startswith(b'{"part":"context')]
    spoiled = [data[:-3], b"".join(without_context)]
    for place in range(len(lines)):
        spoiled += [b"".join(lines[:place]), b"".join(lines[:place] + lines[place + 1 :])]
    for each in spoiled:
        with pytest.raises(ValueError, match="export") as raised:
            load(any_store, each)
        assert raised.value.code == "invalid_export"
    assert load(any_store, data) == "chat"


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"version":3', b'"version":99', "version 99, newer"),
        (b"goalkit-export", b"other", "Line 1 .* not the header"),
        (b'"key":"chat"', b'"key":" "', "key is not blank"),
        (b'"entries":4', b'"entries":-4', "Line 2 .* negative"),
        (b'"entries":4', b'"entries":4.5', r"Line 2 .* value\.entries must be a whole"),
        (b'"is":"running"', b'"is":"Dancing"', "Line 2 .* damaged"),
        (b'"part":"goal"', b'"part":"gaol"', "Line 2 .* expected 'goal' or 'context'"),
        (b'"ref":"e1"', b'"ref":"e7"', "Line 3 .* not that of number 1"),
        (b'"user_input","turn_id"', b'"rumour","turn_id"', "Line 3 .*proof_kind"),
        (b'"number":2', b'"number":1', "Line 4 .* expected 'records' number 2"),
        (b'"tool":"sh"', b'"tool":"s\xff"', "Line 4 .* not UTF-8"),
        (b'"tool":"sh"', b'"tool":"\\ud800"', "Line 4 "),
        (b'"tool":"sh"', b'"tools":"sh"', "Line 4 .* 'tools', which is not a field"),
        (b'"tool":"sh"', b'"tool":' + b"[" * 100_000, "Line 4 "),
        (b'"format":"openai-chat"', b'"format":"morse"', "Line 9 .*morse"),
        (b'"json":"{', b'"json":"', "Line 10 .* not a message"),
        (b'role\\":\\"assistant', b'rolu\\":\\"assistant', "Line 11 .* not a message: role"),
        (b'"user_records":[1]', b'"user_records":[9]', "Line 2 .* a record that the conversation lacks"),
        (b'"block":1', b'"block":5', "Line 26 .* block"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_line(source, store, old, new, message):
    with pytest.raises(ValueError, match=message):
        load(store, exported(source).replace(old, new, 1))
    assert [*goalkit.list_conversations(store)] == []


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data * 2, "one conversation"),
        (lambda data: data.decode().encode("utf-16"), "save it as UTF-8"),
        (lambda data: b"x" * 1_000_000, "not the header"),
    ],
)
def test_another_kind_of_file_is_refused_with_the_cause(source, store, spoil, message):
    with pytest.raises(ValueError, match=message):
        load(store, spoil(exported(source)))


def test_earlier_goals_and_attachments_move_with_their_conversation(any_store, store):
    runtime = runtime_of(store)
    runtime.create("First")
    runtime.replace("Second")
    attach(runtime.store, runtime.key, "session", "session-1")
    load(any_store, exported(store), key="moved")
    moved = runtime_of(any_store, "moved")
    assert [goal.objective for goal in moved.goals()] == ["First", "Second"]
    assert attachment(moved.store, moved.key, "session") == "session-1"


def test_an_export_with_any_value_changed_is_refused_or_can_be_used():
    accepted = [import_and_use(mutated(seed)) for seed in range(200)]
    assert 0 < sum(accepted) < 100
