"""The tables hold every record whole, read strictly, and owe nothing to the names and defaults of the classes."""

import json
from enum import Enum
from pathlib import Path
from typing import get_args, get_type_hints

import attrs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkit import Budget, Limits, StoreError
from goalkit.stores.base import FORMAT_VERSION
from goalkit.stores.format.codecs import COUNT, SAME, TEXT, Array, Nullable, Word
from goalkit.stores.format.goal import GOAL, JOURNAL, RECORDS, StoredGoal
from goalkit.stores.format.parts import document_of
from goalkit.stores.format.tables import Choice, Field, Table
from goalkit.stores.format.v3.settings import BUDGET, LIMITS
from tests.audit.stories import NewStory
from tests.stores.formats.survey import PARTS, codecs_in, outline_of_the_format


def codecs_of(parts, kind):
    return [*{id(each): each for part in parts for each in codecs_in(part.codec) if isinstance(each, kind)}.values()]


def fields_of(kind):
    return {field.alias for field in attrs.fields(kind) if field.init} if attrs.has(kind) else {*kind._fields}


def test_each_table_accounts_for_every_field_of_its_record():
    """If this fails, a record gained a field. Storing it takes a new format: see docs/internals/format.md."""
    for table in codecs_of(PARTS, Table):
        stored = [field.attribute for field in table.fields.values()]
        assert sorted([*stored, *table.unstored]) == sorted(fields_of(table.kind)), table.kind


def test_the_format_has_a_word_for_every_member_of_an_enum():
    for word in codecs_of(PARTS, Word):
        assert {*word.members.values()} == {*word.kind}


def test_each_field_can_hold_every_class_that_its_type_allows():
    """A new phase or event would otherwise fail only when it was first stored."""

    def classes_in(annotation):
        inner = {each for argument in get_args(annotation) for each in classes_in(argument)}
        return inner | ({annotation} if attrs.has(annotation) or annotation is type(None) else set())

    def classes_of(codec):
        if isinstance(codec, Table):
            return {codec.kind}
        if isinstance(codec, Choice):
            return {table.kind for table in codec.tables.values()}
        inner = classes_of(codec.inner) if hasattr(codec, "inner") else set()
        return inner | ({type(None)} if isinstance(codec, Nullable) else set())

    for table in codecs_of(PARTS, Table):
        hints = get_type_hints(table.kind)
        for field in table.fields.values():
            hint = hints[field.attribute]
            assert classes_in(hint) <= classes_of(field.codec), (table.kind, field.attribute)
            assert not isinstance(hint, type(Enum)) or field.codec.kind is hint


def test_no_stored_name_type_or_default_has_changed():
    """If this fails, put the table back. Once a release has stored a format, any change takes a new one."""
    pinned = Path(__file__).parent / f"v{FORMAT_VERSION}" / "outline.txt"
    assert outline_of_the_format() == pinned.read_text("utf-8").splitlines()


def test_format_3_only_adds_to_format_2():
    """So format 2 needs no tables of its own, and a store of that format is not rewritten."""
    old = dict(line.split(": ", 1) for line in (Path(__file__).parent / "v2/outline.txt").read_text().splitlines())
    new = dict(line.split(": ", 1) for line in outline_of_the_format())
    for path, kind in old.items():
        if new[path].startswith("as ") and not kind.startswith("as "):  # the outline spells a type out only once
            new[path] = new[new[path].split()[1]]
        assert {*kind.split()} <= {*new[path].split()} or kind.startswith("as "), path
    added_to_old_records = [path for path in new.keys() - old.keys() if path.rpartition(".")[0] in old]
    assert [path for path in added_to_old_records if " = " not in new[path] and not path.endswith(")")] == []


def test_a_class_can_be_renamed_and_given_other_defaults():
    @attrs.frozen
    class Before:
        turns: int = 100

    @attrs.frozen
    class After:
        most_turns: int = 5

    old = document_of("budget", Table(Before, turns=Field(COUNT, 100)))
    new = document_of("budget", Table(After, turns=Field(COUNT, 100, "most_turns")))
    assert [new.decode(old.encode(each)) for each in (Before(), Before(5))] == [After(100), After(5)]
    assert [old.decode(new.encode(each)) for each in (After(), After(100))] == [Before(5), Before(100)]


def test_stored_settings_are_read_even_if_a_host_could_no_longer_set_them():
    with pytest.raises(ValueError, match="must fit"):
        Limits(catalog_entries=2)
    assert LIMITS.read({"catalog_entries": 2}).catalog_entries == 2
    assert LIMITS.read({"claims": 4}) == Limits(claims=4, hand_off_requests=10)  # the default that was stored
    assert BUDGET.read({"turns": None}) == Budget(turns=None)


RECORD = {"ref": "e1", "proof_kind": "user_input", "turn_id": "", "content": "Go."}
ENTRY = {"at": 1, "note": {"cause": "spend"}}
SPEND = {"is": "spend", "at": 1, "turn_id": "t"}


