"""A durable turn on each store: against the least that the database needs for it, and beside LangGraph and DBOS."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, TypeAlias

import goalkit
from benchmarks import durable_peers, peers, workload
from benchmarks.plan import Plan, empty_database
from benchmarks.processes import call
from benchmarks.report import Row, cost, kilobytes, number, speed_up
from benchmarks.timing import Samples, compare
from benchmarks.workload import RESULTS_PER_TURN, TakeTurn

Side: TypeAlias = Callable[[str, Iterator[str]], AbstractContextManager[TakeTurn]]

_RESULT_BYTES = 2_000  # two fit a page of the bare table, and any more would flatter goalkit
_WARM_UP_TURNS = 6  # a checkpoint, and enough for psycopg to prepare its statements
_ASYNC_TURNS = 3
_PEERS: dict[str, Side] = {
    "LangGraph": durable_peers.langgraph,
    "LangGraph, deltas": durable_peers.langgraph_with_deltas,
    "DBOS": durable_peers.dbos,
}
_COUNTERS = Path("/proc/self/io")


def run(plan: Plan) -> Iterator[Row]:
    for store, url in plan.stores.items():
        sides = {
            "goalkit": partial(call, _measure, _goalkit, url, plan),
            "async": partial(call, _many_goals, url, plan),
        }
        sides["bare"] = partial(call, _measure, _bare_commits, url, plan)
        for name, side in _PEERS.items() if plan.peers else ():
            sides[name] = partial(peers.call_with_packages, _measure, side, url, plan)
        results = compare(sides, plan)
        ours, many, bare = results.pop("goalkit"), results.pop("async"), results.pop("bare")
        yield cost(f"{store}: CPU", ours["CPU"], "Bare", bare["CPU"], None if url else 3)
        for name, theirs in results.items():
            yield speed_up("", ours["CPU"], name, theirs["CPU"], 3 if url else 4)
        yield cost(f"{store}: time", ours["time"], "Bare", bare["time"])
        shared = cost(f"The same, {plan.async_goals} async goals", many["time"], "", bare["time"], None if url else 1)
        yield shared._replace(against="Bare")
        if url:
            yield cost(f"{store}: WAL", ours["bytes"], "Its results", RESULTS_PER_TURN * _RESULT_BYTES, 4, kilobytes)
            yield Row(f"{store}: round trips", number(_round_trips(url, plan)))
        elif bare["bytes"]:
            yield cost(f"{store}: bytes written", ours["bytes"], "Bare", bare["bytes"], 2, kilobytes)


@contextmanager
def _goalkit(target: str, outputs: Iterator[str]) -> Iterator[TakeTurn]:
    with goalkit.open_store(target) as store:
        yield partial(workload.whole_turn, workload.start(store, checkpointer=None), outputs)


@contextmanager
def _bare_commits(target: str, outputs: Iterator[str]) -> Iterator[TakeTurn]:
    def commit_a_turn() -> None:
        for body in "begin", *islice(outputs, RESULTS_PER_TURN), "finish":
            connection.execute(f"INSERT INTO items VALUES ('bench', {placeholders})", (next(numbers), body))

    if "://" in target:
        connection, placeholders = _connect(target), "%s, %s"
    else:
        connection, placeholders = sqlite3.connect(target, isolation_level=None), "?, ?"
        connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
    numbers = count()
    with closing(connection):
        connection.execute("CREATE TABLE items (key text, number bigint, body text, PRIMARY KEY (key, number))")
        yield commit_a_turn


def _measure(side: Side, url: str | None, plan: Plan) -> Samples:
    """Means over a run of turns, since checkpoints and the pauses in which SQLite syncs are part of the cost."""
    with empty_database(url) as target, side(target, workload.varied_results(_RESULT_BYTES)) as take_turn:
        for _ in range(_WARM_UP_TURNS):
            take_turn()
        bytes_before, time_before, cpu_before = _bytes_written(url), time.perf_counter(), time.process_time()
        for _ in range(plan.durable_turns):
            take_turn()
        totals = {"CPU": time.process_time() - cpu_before, "time": time.perf_counter() - time_before}
        totals["bytes"] = _bytes_written(url) - bytes_before
    return {meter: [total / plan.durable_turns] for meter, total in totals.items()}


def _many_goals(url: str | None, plan: Plan) -> Samples:
    async def take_turns(runtime: goalkit.AsyncRuntime) -> None:
        for _ in range(_ASYNC_TURNS):
            turn = await runtime.begin_turn()
            assert turn is not None
            for output in islice(outputs, RESULTS_PER_TURN):
                await turn.record_tool("sh", output)
            await turn.call("get_goal", {"view": "full"})
            await turn.finish()

    async def seconds_for_all(store: goalkit.Store) -> float:
        runtimes = await workload.start_async(store, plan.async_goals)
        began = time.perf_counter()
        await asyncio.gather(*map(take_turns, runtimes))
        return time.perf_counter() - began

    outputs = workload.varied_results(_RESULT_BYTES)
    with empty_database(url) as target, goalkit.open_store(target) as store:
        return {"time": [asyncio.run(seconds_for_all(store)) / plan.async_goals / _ASYNC_TURNS]}


def _round_trips(url: str, plan: Plan) -> float:
    """For each turn, counted on the wire."""
    from tests.stores.proxy import Proxy

    outputs = workload.varied_results(_RESULT_BYTES)
    with empty_database(url) as target, Proxy(target) as proxy, _goalkit(proxy.url, outputs) as take_turn:
        counts: list[int] = []
        for _ in range(2):  # the first run prepares every statement
            for _ in range(plan.durable_turns):
                take_turn()
            counts.append(proxy.round_trips)
    return (counts[1] - counts[0]) / plan.durable_turns


def _bytes_written(url: str | None) -> float:
    """To the server's write-ahead log, or by this process. Only Linux counts the latter."""
    if url:
        with _connect(url) as connection:
            return float(connection.execute("SELECT pg_current_wal_insert_lsn() - '0/0'").fetchone()[0])
    counters = _COUNTERS.read_text().split() if _COUNTERS.exists() else []
    return float(counters[counters.index("wchar:") + 1]) if counters else 0


def _connect(url: str) -> Any:
    import psycopg

    return psycopg.connect(url, autocommit=True)
