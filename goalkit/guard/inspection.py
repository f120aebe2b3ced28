"""Comparing the guarded files with their baseline. Every file is read anew, so its times do not matter."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from attrs import frozen

from goalkit.guard.baseline import Baseline, Fingerprint, fingerprint
from goalkit.guard.conventions import is_settings_file, is_test_file, is_test_folder
from goalkit.guard.globs import matches
from goalkit.guard.new_files import Layout, effect_of
from goalkit.guard.sections import has_sections, may_gain_sections
from goalkit.guard.selection import layout_of, list_project
from goalkit.guard.walk import join
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.contents import small_content


@frozen
class Violation:
    """`what` completes a sentence that begins with the file's name. `old_id` is None for a new file."""

    path: str
    what: str
    old_id: str | None
    content: bytes | None


def violations(baseline: Baseline, root: Path, own_files: OwnFiles) -> list[Violation]:
    found = [*_changed_files(baseline, root)]
    for path, effect in dict(_new_files(baseline, root)).items():
        if not own_files.has(root / path):
            found.append(Violation(path, f"is new, and {effect}", None, small_content(root / path)))
    return found


def _changed_files(baseline: Baseline, root: Path) -> Iterator[Violation]:
    for path, old in sorted(baseline.files.items()):
        new, content = fingerprint(root, path, None if old.sections is None else baseline.tools) or (None, b"")
        if what := _difference(path, old, new):
            yield Violation(path, what, old.blob_id, content)


def _difference(path: str, old: Fingerprint, new: Fingerprint | None) -> str | None:
    if new is None:
        return None if old.sections == [] else "was removed or moved"
    if old.sections is not None:
        kept = {*old.sections} <= {*(new.sections or ())} if may_gain_sections(path) else old.sections == new.sections
        return None if kept else "was changed where it bears on the check"
    if old.blob_id != new.blob_id:
        return "was changed"
    return None if old.form == new.form else f"was changed from {old.form} to {new.form}"


def _new_files(baseline: Baseline, root: Path) -> Iterator[tuple[str, str]]:
    listing, layout = list_project(baseline, root), layout_of(baseline)
    old = {*baseline.files, *baseline.tolerated}
    for path in baseline.absent:
        found = fingerprint(root, path, baseline.tools if has_sections(path) else None)
        if found and found[0].sections != []:
            yield path, "alters what the check runs"
    for pattern in baseline.globs:
        for path in matches(pattern, root, listing):
            if path not in old and not is_test_file(path):
                yield path, "matches a guarded pattern"
    for folder, names in sorted(listing.folders.items()):
        among_tests = is_test_folder(folder)
        for name in names:
            if (path := join(folder, name)) in old:
                continue
            if is_settings_file(path, baseline.tools) or _has_settings(baseline, root, path, layout):
                yield path, "holds settings for the check or the agent"
            elif effect := effect_of(path, layout, partial(small_content, root / path), among_tests=among_tests):
                yield path, effect


def _has_settings(baseline: Baseline, root: Path, path: str, layout: Layout) -> bool:
    """A new package may bring settings for its own tests, but not for the existing ones."""
    folder, _, name = path.rpartition("/")
    if not has_sections(path) or may_gain_sections(path):
        return False
    if folder not in layout.guarded_folders and not name.startswith(("settings.", "entry_points.")):
        return False
    found = fingerprint(root, path, baseline.tools)
    return found is not None and bool(found[0].sections)
