"""`Runtime`, `Turn` and `run`: the operations as ordinary calls."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
from goalkit.drivers.requests import Call
from goalkit.drivers.sync import drive
from goalkit.intake.redaction import Redactor
from goalkit.runtime import history
from goalkit.runtime.effects import Checkpointer, Verifier
from goalkit.runtime.facade import RuntimeBase, TurnBase
from goalkit.runtime.following import Follower, GoalEvent
from goalkit.runtime.goal_operations import GoalOperations, Quota
from goalkit.runtime.history import PastVerdict
from goalkit.runtime.loop import run_until_stopped
from goalkit.stores.base import Store


class Turn(TurnBase):
    """One stretch of an agent's work. Once it ends or is voided, using it raises `StaleTurnError`."""

    @property
    def should_stop(self) -> bool:
        """A proposal is ready, a wait was asked for, a budget ran out during this turn, or it is stale."""
        return drive(self.operations.should_stop())

    @property
    def is_stale(self) -> bool:
        """Whether the turn has ended, was taken over, or was voided by a command."""
        return drive(self.operations.is_stale())

    @property
    def proposal(self) -> Proposal | None:
        """The proposal that this turn has recorded, as long as the turn runs and the proposal stands."""
        return drive(self.operations.proposal())

    def catalog(self) -> Catalog:
        return drive(self.operations.catalog())

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None) -> str:
        """Serve a call of one of `tools`. The reply is JSON text; a model's mistake is a refusal in it."""
        return drive(self.operations.call(name, arguments))

    def new_user_messages(self) -> list[str]:
        """What the user has said since the agent last heard. Give it to the model: from now on it counts as heard."""
        return drive(self.operations.new_user_messages())

    def ask_approval(self, tool: str, arguments: object, *, call_id: str | None = None) -> Approval:
        """Ask before each call that needs a person's yes, and make the call only if the status is `approved`.

        If it is `pending`, finish the turn: the goal pauses until `decide` answers. Else tell the model the reason.
        """
        return drive(self.operations.ask_approval(tool, arguments, call_id))

    def approved_calls(self) -> list[Approval]:
        """The approved calls that have not been started, except those whose arguments were changed by redaction.

        There are none if the user has spoken since: the model must hear that first, and may then repeat a call.
        """
        return drive(self.operations.approved_calls())

    def spend(self, tokens: int | Usage) -> None:
        """Count tokens against the budget, at once. They count even if a command has just voided the turn."""
        drive(self.operations.spend(tokens))

    def record_user(self, text: str) -> str | None:
        """Store words of the user's that the model has seen. Returns the ref, or None if it is not evidence."""
        return drive(self.operations.record_words(ProofKind.USER_INPUT, text))

    def record_assistant(self, text: str) -> str | None:
        """Store the agent's words. Returns the ref, or None if it is not evidence."""
        return drive(self.operations.record_words(ProofKind.DELIVERED_OUTPUT, text))

    def record_tool(
        self, name: str, output: object, *, arguments: object = None, failed: bool = False, agent: str | None = None
    ) -> str | None:
        """Store a tool's result, given as text or a JSON value. Returns the ref, or None if it is not evidence.

        `agent` names the sub-agent that called the tool, if it was one.
        """
        return drive(self.operations.record_tool(name, output, arguments, failed, agent))

    def record_messages(self, messages: Iterable[object], format: str = "openai-chat") -> list[str]:
        """Store the evidence in a provider's *new* messages, all or nothing, and return the refs."""
        return drive(self.operations.record_messages(messages, format))

    def finish(self, tokens: int | Usage = 0) -> Goal:
        """End the turn, with any tokens not yet spent. This waits for the verdict and the checkpoint."""
        return drive(self.operations.finish(tokens))

    def fail(self, reason: str | Exception, *, retry_after: float | None = None) -> Goal:
        """End the turn on an error. It does not count as a turn.

        If the exception is a provider's limit or outage, or `retry_after` gives the seconds until a limit ends, the
        goal waits and counts no failure. If the provider's balance is empty, the goal pauses.
        """
        return drive(self.operations.fail(reason, retry_after))


