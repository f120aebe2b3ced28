"""A worker, a store and one goal on the server that GOALKIT_TEST_TEMPORAL names."""

import asyncio
import functools
import os
import uuid
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import timedelta

import pytest
from attrs import define
from temporalio.client import Client
from temporalio.service import RPCError
from temporalio.worker import Replayer, Worker

import goalkit
from goalkit.integrations.temporal import GoalHandle, GoalWorkflow, goal_activities

KEY = "chat"
DONE = {"status": "complete", "reason": "It is done."}
# So that a test need not wait long for a heartbeat to be sent, or for another worker to pick a workflow up.
BRISK = {
    "max_heartbeat_throttle_interval": timedelta(seconds=0.2),
    "sticky_queue_schedule_to_start_timeout": timedelta(seconds=1),
}
# A workflow task that a worker takes with it as it goes is given to another after this long.
SOON = timedelta(seconds=2)


def on_event_loop(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(asyncio.wait_for(test(*arguments, **fixtures), 90))

    return run


def accept(request):
    return goalkit.Verdict(True, "Accepted.")


async def stuck(turn):
    await asyncio.Future()


def address():
    return os.environ.get("GOALKIT_TEST_TEMPORAL") or pytest.skip("GOALKIT_TEST_TEMPORAL is not set")


async def until(condition):
    while not condition():
        await asyncio.sleep(0.02)


@define
class Rig:
    client: Client
    queue: str
    runtime: goalkit.Runtime
    goal: GoalHandle

    @property
    def execution(self):
        return self.client.get_workflow_handle(self.goal.workflow_id)

    def causes(self):
        return [entry.cause for entry in self.runtime.history()]

    def worker(self, agent, runtime_for=None, agent_for=None, **options):
        activities = goal_activities(runtime_for or (lambda key: self.runtime), agent_for or (lambda key: agent))
        return Worker(
            self.client, task_queue=self.queue, workflows=[GoalWorkflow], activities=activities, **BRISK, **options
        )

    async def start_workflow(self, *, history_events=1000, **options):
        """With settings that a handle does not offer."""
        settings = replace(self.goal._settings, history_events=history_events)
        await self.client.start_workflow(
            GoalWorkflow.run, settings, id=self.goal.workflow_id, task_queue=self.queue, **options
        )

    async def histories(self):
        """Of the newest run and of each that it continues, oldest first."""
        runs = [await self.execution.fetch_history()]
        while earlier := runs[0].events[0].workflow_execution_started_event_attributes.continued_execution_run_id:
            runs.insert(0, await self.client.get_workflow_handle(self.goal.workflow_id, run_id=earlier).fetch_history())
        return runs

    async def events(self, kind):
        """The attributes of every event of this kind."""
        field = f"{kind}_event_attributes"
        return [getattr(e, field) for run in await self.histories() for e in run.events if e.HasField(field)]


@asynccontextmanager
async def rig_for(store, *, verifier=accept, limits=goalkit.Limits(), budget=goalkit.Budget(), **timings):
    """Whatever the test does, its history must replay afterwards."""
    client, queue = await Client.connect(address(), identity="tests"), uuid.uuid4().hex
    runtime = goalkit.Runtime(store, KEY, verifier=verifier, limits=limits)
    runtime.create("Do the job", budget=budget)
    rig = Rig(client, queue, runtime, GoalHandle(client, KEY, task_queue=queue, **timings))
    try:
        yield rig
        for history in await rig.histories():
            await Replayer(workflows=[GoalWorkflow]).replay_workflow(history)
    finally:
        with suppress(RPCError):  # it has ended already
            await rig.execution.terminate()
