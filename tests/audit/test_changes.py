"""A journal outlives the wording and the rules under which it was written."""

import ast
import json
import shutil
from pathlib import Path

import pytest

import goalkit
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import Tampered, audited, swap
from tests.audit.test_audit import COMPLETE, propose
from tests.compatibility.release import Checkout
from tests.stores.formats.survey import exported, load

AUDIT_EACH = """
import json, sys, goalkit
from goalkit.audit.auditor import audit
from goalkit.drivers.sync import drive

with goalkit.open_store(sys.argv[1]) as store:
    reports = {key: drive(audit(store, key)) for key, _ in goalkit.list_conversations(store)}
    goal = goalkit.Runtime(store, "new")
    goal.create("Pass.")
    print(json.dumps({
        "pause": goal.pause().last_reason,
        "faults": [repr(report.fault) for report in reports.values() if report.fault or not report.replayed],
        "requests": {key: it.acceptance.request.to_json().decode() for key, it in reports.items() if it.acceptance},
    }))
"""


class Reword(ast.NodeTransformer):
    """Changes every string that has two words in it."""

    def visit_Constant(self, node):
        words = node.value.split() if isinstance(node.value, str) else []
        if sum(word.isalpha() for word in words) >= 2:
            return ast.Constant(node.value.upper().replace(" ", "  "))
        return node


def test_rewording_every_sentence_of_the_core_fails_no_audit(stories, tmp_path, sqlite_target):
    source, played = stories
    with goalkit.open_store(sqlite_target) as store:
        for story in played:
            load(store, exported(source, story.key))
    for package in ("goalkit", "goalkit_ext"):
        shutil.copytree(Path(goalkit.__file__).parents[1] / package, tmp_path / package)
    for path in (tmp_path / "goalkit/core").glob("*.py"):
        path.write_text(ast.unparse(Reword().visit(ast.parse(path.read_text("utf-8")))), "utf-8")

    found = json.loads(Checkout(tmp_path).run("-c", AUDIT_EACH, sqlite_target).stdout)
    assert found["pause"].startswith("PAUSED  BY")
    assert found["faults"] == []
    seen = {story.key: story.verifications[-1]["request"] for story in played if story.key in found["requests"]}
    assert {key: json.loads(request) for key, request in found["requests"].items()} == seen != {}


def test_a_journal_of_older_rules_passes_and_says_that_it_was_not_replayed(stories, monkeypatch):
    store, played = stories
    before = [audited(store, story.key) for story in played]
    monkeypatch.setattr("goalkit.audit.auditor.RULES_VERSION", 99)
    monkeypatch.delattr("goalkit.audit.replay.step")
    for story, replayed in zip(played, before, strict=True):
        report = audited(store, story.key)
        assert (report.fault, report.replayed, report.entries) == (None, 0, replayed.entries), story.key
        assert report.acceptance == replayed.acceptance


@pytest.fixture
def half_old(store, monkeypatch):
    """Five entries under the present rules, and the rest under later ones."""
    runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier(True))
    runtime.create("Pass.")
    turn = runtime.begin_turn()
    turn.record_tool("sh", "1 failed")
    turn.spend(5)
    turn.finish()
    for module in ("audit.auditor", "runtime.repository"):
        monkeypatch.setattr(f"goalkit.{module}.RULES_VERSION", 99)
    propose(runtime, COMPLETE, "12 passed")
    return store


def test_the_replay_starts_where_todays_rules_did(half_old):
    report = audited(half_old)
    assert (report.fault, report.entries - report.replayed, report.goal.status) == (None, 5, "complete")
    assert [record.content for record in report.acceptance.request.evidence] == ["1 failed", "12 passed"]


def test_the_state_from_which_a_replay_starts_is_held_to_the_older_entries(half_old):
    fault = audited(Tampered(half_old, "journal", 6, swap('"other_tokens":5', '"other_tokens":1'))).fault
    assert (fault.seq, fault.code) == (6, "state_differs")
