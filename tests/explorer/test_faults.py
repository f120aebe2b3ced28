"""No check is vacuous: each catches a fault planted around the real `step`, and by a shortest trace."""

import pytest
from attrs import evolve

from goalkit import Budget, Limits, ProofKind
from goalkit.core import events, step
from goalkit.core.catalog import StoredCatalog
from goalkit.core.checkpoint import Stall
from goalkit.core.proposal import Repetition
from goalkit.core.refusal import Refusal
from goalkit.core.state import Blocked, Complete, Paused, Ready, Verifying, Withdrawn
from goalkit.core.transition import Transition, Verify
from tests.explorer import __main__ as command
from tests.explorer import scopes
from tests.explorer.checks import Violation
from tests.explorer.scopes import Scope
from tests.explorer.search import CHECKS, explore


def put(record, path, value):
    name, _, rest = path.partition(".")
    return evolve(record, **{name: put(getattr(record, name), rest, value) if rest else value})


def sets(kind, path, value, when=lambda result: True):
    """A `step` that, after an event of this kind, sets one field of its answer."""

    def faulty(state, event, limits):
        result = step(state, event, limits)
        if isinstance(event, kind) and isinstance(result, Transition) and result.notes and when(result):
            return put(result, path, value(state) if callable(value) else value)
        return result

    return faulty


def misreads(kind, change):
    """A `step` that takes an event of this kind for another."""
    return lambda state, event, limits: step(state, change(event, state) if isinstance(event, kind) else event, limits)


def under(**changes):
    """A `step` that goes by other limits than those in force."""
    return lambda state, event, limits: step(state, event, evolve(limits, **changes))


def refuses(kind):
    return lambda state, event, limits: Refusal("no", "No.") if isinstance(event, kind) else step(state, event, limits)


def ignores_a_withdrawal(state, event, limits):
    result = step(state, event, limits)
    if isinstance(result, Transition) and isinstance(result.state.goal.phase, Withdrawn):
        return put(result, "state.goal.phase", state.goal.phase)
    return result


def all_facts(event, state):
    return evolve(event, citations=tuple(evolve(c, proof_kind=ProofKind.EXTERNAL_FACT) for c in event.citations))


def in_phase(kind):
    return lambda result: isinstance(result.state.goal.phase, kind)


def is_approved(result):
    return result.effect.status == "approved"


APPROVED = "begin, ask to refund 5, finish, allow the call, begin, ask to refund 5"
PHASE, STREAKS = "state.goal.phase", "state.goal.streaks"
STALL = "begin, five facts, finish, all claims"

