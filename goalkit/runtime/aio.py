"""`AsyncRuntime`, `AsyncTurn` and `run_async`: the same operations, awaited.

Each method does what its namesake in `Runtime` or `Turn` does. A property that reads the store, such as
`goal` or `should_stop`, is a method here.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from typing import Any

from goalkit.core.approvals import Approval
from goalkit.core.budget import Budget
from goalkit.core.catalog import Catalog
from goalkit.core.evidence import ProofKind, Record
from goalkit.core.goal import Goal
from goalkit.core.limits import Limits
from goalkit.core.proposal import Proposal
from goalkit.core.transition import JournalEntry
from goalkit.core.usage import Usage
from goalkit.drivers.aio import drive
from goalkit.drivers.requests import Call
from goalkit.intake.redaction import Redactor
from goalkit.runtime import history, loop
from goalkit.runtime.effects import AsyncCheckpointer, AsyncVerifier, Checkpointer, Verifier
from goalkit.runtime.facade import RuntimeBase, TurnBase
from goalkit.runtime.following import Follower, GoalEvent
from goalkit.runtime.goal_operations import AsyncQuota, GoalOperations, Quota
from goalkit.runtime.history import PastVerdict
from goalkit.stores.base import Store


class AsyncTurn(TurnBase):
    """A `Turn` for async agents."""

    async def should_stop(self) -> bool:
        return await drive(self.operations.should_stop())

    async def is_stale(self) -> bool:
        return await drive(self.operations.is_stale())

    async def proposal(self) -> Proposal | None:
        return await drive(self.operations.proposal())

    async def catalog(self) -> Catalog:
        return await drive(self.operations.catalog())

    async def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        return await drive(self.operations.call(name, arguments))

    async def new_user_messages(self) -> list[str]:
        return await drive(self.operations.new_user_messages())

    async def ask_approval(self, tool: str, arguments: object, *, call_id: str | None = None) -> Approval:
        return await drive(self.operations.ask_approval(tool, arguments, call_id))

    async def approved_calls(self) -> list[Approval]:
        return await drive(self.operations.approved_calls())

    async def spend(self, tokens: int | Usage) -> None:
        await drive(self.operations.spend(tokens))

    async def record_user(self, text: str) -> str | None:
        return await drive(self.operations.record_words(ProofKind.USER_INPUT, text))

    async def record_assistant(self, text: str) -> str | None:
        return await drive(self.operations.record_words(ProofKind.DELIVERED_OUTPUT, text))

    async def record_tool(
        self, name: str, output: object, *, arguments: object = None, failed: bool = False, agent: str | None = None
    ) -> str | None:
        return await drive(self.operations.record_tool(name, output, arguments, failed, agent))

    async def record_messages(self, messages: Iterable[object], format: str = "openai-chat") -> list[str]:
        return await drive(self.operations.record_messages(messages, format))

    async def finish(self, tokens: int | Usage = 0) -> Goal:
        """End the turn. A command that overtakes the verdict or the checkpoint cancels it."""
        return await drive(self.operations.finish(tokens))

    async def fail(self, reason: str | Exception, *, retry_after: float | None = None) -> Goal:
        return await drive(self.operations.fail(reason, retry_after))


class AsyncRuntime(RuntimeBase):
    """A `Runtime` that never blocks the event loop. A sync verifier or checkpointer runs in a thread."""

    def __init__(
        self,
        store: Store,
        key: str,
        *,
        verifier: Verifier | AsyncVerifier | None = None,
        checkpointer: Checkpointer | AsyncCheckpointer | None = None,
        limits: Limits = Limits(),
        prose_tools: Iterable[str] = (),
        redact: Callable[[str], str] | None = None,
        hide_secrets: bool = True,
        quota: Quota | AsyncQuota | None = None,
    ) -> None:
        redactor = Redactor(redact, hide_secrets=hide_secrets)
        self.operations = GoalOperations(store, key, verifier, checkpointer, limits, prose_tools, redactor, quota)

    async def goal(self) -> Goal | None:
        return await drive(self.operations.goal())

    async def catalog(self) -> Catalog | None:
        return await drive(self.operations.catalog())

    async def create(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> Goal:
        return await drive(self.operations.create(objective, budget, criteria, by))

    async def next_goal(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> Goal:
        return await drive(self.operations.create(objective, budget, criteria, by, follows_complete=True))

    async def replace(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        expect: int | None = None,
        by: str | None = None,
    ) -> Goal:
        return await drive(self.operations.replace(objective, budget, criteria, expect, by))

    async def edit(
        self,
        objective: str | None = None,
        *,
        criteria: Mapping[str, str] | None = None,
        expect: int | None = None,
        by: str | None = None,
    ) -> Goal:
        return await drive(self.operations.edit(objective, criteria, expect, by))

    async def pause(self, *, reason: str | None = None, expect: int | None = None, by: str | None = None) -> Goal:
        return await drive(self.operations.pause(reason, expect, by))

    async def resume(self, *, budget: Budget | None = None, expect: int | None = None, by: str | None = None) -> Goal:
        return await drive(self.operations.resume(budget, expect, by))

    async def set_budget(self, budget: Budget, *, expect: int | None = None, by: str | None = None) -> Goal:
        return await drive(self.operations.set_budget(budget, expect, by))

    async def clear(self, *, expect: int | None = None, by: str | None = None) -> None:
        await drive(self.operations.clear(expect, by))

    async def wake(self, *, expect: int | None = None, by: str | None = None) -> Goal:
        return await drive(self.operations.wake(expect, by))

    async def decide(self, id: str, *, accepted: bool, reason: str = "", by: str | None = None) -> Goal:
        return await drive(self.operations.decide(id, accepted, reason, by))

    async def record_user(self, text: str, *, by: str | None = None) -> str | None:
        return await drive(self.operations.record_user(text, by))

    async def set_standing_words(self, text: str | None, *, by: str | None = None) -> None:
        await drive(self.operations.set_standing_words(text, by))

    async def begin_turn(self, *, takeover: bool | str = False) -> AsyncTurn | None:
        turn = await drive(self.operations.begin_turn(takeover))
        return AsyncTurn(turn) if turn else None

    async def current_turn(self) -> AsyncTurn | None:
        turn = await drive(self.operations.current_turn())
        return AsyncTurn(turn) if turn else None

    async def evidence(self, ref: str) -> Record:
        return await drive(self.operations.evidence(ref))

    async def history(self, *, after: int = 0, limit: int | None = None) -> list[JournalEntry]:
        return await drive(history.journal(self.operations.repository, after, limit))

    def events(self, *, after: int = 0) -> AsyncIterator[GoalEvent]:
        return aiter(Follower(self.store, self.key, after))

    async def goals(self) -> list[Goal]:
        return await drive(history.goals(self.operations.repository))

    async def verifications(self) -> AsyncIterator[PastVerdict]:
        reader = history.Verifications(self.operations.repository)
        while verification := await drive(reader.next()):
            yield verification


async def run_async(
    runtime: AsyncRuntime,
    agent: Callable[[AsyncTurn], Awaitable[int | Usage | None]],
    *,
    takeover_after: float | None = None,
    until_wait: bool = False,
) -> Goal:
    """`run` for an async agent. If the task is cancelled, any other worker may take its turn over at once."""
    return await drive(
        loop.run_until_stopped(
            runtime.operations, lambda turn: Call(agent, AsyncTurn(turn)), takeover_after, until_wait
        )
    )


async def take_one_turn(runtime: AsyncRuntime, agent: Callable[[AsyncTurn], Awaitable[int | Usage | None]]) -> bool:
    """One turn of `run_async`. It returns false at once if no turn is due."""
    return await drive(loop.take_one_turn(runtime.operations, lambda turn: Call(agent, AsyncTurn(turn))))
