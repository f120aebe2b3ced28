"""What `run` shows as it goes, in plain lines. `live` adds to it on a terminal.

The lines come from the journal, so they also show what the agent and other terminals did.
"""

import logging
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from goalkit import Cause, Goal, JournalEntry, Runtime, Status
from goalkit.cli import terminal
from goalkit.core.text import clip
from goalkit.secrets import secret_hider
from goalkit.supervise import status
from goalkit.supervise.display import GOAL_THREAD, Display
from goalkit.supervise.journal import entries_after, last_seq
from goalkit.supervise.rules.starting import has_not_started
from goalkit.tools.reports import entry_json

_SHOWN_LINES = 6
_OBJECTIVE_BYTES = 16_000
_SHOWN_LINE_CHARS = 400
_PRINTING = threading.Lock()  # several goals print from threads of their own

# The label and the colour of each cause that gets a line. `stopped` reports a stop.
_LINES = {
    Cause.EDIT: ("edited", "yellow"),
    Cause.REPLACE: ("replaced", "yellow"),
    Cause.USER_MESSAGE: ("user", "yellow"),
    Cause.TAKEOVER: ("takeover", "yellow"),
    Cause.PROPOSAL: ("proposes", "cyan"),
    Cause.PROPOSAL_WITHDRAWN: ("withdrawn", "yellow"),
    Cause.WAIT: ("waits", "cyan"),
    Cause.LIMIT_WAIT: ("limit", "yellow"),
    Cause.TURN_FAILED: ("failed", "red"),
    Cause.VERIFIER_ACCEPT: ("accepted", "green"),
    Cause.VERIFIER_REJECT: ("rejected", "red"),
    Cause.CHECKPOINT: ("compressed", "dim"),
}


def display_for(runtime: Runtime, flags: Sequence[str] = ()) -> Display:
    """`flags` are the --store and --key that the user typed."""
    if not sys.stdout.isatty():
        return LineDisplay(runtime, flags)
    # Imported here, so that only a run on a terminal pays for rich.
    from goalkit.cli.live import LiveDisplay

    return LiveDisplay(runtime, flags)


class LineDisplay(Display):
    """`prefix` begins each line, to tell the goals of one run apart."""

    def __init__(self, runtime: Runtime, flags: Sequence[str], prefix: str = "") -> None:
        self._runtime, self._flags, self._prefix = runtime, flags, prefix
        self._seq: int | None = None
        self._hide = secret_hider()

    @contextmanager
    def showing(self, goal: Goal) -> Iterator[None]:
        self._seq = last_seq(self._runtime) if self._seq is None else self._seq
        self.line("Goal: ", clip(goal.objective, _OBJECTIVE_BYTES), "bold")
        if goal.wake_at is not None:
            self._item("waits", f"until {status.moment(goal.wake_at)}", "cyan")
        unsubscribe = self._runtime.subscribe(lambda notice: self.refresh())
        log, handler = logging.getLogger("goalkit"), _WarningHandler(self)
        log.addHandler(handler)
        try:
            yield
        finally:
            log.removeHandler(handler)
            unsubscribe()

    def refresh(self) -> None:
        """Show what the journal has gained."""
        for entry in () if self._seq is None else entries_after(self._runtime, self._seq):
            self._seq = entry.seq
            self._show_entry(entry)

    def began_turn(self, *, hand_off: bool) -> None:
        self.refresh()
        if goal := self._runtime.goal:
            note = " (the last: the budget is spent)" if hand_off else ""
            self.line(f"Turn {status.out_of(goal.turn_count + 1, goal.budget.turns)}", note, "bold")

    def action(self, kind: str, text: str, *, failed: bool = False) -> None:
        first, more, _ = self._hide(text).strip().partition("\n")
        self._item(kind, _last_lines(first) + " …" * bool(more) + " (failed)" * failed, "red" if failed else "dim")

    def changed(self, lines: Sequence[str]) -> None:
        more = [f"and {len(lines) - _SHOWN_LINES:,} more lines"] if len(lines) > _SHOWN_LINES + 1 else []
        self._item("workspace", "\n".join([*lines[: _SHOWN_LINES + (not more)], *more]), "magenta")

    def note(self, label: str, text: str) -> None:
        self._item(label, text, "cyan")

    def warning(self, text: str) -> None:
        self._item("warning", text, "yellow")

    def ended(self, role: str, output: str, ending: str = "") -> None:
        self.refresh()
        self._item(role, f"{ending.rstrip()}\n{_last_lines(self._hide(output))}".strip() or "(printed nothing)", "blue")

    def stopped(self, goal: Goal) -> None:
        self.refresh()
        turns = status.out_of(goal.turn_count, goal.budget.turns)
        title = f"The goal is {status.status_name(goal)} after {turns} turns."
        if has_not_started(goal):
            self.line("", status.why_it_stopped(goal), "")
            return
        self.line(title, "", "bold green" if goal.status is Status.COMPLETE else "bold yellow")
        if goal.criteria:
            self.line("  ", status.checklist(goal), "")
        if goal.status is not Status.COMPLETE:
            self.line("  ", status.why_it_stopped(goal), "")
        for warning in status.unsaid(status.warnings_of(self._runtime, self._flags), goal):
            self.line("Warning: ", warning, "bold yellow")

    def line(self, label: str, text: str, style: str) -> None:
        # The work goes on, and the exit code tells, even if no one can read about it any more.
        with suppress(OSError), _PRINTING:
            terminal.say(self._prefix + status.labelled(label, text).replace("\n", f"\n{self._prefix}"))

    def _show_entry(self, entry: JournalEntry) -> None:
        if entry.cause in _LINES:
            label, style = _LINES[entry.cause]
            first, _, rest = self._detail(entry).partition("\n")
            if entry.cause == Cause.VERIFIER_REJECT:  # it leads with what matters
                rest = "\n".join(rest.splitlines()[:_SHOWN_LINES])
            self._item(label, f"{_last_lines(first)}\n{_last_lines(rest)}", style)

    def _detail(self, entry: JournalEntry) -> str:
        if entry.cause == Cause.TAKEOVER:
            return "An earlier run left a turn open."
        if entry.cause == Cause.USER_MESSAGE:
            return self._runtime.evidence(entry.detail).content
        if entry.cause == Cause.LIMIT_WAIT and (goal := self._runtime.goal) and goal.wake_at:
            return f"Waiting until {status.moment(goal.wake_at)}, for {entry.detail}"
        if entry.cause == Cause.VERIFIER_REJECT:
            return entry.detail.partition("Its output:\n")[0]  # that is on the screen already
        return entry.detail

    def _item(self, label: str, text: str, style: str) -> None:
        self.line(f"  {label:<10} ", self._hide(text), style)


