"""One turn as a framework's hooks see it: what is recorded, which calls may run, and when the run must end.

An adapter only turns its framework's messages into observations. It makes none out of a user-role message,
because frameworks write those too.
"""

import time
import uuid
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from goalkit.core.approvals import ApprovalStatus
from goalkit.core.goal import may_request, should_stop
from goalkit.core.marker import mark
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled
from goalkit.core.pairing import NO_RESULT, last_answers
from goalkit.core.text import is_blank
from goalkit.core.usage import NO_USAGE, Usage, reported_usage
from goalkit.drivers.requests import KeepAlive, Operation, Sleep
from goalkit.errors import StaleTurnError
from goalkit.integrations.history import History, TurnHistory
from goalkit.providers.shapes import Json
from goalkit.runtime.tools import open_turn
from goalkit.runtime.turn_operations import TurnOperations
from goalkit.tools.goal_tools import GOAL_TOOLS

T = TypeVar("T")

NOT_RUN = mark("This call was not run, because the work of this turn is over. Report what is done and what remains.")
AWAITS_APPROVAL = mark("This call was not run. It awaits a person's approval, and the next prompt gives their answer.")

# A result waits up to 20 ms for the rest of its batch, so that calls which end together take one transaction.
_BATCH_CHECKS, _BATCH_CHECK_SECONDS = 10, 0.002
# The batch then shares a transaction with its messages, unless the host's hooks delay the next request for this long.
OVERDUE_SECONDS = 0.1


class UsageMeter:
    """The usage that is yet to be charged: that of each reply, and whatever more a framework's running total shows."""

    def __init__(self) -> None:
        self._replies: deque[Usage] = deque()
        self._read_total: Callable[[], Usage] = Usage
        self._counted = NO_USAGE
        self._model: str | None = None

    def follow(self, read_total: Callable[[], Usage]) -> None:
        """Such a total also has the attempts that reach no hook, such as a reply that fails validation."""
        self._read_total, self._counted = read_total, read_total()

    def add(self, usage: Usage) -> None:
        self._replies.append(usage)

    def take(self) -> list[Usage]:
        """Call it only while no tool runs, or the total could show a sub-agent's reply before `add` has it."""
        usages = [*_drain(self._replies)]
        self._model = usages[-1].model if usages else self._model
        total, counted = self._read_total(), sum(usages, self._counted)
        rest = reported_usage(
            total.input_tokens - counted.input_tokens,
            total.cached_tokens - counted.cached_tokens,
            total.output_tokens - counted.output_tokens,
            self._model,
        )
        self._counted = counted + rest
        return [usage for usage in (rest, *usages) if usage]


