"""Asking git questions in such a way that the repository's settings cannot make it write, or run a command."""

import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from goalkit.errors import GoalkitError

_TIMEOUT_SECONDS = 120
_SHOWN_COMMITS = 20

_SETTINGS = ("core.fsmonitor=", "core.untrackedCache=false", "core.ignoreCase=false")
# With no protocol allowed, a partial clone cannot start a transport to fetch an object that it lacks.
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_NO_REPLACE_OBJECTS": "1", "LC_ALL": "C"}
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": os.devnull}


class GitError(GoalkitError):
    code = "git_failed"


def repository_root(folder: Path) -> Path | None:
    """The top of the work tree that holds `folder`. A repository that ignores the folder does not count."""
    root = next((each for each in (folder, *folder.parents) if os.path.exists(each / ".git")), None)
    if root is None or root == folder:
        return root
    try:
        return None if _ask(root, "check-ignore", "--", f"./{folder.relative_to(root)}") else root
    except GitError:
        return root


def tracked_files(root: Path) -> dict[bytes, bytes]:
    """Each path in the index, with the id of its blob."""
    entries = (entry.partition(b"\t") for entry in _ask(root, "ls-files", "-z", "--stage").split(b"\0")[:-1])
    return {path: fields.split()[1] for fields, _, path in entries}


def untracked_files(root: Path, ignore_rules: bytes) -> list[bytes]:
    """The paths that neither a .gitignore nor `ignore_rules` excludes, and each .gitignore, which may hide itself."""
    with tempfile.NamedTemporaryFile() as rules:
        rules.write(ignore_rules)
        rules.flush()
        excludes = (f"--exclude-from={rules.name}", "--exclude-per-directory=.gitignore", "--exclude=!.gitignore")
        return _ask(root, "ls-files", "-z", "--others", *excludes).split(b"\0")[:-1]


def private_ignore_rules(root: Path) -> bytes:
    """The ignore rules that are kept outside the work tree, where no diff would show a change to them."""
    settings_home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
    personal = _ask(root, "config", "--type=path", "core.excludesFile").rstrip(b"\n") or settings_home / "git/ignore"
    local = _ask(root, "rev-parse", "--git-path", "info/exclude").rstrip(b"\n")
    files = (root / os.fsdecode(name) for name in (personal, local))
    return b"\n".join(file.read_bytes() for file in files if os.path.isfile(file) and os.access(file, os.R_OK))


def head(root: Path) -> str:
    """The id of the current commit, which is empty before the first."""
    return _ask(root, "rev-parse", "--quiet", "--verify", "HEAD").decode().strip()


def commits_between(root: Path, old: str, new: str) -> list[str]:
    """The short id and the subject of the newest commits that `new` has and `old` lacks."""
    options = ("--ignore-missing", "--oneline", "--encoding=UTF-8", f"--max-count={_SHOWN_COMMITS}")
    listing = _ask(root, "rev-list", *options, new, *([f"^{old}"] if old else []), "--")
    return listing.decode(errors="replace").split("\n")[:-1]


def blob(root: Path, blob_id: str) -> bytes | None:
    try:
        return _ask(root, "cat-file", "blob", blob_id)
    except GitError:
        return None


def diff_hunks(old: bytes, new: bytes) -> bytes:
    """The hunks of a unified diff. git works outside any repository here, and reads no settings."""
    with tempfile.TemporaryDirectory(prefix="goalkit-") as name:
        Path(name, "old").write_bytes(old)
        Path(name, "new").write_bytes(new)
        options = ("--no-index", "--no-ext-diff", "--no-textconv", "--no-color", "--text")
        _, start, rest = _run(Path(name), ("diff", *options, "old", "new"), _NO_SETTINGS).partition(b"\n@@")
    return start[1:] + rest


def _ask(root: Path, *arguments: str) -> bytes:
    settings = (word for setting in _SETTINGS for word in ("-c", setting))
    return _run(root, (f"--work-tree={root}", *settings, *arguments), {"GIT_CEILING_DIRECTORIES": str(root.parent)})


def _run(folder: Path, arguments: tuple[str, ...], variables: Mapping[str, str]) -> bytes:
    # Under a git hook, variables such as GIT_INDEX_FILE would point at another repository.
    inherited = {name: value for name, value in os.environ.items() if name[:4] != "GIT_" or "CONFIG_" in name}
    try:
        done = subprocess.run(
            ["git", "--no-pager", "--no-optional-locks", *arguments],
            cwd=folder,
            env={**inherited, **_VARIABLES, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired as error:
        raise GitError(f"git gave no answer in {_TIMEOUT_SECONDS} s") from error
    except OSError as error:
        raise GitError(f"git could not be started ({error.strerror})") from error
    if done.returncode not in (0, 1):  # 1 is the answer "no", or "they differ"
        complaint = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise GitError(f"git said: {complaint}")
    return done.stdout
