"""Which files belong to a project: all but those that git would ignore, and the by-products of running things."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from goalkit.workspace import git

# These are no one's work, unless git tracks them. The syntax is that of .gitignore.
BYPRODUCTS = (
    *("__pycache__/", "*.pyc", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/", ".nox/"),
    *(".venv/", "htmlcov/", ".coverage", ".coverage.*", "node_modules/", ".nyc_output/", ".eslintcache"),
    *("*.tsbuildinfo", ".gradle/", ".phpunit.result.cache", ".cache/", ".goalkit/", ".DS_Store"),
    *(".aider.*history*", ".aider.tags.cache.*", "nohup.out", "*.log", "*.swp"),
)
# A file that marks its folder as a virtual environment or a build's cache, and the parts of it that a tool wrote.
_GENERATED = {b"pyvenv.cfg": (b"bin/", b"include/", b"lib/", b"share/"), b"CACHEDIR.TAG": (b"debug/", b"release/")}
_SPECIAL = tuple(b"/" + name for name in (b"", *_GENERATED))
_UNSTORABLE = re.compile(rb"(?:\A|/)(?:\.git|\.\.?|)(?:/|\Z)", re.IGNORECASE)


def private_ignore_rules(root: Path) -> bytes:
    """The ignore rules that are kept outside the work tree, where no diff would show a change to them."""
    try:
        personal = git.ask(root, "config", "--type=path", "core.excludesFile").rstrip(b"\n")
        local = git.ask(root, "rev-parse", "--git-path", "info/exclude").rstrip(b"\n")
    except git.GitError:
        return b""
    default = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git/ignore")
    files = (root / os.fsdecode(name) for name in (personal or default, local))
    return b"\n".join(file.read_bytes() for file in files if os.path.isfile(file) and os.access(file, os.R_OK))


def list_files(root: Path, repository: Path, ignore_file: Path) -> tuple[dict[bytes, None], set[bytes]]:
    """The paths under `root` that nothing ignores, in order, and those that git tracks. Nested repositories count.

    `repository` is goalkit's own and has no index, so git lists every file as untracked, whatever the user's index
    says. A .gitignore is always listed, since it may hide itself.
    """
    excludes = (f"--exclude={pattern}" for pattern in (*BYPRODUCTS, "!.gitignore"))
    options = ("-z", "--others", f"--exclude-from={ignore_file}", "--exclude-per-directory=.gitignore", *excludes)
    paths = git.run(root, repository, "--work-tree=.", "ls-files", *options).split(b"\0")[:-1]
    visible, tracked = dict.fromkeys(paths), set(_tracked(root))
    for path in [path for path in paths if path.endswith(_SPECIAL)]:
        folder, _, name = path.rpartition(b"/")
        if name:
            generated = tuple(folder + b"/" + part for part in _GENERATED[name])
            visible = {each: None for each in visible if not each.startswith(generated)}
        elif path in visible:  # git lists a nested repository as one entry
            del visible[path]
            inner_visible, inner_tracked = list_files(root / os.fsdecode(folder), repository, ignore_file)
            visible |= dict.fromkeys(path + each for each in inner_visible)
            tracked |= {path + each for each in inner_tracked}
    return visible, tracked


def lies_in(root: Path, path: bytes) -> bool:
    """Whether a relative path stays inside `root`, with no link and no .git folder on its way."""
    folder = os.path.dirname(os.path.join(os.fsencode(root), path))
    return not _UNSTORABLE.search(path) and os.path.realpath(folder) == folder


def output_files() -> Iterator[tuple[int, int]]:
    """The device and inode of each file to which this process's output is redirected."""
    for descriptor in (1, 2):
        with suppress(OSError):
            if stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
                yield status.st_dev, status.st_ino


def _tracked(root: Path) -> list[bytes]:
    try:
        # Without --sparse, git would expand a sparse index, and write objects to do so.
        sparse = ["--sparse"] if git.ask(root, "config", "--type=bool", "index.sparse") == b"true\n" else []
        return git.ask(root, "ls-files", "-z", *sparse).split(b"\0")[:-1]
    except git.GitError:  # there is no repository
        return []
