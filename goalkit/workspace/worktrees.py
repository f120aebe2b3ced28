"""A goal's git worktree and branch. This is the only place where goalkit writes to the user's repository.

It uses the user's git settings, since filters such as LFS must apply, but runs no hook and signs nothing.
"""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from attrs import frozen

from goalkit.process.locks import locked_folder
from goalkit.workspace import git
from goalkit.workspace.git import GitError
from goalkit.workspace.listing import BYPRODUCTS

BRANCH_FOLDER = "goalkit"

_NOT_IN_A_BRANCH = re.compile(r"[\x00-\x20\x7f~^:?*\[\\/\ud800-\udfff]+|\.{2,}|@\{|\A\.|\.\Z|\.(?=lock\Z)")
_SETTINGS = (f"core.hooksPath={os.devnull}", "core.fsmonitor=", "gc.auto=0", "maintenance.auto=false")
# A log may be what the goal was to produce.
_DISPOSABLE = [pattern for pattern in BYPRODUCTS if pattern != "*.log"]
# Test data has these names too. Unless git ignores such a folder, what is new in it keeps the worktree.
_DOUBTFUL = ("node_modules/", ".cache/")
# A file that marks a virtual environment or a build's cache, and how the names begin that the tool wrote beside it.
_WRITTEN_BY_TOOLS = {
    "pyvenv.cfg": ("pyvenv.cfg", "bin/", "etc/", "include/", "lib/python", "lib/pypy", "lib64", "share/"),
    "CACHEDIR.TAG": ("",),
}


def branch_for(key: str) -> str:
    """Whatever git allows in no branch's name becomes a dash."""
    return f"{BRANCH_FOLDER}/{_NOT_IN_A_BRANCH.sub('-', key)}"


def commit_of(checkout: Path, name: str) -> str:
    """The id of the commit that a full ref or an id names. It is empty if there is none."""
    return git.ask(checkout, "rev-parse", "--quiet", "--verify", f"{name}^{{commit}}").decode().strip()


def branch_in_the_way(checkout: Path, branch: str) -> str | None:
    """This branch, if it exists; or another beside which git cannot make it."""
    if commit_of(checkout, f"refs/heads/{BRANCH_FOLDER}"):
        return BRANCH_FOLDER
    listing = git.ask(checkout, "for-each-ref", "--count=1", "--format=%(refname:lstrip=2)", f"refs/heads/{branch}")
    return os.fsdecode(listing).strip() or None