class TurnRecorder:
    """Its operations never raise into a framework, which would wrap the error, show it to the model as a
    tool's failure, or run the tool again. The first error ends the run instead, and `close` raises it.
    """

    def __init__(self, turn: TurnOperations, history: History | None) -> None:
        self.meter = UsageMeter()
        self._turn, self.history = turn, TurnHistory(history, turn, self.meter.add) if history else None
        self.prompt, self.is_hand_off, self.logged_types = turn.prompt, turn.hand_off, turn.logged_types
        self.tools = {tool.name: tool for tool in (*GOAL_TOOLS, *(self.history.tools if self.history else ()))}
        # The adapter sets these. The results are those that the run produced after its last request.
        self.has_output_type = False
        self.last_results: list[ToolAnswered] = []

        self.last_words: str | None = None
        self.is_closing = False
        """Whether the model has proposed, and is asked only for its answer."""
        self.error: Exception | None = None
        self._requests = 0
        self._unspent: deque[Usage] = deque()
        self.running_calls: list[ToolCalled] = []
        """The latest reply's calls of the host's tools that have yet to return."""
        # The results that are yet to be stored, each with its call if that is not on record.
        self._unstored: deque[tuple[ToolCalled | None, ToolAnswered]] = deque()
        self._batch_ended_at: float | None = None
        self._is_storing_overdue = False
        # The ids of the approved calls that have begun, and of those that have yet to pass the framework's own gate.
        self._approved_ids: set[str] = set()
        self._replayed_ids: set[str] = set()
        self._may_have_approved_calls = True

    @property
    def is_working(self) -> bool:
        return self.error is None and not self.is_closing

    def may_run(self, tool: str) -> bool:
        """The hand-off is only for a report, so it runs none of the host's tools."""
        return self.is_working and (tool in self.tools or not self.is_hand_off)

    def add_prose_tool(self, name: str) -> None:
        """For a tool that the framework shows to answer in a model's words."""
        self._turn.add_prose_tools([name])

    def remember(self, messages: Iterable[Json]) -> None:
        """Have the next write add `messages` to the history. Without a history, a generator is not even read."""
        if self.history:
            self.history.queue(messages)

    def losing_no_result(self, work: Operation[T]) -> Operation[T]:
        """Run `work`. A result that awaits `catch_up` is stored if that is overdue, or if `work` is cancelled."""
        if not self.history:
            return (yield from work)
        result: T = yield KeepAlive(
            work, self._store_overdue, OVERDUE_SECONDS, lambda: self._guarded(self._store_results())
        )
        return result

    # Before a request

    def catch_up(self, results: Iterable[ToolAnswered]) -> Operation[None]:
        """Store all that has happened since the latest reply. `results` fill in for calls that passed no hook."""
        yield from self._guarded(self._catch_up(results))

    def may_ask(self) -> Operation[bool]:
        """Whether to make the next request."""
        return self.is_working and bool((yield from self._guarded(self._has_more_to_do())))

    def new_user_messages(self) -> Operation[list[str]]:
        """What the adapter must add to the request. A history takes the messages itself, and leaves none."""
        messages = (yield from self._guarded(self._turn.new_user_messages())) or []
        if not self.history:
            return messages
        yield from self._guarded(self.history.add_users_words(messages))
        return []

    def repeat_request(self) -> None:
        """The latest request was refused, and the next is the same one again."""
        self._requests -= 1
        self.is_closing = False

    def has_approved_calls(self) -> Operation[bool]:
        """A turn's own requests are decided only after it, so the store is asked only until it has no more."""
        if self._may_have_approved_calls:
            self._may_have_approved_calls = bool((yield from self._guarded(self._turn.approved_calls())))
        return self._may_have_approved_calls

    def approved_calls(self, tools: Container[str]) -> Operation[list[ToolCalled]]:
        """The calls of `tools` that a person has approved. The adapter makes a reply of them, in place of a request.

        They then take the framework's usual path, so none of its state has to outlive the turn that asked.
        """
        if not (yield from self.has_approved_calls()):
            return []
        approvals = (yield from self._guarded(self._turn.approved_calls())) or ()
        calls = [ToolCalled(f"call_{uuid.uuid4().hex}", it.tool, it.arguments) for it in approvals if it.tool in tools]
        for call in calls:
            if not (yield from self.refusal_of(call)):
                self._replayed_ids.add(call.call_id)
        return [call for call in calls if call.call_id in self._replayed_ids]

    # After a request

    def replied(self, observations: Sequence[Observation], input_tokens: int) -> Operation[None]:
        """Record the model's reply: its prose, its calls, and the results of those that its provider ran."""
        if self.history:
            self.history.replied(input_tokens)
        for each in observations:
            if isinstance(each, AgentSaid) and not is_blank(each.text):
                self.last_words = each.text
        answered = {each.call_id for each in observations if isinstance(each, ToolAnswered)}
        waiting = [each for each in observations if isinstance(each, ToolCalled) and each.call_id not in answered]
        refused = [call for call in waiting if not self.may_run(call.tool)]
        self.running_calls = [call for call in waiting if call not in refused and call.tool not in self.tools]
        self._unspent += self.meter.take()
        yield from self._guarded(self._store([each for each in observations if each not in refused]))

    def refusal_of(self, call: ToolCalled) -> Operation[str | None]:
        """For a call that needs approval: None if it may run now, or else what to tell the model."""
        if call.call_id in self._replayed_ids:
            self._replayed_ids.remove(call.call_id)
            return None
        asking = self._turn.ask_approval(call.tool, call.arguments, call.call_id)
        if not self.may_run(call.tool) or (approval := (yield from self._guarded(asking))) is None:
            return NOT_RUN
        if approval.status is ApprovalStatus.APPROVED:
            self._approved_ids.add(call.call_id)
            return None
        self._take_running(call.call_id)
        if approval.status is ApprovalStatus.PENDING:
            return AWAITS_APPROVAL
        return mark(f"This call was not run, because it has no approval. {approval.reason}")

    def call(self, name: str, arguments: Mapping[str, Any] | str) -> Operation[str]:
        """Serve one of `tools`."""
        yield from self._guarded(self._store_results())  # a proposal may rest on them
        server = self.history if self.history and self.tools[name] in self.history.tools else self._turn
        return (yield from self._guarded(server.call(name, arguments))) or NOT_RUN

    def answered(self, call: ToolCalled, output: str, *, failed: bool) -> Operation[None]:
        """With a history, the result that ends a batch is left to the `catch_up` that follows it at once."""
        if call.tool in self.tools:
            return
        # A framework that runs a call again gives it a second result, so the call is then reported again too.
        again = None if self._take_running(call.call_id) else call
        self._unstored.append((again, ToolAnswered(call.call_id, output, failed, call.tool)))
        may_wait = self.history and not again and call.call_id not in self._approved_ids
        for _ in range(_BATCH_CHECKS if may_wait else 0):
            if not self.running_calls:
                self._batch_ended_at = time.monotonic()
                return
            yield Sleep(_BATCH_CHECK_SECONDS)
        yield from self._guarded(self._store_results())

    def sub_agent_answered(self, agent: str, call: ToolCalled, output: str, *, failed: bool) -> Operation[None]:
        """Record the result of a call that a sub-agent made."""
        yield from self._guarded(self._turn.record_tool(call.tool, output, call.arguments, failed, agent))

    def close(self) -> Operation[None]:
        """Store what is left, however the run ended. If the turn has gone stale, this is what says so."""
        yield from self.catch_up(self.last_results)
        if self.error:
            # A result that could not be stored must not leave an earlier one looking like the newest.
            yield from self.catch_up(())
            raise self.error

    def _has_more_to_do(self) -> Operation[bool]:
        _, goal, turn = yield from open_turn(self._turn.repository, self._turn.id)
        requests_made, self._requests = self._requests, self._requests + 1
        if not should_stop(goal, turn, time.time()):
            return may_request(turn.start, requests_made, self._turn.repository.limits)
        # Models often propose first and answer afterwards. To stop between the two would lose the answer.
        self.is_closing = turn.pending.ready and (self.has_output_type or self.last_words is None)
        return self.is_closing

    def _take_running(self, call_id: str) -> bool:
        for call in [*self.running_calls]:
            if call.call_id == call_id:
                with suppress(ValueError):  # another thread has taken a call with the same id
                    self.running_calls.remove(call)
                    return True
        return False

    def _take_results(self) -> list[Observation]:
        return [each for pair in _drain(self._unstored) for each in pair if each]

    def _store_results(self) -> Operation[None]:
        if results := self._take_results():
            yield from self._turn.observe(results)

    def _store_overdue(self) -> Operation[None]:
        self._is_storing_overdue = True  # before the check, so that `_catch_up` either prevents this or waits for it
        if (ended_at := self._batch_ended_at) and time.monotonic() - ended_at >= OVERDUE_SECONDS:
            yield from self._guarded(self._store_results())
        self._is_storing_overdue = False

    def _catch_up(self, results: Iterable[ToolAnswered]) -> Operation[None]:
        self._batch_ended_at = None
        while self._is_storing_overdue:
            yield Sleep(_BATCH_CHECK_SECONDS)
        self._replayed_ids.clear()  # a model must not get past the gate by using such an id again
        self._unspent += self.meter.take()
        open_calls = yield from self._turn.open_calls()
        returned = self._take_results()
        settled = {each.call_id for each in returned if isinstance(each, ToolAnswered)}
        missed = last_answers([call for call in open_calls if call.call_id not in settled], results)
        if missed and (yield from self._turn.is_stale()):  # a real result may still come, and must find its call
            missed = [result for result in missed if result.content != NO_RESULT]
        yield from self._store([*returned, *missed])

    def _store(self, observations: Sequence[Observation]) -> Operation[None]:
        """Store `observations`, the newest usage and the history's messages in one transaction."""
        while len(self._unspent) > 1:
            with suppress(StaleTurnError):
                yield from self._charge(())
        charging = self._charge(observations)
        yield from self.history.store_with(charging) if self.history else charging

    def _charge(self, observations: Sequence[Observation]) -> Operation[None]:
        """A stale turn is charged too, though it raises. Usage that could not be written is tried again next time."""
        usage = self._unspent.popleft() if self._unspent else NO_USAGE
        try:
            yield from self._turn.observe(observations, usage)
        except StaleTurnError:
            raise
        except Exception:
            self._unspent.appendleft(usage)
            raise

    def _guarded(self, operation: Operation[T]) -> Operation[T | None]:
        try:
            return (yield from operation)
        except Exception as error:  # a host's redact function may raise anything
            self.error = self.error or error
            return None


def _drain(items: deque[T]) -> Iterator[T]:
    """Tools run in threads, so another may add or take items meanwhile."""
    with suppress(IndexError):
        while True:
            yield items.popleft()
