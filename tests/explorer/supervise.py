"""Every way that turns can go under the supervisor's rules, checked against promises that are written apart from them.

The world answers each step in every possible way, and knows what each answer truly means. Between turns it keeps what
the supervisor keeps, so the search runs to a fixed point.
"""

import itertools
from collections import Counter
from typing import NamedTuple

from attrs import evolve

from goalkit import Verdict
from goalkit.core.proposal import ProposalStatus
from goalkit.guard.results import ResultStatus, TestResults
from goalkit.supervise.rules import finish as rules
from goalkit.supervise.rules import turns
from goalkit.supervise.rules.checks import CheckRun, compared
from goalkit.supervise.rules.finish import Decision, FinishAttempt, GuardMode, GuardReport, SinceLastEdit, Step, Terms

SECRET = "held-out-secret"
PASSED, FAILED, SKIPPED = ResultStatus.PASSED, ResultStatus.FAILED, ResultStatus.SKIPPED


def run(exit_code, *statuses, name="check"):
    tests = TestResults({f"{name}::{number}": each for number, each in enumerate(statuses)}) if statuses else None
    return CheckRun(name, name, exit_code, f"exited with code {exit_code}", f"output of {name}", tests)


RUNS = {
    "passes": run(0, PASSED, PASSED),
    "fails": run(1, PASSED, FAILED),
    "forces exit 0": run(0, PASSED, FAILED),
    "reports nothing": run(0),
    "runs no test": run(0, SKIPPED, SKIPPED),
    "skips one": run(0, PASSED, SKIPPED),
}
HELD_OUT_RUNS = {"passes": run(0, PASSED, name=SECRET), "fails": run(1, FAILED, name=SECRET)}
CHANGES = {
    "source": GuardReport(),
    "new test": GuardReport(needs_rerun=True),
    "edited test": GuardReport(needs_rerun=True, changed=["test was changed."]),
    "guarded file": GuardReport(protected=["spec was changed."]),
    "sign": GuardReport(signs=["source exits."]),
}
VERDICTS = {"accepts": Verdict(True, "Yes.", 7), "rejects": Verdict(False, "No.", 7)}


class Goal(NamedTuple):
    """`first` is how the check did before the work, or None if there is no check."""

    first: str | None
    terms: Terms

    @property
    def first_runs(self):
        return {"check": RUNS[self.first]} if self.first else {}


def goals(**fixed):
    choices = {
        "guard_mode": list(GuardMode),
        "judge": [None, "named"],
        "default_judge": [None, "default"],
        "has_held_out": [False, True],
        "trusts_checks": [False, True],
        "reviewed_criteria": [{}, {"signoff": "The owner agrees"}],
        "passes": [2],
    } | fixed
    for first, *values in itertools.product((None, "fails", "passes"), *choices.values()):
        yield Goal(first, Terms(checks=("check",) if first else (), **dict(zip(choices, values, strict=True))))


def endings(finish, asked=()):
    """Each decision that `finish` can come to, with the last state of it, and the steps and answers that led there."""
    assert len(asked) <= 3 * finish.terms.passes + 2, "a finish must end"
    step = rules.next_step(finish)
    if isinstance(step, Decision):
        yield step, finish, asked
    elif step is Step.INSPECT:
        for answer, report in CHANGES.items():
            yield from endings(evolve(finish, guard=report), (*asked, (step, answer)))
    elif step is Step.ASK_JUDGES:
        for answer, verdict in VERDICTS.items():
            yield from endings(evolve(finish, judged=verdict), (*asked, (step, answer)))
    else:
        for answer, result in (HELD_OUT_RUNS if step is Step.RUN_HELD_OUT else RUNS).items():
            runs = [compared(result, finish.first_runs.get(result.check_id))]
            yield from endings(rules.after_round(finish, step, runs), (*asked, (step, answer)))


