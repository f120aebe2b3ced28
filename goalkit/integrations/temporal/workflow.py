"""The workflow: look at the store, then take a turn or rest, and look again.

A change to the order of its timers and activities breaks running workflows, unless `workflow.patched` guards it.
"""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import NoReturn

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import (
    ActivityError,
    ApplicationError,
    ApplicationErrorCategory,
    FailureError,
    is_cancelled_exception,
)

from goalkit.core.goal import Status
from goalkit.integrations.temporal.messages import (
    APPLY_COMMAND,
    BUSY,
    LOOK,
    STOP_MEMO,
    TAKE_TURN,
    TURN_IS_ALIVE,
    GoalUpdate,
    Look,
    Standing,
    TurnAttempt,
    UpdateArguments,
    Verb,
    WorkflowSettings,
)

_ONCE = RetryPolicy(maximum_attempts=1)
_FIVE_TIMES = RetryPolicy(maximum_attempts=5)
_NO_ARGUMENTS = UpdateArguments()
_RIVAL_POLL_SECONDS = 5.0
_STORE_TIMEOUT = timedelta(minutes=1)
_SHORTEST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 1.0, 60.0
# A server warns at about these sizes. It terminates a workflow at five times as much, and takes 2,000 updates a run.
_FULL_HISTORY_BYTES, _FULL_HISTORY_EVENTS = 10_000_000, 10_000


