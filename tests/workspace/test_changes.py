"""What the verifier is shown of each turn's changes."""

import os
import shutil
import time

import pytest

from goalkit.workspace import git, snapshots
from tests.workspace.folders import repository, shell, write
from tests.workspace.goals import after, workspace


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
    assert (second.tree_before, after(root, "touch app.py").facts) == (first.tree, [])


def test_a_tree_is_named_by_its_contents(root):
    there = after(root, "echo x >> app.py")
    assert after(root, "git checkout -q app.py").tree == there.tree_before != there.tree


def test_nothing_in_the_project_is_written_or_even_touched(root):
    def listing():
        return {path: (path.lstat().st_mtime_ns, path.lstat().st_ctime_ns) for path in root.rglob("*")}

    workspace(root).start()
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
    monkeypatch.setattr(snapshots, "_CLOCK_STEP_NS", 0)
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
    assert after(root, "echo x > a.tmp; echo x > a.mine").facts == []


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


def test_an_empty_git_folder_is_no_repository(tmp_path):
    for name in ".git", "work":
        (tmp_path / name).mkdir()
    assert git.repository_root(tmp_path / "work") is None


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
    workspace(root).start()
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
    workspace(root).start()
    (root / "image").write_bytes(bytes(range(256)))
    with open(root / "huge", "wb") as file:
        file.truncate(5_000_000_000)
    write(root, {".env": "KEY=swordfish\n", "code.js": "// \0\nprocess.exit(0) // and more words to read\n"})
    shown = text(workspace(root).look())
    assert "added huge (uncopied)" in shown
    assert shown.count("not shown") == 3
    assert "swordfish" not in shown
    assert "process.exit" in shown


def test_a_flood_is_bounded_and_does_not_hide_a_small_edit(root):
    workspace(root).start()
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
    assert after(root, script, store_file=store).facts == []
    write(root, {"report.xml": "12:00"})
    workspace(root, store_file=store).skip_changes()
    assert workspace(root, store_file=store).look().facts == []


def test_only_files_that_may_have_changed_are_read_again(root, monkeypatch):
    monkeypatch.setattr(snapshots, "_CLOCK_STEP_NS", 0)
    workspace(root).start()
    read, real = [], snapshots.blob_id
    monkeypatch.setattr(snapshots, "blob_id", lambda content: read.append(content) or real(content))
    after(root, "echo x >> app.py")
    assert read == [b"one = 1\nx\n"]


@pytest.mark.parametrize("damage", ["echo junk > last-look", "rm last-look", "echo junk > position", "rm ignore-rules"])
def test_damaged_bookkeeping_is_replaced(root, damage):
    after(root, "echo x >> app.py")
    shell(root.parent / "kept", damage)
    assert " x\n+y" in text(after(root, "echo y >> app.py"))


def test_lost_snapshots_begin_again(root):
    after(root, "echo x >> app.py")
    shutil.rmtree(root.parent / "kept")
    assert " x\n+y" in text(after(root, "echo y >> app.py"))


def test_a_folder_of_repositories_is_recorded_with_each_ones_ignore_rules(tmp_path):
    (top := tmp_path / "top").mkdir()
    for name in "api", "web":
        repository(top / name, {"main.py": "old\n", ".gitignore": "*.tmp\n"})
    update = after(top, "echo new > api/main.py; touch web/a.tmp; echo x > notes.py")
    assert update.summary == ["changed api/main.py", "added notes.py"]


def test_a_sparse_checkout_gets_no_new_objects(root):
    shell(root, "git sparse-checkout set --sparse-index other; touch loose.py; git add loose.py")
    before = sorted((root / ".git").rglob("*"))
    assert after(root, "echo x >> app.py").summary == ["changed app.py"]
    assert sorted((root / ".git").rglob("*")) == before


@pytest.mark.parametrize(
    ("flood", "line"),
    [
        ({f"a{n}.py": f"{n}\n" for n in range(400)}, "added 400 files in ./"),
        ({f"out/{n // 9}/{n}.py": f"{n}\n" for n in range(400)}, "added 400 files in out/"),
        ({"env/pyvenv.cfg": "", **{f"env/lib/site/{n}.py": f"{n}\n" for n in range(400)}}, "added env/pyvenv.cfg"),
    ],
)
def test_bulk_is_summed_up_and_a_new_source_file_comes_first(root, flood, line):
    workspace(root).start()
    write(root, flood | {"src/real.py": "the_fix = 1\n"})
    update = workspace(root).look()
    assert update.summary == ["added src/real.py", line]
    assert "+the_fix = 1" in update.facts[0]


def test_one_edit_shows_among_files_that_were_all_changed_alike(root):
    write(root, {f"m{n:03}.py": f"value = {n}\n" for n in range(200)})
    update = after(root, "sed -i '1i # Licence' m*.py; echo 'the_fix = 1' >> m170.py")
    assert "+the_fix = 1" in update.facts[0]


def test_a_secret_is_hidden_before_a_hunks_heading_cuts_it(root):
    write(root, {"conf.py": f"{'x' * 68} = hunter2hunter2\n" + "  1\n" * 9})
    assert "hunter" not in text(after(root, "echo '  2' >> conf.py"))


@pytest.mark.parametrize("line", ["- still at work", "at 12:0%d:07", f"{int(time.time()) // 10}%d"])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_change_that_repeats_but_for_clock_times_has_the_same_digest(root, line, mode):
    def digest(number):
        with open(root / "progress.md", mode) as file:
            print(line.replace("%d", str(number)), file=file)
        return after(root, "true").digest

    workspace(root).start()
    assert len({*[digest(number) for number in range(7)][4:]}) == 1
    assert len({after(root, f"echo step {number} >> progress.md").digest for number in range(3)}) == 3
