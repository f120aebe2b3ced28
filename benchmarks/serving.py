"""`serve` with one and two processes, the delay from a commit to a follower, and what sleeping goals cost."""

import asyncio
import multiprocessing
import statistics
import time
from collections.abc import Iterator
from itertools import islice
from multiprocessing.synchronize import Barrier

import goalkit
from benchmarks import workload
from benchmarks.plan import Plan, empty_database
from benchmarks.report import Row, duration, number

_TURNS_PER_GOAL = 5
_CONCURRENCY = 32
_SECONDS_BETWEEN_COMMITS = 0.037  # no multiple of a poll's period

_processes = multiprocessing.get_context("spawn")


def run(plan: Plan) -> Iterator[Row]:
    for name, url in plan.stores.items():
        one, two = (_turns_per_second(url, process_count, plan) for process_count in (1, 2))
        yield Row(f"{name}: `serve`, two processes", f"{two:,.0f} turns/s", f"One: {one:,.0f}", f"{number(two / one)}×")
        median, slow = statistics.quantiles(_follower_delays(url, plan), n=20, method="inclusive")[9::9]
        yield Row("Commit to follower: median, p95", f"{duration(median)}, {duration(slow)}")
        with empty_database(url) as target, goalkit.open_store(target) as store:
            share = asyncio.run(_share_of_a_core_asleep(store, plan))
        yield Row(f"{plan.sleeping_goals:,} waiting goals", f"{share:.1%} CPU")


def _turns_per_second(url: str | None, process_count: int, plan: Plan) -> float:
    with empty_database(url) as target, goalkit.open_store(target) as store:
        for place in range(plan.served_goals):
            goalkit.Runtime(store, f"goal-{place}").create("Work", budget=goalkit.Budget(turns=_TURNS_PER_GOAL))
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


def _serve(target: str, gate: Barrier) -> None:
    async def agent(turn: goalkit.AsyncTurn) -> None:
        await turn.record_tool("sh", next(outputs))

    outputs, store = workload.results(workload.text("ASCII")), goalkit.open_store(target)
    serving = goalkit.serve(
        store, lambda key: (goalkit.AsyncRuntime(store, key, verifier=workload.reject), agent), concurrency=_CONCURRENCY
    )
    gate.wait()
    asyncio.run(serving)


def _follower_delays(url: str | None, plan: Plan) -> list[float]:
    """From just before another process commits, until this one has the event. So the commit itself is included."""
    with empty_database(url) as target, goalkit.open_store(target) as store:
        runtime, commits = workload.start(store), int(plan.watched_seconds / _SECONDS_BETWEEN_COMMITS)
        (writer := _processes.Process(target=_speak, args=[target, commits], daemon=True)).start()
        delays = [time.time() - event.at for event in islice(runtime.events(after=1), commits)]
        writer.join()
        return delays


def _speak(target: str, commits: int) -> None:
    with goalkit.open_store(target) as store:
        runtime = goalkit.Runtime(store, "bench")
        for _ in range(commits):
            time.sleep(_SECONDS_BETWEEN_COMMITS)
            runtime.record_user("Hello")


async def _share_of_a_core_asleep(store: goalkit.Store, plan: Plan) -> float:
    async def agent(turn: goalkit.AsyncTurn) -> None:
        await turn.call("wait_goal", {"seconds": 3600, "reason": "The build is slow."})

    runtimes = await workload.start_async(store, plan.sleeping_goals)
    runs = asyncio.gather(*(goalkit.run_async(runtime, agent) for runtime in runtimes))
    while not all(goal and goal.wake_at for _, goal in goalkit.list_conversations(store)):
        await asyncio.sleep(plan.watched_seconds / 3)
    await asyncio.sleep(plan.watched_seconds / 3)  # until the last of them has gone to sleep
    began = time.process_time()
    await asyncio.sleep(plan.watched_seconds)
    cpu_seconds = time.process_time() - began
    await asyncio.gather(runs, *(runtime.pause() for runtime in runtimes))
    return cpu_seconds / plan.watched_seconds
