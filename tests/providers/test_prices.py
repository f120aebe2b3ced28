import pytest

from goalkit import Usage
from goalkit.providers.prices import price_of

pytest.importorskip("genai_prices")


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4o-2024-08-06", "openai:gpt-4o", "openai/gpt-4o"])
def test_cached_input_fresh_input_and_output_each_have_their_price(model):
    assert price_of(Usage(1000, 400, 100, model)) == pytest.approx((600 * 2.5 + 400 * 1.25 + 100 * 10) / 1e6)


@pytest.mark.parametrize("model", ["models/gemini-2.5-pro", "us.anthropic.claude-sonnet-4-20250514-v1:0"])
def test_a_clouds_name_for_a_model_is_known(model):
    assert price_of(Usage(1000, 0, 100, model)) > 0


@pytest.mark.parametrize(
    "usage",
    [Usage(9, 0, 9), Usage(9, 0, 9, "qwen3:8b"), Usage(9, 0, 9, ":/"), Usage(model="gpt-4o", other_tokens=9)],
)
def test_what_is_unknown_is_not_free(usage):
    assert price_of(usage) is None


@pytest.mark.parametrize(
    ("written", "for_an_hour", "usd"), [(0, 0, 3), (1000, 0, 3.75), (1000, 1000, 6), (9000, 0, 3.75)]
)
def test_input_that_is_written_to_the_cache_costs_more(written, for_an_hour, usd):
    assert price_of(Usage(1000, 0, 0, "claude-sonnet-4-5"), written, for_an_hour) == pytest.approx(usd / 1000)
