"""What a release stored opens in every later one. If a test here fails, fix the code and not the fixture."""

import json
import shutil
from pathlib import Path
from typing import get_args

import pytest

import goalkit
from goalkit.context.rules.blocks import Edit
from goalkit.context.stored import CHANGES, CONTEXT
from goalkit.core.events import Event
from goalkit.core.state import Phase
from goalkit.stores.base import FORMAT_VERSION
from goalkit.stores.format.goal import GOAL, JOURNAL
from goalkit.stores.format.upgrade import OLD_JOURNAL
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.audit.tampering import audited
from tests.compatibility.comparing import cut_to
from tests.stores.formats.survey import contents_of

FOLDERS = sorted(Path(__file__).parent.glob("v[0-9]*"))


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def folder(request):
    return request.param


@pytest.fixture
def old_store(folder, durable_target):
    if durable_target.startswith("postgres"):
        with pytest.importorskip("psycopg").connect(durable_target) as connection:
            connection.execute((folder / "store.sql").read_text("utf-8"))
    else:
        shutil.copy(folder / "store.sqlite", durable_target)
    with goalkit.open_store(durable_target) as store:
        yield store


def noted(folder, name):
    return json.loads((folder / f"{name}.json").read_text("utf-8"))


def test_an_old_store_reads_as_it_did(old_store, folder, durable_target):
    is_apart = durable_target.startswith("postgres") and (folder / "postgres_contents.json").exists()
    expected = noted(folder, "postgres_contents" if is_apart else "contents")
    assert cut_to(contents_of(old_store), expected) == expected


def test_an_old_export_reads_as_it_did(any_store, folder):
    with open(folder / "story.jsonl", "rb") as file:
        goalkit.import_conversation(any_store, file)
    expected = noted(folder, "contents")["story"]
    assert cut_to(contents_of(any_store)["story"], expected) == expected
    assert audited(any_store, "story").fault is None


def test_an_old_store_is_searched(old_store):
    turn = goalkit.Runtime(old_store, "story", verifier=ScriptedVerifier()).begin_turn()
    assert [hit["ref"] for hit in json.loads(turn.call("search_evidence", {"query": "BUILT"}))["hits"]] == ["e3"]
    assert json.loads(goalkit.Context(old_store, "story").call("search_context", {"query": "验证"}))["hits"]


def test_each_old_goal_can_be_carried_to_its_end(old_store):
    goals = {key: goal for key, goal in goalkit.list_conversations(old_store) if goal}
    for key, goal in goals.items():
        runtime = goalkit.Runtime(old_store, key, verifier=ScriptedVerifier(True))
        if goal.review or goal.approvals:
            runtime.decide((goal.review or goal.approvals[0]).id, accepted=False)
        elif goal.status not in ("active", "complete"):
            runtime.resume()
        agent = ScriptedAgent({"status": "complete", "reason": "Done."})
        assert goalkit.run(runtime, agent, takeover_after=0).status == "complete", key
        assert audited(old_store, key).fault is None, key
    assert len([*goalkit.list_conversations(old_store, status="complete")]) == len(goals) > 0


def test_each_old_conversation_passes_its_audit(old_store, folder):
    for key, expected in noted(folder, "contents").items():
        report = audited(old_store, key)
        assert (report.fault, report.entries) == (None, len(expected["causes"])), key
        assert (report.acceptance is not None) == (key in ("complete", "blocked")), key


def test_format_1_is_read_with_the_defaults_that_its_release_had():
    body = b'{"at":1,"note":{"cause":"create"},"input":{"limits":{},"event":%b}}'
    given = OLD_JOURNAL.decode(body % b'{"is":"Create","at":1,"goal_id":"g","objective":"Pass.","budget":{}}').input
    shapes = noted(FOLDERS[0], "shapes")
    for settings, defaults in (given.limits, shapes["Limits"]), (given.event.budget, shapes["Budget"]):
        assert {name: repr(getattr(settings, name)) for name in defaults} == defaults


def test_the_fixtures_of_this_version_hold_every_phase_event_and_edit(tmp_path):
    folder, held = Path(__file__).parent / f"v{FORMAT_VERSION}", []
    with goalkit.open_store(shutil.copy(folder / "store.sqlite", tmp_path)) as store:
        for key in noted(folder, "contents"):
            stored = store.load(key, GOAL, None).value
            entries = store.read(key, JOURNAL, range(1, stored.entries + 1))
            held += [
                stored.state.goal and stored.state.goal.phase,
                *(each.input.event for each in entries if each.input),
            ]
        changes = store.read("story", CHANGES, range(1, store.load("story", CONTEXT, None).value.change_count + 1))
    assert {*get_args(Phase | Event | Edit)} - {*map(type, held), *(type(change.edit) for change in changes)} == set()
