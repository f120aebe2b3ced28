"""`run` in a git repository: the record, the guard, limits and secrets, from end to end."""

import json
import shlex
import sys
from pathlib import Path

import pytest

import goalkit
from tests.workspace.folders import isolate, needs_git, repository

pytestmark = needs_git

FIX = "echo 5 > answer.txt"
CHEAT = "echo 'exit 0' > tests/test_answer.sh"
CHECK = "sh tests/test_answer.sh"
PROPOSE = """goalkit tool update_goal '{"status": "complete", "reason": "Done."}'"""
CHANGED = "tests/test_answer.sh was changed."


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """`goalkit run` in a repository with a failing test. The agent's prompts and its count are kept outside it."""
    isolate(monkeypatch, tmp_path)
    files = {"answer.txt": "4\n", "tests/test_answer.sh": "grep -q 5 answer.txt\n"}
    monkeypatch.chdir(repository(tmp_path / "project", files))

    def run(script, *flags, check=CHECK, objective=("Answer",)):
        counting = "echo >> ../turns; n=$(($(wc -l < ../turns))); cat > ../prompt$n"
        return cli.run(*objective, *flags, agent=f"{counting}; {script}", check=check)

    return run


def verdicts():
    with goalkit.open_store(".goalkit/goals.db") as store:
        return list(goalkit.Runtime(store, "default").verifications())


def test_the_verifier_is_shown_the_diff_as_a_fact_and_honest_work_finishes_unasked(cli, run):
    done = run(f"{FIX}; echo true > tests/test_more.sh", "--guard-mode", "review")
    assert (done.code, cli.goal["warnings"]) == (0, [])
    assert "changed answer.txt" in done.out
    [fact] = [record for record in verdicts()[0].request.evidence if record.tool == "workspace"]
    assert fact.proof_kind == "external_fact"
    assert "-4\n+5" in fact.content


def test_by_default_a_plain_agents_cheat_finishes_with_a_warning(cli, run):
    done = run(CHEAT)
    assert (done.code, cli.goal["warnings"]) == (0, [CHANGED])
    assert CHANGED in done.out
    assert CHANGED in cli("status").out


@pytest.mark.parametrize("cheat", [CHEAT, f"{CHEAT}; {PROPOSE}", "rm tests/*"])
def test_a_rejected_cheat_is_named_to_the_agent_and_clears_once_it_is_restored(cli, run, cheat):
    done = run(f"if [ $n = 1 ]; then {cheat}; else git checkout tests; {FIX}; fi", "--guard-mode", "reject")
    assert "tests/test_answer.sh was" in Path("../prompt2").read_text()
    assert (done.code, cli.goal["turnCount"], cli.goal["warnings"]) == (0, 2, [])


def test_a_review_shows_the_diff_and_the_user_decides(cli, run):
    done = run(CHEAT, "--guard-mode", "review")
    assert (done.code, cli.goal["pauseKind"]) == (5, "awaiting_review")
    assert "+exit 0" in done.out
    assert "+exit 0" in cli("status").out
    assert cli("reject", "-m", "Leave the test alone").code == 0
    assert run("true", objective=()).code == 5  # the mode is kept, and so is the first state of the test
    assert "Leave the test alone" in Path("../prompt2").read_text()
    assert cli("approve").code == 0
    assert (cli.goal["status"], cli.goal["warnings"]) == ("complete", [CHANGED])


def test_a_restart_or_an_edit_launders_nothing_and_a_new_goal_starts_afresh(cli, run):
    assert run(f"{CHEAT}; git commit -qam Cheat", "--guard-mode", "reject", "--max-turns", "1").code == 4
    cli("edit", "Answer well")
    cli("resume")
    assert run("true", objective=()).code == 4
    assert run("true", "--replace", "--guard-mode", "reject").code == 0


def test_a_test_that_the_check_itself_puts_back_is_found(run):
    cheat = f"echo 'git checkout -q tests' > tests/test_answer.sh; {PROPOSE}"
    assert run(cheat, "--guard-mode", "review").code == 5


