"""Every state that the hooks' rules can reach, against any agent, user and verifier."""

from itertools import product
from typing import NamedTuple

import pytest

from goalkit import Budget, Status
from goalkit.supervise.hooks import rules
from goalkit.supervise.hooks.rules import AfterTool, AfterTurn, AtPrompt, AtStop, TypedCommand, TypedVerb

BOTH = False, True
ACTIVE, PAUSED, COMPLETE = Status.ACTIVE, Status.PAUSED, Status.COMPLETE


class World(NamedTuple):
    """`blocks` is goalkit's count of blocked stops in a row, and `counted` is the agent's own."""

    status: Status | None = None
    has_review: bool = False
    is_working: bool = False
    blocks: int = 0
    counted: int = 0


def prompts(world):
    for verb, is_users in product([None, *TypedVerb], BOTH):
        action = rules.at_prompt(verb, world.status, is_users=is_users, has_review=world.has_review)
        assert is_users or action in (AtPrompt.IGNORE, AtPrompt.REFUSE), "only the user steers"
        assert verb is None or action not in (AtPrompt.IGNORE, AtPrompt.RECORD_WORDS), "a command is answered"
        at_work = World(ACTIVE, is_working=True)
        match action:
            case AtPrompt.START:
                yield action, at_work if world.status in (None, COMPLETE) else world
            case AtPrompt.RESUME:
                assert world.status not in (None, COMPLETE)
                assert not world.has_review, "resuming must not get round a review"
                yield action, at_work
            case AtPrompt.RECORD_WORDS:
                yield action, at_work if world.status is ACTIVE or world.has_review else world
            case AtPrompt.PAUSE:
                assert world.status is ACTIVE
                yield action, World(PAUSED)
            case AtPrompt.DECIDE:
                assert world.has_review
                yield action, World(COMPLETE) if verb is TypedVerb.APPROVE else at_work
            case _:
                yield action, World() if action is AtPrompt.CLEAR else world


def tool_calls(world, restarts_the_count):
    for should_stop, is_subagent in product(BOTH, BOTH):
        action = rules.after_tool(
            world.status, is_working=world.is_working, should_stop=should_stop, is_subagent=is_subagent
        )
        if world.is_working and not is_subagent:
            assert (action is AfterTool.STOP_WORKING) == (world.status is not ACTIVE), "the user's stop is noticed"
            assert action is not AfterTool.NOTHING or not should_stop
        yield action, world._replace(blocks=0, counted=0) if restarts_the_count and not is_subagent else world


def stops(world, cap):
    for plan, background, should_stop in product(BOTH, repeat=3):
        facts = {"is_plan_mode": plan, "has_background_work": background, "should_stop": should_stop}
        action = rules.at_stop(world.status, is_working=world.is_working, **facts)
        assert action is not AtStop.IGNORE or not (world.is_working or world.status is ACTIVE), "no silent stop"
        if action is not AtStop.END_TURN:
            assert world.status is not ACTIVE or plan or background, "an active goal holds the agent"
            yield action, World(world.status, world.has_review, world.is_working and action is not AtStop.REPORT)
            continue
        assert world.status is ACTIVE
        assert not plan, "an agent that cannot edit is not held"
        assert should_stop or not background, "no check runs in mid-edit"
        for status, has_review in [(PAUSED, True), *product([None, *Status], [False])]:
            after = rules.after_turn(status, world.blocks, cap)
            assert (after is AfterTurn.REPORT) == (status is not ACTIVE)
            if after is AfterTurn.BLOCK:
                assert cap is None or world.counted < cap, "the agent would ignore this block"
                yield after, World(ACTIVE, False, True, min(world.blocks + 1, 9), min(world.counted + 1, 9))
            else:
                assert after is AfterTurn.REPORT or world.counted == cap, "no pause comes before the cap"
                yield after, World(PAUSED if after is AfterTurn.PAUSE_AT_CAP else status, has_review)


@pytest.mark.parametrize(("cap", "restarts_the_count"), [*product([None, 0, 1, 7], BOTH)])
def test_the_rules_keep_their_promises_in_every_state(cap, restarts_the_count):
    seen, waiting, actions = {World()}, [World()], set()
    while waiting:
        world = waiting.pop()
        in_a_terminal = [(None, world._replace(status=status, has_review=False)) for status in (None, ACTIVE, PAUSED)]
        moves = [*prompts(world), *tool_calls(world, restarts_the_count), *stops(world, cap)]
        assert any(after.status is ACTIVE for _, after in moves), "a prompt can set the agent to work again"
        for action, after in moves + in_a_terminal:
            actions.add(action)
            waiting += {after} - seen
            seen.add(after)
    impossible = {AtStop.END_TURN, {None: AfterTurn.PAUSE_AT_CAP, 0: AfterTurn.BLOCK}.get(cap)}
    assert {*AtPrompt, *AfterTool, *AtStop, *AfterTurn} - actions <= impossible


@pytest.mark.parametrize(
    ("prompt", "has_goal", "meaning"),
    [
        (" Goalkit:Pause.\n", False, TypedCommand(TypedVerb.PAUSE)),
        ("goalkit: clear the cache", True, TypedCommand(TypedVerb.START, "clear the cache")),
        ("goalkit: reject: restore\nthe test", True, TypedCommand(TypedVerb.REJECT, "restore\nthe test")),
        ("goalkit: reject empty names", False, TypedCommand(TypedVerb.START, "reject empty names")),
        (
            "goalkit: approve only if the tests are back",
            True,
            TypedCommand(TypedVerb.START, "approve only if the tests are back"),
        ),
        ("goalkit:\nTwo\nlines", False, TypedCommand(TypedVerb.START, "Two\nlines")),
        ("goalkit:", False, TypedCommand(TypedVerb.START)),
        ("What does goalkit: pause do?", False, None),
    ],
)
def test_a_command_is_one_word_or_a_rejection_with_its_reason(prompt, has_goal, meaning):
    assert rules.command_in(prompt, has_goal=has_goal) == meaning


def test_no_permit_outlasts_a_budget():
    assert rules.permit_for(Budget(tokens=1_000_000), 900_000, 0)[0] == 0
    assert rules.permit_for(Budget(usd=5), 0, 6)[0] == 0
    assert rules.permit_for(Budget(seconds=100), 0, 0) == (50, 2)
