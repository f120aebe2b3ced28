"""Timing on a machine that has other work. Noise only ever adds time, so the fastest repeat counts."""

import math
import time
from collections.abc import Callable, Iterable, Mapping
from statistics import fmean
from timeit import Timer
from typing import TypeAlias

from benchmarks.plan import Plan

# For each name, the seconds of each step of its work: each turn of a hundred, or just the one call.
Samples: TypeAlias = dict[str, list[float]]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def fastest(repeats: Iterable[Samples]) -> Samples:
    """Step by step, since no repeat of a long piece of work goes wholly undisturbed."""
    best: Samples = {}
    for samples in repeats:
        for name, steps in samples.items():
            best[name] = [min(pair) for pair in zip(best.get(name, steps), steps, strict=True)]
    return best


def means(samples: Samples) -> dict[str, float]:
    return {name: fmean(steps) for name, steps in samples.items()}


def race(timers: Mapping[str, Timer], plan: Plan) -> Samples:
    """The time of one call of each. They take turns, in batches short enough to slip between interruptions."""
    calls = {name: math.ceil(plan.batch_seconds / min(timer.repeat(3, 1))) or 1 for name, timer in timers.items()}
    return fastest(
        {name: [timer.timeit(calls[name]) / calls[name]] for name, timer in timers.items()} for _ in range(plan.repeats)
    )
