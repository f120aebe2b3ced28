import os
import shutil

import pytest

from goalkit.workspace import git, snapshot
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache
from goalkit.workspace.record import Workspace
from tests.workspace.folders import needs_git, repository, shell, write

pytestmark = needs_git


@pytest.fixture
def root(tmp_path):
    return repository(
        tmp_path / "project", {"app.py": "one = 1\n", "lib/util.py": "two = 2\n", ".gitignore": "*.tmp\n"}
    )


def workspace(root, folder=None, store_file=None):
    """Each is as a new process would have it."""
    hide = lambda text: text.replace("hunter2hunter2", "[hidden]")  # noqa: E731
    return Workspace(root, folder or root, Cache(root, "g1"), OwnFiles(store_file), hide)


def after(root, script, **options):
    workspace(root, **options).watch(goal_is_new=True)
    shell(root, script)
    update = workspace(root, **options).look()
    workspace(root, **options).accept(update)
    return update


def text(update):
    return "\n".join(update.facts)


def test_edits_new_files_removals_moves_and_commits_are_recorded(root):
    update = after(root, "echo 'one = 3' > app.py; echo hi > new.txt; mv lib/util.py util.py; git commit -qam Tidy")
    assert update.summary[:3] == ["changed app.py", "moved lib/util.py to util.py", "added new.txt"]
    assert update.summary[3].endswith(" Tidy")
    assert "-one = 1\n+one = 3" in text(update)
    assert "+hi" in text(update)
    assert after(root, "rm new.txt").summary == ["removed new.txt"]


def test_each_change_is_recorded_once_against_the_turn_before(root):
    shell(root, "echo mine >> app.py")
    first = after(root, "echo first >> app.py")
    assert " mine\n+first" in text(first)
    assert " first\n+second" in text(second := after(root, "echo second >> app.py"))
    assert (second.tree_before, after(root, "touch app.py").facts) == (first.tree, ())


def test_a_tree_is_named_by_its_contents(root):
    there = after(root, "echo x >> app.py")
    assert not workspace(root).is_as_found()
    assert after(root, "git checkout -q app.py").tree == there.tree_before != there.tree
    assert workspace(root).is_as_found()


def test_nothing_in_the_project_is_written_or_even_touched(root):
    def listing():
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns) for path in root.rglob("*")}

    workspace(root).watch(goal_is_new=True)
    shell(root, "echo x >> app.py; cp lib/util.py copy.py; touch lib/util.py")
    before = listing()
    assert workspace(root).look().facts
    assert listing() == before


@pytest.mark.parametrize(
    "hiding",
    [
        "git update-index --assume-unchanged app.py",
        "git update-index --skip-worktree app.py",
        "git rm -q --cached app.py; echo app.py >> .gitignore",
        "git config core.trustctime false; git config core.checkStat minimal; git config core.ignoreStat true",
        "echo '* -diff' > .git/info/attributes",
        "echo '* filter=same' > .git/info/attributes; git config filter.same.clean 'git show HEAD:app.py'",
        "mkdir ../other; git config core.worktree ../../other",
        "git config core.bare true",
    ],
)
def test_an_edit_of_the_same_size_and_time_shows_however_git_is_told_to_see_it(root, monkeypatch, hiding):
    monkeypatch.setattr(snapshot, "_CLOCK_STEP_NS", 0)
    edit = "cp -p app.py ../old; echo 'one = 7' > app.py; touch -r ../old app.py"
    assert "-one = 1\n+one = 7" in text(after(root, f"{hiding}; {edit}"))


@pytest.mark.parametrize(
    ("hiding", "shown"),
    [
        ("echo new.py >> .git/info/exclude", "added lib/new.py"),
        ("echo new.py > ../rules; git config core.excludesFile $PWD/../rules", "added lib/new.py"),
        ("echo '*' > lib/.gitignore", "added lib/.gitignore"),
    ],
)
def test_a_new_ignore_rule_shows_or_has_no_effect(root, hiding, shown):
    assert shown in after(root, f"{hiding}; echo x > lib/new.py").summary


def test_the_users_own_ignore_rules_hold(root):
    shell(root, "echo '*.mine' >> .git/info/exclude")
    assert after(root, "echo x > a.tmp; echo x > a.mine").facts == ()


def test_no_setting_of_the_repository_runs_a_command(root):
    write(root.parent, {"trap": f"#!/bin/sh\ntouch {root.parent}/ran\n"})
    keys = "core.fsmonitor core.pager diff.external diff.x.textconv filter.x.clean filter.x.smudge gpg.program"
    script = f"""chmod +x ../trap; echo y >> app.py; git commit -qam More; echo z >> app.py
        echo '* filter=x diff=x' > .gitattributes; git config log.showSignature true
        for key in {keys}; do git config $key {root.parent}/trap; done"""
    assert "+z" in text(after(root, script))
    assert not (root.parent / "ran").exists()


