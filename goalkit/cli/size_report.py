"""What `size` gives: tables for a person, or the same figures as JSON, CSV or charts."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median_low
from typing import Any

from attrs import asdict

from goalkit import Limits
from goalkit.cli.charts import BLUE, GREY, ORANGE, Chart, Series
from goalkit.sizing.figures import Conversation, Sizing, Spread, Summary, TurnCost

# Each column's heading, and its field. One without figures is left out.
_TURN_COLUMNS = {
    **{name: name for name in ("turn", "messages", "records")},
    "entries": "catalog_entries",
    "bytes": "catalog_bytes",
    "tokens": "catalog_tokens",
    "fill": "catalog_fill",
    "request": "verifier_bytes",
    "request tokens": "verifier_tokens",
    "omitted": "omitted",
}
_SWEEP_COLUMNS = {
    "catalog bytes": "catalog_bytes",
    "catalog tokens": "catalog_tokens",
    "request bytes": "verifier_bytes",
    "request tokens": "verifier_tokens",
    "checkpoints": "checkpoints",
    "truncated": "truncated_turns",
    "omitting": "omitting_turns",
}


def as_json(rows: Sequence[Sizing], swept: Sequence[str]) -> object:
    """Each row's `setting` has every limit that a flag can set. `swept` names those that --sweep gave."""
    if swept:
        parts = (
            {"limits": row.setting, "summary": row.summary and asdict(row.summary), "refusal": row.refusal}
            for row in rows
        )
        return _camel_cased({"sweep": [*parts]})
    report = asdict(rows[0])
    return _camel_cased({"limits": report["setting"], **{name: report[name] for name in ("conversations", "summary")}})


