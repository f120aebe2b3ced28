import json
import os
from pathlib import Path

import pytest

from tests.model_server import ModelServer, obliging

FILE = """\
objective = "Write the notes"
guard = ["style.md"]

[budget]
turns = 2
time = "1h"

[criteria.notes]
text = "The notes exist"
check = "test -s notes.md"

[criteria.signoff]
text = "The owner agrees"
review = true
"""
WRITES = "echo notes > notes.md"


@pytest.fixture
def run(cli):
    Path("goal.toml").write_text(FILE, "utf-8-sig", newline="\r\n")
    Path("style.md").touch()
    return lambda script, *flags: cli("run", "--file", "goal.toml", "--agent", f"sh -c '{script}'", *flags)


def test_status_shows_which_criterion_fails_and_no_one_is_asked_meanwhile(cli, run):
    assert run("true").code == 4
    assert (cli.goal["review"], cli.goal["budget"]["seconds"]) == (None, 3600)
    shown = cli("status").out
    assert "[!] notes: The notes exist" in shown
    assert "[ ] signoff" in shown


def test_the_user_rejects_and_then_approves_and_the_log_says_who(cli, run, monkeypatch):
    assert run(WRITES).code == 5
    assert "goalkit approve" in cli("resume").err
    first = cli.goal["review"]["id"]
    assert cli("reject", "-m", "Add the date", "--by", "ada").code == 0
    assert run("cat > prompt").code == 5
    assert "Add the date" in Path("prompt").read_text()
    assert cli("approve", "--review", first).code == 1
    monkeypatch.setenv("USER", "grace")
    assert cli("approve").code == 0
    assert cli.goal["status"] == "complete"
    assert {"ada", "grace"} <= {entry.get("by") for entry in json.loads(cli("log", "--json").out)}
    assert "Nothing awaits" in cli("approve").err


@pytest.mark.parametrize("decision", [["approve"], ["reject", "-m", "No"]])
def test_an_agent_cannot_decide(cli, run, monkeypatch, decision):
    run(WRITES)
    monkeypatch.setenv("GOALKIT_TURN", "t1")
    assert cli(*decision).code == 1
    assert cli.goal["pauseKind"] == "awaiting_review"


def test_a_message_withdraws_the_review(cli, run):
    run(WRITES)
    assert cli("resume", "-m", "One more thing").code == 0
    assert (cli.goal["status"], cli.goal["review"]) == ("active", None)


def test_the_file_and_what_it_names_are_guarded_also_from_the_goal_before(cli, run):
    run(f"{WRITES}; echo >> goal.toml; echo >> style.md")
    assert sorted(warning.split()[0] for warning in cli.goal["warnings"]) == ["goal.toml", "style.md"]
    assert "signoff" in cli.goal["review"]["question"]
    run("true", "--replace")
    assert sorted(warning.split()[0] for warning in cli.goal["warnings"]) == ["goal.toml", "style.md"]


def test_a_restart_cannot_shed_a_criterion(cli, run):
    run("true")
    cli("resume")
    assert "--file" in cli.run(check="true").err
    Path("goal.toml").write_text(FILE.partition("[criteria.signoff]")[0])
    assert "signoff" in run(WRITES).err
    assert cli.goal["status"] == "active"
    assert run(WRITES, "--replace").code == 0


def test_the_file_can_trust_its_checks_and_hold_one_out(cli, run):
    text = 'objective = "Tidy"\ntrust_check = true\nheld_out = ["test -s notes.md"]\n'
    Path("goal.toml").write_text(text)
    assert run(f"mkdir once || {WRITES}", "--check", "true").code == 0
    assert cli.goal["turnCount"] == 2


@pytest.mark.parametrize(("flags", "cap"), [((), 2.5), (("--max-cost", "$4"), 4)])
def test_a_cap_on_cost_never_takes_an_unknown_price_for_free(cli, run, flags, cap):
    Path("goal.toml").write_text(FILE.replace("turns = 2", "cost = 2.5"))
    assert run("true", *flags).code == 4
    assert (cli.goal["limitKind"], cli.goal["budget"]["usd"]) == ("cost_budget", cap)


def test_a_long_objective_raises_its_own_limit_up_to_what_a_verifier_can_be_shown(cli, run):
    Path("goal.toml").write_text(f'objective = "{"写" * 6_000}"', "utf-8")
    assert run("true", "--check", "true", "--trust-check").code == 0
    Path("goal.toml").write_text(f'objective = "{"写" * 60_000}"', "utf-8")
    refused = run("true", "--check", "true")
    assert (refused.code, len(cli.goal["objective"])) == (2, 6_000)
    assert "objective" in refused.err


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("objective", "objectve", "objectve is not a known key. Did you mean objective?"),
        ('objective = "Write the notes"', "", "objective is missing"),
        ('"Write the notes"', "3", "objective must be text"),
        ('["style.md"]', '"style.md"', "guard must be a list"),
        ("turns = 2", "turns = true", "budget.turns"),
        ("turns = 2", f"tokens = {10**30}", "budget.tokens"),
        ('"1h"', '"soon"', "budget.time"),
        ("turns = 2", "cost = -1", "budget.cost"),
        ("guard =", "trust_check =", "trust_check must be true or false"),
        ('guard = ["style.md"]', 'held_out = "true"', "held_out must be a list"),
        ("check =", "chek =", "criteria.notes.chek"),
        ('text = "The notes exist"', "", "criteria.notes.text is missing"),
        ("test -s", "no-such-program", "criteria.notes.check"),
        ("notes.md", "a && b", "criteria.notes.check"),
        ("review = true", "review = false", "criteria.signoff needs exactly one"),
        ("review = true", 'review = "true"', "criteria.signoff.review"),
        ("review = true", 'review = true\ncheck = "true"', "check and review"),
        ("review = true", "judge = true", "criteria.signoff.judge names no model"),
        ("[criteria.notes]", "[criteria]", "criteria.text must be a table"),
        ("turns = 2", "turns 2", "line 5"),
    ],
)
def test_a_mistake_names_its_key_before_anything_is_stored(run, old, new, named):
    Path("goal.toml").write_text(FILE.replace(old, new))
    done = run("true")
    assert (done.code, sorted(os.listdir())) == (2, ["goal.toml", "style.md"])
    assert named in done.err


def test_another_encoding_is_named(run):
    Path("goal.toml").write_text(FILE, "utf-16")
    assert "UTF-8" in run("true").err


def test_criteria_that_share_a_model_cost_one_request_and_none_while_a_check_fails(cli, run):
    pytest.importorskip("openai")
    judged = "".join(f'[criteria.{name}]\ntext = "It is {name}"\njudge = "critic"\n' for name in ("clear", "short"))
    Path("goal.toml").write_text(FILE + judged)
    with ModelServer(obliging) as server:
        done = run(f"mkdir once || {WRITES}", "--base-url", server.env["OPENAI_BASE_URL"])
    [request] = server.requests
    assert [*json.loads(request.prompt)["criteria"]] == ["clear", "short"]
    assert (done.code, done.out.count("[x]")) == (5, 3)
    assert "verifier: " in cli("status").out
