"""Budgets: what was granted, what is used, and what has run out."""

from enum import StrEnum
from typing import NamedTuple, TypeVar

from goalkit.core.frozen import frozen
from goalkit.core.hot import evolve, hot
from goalkit.core.usage import GoalUsage, Payer, Tokens, add_usage, as_usage, tokens_without_price
from goalkit.errors import InputError, shown

Amount = TypeVar("Amount", int, float)

_LARGEST_AMOUNT = 1.7976931348623157e308  # a larger number has no float


class LimitKind(StrEnum):
    TOKEN_BUDGET = "token_budget"
    TIME_BUDGET = "time_budget"
    TURN_BUDGET = "turn_budget"
    COST_BUDGET = "cost_budget"
    EVIDENCE_CATALOG = "evidence_catalog"
    QUOTA = "quota"


@frozen(kw_only=True)
class Budget:
    """What a goal may use; `None` lifts a limit.

    Tokens are input plus output, cached included. Seconds are active time: waits count, and downtime does not.
    """

    tokens: int | None = 30_000_000
    turns: int | None = 100
    seconds: float | None = None
    usd: float | None = None

    def __attrs_post_init__(self) -> None:
        for name, kinds in ("tokens", (int,)), ("turns", (int,)), ("seconds", (int, float)), ("usd", (int, float)):
            amount = getattr(self, name)
            if amount is not None and not (type(amount) in kinds and 0 < amount <= _LARGEST_AMOUNT):
                raise InputError(f"A budget's {name} must be a finite number above 0, or None; not {shown(amount)}.")


@hot
@frozen(kw_only=True)
class Meter:
    """The last `grant`, the `ceiling` that all grants add up to, and what is used.

    `seconds` is the active time before `active_since`, which is None while the goal is stopped. Since the last
    grant, so many `hand_offs` have begun, and tokens of the `unpriced_model` were spent under a cap in money.
    """

    grant: Budget
    ceiling: Budget
    usage: GoalUsage = GoalUsage()
    turns: int = 0
    seconds: float = 0.0
    active_since: float | None = None
    hand_offs: int = 0
    unpriced_model: str | None = None

    @property
    def tokens(self) -> int:
        return self.usage.total_tokens


class BudgetLeft(NamedTuple):
    """Each is None if it has no limit."""

    tokens: int | None
    turns: int | None
    seconds: float | None
    usd: float | None


def seconds_used(meter: Meter, at: float) -> float:
    # Workers' clocks differ, and time that seems to run backwards refunds nothing.
    return meter.seconds + (0.0 if meter.active_since is None else max(0.0, at - meter.active_since))


def left(meter: Meter, at: float) -> BudgetLeft:
    ceiling = meter.ceiling
    return BudgetLeft(
        _left(ceiling.tokens, meter.tokens),
        _left(ceiling.turns, meter.turns),
        ceiling.seconds and _left(ceiling.seconds, seconds_used(meter, at)),
        ceiling.usd and _left(ceiling.usd, meter.usage.usd or 0.0),
    )


def overdrawn(meter: Meter, at: float) -> tuple[LimitKind, ...]:
    """Which have run out, of the budgets that earn a hand-off turn."""
    tokens, _, seconds, usd = left(meter, at)
    if tokens != 0 and seconds != 0 and usd != 0:
        return ()
    amounts = {LimitKind.TOKEN_BUDGET: tokens, LimitKind.TIME_BUDGET: seconds, LimitKind.COST_BUDGET: usd}
    return tuple([kind for kind, amount in amounts.items() if amount == 0])


def charge(meter: Meter, payer: Payer, tokens: Tokens) -> Meter:
    if not tokens:
        return meter
    usage = as_usage(tokens)
    if meter.ceiling.usd is not None and tokens_without_price(usage):
        meter = evolve(meter, unpriced_model=usage.model or f"the {payer}'s model")
    return evolve(meter, usage=add_usage(meter.usage, payer, usage))


def run_clock(meter: Meter, at: float, *, running: bool) -> Meter:
    if running == (meter.active_since is not None):
        return meter
    return evolve(meter, seconds=seconds_used(meter, at), active_since=at if running else None)


def renew(meter: Meter, at: float, grant: Budget | None = None) -> Meter:
    """One more grant, counted from what is used: of each spent budget or, given a new `grant`, of them all."""
    fresh, grant = grant is not None, grant or meter.grant
    ceiling = Budget(
        tokens=_renewed(meter.ceiling.tokens, meter.tokens, grant.tokens, fresh),
        turns=_renewed(meter.ceiling.turns, meter.turns, grant.turns, fresh),
        seconds=_renewed(meter.ceiling.seconds, seconds_used(meter, at), grant.seconds, fresh),
        usd=_renewed(meter.ceiling.usd, meter.usage.usd or 0.0, grant.usd, fresh),
    )
    return evolve(meter, grant=grant, ceiling=ceiling, hand_offs=0, unpriced_model=None)


def _left(ceiling: Amount | None, used: Amount) -> Amount | None:
    return None if ceiling is None else ceiling - min(used, ceiling)


def _renewed(ceiling: Amount | None, used: Amount, grant: Amount | None, fresh: bool) -> Amount | None:
    if fresh or _left(ceiling, used) == 0:
        return None if grant is None else min(used + grant, type(grant)(_LARGEST_AMOUNT))
    return ceiling
