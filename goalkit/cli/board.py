"""The progress of several goals on a terminal: a row for each, under the lines that are worth keeping."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from goalkit import Goal, Runtime, Status
from goalkit.cli import terminal
from goalkit.cli.live import one_line, print_labelled, shown
from goalkit.cli.progress import LineDisplay
from goalkit.supervise import status
from goalkit.supervise.rules.starting import NOT_STARTED

_COLOURS = {Status.ACTIVE: "cyan", Status.COMPLETE: "green", Status.BLOCKED: "red"}


class Board:
    def __init__(self) -> None:
        self.console = Console(markup=False, emoji=False, highlight=False)
        self._rows: list[_Row] = []

    def row_for(self, runtime: Runtime, flags: Sequence[str]) -> LineDisplay:
        self._rows.append(row := _Row(runtime, flags, self.console))
        return row

    @contextmanager
    def showing(self) -> Iterator[None]:
        with shown(Live(console=self.console, get_renderable=self._table, transient=True, redirect_stdout=False)):
            yield

    def _table(self) -> RenderableType:
        """If the rows do not all fit, those at work come first."""
        rows, room = self._rows, max(1, self.console.height - 3)
        if len(rows) > room:
            rows = sorted(rows, key=lambda row: not row.role)[:room]
        table = Table.grid(padding=(0, 2), expand=True)
        for ratio in (None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio, max_width=None if ratio else 28)
        for row in rows:
            table.add_row(*row.cells())
        more = f"and {len(self._rows) - len(rows)} more | " * (len(rows) < len(self._rows))
        return Group(Text(), table, one_line(f"{more}Ctrl-C pauses all, and the same line carries them on", "dim"))


class _Row(LineDisplay):
    """What would be a line of its own is the row's last cell, but for warnings and the goal's end."""

    def __init__(self, runtime: Runtime, flags: Sequence[str], console: Console) -> None:
        super().__init__(runtime, flags)
        self._console, self.role, self._since, self._latest = console, "", 0.0, ""
        self._is_kept = False

    def cells(self) -> list[Text]:
        name = one_line(self._runtime.key, "bold")
        if (goal := self._runtime.goal) is None:
            return [name, Text("cleared")]
        state, latest, colour = status.outcome(goal), self._latest, _COLOURS.get(goal.status, "yellow")
        if goal.wake_at:
            state = f"waits {status.duration(goal.wake_at - time.time())}"
        elif self.role:
            state, colour = f"{self.role} {status.duration(time.monotonic() - self._since)}", "cyan"
        elif (reason := status.why_it_stopped(goal)).startswith(NOT_STARTED):
            latest, colour = reason.removeprefix(NOT_STARTED), "dim"
        else:
            latest = reason
        turn, usd = goal.turn_count + (goal.open_turn is not None), goal.usage.usd
        used = f"turn {turn}" * bool(turn) + (f", ${usd:,.2f}" if usd else "")
        return [name, one_line(f"{state:<15}", colour), Text(used), one_line(latest.strip().partition("\n")[0], "dim")]

    def started(self, role: str) -> None:
        self.role, self._since = role, time.monotonic()

    def warning(self, text: str) -> None:
        self._keep("warning: ", self._hide(text), "yellow")

    def stopped(self, goal: Goal) -> None:
        self.refresh()
        self.role, self._is_kept = "", True
        super().stopped(goal)
        self._is_kept = False

    def line(self, label: str, text: str, style: str) -> None:
        if self._is_kept:
            self._keep(label, text, style)
        else:
            self._latest = f"{label.strip()} {text}"

    def _keep(self, label: str, text: str, style: str) -> None:
        print_labelled(self._console, terminal.visible(f"[{self._runtime.key}] {label}"), text, style)
