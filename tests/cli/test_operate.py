import filecmp
import json
import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import goalkit


@pytest.fixture
def goals(cli):
    with goalkit.open_store("goals.db") as store:
        goalkit.Runtime(store, "first").create("Mend\nthe \x1b]0;x\x07roof " + "well " * 30)
        goalkit.Runtime(store, "second").create("Paint")
        goalkit.Runtime(store, "second").pause()
        goalkit.Context(store, "two\nlines").extend([{"role": "user", "content": "Hello"}])
    return lambda *arguments: cli("--store", "goals.db", *arguments)


def keys(done):
    return [entry["key"] for entry in json.loads(done.out)]


def test_list_shows_one_inert_line_for_each_conversation(goals):
    heading, first, second, third = (line.split() for line in goals("list").out.splitlines())
    assert heading == ["KEY", "STATUS", "TURNS", "OBJECTIVE"]
    assert first[:6] == ["first", "active", "0", "Mend", "the", r"\u001b]0;x\u0007roof"]
    assert second == ["second", "paused", "(user)", "0", "Paint"]
    assert third == [r"'two\nlines'", "no", "goal"]


def test_list_filters_by_status(goals):
    [entry] = json.loads(goals("list", "--status", "paused", "--json").out)
    assert (entry["key"], entry["goal"]["objective"]) == ("second", "Paint")
    assert "no blocked goals" in goals("list", "--status", "blocked").out
    assert goals("list", "--status", "done").code == 2


def test_list_pages_through_keys(goals):
    assert keys(goals("list", "--json", "--prefix", "s")) == ["second"]
    assert keys(goals("list", "--json", "--after", "first", "--limit", "1")) == ["second"]
    assert "no such conversations" in goals("list", "--prefix", "z").out


def test_list_names_a_damaged_conversation_and_goes_on(goals):
    with closing(sqlite3.connect("goals.db")) as database, database:
        database.execute("UPDATE snapshots SET body = x'00' WHERE key = 'first'")
    assert goals("list").out.splitlines()[1].split() == ["first", "damaged"]
    assert ["damaged" in entry for entry in json.loads(goals("list", "--json").out)] == [True, False, False]


def test_only_import_makes_a_store(cli):
    assert (cli("list", "--json").out, cli("export").code, cli("delete", "--key", "x").code) == ("[]\n", 1, 1)
    assert cli("import", "absent.jsonl").code == 1
    assert not [*Path().iterdir()]


def test_delete_wants_its_key_spelled_out(goals, monkeypatch):
    monkeypatch.setenv("GOALKIT_KEY", "first")
    assert goals("delete").code == 2
    assert goals("delete", "--key", "second").code == 0
    assert keys(goals("list", "--json")) == ["first", "two\nlines"]


def test_an_agent_may_not_delete_or_import(goals, monkeypatch):
    goals("export", "--key", "first", "first.jsonl")
    monkeypatch.setenv("GOALKIT_TURN", "t1")
    assert goals("delete", "--key", "first").code == goals("import", "first.jsonl", "--key", "copy").code == 1
    assert len(keys(goals("list", "--json"))) == 3


def test_a_file_moves_a_goal_to_another_store(cli, goals, durable_target):
    Path("goals.db").rename("old.db")
    assert cli("export", "--store", "old.db", "--key", "second", "second.jsonl").code == 0
    assert "Imported 'second'" in cli("import", "second.jsonl", "--store", durable_target).out
    again = cli("import", "second.jsonl", "--store", durable_target)
    assert (again.code, "another key" in again.err) == (1, True)
    moved = cli("status", "--json", "--store", durable_target, "--key", "second").out
    assert moved == cli("status", "--json", "--store", "old.db", "--key", "second").out


def test_a_pipe_copies_a_goal_within_one_store(cli, goals):
    source = cli.start("export", "--store", "goals.db", "--key", "first")
    sink = cli.start(
        "import", "-", "--store", "goals.db", "--key", "copy", stdin=source.stdout, stderr=subprocess.STDOUT
    )
    assert (sink.wait(60), source.wait(60)) == (0, 0), sink.stdout.read()
    assert goals("log", "--key", "copy").out == goals("log", "--key", "first").out


def test_export_replaces_no_file_and_leaves_no_broken_one(goals):
    Path("notes").write_text("mine")
    assert goals("export", "--key", "first", "notes").code == goals("export", "--key", "absent", "new").code == 1
    assert (Path("notes").read_text(), Path("new").exists()) == ("mine", False)


def test_a_bad_file_is_named_by_its_line(goals):
    Path("cut.jsonl").write_text(goals("export", "--key", "first").out[:-30])
    done = goals("import", "cut.jsonl", "--key", "copy")
    assert (done.code, "Line 3 " in done.err) == (1, True)


@pytest.mark.parametrize("store", ["host=127.0.0.1 password=hunter2", "mysql://me:hunter2@127.0.0.1/db"])
def test_a_store_meant_for_a_server_becomes_no_file(cli, store):
    done = cli.run("Work", "--store", store)
    assert (done.code, "postgresql://" in done.err, "hunter2" in done.out + done.err) == (1, True, False)
    assert not [*Path().glob("*hunter2*")]


def test_an_export_is_its_owners_alone(goals):
    assert goals("export", "--key", "first", "first.jsonl").code == 0
    assert Path("first.jsonl").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_a_command_that_only_reads_leaves_an_older_store_as_it_was_and_another_says_that_it_migrates(cli, version):
    original = Path(__file__).parents[1] / "stores" / "formats" / version / "store.sqlite"
    shutil.copy(original, "old.db")
    for command in "status", "log", "audit", "export":
        done = cli(command, "--store", "old.db", "--key", "complete")
        assert (done.code, "complete" in done.out) == (0, True), command
    for words in ["list"], ["prune", "--older-than", "1s", "--dry-run"]:
        assert cli(*words, "--store", "old.db").code == 0
    assert filecmp.cmp("old.db", original, shallow=False)
    assert "new format" in cli("delete", "--store", "old.db", "--key", "complete").err
