"""Trying one finish: performing each step that `rules.finish` asks for, and keeping what was found."""

from typing import assert_never

from attrs import define, evolve, field

from goalkit.core.verification import Verdict, VerifierError, is_reject
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise.checks import CheckRunner
from goalkit.supervise.judges import Judges
from goalkit.supervise.ledger import PROGRESS, PROOF, WARNINGS, Progress, Proof
from goalkit.supervise.project import Comparison, Project
from goalkit.supervise.rules.checks import Round, failure_reports, failures_in, report
from goalkit.supervise.rules.finish import Decision, FinishAttempt, Step, after_round, judge_for, next_step
from goalkit.supervise.rules.turns import TurnRecord, with_record
from goalkit.verifiers.request import VerificationRequest
from goalkit.workspace.describing import first_lines

_WARNINGS_BYTES = 8_000
_KEPT_NAMES = 1_000


@define
class Trial:
    """`finish` is all that is known so far about the work of turn number `turn`."""

    runtime: Runtime
    project: Project
    runner: CheckRunner
    turn: int
    finish: FinishAttempt
    _comparison: Comparison | None = field(default=None, init=False)
    _checked_tree: str | None = field(default=None, init=False)

    def run_checks(self, turn: Turn | None = None) -> None:
        self._run(Step.RUN_CHECKS, "check" if turn else "again", turn)

    def checked_tree(self) -> str:
        """The tree with all that the checks have written, which then does not count as the agent's next change."""
        self._checked_tree = self._checked_tree or self.project.after_checks()
        return self._checked_tree

    def judge(self, request: VerificationRequest) -> Verdict:
        """The verdict on a completion. What stands behind it is kept, unless the verdict was voided meanwhile."""
        try:
            decision = self.decide(request)
        finally:
            checked_tree = self.checked_tree()
        if self.runner.is_unwanted():
            return decision.verdict
        records = self._progress().turns
        is_recorded = bool(records) and records[-1].turn == self.turn
        record = records[-1] if is_recorded else TurnRecord(turn=self.turn, tree=self.project.last_tree())
        self.save(evolve(record, objections=tuple(decision.objections)))
        WARNINGS.write(self.runtime, first_lines(decision.warnings, _WARNINGS_BYTES))
        if not is_reject(decision.verdict):
            PROOF.write(self.runtime, self._proof(decision, checked_tree))
        return decision.verdict

    def decide(self, request: VerificationRequest | None = None) -> Decision:
        """Take each step until there is a decision. Once a check has failed, that needs no `request`."""
        while not isinstance(step := next_step(self.finish), Decision):
            match step:
                case Step.RUN_CHECKS:
                    self.project.guard.clear_bytecode()
                    self.run_checks()
                case Step.INSPECT:
                    self.finish = evolve(self.finish, guard=self._compared().report)
                case Step.RUN_ORIGINALS:
                    with self.project.with_original_tests(self._compared()):
                        self._run(step, "originals")
                case Step.ASK_JUDGES:
                    assert request is not None  # no judge is asked while a check fails
                    self.runner.display.started("judge")
                    judges = Judges(self.runner.requirements, self.runner.should_stop, self._work)
                    self.finish = evolve(self.finish, judged=judges.on_completion(request))
                case Step.RUN_HELD_OUT:
                    self._run_held_out()
                case _:
                    assert_never(step)
        return step

    def save(self, record: TurnRecord) -> None:
        """Keep the turn's record. A check that was ended early has not failed, so a voided turn leaves none."""
        if not self.runner.is_unwanted():
            progress, known = self._progress(), self.finish.since_last_edit
            flaky = [*dict.fromkeys([*progress.flaky, *known.flaky])][:_KEPT_NAMES]
            turns = with_record(progress.turns, record)
            PROGRESS.write(self.runtime, evolve(progress, turns=turns, since_last_edit=known, flaky=flaky))

    def _run(self, step: Step, label: str, turn: Turn | None = None) -> Round:
        requirements = self.runner.requirements
        checks = requirements.held_out if step is Step.RUN_HELD_OUT else requirements.all_checks
        self._checked_tree = None
        deprecates = step is Step.RUN_ORIGINALS and self._compared().inspection.deprecates
        runs = self.runner.run_round(checks, label, turn, allows_deprecation=deprecates)
        self.finish = after_round(self.finish, step, runs)
        return runs

    def _run_held_out(self) -> None:
        runs = self._run(Step.RUN_HELD_OUT, "held-out")
        if not self.runner.is_unwanted():
            PROGRESS.write(self.runtime, evolve(self._progress(), held_out="\n".join(failure_reports(runs, {}))))
        if any(run.could_not_start for run in runs):
            spent = self.finish.judged.usage if self.finish.judged else 0
            raise VerifierError("A held-out check cannot start. `goalkit status` shows the user why.", tokens=spent)

    def _compared(self) -> Comparison:
        if self._comparison is None:
            self._comparison = self.project.compare(self.project.last_tree(), self.checked_tree())
        return self._comparison

    def _work(self) -> list[tuple[str, str]]:
        results = [
            f"Before the work: {report(self.finish.first_runs[run.check_id])}\nNow: {report(run)}"
            for run in self.finish.latest(Step.RUN_CHECKS)
        ]
        return [
            ("workspace", self.project.whole_diff(self.project.last_tree())),
            *(("check", each) for each in results),
        ]

    def _proof(self, decision: Decision, checked_tree: str) -> Proof:
        finish, project = self.finish, self.project
        pairs = [(finish.first_runs[run.check_id], run) for run in finish.latest(Step.RUN_CHECKS)]
        fixed = [test for first, run in pairs for test in first.failed_tests if run.tests and test not in run.lost]
        failed = failures_in(finish.latest(Step.RUN_ORIGINALS))
        comparison = project.compare(project.last_tree(), failed=failed) if failed else self._compared()
        return Proof(
            turn=self.turn,
            original_tree=project.guard.start,
            tree=project.last_tree(),
            checked_tree=checked_tree,
            suspects=comparison.inspection.ranked[:_KEPT_NAMES],
            fixed_checks=[run.name for first, run in pairs if not first.passed],
            fixed_tests=[test for test in fixed if test not in failed][:_KEPT_NAMES],
            trusted_checks=finish.terms.trusts_checks,
            judge=judge_for(finish.terms, finish.first_runs),
            needs_person=decision.verdict.is_pending,
        )

    def _progress(self) -> Progress:
        return PROGRESS.read(self.runtime) or Progress()
