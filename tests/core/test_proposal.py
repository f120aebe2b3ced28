import pytest

from goalkit import BlockerKind, Proposal
from goalkit.core import events
from goalkit.core.proposal import ProposalStatus
from tests.core.world import FACT, PROSE, USER, World


@pytest.fixture
def world():
    world = World()
    world.begin()
    return world


def recorded(world):
    return world.goal_state.phase.pending.proposal


def repeat(world, reason="Because.", kinds=(FACT,)):
    """One more turn that proposes a repeated blocker. Returns whether it reached the verifier."""
    for kind in kinds:
        world.record(kind)
    assert world.propose("repeated", reason=reason) is None
    world.finish()
    if ready := world.effect is not None:
        world.judge(False)
    world.begin()
    return ready


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        (" ", "reason_blank"),
        ("a" * 8000, None),
        ("a" * 8001, "reason_too_long"),
        ("😀" * 4000, None),
        ("😀" * 4000 + "a", "reason_too_long"),
    ],
    ids=range(5),
)
def test_a_reason_is_capped_in_characters_and_in_bytes(world, reason, code):
    refusal = world.propose(reason=reason)
    assert (refusal and refusal.code) == code


def test_repeats_collapse_before_refs_are_counted(world):
    world.record(times=101)
    refs = [record.ref for record in world.records]
    assert world.propose(refs=refs).code == "too_many_evidence_references"
    assert world.propose(refs=refs[:100] * 2) is None
    assert recorded(world).evidence_refs == tuple(refs[:100])


@pytest.mark.parametrize("ref", ["e0", "e2", "e01", "E1", "1", "c1", "", "e1\n", "e١", "e" + "9" * 5000])
def test_a_ref_is_a_record_of_this_revision(world, ref):
    world.record()
    refusal = world.propose(refs=["e1", ref])
    assert (refusal.code, len(refusal.message) < 500) == ("unknown_reference", True)


def test_the_first_accepted_proposal_stands(world):
    assert world.propose("external").code == "no_evidence_references"
    assert world.propose() is None
    assert world.propose().code == "proposal_already_recorded"


def test_a_completion_has_no_blocker_kind_and_a_blocker_always_has_one(world):
    world.do(events.Propose, world.turn, Proposal(ProposalStatus.COMPLETE, " Done. ", (), BlockerKind.INFEASIBLE))
    assert recorded(world) == Proposal("complete", "Done.")
    world.record(USER)
    world.propose(None)
    assert recorded(world).blocker_kind == "repeated"


@pytest.mark.parametrize("kind", ["infeasible", "authority", "external"])
def test_an_immediate_blocker_needs_no_earlier_turn(world, kind):
    world.record()
    assert (world.propose(kind), world.should_stop) == (None, True)
    world.finish()
    assert world.judge(True).blocker == Proposal("blocked", "Because.", ("e1",), kind)


def test_infeasible_needs_an_external_fact_where_others_take_the_users_word(world):
    world.record(PROSE)
    assert world.propose("authority").code == "immediate_blocker_external_evidence_required"
    world.record(USER)
    assert world.propose("infeasible").code == "infeasible_blocker_external_fact_required"
    assert world.propose("authority") is None


def test_an_immediate_blocker_hides_nothing_newer_than_its_oldest_ground(world):
    refs = [world.record(kind) for kind in (PROSE, PROSE, FACT, PROSE, FACT, PROSE)]
    refusal = world.propose("external", [refs[4], refs[0], refs[2]])
    assert (refusal.code, refusal.missing_refs) == ("immediate_blocker_newer_evidence_required", ("e4", "e6"))
    assert world.propose("external", refs[2:]) is None


def test_a_long_turn_can_still_be_blocked_by_leaving_the_refs_out(world):
    world.record(times=250)
    assert len(world.propose("infeasible", ["e1"]).missing_refs) == 100
    assert world.propose("infeasible") is None
    assert recorded(world).evidence_refs == tuple(f"e{number}" for number in range(151, 251))


def test_a_current_claim_can_be_cited_but_grounds_no_blocker(world):
    world.record(times=80)
    world.finish()
    world.checkpoint(1)
    world.begin()
    assert world.propose("infeasible", ["c1"]).code == "infeasible_blocker_external_fact_required"
    assert world.propose(refs=["c1", "e2"]) is None
    world.finish()
    assert (world.effect.case.pinned, world.effect.case.originals) == ((2,), (80,))


def test_a_repeated_blocker_is_judged_from_its_third_turn_and_a_reject_keeps_the_count(world):
    assert [repeat(world) for _ in range(5)] == [False, False, True, True, True]


def test_a_repeated_blocker_that_is_not_ready_does_not_end_the_turn(world):
    world.record()
    world.propose("repeated")
    assert not world.should_stop


def test_another_reason_restarts_the_count(world):
    assert [repeat(world, reason) for reason in "aabbb"] == [False] * 4 + [True]


@pytest.mark.parametrize("interruption", ["turn", "command", "user"])
def test_a_turn_without_it_or_a_command_restarts_the_count(world, interruption):
    repeat(world), repeat(world)
    if interruption == "turn":
        world.record(), world.finish(), world.begin()
    elif interruption == "command":
        world.do(events.Wake)
    else:
        world.record(), world.propose("repeated"), world.speak(), world.hear()
    assert [repeat(world) for _ in range(3)] == [False, False, True]


def test_with_no_refs_it_cites_the_last_real_attempt_of_each_earlier_turn(world):
    repeat(world, kinds=(FACT, FACT, PROSE)), repeat(world, kinds=(USER, PROSE))
    world.record(PROSE)
    assert world.propose("repeated") is None
    assert recorded(world).evidence_refs == ("e2", "e4", "e6")


@pytest.mark.parametrize("refs", [["e1", "e3"], ["e1", "e5"], ["e3", "e5"], ["e2", "e3", "e5"], ["e1", "e4", "e5"]])
def test_it_must_cover_all_three_turns_and_the_earlier_two_by_more_than_prose(world, refs):
    repeat(world, kinds=(FACT, PROSE)), repeat(world, kinds=(FACT, PROSE))
    world.record(PROSE)
    assert world.propose("repeated", refs).code == "repeated_blocker_turn_coverage"
    assert world.propose("repeated", ["e1", "e3", "e5"]) is None


def test_the_users_words_from_outside_stand_for_the_turn_that_they_fall_in(world):
    world.record(PROSE), world.speak(), world.hear(), repeat(world, kinds=(PROSE,)), repeat(world)
    assert world.propose("repeated", ["e2", "e4", world.record()]) is None
    assert [attempt.last_non_prose_record for attempt in world.goal_state.streaks.repetition.attempts] == [2, 4]


def test_however_long_it_has_gone_on_it_cites_only_the_last_three_turns(world):
    for _ in range(5):
        repeat(world)
    world.record(), world.propose("repeated")
    assert recorded(world).evidence_refs == ("e4", "e5", "e6")


@pytest.mark.parametrize(("by_host", "code"), [(True, "unread_user_message"), (False, "unread_user_message")])
def test_a_host_may_not_propose_over_words_that_came_after_the_prompt_nor_may_the_agent(by_host, code):
    world = World()
    world.begin(), world.speak()
    refusal = world.send(events.Propose, world.turn, Proposal(ProposalStatus.COMPLETE, "It passes."), by_host=by_host)
    assert (refusal and refusal.code) == code
