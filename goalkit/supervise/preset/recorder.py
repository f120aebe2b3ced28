"""Putting what an agent does on its turn, as it happens."""

import time
from collections.abc import Iterable
from contextlib import suppress

from attrs import evolve

from goalkit.coding_agents import events
from goalkit.coding_agents.reader import excess
from goalkit.coding_agents.shell_route import READ_BACK_TOOL, without_read_back
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled
from goalkit.core.usage import Usage
from goalkit.errors import StaleTurnError
from goalkit.runtime.internal import InternalTurn
from goalkit.supervise.preset.actions import describe
from goalkit.supervise.preset.session import AgentSession, save_session
from goalkit.supervise.preset.usage_limits import is_usage_limit, reset_time
from goalkit.supervise.program import Assignment, Crashed, Ending, Finished, TimedOut, UsageLimit

OVER_BUDGET = Finished("The token budget is spent, so goalkit ended the turn.")

_REASON_CHARS = 500


class Recorder:
    """Records and shows the events of one run of a program, and remembers what they say of its ending.

    `warned` holds the warnings that were already given, so that none is given twice.
    """

    def __init__(
        self, assignment: Assignment, title: str, prose_tools: frozenset[str], session: AgentSession, warned: set[str]
    ) -> None:
        self._assignment, self._title, self._warned = assignment, title, warned
        self._turn, self._prose_tools = InternalTurn(assignment.turn), prose_tools | {READ_BACK_TOOL}
        assignment.turn._operations.prose_tools |= self._prose_tools
        self._counted_before, self._counted = session.counted, Usage()  # in earlier runs of the session, and in this
        self._open_calls: dict[str, ToolCalled] = {}
        self._results = 0
        self._retry: events.Retrying | None = None
        self._resets_at: float | None = None
        self._session = session
        self.failure: events.Failed | None = None
        self.last_words = ""
        self.has_started = False
        self.is_over_budget = False

    def record(self, happened: Iterable[events.StreamEvent]) -> None:
        """The observations among `happened` make one commit. If the turn is void, the tokens still count."""
        observations, counted = [], self._counted
        for event in happened:
            if isinstance(event, AgentSaid | ToolCalled | ToolAnswered):
                observations.append(self._observed(event))
            else:
                self._note(event)
        if (spent := excess(self._counted, counted)).total_tokens:
            with suppress(StaleTurnError):
                self._assignment.turn.spend(spent)
            self._save(evolve(self._session, counted=self._session.counted + spent))
        if observations:
            with suppress(StaleTurnError):
                self._turn.observe(observations)
        if any(isinstance(each, ToolAnswered) for each in observations):
            # Only between two calls is the agent sure to go on, and can be stopped with nothing left half done.
            is_busy = any(call.tool not in self._prose_tools for call in self._open_calls.values())
            self.is_over_budget = self.is_over_budget or (not is_busy and self._has_spent_its_budget())

    def close_calls(self) -> None:
        """Give each call that the program left unanswered a failure, so that an earlier pass is not the last word."""
        text = "The agent's program ended before this call had a result."
        self.record([ToolAnswered(call_id, text, failed=True) for call_id in self._open_calls])

    def ending(self, how: str, error_output: str, *, timed_out: bool = False) -> Ending:
        """Why the run failed. `how` completes "The program …", and `error_output` is its last standard error."""
        if error := self.failure or self._retry:
            message, status = one_line(error.message), error.status
            reason = f"{self._title} {how}. Its last error: {message}" if timed_out else f"{self._title}: {message}"
        else:
            message, status = error_output, None
            reason = f"{self._title} {how}" + (f": {one_line(error_output[-_REASON_CHARS:])}" if message else ".")
        if is_usage_limit(message, status):
            return UsageLimit(reason, resets_at=self._resets_at or reset_time(message, time.time()))
        return TimedOut(reason) if timed_out else Crashed(reason)

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._assignment.display.warning(text)

    def _observed(self, event: AgentSaid | ToolCalled | ToolAnswered) -> Observation:
        display, self._retry = self._assignment.display, None
        match event:
            case AgentSaid(text):
                self.last_words = text if text.strip() else self.last_words
                display.output(f"{text}\n".encode(errors="replace"))
            case ToolCalled():
                self._open_calls[event.call_id] = event
                display.action(*describe(event, self._assignment.folder))
                return without_read_back(event)
            case ToolAnswered():
                self._results += 1
                if (call := self._open_calls.pop(event.call_id, None)) and event.failed:
                    display.action(*describe(call, self._assignment.folder), failed=True)
        return event

    def _note(self, event: events.StreamEvent) -> None:
        match event:
            case events.SessionStarted(session_id):
                self.has_started = True
                if session_id != self._session.id:
                    self._counted_before = Usage()
                    self._save(AgentSession(self._session.program, session_id))
            case events.Spent(usage):
                self._counted += usage
            case events.TotalSpent(usage, covers_session=False):
                self._counted += excess(usage, self._counted)
            case events.TotalSpent(usage):
                self._counted += excess(usage, self._counted_before + self._counted)
            case events.Failed():
                self.failure = event
            case events.Retrying(message):
                self._retry = event
                self._assignment.display.output(f"{message}\n".encode(errors="replace"))
            case events.LimitReached(resets_at):
                self._resets_at = resets_at
            case events.Denied(tool=tool):
                self.warn(f"The agent was denied permission for {tool}.")
            case events.Skipped(kind, known=False):
                self.warn(f"goalkit skips each {kind} in the output of {self._title}.")

    def _save(self, session: AgentSession) -> None:
        self._session = session
        if session.id and not self._turn.is_stale:  # a goal that has replaced this one must not get the session
            save_session(self._assignment.runtime, session)

    def _has_spent_its_budget(self) -> bool:
        goal = self._assignment.runtime.goal
        if goal is None or self._assignment.turn.hand_off:
            return self._results >= self._assignment.limits.hand_off_requests  # each result leads to a request
        return goal.budget.tokens is not None and goal.tokens_used >= goal.budget.tokens


def one_line(text: str) -> str:
    return " ".join(text[: _REASON_CHARS * 4].split())[:_REASON_CHARS]
