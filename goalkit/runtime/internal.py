"""What goalkit's own command line and agents may do with a turn and a goal, beyond what hosts can."""

from collections.abc import Iterable

from goalkit.core.budget import Budget
from goalkit.core.catalog import Catalog, catalog_of
from goalkit.core.observations import Observation
from goalkit.core.proposal import Proposal
from goalkit.core.reducer import NO_GOAL, running
from goalkit.core.state import Closing, GoalState
from goalkit.drivers.sync import drive
from goalkit.intake.values import text_of
from goalkit.runtime.repository import error_for
from goalkit.runtime.sync import Runtime, Turn
from goalkit.stores.format.goal import ATTACHMENTS, Attachment


class InternalTurn:
    def __init__(self, turn: Turn) -> None:
        self._operations = turn._operations

    @property
    def is_stale(self) -> bool:
        return running(drive(self._operations.repository.state()), self._operations.id) is None

    @property
    def proposal(self) -> Proposal | None:
        live = running(drive(self._operations.repository.state()), self._operations.id)
        return live[1].pending.proposal if live else None

    @property
    def has_proposal(self) -> bool:
        return self.proposal is not None

    def advise(self, text: str) -> None:
        """Put `text` in the next prompt, as feedback on this turn."""
        drive(self._operations.advise(text))

    def propose_complete(self, reason: str) -> None:
        """Propose on the agent's behalf, unless the user has said something that it has yet to hear."""
        drive(self._operations.propose_complete(reason))

    def observe(self, observations: Iterable[Observation]) -> list[str]:
        return drive(self._operations.observe(observations))

    def report_workspace(self, tree_before: str, tree: str, check_result: str | None = None) -> None:
        """Say which files the turn began and ended with, each as a hash, and what the check gave, if one ran."""
        drive(self._operations.report_workspace(tree_before, tree, check_result))


class InternalRuntime:
    def __init__(self, runtime: Runtime) -> None:
        self._operations, self._repository = runtime._operations, runtime._operations.repository

    @property
    def awaited_worker(self) -> str | None:
        """Whose verdict or checkpoint the goal awaits, if anyone's."""
        goal = drive(self._repository.state()).goal
        return goal.phase.turn.worker if goal and isinstance(goal.phase, Closing) else None

    @property
    def catalog(self) -> Catalog | None:
        state = drive(self._repository.state())
        return catalog_of(state.goal.catalog, state.last_record, self._repository.limits) if state.goal else None

    @property
    def grant(self) -> Budget:
        """The budget as it was last given. `Goal.budget` is the sum of all grants."""
        return self._goal().meter.grant

    def set_budget(self, budget: Budget, *, by: str | None = None) -> None:
        """Give a new budget, counted from what is used. If it equals the `grant`, nothing changes."""
        drive(self._operations.set_budget(budget, None, by))

    def attachment(self, name: str) -> str | None:
        """The text that was attached to the present goal under this name, if any."""
        goal = drive(self._repository.state()).goal
        head = self._repository.store.load(self._repository.key, ATTACHMENTS[name], None)
        return head.value.text if goal and head and head.value.goal_id == goal.revision.goal_id else None

    def attach(self, name: str, text: str) -> None:
        """Keep `text` with the present goal. It is not evidence, and it is stored as it is given."""
        store, key, document = self._repository.store, self._repository.key, ATTACHMENTS[name]
        attachment = Attachment(self._goal().revision.goal_id, text_of(text, "text"))
        while not store.commit(key, document, store.load(key, document, None), attachment, []):
            pass

    def _goal(self) -> GoalState:
        if (goal := drive(self._repository.state()).goal) is None:
            raise error_for(NO_GOAL)
        return goal