class Runtime(RuntimeBase):
    """One conversation in a store. Any number of runtimes, in any process, may share it.

    Before any text is stored, secrets are hidden in it unless `hide_secrets` is false, and then `redact` is applied.
    A command given `expect=goal.version` raises `ConflictError` if the goal has changed since, and its `by` is kept
    in the journal. `quota(key)` is asked before each turn, and returns None or the reason to stop the goal.
    """

    def __init__(
        self,
        store: Store,
        key: str,
        *,
        verifier: Verifier | None = None,
        checkpointer: Checkpointer | None = None,
        limits: Limits = Limits(),
        prose_tools: Iterable[str] = (),
        redact: Callable[[str], str] | None = None,
        hide_secrets: bool = True,
        quota: Quota | None = None,
    ) -> None:
        redactor = Redactor(redact, hide_secrets=hide_secrets)
        self.operations = GoalOperations(store, key, verifier, checkpointer, limits, prose_tools, redactor, quota)

    @property
    def goal(self) -> Goal | None:
        return drive(self.operations.goal())

    def catalog(self) -> Catalog | None:
        """The present goal's catalog, in a turn or between turns."""
        return drive(self.operations.catalog())

    def create(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> Goal:
        """Start the conversation's goal. `criteria` names the conditions that a finish must meet."""
        return drive(self.operations.create(objective, budget, criteria, by))

    def next_goal(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        by: str | None = None,
    ) -> Goal:
        """Start the first goal, or the one after a complete goal. Unlike `replace`, it never drops unfinished work."""
        return drive(self.operations.create(objective, budget, criteria, by, follows_complete=True))

    def replace(
        self,
        objective: str,
        *,
        budget: Budget = Budget(),
        criteria: Mapping[str, str] | None = None,
        expect: int | None = None,
        by: str | None = None,
    ) -> Goal:
        """Start a new goal in the place of the present one."""
        return drive(self.operations.replace(objective, budget, criteria, expect, by))

    def edit(
        self,
        objective: str | None = None,
        *,
        criteria: Mapping[str, str] | None = None,
        expect: int | None = None,
        by: str | None = None,
    ) -> Goal:
        """Change the objective, the criteria or both. Earlier evidence can no longer be cited."""
        return drive(self.operations.edit(objective, criteria, expect, by))

    def pause(self, *, reason: str | None = None, expect: int | None = None, by: str | None = None) -> Goal:
        return drive(self.operations.pause(reason, expect, by))

    def resume(self, *, budget: Budget | None = None, expect: int | None = None, by: str | None = None) -> Goal:
        """Carry on a stopped or waiting goal. A spent budget is granted again; a new one counts from what is used."""
        return drive(self.operations.resume(budget, expect, by))

    def set_budget(self, budget: Budget, *, expect: int | None = None, by: str | None = None) -> Goal:
        """Give a new budget, counted from what is used. If it equals the goal's `grant`, nothing changes."""
        return drive(self.operations.set_budget(budget, expect, by))

    def clear(self, *, expect: int | None = None, by: str | None = None) -> None:
        """Drop the goal. Its journal and its records stay."""
        drive(self.operations.clear(expect, by))

    def wake(self, *, expect: int | None = None, by: str | None = None) -> Goal:
        """End a wait."""
        return drive(self.operations.wake(expect, by))

    def decide(self, id: str, *, accepted: bool, reason: str = "", by: str | None = None) -> Goal:
        """Answer the review or approval with this id. If it is no longer open, this raises `ConflictError`."""
        return drive(self.operations.decide(id, accepted, reason, by))

    def record_user(self, text: str, *, by: str | None = None) -> str | None:
        """The user speaks. That ends a wait, withdraws a proposal or a review, and shows in the next prompt."""
        return drive(self.operations.record_user(text, by))

    def set_standing_words(self, text: str | None, *, by: str | None = None) -> None:
        """Give the user's words for this goal and all later ones: every prompt and every verifier gets them.

        They take the place of any earlier standing words. None removes them.
        """
        drive(self.operations.set_standing_words(text, by))

    def begin_turn(self, *, takeover: bool | str = False) -> Turn | None:
        """A new turn, or None if the goal is not active or is waiting.

        While a turn is open this raises `ConflictError`. If its worker is dead, pass `takeover`: true, or
        that turn's id.
        """
        turn = drive(self.operations.begin_turn(takeover))
        return Turn(turn) if turn else None

    def current_turn(self) -> Turn | None:
        """The running turn, wherever it began."""
        turn = drive(self.operations.current_turn())
        return Turn(turn) if turn else None

    def evidence(self, ref: str) -> Record:
        """Any record of this conversation, whole."""
        return drive(self.operations.evidence(ref))

    def history(self, *, after: int = 0, limit: int | None = None) -> list[JournalEntry]:
        """The journal, oldest first, from the entry after `seq` number `after`."""
        return drive(history.journal(self.operations.repository, after, limit))

    def events(self, *, after: int = 0) -> Iterator[GoalEvent]:
        """Each change after `seq` number `after`, from any process. It ends only if the conversation is deleted."""
        return iter(Follower(self.store, self.key, after))

    def goals(self) -> list[Goal]:
        """Every goal that the conversation has had, oldest first, each as it was when the next took its place."""
        return drive(history.goals(self.operations.repository))

    def verifications(self) -> Iterator[PastVerdict]:
        """Each past request with its verdict, oldest first."""
        reader = history.Verifications(self.operations.repository)
        while verification := drive(reader.next()):
            yield verification


def run(
    runtime: Runtime,
    agent: Callable[[Turn], int | Usage | None],
    *,
    takeover_after: float | None = None,
    until_wait: bool = False,
) -> Goal:
    """Give `agent` turn after turn until the goal stops. With `until_wait`, also return when the goal waits.

    The agent may return tokens that it has not yet spent. An exception from it fails its turn.

    Another worker's turn is waited for, and taken over if that worker is dead. With `takeover_after`, a turn that has
    been silent for so many seconds is taken over, and any other raises `ConflictError`.
    """
    return drive(
        run_until_stopped(runtime.operations, lambda turn: Call(agent, Turn(turn)), takeover_after, until_wait)
    )
