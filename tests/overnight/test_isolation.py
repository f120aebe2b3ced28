import sys
import venv

import pytest

from goalkit.overnight.isolation import ways_into_the_checkout
from goalkit.supervise.requirements import Check, Requirements
from goalkit.workspace.worktrees import Worktree


@pytest.fixture
def causes(night):
    night.commit(**{"src/calc.py": "", "check.sh": f"cd {night.repo}/src", "Makefile": f"all:\n\tls {night.repo}"})
    (worktree := Worktree(night.repo, night.worktree("a"), "goalkit/a")).add("HEAD")

    def causes(*words, held_out=False, **variables):
        checks = {"held_out" if held_out else "checks": [Check(tuple(map(str, words)), tuple(variables.items()))]}
        return " ".join(ways_into_the_checkout(worktree, worktree.path, Requirements(**checks), lambda: False))

    return causes


def test_a_path_into_the_checkout_is_named(night, causes):
    repo = night.repo
    for words in [("ls", repo), ("sh", "-c", f"cd '{repo}/src'"), ("ls", "../repo/src"), ("sh", "check.sh"), ("make",)]:
        assert "main checkout" in causes(*words), words
    assert "NODE_PATH" in causes("true", NODE_PATH=f"/lib:{repo}/src")
    assert "a held-out check" in causes("ls", f"--root={repo}", held_out=True)
    assert not causes("ls", f"{repo}-other", "../hidden", "src", night.worktree("a"), f"/mirror{repo}")


def test_a_link_to_source_or_packages_is_named_and_one_to_data_is_not(night, causes):
    for name in ("data", "node_modules", "src"):
        (night.repo / name).mkdir(exist_ok=True)
        (link := night.worktree("a") / f"link-{name}").symlink_to(night.repo / name)
        assert (link.name in causes("true")) == (name != "data")


def test_an_editable_install_is_named_unless_the_worktree_comes_first(night, causes):
    venv.create(night.repo / ".venv", symlinks=True)
    [packages] = (night.repo / ".venv/lib").glob("*/site-packages")
    (packages / "calc.pth").write_text(f"{night.repo}/src\n")
    check = night.repo / ".venv/bin/python", "-c", "import calc"
    assert f"{night.repo}/src/calc.py" in causes(*check)
    assert not causes(*check, PYTHONPATH="src")
    assert not (night.repo / "src/__pycache__").exists()


def test_a_refused_goal_starts_no_agent(night, monkeypatch):
    night.commit(**{"src/calc.py": ""})
    monkeypatch.setenv("PYTHONPATH", str(night.repo / "src"))
    night.goal("a", f"{sys.executable} -c 'from calc import add'")
    done = night.run()
    assert (done.code, night.starts, night.worktrees) == (1, [], [])
    assert "editable install" in done.err
