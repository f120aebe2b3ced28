"""What the sync and the async facades share: the parts that need no storage."""

from collections.abc import Callable

from goalkit.runtime.book import Notice
from goalkit.runtime.conversation import Conversation
from goalkit.runtime.work import Work
from goalkit.wire.tools import GOAL_TOOLS
from goalkit.wire.toolspec import ToolSpec


class TurnBase:
    def __init__(self, work: Work) -> None:
        self._work = work

    @property
    def id(self) -> str:
        return self._work.id

    @property
    def prompt(self) -> str:
        """What to send the model to open this turn."""
        return self._work.prompt

    @property
    def tools(self) -> tuple[ToolSpec, ...]:
        """The tools to offer the model. They are the same in every turn."""
        return GOAL_TOOLS

    @property
    def hand_off(self) -> bool:
        """Whether this is the last turn of a spent budget, meant for a report."""
        return self._work.hand_off


class RuntimeBase:
    _conversation: Conversation

    @property
    def key(self) -> str:
        return self._conversation.book.key

    def subscribe(self, listener: Callable[[Notice], object]) -> Callable[[], None]:
        """Hear of each change made to this conversation through this store object, once it is committed.

        The listener runs where the change was made, so it should be quick. What it raises is only logged.
        Returns the function that ends the notices.
        """
        return self._conversation.book.subscribe(listener)
