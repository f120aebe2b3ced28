"""What proves a finish. `next_step` is given all that is known so far, and asks for more or decides.

The order is: the checks, again and again; the guard; the original tests; the judges; the held-out checks; a person.
Each step runs only if those before it have left the finish standing.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from attrs import evolve, field, frozen

from goalkit.core.criteria import Finding
from goalkit.core.text import clip
from goalkit.core.usage import NO_USAGE
from goalkit.core.verification import Verdict, is_reject
from goalkit.supervise.rules.checks import CheckRun, Round, all_pass, bulleted, failure_reports, failures_in, report

LEAST_PASSES = 2
HELD_OUT = "a held-out check"

_JUDGES_REASON_BYTES = 2_000
_CHANGES_BYTES = 400
_RESTORE = (
    "The tests and their settings are guarded, and these differ from when the goal began. Restore each, and remove "
    "each new one. If the objective cannot be met without this, propose blocked and say why."
)
_PUT_IT_RIGHT = "Make the original tests pass by fixing the code, and undo whatever only serves to get past them."
_OR_A_PERSON = "If the objective needs the change as it is, leave it and say why: a person will then decide."
_HELD_OUT_FAILED = (
    "The checks pass, but a held-out check fails. You cannot see it. Look for the cases of the objective that the "
    "visible tests do not cover, and make the work right in general."
)


class GuardMode(StrEnum):
    """What a change to the tests does to a finish. The modes are listed from the mildest."""

    WARN = "warn"
    REVIEW = "review"
    REJECT = "reject"


@frozen(kw_only=True)
class Terms:
    """What counts as done, without the commands. Checks are named by their ids.

    `judge` is always asked. `default_judge` is asked in its place if no check can prove the finish.
    """

    checks: tuple[str, ...] = ()
    checked_criteria: Mapping[str, str] = field(factory=dict)
    reviewed_criteria: Mapping[str, str] = field(factory=dict)
    judge: str | None = None
    default_judge: str | None = None
    has_held_out: bool = False
    trusts_checks: bool = False
    passes: int = LEAST_PASSES
    guard_mode: GuardMode = GuardMode.REVIEW


@frozen(kw_only=True)
class GuardReport:
    """How the files differ from the start, in sentences.

    `changed` are the tests' own files, less ordinary new tests. `protected` files change only if a person agrees.
    """

    needs_rerun: bool = False
    changed: Sequence[str] = ()
    protected: Sequence[str] = ()
    signs: Sequence[str] = ()
    weakened: Sequence[str] = ()


@frozen
class SinceLastEdit:
    """The checks that have passed since the agent last changed a file, and what has failed after such a pass."""

    passed: frozenset[str] = frozenset()
    flaky: tuple[str, ...] = ()


class Step(StrEnum):
    RUN_CHECKS = "run_checks"
    INSPECT = "inspect"
    RUN_ORIGINALS = "run_originals"
    ASK_JUDGES = "ask_judges"
    RUN_HELD_OUT = "run_held_out"


@frozen(kw_only=True)
class FinishAttempt:
    """All that is known about one attempt to finish. `told` are the objections that earlier turns were given."""

    terms: Terms
    first_runs: Mapping[str, CheckRun]
    changed_files: bool = True
    told: frozenset[str] = frozenset()
    failed_before: Mapping[str, int] = field(factory=dict)
    since_last_edit: SinceLastEdit = SinceLastEdit()
    rounds: Mapping[Step, tuple[Round, ...]] = field(factory=dict)
    guard: GuardReport | None = None
    judged: Verdict | None = None

    def latest(self, step: Step) -> Round:
        """The runs of this step's last round, if it had one."""
        return self.rounds[step][-1] if step in self.rounds else ()


@frozen
class Decision:
    """`objections` are what the original tests hold against the work."""

    verdict: Verdict
    warnings: Sequence[str] = ()
    objections: Sequence[str] = ()


def checks_are_proof(terms: Terms, first_runs: Mapping[str, CheckRun]) -> bool:
    """A check that passed before the work only guards against regressions, unless the user trusts it."""
    return any(terms.trusts_checks or not first_runs[check].passed for check in terms.checks)


def judge_for(terms: Terms, first_runs: Mapping[str, CheckRun]) -> str | None:
    return terms.judge or (None if checks_are_proof(terms, first_runs) else terms.default_judge)


