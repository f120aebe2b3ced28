"""What a model's reply cost, by the price list that comes with the genai-prices package. Nothing is downloaded."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from goalkit.core.usage import Usage


def price_of(usage: Usage) -> float | None:
    """The list price of one reply in US dollars. Some prices rise with a request's size, so do not price a sum.

    None if the model or the split into input and output is unknown, or if the `prices` extra is not installed.
    """
    if not usage.model or not (usage.input_tokens or usage.output_tokens) or not _has_price_list():
        return None
    import genai_prices  # slow to import

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        # What a server counts only in a reply's total is the model's thinking.
        output_tokens=usage.output_tokens + usage.other_tokens,
    )
    for provider, model in _spellings(usage.model):
        with suppress(LookupError, ValueError):
            return float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)
    return None


@cache
def _has_price_list() -> bool:
    return find_spec("genai_prices") is not None


def _spellings(name: str) -> Iterator[tuple[str | None, str]]:
    """The providers and models that a name may stand for, as in `openai:gpt-5` or `anthropic/claude-sonnet-4.5`."""
    yield None, name.removeprefix("models/")
    if "/" in name:
        yield "openrouter", name
    for separator in ":/":
        provider, found, model = name.partition(separator)
        if found:
            yield provider, model
    if "." in name:
        yield "aws", name