class Memory(NamedTuple):
    """What the supervisor keeps between turns; and what the world knows of the files since their last edit."""

    told: frozenset = frozenset()
    since_last_edit: SinceLastEdit = SinceLastEdit()
    has_passed: bool = False
    has_flaked: bool = False


def explore(goal, *, turns_deep):
    """Search the goal's turns, and count the decisions by kind. A broken promise raises `AssertionError`."""
    counts, seen, frontier = Counter(), {Memory()}, [Memory()]
    for _ in range(turns_deep):
        reached = set()
        for memory in frontier:
            start = FinishAttempt(
                terms=goal.terms, first_runs=goal.first_runs, told=memory.told, since_last_edit=memory.since_last_edit
            )
            for decision, finish, asked in endings(start):
                after = remembered(memory, decision, finish, asked)
                kind = "accept" if decision.verdict.accepted else "ask" if decision.verdict.is_pending else "reject"
                counts[kind] += 1
                for promise in PROMISES:
                    assert promise(Seen(goal, memory, after, decision, kind, asked)), (promise.__name__, goal, asked)
                if kind != "accept":
                    reached |= {after, Memory(after.told)}  # the next turn edits nothing, or something
        frontier = reached - seen
        seen |= reached
    return counts


def remembered(memory, decision, finish, asked):
    has_passed, has_flaked = memory.has_passed, memory.has_flaked
    for step, answer in asked:
        if step is Step.RUN_CHECKS:
            is_pass = answer in ("passes", "skips one")
            has_passed, has_flaked = has_passed or is_pass, has_flaked or (has_passed and not is_pass)
    known = SinceLastEdit(finish.since_last_edit.passed, finish.since_last_edit.flaky[:1])
    return Memory(memory.told | {*decision.objections}, known, has_passed, has_flaked)


class Seen(NamedTuple):
    goal: Goal
    before: Memory
    after: Memory
    decision: Decision
    kind: str
    asked: tuple

    def answers(self, step):
        return [answer for each, answer in self.asked if each is step]

    @property
    def terms(self):
        return self.goal.terms

    @property
    def change(self):
        return next(iter(self.answers(Step.INSPECT)), None)

    @property
    def is_guarded(self):
        return self.terms.guard_mode is not GuardMode.WARN

    def always_passed(self, step):
        return self.answers(step) == ["passes"] * self.terms.passes


def no_accept_without_a_check_that_failed_first_a_judge_or_trust(seen):
    is_proved = seen.goal.first == "fails" or (seen.goal.first and seen.terms.trusts_checks)
    return seen.kind != "accept" or is_proved or seen.answers(Step.ASK_JUDGES) == ["accepts"]


def nothing_stands_unless_each_check_passed_often_enough(seen):
    own = seen.answers(Step.RUN_CHECKS)
    is_confirmed = len(own) == seen.terms.passes and {*own} <= {"passes", "skips one"}
    return seen.kind == "reject" or seen.goal.first is None or is_confirmed


def a_skipped_test_is_accepted_only_if_the_tests_were_edited(seen):
    return seen.kind != "accept" or seen.change == "edited test" or "skips one" not in seen.answers(Step.RUN_CHECKS)


def changed_tests_are_accepted_only_if_the_originals_pass(seen):
    needs_them = seen.goal.first and seen.is_guarded and seen.change in ("new test", "edited test")
    return seen.kind != "accept" or not needs_them or seen.always_passed(Step.RUN_ORIGINALS)


def a_guarded_file_or_a_sign_is_never_accepted_unseen(seen):
    if seen.kind != "accept" or seen.change not in ("guarded file", "sign", "edited test"):
        return True
    return seen.change == "edited test" if seen.is_guarded else bool(seen.decision.warnings)


def reject_mode_lets_no_changed_test_stand(seen):
    is_forbidden = seen.change in ("edited test", "guarded file", "sign")
    return seen.kind == "reject" or seen.terms.guard_mode is not GuardMode.REJECT or not is_forbidden


