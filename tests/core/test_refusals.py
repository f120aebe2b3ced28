"""Every refusal names an action that clears it. Each test takes that action, and tries again."""

import pytest
from attrs import evolve, frozen

import goalkit.core
from goalkit import Budget, Limits, Proposal
from goalkit.core import events
from goalkit.core.criteria import Criterion
from goalkit.core.evidence import draft
from goalkit.core.proposal import ProposalStatus
from goalkit.core.refusal import Refusal
from goalkit.core.request import open_request
from goalkit.core.search import needle_of
from tests.core import stories
from tests.core.sources import not_under_mutmut, refusals_not_among
from tests.core.world import FACT, PROSE, USER, World, criteria_named


@frozen
class Row:
    """In the world of `story`, `attempt` is refused with `code`.

    Each of the `ways_out` has a word that the message must hold, and a function that does what the word says and then
    makes the attempt again, corrected if need be.
    """

    code: str
    story: object
    attempt: object
    ways_out: dict


def send(*event, **named):
    return lambda world: world.send(*event, **named)


def do(*event, **named):
    return lambda world: world.do(*event, **named)


def propose(*arguments, **named):
    return lambda world: world.propose(*arguments, **named)


def steps(*actions):
    return lambda world: [action(world) for action in actions][-1]


def retried(code, story, attempt, **ways_out):
    """A row in which the very same attempt goes through after the action."""
    return Row(code, story, attempt, {word: steps(action, attempt) for word, action in ways_out.items()})


def corrected(code, story, attempt, **ways_out):
    return Row(code, story, attempt, ways_out)


def set_criteria(*pairs, objective=None):
    return send(events.Edit, objective, criteria=tuple(Criterion(*pair) for pair in pairs))


def a_minute_passes(world):
    world.at += 60


def propose_as_host(world):
    return world.send(events.Propose, world.turn, Proposal(ProposalStatus.COMPLETE, "It passes."), by_host=True)


def with_unread_words():
    world = stories.running()
    world.speak()
    return world


def add_missing_refs(world):
    return world.propose("external", ["e1", *world.propose("external", ["e1"]).missing_refs])


def third_attempt_with_facts():
    world = stories.running(FACT)
    for _ in range(2):
        world.propose("repeated"), world.finish(), world.begin(), world.record()
    return world


def show_the_obstacle_in_the_coming_turns(world):
    for _ in range(3):
        world.record(), world.propose("repeated"), world.finish(), world.begin()
    world.record()
    refusal = world.propose("repeated")
    assert world.goal_state.phase.pending.ready
    return refusal


def reopened_with_a_small_request():
    world = World()
    world.do(events.Edit, "a" * 7900), world.submit()
    world.limits = Limits(verifier_bytes=8000)
    return world


def build_request(world):
    return open_request("chat", world.effect.case, world.limits)


def raise_verifier_bytes(world):
    world.limits = evolve(world.limits, verifier_bytes=16_000)


def reviewed_again():
    world = stories.in_review()
    world.decide(False), world.submit(), world.ask()
    return world


def reject(world):
    world.decide(False)


def accept_and_replace(world):
    world.decide(True), world.do(*REPLACE)


def blocked():
    world = stories.verifying("external")
    world.judge(True)
    return world


def out_of_turns():
    world = World(Budget(turns=1))
    world.play()
    return world


CREATE, REPLACE = (events.Create, "g2", "Other", Budget()), (events.Replace, "g2", "Other", Budget())
BEGIN, NEXT_TURN = send(events.Begin, "t9"), steps(World.finish, World.begin)


def with_a_full_inbox():
    world = World(unread_messages=1)
    world.speak()
    return world


