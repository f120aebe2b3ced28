"""Which goal of a run starts next, and what ends the run. It is pure: `running` performs what it decides."""

from collections.abc import Collection, Mapping, Sequence
from enum import Enum, auto
from graphlib import CycleError, TopologicalSorter
from typing import TypeAlias

from attrs import frozen


class Stage(Enum):
    QUEUED = auto()
    RUNNING = auto()
    STOPPED = auto()
    COMPLETE = auto()  # and its work is on its branch


@frozen(kw_only=True)
class Situation:
    """`after` has the run's goals in the user's order, each with those that must be complete before it starts.

    `stages` also has the goals of earlier runs that `after` names.
    """

    after: Mapping[str, Sequence[str]]
    stages: Mapping[str, Stage]
    jobs: int
    is_interrupted: bool = False
    is_cap_spent: bool = False
    is_at_usage_limit: bool = False


@frozen
class Launch:
    key: str


@frozen
class Wait:
    """Until a goal stops, or the usage limit is lifted."""


@frozen
class End:
    """Nothing runs, and nothing can start. `left` says, for each goal that is still queued, what it waits for."""

    left: Mapping[str, str]


Move: TypeAlias = Launch | Wait | End


def next_move(now: Situation) -> Move:
    running = sum(stage is Stage.RUNNING for stage in now.stages.values())
    obstacles = {key: _obstacle(now, key) for key in now.after if now.stages[key] is Stage.QUEUED}
    ready = [key for key, obstacle in obstacles.items() if not obstacle]
    if ready and running < now.jobs and not now.is_at_usage_limit:
        return Launch(ready[0])
    return Wait() if running or ready else End(obstacles)


def _obstacle(now: Situation, key: str) -> str:
    if now.is_interrupted:
        return "the run was interrupted."
    if now.is_cap_spent:
        return "the run has spent its --max-cost. Raise that to go on."
    unfinished = [name for name in now.after[key] if now.stages[name] is not Stage.COMPLETE]
    return f"it waits for {' and '.join(unfinished)} to be complete." if unfinished else ""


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
