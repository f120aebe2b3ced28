import json
import shlex
import subprocess

import pytest

from tests.cli.conftest import cli  # noqa: F401 (a fixture)

MAKE = 'touch "$GOALKIT_KEY.txt"'


class Night:
    """A repository with no git identity, and goal files beside it. By default, the goal KEY is to make KEY.txt."""

    def __init__(self, shell, root):
        self.cli, self.root, self.repo, self.files = shell, root, root / "repo", {}

    def git(self, words):
        command = f"git -c user.name=t -c user.email=t@example.invalid {words}"
        return subprocess.run(command, shell=True, cwd=self.repo, check=True, capture_output=True, text=True).stdout

    def commit(self, **files):
        for name, text in files.items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text(text)
        self.git("add -A")
        self.git("commit -qm more")

    def goal(self, key, check=None, *, first="", last="", objective=None, folder=None):
        check = json.dumps(check or shlex.join(["test", "-f", f"./{key}.txt"]))
        self.files[key] = file = (folder or self.root) / f"{key}.toml"
        objective = json.dumps(objective or f"Make {key}")
        file.write_text(f'objective = {objective}\n{first}\n[criteria.made]\ntext = "Made"\ncheck = {check}\n{last}')

    def line(self, agent=MAKE, *flags, worktree=True):
        (self.root / "agent.sh").write_text(f'echo "$GOALKIT_KEY" >> {self.root}/starts\n{agent}')
        files = [word for file in self.files.values() for word in ("--file", str(file))]
        return ["run", *files, "--agent", f"sh {self.root}/agent.sh", *["--worktree"] * worktree, *flags]

    def run(self, *arguments, **options):
        return self.cli(*self.line(*arguments, **options))

    @property
    def starts(self):
        return (self.root / "starts").read_text().splitlines() if (self.root / "starts").exists() else []

    @property
    def goals(self):
        return {each["key"]: each["goal"] for each in json.loads(self.cli("list", "--json").out)}

    @property
    def statuses(self):
        return {key: goal["status"] for key, goal in self.goals.items()}

    @property
    def worktrees(self):
        """Those that git knows, which must also be those on the disk."""
        listed = [line.split()[0].partition("goalkit-")[2] for line in self.git("worktree list").splitlines()[1:]]
        assert sorted(listed) == sorted(each.name[len("repo.goalkit-") :] for each in self.root.glob("repo.*"))
        return sorted(listed)

    def worktree(self, key):
        return self.root / f"repo.goalkit-{key}"

    def on_branch(self, key):
        return set(self.git(f"diff --name-only main goalkit/{key}").splitlines())


@pytest.fixture
def night(cli, tmp_path, monkeypatch):  # noqa: F811
    night = Night(cli, tmp_path)
    night.repo.mkdir()
    monkeypatch.chdir(night.repo)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("GITHUB_STEP_SUMMARY", "EMAIL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    night.git("init -qb main")
    night.commit(README="Hello\n")
    return night