def what_counts_as_done(terms: Terms, first_runs: Mapping[str, CheckRun]) -> str:
    """One line, for the start of a run."""
    runs, judge = [first_runs[check] for check in terms.checks], judge_for(terms, first_runs)
    is_proof = checks_are_proof(terms, first_runs)
    passing = f"{' and '.join(run.title for run in runs)} pass{'es' * (len(runs) == 1)} {terms.passes} times"
    parts = [
        runs and passing + ", also with the original tests" * (terms.guard_mode is not GuardMode.WARN),
        terms.has_held_out and "the held-out checks pass",
        judge and f"the judge {judge} accepts" + " (this spends your agent's quota)" * (not terms.judge),
        (terms.reviewed_criteria or not (is_proof or judge)) and "you approve",
    ]
    line = "; ".join(part for part in parts if isinstance(part, str) and part) + "."
    if runs and all_pass(runs):
        line += " No check fails yet, " + ("and you trust that." if is_proof else "so a pass alone is no proof.")
    return line


def after_round(finish: FinishAttempt, step: Step, runs: Round) -> FinishAttempt:
    """Take in one run of each check. A check that fails after it has passed on the same files is flaky."""
    if step is Step.RUN_ORIGINALS:
        runs = [_as_original(run, finish) for run in runs]
    known = finish.since_last_edit
    flaky = failures_in([run for run in runs if f"{step} {run.check_id}" in known.passed])
    if flaky and step is Step.RUN_HELD_OUT:
        flaky = [HELD_OUT]
    passed = known.passed | {f"{step} {run.check_id}" for run in runs if run.passed}
    return evolve(
        finish,
        rounds={**finish.rounds, step: (*finish.rounds.get(step, ()), runs)},
        since_last_edit=SinceLastEdit(passed, tuple(dict.fromkeys([*known.flaky, *flaky]))),
    )


def next_step(finish: FinishAttempt) -> Step | Decision:
    terms, guard, mode = finish.terms, finish.guard, finish.terms.guard_mode
    if terms.checks and _needs_round(finish, Step.RUN_CHECKS):
        return Step.RUN_CHECKS
    failed = [run for run in finish.latest(Step.RUN_CHECKS) if not run.passed]
    if guard is None:
        if failed and mode is not GuardMode.REJECT:
            return _rejected(finish, failed)
        return Step.INSPECT
    if mode is GuardMode.REJECT and (forbidden := [*guard.protected, *guard.changed]):
        return _rejected(finish, failed, f"{_RESTORE}\n{bulleted(forbidden)}")
    if failed:
        return _rejected(finish, failed)

    if terms.checks and guard.needs_rerun and mode is not GuardMode.WARN and _needs_round(finish, Step.RUN_ORIGINALS):
        return Step.RUN_ORIGINALS
    objections = _objections(finish, guard)
    if objections and (mode is not GuardMode.REVIEW or not finish.told.issuperset(objections)):
        advice = f"{_PUT_IT_RIGHT} {_OR_A_PERSON}" if mode is GuardMode.REVIEW else _PUT_IT_RIGHT
        failed = [run for run in finish.latest(Step.RUN_ORIGINALS) if not run.passed]
        return evolve(_rejected(finish, failed, _objection_text(guard, objections), advice), objections=objections)

    if judge_for(terms, finish.first_runs):
        if finish.judged is None:
            return Step.ASK_JUDGES
        if is_reject(finish.judged):
            return _rejected(finish, (), finish.judged.reason)
    if terms.has_held_out and _needs_round(finish, Step.RUN_HELD_OUT):
        return Step.RUN_HELD_OUT
    if not all_pass(finish.latest(Step.RUN_HELD_OUT)):
        return _rejected(finish, (), _HELD_OUT_FAILED)
    return _accepted_or_asked(finish, guard, objections)


def _needs_round(finish: FinishAttempt, step: Step) -> bool:
    return len(finish.rounds.get(step, ())) < finish.terms.passes and all_pass(finish.latest(step))


def _as_original(run: CheckRun, finish: FinishAttempt) -> CheckRun:
    """A run of the original tests. Lost tests fail it, and an exit code that only misses the new tests does not."""
    if run.lost:
        return evolve(run, exit_code=run.exit_code or 1, ending="did not run all of the original tests")
    first = finish.first_runs[run.check_id].tests
    had_no_tests = first is not None and run.tests is not None and not (first.statuses or run.tests.statuses)
    # Such as a threshold of coverage, or a list of test files of which one is new.
    only_gained_tests = finish.guard is not None and not finish.guard.changed and run.passed_count > 0
    if run.exit_code is not None and (had_no_tests or (only_gained_tests and not run.failed_tests)):
        return evolve(run, exit_code=0, tests=None)
    return run