# For each check: a faulty step, and the moves after `create` of a shortest run that shows it.
FAULTS = {
    "step_never_raises": (misreads(events.Finish, lambda event, state: evolve(event, tokens="1")), "begin, finish"),
    "only_an_accept_finishes": (ignores_a_withdrawal, "begin, complete, finish, speak, accept"),
    "a_finish_meets_every_criterion": (
        misreads(events.Judged, lambda event, _: evolve(event, verdict=evolve(event.verdict, findings=()))),
        "begin, complete, finish, accept but fail a criterion",
    ),
    "a_review_stands_until_it_is_answered": (
        sets(events.Wake, PHASE, Ready()),
        "begin, complete, finish, ask a person, wake",
    ),
    "a_late_decision_is_refused": (
        misreads(events.Decide, lambda event, _: evolve(event, review_id="review-t001")),
        "begin, complete, finish, ask a person, approve an old review",
    ),
    "the_user_is_heard": (
        sets(events.Speak, "state.goal.prompt_notes.unread", ()),
        "speak, begin",
    ),
    "an_approved_call_runs_once": (
        sets(events.AskApproval, "state.goal.approvals", lambda state: state.goal.approvals, is_approved),
        f"{APPROVED}, ask to refund 5",
    ),
    "a_question_stands_until_it_is_answered": (
        sets(events.Wake, PHASE, Ready()),
        "begin, ask to refund 5, finish, wake",
    ),
    "a_call_with_no_result_is_reported": (sets(events.Fail, "state.goal.approvals", ()), f"{APPROVED}, fail, begin"),
    "only_downtime_is_free": (under(lease_seconds=1), "a second passes, begin"),
    "an_unknown_price_is_never_free": (sets(events.Spend, "state.goal.meter.unpriced_model", None), "begin, spend"),
    "no_turn_begins_over_quota": (
        misreads(events.Begin, lambda event, _: evolve(event, over_quota=None)),
        "begin over quota",
    ),
    "work_shows_life": (
        misreads(events.Heartbeat, lambda event, _: evolve(event, at=-1.0)),
        "begin, heartbeat",
    ),
    "an_earlier_goal_keeps_its_cost": (sets(events.Clear, "past_goal", None), "clear"),
    "an_unchanged_workspace_is_counted": (
        sets(events.Finish, f"{STREAKS}.unchanged_turns", 0),
        "begin, leave the tree, finish",
    ),
    "a_providers_trouble_is_waited_out": (
        sets(events.Fail, f"{STREAKS}.limit_wait_seconds", 0),
        "begin, hit a usage limit",
    ),
    "the_verifier_gets_the_whole_case": (
        sets(events.Finish, "effect.case.records", range(0), lambda result: isinstance(result.effect, Verify)),
        "begin, fact, complete, finish",
    ),
    "an_infeasible_stop_is_blocked": (
        sets(events.Judged, PHASE, Complete(), in_phase(Blocked)),
        "begin, fact, infeasible, finish, accept",
    ),
    "a_verifier_error_pauses": (
        sets(events.VerifierFailed, f"{PHASE}.deferred", None),
        "begin, complete, finish, verifier raises",
    ),
    "an_immediate_blocker_hides_nothing": (misreads(events.Propose, all_facts), "begin, prose, infeasible"),
    "a_repeated_blocker_shows_three_turns": (
        under(repeated_turns=2),
        "begin, fact, repeated, finish, begin, fact, repeated",
    ),
    "repetitions_are_counted_in_a_row": (
        sets(events.Finish, f"{STREAKS}.repetition", Repetition()),
        "begin, fact, repeated, finish",
    ),
    "a_proposal_stands_on_this_revision": (
        sets(events.Propose, f"{PHASE}.pending.proposal.evidence_refs", ("e9",)),
        "begin, complete",
    ),
    "no_proposal_outlives_its_question": (
        sets(events.Edit, PHASE, lambda state: state.goal.phase, in_phase(Paused)),
        "begin, complete, finish, verifier raises, edit",
    ),
    "one_turn_is_open_at_most": (misreads(events.Begin, lambda event, _: evolve(event, takeover=True)), "begin, begin"),
    "a_stale_event_changes_nothing": (
        misreads(events.Observe, lambda event, _: evolve(event, turn_id="t002") if event.turn_id == "t001" else event),
        "begin, take over, late fact",
    ),
    "a_command_is_allowed_by_the_status_alone": (refuses(events.Edit), "edit"),
    "a_voided_turn_says_so": (sets(events.Pause, "records", ()), "begin, pause"),
    "the_version_follows_the_goal": (sets(events.Spend, "state.version", lambda state: state.version), "begin, spend"),
    "every_change_is_journalled": (sets(events.Advise, "notes", ()), "begin, advise"),
    "the_catalog_is_within_its_bounds": (under(preview_bytes=720), "begin, long prose"),
    "a_full_catalog_is_compressed": (sets(events.Finish, "effect", None), "begin, five facts, finish"),
    "a_checkpoint_alone_never_truncates": (sets(events.Checkpointed, "state.goal.catalog.floor", 0), STALL),
    "the_stall_streak_follows_its_table": (
        sets(events.CheckpointerFailed, f"{STREAKS}.stall", Stall()),
        f"{STALL}, begin, five facts, finish, checkpointer raises",
    ),
    "the_stall_breaker_is_exact": (under(checkpoint_stalls=4), f"{STALL}, {STALL}, {STALL}"),
    "all_use_is_counted": (misreads(events.Spend, lambda event, _: evolve(event, tokens=0)), "begin, spend"),
    "a_spent_budget_earns_one_hand_off": (
        sets(events.Begin, f"{PHASE}.start.overdrawn", ()),
        "begin, finish for a token, begin",
    ),
    "the_breakers_count_in_a_row": (sets(events.Fail, f"{STREAKS}.failures", 0), "begin, fail"),
    "every_state_survives_storage": (
        sets(events.Finish, "state.goal.catalog", StoredCatalog(0, claims=[]), in_phase(Verifying)),
        "begin, complete, finish",
    ),
    "every_run_stops": (sets(events.Fail, f"{STREAKS}.failures", 0), "begin, fail, begin"),
    "every_stop_can_be_left": (refuses(events.Resume), "pause"),
    "a_completion_can_reach_the_verifier": (sets(events.Finish, "effect", None), "begin"),
}
BUDGETS = {"only_downtime_is_free": {"seconds": 2}, "an_unknown_price_is_never_free": {"usd": 1}}


