import json
import os
import random
import signal
import time

import pytest

from goalkit import Usage
from goalkit.supervise.program import Finished
from tests.overnight.conftest import MAKE
from tests.process.processes import eventually, is_gone, pid_in


def test_goals_run_side_by_side_and_a_dependant_starts_from_both_branches(night):
    night.goal("last", first='after = ["a", "b c"]')
    night.goal("a")
    night.goal("b c")
    night.goal("stuck", "false")
    night.goal("never", first='after = ["stuck"]')
    (night.repo / "draft").write_text("mine")
    meet = f'touch "{night.root}/$GOALKIT_KEY.here"; until [ -e "{night.root}/b c.here" ]; do sleep 0.02; done'
    line = night.line(f"{meet}; {MAKE}", "--jobs", "2", "--idle-turns", "1", "--setup", "touch from-setup")
    done = night.cli(*line)
    assert done.code == 5
    assert "draft" in done.err
    assert night.on_branch("last") == {"a.txt", "b c.txt", "last.txt"}
    assert (night.on_branch("b-c"), night.on_branch("stuck")) == ({"b c.txt"}, {"stuck.txt"})
    assert "waits for stuck" in night.goals["never"]["lastReason"]
    assert (night.worktrees, night.git("status --porcelain --branch")) == (["stuck"], "## main\n?? draft\n")
    assert night.git("log -1 --format=%an goalkit/a") == "goalkit\n"
    assert night.cli("diff", "--key", "a").out.startswith("added a.txt")
    assert night.cli("status").out.count("Objective") == 5

    starts = night.starts
    assert night.cli(*line).code == 5
    assert night.starts == starts
    assert "--worktree" in night.run(worktree=False).err


@pytest.mark.parametrize(
    ("fault", "flags", "words"),
    [
        ({"first": 'after = ["b"]'}, (), "b after b"),
        ({"first": 'after = ["typo"]'}, (), "typo"),
        ({"first": "objektive = 1"}, (), "b.toml"),
        ({"check": "no-such-program"}, (), "b.toml"),
        ({"key": "A"}, (), "the same goal"),
        ({}, ("--key", "x"), "--key"),
        ({}, ("--setup", "true && true"), "--setup"),
    ],
)
def test_a_mistake_is_refused_before_any_work(night, fault, flags, words):
    night.goal("a")
    night.goal(**{"key": "b", **fault})
    done = night.run(MAKE, *flags)
    assert (done.code, night.starts, night.goals) == (2, [], {})
    assert words in done.err


def test_with_no_worktree_goals_take_turns_and_guard_each_others_files(night):
    night.goal("a", folder=night.repo)
    night.goal("b", folder=night.repo)
    assert night.run(MAKE, "--jobs", "2", worktree=False).code == 2
    night.run(f'{MAKE}; [ "$GOALKIT_KEY" = b ] || echo >> b.toml', worktree=False)
    assert night.statuses == {"a": "paused", "b": "complete"}
    assert "b.toml" in night.goals["a"]["review"]["question"]


def test_an_approved_goal_has_its_work_on_its_branch_and_lets_the_next_start(night):
    night.goal("a", folder=night.repo)
    night.goal("b", first='after = ["a"]')
    night.commit()
    line = night.line(f'{MAKE}; [ "$GOALKIT_KEY" = b ] || echo "# edited" >> a.toml')
    assert night.cli(*line).code == 5
    assert "+# edited" in night.cli("review").out
    assert "goalkit review --key a" in night.cli("report").out
    assert "a, b" in night.cli("approve").err
    assert night.cli("approve", "--key", "a").code == 0
    assert (night.on_branch("a"), night.worktrees) == ({"a.txt", "a.toml"}, [])
    assert night.cli(*line).code == 0
    assert (night.starts, night.on_branch("b")) == (["a", "b"], {"a.txt", "a.toml", "b.txt"})


def test_a_merge_conflict_is_named_and_leaves_nothing_behind(night):
    for key in "ab":
        night.goal(key)
    night.goal("c", first='after = ["a", "b"]')
    done = night.run(f'{MAKE}; echo "$GOALKIT_KEY" > README', "--jobs", "2")
    assert (done.code, night.worktrees, night.git("branch --list goalkit/c")) == (1, [], "")
    assert "of b has a merge conflict with that of a, in README" in done.err