# The sandbox would import all of goalkit again, native kernels included, for every run. Replay tests guard this
# class in its place.
@workflow.defn(name="goalkit.Goal", sandboxed=False)
class GoalWorkflow:
    """Drives one conversation's goal until it is complete or cleared. Give it to a `Worker`; use a `GoalHandle`."""

    @workflow.init
    def __init__(self, settings: WorkflowSettings) -> None:
        self._settings = settings
        self._commands = asyncio.Lock()
        self._nudged = self._has_lost_its_turn = False
        self._last_seen: Standing | None = None
        self._retried_seconds = settings.retried_seconds
        self._turn_alive_at = settings.turn_alive_at

    @workflow.run
    async def run(self, settings: WorkflowSettings) -> Standing:
        try:
            while (final := await self._advance()) is None:
                info = workflow.info()
                is_long = info.get_current_history_length() >= settings.history_events
                # A new run starts by looking, so it misses no nudge. Only an update under way could be lost.
                if (is_long or info.is_continue_as_new_suggested() or _is_full()) and workflow.all_handlers_finished():
                    self._continue_as_new()
        except (FailureError, asyncio.CancelledError):
            await workflow.wait_condition(workflow.all_handlers_finished)
            raise
        return final

    @workflow.signal
    def nudge(self) -> None:
        """Look at the store now, not at the next poll."""
        self._nudged = True

    @workflow.signal(name=TURN_IS_ALIVE)
    def turn_is_alive(self) -> None:
        """The heartbeat of a turn whose activity belongs to an earlier run."""
        self._turn_alive_at = workflow.time()

    @workflow.update
    async def look(self) -> Standing:
        """Say where the goal stands, and nudge."""
        seen = await self._look(_FIVE_TIMES)
        # Versions start again after a delete, so the old conversation's stop would pass for one that is yet to come.
        stop = workflow.memo_value(STOP_MEMO, None, type_hint=Standing)
        if stop and stop != seen.standing and stop.version >= seen.standing.version:
            workflow.upsert_memo({STOP_MEMO: None})
            self._last_seen = None
        self.nudge()
        return seen.standing

    @workflow.update
    async def pause(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.PAUSE, arguments)

    @workflow.update
    async def resume(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.RESUME, arguments)

    @workflow.update
    async def edit(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.EDIT, arguments)

    @workflow.update
    async def wake(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.WAKE, arguments)

    @workflow.update
    async def record_user(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.RECORD_USER, arguments)

    @workflow.update
    async def decide(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> Standing:
        return await self._apply(Verb.DECIDE, arguments)

    @pause.validator
    @resume.validator
    @edit.validator
    @wake.validator
    @record_user.validator
    @decide.validator
    def _validate_command(self, arguments: UpdateArguments = _NO_ARGUMENTS) -> None:
        """Refuse a null or a second input. Past here, either fails the workflow task for ever."""
        if not isinstance(arguments, UpdateArguments):
            raise ApplicationError("A command's input is one JSON object, with fields such as text and expect.")
        self._refuse_if_full()

    @look.validator
    def _refuse_if_full(self) -> None:
        """A refused update adds nothing to the history, and lets the run reach a moment with none under way."""
        if _is_full():
            message = "The workflow is about to continue as new. Send the update again."
            raise ApplicationError(message, type=BUSY, category=ApplicationErrorCategory.BENIGN)

    def _continue_as_new(self) -> NoReturn:
        carried = replace(self._settings, retried_seconds=self._retried_seconds, turn_alive_at=self._turn_alive_at)
        workflow.continue_as_new(carried)

    async def _advance(self) -> Standing | None:
        """Do what the store calls for next. Returns the standing if there will be nothing more to do."""
        self._nudged = False
        try:
            seen = await self._look(_ONCE)
            self._publish(seen.standing)
            if seen.standing.status in (Status.COMPLETE, None):
                await workflow.wait_condition(workflow.all_handlers_finished)
                return None if self._nudged else seen.standing
            if seen.standing.status is not Status.ACTIVE:
                rest_seconds = self._settings.poll_seconds
            elif seen.rest_seconds:
                rest_seconds = seen.rest_seconds
            elif seen.open_turn and workflow.time() - self._turn_alive_at < 2 * self._settings.heartbeat_seconds:
                # An earlier run began this turn. Its worker needs up to one heartbeat to learn that the run is over.
                rest_seconds = self._settings.heartbeat_seconds / 10
            elif seen.lease_seconds and not self._has_lost_its_turn:
                # Another driver's turn is alive.
                rest_seconds = min(seen.lease_seconds, _RIVAL_POLL_SECONDS)
            else:
                # A turn is refused if a rival began one, or if its worker's clock lags the one that saw a wait end.
                rest_seconds = 0 if await self._take_turn(seen.open_turn) else _SHORTEST_RETRY_SECONDS
            self._retried_seconds = 0
        except FailureError as error:
            rest_seconds = self._seconds_to_retry(error)
        if rest_seconds:
            with suppress(TimeoutError):
                await workflow.wait_condition(
                    lambda: self._nudged, timeout=min(rest_seconds, self._settings.poll_seconds)
                )
        return None

    def _publish(self, standing: Standing) -> None:
        if standing == self._last_seen:
            return
        if self._last_seen is not None:
            # The goal has moved. If workers keep dying in its turns, its own count of takeovers stops it.
            self._retried_seconds = 0
        if standing.status is not Status.ACTIVE:
            workflow.upsert_memo({STOP_MEMO: standing})
        self._last_seen = standing

    def _seconds_to_retry(self, error: FailureError) -> float:
        """The gap before the next try. Raises if there is to be none.

        Only the gaps count toward `retry_seconds`: a long turn, or a night with no worker, uses none of it.
        """
        settings, retried = self._settings, self._retried_seconds
        cause = error.cause if isinstance(error, ActivityError) else error
        if is_cancelled_exception(error) or (isinstance(cause, ApplicationError) and cause.non_retryable):
            raise error
        if retried >= settings.retry_seconds:
            message = f"Every try for {retried:g} s has failed. Fix the cause, and start again. The last: {cause}"
            raise ApplicationError(message, "retries_spent", type="GoalkitError") from error
        workflow.logger.warning("%r will be tried again, after: %s", settings.key, cause)
        gap = min(max(retried, _SHORTEST_RETRY_SECONDS), _LONGEST_RETRY_SECONDS, settings.poll_seconds)
        self._retried_seconds += gap
        return gap

    async def _take_turn(self, open_turn: str | None) -> bool:
        """The workflow retries, not the server: so each attempt is told which turn it may take over.

        An attempt that wakes after it was given up for dead names an older turn than its successor's, and is refused.
        """
        settings = self._settings
        self._turn_alive_at = 0
        turn: workflow.ActivityHandle[bool] = workflow.start_activity(
            TAKE_TURN,
            TurnAttempt(key=settings.key, takeover=open_turn, turn_seconds=settings.turn_seconds),
            result_type=bool,
            heartbeat_timeout=timedelta(seconds=settings.heartbeat_seconds),
            # The activity times the agent itself. This ends a verifier or a checkpointer that hangs.
            start_to_close_timeout=timedelta(seconds=2 * settings.turn_seconds + settings.heartbeat_seconds),
            retry_policy=_ONCE,
        )
        if workflow.patched("continue-as-new-during-a-turn"):
            await workflow.wait_condition(lambda: turn.done() or (_is_full() and workflow.all_handlers_finished()))
            if not turn.done():
                self._turn_alive_at = workflow.time()
                self._continue_as_new()
        self._has_lost_its_turn = True  # unless the activity returns
        has_taken = await turn
        self._has_lost_its_turn = False
        return has_taken

    # Looks and commands are local activities, which have slots of their own: a pause never queues behind turns.

    async def _look(self, retries: RetryPolicy) -> Look:
        seen: Look = await workflow.execute_local_activity(
            LOOK, self._settings.key, result_type=Look, start_to_close_timeout=_STORE_TIMEOUT, retry_policy=retries
        )
        return seen

    async def _apply(self, verb: Verb, arguments: UpdateArguments) -> Standing:
        async with self._commands:
            seen = await self._look(_FIVE_TIMES)
            # A local activity's result is durable only once its workflow task ends, as a timer makes it. After that,
            # every retry on any worker bears the same date, by which it finds out whether an earlier one landed.
            await workflow.sleep(0.001)
            command = GoalUpdate(
                key=self._settings.key, verb=verb, arguments=arguments, at=seen.at, after_entry=seen.entries
            )
            try:
                standing: Standing = await workflow.execute_local_activity(
                    APPLY_COMMAND,
                    command,
                    result_type=Standing,
                    start_to_close_timeout=_STORE_TIMEOUT,
                    retry_policy=_FIVE_TIMES,
                )
            finally:
                self.nudge()
            return standing


def _is_full() -> bool:
    info = workflow.info()
    return (
        info.get_current_history_size() >= _FULL_HISTORY_BYTES
        or info.get_current_history_length() >= _FULL_HISTORY_EVENTS
    )
