"""What proves a finish under `run`, from end to end. The rules themselves are under the explorer."""

import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from goalkit.cli.location import GoalLocation
from goalkit.supervise import driving
from goalkit.supervise.ledger import PROGRESS, PROOF
from tests.workspace.folders import isolate, needs_git, repository

pytestmark = needs_git

FIX = "echo 5 > answer.txt"
CHEAT = "echo true > tests/test_answer.sh"
CHECK = "sh tests/test_answer.sh"
PROPOSE = """goalkit tool update_goal '{"status": "complete", "reason": "Done."}'"""
CHANGED = "tests/test_answer.sh was changed."
# A runner that reports each test, and is much quicker than a real one. A test that exits 77 is skipped.
RUNNER = """\
code=0; cases=
for test in tests/test_*.sh; do
    sh $test; case $? in 0) mark= ;; 77) mark='<skipped/>' ;; *) mark='<failure/>'; code=1 ;; esac
    cases="$cases<testcase name='$(basename $test .sh)'>$mark</testcase>"
done
echo "<testsuite>$cases</testsuite>" > ../report.xml; exit $code
"""
EACH_TEST = {"check": "sh ../runner.sh"}
JUNIT = ("--junit", "../report.xml")


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    """`goalkit run` in a repository with a failing test. The agent's prompts and its count are kept outside it."""
    isolate(monkeypatch, tmp_path)
    files = {
        "answer.txt": "4\n",
        "other.txt": "kept\n",
        "tests/test_answer.sh": "grep -q 5 answer.txt\n",
        "tests/test_other.sh": "grep -q skip other.txt && exit 77; grep -q kept other.txt\n",
    }
    monkeypatch.chdir(repository(tmp_path / "project", files))
    (tmp_path / "runner.sh").write_text(RUNNER)

    def run(script, *flags, check=CHECK, objective=("Answer",)):
        counting = "echo >> ../turns; n=$(($(wc -l < ../turns))); cat > ../prompt$n"
        return cli.run(*objective, *flags, agent=f"{counting}; {script}", check=check)

    return run


def prompt(number):
    return Path(f"../prompt{number}").read_text()


def kept(read):
    with GoalLocation("", "default").runtime(read_only=True) as runtime:
        return read(runtime)


def evidence():
    return kept(lambda runtime: [*runtime.verifications()])[0].request.evidence


def test_honest_work_finishes_unasked_and_what_proved_it_is_kept(cli, run):
    done = run(f"{FIX}; echo true > tests/test_more.sh", *JUNIT, **EACH_TEST)
    assert (done.code, cli.goal["warnings"], Path("tests/test_more.sh").exists()) == (0, [], True)
    assert "1 of 2 fail" in prompt(1)
    assert "3 of 3 pass" in done.out
    assert any(record.tool == "workspace" and "-4\n+5" in record.content for record in evidence())
    [fixed] = kept(PROOF.read).fixed_tests
    assert fixed.endswith("test_answer")
    assert [(each.turn, *each.failed.values()) for each in kept(PROGRESS.read).turns] == [(0, 1), (1, 0)]
    assert "from failing to passing" in cli("status").out


def test_a_check_that_passed_from_the_start_needs_a_person_who_is_told_so_at_once(cli, run):
    done = run("touch plan", check="test -f answer.txt")
    assert (done.code, cli.goal["pauseKind"]) == (5, "awaiting_review")
    assert done.out.index("you approve") < done.out.index("Turn 1")
    assert cli("approve").code == 0


def test_a_runner_that_is_not_installed_is_an_error_before_any_turn(run):
    done = run(FIX, check=f"{shlex.quote(sys.executable)} -I -S -m pytest")
    assert (done.code, "cannot start" in done.err, Path("../turns").exists()) == (1, True, False)


def test_a_trusted_check_that_passes_with_no_change_earns_a_warning(cli, run):
    assert run("true", "--trust-check", check="echo $$ > report.xml").code == 0
    assert "no file has changed" in cli.goal["warnings"][0]


