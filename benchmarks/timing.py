"""Timing on a machine that has other work. Noise only ever adds time, so the fastest repeat counts."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from resource import RUSAGE_CHILDREN, getrusage
from statistics import fmean
from timeit import Timer
from typing import TypeAlias

from benchmarks.plan import Plan

# For each name, the seconds of each step of its work: each turn of a hundred, or just the one call.
Samples: TypeAlias = dict[str, list[float]]


def seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    start = clock()
    work()
    return clock() - start


def children_time() -> float:
    """A clock of the CPU time of the child processes that have ended."""
    return sum(getrusage(RUSAGE_CHILDREN)[:2])


def fastest(repeats: Iterable[Samples]) -> dict[str, float]:
    """The mean of each name's steps, each at its fastest, since no repeat of a long run goes wholly undisturbed."""
    best: Samples = {}
    for samples in repeats:
        for name, steps in samples.items():
            best[name] = [min(pair) for pair in zip(best.get(name, steps), steps, strict=True)]
    return {name: fmean(steps) for name, steps in best.items()}


def compare(sides: Mapping[str, Callable[[], Samples]], plan: Plan) -> dict[str, dict[str, float]]:
    """The sides take turns, so that a busy minute does not fall on one alone."""
    rounds = [{side: measure() for side, measure in sides.items()} for _ in range(plan.rounds)]
    return {side: fastest(samples[side] for samples in rounds) for side in sides}


def race(timers: Mapping[str, Timer], plan: Plan) -> dict[str, float]:
    """The time of one call of each. They take turns, in batches short enough to slip between interruptions."""
    calls = {name: math.ceil(plan.batch_seconds / min(timer.repeat(3, 1))) or 1 for name, timer in timers.items()}
    return fastest(
        {name: [timer.timeit(calls[name]) / calls[name]] for name, timer in timers.items()} for _ in range(plan.repeats)
    )
