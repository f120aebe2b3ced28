"""What `eval-judge` prints: a table of a judge's mistakes, or the same as JSON."""

from collections.abc import Iterator, Sequence

from rich.cells import cell_len, set_cell_size

from goalkit.cli import terminal
from goalkit.core.usage import NO_USAGE, Usage
from goalkit.tools.reports import Json
from goalkit.verifiers.evaluation.scores import (
    CONFIDENCE,
    CaseResult,
    Rate,
    Score,
    blind_score,
    copied_reasons,
    score,
    scores_by_kind,
)

_HEADINGS = ("kind", "false accepts", "false rejects", "no verdict")
_VERDICT_WORDS = {True: "accept", False: "reject", None: None}


def text_report(results: Sequence[CaseResult]) -> str:
    overall, usage = score(results), _usage(results)
    accepts, rejects = blind_score(results, accepted=True), blind_score(results, accepted=False)
    scores = [
        *scores_by_kind(results).items(),
        ("all", overall),
        ("always accept", accepts),
        ("always reject", rejects),
    ]
    rows = [_HEADINGS, *(_row(label, each) for label, each in scores)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    table = ["   ".join(map(set_cell_size, row, widths)).rstrip() for row in rows]
    return "\n".join(
        [
            *table[:-3],
            "",
            *table[-3:],
            "",
            f"Right verdicts: {_rate(overall.right)}. To always accept gets {_rate(accepts.right)}, "
            f"and to always reject {_rate(rejects.right)}.",
            f"Tokens: {usage.total_tokens:,} ({usage.input_tokens:,} input, of which {usage.cached_tokens:,} cached; "
            f"{usage.output_tokens:,} output){'' if usage.usd is None else f', which cost ${usage.usd:.2f}'}.",
            f"Each range is a {CONFIDENCE:.0%} confidence interval. --json has every verdict with its reason.",
        ]
    )


def json_report(model: str, results: Sequence[CaseResult]) -> Json:
    usage = _usage(results)
    return {
        "judge": model,
        "confidence": CONFIDENCE,
        "all": _score_json(score(results)),
        "alwaysAccept": _score_json(blind_score(results, accepted=True)),
        "alwaysReject": _score_json(blind_score(results, accepted=False)),
        "kinds": {kind: _score_json(each) for kind, each in scores_by_kind(results).items()},
        "copiedReasons": _rate_json(copied_reasons(results)),
        "usage": {
            "inputTokens": usage.input_tokens,
            "cachedTokens": usage.cached_tokens,
            "outputTokens": usage.output_tokens,
            "totalTokens": usage.total_tokens,
            "usd": usage.usd,
        },
        "cases": [_result_json(result) for result in results],
    }


def warnings(results: Sequence[CaseResult]) -> Iterator[str]:
    if (copied := copied_reasons(results)).count:
        yield (
            f"the judge copied the agent's reason in {copied.count} of {copied.total} verdicts. "
            "A judge that does so may not be reading the evidence."
        )
    if unanswered := next((result for result in results if result.accepted is None), None):
        yield f"the first case with no verdict was {unanswered.case.name}: {unanswered.reason}"


def _usage(results: Sequence[CaseResult]) -> Usage:
    return sum((result.usage for result in results), NO_USAGE)


def _row(label: str, each: Score) -> tuple[str, ...]:
    one_line = " ".join(terminal.visible(label).split())
    return one_line, _rate(each.false_accepts), _rate(each.false_rejects), _rate(each.no_verdicts)


def _rate(rate: Rate) -> str:
    low, high = rate.interval
    return f"{rate.count}/{rate.total} ({low * 100:.0f}-{high:.0%})" if rate.total else "-"


def _rate_json(rate: Rate) -> Json:
    return {"count": rate.count, "total": rate.total, "interval": [round(end, 4) for end in rate.interval]}


def _score_json(each: Score) -> Json:
    return {
        "falseAccepts": _rate_json(each.false_accepts),
        "falseRejects": _rate_json(each.false_rejects),
        "noVerdicts": _rate_json(each.no_verdicts),
        "right": _rate_json(each.right),
    }


def _result_json(result: CaseResult) -> Json:
    return {
        "name": result.case.name,
        "kind": result.case.kind,
        "expected": _VERDICT_WORDS[result.case.should_accept],
        "verdict": _VERDICT_WORDS[result.accepted],
        "reason": result.reason,
        "copied": result.is_copied,
        "tokens": result.usage.total_tokens,
    }
