import json
import os
from pathlib import Path

import pytest

import goalkit

NASTY = "[bold]汉\x1b]0;title\x07\x1b[2J\x9b\u202e\rend"


def test_reading_makes_no_store(cli):
    assert cli("status", "--json").out == "null\n"
    assert cli("log", "--json").out == "[]\n"
    assert "no goal" in cli("status").out
    assert "no goal" in cli("log", "--store", "other.db").out
    assert os.listdir() == []


def test_status_says_why_and_what_next(cli):
    cli.run("Work", "--max-turns", "1")
    shown = cli("status").out
    assert "usage_limited (turn_budget)" in shown
    assert "1 of 1 turns" in shown
    assert "goalkit resume" in shown


def test_the_log_is_whole_however_long(cli):
    with goalkit.open_store("goals.db") as store:
        runtime = goalkit.Runtime(store, "default")
        runtime.create("Work")
        for number in range(250):
            runtime.edit(f"Work {number}")
    entries = json.loads(cli("--store", "goals.db", "log", "--json").out)
    assert [entry["cause"] for entry in entries] == ["create"] + ["edit"] * 250
    assert len(cli("log", "--store", "goals.db").out.splitlines()) == 251


def test_the_log_shows_what_the_agent_and_the_check_printed(cli):
    cli.run("Work", "--max-turns", "1", agent="printf 'my %s' words", check="printf '%s failed' 3; false")
    assert "my words" in cli("log").out
    assert "3 failed" in cli("log").out


def test_no_ones_text_steers_the_terminal(cli):
    Path("nasty").write_text(NASTY)
    ran = cli.run(NASTY, "--max-turns", "1", agent="cat nasty", check="cat nasty; false")
    for done in (ran, cli("status"), cli("log")):
        assert "[bold]汉" in done.out
        assert done.out.replace("\n", "").isprintable()
    assert cli.goal["objective"] == NASTY


def test_a_file_that_is_not_a_store_is_named_and_left_alone(cli):
    Path("notes.txt").write_text("My notes\n" * 100)
    done = cli("status", "--store", "notes.txt")
    assert done.code == 1
    assert "notes.txt" in done.err
    assert Path("notes.txt").read_text() == "My notes\n" * 100


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_named(cli):
    with open("/dev/full", "w") as full:
        process = cli.start("status", stdout=full)
    assert process.communicate()[1] == "goalkit: [Errno 28] No space left on device\n"
    assert process.returncode == 1


def test_a_reader_that_leaves_is_no_error_to_print(cli):
    process = cli.start("status")
    process.stdout.close()
    assert process.stderr.read() == ""


def test_an_ascii_terminal_gets_escapes(cli):
    cli.run("汉", check="true")
    process = cli.start("status", env={**os.environ, "PYTHONIOENCODING": "ascii"})
    assert "\\u6c49" in process.communicate()[0]
