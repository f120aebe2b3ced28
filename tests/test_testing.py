import pytest

import goalkit
from goalkit.testing import ScriptedAgent, ScriptedVerifier

COMPLETE = {"status": "complete", "reason": "It is done."}


def play(agent, verifier):
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.Runtime(store, "test", verifier=verifier)
        runtime.create("Do it")
        return goalkit.run(runtime, agent)


def test_each_argument_is_one_turn_or_one_ruling():
    agent = ScriptedAgent(
        ["Done, I think.", COMPLETE],
        [lambda turn: turn.record_tool("shell", "12 passed"), COMPLETE],
    )
    verifier = ScriptedVerifier(goalkit.Verdict(False, "Run the tests."), True)
    goal = play(agent, verifier)
    assert (goal.status, goal.turn_count) == ("complete", 2)
    assert ["Run the tests." in prompt for prompt in agent.prompts] == [False, True]
    assert [record.content for record in verifier.requests[1].evidence] == ["Done, I think.", "12 passed"]


def test_a_refused_proposal_shows_in_the_replies():
    agent = ScriptedAgent({**COMPLETE, "evidenceRefs": ["e99"]})
    play(agent, ScriptedVerifier())
    assert [reply["code"] for reply in agent.replies] == ["unknown_reference"]


def test_an_agent_past_its_script_goes_idle():
    goal = play(ScriptedAgent(COMPLETE), ScriptedVerifier(False))
    assert (goal.status, goal.pause_kind) == ("paused", "idle")


def test_a_verifier_past_its_script_accepts_nothing():
    goal = play(ScriptedAgent(COMPLETE), ScriptedVerifier())
    assert (goal.status, goal.pause_kind) == ("paused", "verifier_error")
    assert "no ruling for request 1" in goal.last_reason


def test_a_scripted_exception_is_raised():
    assert "No such model" in play(ScriptedAgent(COMPLETE), ScriptedVerifier(RuntimeError("No such model"))).last_reason
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.Runtime(store, "test", verifier=ScriptedVerifier())
        runtime.create("Do it")
        with pytest.raises(TimeoutError):
            ScriptedAgent(TimeoutError())(runtime.begin_turn())


@pytest.mark.parametrize("double", [ScriptedAgent, ScriptedVerifier])
@pytest.mark.parametrize("step", [None, 5, [[COMPLETE]], TimeoutError])
def test_a_malformed_script_is_refused_at_once(double, step):
    with pytest.raises(ValueError, match="not"):
        double(step)
