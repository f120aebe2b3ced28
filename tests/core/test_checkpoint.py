import pytest

from goalkit import Claim, Limits, Record
from goalkit.core import events
from goalkit.core.checkpoint import excerpt_for_checkpoint
from goalkit.core.transition import Checkpoint
from goalkit.stores.format.goal import GOAL, StoredGoal
from tests.core.world import FACT, PROSE, USER, World


def answer(world, how):
    if how == "raises":
        return world.do(events.CheckpointerFailed, world.effect.worker, "down")
    return world.checkpoint({"few": 3, "most": 31, "full": 32, "unusable": 0}[how])


def stalled(times):
    world = World()
    for _ in range(times):
        world.play(101)
        world.checkpoint(32)
    return world


@pytest.mark.parametrize(("records", "due"), [(79, False), (80, True)])
def test_one_is_due_at_eighty_entries(records, due):
    world = World()
    world.play(records)
    assert (world.effect is not None) == due


@pytest.mark.parametrize(("size_bytes", "due"), [(19_199, False), (19_200, True)])
def test_one_is_due_at_19200_bytes(size_bytes, due):
    world = World()
    world.begin(), world.record(text="a" * 240, times=56)
    last_frame_bytes = world.catalog.entries[-1].size_bytes - 240 + 1
    world.record(text='"' * 60 + "a" * (size_bytes - world.catalog.size_bytes - last_frame_bytes - 120))
    assert world.catalog.size_bytes == size_bytes
    world.finish()
    assert (world.effect is not None) == due


def test_a_truncated_window_is_compressed_even_if_it_is_far_from_full():
    world = World(checkpoint_percent=100)
    world.begin(), world.record(text="a" * 240, times=90), world.finish()
    assert world.catalog.size_bytes < 24_000
    assert world.effect.numbers == range(91 - len(world.catalog.entries), 91)
    assert (world.checkpoint().status, world.catalog.truncated) == ("active", False)


@pytest.mark.parametrize(
    ("records", "how", "streak"),
    [
        (101, "full", 2),
        (101, "unusable", 2),
        (101, "most", 0),
        (101, "raises", 1),
        (60, "full", 0),
        (60, "unusable", 1),
        (60, "raises", 1),
        (1, None, 0),
        (0, None, 1),
    ],
)
def test_the_stall_streak(records, how, streak):
    world = stalled(1)
    world.play(records)
    assert (world.effect is None) == (how is None)
    assert (answer(world, how) if how else world.goal).checkpoint_stalls == streak


def test_three_stalls_stop_the_goal_and_resume_starts_the_catalog_empty():
    assert stalled(2).goal.status == "active"
    world = stalled(3)
    assert (world.goal.status, world.goal.limit_kind) == ("usage_limited", "evidence_catalog")
    assert "3 times" in world.goal.last_reason
    assert (world.do(events.Resume).checkpoint_stalls, world.catalog.entries) == (0, ())
    world.begin()
    assert (world.catalog.truncated, world.propose(refs=["e1"])) == (False, None)


def test_any_other_resume_keeps_the_catalog_and_the_streak():
    world = stalled(2)
    world.do(events.Pause)
    assert (world.do(events.Resume).checkpoint_stalls, len(world.catalog.entries)) == (2, 32)


def test_under_smaller_limits_claims_can_crowd_out_every_record():
    world = stalled(1)
    world.limits = Limits(claims=4, catalog_entries=10)
    assert len(world.catalog.entries) == 10
    assert world.play().limit_kind == "evidence_catalog"


def facts(*refs, text="A claim."):
    return Claim(FACT, text, refs)


