"""Which goal of a run starts next, what it may spend, and what ends the run. `running` performs these decisions."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from attrs import frozen

_ROUNDING_USD = 1e-9


class Stage(Enum):
    QUEUED = auto()
    RUNNING = auto()
    STOPPED = auto()
    COMPLETE = auto()  # and its work is on its branch


class Halt(Enum):
    """Why no more goals start. Each value completes "Not started: …"."""

    INTERRUPTED = "the run was interrupted."
    CAP_SPENT = "the run has spent its --max-cost. Raise that to go on."
    COST_UNKNOWN = (
        "the price of another goal's work is unknown, so --max-cost cannot be kept. "
        "Install goalkit's prices extra and name the model, or leave the cap out."
    )


@frozen(kw_only=True)
class Situation:
    """`after` has the run's goals in the user's order, each with those that must be complete before it starts.

    `stages` also has the goals of earlier runs that `after` names.
    """

    after: Mapping[str, Sequence[str]]
    stages: Mapping[str, Stage]
    jobs: int
    halt: Halt | None = None
    is_at_usage_limit: bool = False


@frozen
class Launch:
    key: str


@frozen
class KeepWaiting:
    """Until a goal stops, or the usage limit is lifted."""


@frozen
class End:
    """Nothing runs, and nothing can start. `left` says, for each goal that is still queued, what it waits for."""

    left: Mapping[str, str]


Move: TypeAlias = Launch | KeepWaiting | End


def next_move(now: Situation) -> Move:
    running = sum(stage is Stage.RUNNING for stage in now.stages.values())
    obstacles = {key: _obstacle(now, key) for key in now.after if now.stages[key] is Stage.QUEUED}
    ready = [key for key, obstacle in obstacles.items() if not obstacle]
    # One goal is enough to wait a usage limit out.
    if ready and running < (1 if now.is_at_usage_limit else now.jobs):
        return Launch(ready[0])
    return KeepWaiting() if running else End(obstacles)


def _obstacle(now: Situation, key: str) -> str:
    if now.halt:
        return now.halt.value
    unfinished = [name for name in now.after[key] if now.stages[name] is not Stage.COMPLETE]
    return f"it waits for {' and '.join(unfinished)} to be complete." if unfinished else ""


def is_spent(cap_usd: float | None, used_usd: float) -> bool:
    return cap_usd is not None and used_usd >= cap_usd - _ROUNDING_USD


def cost_grant(*, run_cap: float, own_cap: float | None, ceiling: float | None, used: float) -> float | None:
    """What to grant a goal whose `ceiling` is below both caps, as when it is new or the run's cap was raised.

    A higher ceiling, which the user gave with `resume`, stays. All amounts are in dollars.
    """
    allowed = min(run_cap, own_cap or run_cap)
    return None if is_spent(allowed, max(used, ceiling or 0)) else allowed - used


def fault_in_order(after: Mapping[str, Sequence[str]], earlier: Collection[str]) -> str | None:
    """Why these goals could never all start. `earlier` are the goals of other runs."""
    for key, names in after.items():
        if unknown := [name for name in names if name not in after and name not in earlier]:
            return f"{key} is to start after {unknown[0]!r}, which is no goal. The goals are {', '.join(after)}."
    try:
        TopologicalSorter(after).prepare()
    except CycleError as error:
        return f"These goals wait for each other: {' after '.join(reversed(error.args[1]))}."
    return None
