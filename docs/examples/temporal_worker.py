"""A Temporal worker, and a host that drives one goal through it. The agent is scripted, so it needs no model.

Start a server with `temporal server start-dev`, then:

    TEMPORAL_ADDRESS=localhost:7233 python temporal_worker.py

In production the worker and the host are separate processes that open the same `postgresql://` store.
"""

import asyncio
import os
import tempfile
import uuid
from functools import partial
from pathlib import Path

from temporalio.client import Client
from temporalio.worker import Worker

import goalkit
from goalkit.integrations.temporal import GoalHandle, GoalWorkflow, goal_activities


async def agent(key: str, turn: goalkit.AsyncTurn) -> None:
    """A real one sends `turn.prompt` and `turn.tools` to a model, and finds its workspace by `key`."""
    if "Approved" not in turn.prompt:
        await turn.record_tool("deploy", "Production needs the user's approval.", failed=True)
        await turn.call("update_goal", {"status": "blocked", "blockerKind": "authority", "reason": "May I deploy?"})
    else:
        await turn.record_tool("deploy", f"{key} is live.")
        await turn.call("update_goal", {"status": "complete", "reason": "It is deployed."})


def verifier(request: goalkit.VerificationRequest) -> goalkit.Verdict:
    newest = request.evidence[-1]
    return goalkit.Verdict(newest.failed == (request.proposal.status == "blocked"), newest.content)


async def main(store: goalkit.Store) -> None:
    client, queue = await Client.connect(os.environ["TEMPORAL_ADDRESS"]), f"example-{uuid.uuid4()}"

    def runtime_for(key: str) -> goalkit.AsyncRuntime:
        return goalkit.AsyncRuntime(store, key, verifier=verifier)

    activities = goal_activities(runtime_for, lambda key: partial(agent, key))
    async with Worker(client, task_queue=queue, workflows=[GoalWorkflow], activities=activities):
        await runtime_for("shop").create("Deploy the shop")
        goal = GoalHandle(client, "shop", task_queue=queue)

        standing = await goal.run()
        print(standing)
        assert standing.status == "blocked"

        await goal.record_user("Approved.")
        await goal.resume()
        standing = await goal.run()
        print(standing)
        assert standing.status == "complete"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, goalkit.open_store(Path(folder, "goals.db")) as opened:
        asyncio.run(main(opened))
