"""Where the default store lies, and how an old one gets there."""

import argparse
import errno
import os
import subprocess
from pathlib import Path

import pytest

import goalkit
from goalkit.cli.location import GoalLocation


def git(*words):
    subprocess.run(["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *words], check=True)


@pytest.fixture
def repository(cli, tmp_path, monkeypatch):
    folder = tmp_path / "repository"
    (folder / "sub" / "deep").mkdir(parents=True)
    monkeypatch.chdir(folder)
    git("init", "-q")
    git("commit", "-qm", "Start", "--allow-empty")
    return folder


def start(folder, objective, key="default"):
    with GoalLocation("", key, folder=Path(folder)).open(create=True) as store:
        goalkit.Runtime(store, key).create(objective)


def objective_in(folder, **flags):
    before = Path.cwd()
    os.chdir(folder)
    try:
        with GoalLocation.of(argparse.Namespace(**flags)).runtime(read_only=True) as runtime:
            return runtime.goal and runtime.goal.objective
    finally:
        os.chdir(before)


def old_store(objective="Old"):
    Path(".goalkit/goals.db-snapshots").mkdir(parents=True)
    Path(".goalkit/goals.db-snapshots/tree").write_text("kept")
    Path(".goalkit/.gitignore").write_text("*\n")
    with goalkit.open_store(".goalkit/goals.db") as store:
        goalkit.Runtime(store, "default").create(objective)


def test_the_store_is_private_and_outlives_cleaning_and_moving(repository, monkeypatch):
    start(".", "Top")
    git("clean", "-qfdx")
    git("stash", "-qa")
    moved = repository.rename(repository.with_name("moved"))
    assert objective_in(moved) == "Top"
    assert (moved / ".git/goalkit").stat().st_mode & 0o077 == 0


def test_outside_git_it_is_private_and_found_from_below(cli):
    start(".", "Loose")
    Path("sub").mkdir()
    assert (objective_in("sub"), Path(".goalkit").stat().st_mode & 0o077) == ("Loose", 0)


def test_a_subfolder_uses_the_nearest_goal_above_until_it_has_its_own(repository, cli, monkeypatch):
    start(".", "Top")
    start(".", "Named", key="named")
    assert objective_in("sub/deep") == "Top"
    start("sub", "Sub")
    assert [objective_in(folder) for folder in (".", "sub", "sub/deep")] == ["Top", "Sub", "Sub"]
    assert objective_in("sub/deep", key="named") == "Named"
    monkeypatch.chdir("sub")
    assert cli("clear").code == 0
    assert objective_in(".") == "Top"
    assert GoalLocation.of(argparse.Namespace(), here=True).folder == repository / "sub"


def test_worktrees_keep_their_own_goals_when_moved_or_removed(repository):
    start(".", "Top")
    git("worktree", "add", "-q", "--detach", "a/fix")
    assert objective_in("a/fix") is None
    start("a/fix", "Fix")
    git("worktree", "move", "a/fix", "../elsewhere")
    assert objective_in("../elsewhere") == "Fix"
    git("worktree", "remove", "../elsewhere")
    git("worktree", "add", "-q", "--detach", "b/fix")
    git("worktree", "add", "-q", "--detach", "a/fix")
    assert [objective_in(folder) for folder in (".", "a/fix", "b/fix")] == ["Top", "Fix", None]


@pytest.mark.parametrize("obstacle", [None, "another device", "a file of the user's"])
def test_an_old_store_moves_whole_but_not_for_a_reader(repository, cli, monkeypatch, obstacle):
    old_store()
    if obstacle == "another device":
        fail_renames(monkeypatch, ".goalkit", OSError(errno.EXDEV, "Invalid cross-device link"))
    elif obstacle:
        Path(".goalkit/goal.toml").touch()
    assert (objective_in("sub"), Path(".git/goalkit").exists()) == ("Old", False)
    assert cli("pause").code == 0
    assert objective_in(".") == objective_in(".", store=".goalkit/goals.db") == "Old"
    assert Path(".git/goalkit/main/goals.db-snapshots/tree").read_text() == "kept"
    left = {path.name for path in Path().glob(".goalkit/*")}
    assert left == ({"goal.toml", ".gitignore"} if obstacle == "a file of the user's" else set())


def fail_renames(monkeypatch, suffix, error):
    rename = os.rename

    def failing(old, new):
        if old.endswith(suffix):
            raise error
        rename(old, new)

    monkeypatch.setattr(os, "rename", failing)


def test_a_crash_in_a_move_loses_nothing(repository, cli, monkeypatch):
    old_store()
    Path(".goalkit/goal.toml").touch()
    with monkeypatch.context() as patch:
        fail_renames(patch, ".part", SystemExit(9))
        assert cli("pause").code == 9
    assert objective_in(".") == "Old"
    assert (cli("pause").code, cli.goal["status"], Path(".goalkit/goals.db").exists()) == (0, "paused", False)


def test_a_store_that_a_worker_has_open_stays_until_it_is_closed(repository, cli):
    old_store()
    with goalkit.open_store(".goalkit/goals.db") as store:
        assert cli.start("pause").wait(60) == 0
        assert goalkit.Runtime(store, "default").resume().status == "active"
    assert (cli("pause").code, Path(".goalkit").exists()) == (0, False)
