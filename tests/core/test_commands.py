import pytest
from attrs import evolve

from goalkit import Budget
from goalkit.core import events
from goalkit.core.evidence import draft
from goalkit.core.goal import as_cleared
from goalkit.core.state import PromptNotes, Ready
from tests.core import stories
from tests.core.stories import proposed, running, verifying, waiting
from tests.core.world import USER, World

COMMANDS = {
    "create": (events.Create, "g2", "Other", Budget()),
    "replace": (events.Replace, "g2", "Other", Budget()),
    "edit": (events.Edit, "Other"),
    "pause": (events.Pause,),
    "resume": (events.Resume,),
    "clear": (events.Clear,),
    "wake": (events.Wake,),
    "speak": (events.Speak, draft(USER, "Hello")),
}


def world_that_is(status):
    world = World(Budget(turns=1) if status == "usage_limited" else Budget())
    if status == "paused":
        world.do(events.Pause)
    elif status == "usage_limited":
        world.play()
    elif status in ("blocked", "complete"):
        world.submit("external" if status == "blocked" else "complete")
        world.judge(True)
    elif status is None:
        world.do(events.Clear)
    assert (world.goal and world.goal.status) == status
    return world


STOPPED = {"create": "goal_exists", "pause": "not_active"}
REFUSED = {
    None: dict.fromkeys(COMMANDS.keys() - {"create"}, "no_goal"),
    "active": {"create": "goal_exists", "resume": "already_active"},
    "paused": STOPPED,
    "blocked": STOPPED,
    "usage_limited": STOPPED,
    "complete": STOPPED | dict.fromkeys(["edit", "resume", "speak"], "goal_complete"),
}


@pytest.mark.parametrize("status", REFUSED)
@pytest.mark.parametrize("command", COMMANDS)
def test_which_command_is_allowed_when(status, command):
    refusal = world_that_is(status).send(*COMMANDS[command])
    assert (refusal and refusal.code) == REFUSED[status].get(command)


@pytest.mark.parametrize("command", ["create", "replace", "edit"])
@pytest.mark.parametrize(
    ("objective", "code"),
    [(" \n", "objective_blank"), ("验" * 5334, "objective_too_long"), ("a" * 16_000, None), ("\x01" * 16_000, None)],
    ids=["blank", "16002 bytes", "16000 bytes", "escaped sixfold"],
)
def test_an_objective_is_not_blank_and_is_capped_in_bytes(command, objective, code):
    fields = [objective if value == "Other" else value for value in COMMANDS[command]]
    refusal = world_that_is(None if command == "create" else "active").send(*fields)
    assert (refusal and refusal.code) == code


def test_an_objective_must_leave_the_verifier_room_for_evidence():
    world = World(verifier_bytes=8000)
    assert "3000 bytes" in world.send(events.Edit, "a" * 3001).message
    world.do(events.Edit, "a" * 3000)


def test_replace_starts_from_nothing_but_never_reuses_a_ref():
    world = World()
    world.play(tokens=5)
    goal = world.do(*COMMANDS["replace"])
    assert (goal.id, goal.revision, goal.turn_count, goal.tokens_used) == ("g2", 1, 0, 0)
    assert (world.catalog.entries, world.catalog.truncated) == ((), False)
    world.begin()
    assert world.record() == "e2"
    assert world.propose(refs=["e1"]).code == "unknown_reference"


def test_edit_keeps_status_and_counters_and_clears_the_rest():
    world = World(Budget(turns=1))
    world.play(101, tokens=5)
    assert world.checkpoint(0).checkpoint_stalls == 1
    goal = world.do(events.Edit, "Less")
    assert (goal.status, goal.revision, goal.turn_count, goal.tokens_used) == ("usage_limited", 2, 1, 5)
    assert (goal.id, goal.objective, goal.budget.turns) == ("g1", "Less", 2)
    assert (goal.last_reason, goal.limit_kind, goal.checkpoint_stalls) == (None, None, 0)
    assert (world.catalog.entries, world.catalog.truncated) == ((), False)


