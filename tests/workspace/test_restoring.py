"""Any turn's tree comes back, a swap is undone whatever happens, and the snapshots stay small and private."""

import os
import subprocess
import sys

import pytest

from goalkit import GoalkitError
from goalkit.workspace import snapshots
from goalkit.workspace.swapping import finish_swaps
from tests.workspace.folders import shell, write
from tests.workspace.goals import after, workspace


def state(root):
    """Every file outside .git: a link's target, or whether it is executable and its bytes."""
    paths = (path for path in root.rglob("*") if ".git" not in path.parts and (path.is_symlink() or path.is_file()))
    return {
        str(path): os.readlink(path) if path.is_symlink() else (path.stat().st_mode & 0o100, path.read_bytes())
        for path in paths
    }


def kept_bytes(root):
    return sum(file.stat().st_size for file in (root.parent / "kept").rglob("*") if file.is_file())


UPHEAVALS = [
    "git reset -q --hard; git clean -fdxq",
    "rm -r lib; echo file > lib",
    "rm app.py; mkdir -p app.py/inner; echo x > app.py/inner/file",
    "mkdir ../outside; mv lib/util.py ../outside; rmdir lib; ln -s ../outside lib",
    "chmod +x app.py; ln -s nowhere link; printf 'a\\r\\n\\0' > 'odd \"name\\'",
    "echo '* text eol=crlf' > .gitattributes; echo x >> app.py",
    "rm -rf .git",
]


@pytest.mark.parametrize("script", UPHEAVALS)
def test_each_tree_comes_back_and_a_restore_can_be_undone(root, script):
    write(root, {"app.py": "mine\r\n", "draft/notes.md": "untracked\n", "line\nbreak": "x"})
    found = state(root)
    after(root, script)
    left, opened = state(root), workspace(root)
    assert opened.restore(opened.tree_of(0))[1] == []
    assert state(root) == found
    opened.restore(opened.before_restores()[1])
    assert state(root) == left


def test_a_restore_can_be_of_some_paths_and_keeps_a_key_file_private(root):
    write(root, {".env": "A=1\n", "lib/new.py": "x\n"})
    after(root, "git clean -fdq; echo work > app.py")
    workspace(root).restore(workspace(root).tree_of(0), [".env", "lib"])
    assert ((root / "lib/new.py").exists(), (root / "app.py").read_text()) == (True, "work\n")
    assert (root / ".env").stat().st_mode & 0o077 == 0


def test_a_restore_destroys_nothing_that_it_could_not_bring_back_or_that_was_only_ignored(root, monkeypatch):
    monkeypatch.setattr(snapshots, "SMALL_BYTES", 50)
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 50)
    write(root, {"mine.tmp": "ignored at the start"})
    after(root, "rm .gitignore app.py; seq 99 > large; mkdir app.py; echo x > app.py/run.log")
    _, left = workspace(root).restore(workspace(root).tree_of(0))
    assert [change.path for change in left] == ["app.py", "large", "mine.tmp"]
    assert all((root / name).exists() for name in ("mine.tmp", "large", "app.py/run.log", ".gitignore"))


@pytest.mark.parametrize(
    ("script", "kept"),
    [
        ("rm -r lib; echo lib >> .git/info/exclude; echo lib >> .gitignore; echo mine > lib", "lib"),
        ("rm -r lib; seq 99 > lib", "lib"),
        ("rm app.py; mkdir app.py; ln -s ../lib app.py/link.tmp", "app.py/link.tmp"),
        ("git add -f mine.tmp", "mine.tmp"),
    ],
)
def test_a_restore_removes_no_file_that_is_ignored_or_has_no_copy(root, monkeypatch, script, kept):
    monkeypatch.setattr(snapshots, "SMALL_BYTES", 50)
    monkeypatch.setattr(snapshots, "MAX_FILE_BYTES", 50)
    write(root, {"mine.tmp": "ignored at the start"})
    after(root, script)
    before = state(root)[str(root / kept)]
    workspace(root).restore(workspace(root).tree_of(0))
    assert state(root)[str(root / kept)] == before


@pytest.mark.parametrize(
    ("script", "lost"),
    [
        ("git reset -q --hard", ["app.py"]),
        ("git stash -qu", ["app.py", "draft.md"]),
        ("git checkout -q app.py; echo fix >> app.py", ["app.py"]),
        ("rm draft.md lib/util.py", ["draft.md"]),
        ("mv draft.md kept.md; echo fix >> app.py; git commit -qam Work; echo more > lib/util.py", []),
    ],
)
def test_discarded_work_of_the_user_is_named(root, script, lost):
    write(root, {"app.py": "one = 1\na\nb\nc\n", "draft.md": "mine\n"})
    assert workspace(root).discarded(after(root, script).tree) == lost


@pytest.mark.parametrize("script", UPHEAVALS)
def test_a_swap_shows_the_old_files_and_brings_the_new_ones_back(root, script):
    found = state(root)
    changes, kept = after(root, script), workspace(root).snapshots
    left = state(root)
    with kept.swapped({change.path: change.old for change in kept.changes(changes.tree_before, changes.tree)}):
        assert state(root) == found
    assert state(root) == left


