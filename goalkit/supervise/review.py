"""A person's review of a finish: the changes to look at, and the decision, which is about the tree that was shown."""

from collections.abc import Sequence
from pathlib import Path

from goalkit.core.goal import Goal
from goalkit.core.text import clip
from goalkit.errors import ConflictError, TransitionError
from goalkit.runtime.sync import Runtime
from goalkit.secrets import hide_secrets
from goalkit.supervise.ledger import PROOF, Proof
from goalkit.supervise.status import command, status_name
from goalkit.workspace.describing import first_lines
from goalkit.workspace.history import Workspace

_SHOWN_DIFFS = 10
_DIFF_BYTES = 6_000
_LIST_BYTES = 1_500


def changes_to_review(runtime: Runtime, folder: Path, flags: Sequence[str] = ()) -> list[str]:
    """The diffs of the most suspect files, and then the names of the others."""
    proof, workspace = PROOF.read(runtime), _workspace(runtime, folder, None)
    if proof is None:
        return []
    if workspace is None or not all(map(workspace.snapshots.has, (proof.original_tree, proof.tree))):
        return ["The snapshots are lost, or on another machine, so no diff can be shown. Look at the files yourself."]
    trees = proof.checked_tree, proof.tree
    changes = {each.path: each for tree in trees for each in workspace.snapshots.changes(proof.original_tree, tree)}
    ranked = [changes[path] for path in dict.fromkeys([*proof.suspects, *changes]) if path in changes]
    shown = [clip(diff, _DIFF_BYTES) for diff in workspace.describer.diffs(ranked[:_SHOWN_DIFFS])]
    if rest := [f"{change.verb} {workspace.describer.name(change.path)}" for change in ranked[_SHOWN_DIFFS:]]:
        shown.append("\n".join([f"{command('diff', flags)} shows these too:", *first_lines(rest, _LIST_BYTES)]))
    return shown or ["No file differs from the first snapshot."]


def decide(
    runtime: Runtime,
    folder: Path,
    *,
    accepted: bool,
    reason: str = "",
    review_id: str | None = None,
    by: str | None = None,
    store_file: Path | None = None,
    flags: Sequence[str] = (),
) -> Goal:
    """Answer what awaits the user. `review_id` makes sure that it is still what they read."""
    goal = runtime.goal
    if goal and goal.approvals:
        if review_id is None and len(goal.approvals) > 1:
            advice = f"Name one with --review ID, as {command('status', flags)} shows them."
            raise TransitionError(f"{len(goal.approvals)} tool calls await your decision. {advice}")
        return runtime.decide(review_id or goal.approvals[0].id, accepted=accepted, reason=reason, by=by)
    if goal is None or goal.review is None:
        raise TransitionError("Nothing awaits your review" + (f": the goal is {status_name(goal)}." if goal else "."))
    proof, workspace = PROOF.read(runtime), _workspace(runtime, folder, store_file)
    if accepted and proof and workspace and (changed := _changed_since(proof, workspace)):
        raise ConflictError(
            f"These files have changed since the work was checked: {', '.join(first_lines(changed, _LIST_BYTES))}. "
            f"To have them checked, {command('reject -m TEXT', flags)} and carry the goal on. "
            f"To approve what was shown, first {command(f'restore --turn {proof.turn}', flags)}."
        )
    return runtime.decide(review_id or goal.review.id, accepted=accepted, reason=reason, by=by)


def _changed_since(proof: Proof, workspace: Workspace) -> list[str]:
    """Each file may be as the agent left it, or as the checks did."""
    snapshots = workspace.snapshots
    if (now := snapshots.take()) in (proof.tree, proof.checked_tree):
        return []
    if not snapshots.has(proof.tree):
        return ["some that the lost snapshots cannot name"]
    left, checked = ({each.path for each in snapshots.changes(tree, now)} for tree in (proof.tree, proof.checked_tree))
    return [*map(workspace.describer.name, sorted(left & checked))]


def _workspace(runtime: Runtime, folder: Path, store_file: Path | None) -> Workspace | None:
    """None if the work was done on another machine, or under goalkit 0.1."""
    return Workspace.find(runtime.store.folder_for(runtime.key, create=False), folder, hide_secrets, store_file)
