"""The folder in which one goal is worked on, with its guard and its workspace record."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from goalkit.core.goal import Goal
from goalkit.guard.baseline import Baseline
from goalkit.guard.keeper import Guard, kept_baseline, project_root
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise.display import Display
from goalkit.supervise.requirements import Requirements
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache
from goalkit.workspace.git import GitError, repository_root
from goalkit.workspace.record import Workspace

_WHAT_IS_MISSING = "the verifier is not shown what the agent changes, and a change does not count as progress"


class Project:
    """Opening it takes the guard's baseline and the first snapshot, if the goal has none yet."""

    def __init__(
        self,
        runtime: Runtime,
        goal: Goal,
        requirements: Requirements,
        folder: Path,
        store_file: Path | None,
        hide: Callable[[str], str],
        display: Display,
    ) -> None:
        self.goal_id, self._display = goal.id, display
        folder, kept = folder.resolve(), kept_baseline(runtime)
        root = project_root(folder, kept)
        own_files = OwnFiles(store_file)
        self._cache = Cache(root, goal.id)
        baseline = kept or Baseline(root=str(root), mode=requirements.guard.mode_after(None))
        self.guard = Guard(baseline, root, folder, self._cache, own_files)
        goal_file = requirements.file.path if requirements.file else None
        self.guard.extend(requirements.guard, requirements.checks, goal_file, display.warning)
        self.guard.keep(runtime)

        self._workspace = None
        if repository_root(root) == root:
            workspace = Workspace(root, folder, self._cache, own_files, hide)
            try:
                workspace.watch(goal_is_new=kept is None and not goal.turn_count)
                self._workspace = workspace
            except GitError as error:
                display.warning(f"The repository cannot be read, so {_WHAT_IS_MISSING}: {error}.")
        elif kept is None:
            display.note("note", f"This folder is not in a git repository, so {_WHAT_IS_MISSING}.")

    def record_changes(self, turn: Turn) -> tuple[str, str] | None:
        """Record what changed as facts of the turn. Returns the trees before and after, if they are known."""
        if self._workspace is None:
            return None
        try:
            update = self._workspace.look()
        except GitError as error:
            problem = f"What changed in this turn could not be recorded: {error}."
            turn.record_tool("workspace", problem, failed=True)
            self._display.warning(problem)
            return None
        for number, fact in enumerate(update.facts, 1):
            turn.record_tool("workspace", fact, arguments=f"{update.tree_before}..{update.tree}, part {number}")
        self._workspace.accept(update)
        if update.summary:
            self._display.changed(update.summary)
        return update.tree_before, update.tree

    def skip_changes(self) -> None:
        with suppress(GitError):  # the next record will say so
            if self._workspace:
                self._workspace.skip_changes()

    def is_as_found(self) -> bool:
        return self._workspace is not None and self._workspace.is_as_found()

    def close(self) -> None:
        """Drop the copies that were kept for diffs."""
        self._cache.discard()