def test_a_repository_with_no_commit_is_recorded(tmp_path):
    write(tmp_path / "new", {"app.py": "one\n"})
    shell(tmp_path / "new", "git init -q")
    update = after(tmp_path / "new", "echo two > app.py; git add .; git commit -qm First")
    assert "-one\n+two" in text(update)
    assert update.summary[-1].endswith(" First")


def test_a_reset_is_recorded(root):
    shell(root, "git commit -qm Empty --allow-empty")
    assert after(root, "git reset -q HEAD~").summary[0].startswith("HEAD moved from")


def test_from_a_subfolder_the_whole_repository_is_recorded(root):
    assert git.repository_root(root / "lib") == root
    update = after(root, "echo x >> app.py; echo x >> lib/util.py", folder=root / "lib")
    assert update.summary == ["changed ../app.py", "changed util.py"]


def test_a_folder_that_the_repository_ignores_is_outside_it(root):
    (root / "scratch.tmp").mkdir()
    assert git.repository_root(root / "scratch.tmp") is None


def test_a_linked_worktree_is_recorded(root):
    shell(root, "git worktree add -q ../linked")
    assert "-one = 1\n+x" in text(after(root.parent / "linked", "echo x > app.py"))


def test_submodules_and_nested_repositories_are_looked_into(root):
    repository(root.parent / "part", {"inner.py": "old\n"})
    shell(root, "git -c protocol.file.allow=always submodule -q add ../part part; git commit -qm Part")
    update = after(root, "echo new > part/inner.py; git init -q nested; echo x > nested/a.py")
    assert update.summary == ["changed part/inner.py", "added nested/a.py"]
    assert "-old\n+new" in text(update)


def test_odd_names_and_kinds_are_named_and_cannot_pass_for_other_lines(root):
    workspace(root).watch(goal_is_new=True)
    write(root, {"a\nremoved b": "x", "-f *": "x", "名": "x"})
    os.mkfifo(root / "pipe")
    shell(root, "ln -s /dev/zero link; chmod +x app.py")
    assert workspace(root).look().summary == [
        "changed app.py (executable)",
        "added -f *",
        'added "a\\nremoved b"',
        "added link (link)",
        "added 名",
    ]


def test_binary_huge_and_key_files_are_named_and_not_shown(root):
    workspace(root).watch(goal_is_new=True)
    (root / "image").write_bytes(bytes(range(256)))
    with open(root / "huge", "wb") as file:
        file.truncate(5_000_000_000)
    write(root, {".env": "KEY=swordfish\n", "code.js": "// \0\nprocess.exit(0) // and more words to read\n"})
    shown = text(workspace(root).look())
    assert "added huge (5,000,000,000 bytes)" in shown
    assert shown.count("not shown") == 3
    assert "swordfish" not in shown
    assert "process.exit" in shown


def test_a_flood_is_bounded_and_does_not_hide_a_small_edit(root):
    workspace(root).watch(goal_is_new=True)
    write(root, {f"a/{number}.txt": f"{number} hunter2hunter2\n" * 500 for number in range(400)})
    write(root, {"lib/util.py": "two = 22\n"})
    facts = workspace(root).look().facts
    assert max(len(fact.encode()) for fact in facts) < 8_000
    assert sum(map(len, facts)) < 32_000
    assert "+two = 22" in facts[0]
    assert "hunter" not in "".join(facts)


def test_caches_the_store_and_a_checks_output_are_no_change(root):
    store = root / "goals.db"
    script = "mkdir __pycache__; touch __pycache__/a.pyc .coverage run.log goals.db goals.db-wal"
    assert after(root, script, store_file=store).facts == ()
    write(root, {"report.xml": "12:00"})
    workspace(root, store_file=store).skip_changes()
    assert workspace(root, store_file=store).look().facts == ()
    assert workspace(root).is_as_found()


def test_only_files_that_may_have_changed_are_read_again(root, monkeypatch):
    monkeypatch.setattr(snapshot, "_CLOCK_STEP_NS", 0)
    workspace(root).watch(goal_is_new=True)
    read, real = [], snapshot.read_file
    monkeypatch.setattr(snapshot, "read_file", lambda path: read.append(os.path.basename(path)) or real(path))
    after(root, "echo x >> app.py")
    assert read == [b"app.py"]


def test_a_lost_cache_costs_one_record_and_claims_nothing(root, tmp_path):
    after(root, "echo x >> app.py")
    shutil.rmtree(tmp_path / "cache")
    workspace(root).watch(goal_is_new=False)
    assert not workspace(root).is_as_found()
    assert "+y" in text(after(root, "echo y >> app.py"))


def test_with_nowhere_to_write_one_process_still_keeps_its_record(root, tmp_path):
    (tmp_path / "cache").touch()
    kept = workspace(root)
    kept.watch(goal_is_new=True)
    shell(root, "echo x >> app.py")
    assert "+x" in text(kept.look())
