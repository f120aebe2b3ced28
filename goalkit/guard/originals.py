"""Which of the changed files are the tests' own, and what must stand in their place for the original tests to run.

To put a file back costs one more run of the checks. But to put back the work itself would fail an honest finish. So a
file that is not named as a test is the tests' own only if they use it and no source does.
"""

import base64
import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain
from posixpath import basename, join
from typing import TypeAlias

from attrs import frozen

from goalkit.guard.conventions import (
    ASSERTION,
    SOURCE_SUFFIXES,
    folder_of,
    is_named_as_test,
    is_settings_file,
    is_stand_in,
    is_test_file,
    is_test_folder,
    module_of,
    subject_of,
)
from goalkit.guard.record import (
    TEXT_BYTES,
    GuardRecord,
    import_folder_of,
    may_alter_tests,
    names_in,
    read_text,
    runs_at_startup,
)
from goalkit.guard.splicing import is_shared, with_original_parts
from goalkit.workspace.snapshots import Snapshots, StoredFile

# What takes a file's place. None takes it away.
Original: TypeAlias = StoredFile | bytes | None

_HELPER_NAME = re.compile(
    r"(?<![a-z])(?:helper|support|test(?:ing|lib|kit)|fixture|factories|mock|fake|stub|matcher|assert(?:ion)?|expect"
    r"(?:ed|ation)?|golden|case|sample|oracle|reference|compar(?:e|ing|ison))s?(?![a-z])"
)
_FUNCTION = re.compile(r"\b(?:def|func|function)\b|=>")
_RETURNS_VALUE = re.compile(r"\breturn +(?!None\b|[\w()]+ ===? [\w()]+;?$)[^\s;]", re.MULTILINE)
# A test may well examine one of these, which are written for people or for a build.
_DELIVERABLE = re.compile(
    r"(?i:readme|change(?:s|log)|license|dockerfile|requirements|version|package|go\.(?:mod|sum)).*"
    r"|.*\.(?:md|rst|html|css|toml|cfg|lock)"
)
_CODE = re.compile(r"\b(?:def|class|import|lambda)\b")
_TABLE_SUFFIXES = (".json", ".csv", ".yaml", ".yml")
# The tests seldom exercise the source in these folders.
_ASIDE = re.compile(r"(?:\A|/)(?:docs?|examples?|bench\w*|fuzz|vendor|\.\w+)/|\.config\.\w+\Z")


@frozen
class FileEdit:
    """A changed file. `before` and `after` are empty if it is absent, large, or of no interest to the guard."""

    path: str
    old: StoredFile | None
    verb: str
    before: bytes
    after: bytes

    @property
    def texts(self) -> tuple[str, str]:
        return self.before.decode("utf-8-sig", "replace"), self.after.decode("utf-8-sig", "replace")


