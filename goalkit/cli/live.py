"""Progress on a terminal: the same lines in colour, and a footer with the running command and the budget."""

import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from goalkit import Goal, Runtime
from goalkit.cli import terminal
from goalkit.cli.progress import LineDisplay
from goalkit.core.catalog import catalog_fill
from goalkit.supervise import status
from goalkit.supervise.display import FIRST_RUN
from goalkit.supervise.preset.session import is_subscription

_TAIL_BYTES = 4_000
_TAIL_LINES = 5
_BAR_CELLS = 8


class LiveDisplay(LineDisplay):
    """All text reaches rich as `Text`, in which markup means nothing."""

    def __init__(self, runtime: Runtime, flags: Sequence[str]) -> None:
        super().__init__(runtime, flags)
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._spinner = Spinner("dots" if self._console.encoding.startswith("utf") else "line")
        # rich draws from a thread of its own, which reads these and never the store.
        self._gauges = ""
        self._wake_at: float | None = None
        self._role = ""
        self._since = time.monotonic()
        self._tail = b""

    @contextmanager
    def showing(self, goal: Goal) -> Iterator[None]:
        live = Live(
            console=self._console,
            get_renderable=self._footer,
            transient=True,
            refresh_per_second=8,
            redirect_stdout=False,
        )
        self.refresh()
        with shown(live), super().showing(goal):
            yield

    def refresh(self) -> None:
        super().refresh()
        goal, catalog = self._runtime.goal, self._runtime.catalog()
        if goal is None or catalog is None:
            return
        fill = catalog_fill(catalog)
        bar = ("#" * round(fill * _BAR_CELLS)).ljust(_BAR_CELLS, ".")
        self._gauges = (
            f"used {status.usage(goal, is_subscription=is_subscription(self._runtime))} | catalog {bar} {fill:.0%}"
        )
        self._wake_at = goal.wake_at
        if goal.open_turn is None and self._role and self._role != FIRST_RUN:
            self.started("")

    def started(self, role: str) -> None:
        self._role, self._since, self._tail = role, time.monotonic(), b""

    def output(self, chunk: bytes) -> None:
        self._tail = (self._tail + chunk)[-_TAIL_BYTES:]

    def ended(self, role: str, output: str, ending: str = "") -> None:
        self._tail = b""
        super().ended(role, output, ending)

    def line(self, label: str, text: str, style: str) -> None:
        print_labelled(self._console, label, text, style)

    def _footer(self) -> RenderableType:
        lines = self._hide(self._tail.decode(errors="replace")).rstrip().splitlines()[-_TAIL_LINES:]
        tail = [one_line(f"  | {line}", "dim") for line in lines]
        frame = self._spinner.render(time.monotonic())
        return Group(*tail, one_line(f"{frame} {self._activity()} | {self._gauges} | Ctrl-C pauses", "cyan"))

    def _activity(self) -> str:
        if self._role:
            return f"{self._role} {status.duration(time.monotonic() - self._since)}"
        wake_at = self._wake_at
        return f"waiting {status.duration(wake_at - time.time())}" if wake_at else "between turns"


@contextmanager
def shown(live: Live) -> Iterator[None]:
    try:
        live.start()
        yield
    finally:
        with _unless_hung_up():
            live.stop()


def print_labelled(console: Console, label: str, text: str, style: str) -> None:
    # A grid, so that a long line wraps under itself and not under its label.
    row = Table.grid()
    row.add_column(no_wrap=True)
    row.add_column(overflow="fold")
    row.add_row(Text(label, style=style), Text(terminal.visible(text.rstrip())))
    with _unless_hung_up():
        console.print(row)


def one_line(text: str, style: str) -> Text:
    return Text(terminal.visible(text), style=style, no_wrap=True, overflow="crop")


@contextmanager
def _unless_hung_up() -> Iterator[None]:
    """A terminal that has gone away must not keep the goal from being paused."""
    try:
        yield
    except OSError:
        with suppress(OSError):
            terminal.abandon(sys.stdout)
