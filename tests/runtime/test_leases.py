"""By default a driver leaves a live turn alone, takes a dead worker's over, and keeps what that worker had done."""

import asyncio
import subprocess
import sys
import threading
import time

import pytest

import goalkit
from goalkit import Limits, Runtime, run
from goalkit.core.events import Begin
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.drivers.sync import drive
from goalkit.runtime import holders
from goalkit.runtime.aio import take_one_turn
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedAgent, ScriptedVerifier
from tests.audit.tampering import audited

DONE = {"status": "complete", "reason": "Done."}
FOR_EVER = Limits(lease_seconds=10_000)


def runtime_of(store, limits=FOR_EVER, verifier=None):
    runtime = Runtime(store, "chat", verifier=verifier or ScriptedVerifier(True), limits=limits)
    if runtime.goal is None:
        runtime.create("Ship it")
    return runtime


def causes(runtime):
    return [entry.cause for entry in runtime.history()]


def test_a_second_driver_waits_for_a_live_one_and_returns_its_result(store, monkeypatch):
    is_watching, wait = threading.Event(), store.wait_for_change
    monkeypatch.setattr(store, "wait_for_change", lambda *arguments: is_watching.set() or wait(*arguments))
    results, idle = [], ScriptedAgent()
    second = threading.Thread(target=lambda: results.append(run(runtime_of(store), idle)))
    run(runtime_of(store), ScriptedAgent([lambda turn: second.start() or is_watching.wait(), DONE]))
    second.join()
    assert (results[0].status, idle.prompts, "takeover" in causes(runtime_of(store))) == ("complete", [], False)


@pytest.mark.parametrize("its_clock", [0, 86_400], ids=["the same clock", "a clock that is ahead"])
def test_a_silent_turn_is_taken_over_within_30_seconds(store, monkeypatch, its_clock):
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(store, "wait_for_change", lambda *arguments: now.append(now.pop() + arguments[3]))
    runtime = runtime_of(store, Limits())
    drive(runtime.operations.repository.apply(Begin(1000.0 + its_clock, "t1", holder="elsewhere:1")))
    assert run(runtime, ScriptedAgent(DONE)).status == "complete"
    assert 1020 < now[0] <= 1030


@pytest.mark.skipif(sys.platform != "linux", reason="It needs /proc.")
def test_a_killed_holder_on_this_machine_is_not_waited_for(sqlite_target):
    work = "lambda turn: print(flush=True) or time.sleep(600)"
    code = f"import goalkit as g, sys, time; g.run(g.Runtime(g.open_store(sys.argv[1]), 'chat', verifier=id), {work})"
    with goalkit.open_store(sqlite_target) as store:
        runtime = runtime_of(store)
        with subprocess.Popen([sys.executable, "-c", code, sqlite_target], stdout=subprocess.PIPE) as worker:
            try:
                worker.stdout.readline()
                with pytest.raises(goalkit.ConflictError):
                    run(runtime, print, takeover_after=10_000)
            finally:
                worker.kill()  # it is not waited for until the block ends, so it stays a zombie
            assert run(runtime, ScriptedAgent(DONE)).status == "complete"


@pytest.mark.parametrize("holder", [None, "", "elsewhere:999999999", ":999999999", "this process"])
def test_no_other_holder_is_taken_for_dead(holder):
    assert not holders.is_known_dead(holders.this_process() if holder == "this process" else holder)


def test_an_interrupted_driver_hands_its_turn_over_and_that_is_no_strike(store):
    def interrupt(turn):
        raise KeyboardInterrupt

    for _ in range(25):
        with pytest.raises(KeyboardInterrupt):
            run(runtime_of(store), interrupt)
    assert "cut short" in runtime_of(store).begin_turn().prompt


