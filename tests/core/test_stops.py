"""Every stop says why, and what the user can do next. Each test does that, and the goal must then go on."""

import pytest

from goalkit import BlockerKind, Budget, Claim, LimitKind, PauseKind, Usage
from goalkit.core import events
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.waiting import Trouble
from tests.core import stories
from tests.core.world import FACT, PROSE, World

ACTIONS = {
    "resume": lambda world: world.do(events.Resume),
    "tell": lambda world: (world.speak(), world.do(events.Resume)),
    "edit": lambda world: (world.do(events.Edit, "Ship less"), world.do(events.Resume)),
    "replace": lambda world: world.do(events.Replace, "g2", "Other", Budget()),
    "reject": lambda world: world.decide(False),
    "accept": lambda world: world.decide(True),
}


def after(story, *actions):
    def stopped():
        world = story()
        for action in actions:
            action(world)
        return world

    return stopped


def unchanged_turn(world):
    (
        world.begin(),
        world.record(),
        world.do(events.ReportWorkspace, world.turn, WorkspaceFingerprints(1, 1, 1)),
        world.finish(),
    )


def idle_turn(world):
    world.play(0)


def take_over(world):
    world.begin(takeover=True)


def usage_limit(world):
    world.at = world.fail(retry_after=86_400).wake_at or world.at


def outage(world):
    while wake_at := world.fail(trouble=Trouble.OUTAGE).wake_at:
        world.at = wake_at


def verifier_fails(world):
    world.do(events.VerifierFailed, world.effect.worker, "HTTP 503")


def stalled_turn(world):
    world.play(101), world.checkpoint(32)


# The kind of stop, how it comes about, what its reason must say of the cause, and the actions that it names.
STOPS = [
    ("user", stories.paused, "user", ["resume"]),
    ("idle", after(World, *[idle_turn] * 3), "3 turns", ["resume", "tell", "edit"]),
    ("idle", after(World, *[unchanged_turn] * 5), "5 turns", ["resume", "tell", "edit"]),
    ("turn_failures", after(World, *[World.fail] * 3), "http 429", ["resume"]),
    ("turn_failures", after(World, *[take_over] * 21), "20 times", ["resume"]),
    ("provider_limit", after(World, usage_limit, usage_limit), "86400 seconds", ["resume"]),
    ("provider_outage", after(World, outage), "3600 seconds", ["resume"]),
    ("no_credit", after(World, lambda world: world.fail(trouble=Trouble.NO_CREDIT)), "http 429", ["resume"]),
    ("quota", after(World, lambda w: w.do(events.Begin, "t", over_quota="Pay, and resume.")), "pay", ["resume"]),
    ("cost_budget", after(lambda: World(Budget(usd=1)), *[lambda w: w.play(1, Usage(usd=1))] * 2), "cost", ["resume"]),
    ("cost_budget", after(lambda: World(Budget(usd=1)), lambda w: w.play(1, Usage(5, model="x1"))), "x1", ["resume"]),
    ("awaiting_approval", stories.awaiting_approval, "refund", ["accept", "reject"]),
    ("verifier_error", after(stories.verifying, verifier_fails), "http 503", ["resume"]),
    ("verifier_error", after(stories.verifying_again, verifier_fails), "dropped", ["resume"]),
    ("awaiting_review", stories.in_review, "ship it?", ["accept", "reject"]),
    ("token_budget", after(lambda: stories.handing_off(tokens=10), World.finish), "token", ["resume"]),
    ("time_budget", after(lambda: stories.handing_off(seconds=10), World.finish), "time", ["resume"]),
    ("turn_budget", after(lambda: World(Budget(turns=2)), World.play, World.play), "turn", ["resume"]),
    ("evidence_catalog", after(World, *[stalled_turn] * 3), "3 times in a row. all 32 claims", ["resume", "edit"]),
    ("evidence_catalog", after(stories.crowded, World.finish), "no room", ["resume"]),
    (
        "infeasible",
        after(lambda: stories.verifying("infeasible"), lambda w: w.judge(True, "No repo.")),
        "no repo",
        ["edit", "replace"],
    ),
]


@pytest.mark.parametrize(
    ("kind", "story", "cause", "action"),
    [pytest.param(*stop, action, id=f"{stop[0]}: {action}") for *stop, actions in STOPS for action in actions],
)
def test_a_stop_says_why_and_names_an_action_that_gets_the_goal_going(kind, story, cause, action):
    world = story()
    goal = world.goal
    assert (goal.pause_kind or goal.limit_kind or goal.blocker.blocker_kind) == kind
    assert cause in goal.last_reason.lower()
    assert action in goal.last_reason.lower()
    ACTIONS[action](world)
    if (action, kind) != ("accept", "awaiting_review"):
        world.begin()
        if not world.effect:  # unless the proposal was kept: an ordinary turn, and then one that proposes
            world.record()
            assert world.finish().status == "active"
            world.submit()
        world.judge(True)
    assert world.goal.status == "complete"


def test_every_kind_of_stop_has_a_row():
    assert {kind for kind, *_ in STOPS} == {*PauseKind, *LimitKind, BlockerKind.INFEASIBLE}


@pytest.mark.parametrize("kind", ["authority", "external"])
def test_another_blocker_gives_the_verifiers_reason_and_resume_lifts_it(kind):
    world = stories.verifying(kind)
    assert world.judge(True, "It needs a key.").last_reason == "It needs a key."
    world.do(events.Resume), world.submit()
    assert world.judge(True).status == "complete"


@pytest.mark.parametrize(
    ("claims", "details"),
    [
        ([], ["1 to 32 claims", "not 0"]),
        ([Claim(FACT, "a" * 16_001, ("e1",))], ["16000 bytes"]),
        ([Claim(FACT, "", ("e1",))], ["claim 1", "2000 characters"]),
        ([Claim(FACT, "A claim.", ())], ["claim 1", "32 sources"]),
        ([Claim(FACT, "A claim.", ("e99",))], ["claim 1", "e99"]),
        ([Claim(PROSE, "A claim.", ("e1",))], ["claim 1", "e1", "external_fact"]),
    ],
    ids=range(6),
)
def test_a_checkpointer_is_told_what_was_wrong_until_it_gets_it_right(claims, details):
    world = stories.checkpointing()
    world.checkpoint(claims), world.play()
    assert all(detail in world.effect.feedback.lower() for detail in details)
    world.checkpoint(), world.play(80)
    assert world.effect.feedback is None


@pytest.mark.parametrize(
    ("event", "by"), [((events.Pause,), "pause"), ((events.Begin, "t2", True), "takeover")], ids=range(2)
)
def test_a_voided_turns_last_record_says_what_cut_it_short(event, by):
    world = stories.running()
    world.do(*event)
    assert [(record.tool, by in record.content.lower()) for record in world.records] == [("goalkit", True)]
