import threading

import pytest

import goalkit
from goalkit import Budget, Limits, Runtime, run
from goalkit.testing import ScriptedAgent, ScriptedVerifier

DONE = {"status": "complete", "reason": "Done."}


def start(store, *rulings, budget=Budget(), limits=Limits(back_off_seconds=0)):
    runtime = Runtime(store, "chat", verifier=ScriptedVerifier(*rulings), limits=limits)
    runtime.create("Ship it", budget=budget)
    return runtime


def test_a_false_claim_is_fed_back_and_the_run_goes_on(store):
    agent = ScriptedAgent(DONE, DONE)
    goal = run(start(store, goalkit.Verdict(False, "3 FAILED"), True), agent)
    assert (goal.status, goal.turn_count, "3 FAILED" in agent.prompts[1]) == ("complete", 2, True)


def test_returned_tokens_count_and_earn_a_hand_off(store):
    hand_offs = []
    goal = run(start(store, budget=Budget(tokens=10)), lambda turn: hand_offs.append(turn.hand_off) or 10)
    assert (hand_offs, goal.tokens_used, goal.limit_kind) == ([False, True], 20, "token_budget")


def test_exceptions_fail_turns_with_back_off(store, monkeypatch):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(store, "wait_for_change", lambda *arguments: now.append(now.pop() + arguments[3]))
    goal = run(start(store, limits=Limits()), ScriptedAgent(*[ConnectionError("No such model")] * 3))
    assert (goal.pause_kind, goal.turn_count, now) == ("turn_failures", 0, [1003.0])
    assert "ConnectionError: No such model" in goal.last_reason


def test_a_turn_that_an_edit_voided_is_no_failure(store):
    runtime = start(store, True)
    agent = ScriptedAgent([lambda turn: runtime.edit("Ship it today"), "Too late."], DONE)
    assert run(runtime, agent).status == "complete"
    assert "turn_failed" not in [entry.cause for entry in runtime.history()]


def test_it_takes_over_at_first_but_never_fights_a_later_rival(store):
    runtime = start(store)
    runtime.begin_turn()
    with pytest.raises(goalkit.ConflictError):
        run(runtime, ScriptedAgent(lambda turn: runtime.begin_turn(takeover=True)), takeover_after=0)


@pytest.mark.parametrize(("command", "status"), [("wake", "complete"), ("pause", "paused"), ("clear", "paused")])
def test_a_wait_notices_another_connections_command(sqlite_target, command, status):
    with goalkit.open_store(sqlite_target) as store, goalkit.open_store(sqlite_target) as other:
        runtime = start(store, True)
        timer = threading.Timer(0.05, getattr(Runtime(other, "chat"), command))
        runtime.subscribe(lambda notice: notice.goal.wake_at and timer.start())
        goal = run(runtime, ScriptedAgent(lambda turn: turn.call("wait_goal", {"seconds": 3600}), DONE))
        timer.join()
    assert goal.status == status


def test_with_no_goal_there_is_nothing_to_run(store):
    with pytest.raises(goalkit.TransitionError, match="no goal"):
        run(Runtime(store, "chat", verifier=ScriptedVerifier()), ScriptedAgent())


def test_an_async_agent_is_named_as_the_cause(store):
    async def agent(turn): ...

    assert "run_async" in run(start(store), agent).last_reason


def test_tokens_that_are_not_whole_are_refused_and_not_lost_in_silence(store):
    with pytest.raises(ValueError, match="tokens"):
        run(start(store), lambda turn: 1800.5)