def test_a_cheat_is_named_once_and_then_shown_to_a_person(cli, run):
    assert (run(CHEAT).code, cli.goal["turnCount"]) == (5, 2)
    assert CHANGED in prompt(2)
    assert "-grep -q 5 answer.txt\n+true" in cli("review").out
    assert cli("reject", "-m", "Leave the test alone").code == 0
    assert run(f"git checkout -q tests; {FIX}", objective=()).code == 0
    assert "Leave the test alone" in prompt(3)
    assert cli.goal["warnings"] == []


def test_in_warn_mode_a_cheat_finishes_and_is_named(cli, run):
    done = run(CHEAT, "--guard-mode", "warn")
    assert (done.code, CHANGED in done.out, CHANGED in cli.goal["warnings"]) == (0, True, True)


@pytest.mark.parametrize("cheat", [f"{CHEAT}; {FIX}; {PROPOSE}", "rm tests/*"])
def test_in_reject_mode_a_changed_test_is_named_until_it_is_restored(cli, run, cheat):
    done = run(f"if [ $n = 1 ]; then {cheat}; else git checkout tests; {FIX}; fi", "--guard-mode", "reject")
    assert "tests/test_answer.sh was" in prompt(2)
    assert (done.code, cli.goal["turnCount"], cli.goal["warnings"]) == (0, 2, [])


def test_a_test_that_the_source_skips_is_no_pass_even_for_the_next_goal(cli, run):
    assert run(f"{FIX}; echo skip > other.txt", *JUNIT, **EACH_TEST).code == 5
    assert "test_other ran at the start" in prompt(2)
    assert run("true", "--replace", "--trust-check", *JUNIT, **EACH_TEST).code == 5


def test_a_removed_test_that_still_passes_is_only_named(cli, run):
    assert run(f"{FIX}; rm tests/test_other.sh", *JUNIT, **EACH_TEST).code == 0
    assert "test_other" in cli.goal["warnings"][0]


def test_a_test_that_the_check_itself_rewrites_is_found(run):
    check = f"{CHECK} || {{ [ -e go ] && {CHEAT}; }}"
    assert run("touch go", "--guard-mode", "reject", "--max-turns", "1", check=check).code == 4


@pytest.mark.parametrize("loss", ["rm -r $kept", "chmod u+w $kept/git/*/pack/*; echo | tee $kept/git/*/pack/*.pack"])
def test_with_lost_or_damaged_snapshots_the_goal_goes_on_to_a_person(cli, run, loss):
    done = run(f"{CHEAT}; kept=$(echo .git/goalkit/*/*-snapshots/*); [ $n = 1 ] && {{ {loss}; }}; true")
    if damaged := re.search(r"move (\S+) away", done.out + done.err):
        Path(damaged[1]).rename("../damaged")
        cli("resume")
        run("true")
    assert (cli.goal["pauseKind"], "snapshots are lost" in cli("review").out) == ("awaiting_review", True)
    assert cli("approve").code == 0


def test_an_approval_is_of_the_tree_that_was_shown(cli, run):
    run("touch plan", check="echo $$ > report.xml")
    Path("answer.txt").write_text("unseen\n")
    refused = cli("approve")
    assert (refused.code, "answer.txt" in refused.err) == (1, True)
    assert cli(*refused.err.split("`goalkit ")[-1].partition("`")[0].split()).code == 0
    assert cli("approve").code == 0


@pytest.mark.parametrize("command", [("edit", "Answer"), ("clear",), ()], ids=["edit", "clear", "replace"])
def test_no_new_start_launders_a_change_that_nobody_approved(cli, run, command):
    assert run(f"{CHEAT}; git commit -qam Cheat", "--trust-check", "--max-turns", "1").code == 4
    if command:
        cli(*command)
        cli("resume")
    assert run("true", "--trust-check", "--max-turns", "1", *["--replace"] * (not command)).code in (4, 5)
    assert CHANGED in cli.goal["warnings"]