@pytest.mark.parametrize(
    ("claims", "problem"),
    [
        ([], "1 to 32 claims"),
        ([facts("e9")] * 33, "1 to 32 claims"),
        ([facts("e9", text="a" * 2000)] * 8, None),
        ([facts("e9", text="a" * 2000)] * 8 + [facts("e9", text="a")], "16000 bytes"),
        ([facts("e9", text="验" * 2000)] * 3, "16000 bytes"),
        ([facts("e9"), facts("e9", text="a" * 2001)], "Claim 2 must have 1 to 2000 characters"),
        ([facts("e9", text=" ")], "characters"),
        ([facts()], "1 to 32 sources"),
        ([facts(*(f"e{n}" for n in range(9, 41)), "e9")], None),
        ([facts(*(f"e{n}" for n in range(9, 42)))], "1 to 32 sources"),
        ([facts("e81")], "e81, which is not in the request"),
        ([facts("e1")], "e1 is delivered_output"),
        ([Claim(PROSE, "Said.", ("e1",))], None),
    ],
)
def test_which_claims_are_usable(claims, problem):
    world = World()
    world.begin(), world.record(PROSE), world.record(times=79), world.finish()
    assert world.checkpoint(claims, tokens=4).tokens_used == 4
    assert len(world.catalog.entries) == (80 if problem else len(claims))
    world.play(80)
    assert problem in world.effect.feedback if problem else world.effect.feedback is None


def test_a_claim_as_a_source_is_stored_as_its_newest_records():
    world = World()
    world.play(80)
    world.checkpoint([facts(*(f"e{n}" for n in range(1, 33)))])
    world.play(79)
    assert [claim.ref for claim in world.effect.claims] == ["c1"]
    world.checkpoint([facts("e100", "c1"), facts("e5")])
    assert [(claim.ref, claim.source_refs) for claim in world.goal_state.catalog.claims] == [
        ("c2", (*(f"e{n}" for n in range(2, 33)), "e100")),
        ("c3", ("e5",)),
    ]
    world.begin()
    assert world.propose(refs=["c1"]).code == "unknown_reference"


def test_what_the_user_says_during_a_checkpoint_stays_in_the_catalog():
    world = World()
    world.play(100)
    effect = world.effect
    world.speak(), world.speak()
    world.effect = effect
    world.checkpoint([facts("e1")])
    entries = [(entry.ref, entry.provenance, entry.proof_kind, entry.turn_id) for entry in world.catalog.entries]
    assert entries == [
        ("c1", "checkpoint", FACT, world.turn),
        ("e101", "real_user", USER, world.turn),
        ("e102", "real_user", USER, world.turn),
    ]
    assert not world.catalog.truncated


def test_the_streak_survives_storage():
    world = stalled(2)
    world.state = GOAL.decode(GOAL.encode(StoredGoal(world.state))).state
    world.play(101)
    assert world.checkpoint(32).limit_kind == "evidence_catalog"


def test_a_checkpointer_gets_excerpts_in_plain_bytes_with_a_quarter_as_much_of_the_arguments():
    cut = excerpt_for_checkpoint(Record("e1", FACT, "t1", "a" * 9000, "sh", "b" * 9000), Limits())
    assert (len(cut.content), len(cut.arguments)) == (2000, 500)


@pytest.mark.parametrize(("records", "due"), [(159, False), (160, True)])
def test_the_threshold_is_a_share_of_whatever_the_limit_is(records, due):
    world = World(catalog_entries=200, catalog_bytes=100_000)
    world.play(records)
    assert (world.effect is not None) == due


def test_the_checkpointer_gets_the_objective_and_no_more_records_than_the_present_limits_list():
    world = World()
    world.begin(), world.record(times=50)
    world.limits = Limits(claims=4, catalog_entries=10)
    world.finish()
    assert world.effect == Checkpoint(world.turn, "Ship it", (), range(41, 51), None)
    assert len(world.goal_state.catalog.entries) == 10


def test_a_slow_verdict_leaves_the_checkpointer_a_whole_lease():
    world = World(checkpoint_percent=1)
    world.submit()
    world.at += 20
    world.judge(False)
    world.at += 20
    assert world.send(events.Begin, "rival", takeover_after=25).code == "turn_open"