def test_after_an_edit_the_users_words_reach_the_verifier_but_cannot_be_cited():
    world = World()
    said = world.speak()
    world.do(events.Edit, "Less")
    assert world.goal_state.prompt_notes == PromptNotes(unread=(1,), edited=True)
    world.begin()
    assert world.propose(refs=[said]).code == "unknown_reference"
    assert world.propose(refs=[world.record()]) is None
    world.finish()
    assert (world.effect.case.pinned, world.effect.case.records) == ((1, 2), range(2, 3))


@pytest.mark.parametrize("command", ["replace", "edit", "pause", "clear"])
def test_a_stop_voids_the_turn_and_the_verdict_in_flight(command):
    world = World()
    world.begin()
    world.do(*COMMANDS[command])
    assert world.send(events.Finish, world.turn).code == "stale_turn"
    world = World()
    world.submit()
    world.do(*COMMANDS[command])
    assert world.send(events.VerifierFailed, world.turn, "late").code == "stale_turn"


def test_a_paused_turn_says_on_its_record_that_it_was_cut_short():
    world = World()
    world.begin()
    world.record(text="12 passed")
    goal = world.do(events.Pause, "Lunch.")
    last = world.records[-1]
    assert (last.ref, last.failed, last.proof_kind, last.turn_id) == ("e2", True, "external_fact", world.turn)
    assert "cut short by a pause" in last.content
    assert world.goal_state.prompt_notes.interrupted
    assert (goal.pause_kind, goal.last_reason, goal.open_turn, goal.turn_count) == ("user", "Lunch.", None, 0)


def test_a_pause_between_turns_leaves_no_record_and_a_bounded_reason():
    world = World()
    assert len(world.do(events.Pause, "a" * 9000).last_reason) == 8000
    assert world.records == []


@pytest.mark.parametrize("command", ["replace", "edit", "wake", "speak"])
def test_a_wait_ends_when_the_user_acts(command):
    world = waiting()
    assert world.send(events.Begin, "early").code == "waiting"
    assert world.do(*COMMANDS[command]).wake_at is None
    world.begin()


@pytest.mark.parametrize("command", ["wake", "speak"])
@pytest.mark.parametrize("sealed", [False, True])
def test_a_wait_that_has_only_been_asked_for_ends_too(command, sealed):
    world = World()
    world.begin()
    world.record(times=80)
    world.do(events.Wait, world.turn, 60, "build")
    if sealed:
        world.finish()
    world.do(*COMMANDS[command])
    if not sealed:
        world.finish()
    assert world.do(events.CheckpointerFailed, world.turn, "down").wake_at is None


def test_expect_guards_against_any_change_of_the_goal_but_not_against_evidence():
    world = World()
    first = world.goal.version
    version = world.begin().version
    world.record()
    world.speak()
    assert world.send(events.Pause, expect=first).code == "version_mismatch"
    assert world.do(events.Pause, expect=version).version == version + 1


def test_a_version_is_never_reused_by_a_later_goal():
    world = World()
    version = world.goal.version
    world.do(events.Clear)
    assert world.do(*COMMANDS["create"]).version == version + 2


def test_the_users_words_withdraw_a_proposal_in_its_turn():
    world = World()
    world.begin()
    world.propose()
    world.speak()
    assert world.causes == ["user_message", "proposal_withdrawn"]
    assert (world.should_stop, world.records[-1].turn_id) == (False, world.turn)
    world.hear()
    assert world.propose() is None
    world.record(USER)
    assert world.causes == ["evidence", "proposal_withdrawn"]
    world.finish()
    assert world.effect is None


def test_a_verdict_on_a_withdrawn_proposal_costs_tokens_and_decides_nothing():
    world = World()
    world.submit()
    verify = world.effect
    world.speak()
    world.effect = verify
    goal = world.judge(True, tokens=9)
    assert (goal.status, goal.tokens_used, goal.open_turn, world.causes) == ("active", 9, None, ["verdict_ignored"])


