"""Whether a turn moved anything."""

from collections.abc import Sequence

from goalkit.core.evidence import DELIVERED_OUTPUT, EXTERNAL_FACT, Draft
from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve, hot
from goalkit.core.limits import Limits
from goalkit_ext.kernels import utf8_size

_MODULUS = 2**61 - 1


@frozen
class WorkspaceFingerprints:
    """Fingerprints of the files before and after a turn, of the check's result, and of the changed lines."""

    tree_before: int
    tree: int
    check: int | None
    change: int | None = None


@hot
@frozen
class Activity:
    """What a turn did, in constant space. It is `engaged` if the user spoke or the agent asked to wait.

    A digest is 0 for nothing. It ignores order, because parallel calls return in any.
    """

    engaged: bool = False
    results_digest: int = 0
    prose_digest: int = 0
    prose_bytes: int = 0
    workspace: WorkspaceFingerprints | None = None


def absorb(activity: Activity, draft: Draft) -> Activity:
    # A fingerprint is linear in its text, so plain sums would confuse {a1, b2} with {a2, b1}.
    term = (draft.masked_fingerprint + 1) ** 2
    if draft.proof_kind is EXTERNAL_FACT:
        return evolve(activity, results_digest=(activity.results_digest + term) % _MODULUS)
    if draft.proof_kind is DELIVERED_OUTPUT:
        prose_bytes = activity.prose_bytes + utf8_size(draft.content)
        return evolve(activity, prose_digest=(activity.prose_digest + term) % _MODULUS, prose_bytes=prose_bytes)
    return evolve(activity, engaged=True)


def is_idle(turn: Activity, recent: Sequence[Activity], limits: Limits) -> bool:
    """Whether the turn brought nothing that one of the `recent` turns had not brought already."""
    return (
        turn.results_digest in (0, *[earlier.results_digest for earlier in recent])
        and (turn.prose_bytes < limits.idle_prose_bytes or turn.prose_digest in [each.prose_digest for each in recent])
        and not turn.engaged
        and not _has_new_tree(turn, recent)
    )


def count_unchanged_turns(count: int, turn: Activity, recent: Sequence[Activity]) -> int:
    """How many turns in a row left no new tree and gave the check the same result, whatever else they did."""
    workspace = turn.workspace
    if workspace is None or turn.engaged or _has_new_tree(turn, recent):
        return 0
    if workspace.check is None:  # with no check, only a repeated change shows that the agent is going in circles
        return count + 1 if _repeats_a_change(workspace, recent) else 0
    is_same_result = any(earlier.workspace and earlier.workspace.check == workspace.check for earlier in recent)
    return count + 1 if is_same_result else 1


def _has_new_tree(turn: Activity, recent: Sequence[Activity]) -> bool:
    """To undo and redo one change is no progress, and neither is to make the same change again."""
    if turn.workspace is None or _repeats_a_change(turn.workspace, recent):
        return False
    seen = {tree for each in recent if each.workspace for tree in (each.workspace.tree_before, each.workspace.tree)}
    return turn.workspace.tree not in {turn.workspace.tree_before, *seen}


def _repeats_a_change(workspace: WorkspaceFingerprints, recent: Sequence[Activity]) -> bool:
    changes = [each.workspace.change for each in recent if each.workspace]
    return workspace.tree != workspace.tree_before and workspace.change is not None and workspace.change in changes
