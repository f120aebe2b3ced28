"""What the sync and the async facades share: the parts that need no storage."""

from collections.abc import Callable

from goalkit.core.notice import Notice
from goalkit.runtime.goal_operations import GoalOperations
from goalkit.runtime.turn_operations import TurnOperations
from goalkit.stores.base import Store
from goalkit.tools.goal_tools import GOAL_TOOLS
from goalkit.tools.spec import ToolSpec


class TurnBase:
    """`operations` are the turn's methods as generators, for goalkit's adapters, which run under both drivers."""

    def __init__(self, operations: TurnOperations) -> None:
        self.operations = operations

    @property
    def key(self) -> str:
        return self.operations.repository.key

    @property
    def id(self) -> str:
        return self.operations.id

    @property
    def prompt(self) -> str:
        """What to send the model to open this turn."""
        return self.operations.prompt

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools to offer the model. They are the same in every turn."""
        return GOAL_TOOLS

    @property
    def hand_off(self) -> bool:
        """Whether this is the last turn of a spent budget, meant for a report."""
        return self.operations.hand_off


class RuntimeBase:
    """`operations` are the runtime's methods as generators, for goalkit's adapters, which run under both drivers."""

    operations: GoalOperations

    @property
    def store(self) -> Store:
        return self.operations.repository.store

    @property
    def key(self) -> str:
        return self.operations.repository.key

    def subscribe(self, listener: Callable[[Notice], object]) -> Callable[[], None]:
        """Hear of each change made to this conversation through this store object, once it is committed.

        The listener runs where the change was made, so it should be quick. What it raises is only logged.
        Returns the function that ends the notices.
        """
        return self.operations.repository.subscribe(listener)
