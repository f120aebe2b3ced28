"""Running git in such a way that no repository's settings can make it write there, or run a command."""

import os
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO

from goalkit.errors import GoalkitError

_TIMEOUT_SECONDS = 600
_SHOWN_COMMITS = 20

# With no protocol allowed, a partial clone cannot start a transport to fetch an object that it lacks.
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_CONFIG_COUNT": "0"}


class GitError(GoalkitError):
    code = "git_failed"


def is_repository(folder: Path) -> bool:
    """An empty .git, as a sandbox may leave behind, is none."""
    return os.path.isfile(folder / ".git") or os.path.exists(folder / ".git" / "HEAD")


def repository_root(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`. A repository that ignores the folder does not count."""
    root = next((each for each in (folder, *folder.parents) if is_repository(each)), None)
    if root is None or root == folder:
        return root
    try:
        return None if ask(root, "check-ignore", "--no-index", "--", f"./{folder.relative_to(root)}") else root
    except GitError:
        return root


def head(root: Path) -> str:
    """The id of the current commit. It is empty before the first, and where no repository can be read."""
    try:
        return ask(root, "rev-parse", "--quiet", "--verify", "HEAD").decode().strip()
    except GitError:
        return ""


def commits_between(root: Path, old: str, new: str) -> list[str]:
    """The short id and the subject of the newest commits that `new` has and `old` lacks."""
    options = ("--ignore-missing", "--oneline", "--encoding=UTF-8", f"--max-count={_SHOWN_COMMITS}")
    listing = ask(root, "rev-list", *options, new, *([f"^{old}"] if old else []), "--")
    return listing.decode(errors="replace").split("\n")[:-1]


def batch_query(names: Iterable[str]) -> bytes:
    """The input of `cat-file --batch`. git cannot be asked for a name with a line break, so that one is missing."""
    return b"".join(os.fsencode(name).replace(b"\n", b"//") + b"\n" for name in names)


def batch_contents(output: bytes) -> list[bytes | None]:
    """The files in the output of `cat-file --batch`, with None for each name that is missing or is no file."""
    contents: list[bytes | None] = []
    start = 0
    while start < len(output):
        end = output.index(b"\n", start)
        *_, kind, size = output[start:end].split(b" ")
        start = end + 1 + (int(size) + 1 if size.isdigit() else 0)
        contents.append(output[end + 1 : start - 1] if kind == b"blob" and size.isdigit() else None)
    return contents


def unified_diffs(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """The hunks that lead from the first text of each pair to the second."""
    with tempfile.TemporaryDirectory(prefix="goalkit-") as name:
        for side, folder in enumerate((Path(name, "old"), Path(name, "new"))):
            folder.mkdir()
            for number, pair in enumerate(pairs):
                (folder / str(number)).write_bytes(pair[side].encode())
        output = run(Path(name), Path(os.devnull), "diff", "--no-index", "--text", "--no-prefix", "old", "new")
    hunks = [""] * len(pairs)
    for section in f"\n{output.decode(errors='replace')}".split("\ndiff --git old/")[1:]:
        hunks[int(section.partition(" ")[0])] = section[section.index("\n@@") + 1 :].removesuffix("\n")
    return hunks


def ask(root: Path, *arguments: str, given: bytes = b"") -> bytes:
    """Put a question to the user's repository."""
    options = (f"--work-tree={root}", "-c", "core.fsmonitor=", *arguments)
    return _git(root, options, {"GIT_CEILING_DIRECTORIES": str(root.parent)}, given)


def run(folder: Path, repository: Path, *arguments: str, given: bytes | IO[bytes] = b"") -> bytes:
    """Run git in `folder` on a repository of goalkit's own. It reads none of the user's settings."""
    return _git(folder, arguments, {**_NO_SETTINGS, "GIT_DIR": str(repository), "XDG_CONFIG_HOME": os.devnull}, given)


def _git(folder: Path, arguments: Sequence[str], variables: Mapping[str, str], given: bytes | IO[bytes]) -> bytes:
    # Under a git hook, variables such as GIT_INDEX_FILE would point at another repository.
    inherited = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or "CONFIG_" in name}
    try:
        done = subprocess.run(
            ["git", "--no-pager", "--no-optional-locks", *arguments],
            cwd=folder,
            env={**inherited, **_VARIABLES, **variables},
            input=given if isinstance(given, bytes) else None,
            stdin=None if isinstance(given, bytes) else given,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            start_new_session=True,  # Ctrl-C is for goalkit, which pauses the goals that other threads work on
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git gave no answer in {_TIMEOUT_SECONDS} s.") from error
    except OSError as error:
        raise GitError(f"goalkit keeps snapshots with git, which could not be started: {error}.") from error
    if done.returncode not in (0, 1):  # 1 is the answer "no", or "they differ"
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(f"git said: {complaint}")
    return done.stdout
