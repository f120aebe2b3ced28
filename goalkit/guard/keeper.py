"""One goal's guard: it keeps the baseline with the goal, and reports how the files differ from it."""

import os
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path

from attrs import frozen

from goalkit.guard.baseline import Baseline, decode_baseline, encode_baseline
from goalkit.guard.globs import glob_from_root, matches, relative_to
from goalkit.guard.inspection import Violation, violations
from goalkit.guard.named_files import NamedFiles
from goalkit.guard.options import GuardOptions
from goalkit.guard.selection import Selection, list_project
from goalkit.runtime.internal import InternalRuntime
from goalkit.runtime.sync import Runtime
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache
from goalkit.workspace.contents import content_id
from goalkit.workspace.diffs import file_diff, shown_path
from goalkit.workspace.git import repository_root

_ATTACHMENT = "guard"


def kept_baseline(runtime: Runtime) -> Baseline | None:
    text = InternalRuntime(runtime).attachment(_ATTACHMENT)
    return decode_baseline(text) if text else None


def project_root(folder: Path, baseline: Baseline | None) -> Path:
    """The root that the goal began with, whatever repository was made or removed since, unless the project moved."""
    if baseline is not None and folder.is_relative_to(baseline.root):
        return Path(baseline.root)
    return repository_root(folder) or folder


@frozen
class Guard:
    baseline: Baseline
    root: Path
    folder: Path
    cache: Cache
    own_files: OwnFiles

    def extend(
        self,
        options: GuardOptions,
        checks: Sequence[Sequence[str]],
        goal_file: Path | None,
        warn: Callable[[str], object],
    ) -> None:
        """Add what this run names and no earlier one did. A fingerprint, once taken, is never taken again."""
        baseline = self.baseline
        baseline.mode = options.mode_after(baseline.mode)
        new_checks = {_digest(check): check for check in checks if _digest(check) not in baseline.checks}
        globs = {glob_from_root(typed, self.root, self.folder): typed for typed in options.globs}
        new_globs = [pattern for pattern in globs if pattern not in baseline.globs]
        file = goal_file and relative_to(self.root, goal_file)
        is_first = not baseline.folders  # it lists the root at least, once files have been chosen
        if not (is_first or new_checks or new_globs or file not in (None, baseline.goal_file)):
            return
        selection, named = Selection(baseline, self.root, self.own_files), NamedFiles(self.folder)
        for check in new_checks.values():
            named.read_command(check)
        if is_first:
            selection.add_by_convention(self.folder, named)
            if baseline.depth is not None:
                warn(f"This folder is large and outside git, so the guard looks only {baseline.depth} folders deep.")
        selection.add_named(named)
        selection.add_whole([file] if file else [])
        for pattern in new_globs:
            selection.add_whole(paths := [*matches(pattern, self.root, list_project(baseline, self.root))])
            if not paths:
                warn(f"The guarded pattern {globs[pattern]!r} matches no file yet.")
        baseline.checks += new_checks
        baseline.globs += new_globs
        baseline.goal_file = file or baseline.goal_file
        self.cache.put(selection.copies)

    def keep(self, runtime: Runtime) -> None:
        text = encode_baseline(self.baseline)
        if InternalRuntime(runtime).attachment(_ATTACHMENT) != text:
            InternalRuntime(runtime).attach(_ATTACHMENT, text)

    def inspect(self) -> list[Violation]:
        return violations(self.baseline, self.root, self.own_files)

    def describe(self, violation: Violation) -> str:
        return f"{self._name(violation)} {violation.what}."

    def diff(self, violation: Violation) -> str:
        old = b"" if violation.old_id is None else self.cache.content(violation.old_id)
        return file_diff(self._name(violation), old, violation.content)

    def _name(self, violation: Violation) -> str:
        return shown_path(self.root / violation.path, self.folder)


def _digest(check: Sequence[str]) -> str:
    return content_id(os.fsencode(shlex.join(check)))