def uncommitted_in(checkout: Path) -> list[str]:
    listing = git.ask(checkout, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")
    return [line[3:] for line in _names(listing)]


@frozen
class Worktree:
    """`checkout` is the top of the user's own work tree. Any method may raise `GitError`.

    An untracked file that has not changed since `set_up_ns` came from the set-up, and so is nobody's work.
    """

    checkout: Path
    path: Path
    branch: str
    set_up_ns: int = 0

    @property
    def exists(self) -> bool:
        return (self.path / ".git").is_file()

    @property
    def tip(self) -> str:
        return commit_of(self.checkout, self._ref)

    def add(self, start: str) -> None:
        """Check the branch out. If it does not exist, it begins at the commit `start`."""
        with self._writing() as writer:
            with suppress(GitError):  # git still lists a worktree whose folder someone deleted
                writer.run(self.checkout, "worktree", "remove", str(self.path))
            self.path.parent.mkdir(parents=True, exist_ok=True)
            place = (str(self.path), self.branch) if self.tip else ("-b", self.branch, str(self.path), start)
            writer.run(self.checkout, "worktree", "add", "--quiet", *place)

    def merge(self, commit: str, message: str) -> list[str]:
        """Merge a commit into the branch. Gives the files that conflict, if it cannot be done."""
        with self._writing() as writer:
            options = ("--ff", "--no-gpg-sign", "--no-verify-signatures", "--no-rerere-autoupdate", "-m", message)
            try:
                writer.run(self.path, "merge", *options, commit, variables=writer.identity(self.path))
            except GitError:
                if conflicts := _names(writer.run(self.path, "diff", "-z", "--name-only", "--diff-filter=U")):
                    return conflicts
                raise
        return []

    def commit(self, message: str) -> None:
        """Put the work on the branch, and on no other, wherever the agent has moved HEAD."""
        with self._writing() as writer:

            def run(*arguments: str, given: bytes = b"", variables: Mapping[str, str] = {}) -> str:
                return os.fsdecode(writer.run(self.path, *arguments, given=given, variables=variables)).strip()

            for name in ("index.lock", "HEAD.lock"):  # an agent that was killed may have left them
                (self.path / run("rev-parse", "--git-path", name)).unlink(missing_ok=True)
            run("add", "--update")
            new = [name for name in self._new_files(_DISPOSABLE, "--exclude-standard") if not name.endswith("/")]
            run("update-index", "--add", "--replace", "-z", "--stdin", given=os.fsencode("\0".join([*new, ""])))
            tree, parents = run("write-tree"), [*filter(None, (self.tip, git.head(self.path)))]
            parents = run("merge-base", "--independent", *parents).split()
            if len(parents) > 1 or run("rev-parse", f"{parents[0]}^{{tree}}") != tree:
                options = ["--no-gpg-sign", *(word for parent in parents for word in ("-p", parent))]
                text = message.replace("\0", "").encode(errors="replace")
                parents = [run("commit-tree", *options, tree, given=text, variables=writer.identity(self.path))]
            run("update-ref", self._ref, parents[0], variables=writer.identity(self.path))
            run("symbolic-ref", "HEAD", self._ref)

    def unsaved(self) -> list[str]:
        """What would be lost with the worktree: changes, new files though git ignores them, and other repositories."""
        if not self.exists:
            return []
        changed = _names(git.ask(self.path, "diff", "-z", "--name-only", "--no-ext-diff", "HEAD", "--"))
        loose = git.ask(self.path, "rev-list", "--max-count=1", "HEAD", "--not", "--branches", "--remotes", "--tags")
        submodules = self.path / os.fsdecode(git.ask(self.path, "rev-parse", "--git-path", "modules")).strip()
        others = ["commits on no branch"] * bool(loose) + ["its submodules"] * submodules.exists()
        unignored = self._new_files([each for each in _DISPOSABLE if each not in _DOUBTFUL], "--exclude-standard")
        return [*changed, *dict.fromkeys([*self._new_files(_DISPOSABLE), *unignored]), *others]

    def remove(self, *, with_branch: bool = False) -> None:
        """Remove the worktree, whatever it holds. It may be half made, or half removed."""
        with self._writing() as writer:
            shutil.rmtree(self.path, ignore_errors=True)
            with suppress(GitError):  # git does not know of it
                writer.run(self.checkout, "worktree", "remove", "--force", "--force", str(self.path))
            if with_branch and self.tip:
                writer.run(self.checkout, "branch", "--quiet", "-D", self.branch)

    @property
    def _ref(self) -> str:
        return f"refs/heads/{self.branch}"

    def _new_files(self, excluded: list[str], *options: str) -> list[str]:
        """A nested repository is listed as one name, with a slash at its end."""
        excludes = (f"--exclude={pattern}" for pattern in excluded)
        names = _names(git.ask(self.path, "ls-files", "-z", "--others", *options, *excludes))
        places = [
            os.path.join(folder, part)
            for folder, mark in map(os.path.split, names)
            for part in _WRITTEN_BY_TOOLS.get(mark, ())
        ]
        # A tool may be run in a folder of sources, as with `python -m venv .`.
        tracked = _names(git.ask(self.path, "ls-files", "-z")) if places else []
        generated = tuple(place for place in places if not any(name.startswith(place) for name in tracked))
        names = [name for name in names if not name.startswith(generated)]
        return [name for name in names if name.endswith("/") or (self.path / name).lstat().st_ctime_ns > self.set_up_ns]

    @contextmanager
    def _writing(self) -> Iterator["_Writer"]:
        """One goalkit writes to a repository at a time, so a lock that git has left on the branch is stale."""
        common = self.checkout / os.fsdecode(git.ask(self.checkout, "rev-parse", "--git-common-dir")).rstrip("\n")
        with locked_folder(common) as lock:
            (common / f"{self._ref}.lock").unlink(missing_ok=True)
            yield _Writer(lock)


@frozen
class _Writer:
    """git inherits the lock, and gets no Ctrl-C. So it finishes its step, and the next run waits for that."""

    lock: int

    def run(self, folder: Path, *arguments: str, given: bytes = b"", variables: Mapping[str, str] = {}) -> bytes:
        kept = ("GIT_CONFIG_", "GIT_AUTHOR_", "GIT_COMMITTER_", "GIT_LFS_", "GIT_SSH")
        inherited = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or name.startswith(kept)}
        done = subprocess.run(
            ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
            cwd=folder,
            env={**inherited, "GIT_CEILING_DIRECTORIES": str(folder.parent), **variables},
            input=given,
            capture_output=True,
            start_new_session=True,
            pass_fds=[self.lock],
        )
        if done.returncode:
            raise GitError(f"git said: {done.stderr.decode(errors='replace').strip()}")
        return done.stdout

    def identity(self, folder: Path) -> dict[str, str]:
        """The variables that name goalkit as the author, if git has been told of nobody."""
        with suppress(GitError):
            for role in ("AUTHOR", "COMMITTER"):
                self.run(folder, "-c", "user.useConfigOnly=true", "var", f"GIT_{role}_IDENT")
            return {}
        ours = {"NAME": "goalkit", "EMAIL": "goalkit@localhost"}
        return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in ours.items()}


def _names(output: bytes) -> list[str]:
    return [os.fsdecode(name) for name in output.split(b"\0")[:-1]]
