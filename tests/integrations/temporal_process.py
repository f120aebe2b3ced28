"""A worker process: python -m tests.integrations.temporal_process ADDRESS QUEUE STORE steady|stuck|doomed

Each goal takes three turns. A stuck worker hangs in a phase that the goal's number picks, and prints which.
A doomed one dies the moment that it has committed the user's words.
"""

import asyncio
import functools
import json
import os
import sys

from temporalio.client import Client
from temporalio.worker import Worker

import goalkit
from goalkit.integrations.temporal import GoalWorkflow, goal_activities
from tests.integrations.temporal_rig import BRISK, DONE, accept

TURNS = 3
PHASES = ("working", "proposed", "verifying")


async def main(address, queue, target, temper):
    async def reach(phase, key):
        if temper == "stuck" and phase == PHASES[int(key) % len(PHASES)]:
            print(json.dumps([key, phase]), flush=True)
            await asyncio.Future()

    async def verifier(request):
        await reach("verifying", request.key)
        return accept(request)

    def runtime_for(key):
        runtime = goalkit.AsyncRuntime(store, key, verifier=verifier)
        if temper == "doomed":
            runtime.subscribe(lambda notice: notice.cause == "user_message" and os._exit(9))
        return runtime

    async def agent(key, turn):
        number = (await runtime_for(key).goal()).turn_count + 1
        await turn.record_tool("step", f"step {number}")
        await reach("working", key)
        if number >= TURNS:
            await turn.call("update_goal", DONE)
            await reach("proposed", key)
        return 100

    with goalkit.open_store(target) as store:
        activities = goal_activities(runtime_for, lambda key: functools.partial(agent, key))
        client = await Client.connect(address)
        async with Worker(client, task_queue=queue, workflows=[GoalWorkflow], activities=activities, **BRISK):
            print("ready", flush=True)
            await asyncio.to_thread(sys.stdin.read)  # so that it never outlives the test


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
