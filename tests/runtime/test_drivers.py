"""Drivers that share a conversation, return at a wait, or meet a clock that is set back."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import goalkit
from goalkit import AsyncRuntime, ConflictError, Limits, Runtime, Verdict, run, run_async
from goalkit.testing import ScriptedAgent
from tests.runtime.goals import DONE, Judge, start

SILENCE_SECONDS = 1.5


def wait(seconds):
    return lambda turn: turn.call("wait_goal", {"seconds": seconds}) and None


def rival_is_kept_out(store):
    """Outlast the silence that would allow a takeover, and then try one from another thread."""
    time.sleep(SILENCE_SECONDS * 1.2)
    with ThreadPoolExecutor(1) as pool:
        rival = pool.submit(run, Runtime(store, "chat", verifier=Judge()), print, takeover_after=SILENCE_SECONDS)
    return isinstance(rival.exception(), ConflictError)


@pytest.mark.parametrize("is_async", [False, True])
def test_a_live_driver_keeps_its_turn_through_a_long_tool_call_and_a_long_verdict(store, is_async):
    def verifier(request):
        return Verdict(rival_is_kept_out(store), "Judged.")

    def agent(turn):
        assert rival_is_kept_out(store)
        turn.call("update_goal", DONE)

    async def async_agent(turn):
        assert await asyncio.to_thread(rival_is_kept_out, store)
        await turn.call("update_goal", DONE)

    runtime = start(store, verifier)
    if is_async:
        twin = AsyncRuntime(store, "chat", verifier=verifier)
        goal = asyncio.run(run_async(twin, async_agent, takeover_after=SILENCE_SECONDS))
    else:
        goal = run(runtime, agent, takeover_after=SILENCE_SECONDS)
    causes = {entry.cause for entry in runtime.history()}
    assert (goal.status, goal.turn_count, causes & {"takeover", "turn_failed"}) == ("complete", 1, set())


def test_a_silent_turn_is_taken_over(store):
    runtime = start(store)
    runtime.begin_turn(), time.sleep(0.1)
    assert run(runtime, ScriptedAgent(DONE), takeover_after=0.05).status == "complete"


@pytest.mark.parametrize("seconds", [-1, float("nan"), "60", True])
def test_a_bad_silence_is_refused(store, seconds):
    with pytest.raises(ValueError, match="takeover_after"):
        run(start(store), print, takeover_after=seconds)


def test_a_queue_can_come_back_when_the_wait_is_over(store):
    runtime = start(store)
    goal = run(runtime, wait(3600), until_wait=True)
    assert run(runtime, pytest.fail, until_wait=True).wake_at == goal.wake_at > time.time() + 3000
    runtime.wake()
    assert run(runtime, ScriptedAgent(DONE), until_wait=True).status == "complete"


@pytest.mark.parametrize("set_back_seconds", [1.5, 3600])
def test_a_wait_is_no_longer_than_was_asked_when_the_clock_is_set_back(store, monkeypatch, set_back_seconds):
    steady, offset = [1000.0], [0.0]
    monkeypatch.setattr("time.monotonic", lambda: steady[0])
    monkeypatch.setattr("time.time", lambda: steady[0] + offset[0])

    def rest(key, document, known, seconds, is_following):
        steady[0], offset[0] = steady[0] + seconds, -set_back_seconds

    monkeypatch.setattr(store, "wait_for_change", rest)
    assert run(start(store), ScriptedAgent(wait(5), DONE)).status == "complete"
    assert steady == [1005.0]


def test_an_exception_that_cannot_be_printed_fails_the_turn(store):
    class Unprintable(Exception):
        def __str__(self):
            raise RuntimeError

    goal = run(start(store, limits=Limits(turn_failures=1)), ScriptedAgent(Unprintable()))
    assert (goal.pause_kind, "Unprintable" in goal.last_reason) == ("turn_failures", True)


def test_a_usage_limit_is_neither_a_turn_nor_a_failure_and_ends_in_a_pause(store):
    runtime = start(store, limits=Limits(turn_failures=1, limit_wait_seconds=100))
    for expected_seconds in (60, 40):
        goal = runtime.begin_turn().fail("Quota.", retry_after=60)
        assert (goal.turn_count, round(goal.wake_at - goal.updated_at)) == (0, expected_seconds)
        runtime.wake()
    assert runtime.begin_turn().fail("Quota.", retry_after=60).pause_kind is goalkit.PauseKind.PROVIDER_LIMIT