def test_words_that_are_not_evidence_change_nothing():
    world = waiting()
    assert world.do(events.Speak, None).wake_at == 1060
    assert world.notes == []


def test_only_the_users_newest_messages_are_pinned_but_all_are_shown():
    world = World(user_messages=2)
    for _ in range(3):
        world.speak()
    assert (world.goal_state.user_records, world.goal_state.prompt_notes.unread) == ((2, 3), (1, 2, 3))
    assert world.records[0].turn_id == ""


def test_a_message_is_shown_until_a_turn_that_began_after_it_finishes():
    world = World()
    world.speak()
    world.begin()
    world.do(events.Fail, world.turn, "429")
    assert world.goal_state.prompt_notes == PromptNotes(unread=(1,), interrupted=True)
    world.begin()
    world.speak()
    world.finish()
    assert world.goal_state.prompt_notes == PromptNotes(unread=(2,))


def test_resume_clears_the_reason_and_tells_the_next_prompt():
    world = World()
    world.speak(), world.do(events.Pause)
    assert world.do(events.Resume).last_reason is None
    assert world.goal_state.prompt_notes == PromptNotes(unread=(1,), resumed=True)


def test_only_a_deferred_proposal_is_kept_through_a_pause():
    world = verifying()
    world.do(events.Pause), world.do(events.Resume), world.begin()
    assert world.causes == ["turn_started"]


def test_the_users_words_leave_a_pause_as_it_is():
    world = verifying()
    world.do(events.VerifierFailed, world.turn, "down"), world.speak()
    assert world.goal.pause_kind == "verifier_error"


def test_the_users_words_withdraw_the_proposal_but_not_the_hosts_advice():
    world = proposed()
    world.do(events.Advise, world.turn, "3 FAILED"), world.speak(), world.finish()
    assert world.goal_state.prompt_notes.feedback == "3 FAILED"


def test_words_in_a_turn_with_no_proposal_withdraw_nothing():
    world = running()
    world.speak()
    assert world.causes == ["user_message"]


def test_a_cleared_goal_looks_paused_by_the_user_to_its_worker():
    for goal in running().goal, waiting().goal:
        assert as_cleared(goal) == evolve(
            goal, status="paused", pause_kind="user", last_reason="The goal was cleared.", wake_at=None, open_turn=None
        )


def test_a_new_goal_is_ready_and_any_change_of_it_is_a_new_version():
    world = World()
    assert (world.goal_state.phase, world.goal.version) == (Ready(), 1)
    assert [world.do(*COMMANDS[command]).version for command in ("pause", "edit", "resume", "wake")] == [2, 3, 4, 4]


def test_the_users_words_leave_the_reason_for_a_stop():
    world = World()
    world.do(events.Pause, "Lunch."), world.speak()
    assert world.goal.last_reason == "Lunch."


def test_a_budget_is_changed_in_one_step_and_counted_from_what_is_used():
    world = World(Budget(turns=2))
    world.play(tokens=7), world.begin()
    goal = world.do(events.SetBudget, Budget(tokens=10, turns=5, seconds=60))
    assert (goal.budget, goal.open_turn.id) == (Budget(tokens=17, turns=6, seconds=60), world.turn)
    assert world.causes == ["budget"]


def test_the_same_budget_again_does_not_reset_the_cap():
    world = World(Budget(turns=2))
    before = world.play()
    assert (world.do(events.SetBudget, Budget(turns=2)), world.notes) == (before, [])


def test_a_goal_that_was_cleared_in_a_review_shows_none():
    assert as_cleared(stories.in_review().goal).review is None


def test_a_command_that_records_nothing_still_dates_the_goal():
    world = World()
    world.at += 5
    assert world.do(events.Pause).updated_at == world.at
