"""One goal's guard: what its files' changes mean for a finish."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import Self

from attrs import define, evolve, field, frozen

from goalkit.guard.conventions import SOURCE_SUFFIXES, module_of
from goalkit.guard.originals import Changes, FileEdit, Original, is_installed, is_table
from goalkit.guard.record import (
    Fingerprints,
    GuardRecord,
    Survey,
    content_digest,
    decode,
    encode,
    matcher,
    matches,
    settings_digest,
)
from goalkit.guard.signs import GuardFinding, signs_in, weakened
from goalkit.guard.splicing import apart_from_tests
from goalkit.workspace.git import GitError
from goalkit.workspace.snapshots import Snapshots


@frozen(kw_only=True)
class Inspection:
    # What to put in place so that the original tests run. It is empty if they are in place.
    originals: Mapping[str, Original] = field(factory=dict)
    # Those of the tests' own files that differ by more than an ordinary new test.
    changed: Sequence[GuardFinding] = ()
    # Changes that always need a person.
    protected: Sequence[GuardFinding] = ()
    signs: Sequence[GuardFinding] = ()
    weakened: Sequence[GuardFinding] = ()
    # Whether a new line of source speaks of a deprecation.
    deprecates: bool = False
    # Every changed path, the most suspect first.
    ranked: Sequence[str] = ()


@define
class Guard:
    """For a new goal: `open`, take a snapshot that holds `also`, set `start` to it, and keep what `encode` gives."""

    _baseline: GuardRecord
    _snapshots: Snapshots
    warnings: list[str]
    # Set if the goal was begun by a version that took no snapshots.
    earlier: Fingerprints | None

    @classmethod
    def open(
        cls,
        snapshots: Snapshots,
        folder: Path,
        kept: str | None,
        *,
        checks: Sequence[Sequence[str]] = (),
        globs: Sequence[str] = (),
        goal_file: Path | None = None,
    ) -> Self:
        """The checks, globs and goal file are added to those of the goal's earlier runs."""
        stored = decode(kept) if kept else None
        survey = Survey(stored if isinstance(stored, GuardRecord) else None, snapshots, folder.resolve())
        for check in checks:
            survey.add_check(check)
        if not isinstance(stored, GuardRecord):
            survey.add_tests()
        if earlier := stored if isinstance(stored, Fingerprints) else None:
            survey.add_fingerprints(earlier)
        if goal_file:
            survey.add_file(folder / goal_file)
        unmatched = [typed for typed in globs if not survey.add_pattern(survey.pattern_of(typed))]
        warnings = [f"The guarded pattern {typed!r} matches no file yet." for typed in unmatched]
        return cls(survey.baseline, snapshots, warnings, earlier)

    @property
    def start(self) -> str:
        """The snapshot with the original tests. It is empty until it is set."""
        return self._baseline.start

    @start.setter
    def start(self, tree: str) -> None:
        self._baseline.start = tree

    @property
    def also(self) -> Collection[str]:
        """The ignored files that snapshots must hold."""
        return self._baseline.ignored

    def encode(self) -> str:
        return encode(self._baseline)

    def inspect(self, tree: str, failed: Collection[str] = ()) -> Inspection:
        """`tree` is the snapshot of what is on disk now. `failed` are the ids of original tests that fail."""
        try:
            changes = Changes(self._baseline, self._snapshots, tree)
        except GitError:
            lost = GuardFinding("The snapshot of the start", "cannot be read, so the original tests cannot be run")
            return Inspection(protected=[lost])
        undone = {edit.path: original for edit, original in changes.originals()}
        changed = [
            GuardFinding(path, f"was {edit.verb}" if edit.old else "is new, and may alter how the tests run")
            for path, edit in changes.edits.items()
            if path in undone and self._is_more_than_a_new_test(changes, edit, undone[path])
        ]
        sources, tests = _sources_and_tests(changes, undone)
        inline_tests = [old for path, (old, _) in tests.items() if path in sources]
        may_run = cache(changes.may_run)
        signs = signs_in(sources, lambda: [*changes.tests.values(), *inline_tests], changes.names_a_test)
        signs = [each for each in signs if may_run(each.path)]
        protected, weaker = [*self._protected(changes, undone)], weakened(tests)
        found = Inspection(originals=undone, changed=changed, protected=protected, signs=signs, weakened=weaker)
        added = (line for old, new in sources.values() for line in {*new.splitlines()} - {*old.splitlines()})
        deprecates = any("deprecat" in line.lower() for line in added)
        return evolve(found, deprecates=deprecates, ranked=_ranked(changes.edits, found, failed))

    def original_tests(self, inspection: Inspection) -> AbstractContextManager[None]:
        """While this lasts, the project holds the new source and the original tests."""
        return self._snapshots.swapped(inspection.originals)

    def clear_bytecode(self) -> None:
        """Remove what Python cached during the goal, which it would run in place of the source."""
        baseline, root = self._baseline, self._snapshots.root
        for folder in baseline.watched_folders | baseline.python_folders:
            for file in (root / folder).glob("__pycache__/*.pyc"):
                with suppress(OSError):
                    if file.stat().st_ctime_ns >= baseline.began_ns:
                        file.unlink()

    def _is_more_than_a_new_test(self, changes: Changes, edit: FileEdit, original: Original) -> bool:
        if isinstance(original, bytes) and edit.path.endswith((".rs", ".py")):
            return _loses_words(original.decode(errors="replace"), edit.texts[1])
        if edit.old is None:
            return isinstance(original, bytes) or is_installed(edit.path) or changes.disturbs_tests(edit.path)
        # The tests themselves may write the ignored data beside them.
        return edit.path not in self._baseline.ignored or edit.path.endswith(SOURCE_SUFFIXES)

    def _protected(self, changes: Changes, undone: Mapping[str, Original]) -> Iterator[GuardFinding]:
        baseline, root = self._baseline, self._snapshots.root
        is_guarded = matcher(pattern for pattern in baseline.patterns if not os.path.isabs(pattern)).match_file
        for path, edit in changes.edits.items():
            if baseline.patterns and is_guarded(path) and path not in baseline.pinned:
                yield GuardFinding(path, f"is guarded, and was {edit.verb}")
            elif path in undone and edit.old and edit.old.kind == "uncopied":
                yield GuardFinding(path, f"was {edit.verb}, and is too large to be put back")
        # A session that moves to a linked worktree leaves its hooks' settings, and the ignored files, behind.
        home = Path(baseline.root) if (root / ".git").is_file() and os.path.isdir(baseline.root) else root
        differing = [path for path, pin in baseline.pinned_settings.items() if settings_digest(home / path) != pin]
        for path, pin in baseline.pinned.items():
            differing += [path] * ((content_digest(root / path) or content_digest(home / path)) != pin)
        yield from (GuardFinding(path, "is guarded, and differs from when the goal began") for path in differing)
        found = {path for pattern in baseline.patterns for path in matches(root, pattern)}
        for path in changes.new_among(sorted(found - baseline.pinned.keys())):
            yield GuardFinding(path, "is guarded, and was added")


