"""What each release stored or exported opens whole, passes its audit, and can be carried on."""

import json
import shutil
from pathlib import Path

import attrs
import pytest

import goalkit
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.audit.tampering import audited
from tests.compatibility.comparing import cut_to
from tests.stores.formats.survey import exported, load

STORIES = Path(__file__).with_name("stories.py")


@pytest.fixture(scope="module")
def played(each_release, tmp_path_factory):
    """A folder with the release's SQLite file and exports, and what its host saw of each conversation."""
    folder = tmp_path_factory.mktemp("stories")
    return folder, json.loads(each_release.run(STORIES, folder / "goals.db", folder, 20).stdout)


@pytest.fixture(params=["exports", "sqlite", "postgres"])
def opened(request, each_release, tmp_path):
    if request.param == "postgres":
        target = request.getfixturevalue("postgres_target")
        seen = json.loads(each_release.run(STORIES, target, tmp_path, 5).stdout)
    else:
        folder, seen = request.getfixturevalue("played")
        target = shutil.copy(folder / "goals.db", tmp_path) if request.param == "sqlite" else ":memory:"
    with goalkit.open_store(target) as store:
        for key in seen if request.param == "exports" else ():
            load(store, (folder / f"{key}.jsonl").read_bytes())
        yield store, seen


def plain(value):
    return json.loads(json.dumps(attrs.asdict(value)))


def as_ended(goal):
    """What is known of a goal once another has taken its place. Format 1 kept no counters for it."""
    kept = {name: value for name, value in goal.items() if name not in ("version", "checkpoint_stalls")}
    if goal["status"] != "active":
        return kept
    del kept["last_reason"]
    return kept | {"status": "paused", "pause_kind": "user", "wake_at": None, "open_turn": None}


def assert_reads_as_it_did(runtime, seen):
    history, goals = runtime.history(), runtime.goals()
    assert cut_to(runtime.goal and plain(runtime.goal), seen["goal"]) == seen["goal"]
    assert cut_to([*map(plain, history)], seen["history"]) == seen["history"]
    assert (
        cut_to([plain(runtime.evidence(each["ref"])) for each in seen["records"]], seen["records"]) == seen["records"]
    )

    verifications = [
        {"request": json.loads(v.request.to_json()), "accepted": v.verdict.accepted} for v in runtime.verifications()
    ]
    assert verifications == seen["verifications"]

    expected = [goal if goal == seen["goal"] else as_ended(goal) for goal in seen["goals"]]
    assert cut_to([*map(plain, goals)], expected) == expected
    assert [goal.created_at for goal in goals] == [e.at for e in history if e.cause in ("create", "replace")]
    assert runtime.goal is None or runtime.goal.updated_at == history[-1].at
    for goal in goals:
        paid = {payer: usage.total_tokens for payer, usage in attrs.asdict(goal.usage, recurse=False).items()}
        assert paid == seen["usage"].get(goal.id, dict.fromkeys(paid, 0))
    assert sum(entry.usage.total_tokens for entry in history if entry.usage) == sum(g.tokens_used for g in goals)


def test_each_conversation_reads_as_it_did_passes_its_audit_and_goes_on(opened):
    store, seen = opened
    assert [key for key, _ in goalkit.list_conversations(store)] == sorted(seen)
    for key, story in seen.items():
        runtime = goalkit.Runtime(store, key, verifier=ScriptedVerifier(True, True))
        assert_reads_as_it_did(runtime, story)
        report = audited(store, key)
        assert (report.fault, report.entries, report.replayed) == (None, len(story["history"]), 0), key

        if runtime.goal is None or runtime.goal.status == "complete":
            runtime.next_goal("One more.")
        runtime.record_user("Finish it.")
        if runtime.goal.status != "active":
            runtime.resume(budget=goalkit.Budget())
        goalkit.run(runtime, ScriptedAgent({"status": "complete", "reason": "Done."}))
        report = audited(store, key)
        assert (report.fault, report.replayed) == (None, len(runtime.history()) - len(story["history"])), key


def test_a_release_refuses_a_newer_export_and_says_what_to_do(each_release, store, tmp_path):
    goalkit.Runtime(store, "chat").create("Pass.")
    (tmp_path / "chat.jsonl").write_bytes(exported(store))
    done = each_release.run("-m", "goalkit", "import", "chat.jsonl", cwd=tmp_path, check=False)
    assert (done.returncode, "Upgrade goalkit" in done.stderr) == (1, True)
