"""What the morning's report says of a goal, gathered from its journal, its ledger and its snapshots.

An agent can ask for a report too, so nothing of a held-out check is in it.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import define, field, frozen

from goalkit.core.budget import seconds_used
from goalkit.core.evidence import ProofKind
from goalkit.core.goal import Goal, Status
from goalkit.core.text import clip
from goalkit.core.transition import Cause
from goalkit.drivers.sync import drive
from goalkit.errors import GoalkitError
from goalkit.overnight.placement import Placement, UnsavedWorkError, release
from goalkit.runtime.sync import Runtime
from goalkit.secrets import hide_secrets
from goalkit.supervise import status
from goalkit.supervise.journal import entries_after
from goalkit.supervise.ledger import PROGRESS, PROOF, Progress
from goalkit.supervise.preset.session import is_subscription
from goalkit.workspace.describing import share_room
from goalkit.workspace.history import Workspace

_WORDS_BYTES = 2_000
_DIFF_BYTES = 3_000_000  # for all of a goal's turns together


@frozen(kw_only=True)
class TurnReport:
    """`usd` is what the goal had cost by the end of this turn. Turn 0 is the start."""

    number: int
    tests_passing: int | None
    tests_failing: int | None
    checks_passing: int | None
    usd: float | None
    changes: str
    words: str
    diffs: Sequence[str]


@frozen(kw_only=True)
class ProofReport:
    summary: str
    fixed_checks: Sequence[str]
    fixed_tests: Sequence[str]
    judge: str | None
    tree: str


@frozen(kw_only=True)
class GoalReport:
    """`next_step` is empty unless the goal needs the user. `worktree` is None once it has been removed."""

    key: str
    objective: str
    status: Status
    outcome: str
    reason: str
    next_step: str
    checklist: str
    proof: ProofReport | None
    warnings: Sequence[str]
    branch: str | None
    worktree: str | None
    files_changed: Sequence[str]
    turn_count: int
    seconds: float
    tokens: int
    usd: float | None
    has_unpriced_tokens: bool
    is_api_equivalent: bool
    turns: Sequence[TurnReport]


def report_of(
    runtime: Runtime, goal: Goal, folder: Path, flags: Sequence[str], *, with_diffs: bool = False
) -> GoalReport:
    """`folder` is the one in which `run` was typed, and `flags` are those that reach the goal from there."""
    store, key, proof = runtime.store, runtime.key, PROOF.read(runtime)
    placement, warnings = Placement.read(store, key), status.unsaid(status.warnings_of(runtime, flags), goal)
    files: Sequence[str] = ()
    diffs: dict[int, list[str]] = {}
    try:
        kept_in = store.folder_for(key, create=False)
        workspace = Workspace.find(kept_in, placement.folder if placement else folder, hide_secrets)
        if workspace and workspace.goal_id == goal.id:
            files = workspace.describer.describe(workspace.snapshots.changes(*workspace.span())).lines
            diffs = dict(_diffs(workspace)) if with_diffs else {}
        if placement and goal.status is Status.COMPLETE:
            release(store, key, dry_run=True)
    except UnsavedWorkError as error:
        warnings.append(str(error))
    except GoalkitError as error:
        warnings.append(f"The goal's files cannot be read: {error}")
    return GoalReport(
        key=key,
        objective=goal.objective,
        status=goal.status,
        outcome=status.outcome(goal),
        reason=status.why_it_stopped(goal),
        next_step=status.next_step(runtime, flags),
        checklist=status.checklist(goal),
        proof=ProofReport(
            summary=status.proof_summary(proof),
            fixed_checks=proof.fixed_checks,
            fixed_tests=proof.fixed_tests,
            judge=proof.judge,
            tree=proof.tree,
        )
        if proof and goal.status is Status.COMPLETE
        else None,
        warnings=warnings,
        branch=placement.branch if placement and placement.start else None,
        worktree=placement.path if placement and placement.is_ready else None,
        files_changed=files,
        turn_count=goal.turn_count,
        seconds=_active_seconds(runtime, goal),
        tokens=goal.tokens_used,
        usd=goal.usage.usd,
        has_unpriced_tokens=status.has_unpriced_tokens(goal),
        is_api_equivalent=is_subscription(runtime),
        turns=[*_turns(runtime, diffs)],
    )


def _active_seconds(runtime: Runtime, goal: Goal) -> float:
    state = drive(runtime.operations.repository.state()).goal
    return seconds_used(state.meter, goal.updated_at) if state else 0


def _diffs(workspace: Workspace) -> Iterator[tuple[int, list[str]]]:
    numbers = [*filter(None, workspace.turns())]
    for number in numbers:
        described = workspace.describer.describe(workspace.snapshots.changes(*workspace.span(number)))
        yield number, share_room(described.diffs, _DIFF_BYTES // max(len(numbers), 20))


@define
class _Journalled:
    usd: float | None = None
    refs: list[str] = field(factory=list)


def _turns(runtime: Runtime, diffs: dict[int, list[str]]) -> Iterator[TurnReport]:
    records = {each.turn: each for each in (PROGRESS.read(runtime) or Progress()).turns}
    for number, journalled in enumerate(_journalled_turns(runtime)):
        record = records.get(number)
        passing, failing = (sum(record.passed.values()), sum(record.failed.values())) if record else (0, 0)
        said = map(runtime.evidence, reversed(journalled.refs))
        words = next((each.content for each in said if each.proof_kind is ProofKind.DELIVERED_OUTPUT), "")
        yield TurnReport(
            number=number,
            tests_passing=passing if passing or failing else None,
            tests_failing=failing if passing or failing else None,
            checks_passing=record.checks_passed if record and record.passed else None,
            usd=journalled.usd,
            changes=record.changes if record else "",
            words=clip(hide_secrets(words).strip(), _WORDS_BYTES),
            diffs=diffs.get(number, ()),
        )


def _journalled_turns(runtime: Runtime) -> list[_Journalled]:
    """The present goal's turns, from 0. A turn that failed, or was cut short, is one with its next try."""
    turns, is_finished = [_Journalled()], True
    for entry in entries_after(runtime, 0):
        if entry.cause in (Cause.CREATE, Cause.REPLACE):
            turns, is_finished = [_Journalled()], True
        elif entry.cause == Cause.TURN_STARTED and is_finished:
            turns.append(_Journalled(turns[-1].usd))
            is_finished = False
        elif entry.cause == Cause.TURN_FINISHED:
            is_finished = True
        elif entry.cause == Cause.EVIDENCE:
            turns[-1].refs += entry.detail.split()
        if entry.usage and entry.usage.usd is not None:
            turns[-1].usd = (turns[-1].usd or 0) + entry.usage.usd
    return turns