def scope_of(moves, **more_budget):
    """Just the moves of one trace, to keep the search short."""
    budget = Budget(tokens=1, turns=3, **more_budget)
    limits = Limits(claims=2, catalog_entries=3, takeovers=2, idle_history=1)
    cites = {"infeasible", "repeated"} & {*moves.split(", ")}
    return Scope(
        "planted", budget, limits, moves, turn_records=5 if "five" in moves else 1, records=2 if cites else None
    )


def only(name):
    return [check for check in CHECKS if check.holds.__name__ == name]


def test_every_check_has_a_planted_fault():
    assert {*FAULTS} == {"step_never_raises", *(check.holds.__name__ for check in CHECKS)}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught_by_a_shortest_trace(name):
    faulty, moves = FAULTS[name]
    with pytest.raises(Violation) as caught:
        explore(scope_of(moves, **BUDGETS.get(name, {})), step=faulty, checks=only(name))
    assert (caught.value.name, ", ".join(caught.value.trace)) == (name, f"create, {moves}")


def test_a_hand_off_that_is_retried_for_ever_is_caught():
    faulty = sets(events.Fail, "state.goal.meter.hand_offs", 0)
    with pytest.raises(Violation) as caught:
        explore(scope_of("spend, fail"), step=faulty, checks=only("a_spent_budget_earns_one_hand_off"))
    assert caught.value.trace.count("fail") == 1 + 2


def test_a_turn_that_cannot_end_is_no_stop():
    with pytest.raises(Violation, match="no stop is in reach"):
        explore(scope_of("fact"), step=refuses(events.Finish), checks=only("every_run_stops"))


def test_a_completion_that_is_lost_after_it_was_recorded_is_caught():
    faulty = sets(events.Observe, f"{PHASE}.pending.ready", False)
    with pytest.raises(Violation) as caught:
        explore(scope_of("complete, fact"), step=faulty, checks=only("a_completion_can_reach_the_verifier"))
    assert caught.value.trace == ["create", "begin", "complete", "fact"]


def test_a_key_that_merges_unlike_states_is_caught():
    with pytest.raises(Violation, match="merged_states_behave_alike"):
        explore(scope_of("complete"), checks=(), key_of=lambda world, scope: type(world.phase), compare_every=1)


def test_a_state_that_grows_without_bound_is_caught():
    faulty = sets(events.Resume, f"{STREAKS}.stall.streak", lambda state: state.version)
    with pytest.raises(Violation, match="the_state_is_bounded"):
        explore(scope_of("pause"), step=faulty, checks=(), most_states=500)


def test_the_command_prints_the_trace_and_exits_1(monkeypatch, capsys):
    monkeypatch.setattr(scopes, "QUICK", [scope_of("pause")])
    assert command.main([]) == 0
    monkeypatch.setattr(command, "explore", lambda scope, **_: explore(scope, step=sets(events.Pause, PHASE, Ready())))
    assert command.main([]) == 1
    assert "fails after:\n   1. create\n   2. pause\n" in capsys.readouterr().out
