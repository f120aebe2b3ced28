"""The worker's side: activities that run the operations, with heartbeats, threads and a timer for the agent."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from temporalio import activity

from goalkit.core.usage import Tokens
from goalkit.drivers import aio, sync
from goalkit.drivers.aio import in_own_thread
from goalkit.drivers.requests import Operation
from goalkit.errors import InputError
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
from goalkit.integrations.temporal.turns import attempt_turn, look_at
from goalkit.runtime.aio import AsyncRuntime, AsyncTurn
from goalkit.runtime.goal_operations import GoalOperations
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
    """

    def operations_for(key: str) -> GoalOperations:
        runtime = runtime_for(key)
        if not isinstance(runtime, Runtime | AsyncRuntime):
            raise InputError(f"runtime_for must return a Runtime or an AsyncRuntime, not {type(runtime).__name__}.")
        return runtime._operations

    @activity.defn(name=LOOK)
    async def look(key: str) -> Look:
        with as_failures():
            return await _perform(look_at(operations_for(key).repository))

    @activity.defn(name=APPLY_COMMAND)
    async def run_command(command: GoalUpdate) -> Standing:
        with as_failures():
            operations = operations_for(command.key)
            await _perform(apply_command(operations, command))
            return (await _perform(look_at(operations.repository))).standing

    @activity.defn(name=TAKE_TURN)
    async def take_turn(attempt: TurnAttempt) -> bool:
        with as_failures():
            operations, agent = operations_for(attempt.key), agent_for(attempt.key)
            is_async = aio.is_async(agent)

            async def run_agent(turn: TurnOperations) -> object:
                return await _within(attempt.turn_seconds, _start(agent, turn, is_async))

            # A thread cannot be cancelled, and the next turn's agent must not meet it in the same workspace.
            operation = attempt_turn(operations, attempt.takeover, run_agent, cancellable=is_async)
            return await with_heartbeats(aio.drive(operation))

    return [look, run_command, take_turn]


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