@pytest.mark.parametrize("during", ["the turn", "the verdict"])
def test_so_does_a_cancelled_one(any_store, during):
    async def main():
        is_stuck = asyncio.Event()

        async def hang(_):
            is_stuck.set()
            await asyncio.Event().wait()

        async def propose(turn):
            await turn.call("update_goal", DONE)

        runtime = goalkit.AsyncRuntime(any_store, "chat", verifier=hang, limits=FOR_EVER)
        working = asyncio.create_task(take_one_turn(runtime, hang if during == "the turn" else propose))
        await is_stuck.wait()
        assert not await take_one_turn(runtime, propose)
        working.cancel()
        await asyncio.gather(working, return_exceptions=True)

    runtime = runtime_of(any_store)
    asyncio.run(main())
    assert run(runtime, ScriptedAgent(DONE), takeover_after=10_000).status == "complete"


def test_a_patient_driver_still_shows_life_within_the_lease(store):
    runtime = runtime_of(store, Limits(lease_seconds=1))

    def work(turn):
        while "heartbeat" not in causes(runtime):
            time.sleep(0.02)

    assert run(runtime, ScriptedAgent([work, DONE]), takeover_after=10_000).status == "complete"


def called(runtime, call_id="c"):
    turn = SupervisedTurn(runtime.begin_turn(takeover=True))
    turn.observe([ToolCalled(call_id, "refund", '{"order": 7}')])
    return turn


def answer_late(turn, call_id="c"):
    with pytest.raises(goalkit.StaleTurnError):
        turn.observe([AgentSaid("I paid."), ToolAnswered(call_id, "Refund 4711 was paid."), ToolAnswered("x", "No.")])


@pytest.mark.parametrize(
    "void",
    [
        lambda runtime: (runtime.pause(), runtime.resume()),
        lambda runtime: runtime.edit("Ship it today"),
        lambda runtime: runtime.begin_turn(takeover=True).finish(),
        lambda runtime: called(runtime),  # the new turn uses the same id
    ],
    ids=["pause", "edit", "a later turn", "the same id"],
)
def test_a_late_result_of_a_recorded_call_is_kept_once_and_nothing_else_is(any_store, void):
    runtime = runtime_of(any_store, verifier=(verifier := ScriptedVerifier(True)))
    turn = called(runtime)
    void(runtime)
    answer_late(turn), answer_late(turn)
    run(runtime, ScriptedAgent(DONE), takeover_after=0)
    seen = [(record.content, record.arguments) for record in verifier.requests[0].evidence if record.tool != "goalkit"]
    assert seen == [("Refund 4711 was paid.", '{"order": 7}')]
    assert audited(any_store).fault is None


def test_a_verdict_that_has_not_seen_a_late_result_does_not_count(store):
    def judge(request):
        answer_late(old)
        return goalkit.Verdict(True, "Fine.")

    runtime = runtime_of(store, verifier=judge)
    old, new = called(runtime), runtime.begin_turn(takeover=True)
    new.call("update_goal", DONE)
    assert new.finish().status == "active"


@pytest.mark.parametrize("end", ["replace", "delete"])
def test_a_late_result_reaches_no_other_goal_and_brings_no_conversation_back(any_store, end):
    runtime = runtime_of(any_store)
    turn = called(runtime)
    runtime.pause()
    runtime.replace("Other") if end == "replace" else goalkit.delete_conversation(any_store, "chat")
    answer_late(turn)
    assert "late_result" not in causes(runtime)
    assert [key for key, _ in goalkit.list_conversations(any_store)] == ["chat"] * (end == "replace")


def test_a_replys_tokens_and_evidence_are_one_commit_and_a_voided_turn_is_still_charged(store):
    runtime = runtime_of(store)
    turn = runtime.begin_turn().operations
    drive(turn.observe([AgentSaid("Hello.")], 10))
    assert (causes(runtime)[2:], runtime.goal.tokens_used) == (["evidence"], 10)
    runtime.pause()
    with pytest.raises(goalkit.StaleTurnError):
        drive(turn.observe([AgentSaid("Hello again.")], 5))
    assert runtime.goal.tokens_used == 15
