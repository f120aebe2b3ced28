"""Workers that die, hang or wake late, and stores that fail, on a real Temporal server."""

import asyncio
import json
import sys
import threading
import uuid
from collections import Counter
from contextlib import asynccontextmanager
from pathlib import Path

import pytest

pytest.importorskip("temporalio")

from temporalio.client import (
    Client,
    WorkflowExecutionStatus,
    WorkflowFailureError,
    WorkflowHistory,
    WorkflowUpdateStage,
)
from temporalio.testing import ActivityEnvironment
from temporalio.worker import Replayer

import goalkit
from goalkit.integrations.temporal import GoalHandle, GoalWorkflow, goal_activities
from goalkit.integrations.temporal.messages import TurnAttempt
from goalkit.testing import ScriptedAgent
from tests.integrations.temporal_process import PHASES, TURNS
from tests.integrations.temporal_rig import DONE, KEY, SOON, accept, address, on_event_loop, rig_for, stuck, until

HERE = Path(__file__).parent


@asynccontextmanager
async def worker_process(queue, target, temper):
    command = [sys.executable, "-m", "tests.integrations.temporal_process", address(), queue, target, temper]
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, cwd=HERE.parents[1])
    try:
        assert await process.stdout.readline() == b"ready\n"
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


@pytest.mark.parametrize("count", [12, pytest.param(50, marks=pytest.mark.optin)])
@on_event_loop
async def test_goals_on_two_workers_all_finish_though_one_is_killed(postgres_target, count):
    client, queue = await Client.connect(address()), uuid.uuid4().hex
    with goalkit.open_store(postgres_target) as store:
        runtimes = {str(number): goalkit.Runtime(store, str(number)) for number in range(count)}
        for runtime in runtimes.values():
            runtime.create("Take three steps")
        goals = [GoalHandle(client, key, task_queue=queue, heartbeat_seconds=3) for key in runtimes]
        async with worker_process(queue, postgres_target, "stuck") as victim:
            # It alone gets the first few, so that it is sure to die in every phase.
            for goal in goals[: len(PHASES)]:
                await goal.start()
            caught = dict([json.loads(await victim.stdout.readline()) for _ in PHASES])
            async with worker_process(queue, postgres_target, "steady"):
                await asyncio.gather(*(goal.start() for goal in goals[len(PHASES) :]))
                while len(caught) < 2 * len(PHASES):
                    caught.update([json.loads(await victim.stdout.readline())])
                victim.kill()
                executions = [client.get_workflow_handle(goal.workflow_id) for goal in goals]
                await asyncio.gather(*(execution.result() for execution in executions))

        assert set(caught.values()) == set(PHASES)
        for key, runtime in runtimes.items():
            goal, causes = runtime.goal, Counter(entry.cause for entry in runtime.history())
            assert (goal.status, goal.turn_count, goal.tokens_used) == ("complete", TURNS, 100 * TURNS)
            assert (causes["turn_finished"], causes["complete"]) == (TURNS, 1)
            assert causes["takeover"] or key not in caught
        for execution in executions[: len(PHASES)]:
            await Replayer(workflows=[GoalWorkflow]).replay_workflow(await execution.fetch_history())


@on_event_loop
async def test_a_command_is_not_repeated_when_its_worker_dies_just_after_the_commit(sqlite_target):
    with goalkit.open_store(sqlite_target) as store:
        async with rig_for(store) as rig:
            rig.runtime.pause()
            await rig.start_workflow(task_timeout=SOON)
            async with worker_process(rig.queue, sqlite_target, "doomed") as doomed:
                update = asyncio.ensure_future(rig.goal.record_user("Ship it."))
                assert await doomed.wait() == 9
            async with rig.worker(stuck):
                await update
                await rig.goal.record_user("Ship it.")
            assert rig.causes() == ["create", "pause", "user_message", "user_message"]


@on_event_loop
async def test_a_silent_workers_turn_is_taken_over_and_its_writes_are_refused(store, monkeypatch):
    turns = []

    async def agent(turn):
        turns.append(turn)
        if len(turns) == 1:
            await stuck(turn)
        monkeypatch.undo()  # or this turn would be taken for dead too, on a slow machine
        with pytest.raises(goalkit.StaleTurnError):
            await turns[0].record_tool("pytest", "12 passed")
        await turn.call("update_goal", DONE)

    async with rig_for(store, heartbeat_seconds=2, poll_seconds=0.1) as rig, rig.worker(agent):
        await rig.goal.start()
        await until(lambda: turns)
        await asyncio.sleep(2.5)
        assert len(turns) == 1
        monkeypatch.setattr("temporalio.activity.heartbeat", lambda: None)
        assert (await rig.goal.run()).turn_count == 1
        assert rig.causes().count("takeover") == 1