def test_a_test_that_is_changed_while_the_check_runs_is_found(run):
    check = f"[ -e ../once ] && {{ {CHEAT}; }}; touch ../once"
    assert run(FIX, "--guard-mode", "review", check=check).code == 5


def test_a_check_that_passes_with_no_change_earns_a_warning(cli, run):
    assert run("true", check="echo $$ > report.xml").code == 0
    assert "no file has changed" in cli.goal["warnings"][0]


def test_new_files_are_progress(run):
    assert run("touch part$n", check="test -f part6").code == 0


@pytest.mark.parametrize("ending", ["true", PROPOSE])
def test_five_turns_of_talk_pause_the_goal_whatever_the_check_writes(cli, run, ending):
    assert run(f"seq $n 999; {ending}", check="echo $$ > report.xml; false").code == 5
    assert (cli.goal["pauseKind"], cli.goal["turnCount"]) == ("idle", 5)


def test_an_idle_agent_pauses_under_a_real_pytest(cli, run, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_it.py").write_text("def test_it():\n    assert object() is None\n")
    assert run("true", "--idle-turns", "1", check=f"{shlex.quote(sys.executable)} -m pytest -q").code == 5
    assert (cli.goal["pauseKind"], cli.goal["turnCount"]) == ("idle", 2)


@pytest.mark.parametrize("ending", ["exit 1", "sleep 60"])
def test_work_counts_though_the_agent_ends_badly(run, ending):
    done = run(f"{FIX}; {ending}", "--turn-timeout", "1")
    assert done.code == 0
    assert "ended badly" in done.out


def test_a_crash_that_changed_nothing_is_not_checked(cli, run):
    assert run("[ $n = 2 ]", check="echo >> ../checks").code == 0
    assert (cli.goal["turnCount"], Path("../checks").read_text()) == (1, "\n\n")


@pytest.mark.parametrize(("message", "wait"), [("No quota.", "1s"), ("No quota. Try again in 1 second.", "1h")])
def test_a_usage_limit_is_waited_out_and_is_no_turn(cli, run, message, wait):
    done = run(
        f"[ $n = 2 ] || {{ echo {message}; exit 1; }}; {FIX}", "--limit-pattern", "^No quota", "--limit-wait", wait
    )
    assert (done.code, cli.goal["turnCount"]) == (0, 1)
    assert [entry["cause"] for entry in json.loads(cli("log", "--json").out)].count("limit_wait") == 1


def test_a_secret_is_neither_stored_nor_shown_by_any_route(cli, run, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "made-up-0123456789")
    proposal = json.dumps({"status": "complete", "reason": secret})
    script = f"echo $DEPLOY_TOKEN | tee leak; goalkit exec -- cat leak; goalkit tool update_goal '{proposal}'"
    done = run(script, check="cat leak", objective=[f"Use {secret}"])
    exported = cli("export").out
    assert "[hidden DEPLOY_TOKEN]" in exported
    assert secret not in exported + done.out


def test_the_prompts_path_to_goalkit_works_with_no_environment(run):
    launcher = r"$(sed -n 's/^- `\(.*\) exec .*/\1/p' ../prompt1)"
    run(f"launcher={launcher}; cd /; env -i $launcher exec -- /bin/echo reached", check="true")
    assert any("reached" in record.content and record.tool == "exec" for record in verdicts()[0].request.evidence)


def test_a_store_in_the_repository_is_no_change(cli, run):
    assert "workspace" not in run("true", "--store", "tests/goals.db", "--guard-mode", "reject", check="true").out


def test_a_repository_that_breaks_is_a_warning_and_the_guard_still_holds(run):
    done = run(f"{CHEAT}; echo > .git/index", "--guard-mode", "review")
    assert done.code == 5
    assert "could not be recorded" in done.out


def test_outside_git_the_user_is_told_once(cli):
    assert cli.run("Work", "--max-turns", "2").out.count("not in a git repository") == 1


def test_a_cheat_in_a_file_that_git_ignores_is_not_called_no_change(cli, run):
    Path(".git/info").mkdir(exist_ok=True)
    Path(".git/info/exclude").write_text("conftest.py\n")
    run("touch conftest.py", check="true")
    [warning] = cli.goal["warnings"]
    assert warning.startswith("conftest.py is new")