class JsonDisplay(LineDisplay):
    """A line of JSON for each entry of the journal, and for each thing that only a display is told."""

    def __init__(self, runtime: Runtime, flags: Sequence[str]) -> None:
        super().__init__(runtime, flags)
        self._seq = last_seq(runtime)

    def began_turn(self, *, hand_off: bool) -> None:
        self.refresh()

    def action(self, kind: str, text: str, *, failed: bool = False) -> None:
        self._event("action", kind=kind, detail=self._hide(text), failed=failed)

    def changed(self, lines: Sequence[str]) -> None:
        self._event("changed", detail="\n".join(lines))

    def note(self, label: str, text: str) -> None:
        self._event("note", kind=label, detail=self._hide(text))

    def warning(self, text: str) -> None:
        self._event("warning", detail=self._hide(text))

    def ended(self, role: str, output: str, ending: str = "") -> None:
        self.refresh()
        self._event("ended", kind=role, detail=ending.rstrip(), output=self._hide(output))

    def stopped(self, goal: Goal) -> None:
        self.refresh()
        self._event("stopped", goal=status.status_json(self._runtime, self._flags, is_for_user=True))

    def line(self, label: str, text: str, style: str) -> None:
        """What is only for a person is left out."""

    def _show_entry(self, entry: JournalEntry) -> None:
        self._event(entry.cause, **entry_json(entry))

    def _event(self, name: str, **fields: object) -> None:
        with suppress(OSError), _PRINTING:
            terminal.say_json({"key": self._runtime.key, "event": name, "at": time.time(), **fields})


class _WarningHandler(logging.Handler):
    def __init__(self, display: Display) -> None:
        super().__init__(logging.WARNING)
        self._display, self._thread = display, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        is_another_goals = record.thread != self._thread and (record.threadName or "").startswith(GOAL_THREAD)
        if not is_another_goals:
            self._display.warning(record.getMessage())


def _last_lines(text: str) -> str:
    # A progress bar redraws itself with carriage returns.
    lines = text.strip().replace("\r\n", "\n").replace("\r", "\n").rsplit("\n", _SHOWN_LINES)
    if len(lines) > _SHOWN_LINES:
        lines[0] = "…"
    return "\n".join(line if len(line) <= _SHOWN_LINE_CHARS else f"{line[:_SHOWN_LINE_CHARS]}…" for line in lines)
