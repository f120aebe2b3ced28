"""Panels of paired bars against a budget, as SVG."""

from collections.abc import Iterator
from html import escape
from typing import TypeAlias

# A value for each panel, row and series.
Panels: TypeAlias = dict[str, dict[str, dict[str, int]]]

_LEFT, _TOP, _PANEL_WIDTH, _BARS_WIDTH, _ROW_HEIGHT, _BAR_HEIGHT = 84, 112, 370, 295, 48, 17

# The chart paints its own background: a page's theme need not be the one that the browser reports.
_STYLE = """
text { font: 13px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 16px; font-weight: 600 } .strong { font-weight: 600 } .end { text-anchor: end }
.page { fill: #ffffff; stroke: #d0d7de } .plate { fill: #ffffff }
.budget { stroke: #1f2328; stroke-dasharray: 4 3 } .series0 { fill: #e08214 } .series1 { fill: #1f63b5 }
@media (prefers-color-scheme: dark) {
  text { fill: #e6edf3 } .page { fill: #0d1117; stroke: #3d444d } .plate { fill: #0d1117 }
  .budget { stroke: #e6edf3 } .series0 { fill: #f0a04b } .series1 { fill: #4589dd }
}
"""


def draw(title: str, panels: Panels, budget: int) -> str:
    rows = next(iter(panels.values()))
    width, height = _LEFT + _PANEL_WIDTH * len(panels), _TOP + _ROW_HEIGHT * len(rows) + 10
    most = max(value for panel in panels.values() for row in panel.values() for value in row.values())
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img">',
        f"<title>{escape(title)}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect class="page" x="0.5" y="0.5" width="{width - 1}" height="{height - 1}" rx="6"/>',
        _text(20, 32, title, "title"),
    ]
    for place, series in enumerate(next(iter(rows.values()))):
        parts += [_box(20 + 140 * place, 48, 13, 13, f"series{place}"), _text(39 + 140 * place, 59, series)]
    parts += [_text(_LEFT - 10, _TOP + _ROW_HEIGHT * place + 22, name, "end") for place, name in enumerate(rows)]
    for place, (name, panel) in enumerate(panels.items()):
        parts += _panel(name, panel, _LEFT + _PANEL_WIDTH * place, _BARS_WIDTH / max(most, budget), budget)
    return "\n".join([*parts, "</svg>\n"])


def _panel(name: str, rows: dict[str, dict[str, int]], left: int, scale: float, budget: int) -> Iterator[str]:
    line = left + round(budget * scale)
    yield _text(left, _TOP - 16, name, "strong")
    yield _text(line - 44, _TOP - 16, f"budget {budget:,}")
    labels = []
    for row, values in enumerate(rows.values()):
        for series, value in enumerate(values.values()):
            top, length = _TOP + _ROW_HEIGHT * row + (_BAR_HEIGHT + 2) * series, round(value * scale)
            yield _box(left, top, length, _BAR_HEIGHT, f"series{series}")
            labels.append(_box(left + length + 2, top, 52, _BAR_HEIGHT, "plate"))
            labels.append(_text(left + length + 5, top + 13, f"{value:,}", "strong" if value > budget else ""))
    yield f'<path class="budget" d="M{line} {_TOP - 10}v{_ROW_HEIGHT * len(rows) + 6}"/>'
    yield from labels  # last, so that the line strikes none of them through


def _text(x: int, y: int, words: str, style: str = "") -> str:
    return f'<text x="{x}" y="{y}" class="{style}">{escape(words)}</text>'.replace(' class=""', "")


def _box(x: int, y: int, width: int, height: int, style: str) -> str:
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" class="{style}"/>'