def test_an_objective_alone_works_in_the_same_subfolder_of_a_worktree(night, monkeypatch):
    night.commit(**{"app/x": ""})
    monkeypatch.chdir(night.repo / "app")
    monkeypatch.setenv("PWD", str(night.repo / "app"))
    flags = "--agent", "touch made", "--check", "test -f made"
    done = night.cli("run", "Make it", "--agent", "printenv PWD", "--check", "false", "--worktree", "--max-turns", "1")
    assert f"agent      {night.worktree('default')}/app" in done.out
    assert "--worktree" in night.cli("run", *flags).err
    done = night.cli("run", "Make it", *flags, "--worktree", "--replace", "--json")
    assert json.loads(done.out.splitlines()[-1])["event"] == "stopped"
    assert (done.code, night.on_branch("default"), night.worktrees) == (0, {"app/made"}, [])
    assert night.cli("run", "Make it here", *flags).code == 0
    assert (night.repo / "app/made").exists()


def test_a_branch_of_the_users_is_never_taken(night):
    night.goal("a")
    night.goal("b")
    night.git("branch goalkit/b")
    assert "goalkit/b is not this goal's" in night.run().err
    assert (night.starts, night.goals) == ([], {})


def test_a_failed_setup_is_tried_again(night):
    night.goal("a", "./made-by-setup")
    assert "exited with code 7" in night.run(MAKE, "--setup", "sh -c 'exit 7'").err
    assert (night.worktrees, night.starts) == ([], [])
    setup = """sh -c 'printf "#!/bin/sh\\ntest -f a.txt" > made-by-setup; chmod +x made-by-setup'"""
    assert night.run(MAKE, "--setup", setup).code == 0
    assert night.on_branch("a") == {"a.txt"}


def test_work_that_is_not_committed_is_never_removed(night):
    night.commit(**{".gitignore": "*.csv\n"})
    night.goal("a")
    assert night.run(f"{MAKE}; echo 1 > results.csv").code == 0
    assert "results.csv" in night.cli("report").out
    assert "results.csv" in night.cli("delete", "--key", "a").err
    assert "results.csv" in night.cli("prune", "--older-than", "0.001s").err
    assert (night.worktrees, night.statuses) == (["a"], {"a": "complete"})
    (night.worktree("a") / "results.csv").unlink()
    assert night.cli("prune", "--older-than", "0.001s").code == 0
    assert (night.worktrees, night.goals, night.on_branch("a")) == ([], {}, {"a.txt"})


def test_work_beside_a_tools_files_is_committed_or_keeps_its_worktree(night):
    night.commit(**{"api/bin/serve": "", ".gitignore": "/node_modules\n"})
    night.goal("a")
    night.goal("b")
    work = {"a.txt", "api/new.py", "api/lib/new.py", "api/bin/new", ".aider.conf.yml"}
    tools = "api/pyvenv.cfg api/lib/python3/x.py target/CACHEDIR.TAG target/x node_modules/x .aider.input.history"
    fixture = "b.txt tests/node_modules/fixture.js"
    names = f'case $GOALKIT_KEY in a) names="{" ".join(work)} {tools}";; b) names="{fixture}";; esac'
    assert night.run(f"{names}; for name in $names; do mkdir -p $(dirname $name); touch $name; done").code == 0
    assert (night.on_branch("a"), night.worktrees) == (work, ["b"])
    assert "fixture.js" in night.cli("report").out


def test_a_complete_goal_is_restored_in_its_worktree_and_a_folder_of_the_users_is_left_alone(night):
    night.goal("a")
    assert night.run(f"{MAKE}; echo changed > README").code == 0
    night.worktree("a").mkdir()
    assert (night.run().code, night.cli("restore", "--turn", "0").code) == (0, 1)
    night.worktree("a").rmdir()
    assert night.cli("restore", "--turn", "0", "README").code == 0
    assert (night.worktree("a") / "README").read_text() == "Hello\n"
    assert (night.worktree("a") / "a.txt").exists()
    assert night.git("status --porcelain") == ""


def test_a_usage_limit_holds_every_goal(night):
    for key in "ab":
        night.goal(key)
    limit = night.root / "limit"
    agent = f"""
    if [ "$GOALKIT_KEY" = a ] && [ ! -e {limit} ]; then
        until grep -q b {night.root}/starts; do sleep 0.02; done; touch {limit}; echo "LIMIT"; exit 1
    fi
    until goalkit status --key a --json | grep -q '"wakeAt": [0-9]'; do sleep 0.02; done"""
    process = night.cli.start(*night.line(agent, "--jobs", "2", "--limit-pattern", "LIMIT"))
    eventually(lambda: night.goals.get("b", {}).get("wakeAt"), 60)
    assert sorted(night.starts) == ["a", "b"]
    assert night.goals["b"]["wakeAt"] == pytest.approx(night.goals["a"]["wakeAt"], abs=30)
    process.terminate()
    assert process.wait() == 5


