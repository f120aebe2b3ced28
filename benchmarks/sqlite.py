"""The SQLite store: turns a second, and reopening and searching a long goal."""

import json
import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory, TemporaryFile

import goalkit
from benchmarks import workload
from benchmarks.backends import backends, call_on, compare, on_each
from benchmarks.plan import Plan
from benchmarks.report import Finding, Table, Target, durations, number, ratio
from benchmarks.texts import SCRIPTS, text
from benchmarks.timing import Samples, fastest, seconds

_FEW_RECORDS = 100
_RECORD_BYTES = 500
_BATCH_RECORDS = 1_000
# Made of the text's own words, so that a scan keeps meeting false starts. Only the oldest record has it.
_QUERIES = {"ASCII": "Module Omega", "CJK": "验证失败"}


def run(plan: Plan) -> Iterator[Finding]:
    with TemporaryDirectory() as folder:
        call_on(backends()[0], fill, Path(folder), plan)
        results = compare(on_each(measure, Path(folder), plan), plan)
    many = f"{plan.stored_records:,} records"
    yield Target(f"SQLite: reopen {many} / {_FEW_RECORDS}", "≤", 2, ratio(results, "reopen ASCII", "reopen few"))
    labels = {"sync": "The disk itself: append 4 kB and `fsync`"}
    labels |= {"reopen few": f"Reopen a goal of {_FEW_RECORDS} records", "reopen ASCII": f"Reopen a goal of {many}"}
    for script in _QUERIES:
        slowdown = ratio(results, f"search {script}", f"scan {script}")
        yield Target(f"SQLite: search {many}, {script} / a Python scan", "≤", 2, slowdown)
        labels[f"search {script}"] = f"Search {many}, {script}"
        labels[f"scan {script}"] = f"Scan the same in a list, {script}"
    rows = [[f"Turns a second, {s}", *(number(1 / times[s]) for times in results.values())] for s in SCRIPTS]
    rows += [[label, *durations(results, name)] for name, label in labels.items()]
    yield Table("SQLite", ["Work", *results], rows)


def fill(folder: Path, plan: Plan) -> None:
    _write(folder / "few", _texts("ASCII", _FEW_RECORDS))
    for script in _QUERIES:
        _write(folder / script, _texts(script, plan.stored_records))


def measure(folder: Path, plan: Plan) -> Samples:
    reopenings = (
        {f"reopen {name}": [seconds(partial(_reopen, folder / name))] for name in ("few", "ASCII")}
        for _ in range(4 * plan.repeats)
    )
    samples = fastest(reopenings) | {script: _whole_turns(script, plan) for script in SCRIPTS}
    samples["sync"] = _syncs(plan)
    for script in _QUERIES:
        samples |= _searches(folder, script, plan)
    return samples


def _texts(script: str, count: int) -> list[str]:
    pool = [text(script, _RECORD_BYTES, seed) for seed in range(101)]
    return [_QUERIES[script], *(f"{number} {pool[number % len(pool)]}" for number in range(1, count))]


def _write(path: Path, texts: list[str]) -> None:
    """A goal whose last turn is still open, with a full catalog."""
    with goalkit.open_store(path) as store:
        runtime, unwritten = workload.start(store), iter(texts)
        turn = None
        while batch := [*islice(unwritten, _BATCH_RECORDS)]:
            if turn:
                turn.finish()
            turn = workload.begin(runtime)
            workload.record_all(turn, batch)


def _open_turn(store: goalkit.Store) -> goalkit.Turn:
    turn = workload.attach(store).current_turn()
    assert turn is not None
    return turn


def _reopen(path: Path) -> None:
    with goalkit.open_store(path) as store:
        _open_turn(store).call("get_goal", {"view": "full"})


def _whole_turns(script: str, plan: Plan) -> list[float]:
    """One step, not one for each turn: the pauses in which SQLite syncs its file are part of the cost."""
    with TemporaryDirectory() as folder, goalkit.open_store(Path(folder, "turns")) as store:
        runtime, outputs = workload.start(store), workload.results(text(script))
        return [fmean(seconds(partial(workload.whole_turn, runtime, outputs)) for _ in range(plan.stored_turns))]


def _syncs(plan: Plan) -> list[float]:
    with TemporaryFile(buffering=0) as file:

        def append() -> None:
            file.write(bytes(4096))
            os.fsync(file.fileno())

        return [fmean(seconds(append) for _ in range(plan.stored_turns))]


def _searches(folder: Path, script: str, plan: Plan) -> Samples:
    texts, query = _texts(script, plan.stored_records), _QUERIES[script]
    with goalkit.open_store(folder / script) as store:
        turn, needle = _open_turn(store), query.casefold()

        def search() -> None:
            reply = json.loads(turn.call("search_evidence", {"query": query}))
            assert [hit["ref"] for hit in reply["hits"]] == ["e1"], reply

        def scan() -> None:
            assert [text for text in texts if needle in text.casefold()] == [query]

        return fastest({f"search {script}": [seconds(search)], f"scan {script}": [seconds(scan)]} for _ in range(2))
