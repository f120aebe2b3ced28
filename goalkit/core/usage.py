"""Usage: the tokens and the money that a model's reply took, and who spent them."""

from contextlib import suppress
from enum import StrEnum
from numbers import Integral, Number
from typing import SupportsFloat, TypeAlias

from attrs import evolve, field

from goalkit.core.frozen import frozen
from goalkit.errors import InputError, shown

_LARGEST_PRICE = 1e15
_PRICE_DECIMALS = 12  # sums are rounded, so that ten times 0.1 reaches a cap of 1


def _price(value: SupportsFloat | None) -> float | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError, OverflowError):  # a Decimal is a Number, but so is a complex one
        if isinstance(value, Number) and not isinstance(value, bool) and 0 <= float(value) <= _LARGEST_PRICE:
            return float(value)
    raise InputError(f"usd must be a finite number, 0 or more, or None if it is unknown; not {shown(value)}.")


def _count(value: int) -> int:
    if not _is_count(value):
        raise InputError(f"A count of tokens must be a whole number, 0 or more, not {shown(value)}.")
    return int(value)


def _is_count(value: object) -> bool:
    return isinstance(value, int | Integral) and not isinstance(value, bool) and int(value) >= 0


@frozen
class Usage:
    """The tokens of one reply, or of several. The input includes the cached tokens.

    `other_tokens` were reported as a bare count. A sum names a `model` only if all its parts name the same one.
    `usd` is None if the price is unknown. If only a part of a sum has a price, `unpriced_tokens` counts the rest.
    """

    input_tokens: int = field(default=0, converter=_count)
    cached_tokens: int = field(default=0, converter=_count)
    output_tokens: int = field(default=0, converter=_count)
    model: str | None = None
    other_tokens: int = field(default=0, converter=_count, kw_only=True)
    usd: float | None = field(default=None, converter=_price, kw_only=True)
    unpriced_tokens: int = field(default=0, converter=_count, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if self.cached_tokens > self.input_tokens:
            raise InputError("input_tokens includes cached_tokens, so it cannot be the smaller of the two.")

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.other_tokens

    def __bool__(self) -> bool:
        """False if nothing was spent, as a count of 0 is."""
        return self.total_tokens > 0 or bool(self.usd or self.unpriced_tokens)

    def __add__(self, other: "Usage") -> "Usage":
        if not (self and other):
            return self or other
        usd = total_usd(self, other)
        unpriced = [each.unpriced_tokens if usd is None else tokens_without_price(each) for each in (self, other)]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.cached_tokens + other.cached_tokens,
            self.output_tokens + other.output_tokens,
            self.model if self.model == other.model else None,
            other_tokens=self.other_tokens + other.other_tokens,
            usd=usd,
            unpriced_tokens=sum(unpriced),
        )


def total_usd(*parts: Usage) -> float | None:
    prices = [part.usd for part in parts if part.usd is not None]
    return min(round(sum(prices), _PRICE_DECIMALS), _LARGEST_PRICE) if prices else None


def tokens_without_price(usage: Usage) -> int:
    return max(usage.total_tokens if usage.usd is None else 0, usage.unpriced_tokens)


NO_USAGE = Usage()
Tokens: TypeAlias = int | Usage


class Payer(StrEnum):
    AGENT = "agent"
    VERIFIER = "verifier"
    CHECKPOINTER = "checkpointer"


@frozen
class GoalUsage:
    """What a goal has cost, by who spent it."""

    agent: Usage = NO_USAGE
    verifier: Usage = NO_USAGE
    checkpointer: Usage = NO_USAGE

    @property
    def total_tokens(self) -> int:
        return self.agent.total_tokens + self.verifier.total_tokens + self.checkpointer.total_tokens

    @property
    def usd(self) -> float | None:
        """The sum of the prices that are known, or None if none is."""
        return total_usd(self.agent, self.verifier, self.checkpointer)


def as_usage(tokens: Tokens) -> Usage:
    return tokens if isinstance(tokens, Usage) else Usage(other_tokens=tokens)


def reported_usage(input_tokens: object, cached_tokens: object, output_tokens: object, model: object = None) -> Usage:
    """The usage that a server reported. A number that is missing or makes no sense counts as 0, and stops nothing."""
    given, cached, output = (_or_zero(count) for count in (input_tokens, cached_tokens, output_tokens))
    return Usage(max(given, cached), cached, output, model if isinstance(model, str) and model else None)


def usage_or_zero(tokens: object) -> Usage:
    """What an error says that it cost. A bad count must not hide the error itself."""
    return tokens if isinstance(tokens, Usage) else Usage(other_tokens=_or_zero(tokens))


def add_usage(usage: GoalUsage, payer: Payer, tokens: Tokens) -> GoalUsage:
    return evolve(usage, **{payer: getattr(usage, payer) + as_usage(tokens)})


def _or_zero(count: object) -> int:
    return int(count) if isinstance(count, int | Integral) and _is_count(count) else 0
