"""Line charts as SVG. They hold no script and load nothing, and all their text is escaped."""

import math
from collections.abc import Sequence
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, tostring

from attrs import frozen

from goalkit.cli.terminal import inert

BLUE, ORANGE, GREY = "#0b63b5", "#c45500", "#5f6368"
_HEIGHT, _TOP, _BOTTOM = 260, 56, 214


@frozen
class Series:
    """Each of `runs` is a list of points. The more runs a series has, the fainter each is drawn."""

    name: str
    colour: str
    runs: Sequence[Sequence[tuple[float, float]]]
    style: Literal["line", "dots", "limit"] = "line"


@frozen
class Chart:
    """With `categories`, x is a place in that list. Otherwise it is a whole number, such as a turn."""

    title: str
    x_title: str
    series: Sequence[Series]
    categories: Sequence[str] = ()


def as_svg(charts: Sequence[Chart], *, width: int = 640, is_inline: bool = False) -> str:
    """The charts, one below another. One that `is_inline` in a page has that page's background."""
    svg = Element("svg", {"viewBox": f"0 0 {width} {_HEIGHT * len(charts)}", "role": "img"})
    svg.attrib |= {"font-family": "sans-serif", "font-size": "13"}
    _add(svg, "title", "; ".join(chart.title for chart in charts))
    if not is_inline:
        svg.set("xmlns", "http://www.w3.org/2000/svg")
        _add(svg, "rect", width="100%", height="100%", fill="white")
    for number, chart in enumerate(charts):
        _draw(_add(svg, "g", transform=f"translate(0 {number * _HEIGHT})"), chart, round(width * 0.12), width - 20)
    return tostring(svg, encoding="unicode")


def _draw(group: Element, chart: Chart, left: int, right: int) -> None:
    points = [point for series in chart.series for run in series.runs for point in run] or [(0, 0)]
    first, last = round(min(x for x, _ in points)), round(max(x for x, _ in points))
    highest = max(y for _, y in points) or 1
    y_step = _round_step(highest / 4)
    y_step = max(y_step, 1) if all(y == int(y) for _, y in points) else y_step
    y_ticks = [number * y_step for number in range(math.ceil(highest / y_step) + 1)]

    def place(x: float, y: float) -> tuple[float, float]:
        across = (x - first + 0.5) / (last - first + 1)
        return round(left + across * (right - left), 1), round(_BOTTOM - y / y_ticks[-1] * (_BOTTOM - _TOP), 1)

    _add(group, "text", chart.title, x=12, y=22, font_size=15, font_weight="bold")
    _add(group, "text", chart.x_title, x=(left + right) / 2, y=_BOTTOM + 36, text_anchor="middle", fill=GREY)
    for y in y_ticks:
        level = place(0, y)[1]
        _add(group, "path", d=f"M{left} {level}H{right}", stroke="#e0e0e0")
        _add(group, "text", f"{y:,.10g}", x=left - 8, y=level + 4, text_anchor="end", fill=GREY)
    ticks = min(10, 60 // max(map(len, chart.categories), default=1) or 1)
    for x in range(first, last + 1, max(1, int(_round_step((last - first + 1) / ticks)))):
        label = chart.categories[x] if chart.categories else f"{x:,}"
        _add(group, "text", label, x=place(x, 0)[0], y=_BOTTOM + 18, text_anchor="middle", fill=GREY)
    legend = _add(group, "text", x=12, y=42)
    for number, series in enumerate(each for each in chart.series if any(each.runs)):
        sign = {"line": "―", "dots": "●", "limit": "╌"}[series.style]
        if series.name:
            _add(legend, "tspan", f"{sign} {series.name}", fill=series.colour, dx=16 if number else 0)
        opacity = round(max(0.25, len(series.runs) ** -0.4), 2)
        layer = _add(group, "g", stroke=series.colour, fill=series.colour, stroke_opacity=opacity, fill_opacity=opacity)
        for run in filter(None, series.runs):
            placed = [place(*point) for point in run]
            if series.style == "limit":
                _add(layer, "path", d=f"M{left} {placed[0][1]}H{right}", stroke_dasharray="5 4")
            elif series.style == "line" and len(run) > 1:
                _add(layer, "polyline", points=" ".join(f"{x},{y}" for x, y in placed), fill="none", stroke_width=2)
            else:
                for across, down in placed:
                    _add(layer, "circle", cx=across, cy=down, r=3, stroke="none")


def _round_step(least: float) -> float:
    """The smallest of 1, 2, 5, 10, 20 and so on, or of their tenths, that is not under `least`."""
    power: float = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.replace("_", "-"): str(value) for name, value in attributes.items()})
    element.text = inert(text) or None
    return element
