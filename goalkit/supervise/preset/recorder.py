"""Putting what an agent does on its turn, and on the display, as it happens."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents import events
from goalkit.coding_agents.reader import Json, object_at, objects_in, string
from goalkit.coding_agents.shell_route import READ_BACK_TOOL, command_in, without_read_back
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled
from goalkit.core.usage import Usage
from goalkit.errors import StaleTurnError
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.secrets import secret_hider
from goalkit.supervise.preset.report import SpendingMeter
from goalkit.supervise.preset.session import AgentSession, save_session
from goalkit.supervise.program import Assignment, Finished

OVER_BUDGET = Finished("The budget is spent, so goalkit ended the turn.")

_EDIT_TOOLS = frozenset(
    {"edit", "multiedit", "notebookedit", "notebook_edit", "write", "write_file", "replace", "apply_patch"}
    | {"delete", "move"}
)
_SUBJECT_KEYS = ("file_path", "notebook_path", "path", "pattern", "query", "url", "description", "title")


class StreamRecorder:
    """Records and shows the events of one run of a program.

    `told` holds the notes and warnings that the user was already given, so that none is given twice.
    """

    def __init__(
        self,
        assignment: Assignment,
        session: AgentSession,
        prose_tools: frozenset[str],
        told: set[str],
        *,
        reports_cost: bool = False,
    ) -> None:
        self._assignment, self._session, self._told = assignment, session, told
        self._turn, self._prose_tools = SupervisedTurn(assignment.turn), prose_tools | {READ_BACK_TOOL}
        self._turn.add_prose_tools(self._prose_tools)
        self._meter = SpendingMeter(session.counted, reports_cost=reports_cost)
        self._running_calls: dict[str, ToolCalled] = {}
        self._results = 0
        self.is_over_budget = False

    def record(self, happened: Iterable[events.StreamEvent]) -> None:
        """The observations among `happened` make one commit. If the turn is void, the tokens still count."""
        observations, spent, session = [], Usage(), self._session
        for event in happened:
            if isinstance(event, AgentSaid | ToolCalled | ToolAnswered):
                observations.append(self._observed(event))
            else:
                self._note(event)
            spent += self._meter.charge_for(event)
        self._spend(spent)
        if observations:
            with suppress(StaleTurnError):
                self._turn.observe(observations)
        self._session = evolve(self._session, counted=self._session.counted + spent)
        if self._session != session:
            save_session(self._assignment, self._session)
        if any(isinstance(each, ToolAnswered) for each in observations) and not self.is_over_budget:
            # Only between two calls is the agent sure to go on, and can be stopped with nothing left half done.
            is_busy = any(call.tool not in self._prose_tools for call in self._running_calls.values())
            self.is_over_budget = not is_busy and self._turn.is_over_budget(self._results)

    def close(self) -> None:
        self._spend(self._meter.last_charge())
        if self._meter.is_silent:
            self._warn("The agent reported no tokens, so this turn does not count toward a token budget.")
        with suppress(StaleTurnError):
            self._turn.close_calls()

    def _spend(self, usage: Usage) -> None:
        if usage:
            with suppress(StaleTurnError):
                self._assignment.turn.spend(usage)

    def _observed(self, event: AgentSaid | ToolCalled | ToolAnswered) -> Observation:
        match event:
            case AgentSaid(text):
                self._show(text)
            case ToolCalled():
                self._running_calls[event.call_id] = event
                self._show_call(event)
                return without_read_back(event)
            case ToolAnswered():
                self._results += 1
                if (call := self._running_calls.pop(event.call_id, None)) and event.failed:
                    self._show_call(call, failed=True)
        return event

    def _note(self, event: events.StreamEvent) -> None:
        match event:
            case events.SessionStarted(session_id) if session_id != self._session.id:
                self._session, self._meter.earlier = AgentSession(self._session.program, session_id), Usage()
            case events.Billing(key_source):
                self._session = evolve(self._session, is_subscription=key_source is None)
                payer = f"the API key from {key_source}" if key_source else "your subscription"
                if self._is_news(text := f"The agent's use is billed to {payer}."):
                    self._assignment.display.note("billing", text)
            case events.Retrying(message):
                self._show(message)
            case events.Denied(tool=tool):
                self._warn(f"The agent was denied permission for {tool}.")
            case events.Skipped(kind, known=False):
                self._warn(f"goalkit skips each {kind} in the agent's output.")

    def _show(self, text: str) -> None:
        self._assignment.display.output(f"{secret_hider()(text)}\n".encode(errors="replace"))

    def _show_call(self, call: ToolCalled, *, failed: bool = False) -> None:
        kind, subject = _describe(call, self._assignment.folder)
        self._assignment.display.action(kind, secret_hider()(subject), failed=failed)

    def _warn(self, text: str) -> None:
        if self._is_news(text):
            self._assignment.display.warning(text)

    def _is_news(self, text: str) -> bool:
        is_news = text not in self._told
        self._told.add(text)
        return is_news


def _describe(call: ToolCalled, folder: Path) -> tuple[str, str]:
    """What kind of action the call is, and what it acts on."""
    if (command := command_in(call.arguments)) is not None:
        return "runs", command
    arguments: Json = {}
    with suppress(ValueError, RecursionError):
        arguments = object_at(json.loads(call.arguments or ""))
    paths = ", ".join(string(change.get("path")) for change in objects_in(arguments.get("changes")))
    subject = paths or next(filter(None, (string(arguments.get(key)) for key in _SUBJECT_KEYS)), "")
    subject = subject.replace(f"{folder}/", "") if folder.name else subject
    if call.tool.lower() in _EDIT_TOOLS:
        return "edits", subject or "files"
    return "calls", f"{call.tool} {subject}".rstrip()