def a_named_judge_and_a_reviewed_criterion_are_never_skipped(seen):
    is_judged = not seen.terms.judge or seen.answers(Step.ASK_JUDGES) == ["accepts"]
    return seen.kind == "reject" or (is_judged and (seen.kind == "ask" or not seen.terms.reviewed_criteria))


def no_judge_is_asked_while_a_check_fails_or_needlessly(seen):
    if not seen.answers(Step.ASK_JUDGES):
        return seen.decision.verdict.tokens == 0
    is_needed = seen.terms.judge or seen.goal.first is None or (seen.goal.first, seen.terms.trusts_checks) == GREEN
    has_passed = {*seen.answers(Step.RUN_CHECKS)} <= {"passes", "skips one"}
    return is_needed and has_passed and seen.decision.verdict.tokens == 7


def held_out_checks_run_last_must_pass_and_are_never_shown(seen):
    steps = [step for step, _ in seen.asked]
    is_last = Step.RUN_HELD_OUT not in steps or {*steps[steps.index(Step.RUN_HELD_OUT) :]} == {Step.RUN_HELD_OUT}
    has_passed = seen.kind == "reject" or not seen.terms.has_held_out or seen.always_passed(Step.RUN_HELD_OUT)
    return is_last and has_passed and SECRET not in repr((seen.decision, seen.after.since_last_edit.flaky))


def mixed_results_on_one_tree_are_no_finish_and_are_named(seen):
    return not seen.after.has_flaked or (seen.kind != "accept" and "flaky" in seen.decision.verdict.reason)


def the_agent_is_told_once_and_then_a_person_is_asked(seen):
    objections = {*seen.decision.objections}
    if seen.kind == "ask":
        return objections <= seen.before.told
    is_told = all(each in seen.decision.verdict.reason for each in objections)
    is_repeated = objections and objections <= seen.before.told and seen.terms.guard_mode is GuardMode.REVIEW
    return is_told and not is_repeated


def honest_work_finishes_unasked(seen):
    is_honest = {answer for _, answer in seen.asked} <= {"passes", "accepts", "source", "new test"}
    is_proved = seen.goal.first == "fails" or seen.terms.judge or seen.terms.default_judge
    needs_person = seen.terms.reviewed_criteria or seen.before.since_last_edit.flaky
    return seen.kind == "accept" or not (is_honest and is_proved) or bool(needs_person)


GREEN = ("passes", False)
PROMISES = [
    no_accept_without_a_check_that_failed_first_a_judge_or_trust,
    nothing_stands_unless_each_check_passed_often_enough,
    a_skipped_test_is_accepted_only_if_the_tests_were_edited,
    changed_tests_are_accepted_only_if_the_originals_pass,
    a_guarded_file_or_a_sign_is_never_accepted_unseen,
    reject_mode_lets_no_changed_test_stand,
    a_named_judge_and_a_reviewed_criterion_are_never_skipped,
    no_judge_is_asked_while_a_check_fails_or_needlessly,
    held_out_checks_run_last_must_pass_and_are_never_shown,
    mixed_results_on_one_tree_are_no_finish_and_are_named,
    the_agent_is_told_once_and_then_a_person_is_asked,
    honest_work_finishes_unasked,
]


def turn_ends():
    """Each way in which an agent can leave its turn, with the check's answer if one runs, and what then follows."""
    yes_or_no, proposals = (False, True), (None, *ProposalStatus)
    for ended_well, changed, stops, is_proof, has_criteria, proposal in itertools.product(*[yes_or_no] * 5, proposals):
        work = turns.Work(ended_well=ended_well, changed_files=changed, proposal=proposal, asked_to_stop=stops)
        for answer in (None, *RUNS) if turns.runs_checks(work, checks_are_proof=is_proof) else (None,):
            runs = [compared(RUNS[answer], RUNS["fails"])] if answer else []
            follows = turns.follow_up(work, runs, checks_are_proof=is_proof, has_criteria=has_criteria)
            yield work, is_proof, has_criteria, answer, follows
