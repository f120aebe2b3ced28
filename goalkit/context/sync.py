"""`Context`: a conversation whose old messages the model can fold into blocks."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from goalkit.context.operations import BaseContext
from goalkit.context.rules.status import ContextStatus
from goalkit.drivers.sync import drive


class Context(BaseContext):
    """The messages of one conversation, and the view of them to send to the model.

    All of it is in the store, so any number of threads and processes can open the same key. `count_tokens`
    takes a text; the default counts one token for each CJK character, and one for every four others.
    `redact` is applied to the texts of every message, and to every summary, before they are stored.
    """

    def extend(self, messages: Iterable[object]) -> list[str]:
        """Append new messages, as mappings or SDK objects, all or none. Returns their refs."""
        return drive(self._operations.extend(messages))

    def view(self, *, tags: bool = True, alternate: bool = False, tokens: int | None = None) -> list[Any]:
        """The messages to send, as a copy. They are dicts, typed so that any SDK takes them with no cast.

        With `tags`, those of users and tools show their refs. With `alternate`, neighbours of one role are merged.
        If the view is over `tokens`, its largest tool results are cut to their heads and tails.
        """
        return drive(self._operations.view(tags, alternate, tokens))

    def fit(
        self, summarise: Callable[[list[dict[str, Any]]], str] | None = None, *, tokens: int | None = None
    ) -> ContextStatus:
        """If the view is over `tokens` (by default, the window), fold its oldest ranges until it is well within.

        `summarise` takes the messages of a range and returns their summary; the default needs no model. The status
        is still over if the summaries were refused, or if what is never folded takes more than `tokens`.
        """
        return drive(self._operations.fit(summarise, tokens))

    def call(self, name: str, arguments: Mapping[str, object] | str) -> str:
        """Serve the model's call of one of `tools`. Returns JSON text; a model's mistake never raises."""
        return drive(self._operations.call(name, arguments))

    def originals(self, block_id: str | int) -> list[dict[str, Any]]:
        """The messages in a block, its children's too, as they came in."""
        return drive(self._operations.originals(block_id))

    def status(self) -> ContextStatus:
        """How full the view is, its blocks, what can be folded, and a nudge for the model when due."""
        return drive(self._operations.status())