def as_csv(rows: Sequence[Sizing], swept: Sequence[str]) -> str:
    """A row for each turn or, in a sweep, for each setting."""
    if swept:
        summaries = (asdict(row.summary) if row.summary else {} for row in rows)
        records = [
            _flat({name: row.setting[name] for name in swept} | {"summary": summary, "refusal": row.refusal or ""})
            for row, summary in zip(rows, summaries, strict=True)
        ]
    else:
        records = [
            _flat({"file": each.file, "line": each.line, "format": each.format} | asdict(turn) | _window(each))
            for each in rows[0].conversations
            for turn in each.turns
        ]
    writer = csv.DictWriter(
        text := io.StringIO(), [*{name: None for each in records for name in each}], lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def as_lines(rows: Sequence[Sizing], swept: Sequence[str]) -> Iterator[str]:
    if swept:
        yield from _sweep_lines(rows, swept)
        return
    [row] = rows
    for conversation in row.conversations:
        yield from _conversation_lines(conversation)
    if row.summary and row.limits:
        yield from _summary_lines(row.summary, row.limits)


def as_charts(rows: Sequence[Sizing], swept: Sequence[str]) -> list[Chart]:
    if not swept:
        return _charts_by_turn(rows[0].conversations, rows[0].limits or Limits())
    names = [", ".join(f"{row.setting[name]:,}" for name in swept) for row in rows]
    x_title, charts = ", ".join(name.replace("_", "-") for name in swept), []
    for title, field in _SWEEP_COLUMNS.items():
        values = [(x, value) for x, row in enumerate(rows) if (value := getattr(row.summary, field, None)) is not None]
        if values and isinstance(values[0][1], Spread):
            median, most = ([(x, getattr(value, part)) for x, value in values] for part in ("median", "max"))
            series = [Series("median", BLUE, [median], "dots"), Series("most", ORANGE, [most], "dots")]
            charts.append(Chart(title.capitalize(), x_title, series, names))
        elif values and field == "checkpoints":
            charts.append(Chart("Checkpoints", x_title, [Series("in all", BLUE, [values], "dots")], names))
    return charts


def _charts_by_turn(conversations: Sequence[Conversation], limits: Limits) -> list[Chart]:
    # Conversations are spread a little across each turn, or hundreds of one turn would be drawn on one spot.
    shifts = [0.7 * ((number + 0.5) / len(conversations) - 0.5) for number in range(len(conversations))]
    turns = [
        [(turn.turn + shift, turn) for turn in each.turns] for each, shift in zip(conversations, shifts, strict=True)
    ]
    fill = [[(x, turn.catalog_fill * 100) for x, turn in run] for run in turns]
    checkpoints = [[(x, turn.catalog_fill * 100) for x, turn in run if turn.checkpoint] for run in turns]
    request = [[(x, float(turn.verifier_bytes)) for x, turn in run] for run in turns]
    return [
        Chart(
            "Catalog fill, in percent",
            "turn",
            [
                *_with_median(fill),
                Series("checkpoint", ORANGE, [run for run in checkpoints if run], "dots"),
                Series("checkpoint due", ORANGE, [[(1, limits.checkpoint_percent)]], "limit"),
                Series("limit", GREY, [[(1, 100)]], "limit"),
            ],
        ),
        Chart(
            "The verifier's request, in bytes",
            "turn",
            [*_with_median(request), Series("limit", GREY, [[(1, limits.verifier_bytes)]], "limit")],
        ),
    ]


def _with_median(runs: Sequence[Sequence[tuple[float, float]]]) -> list[Series]:
    by_turn = defaultdict(list)
    for x, y in (point for run in runs for point in run):
        by_turn[round(x)].append(y)
    median = [(turn, median_low(values)) for turn, values in sorted(by_turn.items())]
    return [
        Series(_count(len(runs), "conversation"), BLUE, runs),
        Series("median", "black", [median] * (len(runs) > 1)),
    ]


def _window(conversation: Conversation) -> dict[str, int]:
    """The whole conversation's figures, which each of its rows repeats."""
    if not (window := conversation.window):
        return {}
    return {
        "window_unfolded_tokens_max": max(window.unfolded_tokens, default=0),
        "window_folded_tokens_max": max(window.folded_tokens, default=0),
        "window_folds": window.folds,
    }


def _conversation_lines(conversation: Conversation) -> Iterator[str]:
    turns = conversation.turns
    yield f"{conversation.file}, line {conversation.line}: {_count(len(turns), 'turn')}, {conversation.format}"
    cells = [{heading: _cell(getattr(turn, field)) for heading, field in _TURN_COLUMNS.items()} for turn in turns]
    yield from _table(cells, [*map(_remark, turns)])
    if (window := conversation.window) and window.folded_tokens:
        largest = (
            f"the largest has {max(window.unfolded_tokens):,} tokens, or {max(window.folded_tokens):,} with folding"
        )
        yield f"  window: {_count(len(window.folded_tokens), 'request')}; {largest}; {_count(window.folds, 'fold')}"
    if conversation.left_out:
        yield f"  left out: {', '.join(f'{each.kind} ({each.count:,})' for each in conversation.left_out)}"
    yield ""


def _summary_lines(total: Summary, limits: Limits) -> Iterator[str]:
    yield _totals(total)
    spreads = {
        "Catalog entries": (total.catalog_entries, f" of {limits.catalog_entries:,}"),
        "Catalog bytes": (total.catalog_bytes, f" of {limits.catalog_bytes:,}"),
        "Catalog tokens": (total.catalog_tokens, ""),
        "Request bytes": (total.verifier_bytes, f" of {limits.verifier_bytes:,}"),
        "Request tokens": (total.verifier_tokens, ""),
    }
    for title, (spread, limit) in spreads.items():
        yield from [f"{title:<18}median {spread.median:,}, most {spread.max:,}{limit}"] if spread else []
    yield f"Checkpoints       {total.checkpoints:,}, due at {limits.checkpoint_percent}% fill"
    truncated = _count(total.truncated_turns, "turn")
    yield f"Overflows         the catalog in {truncated}, the verifier's request in {total.omitting_turns:,}"
    yield from _window_lines(total)
    if total.window:
        over = total.window.verifier_over
        yield f"The verifier's request {f'does not fit in {over:,} of the turns' if over else 'fits in every turn'}."


def _window_lines(total: Summary) -> Iterator[str]:
    if (window := total.window) and window.unfolded_tokens and window.folded_tokens:
        yield f"\nThe agent's {_count(window.requests, 'request')}, in a window of {window.tokens:,} tokens"
        for title, spread, over in (
            ("Without folding", window.unfolded_tokens, window.unfolded_over),
            (f"With {_count(window.folds, 'fold')}", window.folded_tokens, window.folded_over),
        ):
            yield f"{title:<18}median {spread.median:,}, most {spread.max:,}; {over:,} over the window"


def _sweep_lines(rows: Sequence[Sizing], swept: Sequence[str]) -> Iterator[str]:
    cells = [
        {name.replace("_", "-"): f"{row.setting[name]:,}" for name in swept}
        | {heading: _cell(getattr(row.summary, field, None)) for heading, field in _SWEEP_COLUMNS.items()}
        | {"over window": _cell(row.summary and row.summary.window and row.summary.window.verifier_over)}
        for row in rows
    ]
    yield from _table(cells, [row.refusal or "" for row in rows])
    if total := next((row.summary for row in rows if row.summary), None):
        yield f"\n{_totals(total)}. Each pair is the median and the most. The last columns count turns."
        yield from _window_lines(total)


def _table(rows: Sequence[Mapping[str, str]], remarks: Sequence[str]) -> Iterator[str]:
    headings = [heading for heading in (rows[0] if rows else ()) if any(row[heading] for row in rows)]
    lines = [headings, *([row[heading] for heading in headings] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for cells, remark in zip(lines, ["", *remarks], strict=True):
        yield from ["  ".join(["", *map(str.rjust, cells, widths), remark]).rstrip()] if rows else []


def _cell(value: object) -> str:
    match value:
        case Spread():
            return f"{value.median:,} / {value.max:,}"
        case float():  # it is rounded down, so that a turn that shows the checkpoint's percentage has one
            return f"{math.floor(round(value * 100, 2))}%"
    return "" if value is None else f"{value:,}"


def _remark(turn: TurnCost) -> str:
    remarks = ["truncated"] if turn.truncated else []
    if left := turn.checkpoint:
        remarks.append(f"checkpoint: {_count(left.claims, 'claim')}, {left.catalog_bytes:,} bytes")
    return "; ".join(remarks)


def _totals(total: Summary) -> str:
    counts = {"conversation": total.conversations, "turn": total.turns, "record": total.records}
    return ", ".join(_count(number, noun) for noun, number in counts.items())


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _flat(record: Mapping[str, Any], prefix: str = "") -> dict[str, object]:
    """A nested record as cells. A quote keeps a spreadsheet from running a text as a formula."""
    cells: dict[str, object] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells |= _flat(value, f"{prefix}{name}_")
        elif value is not None:
            is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
            cells[prefix + name] = f"'{value}" if is_formula else value
    return cells


def _camel_cased(value: object) -> object:
    if isinstance(value, Mapping):
        return {key[0] + key.title().replace("_", "")[1:]: _camel_cased(item) for key, item in value.items()}
    return [*map(_camel_cased, value)] if isinstance(value, list | tuple) else value