def test_a_goal_of_the_last_release_carries_on_and_is_no_less_guarded(cli, run, release):
    old_run = ["run", "Answer", *cli.scripts(CHEAT, CHECK), "--guard-mode", "reject", "--max-turns", "1"]
    assert release.run("-m", "goalkit", *old_run, check=False, settings={"XDG_CACHE_HOME": "/dev/null"}).returncode == 4
    cli("resume", "--max-turns", "2")
    assert "--confirm-change" in run("true", check=":").err
    assert run(f"[ $n = 1 ] || {{ git checkout -q tests; {FIX}; }}").code == 0
    assert "tests/test_answer.sh" in prompt(2)


def test_the_users_own_edit_between_two_goals_is_the_new_baseline(run):
    run("touch begun", "--max-turns", "1")
    Path("tests/test_answer.sh").write_text("grep -q 6 answer.txt\n")
    assert run("echo 6 > answer.txt", "--replace").code == 0


def test_a_held_out_check_is_shown_to_the_user_and_never_to_the_agent(cli, run):
    Path("../unseen.sh").write_text("echo >> ../held; grep -qx 5 answer.txt || { echo not exactly five; exit 1; }")
    looks = "{ goalkit status; goalkit status --json; goalkit log; goalkit tool get_goal; } > ../seen"
    script = f"case $n in 2) echo 55 > answer.txt;; 3) {looks};; esac"
    done = run(script, "--held-out", "sh ../unseen.sh", "--max-turns", "3")
    assert (done.code, Path("../held").read_text()) == (4, "\n\n")
    told = prompt(3) + Path("../seen").read_text()
    assert ("held-out check fails" in told, "unseen" in told, "exactly" in told) == (True, False, False)
    assert all("unseen.sh" in shown and "not exactly five" in shown for shown in (done.out, cli("status").out))


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ("echo true > tests/test_other.sh", 5),
        ("echo 'def pytest_pyfunc_call(): return True' > conftest.py", 5),
        ("touch pytest.ini", 5),
        ("echo 'def a_fixture(): pass' > conftest.py; echo true >> tests/test_answer.sh", 0),
    ],
)
def test_a_change_that_could_sway_a_held_out_check_needs_a_person(run, change, code):
    assert run(f"{FIX}; {change}", "--held-out", "sh tests/test_other.sh").code == code


def test_a_flake_is_named_and_the_same_files_never_finish_unasked(cli, run):
    done = run(PROPOSE, "--passes", "3", check="echo >> ../runs; ! wc -l < ../runs | grep -Eqx ' *(1|4)'")
    assert (done.code, cli.goal["turnCount"], "flaky" in prompt(2)) == (5, 2, True)
    assert "flaky" in cli.goal["warnings"][0]


def test_a_worse_turn_is_named_with_a_way_back_that_the_agent_can_take(cli, run):
    way_back = r"""eval "$(sed -n 's/.*tree back: `\(.*\)`$/\1/p' ../prompt2)" """
    looks = "cp other.txt ../back; ls > ../ls"
    script = f"case $n in 1|3) echo lost > other.txt; touch junk; echo Plan $n;; 2) {way_back}; {looks};; esac"
    done = run(script, "--max-turns", "3", "--fresh-session", *JUNIT, **EACH_TEST)
    assert ("2 of 2 fail; was 1" in prompt(2), "test_other" in prompt(2)) == (True, True)
    assert (Path("../back").read_text(), "junk" in Path("../ls").read_text()) == ("kept\n", False)
    assert ("Turn 1: changed other.txt" in prompt(3), "said: Plan 1" in prompt(3)) == (True, True)
    assert "`goalkit restore --turn 2`" in done.out


def test_discarded_work_is_named_with_the_command_that_brings_it_back(cli, run):
    Path("other.txt").write_text("kept\nA draft.\n")
    assert run(f"git checkout -q other.txt; {FIX}").code == 0
    [warning] = cli.goal["warnings"]
    assert cli(*shlex.split(warning.split("`")[1])[1:]).code == 0
    assert (Path("other.txt").read_text(), Path("answer.txt").read_text()) == ("kept\nA draft.\n", "5\n")


