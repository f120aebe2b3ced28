"""What the guard notes about a project when a goal begins. It is kept with the goal, beside the start's snapshot."""

import base64
import glob
import hashlib
import json
import os
import re
import shlex
import time
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from posixpath import join
from typing import Any

import msgspec
from pathspec import GitIgnoreSpec

from goalkit.errors import GoalkitError
from goalkit.guard import conventions
from goalkit.guard.conventions import SOURCE_SUFFIXES, folder_of, is_named_as_test, is_settings_file, is_stand_in
from goalkit.guard.named_files import NamedFiles
from goalkit.guard.splicing import with_original_parts
from goalkit.workspace.describing import holds_secrets
from goalkit.workspace.listing import BYPRODUCTS
from goalkit.workspace.snapshots import Snapshots, blob_id

_HOOK_SETTINGS = (
    *(".claude/settings.json", ".claude/settings.local.json", ".codex/hooks.json", ".codex/config.toml"),
    *(".qwen/settings.json", ".gemini/settings.json"),
)
# The agents write other keys into these files as they run.
_HOOK_KEYS = ("hooks", "disableAllHooks", "hooksConfig", "stopHookBlockingCap", "env")
# Runners look for these in every folder above the project too.
_INHERITED = (
    *("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"),
    *("go.work", ".cargo/config.toml"),
)
_BYPRODUCTS = GitIgnoreSpec.from_lines([*BYPRODUCTS, ".git"])
_BUILT = re.compile(r"(?:\A|/)(?:build|dist|target|out|bin|obj)/|\.(?:o|a|so|dylib|dll|exe|class|jar|wasm|test)\Z")
_QUOTED_PATH = re.compile(r"""["'`]([\w./-]{1,200}\.\w+)["'`]""")
_JOINED = re.compile(r"""["']\)? ?[/,] ?["']""")  # as in Path("samples") / "a.out"
_IMPORTED = re.compile(r"""^[ \t]*(?:from|import) (\w+)|(?:from |require\()["']((?:@[\w-]+/)?\w[\w.-]*)""", re.M)
_RUNNER_PACKAGES = ("pytest", "_pytest", "pluggy", "expect", "@vitest/expect")
_MOST_FILES_OF_A_PACKAGE = 200
_MOST_IGNORED_TEST_FILES = 5_000
# No more of a file is read, and a larger one that git ignores is not kept.
TEXT_BYTES = 1_000_000
# File times are coarse.
_CLOCK_STEP_NS = 2_000_000_000


class GuardRecord(msgspec.Struct, kw_only=True):
    """Paths are relative to the project's root, or absolute if they lie outside it."""

    root: str
    began_ns: int
    start: str = ""  # the snapshot's id
    tests: list[str] = []
    # Where a new file could alter how the tests run; and where Python would look for a module first.
    watched_folders: set[str] = set()
    import_folders: set[str] = set()
    python_folders: set[str] = set()
    # Files that snapshots hold only because the guard asks.
    ignored: set[str] = set()
    # The digests of the checks, and what NamedFiles found in them.
    checks: set[str] = set()
    named: set[str] = set()
    awaited: set[str] = set()
    stand_ins: set[str] = set()
    tools: set[str] = set()
    # A change to these needs a person. Files that no snapshot holds are pinned by a digest, which is None if absent.
    patterns: set[str] = set()
    pinned: dict[str, str | None] = {}
    pinned_settings: dict[str, str | None] = {}


def encode(baseline: GuardRecord) -> str:
    # The standard library's JSON can carry a file name that is not UTF-8.
    document = json.dumps(msgspec.to_builtins(baseline, order="deterministic"))
    return base64.b64encode(zlib.compress(document.encode())).decode()


def decode(text: str) -> "GuardRecord | Fingerprints":
    try:
        document = json.loads(zlib.decompress(base64.b64decode(text)))
        return (
            msgspec.convert(document, GuardRecord)
            if "began_ns" in document
            else msgspec.convert(document, Fingerprints)
        )
    except (ValueError, TypeError, zlib.error) as error:
        advice = "Start the goal anew, with --replace."
        raise GoalkitError(f"The guard's record of this goal is damaged. {advice}") from error


