"""The host's side: start a goal's workflow, steer it, and wait for it."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from urllib.parse import quote

from attrs import asdict
from temporalio import activity
from temporalio.client import Client, WorkflowExecutionStatus

from goalkit.core.budget import Budget
from goalkit.core.reducer import NO_GOAL
from goalkit.errors import InputError, TransitionError
from goalkit.intake.redaction import Redactor
from goalkit.intake.values import count_of, instance_of, text_of
from goalkit.integrations.temporal.errors import as_goalkit_errors
from goalkit.integrations.temporal.messages import (
    STOP_MEMO,
    TAKE_TURN,
    Standing,
    UpdateArguments,
    Verb,
    WorkflowSettings,
)
from goalkit.integrations.temporal.updates import send_update, size_of
from goalkit.integrations.temporal.workflow import GoalWorkflow
from goalkit.runtime.repository import error_for
from goalkit.stores.reading import key_of

_WATCH_SECONDS = 0.5
_YEAR_SECONDS = 365 * 24 * 3600
# Half of the 2 MiB at which a server refuses a payload, which leaves room for a codec that encrypts it.
_UPDATE_BYTES = 1_000_000
_GOING_ON = (WorkflowExecutionStatus.RUNNING, WorkflowExecutionStatus.CONTINUED_AS_NEW)


class GoalHandle:
    """One conversation's workflow. Every method starts it, with these timings, unless it is running already.

    The commands do what `Runtime`'s do, and raise the same errors. They return once the store has the change.
    Temporal keeps their texts, so `redact` and `hide_secrets`, which are as a `Runtime`'s, apply before they are sent.
    """

    def __init__(
        self,
        client: Client,
        key: str,
        *,
        task_queue: str,
        poll_seconds: float = 60,
        heartbeat_seconds: float = 30,
        turn_seconds: float = 3600,
        retry_seconds: float = 3600,
        redact: Callable[[str], str] | None = None,
        hide_secrets: bool = True,
    ) -> None:
        self._redactor = Redactor(redact, hide_secrets=hide_secrets)
        self._client, self._task_queue = client, text_of(task_queue, "task_queue")
        self._settings = WorkflowSettings(
            key=key_of(key),
            poll_seconds=_seconds_of(poll_seconds, "poll_seconds"),
            heartbeat_seconds=_seconds_of(heartbeat_seconds, "heartbeat_seconds"),
            turn_seconds=_seconds_of(turn_seconds, "turn_seconds"),
            retry_seconds=_seconds_of(retry_seconds, "retry_seconds"),
        )

    @property
    def workflow_id(self) -> str:
        """It follows from the queue and the key, so Temporal lets only one workflow drive a conversation."""
        return f"goalkit/{quote(self._task_queue, safe='')}/{self._settings.key}"

    async def start(self) -> None:
        """Have the stored goal driven, and looked at now. This returns at once, and needs no worker."""
        await self._client.start_workflow(
            GoalWorkflow.run, self._settings, id=self.workflow_id, task_queue=self._task_queue, start_signal="nudge"
        )

    async def run(self) -> Standing:
        """Start, and wait until the goal stops. To give up waiting does not stop it."""
        first = await self._update("look")
        if first.status is None:
            raise error_for(NO_GOAL)
        # The server answers this alone; a query would fail while workers are down.
        execution = self._client.get_workflow_handle_for(GoalWorkflow.run, self.workflow_id)
        while (described := await execution.describe()).status in _GOING_ON:
            stop: Standing | None = await described.memo_value(STOP_MEMO, None, type_hint=Standing)
            if stop and stop.version >= first.version:
                return stop
            await asyncio.sleep(_WATCH_SECONDS)
        with as_goalkit_errors():
            return await execution.result()

    async def pause(self, *, reason: str | None = None, expect: int | None = None, by: str | None = None) -> Standing:
        return await self._command(Verb.PAUSE, expect, by, text=None if reason is None else text_of(reason, "reason"))

    async def resume(
        self, *, budget: Budget | None = None, expect: int | None = None, by: str | None = None
    ) -> Standing:
        fields = None if budget is None else asdict(instance_of(budget, Budget, "budget"))
        return await self._command(Verb.RESUME, expect, by, budget=fields)

    async def edit(
        self,
        objective: str | None = None,
        *,
        criteria: Mapping[str, str] | None = None,
        expect: int | None = None,
        by: str | None = None,
    ) -> Standing:
        text = None if objective is None and criteria is not None else text_of(objective, "objective")
        return await self._command(Verb.EDIT, expect, by, text=text, criteria=_criteria_of(criteria))

    async def wake(self, *, expect: int | None = None, by: str | None = None) -> Standing:
        return await self._command(Verb.WAKE, expect, by)

    async def record_user(self, text: str, *, by: str | None = None) -> Standing:
        return await self._command(Verb.RECORD_USER, None, by, text=text_of(text, "text"))

    async def decide(self, id: str, *, accepted: bool, reason: str = "", by: str | None = None) -> Standing:
        """Answer the review or the approval with this id. An agent's turn cannot, not even for another goal."""
        if activity.in_activity() and activity.info().activity_type == TAKE_TURN:
            raise TransitionError("Only a person can decide, and this is an agent's turn.", code="not_the_user")
        review_id, accepted = text_of(id, "id"), instance_of(accepted, bool, "accepted")
        text = text_of(reason, "reason")
        return await self._command(Verb.DECIDE, None, by, text=text, review_id=review_id, accepted=accepted)

    async def _command(self, verb: Verb, expect: int | None, by: str | None, **fields: Any) -> Standing:
        expect = None if expect is None else count_of(expect, "expect")
        fields |= {name: self._redactor.json(fields[name]) for name in ("text", "criteria") if name in fields}
        arguments = UpdateArguments(expect=expect, by=None if by is None else text_of(by, "by"), **fields)
        if size_of(arguments) > _UPDATE_BYTES:
            raise InputError(
                f"The command is over {_UPDATE_BYTES:,} bytes as JSON, too much for an update. Use a Runtime."
            )
        return await self._update(verb, arguments)

    def _update(self, name: str, *arguments: UpdateArguments) -> Awaitable[Standing]:
        return send_update(self._client, self.workflow_id, self._task_queue, self._settings, name, arguments)


def _seconds_of(value: float, name: str) -> float:
    if type(value) not in (int, float) or not 0.001 <= value <= _YEAR_SECONDS:
        raise InputError(f"{name} must be a number of seconds, from a millisecond to a year, not {value!r}.")
    return value


def _criteria_of(criteria: object) -> dict[str, str] | None:
    """The worker checks the rest. This only makes sure that they can be sent."""
    if criteria is None:
        return None
    if not isinstance(criteria, Mapping):
        raise InputError(f"criteria must be a mapping of names to texts, not {type(criteria).__name__}.")
    return {text_of(name, "A criterion's name"): text_of(text, "A criterion") for name, text in criteria.items()}