class Spender:
    """Each turn costs a dollar, and the third does the work."""

    def work(self, assignment):
        assignment.turn.spend(Usage(10, 0, 10, usd=1))
        number = assignment.runtime.goal.turn_count + 1
        (assignment.folder / (f"{assignment.runtime.key}.txt" if number >= 3 else f"try{number}")).write_text(
            f"{number}"
        )
        return Finished()

    def close(self):
        pass


def test_the_runs_cap_counts_all_goals_and_can_be_raised(night, monkeypatch):
    monkeypatch.setattr("goalkit.cli.running.program_from", lambda arguments: Spender())
    night.goal("a")
    night.goal("b")
    night.goal("own", last="[budget]\ncost = 1")
    for _ in range(2):
        assert night.run("", "--max-cost", "4").code == 4
        goals = night.goals
        assert [goal["turnCount"] for goal in goals.values()] == [3, 2, 0]
        assert goals["b"]["limitKind"] == "cost_budget"
        assert "--max-cost" in goals["own"]["lastReason"]
    assert night.run("", "--max-cost", "50").code == 4
    assert night.statuses == {"a": "complete", "b": "complete", "own": "usage_limited"}
    assert "$8.00" in night.cli("report").out


def test_under_a_cap_an_unknown_price_starts_no_more_goals(night):
    night.goal("a")
    night.goal("b")
    assert night.run(MAKE, "--max-cost", "5").code == 4
    assert (night.starts, "unknown" in night.goals["b"]["lastReason"]) == (["a"], True)
    assert "an unknown part of $5.00" in night.cli("status", "--key", "a").out


def test_ctrl_c_ends_the_agents_and_the_same_line_carries_on(night):
    for key in "abc":
        night.goal(key)
    hang = f"echo half > half; [ -e {night.root}/go ] || {{ echo $$ > {night.root}/$GOALKIT_KEY.pid; sleep 60; }}"
    stop = f"sh -c 'cat > {night.root}/$GOALKIT_KEY.stopped'"
    line = night.line(f"[ -e half ] && {MAKE}; {hang}", "--jobs", "2", "--on-stop", stop)
    process = night.cli.start(*line, start_new_session=True)
    agents = [pid_in(night.root / f"{key}.pid") for key in "ab"]
    os.killpg(process.pid, signal.SIGINT)
    assert process.wait() == 5
    assert all(map(is_gone, agents))
    assert [json.loads(each.read_text())["status"] for each in night.root.glob("*.stopped")] == ["paused"] * 2
    ids = {key: goal["id"] for key, goal in night.goals.items()}
    (night.root / "go").touch()
    assert night.cli(*line).code == 0
    assert {key: goal["id"] for key, goal in night.goals.items()} == ids
    assert (night.starts.count("a"), night.on_branch("a")) == (2, {"a.txt", "half"})


# A goal pauses if it is taken over 20 times in a row, so there are fewer kills than that.
@pytest.mark.parametrize(("goals", "kills"), [(4, 3), pytest.param(20, 19, marks=pytest.mark.optin)])
def test_a_run_that_is_killed_at_random_moments_ends_with_each_branch_right(night, goals, kills):
    keys, chance, pids = [f"g{number}" for number in range(goals)], random.Random(goals), night.root / "pids"
    for number, key in enumerate(keys):
        night.goal(key, first=f'after = ["g{number - 3}"]' if number % 4 == 3 else "")
    agent = f"echo $$ >> {pids}; test -f from-setup || exit; sleep 0.2; {MAKE}"
    line = night.line(agent, "--jobs", "4", "--setup", "sh -c 'sleep 0.1; touch from-setup'")
    for kill in range(kills):
        process = night.cli.start(*line, start_new_session=True)
        for _ in range(chance.randint(0, 30)):
            process.stdout.readline()
        time.sleep(chance.random() / 4)
        if process.poll() is not None:
            break
        (os.killpg if kill % 2 else os.kill)(process.pid, signal.SIGKILL)
        process.wait()
    done = night.cli(*line)
    assert done.code == 0, done
    for number, key in enumerate(keys):
        assert night.on_branch(key) == {f"{key}.txt", f"g{number - 3 * (number % 4 == 3)}.txt"}
    assert (night.worktrees, night.git("status --porcelain")) == ([], "")
    eventually(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()))
