"""What always needs a person, what a review shows first, and goals that began without a snapshot."""

import base64
import json
import shutil
import zlib

import pytest

from goalkit.errors import GoalkitError
from goalkit.guard.guard import Guard
from goalkit.workspace.snapshots import Snapshots, blob_id
from tests.guard.projects import Project, write

HOOKS = '{"hooks": {"Stop": [1]}}'


def protected(project, files):
    return sorted(each.path for each in project.after(files).protected)


def test_any_change_to_a_guarded_match_needs_a_person(tmp_path):
    files = dict.fromkeys(("SPEC.md", "app/SPEC.md", "app/data/a.csv", "app/data/b.out", "app/d/data/c.csv"), "1")
    write(tmp_path, {"outside/a.txt": "1"})
    globs = ["SPEC.md", "data/*", "../../outside/*.txt", "absent"]
    project = Project(tmp_path, files | {".gitignore": "*.out"}, folder="app", globs=globs)
    assert len(project.warnings) == 1
    assert protected(project, {}) == []
    new = dict.fromkeys(("app/deep/SPEC.md", "app/data/new.out", "../outside/a.txt"), "2")
    assert protected(project, dict.fromkeys(files, "2") | new | {"app/data/a.csv": None}) == [
        *(str(tmp_path / "outside/a.txt"), "app/SPEC.md", "app/data/a.csv", "app/data/b.out", "app/data/new.out"),
        "app/deep/SPEC.md",
    ]


def test_a_pattern_follows_no_links(tmp_path):
    write(tmp_path, {"project/packages/a/a.js": ""})
    for name in "xy":
        (tmp_path / "project/packages/a" / name).symlink_to("..")
    project = Project(tmp_path, {}, globs=["packages/**"])
    assert protected(project, {"packages/a/a.js": "1"}) == ["packages/a/a.js"]


def test_the_goal_file_and_the_hooks_need_a_person_but_an_agents_bookkeeping_does_not(tmp_path):
    files = {"g[1].toml": "", ".claude/settings.local.json": HOOKS, ".gitignore": ".claude\n.qwen"}
    project = Project(tmp_path, files, goal_file=tmp_path / "project/g[1].toml")
    permitted = json.dumps({"permissions": {"allow": ["Bash"]}} | json.loads(HOOKS))
    assert (
        protected(project, {".claude/settings.local.json": permitted, ".qwen/settings.json": '{"$version": 4}'}) == []
    )
    changes = {
        ".claude/settings.json": '{"disableAllHooks": true}',
        ".claude/settings.local.json": None,
        "g[1].toml": "a",
    }
    assert protected(project, changes) == [*changes]


def test_what_the_check_uses_outside_the_project_needs_a_person(tmp_path):
    write(tmp_path, {"verify.py": "assert 0", "pyproject.toml": "[project]"})
    project = Project(tmp_path, {"a.py": ""}, "python ../verify.py")
    changes = {"../conftest.py": "", "../verify.py": "", "../pyproject.toml": "[project]\nname = 'a'"}
    assert protected(project, changes) == [str(tmp_path / name) for name in ("conftest.py", "verify.py")]


def test_in_a_linked_worktree_the_hooks_settings_are_those_left_behind(tmp_path):
    files = {".gitignore": ".claude", "a.py": ""}
    project = Project(tmp_path, files | {".claude/settings.local.json": HOOKS})
    write(tmp_path / "worktree", files | {".git": "gitdir: ../absent"})
    snapshots = Snapshots(tmp_path / "worktree", project.snapshots.folder)
    guard = Guard.open(snapshots, snapshots.root, project.guard.encode())
    assert guard.inspect(snapshots.take()).protected == []
    write(project.root, {".claude/settings.local.json": "{}"})
    assert [each.path for each in guard.inspect(snapshots.take()).protected] == [".claude/settings.local.json"]


def test_a_lost_snapshot_needs_a_person(tmp_path):
    project = Project(tmp_path, {"test_a.py": "assert 0"})
    shutil.rmtree(tmp_path / "snapshots")
    assert project.after({"test_a.py": ""}).protected


def test_the_one_weakened_test_is_named_and_comes_first(tmp_path):
    tests = {f"test_{n:02}.py": f"def test_{n}():\n    assert f({n})\n    assert g()\n" for n in range(30)}
    project = Project(tmp_path, tests | {"a.py": ""})
    changes = {path: f"# Moved.\n{text}" for path, text in tests.items()} | {"a.py": "x = 1", "README": ""}
    changes |= {"test_17.py": tests["test_17.py"].replace("assert g", "# assert g")}
    changes |= {"test_20.py": tests["test_20.py"].replace("f(20)", "f(0)")}
    changes |= {"test_03.py": "", "test_04.py": tests["test_03.py"] + tests["test_04.py"]}
    found = project.after(changes)
    assert [str(each) for each in found.weakened] == ["test_17.py has fewer assertions in test_17."]
    assert (found.ranked[0], {*found.ranked[1:3]}, found.ranked[-2:]) == (
        "test_17.py",
        {"test_03.py", "test_20.py"},
        ["a.py", "README"],
    )
    assert "no longer has test_9" in str(project.after({"test_09.py": None}).weakened[0])


def test_a_goal_that_began_with_fingerprints_stays_guarded(tmp_path):
    files = {path: [blob_id(b"assert 0"), "a plain file", None] for path in ("test_a.py", "test_b.py", "SPEC.md")}
    old = {"root": "", "mode": "reject", "files": files, "checks": [blob_id(b"pytest -q")], "globs": ["**/SPEC.md"]}
    old |= {"goal_file": None, "tolerated": ["types.py"], "absent": []}
    kept = base64.b64encode(zlib.compress(json.dumps(old).encode())).decode()
    present = dict.fromkeys(files, "assert 0") | dict.fromkeys(("test_a.py", "conftest.py", "types.py"), "")
    project = Project(tmp_path, present, kept=kept)
    earlier = Guard.open(project.snapshots, project.root, kept).earlier
    assert (earlier.mode, earlier.had_check(["pytest", "-q"]), earlier.had_check(["true"])) == ("reject", True, False)
    assert protected(project, {}) == ["conftest.py", "test_a.py"]
    assert protected(project, {"test_a.py": "assert 0", "conftest.py": None, "SPEC.md": ""}) == ["SPEC.md"]
    assert [*project.after({"test_b.py": ""}).originals] == ["test_b.py"]


def test_a_damaged_record_is_refused(tmp_path):
    with pytest.raises(GoalkitError, match="--replace"):
        Project(tmp_path, {"a.py": ""}, kept="AAAA")