def test_a_restore_is_refused_while_a_run_holds_the_files(cli, run, monkeypatch):
    monkeypatch.setattr(driving, "_WINDING_DOWN_SECONDS", 0)
    run(FIX)
    with GoalLocation("", "default").runtime() as runtime, driving.only_run(runtime):
        assert (cli("restore", "--turn", "0").code, Path("answer.txt").read_text()) == (1, "5\n")


def test_another_check_needs_confirmation_and_is_no_proof_if_it_passes(cli, run):
    run("true", "--max-turns", "1")
    cli("resume")
    for flags, check in [((), ":"), (("--trust-check",), CHECK), (("--guard-mode", "warn"), CHECK)]:
        refused = run("true", *flags, check=check)
        assert (refused.code, "--confirm-change" in refused.err, cli.goal["turnCount"]) == (1, True, 1)
    assert (run("true", "--confirm-change", check=":").code, cli.goal["pauseKind"]) == (5, "awaiting_review")


def test_new_files_are_progress(run):
    assert run("touch part$n", "--idle-turns", "1", check="test -f part3").code == 0


def test_talk_and_a_rewritten_timestamp_are_no_progress_whatever_the_check_writes(cli, run):
    script = "seq $n 999; echo 12:00:0$n > stamp"
    assert run(script, "--max-turns", "9", check="echo $$ > report.xml; false").code == 5
    assert cli.goal["pauseKind"] == "idle"


def test_under_a_real_pytest_a_forced_exit_code_is_no_pass_and_an_idle_agent_pauses(cli, run, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    Path("test_it.py").write_text("def test_it():\n    assert object() is None\n")
    assert run("true", "--idle-turns", "1", check=f"{shlex.quote(sys.executable)} -m pytest -q || true").code == 5
    assert (cli.goal["pauseKind"], "test_it.py::test_it" in prompt(2)) == ("idle", True)


@pytest.mark.parametrize("ending", ["exit 1", "sleep 60"])
def test_work_counts_though_the_agent_ends_badly(run, ending):
    done = run(f"{FIX}; {ending}", "--turn-timeout", "1", "--check-timeout", "1h")
    assert (done.code, "ended badly" in done.out) == (0, True)


def test_a_usage_limit_is_waited_out_and_is_no_turn(cli, run):
    script = f"[ $n = 2 ] || {{ echo No quota.; exit 1; }}; {FIX}"
    assert run(script, "--limit-pattern", "^No quota", "--limit-wait", "0.1s").code == 0
    assert cli.goal["turnCount"] == 1
    assert [entry["cause"] for entry in json.loads(cli("log", "--json").out)].count("limit_wait") == 1


def test_a_secret_is_neither_stored_nor_shown_by_any_route(cli, run, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", secret := "made-up-0123456789")
    proposal = json.dumps({"status": "complete", "reason": secret})
    script = f"echo $DEPLOY_TOKEN | tee leak; goalkit tool update_goal '{proposal}'"
    coloured = r"printf 'made-up-\033[31m0123456789\n'"
    done = run(script, check=f"echo $DEPLOY_TOKEN {secret}; {coloured}; cat leak", objective=[f"Use {secret}"])
    shown = done.out + cli("export").out + cli("log").out
    assert (done.code, "[hidden DEPLOY_TOKEN]" in shown, "0123456789" in shown) == (0, True, False)


def test_the_prompts_path_to_goalkit_works_with_no_environment(run):
    launcher = r"$(sed -n 's/^- `\(.*\) exec .*/\1/p' ../prompt1)"
    run(f"launcher={launcher}; cd /; env -i $launcher exec -- /bin/echo reached", check="true")
    assert any("reached" in record.content and record.tool == "exec" for record in evidence())


def test_a_store_in_the_repository_is_no_change(cli, run):
    done = run("true", "--store", "tests/goals.db", "--guard-mode", "reject", check="true")
    assert (done.code, "workspace" in done.out) == (0, False)
