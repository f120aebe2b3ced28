"""More updates, and larger ones, than a real Temporal server takes at once or in one run."""

import asyncio

import pytest

pytest.importorskip("temporalio")

import goalkit
from goalkit.testing import ScriptedAgent
from tests.integrations.temporal_rig import DONE, SOON, on_event_loop, rig_for, stuck, until


def words_in(rig):
    entries = rig.runtime.history()
    return [rig.runtime.evidence(entry.detail).content for entry in entries if entry.cause == "user_message"]


def megabyte(number):
    return f"{number:02}".ljust(999_000, "x")


@on_event_loop
async def test_more_updates_than_may_be_in_flight_all_land_once(store):
    messages = [f"message {number:02}" for number in range(14)]
    async with rig_for(store) as rig, rig.worker(stuck):
        await asyncio.gather(*map(rig.goal.record_user, messages))
        assert sorted(words_in(rig)) == messages


@on_event_loop
async def test_a_workflow_that_stays_busy_is_a_conflict(store, monkeypatch):
    monkeypatch.setattr("goalkit.integrations.temporal.workflow._FULL_HISTORY_EVENTS", 0)
    async with rig_for(store, retry_seconds=0.3) as rig, rig.worker(stuck):
        rig.runtime.pause()
        await rig.goal.start()
        with pytest.raises(goalkit.ConflictError, match="too busy for record_user"):
            await rig.goal.record_user("Hello.")
        assert words_in(rig) == []


@on_event_loop
async def test_an_update_is_sent_again_if_a_signal_keeps_the_workflow_from_ending_with_it(store, monkeypatch):
    loop, load, signalled = asyncio.get_running_loop(), store.load, []

    def load_after_a_signal(*given):
        """The first look's workflow task also holds the update, and is about to end the workflow."""
        if not signalled:
            signalled.append(True)
            asyncio.run_coroutine_threadsafe(rig.execution.signal("nudge"), loop).result()
        return load(*given)

    async with rig_for(store) as rig, rig.worker(stuck):
        goalkit.run(rig.runtime, ScriptedAgent(DONE))
        monkeypatch.setattr(store, "load", load_after_a_signal)
        assert (await rig.goal.run()).status == "complete"


@pytest.mark.parametrize("count", [3, pytest.param(55, marks=pytest.mark.optin)])
@on_event_loop
async def test_megabytes_of_updates_in_one_turn_start_new_runs_and_leave_the_turn_alone(store, count, monkeypatch):
    if count < 12:  # too few to fill a real history
        monkeypatch.setattr("goalkit.integrations.temporal.workflow._FULL_HISTORY_BYTES", 1_500_000)
    turns, release = [], asyncio.Event()

    async def agent(turn):
        turns.append(turn.id)
        await release.wait()
        await turn.call("update_goal", DONE)

    messages = [megabyte(number) for number in range(count)]
    async with rig_for(store, heartbeat_seconds=2) as rig, rig.worker(agent):
        await rig.goal.start()
        await until(lambda: turns)
        await asyncio.gather(*map(rig.goal.record_user, messages))
        while len(await rig.events("workflow_execution_signaled")) < 6:  # longer than a silent turn would last
            await asyncio.sleep(0.2)
        assert (rig.runtime.goal.open_turn.id, sorted(words_in(rig))) == (turns[0], messages)
        assert len(await rig.histories()) > max(1, count // 12)
        release.set()
        assert (await rig.goal.run()).status == "complete"
        assert "takeover" not in rig.causes()


@on_event_loop
async def test_a_turn_that_outlived_its_run_is_taken_over_once_its_worker_is_gone(store, monkeypatch):
    async def agent(turn):
        await turn.call("update_goal", DONE)

    monkeypatch.setattr("goalkit.integrations.temporal.workflow._FULL_HISTORY_BYTES", 500_000)
    async with rig_for(store, heartbeat_seconds=2) as rig:
        async with rig.worker(stuck):
            await rig.start_workflow(task_timeout=SOON)
            await until(lambda: rig.runtime.goal.open_turn)
            await rig.goal.record_user(megabyte(0))
            while not await rig.events("workflow_execution_signaled"):
                await asyncio.sleep(0.2)
        async with rig.worker(agent):
            assert (await rig.goal.run()).status == "complete"
        assert rig.causes().count("takeover") == 1
