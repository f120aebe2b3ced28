"""What a group of benchmarks yields, and its Markdown."""

import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeAlias

from attrs import frozen

from benchmarks.backends import Results, backends

_RELATIONS = {"≥": operator.ge, "≤": operator.le, "<": operator.lt}
_TIME_UNITS = (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9))


@frozen
class Table:
    """The first `labels` columns hold words, and the others numbers."""

    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1

    def grid(self) -> str:
        rule = ["---" if column < self.labels else "--:" for column in range(len(self.headings))]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in (self.headings, rule, *self.rows))

    def markdown(self) -> str:
        return f"### {self.title}\n\n{self.grid()}"


@frozen
class Target:
    """One figure on each backend, and the bound that it should keep."""

    name: str
    relation: str
    bound: float
    figures: Mapping[str, float]
    unit: str = "×"

    def is_met(self, backend: str) -> bool:
        return bool(_RELATIONS[self.relation](self.figures[backend], self.bound))

    def cells(self) -> list[str]:
        return [self.name, f"{self.relation} {self.bound:.3g}{self.unit}", *map(self._cell, backends())]

    def _cell(self, backend: str) -> str:
        if backend not in self.figures:
            return "–"
        return f"{number(self.figures[backend])}{self.unit} {'✓' if self.is_met(backend) else '✗'}"


# A text is a remark, such as why something was left out.
Finding: TypeAlias = Table | Target | str


def each_backend(results: Results, figure: Callable[[dict[str, float]], float]) -> dict[str, float]:
    return {backend: figure(results[backend]) for backend in backends()}


def ratio(results: Results, above: str, below: str) -> dict[str, float]:
    return each_backend(results, lambda figures: figures[above] / figures[below])


def durations(results: Results, name: str) -> list[str]:
    """One cell for each side."""
    return [duration(figures[name]) if name in figures else "–" for figures in results.values()]


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:.1f}" if value >= 9.995 else f"{value:.2f}"


def duration(seconds: float) -> str:
    unit, size = next((pair for pair in _TIME_UNITS if seconds >= pair[1]), _TIME_UNITS[-1])
    return f"{number(seconds / size)} {unit}"


def markdown(findings: Iterable[Finding]) -> str:
    """The remarks, then all targets in one table, then the figures behind them."""
    found = [*findings]
    blocks = [remark for remark in found if isinstance(remark, str)]
    if targets := [target for target in found if isinstance(target, Target)]:
        backend = backends()[0]
        short = [f"- {target.name}" for target in targets if not target.is_met(backend)]
        blocks.append(Table("Targets", ["Figure", "Target", *backends()], [t.cells() for t in targets]).markdown())
        blocks.append(f"The {backend} backend meets {len(targets) - len(short)} of {len(targets)}.")
        blocks += ["It falls short on:", "\n".join(short)] if short else []
    return "\n\n".join(blocks + [table.markdown() for table in found if isinstance(table, Table)])
