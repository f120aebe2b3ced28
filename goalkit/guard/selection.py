"""Choosing the files to guard, and taking their fingerprints."""

import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from goalkit.guard.baseline import Baseline, Fingerprint, fingerprint
from goalkit.guard.conventions import (
    INHERITED_SECTIONS,
    INHERITED_SETTINGS,
    SOURCE_SUFFIXES,
    is_settings_file,
    is_test_data,
    is_test_file,
    is_test_folder,
)
from goalkit.guard.globs import files_at, relative_to
from goalkit.guard.named_files import NamedFiles
from goalkit.guard.new_files import Layout, effect_of, module_at
from goalkit.guard.sections import has_sections
from goalkit.guard.walk import Listing, folders_above, join, list_files
from goalkit.workspace import git
from goalkit.workspace.byproducts import OwnFiles, is_byproduct
from goalkit.workspace.cache import Copies
from goalkit.workspace.contents import small_content

# A folder outside git may be a whole home folder.
_FILES_OUTSIDE_GIT = 50_000


class Selection:
    """Adds files to a baseline. `copies` gathers the contents that a diff will need, and that git does not have."""

    def __init__(self, baseline: Baseline, root: Path, own_files: OwnFiles) -> None:
        self.copies = Copies()
        self._baseline, self._root, self._own_files = baseline, root, own_files
        self._tracked: dict[str, str] = {}
        self._unignored: set[str] | None = None
        with suppress(git.GitError):
            self._tracked = {os.fsdecode(path): blob.decode() for path, blob in git.tracked_files(root).items()}
            untracked = git.untracked_files(root, git.private_ignore_rules(root))
            self._unignored = {*self._tracked, *map(os.fsdecode, untracked)}

    def add_by_convention(self, folder: Path, named: NamedFiles) -> None:
        """Add the tests and their settings, and note what is needed to judge files that appear later."""
        baseline = self._baseline
        baseline.tools = sorted(named.tools)
        known = folders_above([*self._tracked, join(relative_to(self._root, folder), "x")])
        listing = list_files(self._root, known, limit=_FILES_OUTSIDE_GIT if self._unignored is None else None)
        others = []
        for parent, names in listing.folders.items():
            among_tests = is_test_folder(parent)
            for name in names:
                path = join(parent, name)
                is_test = is_test_file(path) or ((among_tests or is_test_data(name)) and self._is_test_material(path))
                if is_test or is_settings_file(path, baseline.tools):
                    self._add(path)
                elif has_sections(path):
                    self._add(path, sections_only=True)
                else:
                    others.append(path)
        # These folders are listed again at a finish, whatever is put in them to make them look like someone else's.
        own = (path for path in baseline.files if "/site-packages/" not in path and not path.endswith("conftest.py"))
        baseline.folders, baseline.depth = sorted(known | folders_above(own)), listing.depth
        self._add_inherited_settings()
        self.add_named(named)
        self._note_python_layout(folder, listing, named.paths)
        layout = layout_of(baseline)
        baseline.tolerated += [
            path
            for path in others
            if effect_of(path, layout, partial(small_content, self._root / path), among_tests=False)
        ]

    def add_named(self, named: NamedFiles) -> None:
        absent = {relative_to(self._root, path) for path in named.stand_ins if not os.path.lexists(path)}
        self._baseline.absent = sorted({*self._baseline.absent, *absent})
        for path in named.paths:
            for file in files_at(path):
                name = relative_to(self._root, file)
                is_shared = has_sections(name) and name.endswith((".toml", ".json", ".cfg", ".xml"))
                if file == path or self._is_test_material(name):
                    self._add(name, sections_only=is_shared)

    def add_whole(self, paths: Iterable[str]) -> None:
        for path in paths:
            kept = self._baseline.files.get(path)
            if kept is not None:
                self._baseline.files[path] = Fingerprint(kept.blob_id, kept.form, None)
            self._add(path)

    def _add_inherited_settings(self) -> None:
        for path in (
            str(folder / name) for folder in self._root.parents for name in (*INHERITED_SETTINGS, *INHERITED_SECTIONS)
        ):
            if os.path.lexists(path):
                self._add(path, sections_only=has_sections(path))
            else:
                self._baseline.absent.append(path)

    def _is_test_material(self, path: str) -> bool:
        """A data file that git ignores is most likely something that the tests write."""
        if is_byproduct(os.fsencode(path)) and path not in self._tracked:
            return False
        return self._unignored is None or path in self._unignored or path.endswith(SOURCE_SUFFIXES) or path[0] == "/"

    def _add(self, path: str, *, sections_only: bool = False) -> None:
        baseline = self._baseline
        if path in baseline.files or self._own_files.has(self._root / path):
            return
        found = fingerprint(self._root, path, baseline.tools if sections_only else None)
        if found is None:  # such as a broken link
            baseline.tolerated.append(path)
        elif found[0].sections != [] or not path.endswith(".rs"):
            baseline.files[path], content = found
            if self._tracked.get(path) != found[0].blob_id:
                self.copies.add(found[0].blob_id, content)

    def _note_python_layout(self, folder: Path, listing: Listing, named: Collection[Path]) -> None:
        """Python looks for a module in the working folder, and beside the script or the test, before all else."""
        here = relative_to(self._root, folder)
        import_folders = {here}
        scripts = {relative_to(self._root, path) for path in named}
        for path in self._baseline.files:
            if path.endswith(".py") and "/site-packages/" not in path:
                parent = path.rpartition("/")[0]
                while parent and path not in scripts and "__init__.py" in listing.folders.get(parent, ()):
                    parent = parent.rpartition("/")[0]
                import_folders.add(parent)
        tops = {"", "src", here, join(here, "src")}
        sources = (
            join(parent, name) for parent, names in listing.folders.items() for name in names if name[-3:] == ".py"
        )
        self._baseline.import_folders = sorted(import_folders)
        self._baseline.modules = sorted({module for parent, module in map(module_at, sources) if parent in tops})


def layout_of(baseline: Baseline) -> Layout:
    tests = {path for path, kept in baseline.files.items() if kept.sections is None}
    return Layout(tests, folders_above(tests), {*baseline.import_folders}, {*baseline.modules})


def list_project(baseline: Baseline, root: Path) -> Listing:
    return list_files(root, {*baseline.folders}, depth=baseline.depth)
