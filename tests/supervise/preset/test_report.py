"""Each token and each dollar counts once, however a program's figures overlap."""

import pytest

from goalkit.coding_agents.claude.readers import ClaudeStream
from goalkit.coding_agents.codex.readers import CodexSaved
from goalkit.coding_agents.events import Billing
from goalkit.core.usage import Usage, tokens_without_price
from goalkit.supervise.preset import report
from goalkit.supervise.preset.report import SpendingMeter
from tests.coding_agents.samples import Claude, Codex, text


@pytest.fixture(autouse=True)
def _price_list(monkeypatch):
    monkeypatch.setattr(report, "price_of", lambda usage: usage.total_tokens / 1e6 if usage.model == "listed" else None)


def charged(*runs, reader=ClaudeStream):
    """What the runs of one session are charged in all."""
    total = Usage()
    for lines in runs:
        meter, read = SpendingMeter(total, reports_cost=reader is ClaudeStream), reader().read
        total = sum((meter.charge_for(event) for line in lines for event in read(line)), total) + meter.last_charge()
    return total


def older_result(own, with_subagents, usd):
    models = {"large": {"inputTokens": own}, "small": {"inputTokens": with_subagents - own}}
    return {"type": "result", "usage": {"input_tokens": own}, "modelUsage": models, "total_cost_usd": usd}


@pytest.mark.parametrize(
    ("second", "expected"),
    [(older_result(100, 11_000, 1.5), (11_000, 1.5)), (older_result(100, 3_000, 1.5), (8_000, 2.5))],
    ids=["the totals cover the session", "the totals cover the run"],
)
def test_sub_agents_count_once_where_only_the_totals_have_them(second, expected):
    total = charged([older_result(100, 5_000, 1.0)], [second])
    assert (total.total_tokens, total.usd) == expected


def test_a_result_that_repeats_the_one_before_adds_nothing():
    first = Claude.end(2, usage={"input_tokens": 1000})
    assert charged([first, {**first, "model_usage_since_last_result": {}}]).total_tokens == 2100


@pytest.mark.parametrize("model", ["listed", "unlisted"])
def test_the_agents_own_cost_is_the_one_that_counts(model):
    reply, end = Claude.reply("m1", text("Done.")), Claude.end(1, total_cost_usd=99.0)
    reply["message"]["model"] = model
    end["model_usage_since_last_result"]["large"]["costUSD"] = 0.25
    total = charged([reply, end], [reply, end])
    assert (total.usd, tokens_without_price(total)) == (pytest.approx(0.5), 0)


@pytest.mark.parametrize(("model", "usd", "unpriced"), [("listed", 0.001001, 0), ("unlisted", 0, 1001)])
def test_a_run_that_ends_before_it_gives_its_cost_is_not_free(model, usd, unpriced):
    reply = Claude.reply("m1", text("Hm."))
    reply["message"]["model"] = model
    total = charged([reply])
    assert (total.usd, tokens_without_price(total)) == (pytest.approx(usd), unpriced)


@pytest.mark.parametrize(("model", "usd"), [("listed", pytest.approx(0.0021)), ("unlisted", None)])
def test_an_agent_with_no_figure_is_priced_by_its_model(model, usd):
    lines = [{"type": "turn_context", "payload": {"model": model}}, Codex.tokens(1), Codex.tokens(2)]
    assert charged(lines, reader=CodexSaved).usd == usd


def test_a_plan_among_codexs_limits_means_a_subscription():
    line = Codex.tokens(1)
    assert Billing() not in CodexSaved().read(line)
    line["payload"]["rate_limits"] = {"plan_type": "pro"}
    assert Billing() in CodexSaved().read(line)