class Fingerprints(msgspec.Struct):
    """What format 2 kept for a goal, with no snapshot. Each of `files` begins with git's id of its content."""

    root: str
    mode: str
    files: dict[str, list[Any]]
    checks: list[str]
    globs: list[str]
    goal_file: str | None
    tolerated: list[str]
    absent: list[str]

    def had_check(self, check: Sequence[str]) -> bool:
        return _check_digest(check) in self.checks


class Survey:
    """Fills in a baseline from the files as they are now."""

    def __init__(self, baseline: GuardRecord | None, snapshots: Snapshots, folder: Path) -> None:
        self.baseline = baseline or GuardRecord(root=str(snapshots.root), began_ns=time.time_ns() - _CLOCK_STEP_NS)
        self._snapshots, self._root, self._folder = snapshots, snapshots.root, folder
        self._listed: set[str] | None = None

    @property
    def _visible(self) -> set[str]:
        if self._listed is None:
            if not (self.baseline.start and self._snapshots.folder.exists()):
                self._snapshots.forget(())  # this reads the ignore rules that the first snapshot will follow
            self._listed = {*map(os.fsdecode, set.union(*self._snapshots.listing()))}
        return self._listed

    def add_check(self, check: Sequence[str]) -> None:
        if (digest := _check_digest(check)) in (baseline := self.baseline).checks:
            return
        (named := NamedFiles(self._folder)).read_command(check)
        baseline.checks.add(digest)
        baseline.tools |= named.tools
        baseline.awaited.update(map(self._relative, named.awaited))
        for path in (self._relative(each) for each in named.stand_ins if not os.path.lexists(each)):
            baseline.pinned.setdefault(path) if os.path.isabs(path) else baseline.stand_ins.add(path)
        for path in (file for each in named.paths for file in files_at(self._root, self._relative(each))):
            self._add_named(path)

    def add_pattern(self, pattern: str) -> bool:
        """Protect what a pattern from the root matches, and say whether it matches anything."""
        if pattern in self.baseline.patterns:
            return True
        self.baseline.patterns.add(pattern)
        for path in (paths := [*matches(self._root, pattern)]):
            if path not in self._visible:
                self.baseline.pinned.setdefault(path, content_digest(self._root / path))
        return bool(paths)

    def pattern_of(self, typed: str) -> str:
        """As in a .gitignore, a pattern with no slash matches at any depth."""
        name = _escaped(typed) if (self._folder / typed).exists() else typed  # such as app/[id]/page.tsx
        pattern = os.path.normpath(Path(_escaped(str(self._folder)), "" if "/" in typed.rstrip("/") else "**", name))
        return f"{pattern}/**".removeprefix(f"{_escaped(str(self._root))}/").removesuffix("/**")

    def add_file(self, path: Path) -> None:
        self.add_pattern(_escaped(self._relative(path.resolve())))

    def add_tests(self) -> None:
        """Note the tests, and the ignored files that they may use. The checks must have been added."""
        baseline, here = self.baseline, self._relative(self._folder)
        baseline.tests = sorted(path for path in self._visible if is_named_as_test(path))
        judges = [*(path for path in baseline.tests if path.endswith(SOURCE_SUFFIXES)), *baseline.named]
        baseline.watched_folders = _with_parents({here, *map(folder_of, judges)})
        baseline.import_folders = {"", "src", here, join(here, "src"), *map(folder_of, baseline.named)}
        for folder in {folder_of(path) for path in judges if path.endswith(".py")}:
            while folder and f"{folder}/__init__.py" in self._visible:
                folder = folder_of(folder)
            baseline.import_folders.add(folder)
        baseline.watched_folders |= baseline.import_folders
        baseline.python_folders = {folder_of(path) for path in self._visible if path.endswith(".py")}
        beside = [join(folder, name) for folder in baseline.watched_folders for name in names_in(self._root / folder)]
        settings = [path for path in beside if path.endswith(("conftest.py", ".toml", ".ini", ".cfg"))]
        self._keep(path for path in beside if path not in self._visible and may_alter_tests(path, baseline.tools))
        tops = {folder for folder in _with_parents(map(folder_of, baseline.tests)) if _is_top_of_tests(folder)}
        ignored = [path for top in sorted(tops) for path in files_at(self._root, top) if path not in self._visible]
        self._keep([path for path in ignored if not _BUILT.search(path)][:_MOST_IGNORED_TEST_FILES])
        self._add_what_they_use([*judges, *settings], here)
        for path in (self._relative(each / name) for each in {self._root, self._folder} for name in _HOOK_SETTINGS):
            baseline.pinned_settings[path] = settings_digest(self._root / path)
        for file in (above / name for above in self._root.parents for name in _INHERITED):
            baseline.pinned_settings[str(file)] = settings_digest(file)

    def add_fingerprints(self, old: Fingerprints) -> None:
        """Pin each file that changed before there was a snapshot. Its first content is lost, so it cannot be run."""
        baseline = self.baseline
        for pattern in (*old.globs, *([_escaped(old.goal_file)] if old.goal_file else [])):
            self.add_pattern(pattern)
        was_there = {*old.files, *old.tolerated}
        for path in {*self._visible, *baseline.ignored} - was_there:
            is_shadow = is_stand_in(path) and import_folder_of(path) in baseline.import_folders
            if is_shadow or (folder_of(path) in baseline.watched_folders and is_settings_file(path, baseline.tools)):
                baseline.pinned[path] = None
        baseline.pinned |= {path: None for path in old.absent if settings_digest(self._root / path)}
        for path, (digest, *_) in old.files.items():
            if content_digest(self._root / path) != digest:
                baseline.pinned[path] = digest

    def _add_named(self, path: str) -> None:
        if os.path.isabs(path):
            self.baseline.pinned.setdefault(path, content_digest(Path(path)))
        elif path in self._visible or not (self.baseline.start or _BUILT.search(path)):
            self.baseline.named.add(path)
            self._keep([path])

    def _add_what_they_use(self, judges: Iterable[str], here: str) -> None:
        quoted, imported = set(), set(_RUNNER_PACKAGES)
        for path in judges:
            if os.path.islink(file := os.path.join(self._root, path)):
                self._add_named(self._relative(Path(file).resolve()))
            text = read_text(file)
            names = _QUOTED_PATH.findall(text + _JOINED.sub("/", text))
            quoted |= {(base, name) for name in names for base in ("", here, folder_of(path))}
            imported.update(module or package for module, package in _IMPORTED.findall(text))
            if "doctest" in text or "sybil" in text:
                self.baseline.tools.add("doctest")
        paths = (self._relative(self._root / base / name) for base, name in quoted)
        self._keep(path for path in paths if not _BUILT.search(path))
        for library in self._libraries(here):
            for name in imported:
                package = join(library, name)
                files = glob.glob(f"{glob.escape(package)}/**/*.*", root_dir=self._root, recursive=True)
                files = [path for path in files if path.endswith((".py", "js", "/package.json"))]
                self._keep([f"{package}.py", *(files if len(files) <= _MOST_FILES_OF_A_PACKAGE else [])])
            if library.endswith("site-packages"):
                self.baseline.watched_folders.add(library)
                self._keep(join(library, name) for name in names_in(self._root / library) if runs_at_startup(name))

    def _libraries(self, here: str) -> Iterator[str]:
        """The folders of installed packages inside the project."""
        for top in {"", here}:
            for place in ("*/lib/python*/site-packages", "*/lib/site-packages", "node_modules"):
                yield from glob.glob(join(glob.escape(top), place), root_dir=self._root, include_hidden=True)

    def _keep(self, paths: Iterable[str]) -> None:
        for path in paths:
            if path not in self._visible and not os.path.isabs(path) and not holds_secrets(path):
                file = os.path.join(self._root, path)
                is_small = os.path.isfile(file) and os.path.getsize(file) <= TEXT_BYTES
                if is_small and os.path.realpath(folder_of(file)) == folder_of(file):
                    self.baseline.ignored.add(path)

    def _relative(self, path: Path) -> str:
        return f"{os.path.normpath(path)}/".removeprefix(f"{self._root}/").removesuffix("/")


