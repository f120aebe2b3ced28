import time

import pytest

import goalkit
from tests.stores.databases import run_sql


@pytest.fixture
def prune(cli, monkeypatch):
    with goalkit.open_store("goals.db") as store:
        with monkeypatch.context() as patch:
            then = time.time() - 40 * 86_400
            patch.setattr("time.time", lambda: then)
            for key in ("a/old", "a/paused", "a/running", "b/\x1b[2Jold"):
                goalkit.Runtime(store, key).create("Work")
            goalkit.Runtime(store, "a/paused").pause()
            for key in ("a/old", "b/\x1b[2Jold"):
                goalkit.Runtime(store, key).clear()
        goalkit.Runtime(store, "a/new").create("Work")
        goalkit.Runtime(store, "a/new").clear()
    return lambda *arguments: cli("prune", "--store", "goals.db", *arguments)


def left():
    with goalkit.open_store("goals.db") as store:
        return [key for key, _ in goalkit.list_conversations(store)]


def test_a_dry_run_names_what_a_prune_then_deletes(prune):
    dry = prune("--older-than", "30d", "--dry-run")
    assert (dry.code, len(left()), "\x1b" in dry.out) == (0, 5, False)
    assert "Would delete 2 conversations" in dry.out
    assert prune("--older-than", "30d").out == dry.out.replace("Would delete", "Deleted")
    assert left() == ["a/new", "a/paused", "a/running"]


@pytest.mark.parametrize(
    ("flags", "count"), [(["30d", "--prefix", "a/"], 1), (["30d", "--status", "paused"], 1), (["50d"], 0)]
)
def test_flags_narrow_it(prune, flags, count):
    assert prune("--older-than", *flags).code == 0
    assert len(left()) == 5 - count


def test_it_refuses_no_age_a_key_and_an_agent(prune, monkeypatch):
    assert prune().code == prune("--older-than", "0").code == prune("--older-than", "1d", "--key", "a/old").code == 2
    monkeypatch.setenv("GOALKIT_TURN", "t1")
    assert prune("--older-than", "1d").code == 1
    assert len(left()) == 5


def test_a_mistyped_store_is_an_error(cli):
    refused = cli("prune", "--older-than", "30d", "--store", "gaols.db")
    assert (refused.code, refused.out, "no store at gaols.db" in refused.err) == (1, "", True)


def test_an_age_needs_its_unit(prune):
    refused = prune("--older-than", "30")
    assert (refused.code, "needs a unit" in refused.err, len(left())) == (2, True, 5)


def test_a_damaged_conversation_is_named_and_kept(prune):
    run_sql("goals.db", "UPDATE snapshots SET body = '{' WHERE key = 'a/old'")
    assert "'a/old' is damaged" in prune("--older-than", "30d").err
    assert left() == ["a/new", "a/old", "a/paused", "a/running"]
