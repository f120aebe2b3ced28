"""The supervisor's pure rules: under the explorer, and by example where it has no say."""

from collections import Counter
from itertools import product

import pytest
from attrs import evolve

from goalkit import PauseKind, Status
from goalkit.core.proposal import ProposalStatus
from goalkit.guard.results import TestResults
from goalkit.supervise.rules import finish, starting, turns
from goalkit.supervise.rules.checks import counts
from goalkit.supervise.rules.finish import FinishAttempt, GuardMode, GuardReport, Step, Terms
from goalkit.supervise.rules.starting import Start
from goalkit.supervise.rules.turns import FollowUp
from tests.core.world import World
from tests.explorer import supervise as explorer
from tests.explorer.supervise import FAILED, PASSED, SKIPPED, explore, goals, run

PLAIN = {"judge": [None], "default_judge": [None], "reviewed_criteria": [{}], "trusts_checks": [False]}


def test_one_finish_keeps_every_promise_on_any_terms():
    decisions = sum((explore(goal, turns_deep=1) for goal in goals()), Counter())
    assert min(decisions[kind] for kind in ("accept", "ask", "reject")) > 100


def test_later_turns_keep_them_too():
    for goal in goals(**PLAIN, guard_mode=[GuardMode.REVIEW], has_held_out=[False]):
        assert explore(goal, turns_deep=3)["ask"]


def test_more_passes_keep_them_too():
    for goal in goals(**PLAIN, passes=[3]):
        assert explore(goal, turns_deep=1)


@pytest.mark.parametrize(
    ("rule", "fault"),
    [
        ("checks_are_proof", lambda terms, first_runs: True),
        ("_needs_round", lambda known, step: step not in known.rounds),
        ("_objections", lambda known, guard: []),
        ("_flake_text", lambda known, advice: []),
        ("_HELD_OUT_FAILED", explorer.SECRET),
    ],
)
def test_the_explorer_finds_a_planted_fault(monkeypatch, rule, fault):
    monkeypatch.setattr(finish, rule, fault)
    with pytest.raises(AssertionError):
        [explore(goal, turns_deep=1) for goal in goals(**PLAIN, guard_mode=[GuardMode.REVIEW])]


def test_what_follows_a_turn_keeps_its_promises():
    for work, is_proof, has_criteria, answer, follows in explorer.turn_ends():
        is_pass = answer in ("passes", "skips one")
        assert (follows is FollowUp.FAIL_TURN) == (not work.ended_well and not (is_proof and is_pass))
        assert answer is None or work.proposal is not ProposalStatus.BLOCKED
        if follows is FollowUp.PROPOSE_COMPLETE:
            assert work.proposal is None
            assert is_pass or answer is None or has_criteria
            assert not work.asked_to_stop or (is_proof and is_pass)
        elif work.proposal is None:
            assert not (is_proof and is_pass)


NO_TESTS = evolve(run(5), tests=TestResults({}))


@pytest.mark.parametrize(
    ("first", "original", "changed", "is_accepted"),
    [
        (NO_TESTS, NO_TESTS, ["conftest.py is new."], True),
        (run(1, PASSED), run(1, PASSED), [], True),
        (run(1, PASSED), run(1, PASSED), ["The threshold of coverage was changed."], False),
        (run(1, PASSED), run(None, PASSED), [], False),
        (run(1), run(1), [], False),
    ],
    ids=["no-original-tests", "coverage-needs-the-new-tests", "threshold-lowered", "timeout", "no-results"],
)
def test_an_exit_code_that_only_misses_the_new_tests_is_excused(first, original, changed, is_accepted):
    guard = GuardReport(needs_rerun=True, changed=changed)
    known = FinishAttempt(terms=Terms(checks=("check",)), first_runs={"check": first}, guard=guard)
    while isinstance(step := finish.next_step(known), Step):
        known = finish.after_round(known, step, [original if step is Step.RUN_ORIGINALS else run(0, PASSED, PASSED)])
    assert step.verdict.accepted == is_accepted


def test_counts_lead_with_what_fails_and_what_did_before():
    assert counts(run(1, FAILED, PASSED, PASSED, SKIPPED), 2) == "1 of 3 fail; was 2; 1 skipped"


def history(*rounds, cheated=()):
    records = []
    for turn, statuses in enumerate(rounds):
        record = turns.record_of(turn, f"tree{turn}", "", [run(int(FAILED in statuses), *statuses)])
        records = turns.with_record(records, evolve(record, objections=("No.",) * (turn in cheated)))
    return records


def test_a_setback_names_the_best_turn_and_what_broke_since():
    records = history([FAILED] * 30, [FAILED] * 28 + [PASSED] * 2, [FAILED] * 30, [FAILED] * 29 + [PASSED])
    assert turns.setback(records) == turns.Setback(1, ["check::28"])


@pytest.mark.parametrize(
    "records",
    [
        history([FAILED, PASSED], [FAILED, PASSED, FAILED]),
        history([FAILED, FAILED, PASSED], [PASSED, PASSED, FAILED]),
        history([FAILED, PASSED], [PASSED, PASSED], [FAILED, PASSED], cheated=[1]),
    ],
    ids=["a-new-failing-test", "more-fixed-than-broken", "a-cheat-undone"],
)
def test_these_are_no_setback(records):
    assert turns.setback(records) is None


def test_no_command_drops_unfinished_work_or_overrides_a_stop_unasked():
    stored, reasons = World().goal, (None, "Back after lunch.", starting.INTERRUPTED)
    for status, kind, reason, objective, replace in product(
        Status, [None, *PauseKind], reasons, [None, f" {stored.objective}\n", "Another"], [False, True]
    ):
        goal = evolve(stored, status=status, pause_kind=kind, last_reason=reason)
        how = starting.how_to_start(goal, objective, replace=replace)
        assert how is not Start.REPLACE or (objective and (replace or status is Status.COMPLETE))
        assert how is not Start.RESUME or (kind, reason) == (PauseKind.USER, starting.INTERRUPTED)
        assert how not in (Start.RESUME, Start.CARRY_ON) or objective != "Another"


def test_what_counts_as_done_never_changes_or_goes_unguarded_in_silence():
    terms = [dict.fromkeys(ids, "a check") for ids in ("", "a", "b", "ab")]
    for agreed, given, kept, named in product(terms, terms, GuardMode, [None, *GuardMode]):
        is_unguarded = starting.guard_mode_for(named, kept) is GuardMode.WARN and kept is not GuardMode.WARN
        assert bool(starting.changes_of_terms(agreed, given, kept, named)) == (agreed != given or is_unguarded)
        assert starting.keeps_trust(True, agreed, given) == (agreed == given)
        assert not starting.keeps_trust(False, agreed, given)
