"""A series of goals in one conversation: the earlier goals, and the user's standing words."""

import pytest

from goalkit import Budget, Verdict
from goalkit.core import events
from goalkit.core.catalog import StoredCatalog
from goalkit.core.evidence import draft
from goalkit.core.goal import goal_in
from goalkit.core.observations import ToolCalled
from tests.core import stories
from tests.core.world import FACT, USER, World

NEXT = events.Create, "g2", "Other", Budget()
ENDS = {"replace": (events.Replace, "g2", "Other", Budget()), "clear": (events.Clear,)}


def set_standing(world, text):
    world.do(events.SetStandingWords, text and draft(USER, text))


def pinned_texts(world):
    world.submit()
    texts = [world.records[number - 1].content for number in world.effect.case.pinned]
    world.judge(False)
    return texts


def test_the_next_goal_follows_only_one_that_is_complete():
    for story in World, stories.paused, stories.in_review:
        assert story().send(*NEXT, follows_complete=True).code == "goal_exists"
    assert stories.complete().send(*NEXT).code == "goal_exists"
    for story, cause in (stories.complete, "replace"), (stories.cleared, "create"):
        world = story()
        assert (world.do(*NEXT, follows_complete=True).id, world.causes, world.state.past_goals) == ("g2", [cause], 1)


@pytest.mark.parametrize("end", ENDS)
def test_an_earlier_goal_keeps_its_result_and_its_cost(end):
    world = World(must=["tests"])
    world.submit()
    done = world.judge(True, tokens=7)
    world.do(*ENDS[end])
    assert [goal_in(state) for state in world.past_goals] == [done]


@pytest.mark.parametrize(("end", "word"), [("replace", "replaced"), ("clear", "cleared")])
@pytest.mark.parametrize("story", [stories.running, stories.verifying, stories.waiting, stories.in_review])
def test_one_that_had_not_ended_is_kept_as_stopped_by_the_user(story, end, word):
    world = story()
    world.do(*ENDS[end])
    past = goal_in(world.past_goals[0])
    assert (past.pause_kind, past.open_turn, past.review, past.wake_at) == ("user", None, None, None)
    assert word in past.last_reason


def test_an_earlier_goals_clock_has_stopped_and_it_keeps_no_working_state():
    world = stories.running()
    world.speak(), world.begin(takeover=True)
    world.at += 30
    world.do(*ENDS["replace"]), world.do(events.Clear)
    past = world.past_goals[0].goal
    assert (past.meter.seconds, past.meter.active_since, world.state.past_goals) == (30, None, 2)
    assert (past.catalog.entries, past.prompt_notes.unread, past.voided) == ((), (), ())


def test_a_goal_knows_when_it_was_made_and_last_changed():
    world = stories.running()
    world.at += 5
    world.record()
    assert (world.goal.created_at, world.goal.updated_at) == (1000, 1005)
    world.at += 5
    assert (world.do(events.Pause).updated_at, world.do(*ENDS["replace"]).created_at) == (1010, 1010)


@pytest.mark.parametrize("story", [World, stories.cleared, stories.complete])
def test_standing_words_reach_the_verifier_of_every_later_goal(story):
    world = story()
    set_standing(world, "Never deploy.")
    record = world.records[-1]
    assert (world.notes, record.turn_id, record.proof_kind) == ([("standing_words", record.ref)], "", USER)
    assert record.ref == f"e{len(world.records)}" == f"e{world.state.last_record}"
    for _ in range(2):
        world.do(*(ENDS["replace"] if world.goal else NEXT))
        assert pinned_texts(world) == ["Never deploy."]


def test_no_flood_of_messages_pushes_standing_words_out():
    world = World(user_messages=1)
    set_standing(world, "Never deploy."), world.speak("One."), world.speak("Two.")
    assert pinned_texts(world) == ["Never deploy.", "Two."]


@pytest.mark.parametrize(("text", "shown"), [("Deploy.", ["Deploy."]), (None, [])])
def test_standing_words_can_be_changed_or_taken_back(text, shown):
    world = World()
    set_standing(world, "Never deploy."), set_standing(world, text)
    assert world.causes == ["standing_words"]
    world.do(*ENDS["replace"])
    assert pinned_texts(world) == shown


def test_standing_words_do_not_pile_up_unread_on_a_complete_goal():
    world = World(unread_messages=1)
    world.submit(), world.judge(True), set_standing(world, "One."), set_standing(world, "Two.")
    world.do(*NEXT, follows_complete=True)
    assert pinned_texts(world) == ["Two."]


def test_new_standing_words_withdraw_a_proposal_made_without_them():
    world = stories.verifying()
    set_standing(world, "Never deploy.")
    assert world.do(events.Judged, "t1", Verdict(True, "Fine.")).status == "active"


def test_an_earlier_goal_keeps_no_catalog_and_no_calls():
    world = stories.running(FACT)
    world.observe(ToolCalled("a", "sh", None))
    world.do(events.Clear)
    [past] = world.past_goals
    assert (past.goal.catalog, past.open_calls) == (StoredCatalog(past.last_record), ())