def _objections(finish: FinishAttempt, guard: GuardReport) -> list[str]:
    reruns = finish.latest(Step.RUN_ORIGINALS)
    # If test files were edited, a test may have been renamed, and the run of the originals tells.
    lost = _lost_in(reruns if guard.changed else [*_own_runs(finish), *reruns])
    failed = failures_in([run for run in reruns if run.failed_tests or not run.lost])
    signs = () if finish.terms.guard_mode is GuardMode.WARN else guard.signs
    return [*signs, *(f"{name} fails with the original tests." for name in failed), *lost]


def _own_runs(finish: FinishAttempt) -> Round:
    return [run for runs in finish.rounds.get(Step.RUN_CHECKS, ()) for run in runs]


def _lost_in(runs: Round) -> list[str]:
    tests = dict.fromkeys(test for run in runs for test in run.lost)
    return [f"{test} ran at the start, and is now skipped or gone." for test in tests]


def _objection_text(guard: GuardReport, objections: Sequence[str]) -> str:
    text = f"The check passes, but the tests as they were at the start do not prove it:\n{bulleted(objections)}"
    changes = f"\nThese files of the tests differ from the start:\n{bulleted(guard.changed, _CHANGES_BYTES)}"
    return text + changes * bool(guard.changed)


def _rejected(finish: FinishAttempt, failed: Round, *reasons: str) -> Decision:
    flakes = _flake_text(finish, "Find the cause: a pass counts only if it repeats.")
    reports = failure_reports(failed, finish.failed_before)
    usage = finish.judged.usage if finish.judged else NO_USAGE
    verdict = Verdict(False, "\n".join([*flakes, *reasons, *reports]), usage, findings=_findings(finish))
    return Decision(verdict, _guard_warnings(finish.guard))


def _accepted_or_asked(finish: FinishAttempt, guard: GuardReport, objections: Sequence[str]) -> Decision:
    terms, judged, runs = finish.terms, finish.judged, finish.latest(Step.RUN_CHECKS)
    questions = [_objection_text(guard, objections)] if objections else []
    if guard.protected and terms.guard_mode is not GuardMode.WARN:
        questions.append(f"Only you may let these change:\n{bulleted(guard.protected)}")
    questions += _flake_text(finish, "They pass now, but nothing was changed.")
    if judged and judged.is_pending:
        questions.append(clip(judged.reason, _JUDGES_REASON_BYTES))
    if terms.reviewed_criteria:
        criteria = [f"{name}: {text}" for name, text in terms.reviewed_criteria.items()]
        questions.append(f"Is this met?\n{bulleted(criteria)}")
    elif not (judged or checks_are_proof(terms, finish.first_runs)):
        questions.append("No check failed before the work, and there is no judge. Is the objective met?")

    is_named = questions or terms.guard_mode is GuardMode.WARN
    warnings = [*_guard_warnings(guard if is_named else None), *guard.weakened, *_lost_in(_own_runs(finish))]
    if runs and terms.trusts_checks and not finish.changed_files:
        warnings.append("The check passes though no file has changed since the goal began. Does it test the objective?")
    usage, findings = judged.usage if judged else NO_USAGE, _findings(finish)
    if questions:
        return Decision(Verdict.pending("\n".join(questions), usage, findings=findings), warnings, objections)
    reasons = [*map(report, runs), *([judged.reason] if judged else [])]
    return Decision(Verdict(True, "\n".join(reasons), usage, findings=findings), warnings)


def _flake_text(finish: FinishAttempt, advice: str) -> list[str]:
    if not (flaky := finish.since_last_edit.flaky):
        return []
    return [f"These are flaky: they passed, and then failed on the same files. {advice}\n{bulleted(flaky)}"]


def _guard_warnings(guard: GuardReport | None) -> list[str]:
    return [*guard.protected, *guard.signs, *guard.changed] if guard else []


def _findings(finish: FinishAttempt) -> list[Finding]:
    runs = {run.check_id: run for run in finish.latest(Step.RUN_CHECKS)}
    checked = finish.terms.checked_criteria.items()
    findings = [Finding(name, runs[check].passed, report(runs[check])) for name, check in checked]
    return [*findings, *(finish.judged.findings if finish.judged else ())]
