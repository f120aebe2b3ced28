"""`AsyncContext`: `Context` for an event loop."""

from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

from goalkit.context.operations import BaseContext
from goalkit.context.rules.status import ContextStatus
from goalkit.drivers.aio import drive


class AsyncContext(BaseContext):
    """A `Context` whose methods are awaited, and never block the loop on storage."""

    async def extend(self, messages: Iterable[object]) -> list[str]:
        """See `Context.extend`."""
        return await drive(self._operations.extend(messages))

    async def view(self, *, tags: bool = True, alternate: bool = False, tokens: int | None = None) -> list[Any]:
        """See `Context.view`."""
        return await drive(self._operations.view(tags, alternate, tokens))

    async def fit(
        self,
        summarise: Callable[[list[dict[str, Any]]], str | Awaitable[str]] | None = None,
        *,
        tokens: int | None = None,
    ) -> ContextStatus:
        """See `Context.fit`. `summarise` may be async; a sync one runs in a thread."""
        return await drive(self._operations.fit(summarise, tokens))

    async def call(self, name: str, arguments: Mapping[str, object] | str) -> str:
        """See `Context.call`."""
        return await drive(self._operations.call(name, arguments))

    async def originals(self, block_id: str | int) -> list[dict[str, Any]]:
        """See `Context.originals`."""
        return await drive(self._operations.originals(block_id))

    async def status(self) -> ContextStatus:
        """See `Context.status`."""
        return await drive(self._operations.status())
