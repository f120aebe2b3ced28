"""Writing a turn's history in the same transactions as its goal.

That halves the commits. It also lets the goal decide whether the history may be written at all: not once the
conversation is deleted or has another goal, and not while another turn is open, because a late message would then come
between that turn's calls and their results.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

from goalkit.context.operations import ContextOperations
from goalkit.core.goal import open_turn_of
from goalkit.core.reducer import STALE, running
from goalkit.drivers.requests import Operation
from goalkit.errors import StaleTurnError, StoreError
from goalkit.providers.shapes import Json
from goalkit.runtime.repository import error_for
from goalkit.runtime.turn_operations import TurnOperations
from goalkit.stores import calls
from goalkit.stores.base import Head
from goalkit.stores.format.goal import GOAL, StoredGoal

T = TypeVar("T")
# The arguments of `Store.commit`.
_Commit: TypeAlias = tuple[Any, ...]


class _LostRace(Exception):
    pass


class Transactions:
    def __init__(self, turn: TurnOperations, context: ContextOperations) -> None:
        self._turn, self._context = turn, context
        self._store, self._key = turn.repository.store, turn.repository.key
        # A history that is kept elsewhere needs transactions of its own.
        self._is_beside_goal = context.store is self._store and context.key == self._key
        self._goal_head: Head[StoredGoal] | None = None

    def together(self, recording: Operation[T], messages: Sequence[Json]) -> Operation[T]:
        """Run `recording`, and add `messages` with its commit, or afterwards if it makes none for a live turn."""

        def commit_goal(goal: _Commit) -> Operation[object]:
            nonlocal messages
            _, _, base, *_ = goal
            if not (messages and self._is_beside_goal and base and running(base.value.state, self._turn.id)):
                return (yield self._store.commit, goal)

            def commit_both(history: _Commit) -> Operation[object]:
                if not (heads := (yield self._store.commit_together, ([goal, history],))):
                    raise _LostRace  # the goal's operation must step again first
                self._goal_head = heads[0]
                return heads[1]

            try:
                yield from self._committing_by(commit_both, self._context.extend(messages))
            except _LostRace:
                return None
            except StoreError:
                raise
            except Exception:  # a message that the context refuses must not cost the evidence; it raises again below
                return (yield self._store.commit, goal)
            messages = ()
            return self._goal_head

        try:
            result = yield from self._committing_by(commit_goal, recording)
        except StaleTurnError:
            yield from self.while_allowed(self._context.extend(messages))
            raise
        yield from self.while_allowed(self._context.extend(messages))
        return result

    def while_allowed(self, writing: Operation[T]) -> Operation[T]:
        """Run an operation of the context. It raises `StaleTurnError` in place of a commit that the goal forbids."""

        def commit(history: _Commit) -> Operation[object]:
            head = self._goal_head = yield from calls.load(self._store, self._key, GOAL, self._goal_head)
            if head is None or not self._may_write(head.value):
                raise error_for(STALE)
            if not self._is_beside_goal:
                return (yield self._context.store.commit, history)
            goal_is_unchanged = self._key, GOAL, head, head.value, (), 0
            heads = yield self._store.commit_together, ([goal_is_unchanged, history],)
            return heads[1] if heads else None

        return self._committing_by(commit, writing)

    def _may_write(self, stored: StoredGoal) -> bool:
        goal = stored.state.goal
        if goal is None or goal.revision.goal_id != self._turn.goal_id:
            return False
        return (turn := open_turn_of(goal)) is None or turn.id == self._turn.id

    def _committing_by(self, commit: Callable[[_Commit], Operation[object]], operation: Operation[T]) -> Operation[T]:
        """`operation`, with `commit` serving each of its calls of `Store.commit`."""
        try:
            request = next(operation)
            while True:
                try:
                    if isinstance(request, tuple) and request[0] in (self._store.commit, self._context.store.commit):
                        answer = yield from commit(request[1])
                    else:
                        answer = yield request
                except Exception as error:
                    request = operation.throw(error)
                else:
                    request = operation.send(answer)
        except StopIteration as stop:
            result: T = stop.value
            return result
