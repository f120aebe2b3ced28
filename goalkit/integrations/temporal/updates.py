"""Sending an update within a server's limits on how many, and how large, may be in flight."""

import asyncio
import json
import random
import uuid
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from weakref import WeakValueDictionary

from temporalio.client import Client, WithStartWorkflowOperation, WorkflowUpdateFailedError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from goalkit.errors import ConflictError
from goalkit.integrations.temporal.errors import as_goalkit_errors, is_busy
from goalkit.integrations.temporal.messages import Standing, UpdateArguments, WorkflowSettings
from goalkit.integrations.temporal.workflow import GoalWorkflow

_SHORTEST_GAP_SECONDS, _LONGEST_GAP_SECONDS = 0.2, 3.0

# A worker's answer to a workflow task repeats each update in it, even one that it refuses, and an answer of over
# 4 MB terminates the workflow. Only the sender can prevent that, so it sends large updates one at a time.
_LARGE_BYTES = 100_000
_LARGE_UPDATE_LOCKS: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], asyncio.Lock] = WeakValueDictionary()


async def send_update(
    client: Client,
    workflow_id: str,
    task_queue: str,
    settings: WorkflowSettings,
    name: str,
    arguments: Sequence[UpdateArguments],
) -> Standing:
    """Start the workflow unless it is running, and send the update until the workflow takes it."""
    # A run applies an id once, even if the call that first sent it failed.
    update_id, waited_seconds = uuid.uuid4().hex, 0.0

    async def send() -> Standing:
        start = WithStartWorkflowOperation(
            GoalWorkflow.run,
            settings,
            id=workflow_id,
            task_queue=task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        try:
            standing: Standing = await client.execute_update_with_start_workflow(
                name, args=arguments, id=update_id, result_type=Standing, start_workflow_operation=start
            )
        except RPCError:
            # The start holds the same error, which asyncio would log as never retrieved.
            with suppress(RPCError):
                await start.workflow_handle()
            raise
        return standing

    async with _lock_of(workflow_id) if sum(map(size_of, arguments)) > _LARGE_BYTES else nullcontext():
        with as_goalkit_errors():
            while True:
                try:
                    return await send()
                except (RPCError, WorkflowUpdateFailedError) as error:
                    if not is_busy(error):
                        raise
                    if waited_seconds >= settings.retry_seconds:
                        message = f"The workflow was too busy for {name} for {waited_seconds:.0f} s. Use a Runtime."
                        raise ConflictError(message, code="workflow_busy") from error
                gap = random.uniform(0.5, 1) * min(max(waited_seconds, _SHORTEST_GAP_SECONDS), _LONGEST_GAP_SECONDS)
                await asyncio.sleep(gap)
                waited_seconds += gap


def size_of(arguments: UpdateArguments) -> int:
    """The bytes of its texts, as Temporal's converter writes them: with everything but ASCII escaped."""
    return sum(len(json.dumps(value)) for value in vars(arguments).values() if isinstance(value, str | dict))


def _lock_of(workflow_id: str) -> asyncio.Lock:
    return _LARGE_UPDATE_LOCKS.setdefault((asyncio.get_running_loop(), workflow_id), asyncio.Lock())