@pytest.mark.parametrize(
    ("part", "data", "problem"),
    [
        (RECORDS, [], "value must be an object, not an array"),
        (RECORDS, {"ref": "e1"}, "value.proof_kind is missing"),
        (RECORDS, RECORD | {"content": 5}, "value.content must be a string, not 5"),
        (RECORDS, RECORD | {"content": None}, "value.content must be a string, not null"),
        (RECORDS, RECORD | {"failed": 1}, "value.failed must be true or false"),
        (RECORDS, RECORD | {"proof_kind": ["user_input"]}, "value.proof_kind must be one of user_input"),
        (RECORDS, RECORD | {"x" * 10_000: 1}, "not a field of the format"),
        (JOURNAL, ENTRY | {"at": 10**400}, "value.at must be a number"),
        (JOURNAL, ENTRY | {"input": {"event": {"at": 1}}}, "value.input.event.is must be one of create"),
        (JOURNAL, ENTRY | {"input": {"event": SPEND | {"tokens": -1}}}, "tokens must be a whole number"),
        (JOURNAL, ENTRY | {"input": {"event": SPEND | {"tokens": 1.5}}}, "tokens must be a whole number"),
        (JOURNAL, ENTRY | {"input": {"event": SPEND | {"tokens": {"cached_tokens": 1}}}}, "tokens is impossible"),
        (JOURNAL, ENTRY | {"input": {"event": SPEND, "limits": {"claims": True}}}, "limits.claims must be"),
        (GOAL, {"state": {"open_calls": [[]]}}, r"value.state.open_calls\[0\] must be an array of call_id"),
    ],
)
def test_damage_is_named_with_its_path(part, data, problem):
    with pytest.raises(StoreError, match=problem) as raised:
        part.decode(json.dumps(data).encode())
    assert (raised.value.code, len(str(raised.value)) < 500) == ("store_damaged", True)


@pytest.mark.parametrize("body", [b"", b"{", b'"\xff"', b"[" * 100_000, b"1" * 5_000])
def test_a_body_that_is_not_json_is_damage(body):
    for read in (GOAL.decode, lambda change: GOAL.patch(StoredGoal(), change)):
        with pytest.raises(StoreError) as raised:
            read(body)
        assert raised.value.code == "store_damaged"


@pytest.mark.parametrize("runs", [[[0, 3]], [[1, 1]], [[0]], [[0, 2], [0, 2]], [[-1, 1]], "all"])
def test_a_splice_keeps_only_items_that_are_there(runs):
    with pytest.raises(StoreError, match="damaged"):
        document_of("words", Array(TEXT)).patch(("a", "b"), json.dumps({"keep": runs, "add": []}).encode())


@given(*[st.lists(st.sampled_from("abcdef"), max_size=8).map(tuple)] * 2)
def test_any_two_arrays_have_a_change_that_leads_from_one_to_the_other(old, new):
    codec = Array(TEXT)
    change = codec.diff(old, new)
    assert (old if change is SAME else codec.patch(old, change)) == new


def commits_of(store, monkeypatch):
    """Each commit from now on, as the goal before it, the goal after it and what it appends."""
    commits, commit = [], store.commit

    def noting(key, document, base, value, appends, *rest):
        commits.append((base.value if base else StoredGoal(), value, appends))
        return commit(key, document, base, value, appends, *rest)

    monkeypatch.setattr(store, "commit", noting)
    return commits


def test_every_commit_of_many_stories_is_stored_whole(store, monkeypatch):
    commits = commits_of(store, monkeypatch)
    for seed in range(25):
        NewStory(store, seed).play()
    assert len(commits) > 1000
    for old, new, appends in commits:
        assert GOAL.patch(GOAL.decode(GOAL.encode(old)), GOAL.diff(old, new)) == new
        for log, _, items in appends:
            for item in items:
                read = log.decode(log.encode(item))
                assert log.encode(read) == log.encode(item)
                assert read == item or "drafts" in repr(item) or "draft=" in repr(item)


def test_the_change_for_a_record_is_as_small_in_a_full_state_as_in_an_empty_one(store, monkeypatch):
    runtime = NewStory(store, 0).runtime
    runtime.create("x" * 2_000)
    turn, commits = runtime.begin_turn(), commits_of(store, monkeypatch)
    calls = [{"id": f"c{n}", "type": "function", "function": {"name": "sh", "arguments": "{}"}} for n in range(200)]
    turn.record_messages([{"role": "assistant", "content": None, "tool_calls": calls}])
    for number in (*range(100, 200), *range(100)):
        turn.record_messages([{"role": "tool", "tool_call_id": f"c{number}", "content": "y" * 1_000}])
    assert turn.catalog().truncated
    opening, first_result, *later_results = (len(GOAL.diff(old, new)) for old, new, _ in commits)
    assert first_result < 2 * opening  # it ends the model's reply, and so writes that reply's calls once more
    assert max(later_results) < 800
    assert GOAL.diff(commits[-1][1], GOAL.decode(GOAL.encode(commits[-1][1]))) == b"{}"