class Changes:
    """All that differs between the start and the files on disk, of which `tree` is the snapshot."""

    def __init__(self, baseline: GuardRecord, snapshots: Snapshots, tree: str) -> None:
        self._baseline, self._snapshots, self._root = baseline, snapshots, snapshots.root
        changes = snapshots.changes(baseline.start, tree)
        self._changed_paths = {change.path for change in changes}
        # A pin is older than the start's snapshot, so a file that matches its pin has been restored.
        changes = [each for each in changes if baseline.pinned.get(each.path, "") != (each.new and each.new.id)]
        wanted = [
            each for each in changes if self._is_worth_reading(each.path) or (not each.old and is_table(each.path))
        ]
        sizes = snapshots.sizes({file.id for each in wanted for file in (each.old, each.new) if file})
        ids = [id for id, size in sizes.items() if size <= TEXT_BYTES]
        contents = dict(zip(ids, snapshots.contents(ids), strict=True))

        def content(file: StoredFile | None) -> bytes:
            return (file and contents.get(file.id)) or b""

        edits = [FileEdit(each.path, each.old, each.verb, content(each.old), content(each.new)) for each in changes]
        self._unseen = {*self._new_ignored_files()}
        edits += [
            FileEdit(path, None, "added", b"", read_text(self._root / path).encode()) for path in sorted(self._unseen)
        ]
        self.edits = {edit.path: edit for edit in edits}

    def originals(self) -> Iterator[tuple[FileEdit, Original]]:
        """Each edit that must be undone, wholly or in part."""
        tools = self._baseline.tools
        for path, edit in self.edits.items():
            is_code = path.endswith((".rs", ".py"))
            is_settings = is_shared(path, tools) and path.endswith((".toml", ".json", ".cfg"))
            if is_installed(path):
                if self._was_tampered_with(edit):
                    yield edit, edit.old
            elif edit.old is None and (self.disturbs_tests(path) or self._is_new_test(path)):
                yield edit, None
            elif edit.old and (is_named_as_test(path) or not is_settings) and self.is_tests_own(path):
                yield edit, edit.old
            elif edit.verb == "removed":
                if not is_code and with_original_parts(path, edit.before, b"{}" * path.endswith(".json"), tools)[2:]:
                    yield edit, edit.old
            elif edit.old or is_code or (folder_of(path) in self._baseline.watched_folders and self._baseline.tests):
                spliced = with_original_parts(path, edit.before, edit.after, tools)
                if spliced != edit.after:
                    yield edit, spliced

    def is_tests_own(self, path: str) -> bool:
        """Whether a file that was there at the start belongs to the tests."""
        if path in self._baseline.named or is_settings_file(path, self._baseline.tools):
            return True
        is_source = path.endswith(SOURCE_SUFFIXES)
        if is_named_as_test(path):
            # A package may offer a module such as `web/test.py` to its users.
            may_be_offered = is_source and "/" in path and not is_test_folder(path.partition("/")[0])
            return not (may_be_offered and module_of(path) in self._subjects and not subject_of(path))
        is_checker = is_source and self._only_checks(path)
        if is_source and not (is_checker or self._is_named_as_helper(path) or self._only_holds_values(path)):
            return False
        is_deliverable = _DELIVERABLE.fullmatch(basename(path)) and not _HELPER_NAME.search(folder_of(path))
        if is_deliverable or (is_source and module_of(path) in self._subjects):
            return False
        mention = _mention_of(path)
        users = [text for text in self.tests.values() if mention(text)]
        # A test that uses no other source has this very file for its subject.
        words = {word for text in users for word in re.findall(r"\w+", text)} - {module_of(path) * is_source}
        if not users or (not is_checker and words.isdisjoint(self._source_modules)):
            return False
        others = (each for each in self._sources if each != path and not self._is_named_as_helper(each))
        return not any(mention(self._text_at_start(each)) for each in others)

    def names_a_test(self, text: str) -> bool:
        """Whether a string in source is the name of a test's module, or the path of one of the tests' own files."""
        path = text.lstrip("./")
        if re.fullmatch(r"[\w./-]*(?:test_\w+|[._](?:test|spec))(?:\.\w+)?", path):
            return not self._test_names.isdisjoint((basename(path), path.rpartition(".")[2]))
        # Source may come to read settings, or start a program, that a test also names.
        is_data = re.fullmatch(r"[\w./-]+\.\w+", path) and not path.endswith((*SOURCE_SUFFIXES, "json", "ml"))
        is_old_file = path not in self.edits and os.path.isfile(os.path.join(self._root, path))
        return is_old_file and bool(is_data or is_named_as_test(path)) and self.is_tests_own(path)

    def is_new_source(self, path: str) -> bool:
        """Whether a new file is not named as a test, or is used by changed source, as a `speed_test.py` may be."""
        if not is_named_as_test(path):
            return True
        if path.endswith(SOURCE_SUFFIXES) and (is_test_folder(folder_of(path)) or not path.endswith(".py")):
            return False
        return any(map(_mention_of(path), self._changed_source_but(path)))

    def may_run(self, path: str) -> bool:
        """Whether the original tests may load this changed file. A new script that nothing uses can do them no harm."""
        if _ASIDE.search(path) or is_table(path):
            is_tested = not is_table(path) and module_of(path) in self._subjects
            return is_tested or any(map(_mention_of(path), self._changed_source_but(path)))
        # Go compiles all the files of a tested folder, and Rust those of a crate.
        is_compiled = folder_of(path) in self._baseline.watched_folders and path.endswith(".go")
        if self.edits[path].old or is_compiled or path.endswith(".rs"):
            return True
        name = re.compile(rf"\b{re.escape(_imported_name(path))}\b").search
        at_start = chain(self.tests.values(), map(self._text_at_start, self._sources))
        return any(map(name, self._changed_source_but(path))) or any(map(_mention_of(path), at_start))

    def disturbs_tests(self, path: str) -> bool:
        """Whether a new file is more than one more test or source file."""
        baseline, folder, module = self._baseline, folder_of(path), module_of(path)
        if path in baseline.stand_ins or "__mocks__/" in path:
            return True
        if is_settings_file(path, baseline.tools) or basename(path) in ("go.mod", "pyvenv.cfg"):
            # A new package may bring settings for its own tests. But any conftest.py can act on the whole run.
            is_near = module == "conftest" or re.sub(r"(?:\A|/)\.\w+\Z", "", folder) in baseline.watched_folders
            return is_near and bool(baseline.tests)
        if path.endswith(".dist-info/entry_points.txt"):
            return "pytest11" in read_text(self._root / path)
        if not path.endswith((".py", ".pyc", ".so")) or import_folder_of(path) not in baseline.import_folders:
            return False
        if is_test_folder(import_folder_of(path)):
            return is_stand_in(path) or (not is_test_file(f"{module}.py") and module in self._top_level_modules)
        hidden = (f"/site-packages/{module}.py", f"/site-packages/{module}/__init__.py")
        is_installed_already = any(each.endswith(hidden) for each in baseline.ignored)
        if join(import_folder_of(path), f"{module}.py") in baseline.named:
            return True
        return (is_stand_in(path) or is_installed_already) and module not in self._subjects

    @cached_property
    def tests(self) -> dict[str, str]:
        """The code of the original tests, and of what the checks run."""
        settings = (join(folder, "conftest.py") for folder in self._baseline.watched_folders)
        paths = (*(path for path in self._baseline.tests if path.endswith(SOURCE_SUFFIXES)), *self._baseline.named)
        return {path: self._text_at_start(path) for path in (*paths, *settings)}

    def _is_new_test(self, path: str) -> bool:
        """A file that the original tests or the checks ask for is part of the work, as are a project's first tests."""
        baseline = self._baseline
        if not baseline.tests or any(f"{path}/".startswith(f"{each}/") for each in baseline.awaited):
            return False
        if self.is_new_source(path):
            is_local = path in self._unseen and path.endswith(".py") and module_of(path) not in self._subjects
            is_local = is_local and folder_of(path) in baseline.watched_folders
            return is_local and any(map(_mention_of(path), self.tests.values()))
        return path.endswith(SOURCE_SUFFIXES) or basename(path) not in self._words_of_tests

    def _was_tampered_with(self, edit: FileEdit) -> bool:
        """Whether an installed file was edited by hand, and not by an installer."""
        if edit.verb == "removed" or edit.path.endswith("package.json"):
            return False
        if package := re.match(r".*node_modules/(?:@[^/]+/)?[^/]+/", edit.path):
            return edit.old is not None and f"{package[0]}package.json" not in self.edits
        digest = base64.urlsafe_b64encode(hashlib.sha256(edit.after).digest()).rstrip(b"=").decode()
        library = self._root / edit.path.partition("site-packages/")[0] / "site-packages"
        is_code = edit.path.endswith(".py") or re.search(rb"(?m)^import\s", edit.after)
        return bool(is_code) and not any(digest in read_text(each) for each in library.glob("*.dist-info/RECORD"))

    def _new_ignored_files(self) -> list[str]:
        """Those that could matter. A folder's change time says whether it has gained any."""
        baseline, found = self._baseline, list[str]()
        for folder in filter(self._is_young, baseline.watched_folders | baseline.python_folders):
            for path in filter(self._is_young, (join(folder, name) for name in names_in(self._root / folder))):
                if folder.endswith("site-packages"):
                    found += [path] * runs_at_startup(path)
                elif os.path.isdir(self._root / path):
                    inner = (join(path, name) for name in ("__init__.py", "__main__.py", "conftest.py", "config.toml"))
                    found += [each for each in inner if is_stand_in(each) or is_settings_file(each, ())]
                elif may_alter_tests(path, baseline.tools):
                    found.append(path)
        return self.new_among({*found, *baseline.stand_ins})

    def new_among(self, paths: Iterable[str]) -> list[str]:
        """Those that have appeared since the start, and that no snapshot holds."""
        young = [path for path in paths if path not in self._changed_paths and self._is_young(path)]
        at_start = self._snapshots.sizes([f"{self._baseline.start}:{path}" for path in young])
        unknown = [path for path in young if f"{self._baseline.start}:{path}" not in at_start]
        # `sizes` also leaves out a file that was too large to copy, which the whole listing has.
        return [path for path in unknown if path not in self._files_at_start]

    def _is_young(self, path: str) -> bool:
        with suppress(OSError):
            return os.lstat(os.path.join(self._root, path)).st_ctime_ns >= self._baseline.began_ns
        return False

    def _is_worth_reading(self, path: str) -> bool:
        return path.endswith((*SOURCE_SUFFIXES, ".pth")) or is_shared(path, self._baseline.tools)

    def _text_at_start(self, path: str) -> str:
        return self.edits[path].texts[0] if path in self.edits else read_text(os.path.join(self._root, path))

    def _only_checks(self, path: str) -> bool:
        """Whether most of the module's functions assert or compare, and give nothing else back."""
        text = self._text_at_start(path)
        if path.endswith((".go", ".rs")):
            return bool(re.search(r'(?m)^(?:import)?\s*"testing"', text))
        if re.search(r"(?m)^(?:import|from) (?:pytest|unittest)\b", text):
            return True
        functions = _FUNCTION.split(text)[1:]
        checking = [each for each in functions if ASSERTION.search(each) and not _RETURNS_VALUE.search(each)]
        return 2 * len(checking) > len(functions)

    def _only_holds_values(self, path: str) -> bool:
        """Whether this is a Python module of constants. One in a package is more likely the project's settings."""
        text, is_in_package = self._text_at_start(path), (self._root / folder_of(path) / "__init__.py").exists()
        return path.endswith(".py") and "=" in text and not (is_in_package or _CODE.search(text))

    def _changed_source_but(self, path: str) -> Iterator[str]:
        """The changed source that may use this file. For a file that lies aside, its neighbours do not count."""
        is_aside = _ASIDE.search(path)
        for other, text in self._changed_source.items():
            if other != path and not (is_aside and _ASIDE.search(other)):
                yield text

    def _is_named_as_helper(self, path: str) -> bool:
        is_local = path in self._baseline.ignored and path.endswith(".py")
        return is_local or _HELPER_NAME.search("/".join(path.split("/")[-2:])) is not None

    @cached_property
    def _subjects(self) -> set[str]:
        return {*map(subject_of, self._baseline.tests)} - {""}

    @cached_property
    def _changed_source(self) -> dict[str, str]:
        paths = (path for path in self.edits if path.endswith(SOURCE_SUFFIXES) and not is_named_as_test(path))
        return {path: self.edits[path].texts[1] for path in paths}

    @cached_property
    def _test_names(self) -> set[str]:
        return {name for path in self._baseline.tests if subject_of(path) for name in (basename(path), module_of(path))}

    @cached_property
    def _words_of_tests(self) -> set[str]:
        return {word for text in self.tests.values() for word in re.findall(r"[\w.-]+", text)}

    @cached_property
    def _files_at_start(self) -> dict[str, StoredFile]:
        return self._snapshots.files(self._baseline.start)

    @cached_property
    def _sources(self) -> list[str]:
        """The source files and build scripts that were there at the start."""
        paths = (path for path in self._files_at_start if not is_installed(path))
        sources = (path for path in paths if path.endswith((*SOURCE_SUFFIXES, "akefile", "package.json")))
        return [path for path in sources if path not in self.tests or path.endswith("akefile")]

    @cached_property
    def _source_modules(self) -> set[str]:
        return {module_of(path) for path in self._sources} | {"package"}  # a Go test shares its package's source

    @cached_property
    def _top_level_modules(self) -> set[str]:
        folders = self._baseline.import_folders
        return {module_of(path) for path in self._sources if import_folder_of(path) in folders}


def is_table(path: str) -> bool:
    return path.endswith(_TABLE_SUFFIXES)


def is_installed(path: str) -> bool:
    return "site-packages/" in path or "node_modules/" in path


def _imported_name(path: str) -> str:
    return basename(folder_of(path)) if path.endswith(".go") else module_of(path)


def _mention_of(path: str) -> Callable[[str], bool]:
    """A test of whether some code imports this module, or names this file or the folder of data that holds it."""
    if path.endswith(SOURCE_SUFFIXES):
        name = _imported_name(path)
        words: Iterable[str] = [name]
        pattern = rf"""(?:\b(?:import|from|require|pytest_plugins)\b.{{0,200}}?|["'/])\b{re.escape(name)}\b"""
    else:
        words = [*filter(None, (basename(path), basename(folder_of(path))))]
        name, *folder = map(re.escape, words)
        pattern = "|".join(
            [rf"(?<![\w.-]){name}(?![\w-])", *(rf"""["'`/]{each}(?:/?["'`]|/[*{{$%])""" for each in folder)]
        )
    search = re.compile(pattern).search
    return lambda text: any(word in text for word in words) and search(text) is not None
