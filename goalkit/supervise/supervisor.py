"""All that goalkit does around an agent's work. The decisions are in `rules`; this performs them."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path

from attrs import evolve

from goalkit.core.goal import Goal, Status
from goalkit.core.limits import Limits
from goalkit.core.marker import mark
from goalkit.core.proposal import ProposalStatus
from goalkit.core.text import clip
from goalkit.core.verification import Verdict
from goalkit.errors import ConflictError, GoalkitError, StaleTurnError
from goalkit.runtime.supervision import SupervisedTurn, awaited_worker
from goalkit.runtime.sync import Runtime, Turn
from goalkit.secrets import hide_secrets
from goalkit.stores.base import Store
from goalkit.supervise.checks import CheckRunner
from goalkit.supervise.display import FIRST_RUN, Display
from goalkit.supervise.judges import Judges
from goalkit.supervise.ledger import BASELINE, PROGRESS, Baseline, Progress
from goalkit.supervise.program import LIMIT_WAIT_SECONDS, Finished, ProgramExit, fail_turn
from goalkit.supervise.project import Project, kept_baseline
from goalkit.supervise.requirements import Requirements
from goalkit.supervise.rules import finish as finishing
from goalkit.supervise.rules import turns
from goalkit.supervise.rules.checks import Round, all_pass, failure_reports, report, unskipped
from goalkit.supervise.rules.finish import FinishAttempt, SinceLastEdit, Step, Terms
from goalkit.supervise.rules.starting import guard_mode_for, keeps_trust
from goalkit.supervise.rules.turns import FollowUp, Work
from goalkit.supervise.trial import Trial
from goalkit.verifiers.request import VerificationRequest
from goalkit.workspace.describing import first_lines
from goalkit.workspace.git import repository_root
from goalkit.workspace.history import TurnChanges

_REASON_BYTES = 4_000
_CHANGES_BYTES = 300
_NOTES_BYTES = 8_000
_WORDS_BYTES = 400


class Supervisor:
    """Holds a goal to the user's requirements. Its `runtime` has the verifier that they describe.

    All that must last is kept with the goal, so each call may come from a new process. `store_file` keeps a store
    that lies in the project out of the snapshots.
    """

    def __init__(
        self,
        store: Store,
        key: str,
        requirements: Requirements,
        *,
        folder: Path,
        display: Display | None = None,
        limits: Limits = Limits(),
        store_file: Path | None = None,
        limit_wait_seconds: float = LIMIT_WAIT_SECONDS,
    ) -> None:
        self.requirements, self.folder, self.limits = requirements, folder.resolve(), limits
        self.display = display or Display()
        self.runtime = Runtime(store, key, verifier=self._verify, limits=limits)
        self._store_file, self._limit_wait_seconds = store_file, limit_wait_seconds
        self._opened: tuple[Project, Baseline] | None = None
        # The checks that ended a turn count as the first round of its finish.
        self._begun: tuple[str, Trial] | None = None

    def kept_baseline(self) -> Baseline:
        return kept_baseline(self.runtime, self._goal(), self.requirements, self.folder)

    def before_work(self) -> None:
        """Call this before each turn. For a new goal, it saves the tree and runs the checks."""
        self._open()
        PROGRESS.write(self.runtime, evolve(self._progress(), agent_is_working=True))

    def what_counts_as_done(self) -> str:
        return finishing.what_counts_as_done(self._terms(), self._open()[1].first_runs)

    def prompt_notes(self, launcher: Path, *, recall_turns: bool = False, most_bytes: int = _NOTES_BYTES) -> str:
        """What to add to the turn's prompt. `recall_turns` is for an agent that remembers no earlier turn."""
        first_runs, records = self._open()[1].first_runs, self._progress().turns
        notes = []
        if not self._goal().turn_count:
            failures = failure_reports([first_runs[check] for check in self._terms().checks], {})
            notes += [f"Before any work: {_quoted(failure)}" for failure in failures]
        if setback := turns.setback(records):
            way_back = f"`{shlex.quote(str(launcher))} diff --since {setback.best_turn} --patch | git apply -R`"
            notes.append(evolve(setback, broken=[*map(_quoted, setback.broken)]).described(way_back))
        if recall_turns and (tried := turns.what_was_tried(records)):
            notes.append(f"What was tried: {_quoted(tried)}")
        return mark(clip("\n\n".join(notes), most_bytes)) if notes else ""

    def after_work(self, turn: Turn, ending: ProgramExit) -> None:
        """Follow the agent's work up. Afterwards the caller finishes the turn, unless this has failed it."""
        supervised, terms, number = SupervisedTurn(turn), self._terms(), self._goal().turn_count + 1
        baseline = self._open()[1]
        changes = self._keep_changes(number)
        for part, fact in enumerate(changes.facts, 1):
            turn.record_tool("workspace", fact, arguments=f"{changes.tree_before}..{changes.tree}, part {part}")
        proposal, is_proof = turn.proposal, finishing.checks_are_proof(terms, baseline.first_runs)
        work = Work(
            ended_well=isinstance(ending, Finished),
            changed_files=changes.tree != changes.tree_before,
            proposal=proposal.status if proposal else None,
            asked_to_stop=turn.should_stop,
        )
        trial = self._trial(number, lambda: turn.is_stale)
        if terms.checks and turns.runs_checks(work, checks_are_proof=is_proof):
            trial.run_checks(turn)
            trial.checked_tree()
        runs = trial.finish.latest(Step.RUN_CHECKS)
        summary = ", ".join(first_lines(changes.summary, _CHANGES_BYTES))
        words = " ".join(hide_secrets(ending.words).split()) if isinstance(ending, Finished) else ""
        trial.save(evolve(turns.record_of(number, changes.tree, summary, runs), words=clip(words, _WORDS_BYTES)))
        self._begun = turn.id, trial

        follow_up = turns.follow_up(
            work, runs, checks_are_proof=is_proof, has_criteria=bool(self.requirements.criteria)
        )
        if not isinstance(ending, Finished):
            if follow_up is FollowUp.FAIL_TURN:
                fail_turn(turn, ending, self._limit_wait_seconds)
                return
            self.display.warning(f"The agent ended badly, but its work passes the check. {ending.reason}")
        if not all_pass(runs):
            supervised.advise(trial.decide().verdict.reason)
        results = "\n".join(map(report, runs)) or None
        supervised.report_workspace(changes.tree_before, changes.tree, results, changes.digest)
        if follow_up is FollowUp.PROPOSE_COMPLETE:
            reason = results if results and all_pass(runs) else "The agent ended its turn with no proposal."
            supervised.propose_complete(clip(reason, _REASON_BYTES))

    def after_interruption(self) -> None:
        """Save what the agent had done when its turn was cut short, so that later edits are known to be the user's."""
        goal = self.runtime.goal
        if self._opened and goal and goal.id == self._opened[0].goal_id and self._progress().agent_is_working:
            self._keep_changes(goal.turn_count + 1)

    def _keep_changes(self, number: int) -> TurnChanges:
        project, baseline = self._open()
        changes, progress = project.keep_turn(number), evolve(self._progress(), agent_is_working=False)
        if changes.tree != changes.tree_before:
            # Another worktree never had the uncommitted work.
            discarded = project.discarded(changes.tree) if project.root == Path(baseline.root) else []
            if new := [name for name in discarded if name not in progress.discarded]:
                self.display.warning(f"The agent discarded your uncommitted work in {', '.join(new[:10])}.")
            progress = evolve(progress, changed_files=True, since_last_edit=SinceLastEdit(), discarded=discarded)
        PROGRESS.write(self.runtime, progress)
        if changes.summary:
            self.display.changed(changes.summary)
        return changes

    def _verify(self, request: VerificationRequest) -> Verdict:
        worker = awaited_worker(self.runtime)
        self.display.started("verifier")
        trial = self._trial(self._goal().turn_count, lambda: awaited_worker(self.runtime) != worker)
        if request.proposal.status is not ProposalStatus.COMPLETE:
            return Judges(self.requirements, trial.runner.should_stop).on_blocker(request)
        if self._begun and self._begun[0] == worker:
            runner, trial = trial.runner, self._begun[1]
            trial.runner = runner
        self._begun = None
        return trial.judge(request)

    def _trial(self, turn: int, is_unwanted: Callable[[], bool]) -> Trial:
        (project, baseline), progress = self._open(), self._progress()
        failed_before = turns.failed_before(progress.turns, turn)
        finish = FinishAttempt(
            terms=self._terms(),
            first_runs=baseline.first_runs,
            changed_files=progress.changed_files or baseline.trusts_checks,
            told=turns.objections_before(progress.turns, turn),
            failed_before=failed_before,
            since_last_edit=progress.since_last_edit,
        )
        runner = CheckRunner(
            self.requirements, self.folder, baseline.first_runs, failed_before, self.display, is_unwanted
        )
        return Trial(self.runtime, project, runner, turn, finish)

    def _open(self) -> tuple[Project, Baseline]:
        goal = self._goal()
        if self._opened is None or self._opened[0].goal_id != goal.id:
            baseline = self._baseline()
            # It is stored before the guard's record, since a record without one is taken for that of goalkit 0.1.
            BASELINE.write(self.runtime, baseline)
            is_same_place = self.folder == Path(baseline.folder)
            root = Path(baseline.root) if is_same_place else repository_root(self.folder) or self.folder
            project = Project(self.runtime, goal.id, self.requirements, root, self.folder, self._store_file)
            for warning in project.guard.warnings:
                self.display.warning(warning)
            BASELINE.write(self.runtime, baseline := self._with_first_runs(project, baseline))
            self._opened = project, baseline
        return self._opened

    def _baseline(self) -> Baseline:
        """The goal's baseline, on the terms of this run."""
        requirements, kept = self.requirements, self.kept_baseline()
        return evolve(
            kept,
            guard_mode=guard_mode_for(requirements.guard_mode, kept.guard_mode),
            goal_file=str(requirements.file.path) if requirements.file else kept.goal_file,
            trusts_checks=keeps_trust(kept.trusts_checks, kept.agreed, requirements.to_agree_on()),
        )

    def _with_first_runs(self, project: Project, baseline: Baseline) -> Baseline:
        """Run the checks that have not run yet: all of a new goal's, or those that the user has added."""

        def is_unwanted() -> bool:
            goal = self.runtime.goal
            return goal is None or goal.id != project.goal_id or goal.status is not Status.ACTIVE

        runs: Round = ()
        if new := [check for check in self.requirements.all_checks if check.id not in baseline.first_runs]:
            runner = CheckRunner(self.requirements, self.folder, {}, {}, self.display, is_unwanted)
            with project.with_tests_as_agreed():
                runs = runner.run_round(new, FIRST_RUN)
            if project.guard.start != project.start:
                runs = [unskipped(run, baseline.earlier_runs.get(run.check_id)) for run in runs]
            project.after_checks()
        if new and is_unwanted():
            raise StaleTurnError("The goal was stopped while its checks ran for the first time.")
        for run in runs:
            if run.could_not_start:
                advice = "Fix the command. If the agent is to make its program, begin with a test that it exists."
                raise GoalkitError(f"A check cannot start. {advice}\n{report(run)}")
        if not (progress := self._progress()).turns:
            PROGRESS.write(self.runtime, evolve(progress, turns=[turns.record_of(0, project.start, "", runs)]))
        first_runs = {**baseline.first_runs, **{run.check_id: run for run in runs}}
        return evolve(baseline, first_runs=first_runs, earlier_runs={}, agreed=self.requirements.to_agree_on())

    def _terms(self) -> Terms:
        baseline = self._open()[1]
        terms = self.requirements.terms(baseline.guard_mode)
        return evolve(terms, trusts_checks=terms.trusts_checks or baseline.trusts_checks)

    def _progress(self) -> Progress:
        return PROGRESS.read(self.runtime) or Progress()

    def _goal(self) -> Goal:
        if (goal := self.runtime.goal) is None:
            raise ConflictError("The goal was cleared.")
        return goal


def _quoted(text: str) -> str:
    """In a prompt, all that a check or an agent wrote is a JSON string."""
    return json.dumps(text, ensure_ascii=False)
