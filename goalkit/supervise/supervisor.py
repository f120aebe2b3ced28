"""All that goalkit does around an agent's work: the workspace record, the checks, the proposal and the verdict."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from attrs import frozen

from goalkit.core.limits import Limits
from goalkit.core.proposal import ProposalStatus
from goalkit.core.text import clip
from goalkit.core.verification import Verdict, is_reject
from goalkit.errors import ConflictError
from goalkit.guard.inspection import Violation
from goalkit.guard.options import GuardMode
from goalkit.guard.verdict import guarded_verdict, what_to_restore
from goalkit.process.running import Outcome
from goalkit.runtime.internal import InternalRuntime, InternalTurn
from goalkit.runtime.sync import Runtime, Turn
from goalkit.secrets import secret_hider
from goalkit.stores.base import Store
from goalkit.supervise.checks import CheckRunner
from goalkit.supervise.display import Display
from goalkit.supervise.goal_warnings import keep_warnings
from goalkit.supervise.program import LIMIT_WAIT_SECONDS, Ending, Finished, UsageLimit
from goalkit.supervise.project import Project
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.verification import verdict_on
from goalkit.verifiers.command import report
from goalkit.verifiers.request import VerificationRequest
from goalkit.workspace.diffs import first_lines, share_room

_WARNINGS_BYTES = 8_000
_ADVICE_BYTES = 7_500
_REASON_BYTES = 4_000
_NOTHING_CHANGED = "The check passes though no file has changed since the goal began. Does it test the objective?"


@frozen
class _CheckRun:
    """The checks that ended a turn, and the guarded files that differed just before them."""

    turn_id: str
    outcomes: Mapping[tuple[str, ...], Outcome]
    violations: Sequence[Violation]


class Supervisor:
    """Holds a goal to the user's requirements. Its `runtime` has the verifier that they describe, and hides secrets.

    All that must last is kept with the goal, so each call may come from a new process. `store_file` keeps a store
    that lies in the repository out of the workspace record.
    """

    def __init__(
        self,
        store: Store,
        key: str,
        requirements: Requirements,
        *,
        folder: Path,
        limits: Limits = Limits(),
        store_file: Path | None = None,
        limit_wait_seconds: float = LIMIT_WAIT_SECONDS,
    ) -> None:
        self.requirements, self.folder, self.limits = requirements, folder, limits
        self._store_file, self._limit_wait_seconds = store_file, limit_wait_seconds
        self._hide = secret_hider(os.environ)
        self.runtime = Runtime(store, key, verifier=self._verify, limits=limits, redact=self._hide)
        self.display = Display()
        self.before_verdict: Callable[[], object] = lambda: None
        self._project: Project | None = None
        self._check_run: _CheckRun | None = None

    def before_work(self) -> None:
        """Call this once the goal is stored, and before the agent may change anything. It can be repeated."""
        self._open_project()

    def after_work(self, turn: Turn, ending: Ending) -> None:
        """Follow the agent's work up. Afterwards the caller finishes the turn, unless this has failed it."""
        project, internal = self._open_project(), InternalTurn(turn)
        trees = project.record_changes(turn)
        has_worked = isinstance(ending, Finished) or (trees is not None and trees[0] != trees[1])
        outcomes = self._check(turn, project) if has_worked else {}
        has_passed = bool(outcomes) and all(outcome.passed for outcome in outcomes.values())
        if not isinstance(ending, Finished):
            if not has_passed:
                turn.fail(ending.reason, retry_after=self._seconds_until(ending))
                return
            self.display.warning(f"The agent ended badly, but its work passes the check. {ending.reason}")
        if trees is not None:
            internal.report_workspace(*trees, "\n".join(each.transcript for each in outcomes.values()) or None)
        if internal.has_proposal:
            return
        # Do for the agent what one that knew goalkit would. One that asked to wait has said that it is not done.
        if has_passed:
            internal.propose_complete(clip(" ".join(report(*item) for item in outcomes.items()), _REASON_BYTES))
        elif not outcomes and not turn.should_stop:
            internal.propose_complete("The agent ended its turn with no proposal.")
        elif self.requirements.criteria and not turn.should_stop:
            # Only a verdict gives findings. It asks no model or person while a check fails.
            internal.propose_complete("Each criterion is judged at the end of a turn.")

    def discard_copies(self) -> None:
        """Drop the copies of files that were kept for diffs. An accept does so too."""
        if self._project is not None:
            self._project.close()

    def _check(self, turn: Turn, project: Project) -> dict[tuple[str, ...], Outcome]:
        """Run the checks, unless the agent says that it is blocked, and tell the agent of those that fail."""
        internal, guard = InternalTurn(turn), project.guard
        proposal = internal.proposal
        if not self.requirements.checks or (proposal and proposal.status is not ProposalStatus.COMPLETE):
            return {}
        found = guard.inspect() if proposal or guard.baseline.mode is GuardMode.REJECT else []
        outcomes = self._runner(lambda: internal.is_stale).record(turn, self.requirements.checks)
        project.skip_changes()
        failures = [report(check, outcome) for check, outcome in outcomes.items() if not outcome.passed]
        if failures and found and guard.baseline.mode is GuardMode.REJECT:
            failures.append(what_to_restore(guard, found, self._hide))
        if failures:
            internal.advise("\n".join(share_room(failures, _ADVICE_BYTES, self._hide)))
        # A pass that goalkit proposes on is confirmed by a second run. No other verdict needs one.
        self._check_run = _CheckRun(turn.id, outcomes, found) if failures or proposal else None
        return outcomes

    def _seconds_until(self, ending: Ending) -> float | None:
        """How long to wait for a usage limit to end, or None if the ending is no such limit."""
        if not isinstance(ending, UsageLimit):
            return None
        left = (ending.resets_at or 0) - time.time()
        return left + 1 if left > 0 else self._limit_wait_seconds

    def _verify(self, request: VerificationRequest) -> Verdict:
        worker = InternalRuntime(self.runtime).awaited_worker
        runner = self._runner(lambda: InternalRuntime(self.runtime).awaited_worker != worker)
        self.before_verdict()
        self.display.started("verifier")
        if request.proposal.status is not ProposalStatus.COMPLETE:
            return verdict_on(request, self.requirements, runner.run, runner.should_stop)

        project, has_checks = self._open_project(), bool(self.requirements.checks)
        earlier = self._check_run if self._check_run and self._check_run.turn_id == worker else None

        def judge() -> Verdict:
            run = (lambda check: earlier.outcomes[tuple(check)]) if earlier else runner.run
            verdict = verdict_on(request, self.requirements, run, runner.should_stop)
            if has_checks and not earlier:
                project.skip_changes()
            return verdict

        found = earlier.violations if earlier else project.guard.inspect()
        verdict, warnings = guarded_verdict(project.guard, found, judge, self._hide)
        if has_checks and not warnings and not is_reject(verdict) and project.is_as_found():
            warnings.append(_NOTHING_CHANGED)
        if not runner.is_unwanted():
            keep_warnings(self.runtime, first_lines(warnings, _WARNINGS_BYTES))
            if verdict.accepted:
                project.close()
        return verdict

    def _runner(self, is_unwanted: Callable[[], bool]) -> CheckRunner:
        seconds, most_bytes = self.requirements.timeout_seconds, self.limits.record_bytes
        return CheckRunner(self.folder, seconds, most_bytes, self._hide, self.display, is_unwanted)

    def _open_project(self) -> Project:
        goal = self.runtime.goal
        if goal is None:
            raise ConflictError("The goal was cleared.")
        if self._project is None or self._project.goal_id != goal.id:
            self._project = Project(
                self.runtime, goal, self.requirements, self.folder, self._store_file, self._hide, self.display
            )
        return self._project
