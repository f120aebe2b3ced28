"""`serve` with one and two processes, and the delay to a follower: python -m benchmarks.serving [URL]

It measures a SQLite file, and PostgreSQL too if it is given a URL. The agent records one 2 kB result in each turn.
"""

import argparse
import asyncio
import multiprocessing
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from multiprocessing.synchronize import Barrier
from pathlib import Path
from tempfile import TemporaryDirectory

import goalkit
from benchmarks import machine, texts, workload

_TURNS_PER_GOAL = 5
_CONCURRENCY = 32
_COMMITS_FOLLOWED = 100
_SECONDS_BETWEEN_COMMITS = 0.037  # no multiple of a poll's period

_processes = multiprocessing.get_context("spawn")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?")
    parser.add_argument("--goals", type=int, default=400)
    arguments = parser.parse_args()
    started, load_before = time.monotonic(), os.getloadavg()[0]
    print("| Store | Turns/s, one process | Two | Commit to follower, ms: median | 95th percentile |")
    print("|---|--:|--:|--:|--:|")
    for name, url in {"SQLite": None, **({"PostgreSQL": arguments.url} if arguments.url else {})}.items():
        rates = [turns_per_second(url, process_count, arguments.goals) for process_count in (1, 2)]
        median, slow = statistics.quantiles([1000 * seconds for seconds in follower_delays(url)], n=20)[9::9]
        print(f"| {name} | {rates[0]:.0f} | {rates[1]:.0f} | {median:.1f} | {slow:.1f} |", flush=True)
    print(f"\n{machine.describe(load_before, time.monotonic() - started)}")


def turns_per_second(url: str | None, process_count: int, goal_count: int) -> float:
    with empty_target(url) as target, goalkit.open_store(target) as store:
        for number in range(goal_count):
            goalkit.Runtime(store, f"goal-{number}").create("Work", budget=goalkit.Budget(turns=_TURNS_PER_GOAL))
        gate = _processes.Barrier(process_count + 1)
        workers = [_processes.Process(target=_serve, args=[target, gate], daemon=True) for _ in range(process_count)]
        for worker in workers:
            worker.start()
        gate.wait(60)
        began = time.time()
        while [*goalkit.list_conversations(store, status="active", limit=1)]:
            assert all(worker.is_alive() for worker in workers)
            time.sleep(0.2)
        for worker in workers:
            worker.terminate()
            worker.join()
        goals = [goal for _, goal in goalkit.list_conversations(store) if goal]
        return sum(goal.turn_count for goal in goals) / (max(goal.updated_at for goal in goals) - began)


def follower_delays(url: str | None) -> list[float]:
    """From just before another process commits, until this one has the event. So the commit itself is included."""
    with empty_target(url) as target, goalkit.open_store(target) as store:
        (runtime := goalkit.Runtime(store, "followed")).create("Work")
        (writer := _processes.Process(target=_speak, args=[target], daemon=True)).start()
        delays = [time.time() - event.at for event in islice(runtime.events(after=1), _COMMITS_FOLLOWED)]
        writer.join()
        return delays


def _serve(target: str, gate: Barrier) -> None:
    async def agent(turn: goalkit.AsyncTurn) -> None:
        await turn.record_tool("sh", next(outputs))

    def reject(request: goalkit.VerificationRequest) -> goalkit.Verdict:
        return goalkit.Verdict(False, "Not yet.")

    outputs, store = workload.results(texts.text("ASCII")), goalkit.open_store(target)
    serving = goalkit.serve(
        store, lambda key: (goalkit.AsyncRuntime(store, key, verifier=reject), agent), concurrency=_CONCURRENCY
    )
    gate.wait()
    asyncio.run(serving)


def _speak(target: str) -> None:
    with goalkit.open_store(target) as store:
        runtime = goalkit.Runtime(store, "followed")
        for _ in range(_COMMITS_FOLLOWED):
            time.sleep(_SECONDS_BETWEEN_COMMITS)
            runtime.record_user("Hello")


@contextmanager
def empty_target(url: str | None) -> Iterator[str]:
    """A new SQLite file, or a new schema on the server that `url` names."""
    if url is None:
        with TemporaryDirectory() as folder:
            yield str(Path(folder, "goals.db"))
        return
    import psycopg

    from benchmarks.postgres import empty_schema

    with psycopg.connect(url, autocommit=True) as admin, empty_schema(admin, url) as target:
        yield target


if __name__ == "__main__":
    main()
