"""Goals on SQLite that are long, many or old: reopening and searching them, and what they keep in memory."""

import gc
import json
import resource
import shutil
import sys
import tracemalloc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import goalkit
from benchmarks import workload
from benchmarks.plan import Plan
from benchmarks.processes import call
from benchmarks.report import Row, at_most, cost, kilobytes
from benchmarks.timing import fastest, seconds
from benchmarks.workload import SCRIPTS, text

_FEW_RECORDS = 100
_RECORD_BYTES = 500
_BATCH_RECORDS = 1_000
_QUERY = "Module Omega"  # a scan keeps meeting its first word, but only the oldest record has both
_ENTRIES = 55  # about where a checkpoint falls due, so no catalog stays fuller for long
_PEAK_UNIT_BYTES = 1 if sys.platform == "darwin" else 1024
_RAM_DISK, _RAM_DISK_BYTES = Path("/dev/shm"), 2 * 10**9


def run(plan: Plan) -> Iterator[Row]:
    # First, because a new process inherits the peak size of the one that starts it.
    each = call(_peak_bytes, plan) / plan.live_goals
    yield Row(f"Memory for each of {plan.live_goals:,} live goals", kilobytes(each) + at_most(each / 1000, 100))
    early, late = call(_heap_peaks, plan)
    yield cost(f"A goal's heap at turn {plan.ageing_turns}", late, "Early on", early, 1.1, kilobytes)
    pool = [text("ASCII", _RECORD_BYTES, seed) for seed in range(101)]
    texts = [_QUERY, *(f"{number} {pool[number % len(pool)]}" for number in range(1, plan.stored_records))]
    with TemporaryDirectory() as folder:
        few, many = _written(Path(folder, "few"), texts[:_FEW_RECORDS]), _written(Path(folder, "many"), texts)
        times = fastest(
            {path.name: [seconds(partial(_reopen, path))] for path in (few, many)} for _ in range(plan.repeats)
        )
        times |= _searches(many, texts, plan)
    yield cost(f"Reopening {len(texts):,} records", times["many"], f"{_FEW_RECORDS} records", times["few"], 2)
    yield cost("Searching them", times["search"], "Scanning a list", times["scan"], 2)


def _written(path: Path, texts: list[str]) -> Path:
    """A goal whose last turn is still open, with a full catalog."""
    with goalkit.open_store(path) as store:
        runtime, turn = workload.start(store), None
        for start in range(0, len(texts), _BATCH_RECORDS):
            if turn:
                turn.finish()
            workload.record_all(turn := workload.begin(runtime), texts[start : start + _BATCH_RECORDS])
    return path


def _open_turn(store: goalkit.Store) -> goalkit.Turn:
    turn = goalkit.Runtime(store, "bench").current_turn()
    assert turn is not None
    return turn


def _reopen(path: Path) -> None:
    with goalkit.open_store(path) as store:
        _open_turn(store).call("get_goal", {"view": "full"})


def _searches(path: Path, texts: list[str], plan: Plan) -> dict[str, float]:
    with goalkit.open_store(path) as store:
        turn, needle = _open_turn(store), _QUERY.casefold()

        def search() -> None:
            reply = json.loads(turn.call("search_evidence", {"query": _QUERY}))
            assert [hit["ref"] for hit in reply["hits"]] == ["e1"], reply

        def scan() -> None:
            assert [text for text in texts if needle in text.casefold()] == [_QUERY]

        return fastest({"search": [seconds(search)], "scan": [seconds(scan)]} for _ in range(plan.repeats))


def _peak_bytes(plan: Plan) -> int:
    """The whole process at its largest, holding each goal's runtime and open turn."""
    outputs = [[text(script, 250, seed) for seed in range(_ENTRIES)] for script in SCRIPTS]
    with _store_in_ram() as store:
        live = []
        for number in range(plan.live_goals):
            runtime = workload.start(store, f"goal {number}")
            turn = workload.begin(runtime)
            workload.record_all(turn, (f"{number} {output}" for output in outputs[number % len(outputs)]))
            live.append((runtime, turn))
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * _PEAK_UNIT_BYTES


def _heap_peaks(plan: Plan) -> tuple[int, int]:
    """The heap rises and falls with the checkpoints, so these are its peaks in the second and the last tenth."""
    with _store_in_ram() as store:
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
        return peaks[1], peaks[-1]


@contextmanager
def _store_in_ram() -> Iterator[goalkit.Store]:
    """On a RAM disk if there is room: 30,000 commits would wait minutes for a real one, and change no figure."""
    has_room = _RAM_DISK.is_dir() and shutil.disk_usage(_RAM_DISK).free > _RAM_DISK_BYTES
    with TemporaryDirectory(dir=_RAM_DISK if has_room else None) as folder, goalkit.open_store(f"{folder}/db") as store:
        yield store
