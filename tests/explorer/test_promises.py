from functools import cache
from itertools import combinations, product
from typing import get_args

import pytest

from goalkit import BlockerKind, Cause, LimitKind, PauseKind
from goalkit.core.events import Event
from goalkit.core.goal import goal_in
from tests.explorer import page
from tests.explorer.moves import MOVES
from tests.explorer.scopes import PAIRS, QUICK
from tests.explorer.search import explore

explored = cache(explore)

ALWAYS_REFUSED = {
    *("approve an old review", "complete by an outdated record", "edit to a blank", "pause an old version"),
    *("late accept", "late claim", "late fact", "late finish", "late heartbeat", "wait too long"),
}


@pytest.fixture(scope="module")
def graphs():
    yield [explored(scope) for scope in QUICK]
    explored.cache_clear()


@pytest.mark.parametrize("scope", QUICK, ids=lambda scope: scope.name)
def test_every_invariant_holds_in_every_reachable_state(scope):
    assert explored(scope).transitions


def test_the_scopes_try_every_event_in_every_phase_and_meet_every_cause(graphs):
    outcomes = page.outcomes_of(graphs)
    assert {name for graph in graphs for name in graph.scope.moves} >= {*MOVES}
    assert {*outcomes} == {*product(page.PHASES, get_args(Event))}
    assert {kind for (_, kind), following in outcomes.items() if following} == {*get_args(Event)}
    assert {cause for graph in graphs for cause in graph.causes} == {*Cause}


def test_every_pair_of_moves_shares_a_scope(graphs):
    """Each move also takes effect somewhere in `PAIRS`, except those that are there to be refused."""
    scopes = [graph.scope.moves.keys() for graph in graphs]
    pairs = combinations({name for moves in scopes for name in moves if "reopen" not in name}, 2)
    assert [pair for pair in pairs if not any(moves >= {*pair} for moves in scopes)] == []
    assert {*MOVES} - {arc.move for arc in explored(PAIRS).arcs} == ALWAYS_REFUSED


def test_the_scopes_reach_every_kind_of_stop(graphs):
    goals = [goal_in(world.state) for graph in graphs for world in graph.worlds if world.goal_state]
    assert {goal.limit_kind for goal in goals} == {None, *LimitKind}
    assert {goal.pause_kind for goal in goals} == {None, *PauseKind}
    assert {goal.blocker.blocker_kind for goal in goals if goal.blocker} == {*BlockerKind}


def test_the_scopes_meet_every_refusal_of_a_blocker(graphs):
    assert {code for graph in graphs for code in graph.codes} >= {
        "unknown_reference",
        "no_evidence_references",
        "proposal_already_recorded",
        "infeasible_blocker_external_fact_required",
        "immediate_blocker_external_evidence_required",
        "immediate_blocker_newer_evidence_required",
        "repeated_blocker_turn_coverage",
    }


def test_the_reviewers_page_is_up_to_date(graphs):
    text = page.PAGE.read_text(encoding="utf-8")
    assert text == page.text_of(graphs), "Run: python -m tests.explorer --write"
