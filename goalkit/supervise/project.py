"""The folder in which one goal is worked on: its snapshots, and the guard that compares them."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from attrs import evolve, frozen

from goalkit.core.goal import Goal, Status
from goalkit.guard.conventions import is_named_as_test
from goalkit.guard.guard import Guard, Inspection
from goalkit.guard.record import Fingerprints, decode, read_text
from goalkit.runtime.attachments import attach, attachment, last_attachment
from goalkit.runtime.sync import Runtime
from goalkit.secrets import hide_secrets
from goalkit.supervise.ledger import BASELINE, PROGRESS, Baseline
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.rules.finish import GuardMode, GuardReport
from goalkit.workspace.describing import first_lines, share_room
from goalkit.workspace.git import repository_root
from goalkit.workspace.history import TurnChanges, Workspace
from goalkit.workspace.snapshots import Snapshots
from goalkit.workspace.swapping import finish_swaps

_GUARD = "guard"
# Names of snapshots: the one with the original tests, and that of each goal that relies on fingerprints.
_ORIGINALS, _FINGERPRINTED = "originals", "fingerprinted"
_LIST_BYTES = 8_000
_DIFF_BYTES = 100_000


@frozen
class Comparison:
    """How the files differ from the originals: for the rules, and for swapping the original tests in."""

    report: GuardReport
    inspection: Inspection


class Project:
    """Opening it saves the tree as turn 0, if the goal has none yet."""

    def __init__(
        self,
        runtime: Runtime,
        goal_id: str,
        requirements: Requirements,
        root: Path,
        folder: Path,
        store_file: Path | None,
    ) -> None:
        self.goal_id, self.root = goal_id, root
        self._runtime, self._requirements, self._folder = runtime, requirements, folder
        self._last_tree = ""
        store, key = runtime.store, runtime.key
        finish_swaps(store.folder_for(key).parent)
        self._snapshots = Snapshots(root, store.folder_for(key), store_file)
        self.workspace = Workspace(self._snapshots, goal_id, folder, hide_secrets)
        kept = attachment(store, key, _GUARD)
        inherited = None if kept else self._earlier_fingerprints()
        self.guard = Guard.open(
            self._snapshots,
            folder,
            kept or inherited,
            checks=[check.words for check in (*requirements.all_checks, *requirements.held_out)],
            globs=requirements.guard_globs,
            goal_file=requirements.file.path if requirements.file else None,
        )
        if inherited or not self.guard.start:
            self.guard.start = self._originals()
        if inherited or self.guard.earlier:
            self._snapshots.name(f"{_FINGERPRINTED}/{goal_id}", self.guard.start)
        self.start = self.workspace.start(self.guard.also)
        if (text := self.guard.encode()) != kept:
            attach(store, key, _GUARD, text)

    def keep_turn(self, turn: int) -> TurnChanges:
        """Save the tree that the agent has left, and say what it changed."""
        self.workspace.keep(turn, changes := self.workspace.look(self.guard.also))
        self._last_tree = changes.tree
        return changes

    def last_tree(self) -> str:
        """The tree that the last turn left."""
        self._last_tree = self._last_tree or self.workspace.span()[1]
        return self._last_tree

    def after_checks(self) -> str:
        """The tree as it is now. What the checks have written does not count as the agent's next change."""
        return self.workspace.skip_changes(self.guard.also)

    def discarded(self, tree: str) -> list[str]:
        return [*map(self.workspace.describer.name, self.workspace.discarded(tree))]

    def compare(self, *trees: str, failed: Sequence[str] = ()) -> Comparison:
        """The checks run the agent's code, which may change a test or put one back. So several trees can count."""
        found = [self.guard.inspect(tree, failed=failed) for tree in dict.fromkeys(trees)]
        originals = {path: content for each in found for path, content in each.originals.items()}
        changed = [finding for each in found for finding in each.changed]
        swaying = [each for each in changed if self._requirements.held_out and self._may_sway_held_out(each.path)]
        report = GuardReport(
            needs_rerun=bool(originals),
            changed=_sentences(changed),
            protected=_sentences([*(finding for each in found for finding in each.protected), *swaying]),
            signs=_sentences(finding for each in found for finding in each.signs),
            weakened=_sentences(finding for each in found for finding in each.weakened),
        )
        return Comparison(report, evolve(found[0], originals=originals))

    def with_original_tests(self, comparison: Comparison) -> AbstractContextManager[None]:
        return self.guard.original_tests(comparison.inspection)

    def with_tests_as_agreed(self) -> AbstractContextManager[None]:
        """For a check's first run, which may come after an agent has worked: in an earlier goal, or in this one."""
        if self.guard.start == self.last_tree():
            return nullcontext()
        return self.with_original_tests(self.compare(self.after_checks()))

    def whole_diff(self, tree: str) -> str:
        described = self.workspace.describer.describe(self._snapshots.changes(self.start, tree))
        listed = "\n".join(first_lines(described.lines, _LIST_BYTES)) or "No file has changed."
        return "\n\n".join([listed, *share_room(described.diffs, _DIFF_BYTES)])

    def _originals(self) -> str:
        """The tree that the goal found, less what an unfinished goal's agent changed and nobody has touched since."""
        earlier = self._unfinished_before()
        turns = Workspace(self._snapshots, earlier, self._folder, hide_secrets).turns() if earlier else {}
        tree = self.workspace.start(self.guard.also)
        if earlier and turns and (before := self._snapshots.names().get(_ORIGINALS)):
            progress = PROGRESS.read_last(self._runtime)
            left = tree if progress and progress.agent_is_working else turns[max(turns)]
            touched_since = {change.path for change in self._snapshots.changes(left, tree)}
            unapproved = (each for each in self._snapshots.changes(before, left) if each.path not in touched_since)
            tree = self._snapshots.with_files(tree, {change.path: change.old for change in unapproved})
        self._snapshots.name(_ORIGINALS, tree)
        return tree

    def _earlier_fingerprints(self) -> str | None:
        """An unfinished goal of goalkit 0.1 left no snapshots, so its fingerprints are all that shows its changes."""
        if (earlier := self._unfinished_before()) is None:
            return None
        names = self._snapshots.names()
        if _ORIGINALS in names and f"{_FINGERPRINTED}/{earlier}" not in names:
            return None
        found = last_attachment(self._runtime.store, self._runtime.key, _GUARD)
        return found.text if found else None

    def _unfinished_before(self) -> str | None:
        """The id of the last goal that was guarded here, if it was dropped before it was complete."""
        found = last_attachment(self._runtime.store, self._runtime.key, _GUARD)
        if found is None or found.goal_id == self.goal_id:
            return None
        is_complete = any(goal.id == found.goal_id and goal.status is Status.COMPLETE for goal in self._runtime.goals())
        return None if is_complete else found.goal_id

    def _may_sway_held_out(self, path: str) -> bool:
        """A held-out check runs on the agent's files alone, so no run shows a change to its own or to its runner's."""
        words = (word.partition("::")[0] for check in self._requirements.held_out for word in check.words)
        named = {os.path.relpath(self._folder / word, self.root) for word in words} - {"."}
        if any(map(Path(path).is_relative_to, named)):
            return True
        if os.path.basename(path) == "conftest.py":
            return re.search(r"\bpytest_\w|autouse|collect_ignore", read_text(self.root / path)) is not None
        return not (is_named_as_test(path) or path.endswith(".rs"))


def _sentences(findings: Iterable[object]) -> list[str]:
    return [*dict.fromkeys(hide_secrets(str(finding)) for finding in findings)]


def kept_baseline(runtime: Runtime, goal: Goal, requirements: Requirements, folder: Path) -> Baseline:
    """The goal's baseline as it is stored, or as goalkit 0.1 left it. Failing both, a new one."""
    if kept := BASELINE.read(runtime):
        return kept
    new = Baseline(folder=str(folder), root=str(repository_root(folder) or folder), guard_mode=GuardMode.WARN)
    text = attachment(runtime.store, runtime.key, _GUARD)
    if not (text and isinstance(earlier := decode(text), Fingerprints)):
        before = BASELINE.read_last(runtime)
        return evolve(new, earlier_runs=before.first_runs if before else {})
    checks = requirements.all_checks
    is_same = all(earlier.had_check(check.words) for check in checks) and bool(checks) == bool(earlier.checks)
    return evolve(
        new,
        guard_mode=GuardMode(earlier.mode),
        goal_file=earlier.goal_file,
        agreed=requirements.to_agree_on() if is_same else {"": "the checks with which the goal began"},
        trusts_checks=bool(goal.turn_count or goal.open_turn),
    )