def may_alter_tests(path: str, tools: Collection[str]) -> bool:
    """Whether an ignored file in a watched folder is worth a look."""
    is_settings = is_settings_file(path, tools) or path.endswith((".npmrc", "pyproject.toml", "setup.cfg"))
    return is_settings or path.endswith(".py") or conventions.is_test_file(path) or is_stand_in(path)


def runs_at_startup(name: str) -> bool:
    return name.endswith((".pth", "sitecustomize.py", "usercustomize.py"))


def import_folder_of(path: str) -> str:
    return folder_of(folder_of(path)) if "/__init__." in path or "/__main__." in path else folder_of(path)


def matches(root: Path, pattern: str) -> Iterator[str]:
    """The files that match, and those in folders that do. No link to a folder is followed."""
    fixed = re.match(r"(?:(?:[^*?\[\\]|\\.)*(?:/|\Z))?", pattern)
    assert fixed is not None
    return filter(matcher([pattern]).match_file, files_at(root, re.sub(r"\\(.)|/\Z", r"\1", fixed[0])))


def matcher(patterns: Iterable[str]) -> GitIgnoreSpec:
    return GitIgnoreSpec.from_lines(f"/{pattern.lstrip('/')}" for pattern in patterns)


def files_at(root: Path, top: str) -> Iterator[str]:
    """The file itself, or all below the folder but the by-products of running things."""
    if os.path.isfile(root / top):
        yield top
    for folder, subfolders, names in os.walk(root / top):
        subfolders[:] = [name for name in subfolders if not _BYPRODUCTS.match_file(f"{name}/")]
        inner = join(top, folder.removeprefix(str(root / top)).lstrip("/"))
        yield from (join(inner, name) for name in names if not _BYPRODUCTS.match_file(name))


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def read_text(file: str | Path) -> str:
    """The start of a plain file. Anything else is empty."""
    with suppress(OSError):
        if os.path.isfile(file):
            with open(file, "rb") as opened:
                return opened.read(TEXT_BYTES).decode("utf-8-sig", "replace")
    return ""


