"""The report as text, Markdown, HTML and JSON. Whatever an agent or a check wrote stays text in each of them."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import msgspec

from goalkit import Status
from goalkit.cli import terminal
from goalkit.cli.charts import BLUE, ORANGE, Chart, Series, as_svg
from goalkit.core.text import clip
from goalkit.overnight.report import GoalReport
from goalkit.secrets import hide_secrets
from goalkit.supervise.status import duration, labelled
from goalkit.workspace.describing import first_lines

_LIST_BYTES = 1_500
_TEXT_BYTES = 2_000
_PLOT_WIDTH = 400
# A word that GitHub and CommonMark can only show: it is no link, mention, reference, commit id or markup.
_PLAIN_WORD = re.compile(r"""(?i)(?!.*(?:www\.|gh-\d|[\da-f]{7}))(?:[^\W_]|[,.;?'"()%…-]|\A\$(?=\d))+[:!]?""")


def as_text(reports: Sequence[GoalReport]) -> str:
    parts = [_headline(reports)]
    if needs := [labelled(f"  {each.key}: ", f"{_need(each)}\n{each.next_step}") for each in _needy(reports)]:
        parts.append("\n".join(["Needs you", *needs]))
    for report in reports:
        rows = {
            "Objective": _clipped(report.objective),
            "Why": _clipped(report.reason),
            "Criteria": report.checklist,
            **_facts(report),
            **{label: "\n".join(lines) for label, lines in _lists(report).items()},
        }
        lines = (labelled(f"  {label:<12}", text) for label, text in rows.items() if text)
        parts.append("\n".join([f"{report.key}: {report.outcome}", *lines]))
    return _safe("\n\n".join(parts)) + "\n"


def as_markdown(reports: Sequence[GoalReport]) -> str:
    parts = [f"**{_headline(reports)}**"]
    if needs := [f"- {_code(each.key)}: {_prose(_need(each))} {_prose(each.next_step)}" for each in _needy(reports)]:
        parts += ["## Needs you", "\n".join(needs)]
    for report in reports:
        parts += [f"## {_code(report.key)}: {_prose(report.outcome)}", f"> {_prose(_clipped(report.objective))}"]
        parts.append("\n".join(f"- **{label}:** {_prose(text)}" for label, text in _facts(report).items() if text))
        blocks = {"Why": _clipped(report.reason), "Criteria": report.checklist}
        blocks |= {label: "\n".join(lines) for label, lines in _lists(report).items()}
        parts += [f"**{label}**\n\n{_fenced(text)}" for label, text in blocks.items() if text]
    return "\n\n".join(parts) + "\n"


def as_html(reports: Sequence[GoalReport]) -> str:
    import jinja2  # only this format pays for it

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("goalkit.cli"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"facts": _facts, "plots": _plots, "need": _need, "used": _used, "dollars": _dollars}
    # It leaves markup alone, and is given each text before that is escaped.
    environment.finalize = lambda value: _safe(value) if type(value) is str else value
    page = environment.get_template("report.html")
    return page.render(reports=reports, needy=_needy(reports), headline=_headline(reports)) + "\n"


def as_json(reports: Sequence[GoalReport]) -> str:
    return json.dumps({"goals": _json(msgspec.to_builtins(reports))}) + "\n"


FORMATS: dict[str, Callable[[Sequence[GoalReport]], str]] = {
    "text": as_text,
    "markdown": as_markdown,
    "html": as_html,
    "json": as_json,
}


def _headline(reports: Sequence[GoalReport]) -> str:
    complete, total = sum(each.status is Status.COMPLETE for each in reports), len(reports)
    count = f"{complete} of {total} goals complete" if total > 1 else f"The goal is {reports[0].outcome}"
    return f"{count}: {_used(*reports)}."


def _needy(reports: Sequence[GoalReport]) -> list[GoalReport]:
    """A goal that only waits for another comes last."""
    return sorted((each for each in reports if each.next_step), key=lambda each: not each.turn_count)


def _need(report: GoalReport) -> str:
    reason = clip(_safe(report.reason).partition("\n")[0], 300).rstrip(":")
    says_it_all = report.status is Status.USAGE_LIMITED or reason.lower().startswith(report.outcome)
    return reason if reason and says_it_all else f"{report.outcome.capitalize()}. {reason}".strip()


def _facts(report: GoalReport) -> dict[str, str]:
    proof = report.proof
    return {
        "Proof": f"{proof.summary}, `{proof.tree[:12]}`" if proof else "",
        "Branch": f"`{report.branch}`" if report.branch else "",
        "Worktree": f"`{report.worktree}`" if report.worktree else "",
        "Used": _used(report),
    }


def _lists(report: GoalReport) -> dict[str, list[str]]:
    fixed = report.proof.fixed_tests if report.proof else ()
    lists = {"Now passing": fixed, "Files": report.files_changed}
    shortened = {label: first_lines(lines, _LIST_BYTES) for label, lines in lists.items()}
    return {"Warnings": [*map(_clipped, report.warnings)], **shortened}


def _used(*reports: GoalReport) -> str:
    turns, tokens = sum(each.turn_count for each in reports), sum(each.tokens for each in reports)
    parts = [f"{turns:,} turn{'s' * (turns != 1)}", duration(sum(each.seconds for each in reports))]
    parts += [f"{tokens:,} tokens"] * bool(tokens)
    if prices := [each.usd for each in reports if each.usd is not None]:
        at_least = "at least " * any(each.has_unpriced_tokens for each in reports)
        note = " (an API-equivalent price)" * any(each.is_api_equivalent for each in reports)
        parts.append(f"{at_least}{_dollars(sum(prices))}{note}")
    elif turns:
        parts.append("cost unknown")
    return ", ".join(parts)


def _dollars(usd: float) -> str:
    return f"${usd:,.2f}" if usd >= 0.01 or not usd else f"${usd:.4f}"


def _plots(report: GoalReport) -> Iterator[str]:
    turns = report.turns
    tests = [(each.number, each.tests_passing) for each in turns if each.tests_passing is not None]
    checks = [(each.number, each.checks_passing) for each in turns if each.checks_passing is not None]
    costs = [(each.number, each.usd or 0) for each in turns] if report.usd is not None else []
    plots: list[tuple[str, str, Sequence[tuple[float, float]]]] = [
        ("Passing tests" if tests else "Passing checks", BLUE, tests or checks),
        ("API-equivalent price so far, USD" if report.is_api_equivalent else "Cost so far, USD", ORANGE, costs),
    ]
    for title, colour, points in plots:
        if len(points) > 1:
            series = [Series("", colour, [points]), Series("", colour, [points], "dots")]
            yield as_svg([Chart(title, "turn", series)], width=_PLOT_WIDTH, is_inline=True)


def _safe(text: str) -> str:
    return terminal.visible(hide_secrets(text))


def _clipped(text: str) -> str:
    return clip(_safe(text), _TEXT_BYTES).strip()


def _prose(text: str) -> str:
    """`text` as one line of Markdown, in which each word that could act is code."""
    words = re.findall(r"(`[^`\s][^`]*`)([,.;:)]*(?!\S))|(\S+)", _safe(text))
    return " ".join(
        _code(quoted[1:-1]) + after if quoted else word if _PLAIN_WORD.fullmatch(word) else _code(word)
        for quoted, after, word in words
    )


def _code(text: str) -> str:
    text = " ".join(_safe(text).split())
    ticks, space = _more_ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(text: str) -> str:
    ticks = _more_ticks(text := _safe(text), 3)
    return f"{ticks}text\n{text}\n{ticks}"


def _more_ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _json(value: Any) -> Any:
    """With the keys in camelCase, as in all of goalkit's JSON."""
    if isinstance(value, dict):
        names = {name: re.sub("_(.)", lambda found: found[1].upper(), name) for name in value if name != "diffs"}
        return {camel: _json(value[name]) for name, camel in names.items()}
    if isinstance(value, list | tuple):
        return [*map(_json, value)]
    return hide_secrets(value) if isinstance(value, str) else value
