"""What live goals on SQLite keep in memory. The backends hold the same objects, so one is measured."""

import gc
import resource
import shutil
import sys
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import goalkit
from benchmarks import workload
from benchmarks.backends import backends, call_on
from benchmarks.plan import Plan
from benchmarks.report import Finding, Target
from benchmarks.texts import SCRIPTS, text

_ENTRIES = 55  # about where a checkpoint falls due, so no catalog stays fuller for long
_PEAK_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_RAM_DISK, _RAM_DISK_BYTES = Path("/dev/shm"), 2 * 10**9


def run(plan: Plan) -> Iterator[Finding]:
    backend = backends()[0]
    each_kb = call_on(backend, peak_bytes, plan) / plan.live_goals / 1000
    yield Target(f"Memory for each of {plan.live_goals:,} live goals", "<", 100, {backend: each_kb}, " kB")
    growth = call_on(backend, growth_with_age, plan)
    yield Target(f"A goal's memory at turn {plan.ageing_turns:,} / early on", "≤", 1.1, {backend: growth})


def peak_bytes(plan: Plan) -> int:
    """The whole process at its largest, holding each goal's runtime and open turn."""
    outputs = [[text(script, 250, seed) for seed in range(_ENTRIES)] for script in SCRIPTS]
    with _store() as store:
        live = []
        for number in range(plan.live_goals):
            runtime = workload.start(store, f"goal {number}")
            turn = workload.begin(runtime)
            workload.record_all(turn, (f"{number} {output}" for output in outputs[number % len(outputs)]))
            live.append((runtime, turn))
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _PEAK_UNIT_BYTES


def growth_with_age(plan: Plan) -> float:
    """The heap rises and falls with the checkpoints, so this compares its peaks in the second and the last tenth."""
    with _store() as store:
        outputs, tenth, peaks = workload.results(text("ASCII")), plan.ageing_turns // 10, [0] * 10
        warm_up = workload.start(store, "warm-up")
        for _ in range(tenth):
            workload.whole_turn(warm_up, outputs)
        gc.freeze()  # or each collection would walk every module
        tracemalloc.start()
        runtime = workload.start(store)
        for number in range(10 * tenth):
            workload.whole_turn(runtime, outputs)
            gc.collect()
            peaks[number // tenth] = max(peaks[number // tenth], tracemalloc.get_traced_memory()[0])
        return peaks[-1] / peaks[1]


@contextmanager
def _store() -> Iterator[goalkit.Store]:
    """On a RAM disk if there is room: 30,000 commits would wait minutes for a real one, and change no figure."""
    has_room = _RAM_DISK.is_dir() and shutil.disk_usage(_RAM_DISK).free > _RAM_DISK_BYTES
    with TemporaryDirectory(dir=_RAM_DISK if has_room else None) as folder, goalkit.open_store(f"{folder}/db") as store:
        yield store
