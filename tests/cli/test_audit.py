import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import goalkit
from goalkit.core import RULES_VERSION
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.stores.formats.test_formats import FOLDERS


def test_audit_shows_the_evidence_on_which_the_goal_was_accepted(cli):
    cli.run("Pass.", "--trust-check", agent=r"printf 'Done.\033[2J\nVerdict    forged'", check="echo 12 passed")
    done = cli("audit")
    assert (done.code, done.err) == (0, "")
    assert all(words in done.out for words in ("The journal follows", "Pass.", "external_fact", "12 passed"))
    assert "\x1b" not in done.out
    assert done.out.count("\nVerdict ") == 1

    report = json.loads(cli("audit", "--json").out)
    assert (report["ok"], report["finding"], report["records"]) == (True, None, 2)
    assert report["acceptance"]["verdict"]["accepted"]
    assert "12 passed" in report["acceptance"]["request"]["evidence"][-1]["content"]


def test_a_goal_that_was_not_accepted_passes_with_no_evidence_shown(cli):
    cli.run("Pass.", "--max-turns", "1")
    assert "usage_limited" in cli("audit").out
    cli("clear")
    done = cli("audit", "--json")
    assert (done.code, json.loads(done.out)["acceptance"]) == (0, None)
    assert "cleared" in cli("audit").out


def test_audit_exits_1_at_the_first_entry_that_does_not_follow(cli):
    cli.run("Pass.", check="true")
    with closing(sqlite3.connect(".goalkit/goals.db")) as db, db:
        db.execute("DELETE FROM log_items WHERE log = 'journal' AND number IN (2, 4)")
    done = cli("audit")
    assert done.code == 1
    assert "Entry 2 does not follow" in done.out
    done = cli("audit", "--json")
    report = json.loads(done.out)
    assert (done.code, report["ok"], report["entries"], report["acceptance"]) == (1, False, 1, None)
    assert (report["finding"]["seq"], report["finding"]["code"]) == (2, "unreadable")


def test_no_journal_is_no_pass_and_makes_no_store(cli):
    done = cli("audit")
    assert (done.code, done.out) == (1, "")
    assert "There is no goal" in done.err
    assert not Path(".goalkit").exists()


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_audit_says_how_far_it_could_check_a_store_of_each_format(cli, folder):
    shutil.copy(folder / "store.sqlite", "old.db")
    done = cli("audit", "--store", "old.db", "--key", "complete")
    report = json.loads(cli("audit", "--store", "old.db", "--key", "complete", "--json").out)
    assert (done.code, report["entries"], "1 passed" in done.out) == (0, 7, True)
    is_current = folder.name == f"v{RULES_VERSION}"
    assert (report["replayed"], "cannot be replayed" in done.out) == ((7, False) if is_current else (0, True))


def test_audit_shows_the_criteria_and_who_accepted_them(cli):
    verdict = goalkit.Verdict.pending("Is it pretty?", findings=[goalkit.Finding("tests", True, "All 12 pass.")])
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "default", verifier=ScriptedVerifier(verdict))
        runtime.create("Pass.", criteria={"tests": "They pass.", "looks": "It is pretty."})
        goal = goalkit.run(runtime, ScriptedAgent({"status": "complete", "reason": "Done."}))
        runtime.decide(goal.review.id, accepted=True, by="ann")
    shown = cli("audit", "--store", "goals.db").out
    assert all(words in shown for words in ("tests: They pass.", "All 12 pass.", "looks:", "accepted by ann"))
    accepted = json.loads(cli("audit", "--store", "goals.db", "--json").out)["acceptance"]
    assert accepted["review"] == {"id": goal.review.id, "by": "ann"}