@pytest.mark.parametrize("takeover", [None, "first"])
@on_event_loop
async def test_an_attempt_that_wakes_late_cannot_take_its_successors_turn(store, takeover):
    runtime, agent = goalkit.Runtime(store, KEY, verifier=accept), ScriptedAgent(DONE)
    runtime.create("Do the job")
    first = runtime.begin_turn()
    successor = runtime.begin_turn(takeover=first.id)
    *_, take_turn = goal_activities(lambda key: runtime, lambda key: agent)
    late = TurnAttempt(key=KEY, takeover=takeover and first.id, turn_seconds=60)
    assert await ActivityEnvironment().run(take_turn, late) is False
    assert (runtime.goal.open_turn.id, agent.prompts) == (successor.id, [])


@on_event_loop
async def test_a_turn_cut_short_by_a_shutdown_or_a_cancel_is_taken_over(store):
    async with rig_for(store, poll_seconds=0.1, heartbeat_seconds=2) as rig:
        async with rig.worker(stuck):
            await rig.start_workflow(task_timeout=SOON)
            await until(lambda: rig.runtime.goal.open_turn)
        async with rig.worker(stuck):
            await until(lambda: "takeover" in rig.causes())
            await rig.execution.cancel()
            with pytest.raises(WorkflowFailureError):
                await rig.execution.result()
            assert (await rig.execution.describe()).status == WorkflowExecutionStatus.CANCELED
        async with rig.worker(ScriptedAgent(DONE)):
            assert (await rig.goal.run()).turn_count == 1
        assert rig.causes().count("takeover") == 2


@on_event_loop
async def test_a_cancel_lets_an_update_under_way_finish(store):
    async with rig_for(store) as rig, rig.worker(stuck):
        await rig.goal.start()
        update = await rig.execution.start_update("pause", wait_for_stage=WorkflowUpdateStage.ACCEPTED)
        await rig.execution.cancel()
        assert (await update.result())["status"] == "paused"


@on_event_loop
async def test_a_verifier_that_always_hangs_trips_the_takeover_breaker(store):
    async def agent(turn):
        """On a store in memory it never yields, so it cannot overrun its turn."""
        await turn.call("update_goal", DONE)

    timings = {"turn_seconds": 0.1, "heartbeat_seconds": 0.5, "poll_seconds": 0.1}
    limits = goalkit.Limits(takeovers=2)
    async with rig_for(store, verifier=stuck, limits=limits, **timings) as rig, rig.worker(agent):
        assert (await rig.goal.run()).status == "paused"
        assert "taken over 2 times" in rig.runtime.goal.last_reason


@on_event_loop
async def test_an_outage_is_waited_out_for_retry_seconds_and_no_longer(store):
    def runtime_for(key):
        if outages and outages.pop():
            raise goalkit.StoreError("The database is down.")
        return rig.runtime

    async with rig_for(store, poll_seconds=0.125, retry_seconds=0.25) as rig:
        async with rig.worker(ScriptedAgent("A step.", "Another.", DONE), runtime_for):
            # A good look and a good turn part the first two spells, so each gets the whole time.
            outages = [True, True, False, False, True, True]
            await rig.goal.start()
            assert (await rig.execution.result())["status"] == "complete"
            assert not outages

            rig.runtime.replace("Do the next job")
            outages = [True] * 10
            await rig.start_workflow(history_events=1)
            with pytest.raises(WorkflowFailureError) as failure:
                await rig.execution.result()
        assert failure.value.cause.message.endswith("The last: StoreError: The database is down.")
        assert len(outages) == 7


@on_event_loop
async def test_a_runtime_with_no_verifier_fails_the_workflow_at_once(store):
    async with rig_for(store, verifier=None) as rig, rig.worker(stuck):
        with pytest.raises(goalkit.TransitionError, match="A turn needs a verifier"):
            await rig.goal.run()


@on_event_loop
async def test_sync_agents_do_not_share_the_event_loops_small_pool(store):
    # One more than `asyncio.to_thread` would run at once on any machine.
    everyone = threading.Barrier(33, timeout=30)

    def agent(turn):
        everyone.wait()
        turn.call("update_goal", DONE)

    runtimes = {str(n): goalkit.Runtime(store, str(n), verifier=accept) for n in range(everyone.parties)}
    *_, take_turn = goal_activities(runtimes.get, lambda key: agent)
    for runtime in runtimes.values():
        runtime.create("Meet the others")
    attempts = [TurnAttempt(key=key, takeover=None, turn_seconds=60) for key in runtimes]
    await asyncio.gather(*(ActivityEnvironment().run(take_turn, attempt) for attempt in attempts))
    assert {runtime.goal.status for runtime in runtimes.values()} == {"complete"}


@pytest.mark.parametrize("format", [1, 2])
@on_event_loop
async def test_a_history_from_an_earlier_release_still_replays(format):
    """Each has turns, a wait, a failed turn, every update of its release and a stop. Never record one again."""
    history = WorkflowHistory.from_json("goal", (HERE / f"temporal_history_{format}.json").read_text())
    assert (await Replayer(workflows=[GoalWorkflow]).replay_workflow(history)).replay_failure is None