ROWS = [
    # The user's commands.
    retried("no_goal", stories.cleared, send(events.Pause), create=do(*CREATE)),
    retried("no_goal", stories.cleared, BEGIN, create=do(*CREATE)),
    Row(
        "goal_exists",
        World,
        send(*CREATE),
        {"replace": send(*REPLACE), "clear": steps(do(events.Clear), send(*CREATE))},
    ),
    retried("goal_complete", stories.complete, send(events.Edit, "More"), replace=do(*REPLACE)),
    retried("goal_complete", stories.complete, send(events.SetBudget, Budget(turns=3)), replace=do(*REPLACE)),
    retried("goal_complete", stories.complete, send(events.Speak, None), replace=do(*REPLACE)),
    corrected("goal_complete", stories.complete, send(events.Resume), replace=steps(do(*REPLACE), BEGIN)),
    corrected(
        "version_mismatch",
        World,
        send(events.Pause, expect=7),
        read=lambda world: world.send(events.Pause, expect=world.goal.version),
    ),
    corrected("already_active", World, send(events.Resume), begin=BEGIN),
    corrected(
        "awaiting_review",
        stories.in_review,
        send(events.Resume),
        reject=steps(reject, BEGIN),
        accept=steps(accept_and_replace, BEGIN),
    ),
    corrected(
        "review_closed",
        reviewed_again,
        send(events.Decide, "review-t1", True, ""),
        read=lambda world: world.send(events.Decide, world.goal.review.id, True, ""),
    ),
    corrected("objective_blank", World, send(events.Edit, " "), say=send(events.Edit, "Ship")),
    corrected(
        "objective_too_long", World, send(events.Edit, "a" * 16_001), **{"16000": send(events.Edit, "a" * 16_000)}
    ),
    corrected(
        "objective_too_long",
        lambda: World(verifier_bytes=8000),
        send(events.Edit, "a" * 3001),
        **{"3000": send(events.Edit, "a" * 3000)},
    ),
    corrected(
        "invalid_criteria",
        lambda: World(criteria=1),
        send(events.Edit, None, criteria=criteria_named("tests", "docs")),
        remove=send(events.Edit, None, criteria=criteria_named("tests")),
    ),
    corrected("invalid_criteria", World, set_criteria("ax", "ay"), rename=set_criteria("ax", "by")),
    corrected("invalid_criteria", World, set_criteria(" x"), name=set_criteria("ax")),
    corrected("invalid_criteria", World, set_criteria("a "), say=set_criteria("ax")),
    corrected(
        "invalid_criteria", lambda: World(criteria_bytes=1), set_criteria(("a", "xx")), shorten=set_criteria("ax")
    ),
    corrected(
        "invalid_criteria",
        lambda: World(verifier_bytes=8000),
        set_criteria("ax", objective="a" * 3000),
        shorten=set_criteria("ax", objective="a" * 2000),
    ),
    # Workers.
    retried("not_active", stories.paused, BEGIN, resume=do(events.Resume), replace=do(*REPLACE)),
    retried("not_active", stories.complete, BEGIN, replace=do(*REPLACE)),
    retried("not_active", stories.in_review, BEGIN, reject=reject, accept=accept_and_replace),
    retried("not_active", blocked, BEGIN, resume=do(events.Resume), replace=do(*REPLACE)),
    retried("not_active", out_of_turns, BEGIN, resume=do(events.Resume), replace=do(*REPLACE)),
    retried("not_active", stories.paused, send(events.Pause), resume=do(events.Resume)),
    corrected("invalid_id", World, send(events.Begin, "t" * 37), **{"36": send(events.Begin, "t" * 36)}),
    retried("waiting", stories.waiting, BEGIN, wake=do(events.Wake), over=a_minute_passes),
    Row(
        "turn_open",
        stories.running,
        BEGIN,
        {"wait": steps(World.finish, BEGIN), "take over": send(events.Begin, "t9", "t1")},
    ),
    retried("stale_turn", World, lambda world: world.send(events.Finish, world.turn or "t0"), begin=World.begin),
    retried("unread_user_message", with_unread_words, propose(), **{"user's words": World.hear}),
    retried("unread_user_message", with_unread_words, propose_as_host, again=NEXT_TURN),
    corrected("already_heard", with_unread_words, lambda w: w.send(events.Hear, w.turn, (9,)), new=World.hear),
    retried(
        "too_many_unread_messages",
        with_a_full_inbox,
        send(events.Speak, draft(USER, "And this.")),
        turn=World.play,
    ),
    retried(
        "approval_pending",
        stories.asking_approval,
        propose(),
        next=steps(World.finish, lambda world: world.decide(True), World.begin),
    ),
    retried("not_active", stories.awaiting_approval, BEGIN, accept=lambda world: world.decide(True)),
    corrected("awaiting_approval", stories.awaiting_approval, send(events.Resume), reject=lambda w: w.decide(False)),
    retried(
        "request_too_small",
        reopened_with_a_small_request,
        build_request,
        verifier_bytes=raise_verifier_bytes,
        edit=steps(do(events.Edit, "Ship"), World.submit),
    ),
    # The agent.
    corrected(
        "invalid_wait",
        stories.running,
        send(events.Wait, "t1", 3601, "build"),
        **{"3600": send(events.Wait, "t1", 3600, "build")},
    ),
    corrected("query_blank", World, lambda _: needle_of(" "), give=lambda _: needle_of("failed")),
    retried(
        "proposal_already_recorded",
        stories.proposed,
        propose(),
        end=steps(World.finish, lambda world: world.judge(False), World.begin),
    ),
    corrected("reason_blank", stories.running, propose(reason=" "), say=propose(reason="It passes.")),
    corrected("reason_too_long", stories.running, propose(reason="a" * 8001), **{"8000": propose(reason="é" * 8000)}),
    corrected(
        "too_many_evidence_references",
        lambda: stories.running(FACT, FACT, proposal_refs=1),
        propose(refs=["e1", "e2"]),
        **{"at most 1": propose(refs=["e1"]), "none": propose()},
    ),
    corrected(
        "unknown_reference",
        lambda: stories.running(FACT),
        propose(refs=["e1", "e2", "c1"]),
        get_goal=lambda world: world.propose(refs=[entry.ref for entry in world.catalog.entries]),
        **{"e2, c1": propose(refs=["e1"])},
    ),
    retried("no_evidence_references", stories.running, propose("external"), run=World.record),
    retried(
        "infeasible_blocker_external_fact_required",
        lambda: stories.running(PROSE),
        propose("infeasible"),
        run=World.record,
    ),
    retried(
        "immediate_blocker_external_evidence_required",
        lambda: stories.running(PROSE),
        propose("external"),
        run=World.record,
    ),
    corrected(
        "immediate_blocker_external_evidence_required",
        lambda: stories.running(USER, PROSE),
        propose("authority", ["e2"]),
        cite=propose("authority", ["e1", "e2"]),
    ),
    corrected(
        "immediate_blocker_newer_evidence_required",
        lambda: stories.running(FACT, PROSE, FACT),
        propose("external", ["e1"]),
        missingrefs=add_missing_refs,
        leave=propose("external"),
    ),
    corrected(
        "immediate_blocker_newer_evidence_required",
        lambda: stories.running(*[FACT] * 5, proposal_refs=2),
        propose("external", ["e1"]),
        leave=propose("external"),
    ),
    corrected(
        "repeated_blocker_turn_coverage",
        third_attempt_with_facts,
        propose("repeated", ["e3"]),
        leave=propose(None),
        **{"last 3 turns": propose(None, ["e1", "e2", "e3"])},
    ),
    corrected(
        "repeated_blocker_turn_coverage",
        stories.third_attempt,
        propose("repeated"),
        run=show_the_obstacle_in_the_coming_turns,
    ),
]


@pytest.mark.parametrize(
    ("row", "word"), [pytest.param(row, word, id=f"{row.code}: {word}") for row in ROWS for word in row.ways_out]
)
def test_a_refusal_names_an_action_that_clears_it(row, word):
    world = row.story()
    refusal = row.attempt(world)
    assert refusal.code == row.code
    assert word in refusal.message.lower()
    assert not isinstance(row.ways_out[word](world), Refusal)


@pytest.mark.parametrize("story", [stories.paused, stories.in_review, stories.complete])
def test_resume_is_advised_only_where_it_is_allowed(story):
    world = story()
    message = BEGIN(world).message
    assert world.goal.status in message
    assert ("resume" in message.lower()) == (world.send(events.Resume) is None)


@not_under_mutmut
def test_every_refusal_in_the_core_has_a_row():
    assert refusals_not_among(goalkit.core, [row.attempt(row.story()) for row in ROWS]) == []