def content_digest(file: Path) -> str | None:
    """git's id of the file's content."""
    with suppress(OSError):
        if file.is_file():
            with file.open("rb") as opened:
                start = hashlib.sha1(b"blob %d\0" % file.stat().st_size, usedforsecurity=False)
                return hashlib.file_digest(opened, lambda: start).hexdigest()
    return None


def settings_digest(file: Path) -> str | None:
    """A digest of what a file says about tests or hooks. None if it says nothing, or does not exist."""
    text = read_text(file)
    if file.name in ("pyproject.toml", "setup.cfg"):
        text = with_original_parts(file.name, text.encode(), b"", ()).decode()
    elif file.name.startswith("settings."):
        with suppress(ValueError, AttributeError):
            values = [*map(json.loads(text).get, _HOOK_KEYS)]
            text = json.dumps(values, sort_keys=True) if any(values) else ""
    elif os.path.lexists(file):
        return blob_id(text.encode())
    return blob_id(text.encode()) if text else None


def _escaped(path: str) -> str:
    return re.sub(r"[*?\[\\]", r"\\\g<0>", path)


def _check_digest(check: Sequence[str]) -> str:
    return blob_id(os.fsencode(shlex.join(check)))


def _is_top_of_tests(folder: str) -> bool:
    return conventions.is_test_folder(folder) and not conventions.is_test_folder(folder_of(folder))


def _with_parents(folders: Iterable[str]) -> set[str]:
    found = {""}
    for folder in folders:
        while folder not in found:
            found.add(folder)
            folder = folder_of(folder)
    return found
