"""The worker's side: activities that run the operations, with heartbeats, threads and a timer for the agent."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from temporalio import activity

from goalkit.core.goal import goal_in, rest_seconds
from goalkit.core.reducer import running
from goalkit.core.usage import Tokens
from goalkit.drivers import aio, sync
from goalkit.drivers.aio import in_own_thread
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import InputError
from goalkit.integrations.adapter import Adapter
from goalkit.integrations.temporal.commands import apply_command
from goalkit.integrations.temporal.errors import as_failures
from goalkit.integrations.temporal.heartbeats import with_heartbeats
from goalkit.integrations.temporal.messages import (
    APPLY_COMMAND,
    LOOK,
    TAKE_TURN,
    GoalUpdate,
    Look,
    Standing,
    TurnAttempt,
)
from goalkit.runtime.aio import AsyncRuntime, AsyncTurn
from goalkit.runtime.loop import seconds_until_due, take_one_turn
from goalkit.runtime.repository import GoalRepository
from goalkit.runtime.sync import Runtime, Turn
from goalkit.runtime.turn_operations import TurnOperations

T = TypeVar("T")
Agent: TypeAlias = Callable[[Turn], Tokens | None] | Callable[[AsyncTurn], Awaitable[Tokens | None]]


def goal_activities(
    runtime_for: Callable[[str], Runtime | AsyncRuntime], agent_for: Callable[[str], Agent]
) -> Sequence[Callable[..., Any]]:
    """The activities to give the `Worker` that runs `GoalWorkflow`.

    Both functions take a conversation's key. They run on the event loop, for every activity, so they should be
    quick. An `async def` agent gets an `AsyncTurn`; any other gets a `Turn`, and a thread of its own.
    A `GoalAgent` gets the kind of turn that its runtime has.
    """

    def checked_runtime(key: str) -> Runtime | AsyncRuntime:
        runtime = runtime_for(key)
        if not isinstance(runtime, Runtime | AsyncRuntime):
            raise InputError(f"runtime_for must return a Runtime or an AsyncRuntime, not {type(runtime).__name__}.")
        return runtime

    @activity.defn(name=LOOK)
    async def look(key: str) -> Look:
        with as_failures():
            return await _perform(_look_at(checked_runtime(key).operations.repository))

    @activity.defn(name=APPLY_COMMAND)
    async def run_command(command: GoalUpdate) -> Standing:
        with as_failures():
            operations = checked_runtime(command.key).operations
            await _perform(apply_command(operations, command))
            return (await _perform(_look_at(operations.repository))).standing

    @activity.defn(name=TAKE_TURN)
    async def take_turn(attempt: TurnAttempt) -> bool:
        with as_failures():
            runtime, agent = checked_runtime(attempt.key), agent_for(attempt.key)
            # A thread cannot be cancelled, and the next turn's agent must not meet it in the same workspace.
            # An adapter stops by itself, once it has recorded the results of the tools that are running.
            is_cancellable = aio.is_async(agent)
            is_async = is_cancellable or (isinstance(agent, Adapter) and isinstance(runtime, AsyncRuntime))

            async def run_agent(turn: TurnOperations) -> object:
                return await _within(attempt.turn_seconds, _start(agent, turn, is_async))

            def agent_call(turn: TurnOperations) -> Call:
                def until_stale() -> Operation[None]:
                    return turn.repository.wait_while(lambda state: running(state, turn.id))

                return Call(run_agent, turn, until_stale if is_cancellable else None)

            return await with_heartbeats(aio.drive(take_one_turn(runtime.operations, agent_call, attempt.takeover)))

    return [look, run_command, take_turn]


def _look_at(repository: GoalRepository) -> Operation[Look]:
    stored = yield from repository.read()
    goal, state, at = goal_in(stored.state), stored.state.goal, time.time()
    open_turn = goal.open_turn if goal else None
    return Look(
        standing=Standing(
            status=goal.status if goal else None,
            version=stored.state.version,
            turn_count=goal.turn_count if goal else 0,
            review_id=goal.review.id if goal and goal.review else None,
            approval_ids=tuple(approval.id for approval in goal.approvals) if goal else (),
        ),
        at=at,
        entries=stored.entries,
        open_turn=open_turn.id if open_turn else None,
        rest_seconds=rest_seconds(state, at, repository.limits) if state else 0.0,
        lease_seconds=(seconds_until_due(stored.state, repository.limits) or 0.0) if state and state.lease else 0.0,
    )


async def _start(agent: Callable[[Any], Any], turn: TurnOperations, is_async: bool) -> object:
    if is_async:
        return await agent(AsyncTurn(turn))
    answer = await in_own_thread(agent, Turn(turn))
    if inspect.iscoroutine(answer):
        answer.close()
        raise InputError("The agent returned a coroutine. Make it an async def, or a functools.partial of one.")
    return answer


async def _within(seconds: float, working: Awaitable[T]) -> T:
    timer = asyncio.timeout(seconds)
    try:
        async with timer:
            return await working
    except TimeoutError:
        if not timer.expired():
            raise
        raise TimeoutError(f"The turn took over {seconds:g} s. If it needs longer, raise turn_seconds.") from None


def _perform(operation: Operation[T]) -> Awaitable[T]:
    return in_own_thread(sync.drive, operation)
