import subprocess
import time

import pytest

from goalkit.workspace.worktrees import Worktree, branch_for, branch_in_the_way
from tests.overnight.conftest import cli, night  # noqa: F401 (fixtures)


@pytest.fixture
def worktree(night):  # noqa: F811
    (made := Worktree(night.repo, night.worktree("a"), "goalkit/a", time.time_ns() - 10**9)).add("HEAD")
    return made


def in_worktree(worktree, script):
    git = 'git() { command git -c user.name=t -c user.email=t@example.invalid "$@"; }'
    subprocess.run(f"{git}; {script}", shell=True, cwd=worktree.path, check=True, capture_output=True)


@pytest.mark.parametrize("key", ["a b", "a..b", ".a", "a.", "a.lock", "a@{1}", "a~^:?*[\\", "-a", "a/b", "né", "\x7f"])
def test_any_key_has_a_valid_branch(key):
    assert subprocess.run(["git", "check-ref-format", f"refs/heads/{branch_for(key)}"]).returncode == 0


def test_a_branch_that_git_could_not_make_is_foreseen(night):  # noqa: F811
    night.git("branch goalkit/a/old")
    assert [branch_in_the_way(night.repo, f"goalkit/{key}") for key in ("a", "ab")] == ["goalkit/a/old", None]
    night.git("branch -m goalkit/a/old goalkit")
    assert branch_in_the_way(night.repo, "goalkit/b") == "goalkit"


def test_a_commit_heeds_no_hook_signature_or_stale_lock_and_leaves_out_caches(night, worktree):  # noqa: F811
    for setting in ("commit.gpgSign true", "gpg.program false", "user.name Ann", "user.email ann@example.invalid"):
        night.git(f"config {setting}")
    for name in ("pre-commit", "reference-transaction"):
        (hook := night.repo / ".git/hooks" / name).write_text("#!/bin/sh\nexit 1\n")
        hook.chmod(0o700)
    files = "README/x __pycache__/x env/pyvenv.cfg env/bin/x out.log ':*'"
    in_worktree(
        worktree, f"rm README; mkdir -p README __pycache__ env/bin; touch {files} $(git rev-parse --git-dir)/index.lock"
    )
    worktree.commit("Work")
    assert night.on_branch("a") == {"README", "README/x", "out.log", ":*"}
    assert (night.git("log -1 --format=%an goalkit/a"), worktree.unsaved()) == ("Ann\n", [])


@pytest.mark.parametrize("move", ["switch -q theirs", "switch -q --detach"])
def test_the_work_goes_on_the_goals_branch_wherever_the_agent_went(night, worktree, move):  # noqa: F811
    night.git("branch theirs")
    in_worktree(worktree, f"git {move}; touch one; git add one; git commit -qm one; touch two")
    theirs = night.git("rev-parse theirs")
    worktree.commit("Work")
    assert (night.on_branch("a"), night.git("rev-parse theirs")) == ({"one", "two"}, theirs)


def test_a_nested_repository_and_a_loose_commit_are_unsaved(worktree):
    in_worktree(worktree, "git init -q inner")
    worktree.commit("Work")
    in_worktree(worktree, "git switch -q --detach; git commit -qm loose --allow-empty")
    assert worktree.unsaved() == ["inner/", "commits on no branch"]