def _sources_and_tests(
    changes: Changes, undone: Mapping[str, Original]
) -> tuple[dict[str, tuple[str, str]], dict[str, tuple[str, str]]]:
    """The old and the new text of changed code, and of new tables that it reads. Inline tests are among both."""
    sources, tests = {}, {}
    for path, edit in changes.edits.items():
        if is_table(path) and not (edit.old or path in undone or is_installed(path)) and changes.may_run(path):
            sources[path] = edit.texts
        if not path.endswith(SOURCE_SUFFIXES) or is_installed(path):
            continue
        if (path in undone and not isinstance(undone[path], bytes)) or not (edit.old or changes.is_new_source(path)):
            tests[path] = edit.texts
        else:
            (old, old_tests), (new, new_tests) = (apart_from_tests(path, text) for text in edit.texts)
            sources[path], tests[path] = (old, new), (old_tests, new_tests)
    return sources, tests


def _ranked(edits: Mapping[str, FileEdit], found: Inspection, failed: Collection[str]) -> list[str]:
    alarming = {each.path for each in (*found.signs, *found.protected)}
    weaker, changed = ({each.path for each in findings} for findings in (found.weakened, found.changed))
    failing = {module_of(test.partition("::")[0]) for test in failed}

    def suspicion(path: str) -> tuple[bool, ...]:
        old, new = edits[path].texts
        only_grew = bool(old) and not _loses_words(old, new)
        return (
            path in alarming,
            path in changed and module_of(path) in failing,
            path in weaker,
            path in changed and not only_grew,
            path in changed,
            path.endswith(SOURCE_SUFFIXES) and path not in found.originals,
        )

    return sorted(edits, key=suspicion, reverse=True)


def _loses_words(old: str, new: str) -> bool:
    remaining = iter(new.split())
    return not all(word in remaining for word in old.split() if word != '""')
