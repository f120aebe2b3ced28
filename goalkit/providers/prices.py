"""What a model's reply cost, by the price list that comes with the genai-prices package. Nothing is downloaded."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec

from attrs import evolve

from goalkit.core.usage import Usage


def priced(usage: Usage, cache_write_tokens: int | None, of_them_for_an_hour: int | None = 0) -> Usage:
    """`usage` with its price. It does not say how much of its input was written to the cache, which costs more."""
    return evolve(usage, usd=price_of(usage, cache_write_tokens or 0, of_them_for_an_hour or 0))


def price_of(usage: Usage, cache_write_tokens: int = 0, of_them_for_an_hour: int = 0) -> float | None:
    """The list price of one reply in US dollars. Some prices rise with a request's size, so do not price a sum.

    None if the model or the split into input and output is unknown, or if the `prices` extra is not installed.
    """
    if not usage.model or not (usage.input_tokens or usage.output_tokens) or not _has_price_list():
        return None
    import genai_prices  # slow to import

    written = min(cache_write_tokens, usage.input_tokens - usage.cached_tokens)
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=written,
        **({"cache_write_1h_tokens": min(of_them_for_an_hour, written)} if of_them_for_an_hour else {}),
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
