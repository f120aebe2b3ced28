"""The rows that a group of benchmarks yields, and their Markdown."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.plan import Plan

MARKER = "<!-- The rest of this page is written by `python -m benchmarks --update-docs`. -->\n"

_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


class Row(NamedTuple):
    """A row with no `work` goes on from the row above."""

    work: str
    goalkit: str
    against: str = ""
    ratio: str = ""


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in _TIME_UNITS if seconds >= pair[1]), _TIME_UNITS[-1])
    return f"{number(seconds / size)} {unit}"


def kilobytes(size_bytes: float) -> str:
    return f"{number(size_bytes / 1000)} kB"


def at_most(value: float, bound: float | None) -> str:
    return "" if bound is None else f" (≤{bound:g} {'✓' if value <= bound else '✗'})"


def cost(
    work: str,
    ours: float,
    rival: str,
    theirs: float,
    most: float | None = None,
    show: Callable[[float], str] = duration,
) -> Row:
    """How many times as much goalkit takes."""
    ratio = f"{number(ours / theirs)}×{at_most(ours / theirs, most)}"
    return Row(work, show(ours) if work else "", f"{rival}: {show(theirs)}", ratio)


def speed_up(work: str, ours: float, rival: str, theirs: float, least: float | None = None) -> Row:
    target = "" if least is None else f" (≥{least:g} {'✓' if theirs / ours >= least else '✗'})"
    return cost(work, ours, rival, theirs)._replace(ratio=f"{number(theirs / ours)}× faster{target}")


def rows_of(run: Callable[[Plan], Iterable[Row]], plan: Plan) -> list[Row]:
    return [*run(plan)]


def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    rule = ["---", *["--:"] * (len(headings) - 1)]
    return "\n".join([f"### {title}\n", *(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))])


def markdown(tables: Mapping[str, Sequence[Row]]) -> str:
    headings = "Work", "goalkit", "Against", "Ratio (target)"
    text = "\n\n".join(table(title, headings, rows) for title, rows in tables.items())
    return f"Targets met: {text.count('✓')} of {text.count('✓') + text.count('✗')}.\n\n{text}"


def write_into(page: Path, figures: str) -> None:
    """Replace all that follows the page's `MARKER`."""
    text = page.read_text(encoding="utf-8")
    page.write_text(f"{text[: text.index(MARKER)]}{MARKER}\n{figures}\n", encoding="utf-8")