def test_a_swap_leaves_no_bytecode_of_the_other_version(root):
    def value():
        command = [sys.executable, "-ESc", "import app; print(app.one)"]
        return subprocess.check_output(command, cwd=root)

    workspace(root).start()
    assert value() == b"1\n"
    with workspace(root).snapshots.swapped({"app.py": b"one = 2\n"}):
        assert value() == b"2\n"
    assert value() == b"1\n"


def test_the_next_command_finishes_a_swap_that_was_killed_and_no_live_one(root):
    write(root, {"new.py": "the agent's"})
    workspace(root).start()
    left = state(root)
    program = (
        "import pathlib, sys; from tests.workspace.goals import workspace\n"
        "with workspace(pathlib.Path(sys.argv[1])).snapshots.swapped({'app.py': b'old', 'new.py': None}):\n"
        "    print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", program, root], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdout.readline()
        assert (finish_swaps(root.parent), (root / "app.py").read_text()) == ([], "old")
        child.kill()
    write(root, {"app.py": "edited since"})
    [replaced] = finish_swaps(root.parent)
    assert (state(root), (replaced / "app.py").read_text()) == (left, "edited since")


def test_what_is_saved_during_a_swap_is_kept_and_named(root, caplog):
    workspace(root).start()
    with workspace(root).snapshots.swapped({"app.py": b"old", "lib/util.py": b"old"}):
        write(root, {"app.py": "the user's"})
    [kept] = root.parent.glob("kept/replaced-*/*")
    assert (kept.read_text(), (root / "app.py").read_text()) == ("the user's", "one = 1\n")
    assert str(kept.parent) in caplog.text


def test_a_copy_of_a_project_finishes_its_own_swap(root):
    (kept := snapshots.Snapshots(root, root / ".git/kept")).take()
    with kept.swapped({"app.py": b"old"}):
        shell(root, "cp -R . ../copy")
        finish_swaps(root.parent / "copy/.git")
        assert [(each / "app.py").read_text() for each in (root, root.parent / "copy")] == ["old", "one = 1\n"]


def test_a_swap_is_refused_if_a_copy_is_missing(root):
    workspace(root).start()
    with pytest.raises(GoalkitError, match=r"app\.py is missing"):
        workspace(root).snapshots.swapped({"app.py": snapshots.StoredFile("file", "1" * 40)})


def test_a_path_outside_the_project_is_neither_saved_nor_written(root):
    write(root.parent, {"secret": "x"})
    kept = workspace(root).snapshots
    assert kept.take(also=["../secret", ".git/config"]) == kept.take()
    with pytest.raises(GoalkitError, match="outside the project"), kept.swapped({"../secret": b"y"}):
        pass


def test_an_ignored_file_that_is_asked_for_stays_in_sight(root):
    write(root, {"expected.tmp": "1\n"})
    start = workspace(root).start(also=["expected.tmp"])
    assert after(root, "echo 2 > expected.tmp").summary == ["changed expected.tmp"]
    assert workspace(root).snapshots.read(start, "expected.tmp") == b"1\n"


def test_snapshots_are_private_share_content_and_do_not_grow_with_a_checks_output(root):
    (root / "data").write_bytes(os.urandom(1_000_000))
    for turn in range(4):
        after(root, f"echo {turn} > app.py; touch data")
        (root / "report").write_bytes(os.urandom(2_000_000))
        workspace(root).skip_changes()
    assert 1_000_000 < kept_bytes(root) < 1_200_000
    assert (root.parent / "kept").stat().st_mode & 0o077 == 0


def test_the_trees_of_all_but_the_last_two_goals_are_freed(root):
    for goal in "abcd":
        (root / "data").write_bytes(os.urandom(100_000))
        workspace(root, goal=goal).start()
    assert [bool(workspace(root, goal=goal).turns()) for goal in "abcd"] == [False, False, True, True]
    assert kept_bytes(root) < 250_000


def test_past_half_the_cap_only_small_files_are_copied_and_past_it_none(root, monkeypatch):
    monkeypatch.setattr(snapshots, "CAP_BYTES", 500_000)
    kept = workspace(root).snapshots
    for name in "ab":
        (root / name).write_bytes(os.urandom(150_000))
    assert sorted(kept.files(kept.take())[name].kind for name in "ab") == ["file", "uncopied"]
    shell(root, "mkdir many; for n in 1 2 3 4 5; do head -c 90000 /dev/urandom > many/$n; done")
    with pytest.raises(GoalkitError, match=r"limit of 500,000 bytes.*gitignore"):
        kept.take()
    shell(root, "echo many >> .gitignore")
    assert kept.take()


def test_a_tree_can_be_made_of_two_others(root):
    changes, kept = after(root, "echo x >> app.py; echo x >> lib/util.py; echo x > new.py"), workspace(root).snapshots
    mixed = kept.with_files(changes.tree, {"app.py": kept.files(changes.tree_before)["app.py"], "new.py": None})
    assert [change.path for change in kept.changes(changes.tree_before, mixed)] == ["lib/util.py"]
    assert kept.take() == changes.tree


def test_a_file_that_took_goalkits_output_is_left_out_by_later_processes_too(root):
    program = (
        "import pathlib, sys; from tests.workspace.goals import workspace as w; w(pathlib.Path(sys.argv[1])).start()"
    )
    with open(root / "out.txt", "w") as output:
        subprocess.run([sys.executable, "-c", program, root], stdout=output, check=True)
    assert after(root, "echo more >> out.txt").facts == []
