"""Many async goals on one store: python -m benchmarks.async_stores [URL]

It measures turns with and without shared commits, and what sleeping goals cost. With no URL it uses a SQLite file.
"""

import argparse
import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import goalkit
from benchmarks import texts, workload
from benchmarks.serving import empty_target

_TURNS = 3
_WATCHED_SECONDS = 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?")
    parser.add_argument("--working", type=int, default=64)
    parser.add_argument("--sleeping", type=int, default=1000)
    arguments = parser.parse_args()
    for name, is_shared in [("shared commits", True), ("a thread for each commit", False)]:
        with (
            empty_target(arguments.url) as target,
            goalkit.open_store(target) as store,
            _calls_served(store, is_shared),
        ):
            seconds, cpu_seconds = asyncio.run(seconds_per_turn(store, arguments.working))
        print(f"{arguments.working} goals, {name}: {1000 * seconds:.1f} ms a turn, {1000 * cpu_seconds:.1f} ms of CPU")
    with empty_target(arguments.url) as target, goalkit.open_store(target) as store:
        rate, share, delay = asyncio.run(_sleep(store, arguments.sleeping))
    print(f"{arguments.sleeping} sleeping: {rate:.1f} queries a second, {share:.1%} of a core, woken in {delay:.2f} s")


async def seconds_per_turn(store: goalkit.Store, count: int) -> tuple[float, float]:
    """On the clock and of CPU, with `count` goals at work together."""

    async def take_turns(runtime: goalkit.AsyncRuntime) -> None:
        for _ in range(_TURNS):
            turn = await runtime.begin_turn()
            assert turn is not None
            for _ in range(10):
                await turn.record_tool("sh", next(outputs))
            await turn.call("get_goal", {"view": "full"})
            await turn.finish()

    outputs, runtimes = workload.results(texts.text("ASCII")), await _created(store, count)
    began, cpu_began = time.perf_counter(), time.process_time()
    await asyncio.gather(*map(take_turns, runtimes))
    return (time.perf_counter() - began) / count / _TURNS, (time.process_time() - cpu_began) / count / _TURNS


async def _sleep(store: Any, count: int) -> tuple[float, float, float]:
    """Queries a second, the share of a core, and the seconds from a pause to the end of that goal's run."""

    async def agent(turn: goalkit.AsyncTurn) -> None:
        await turn.call("wait_goal", {"seconds": 3600, "reason": "The build is slow."})

    runtimes = await _created(store, count)
    runs = [asyncio.create_task(goalkit.run_async(runtime, agent)) for runtime in runtimes]
    while not all(goal and goal.wake_at for _, goal in goalkit.list_conversations(store)):
        await asyncio.sleep(1)
    await asyncio.sleep(2)
    with patch.object(store, "_tables", wraps=store._tables) as tables:
        cpu_began = time.process_time()
        await asyncio.sleep(_WATCHED_SECONDS)
        cpu_seconds, queries = time.process_time() - cpu_began, len(tables.mock_calls)
    await runtimes[0].pause()
    paused_at = time.perf_counter()
    await runs[0]
    return queries / _WATCHED_SECONDS, cpu_seconds / _WATCHED_SECONDS, time.perf_counter() - paused_at


async def _created(store: goalkit.Store, count: int) -> list[goalkit.AsyncRuntime]:
    runtimes = [
        goalkit.AsyncRuntime(store, f"goal-{number}", verifier=lambda _: goalkit.Verdict(False, "Not yet."))
        for number in range(count)
    ]
    await asyncio.gather(*(runtime.create("Work") for runtime in runtimes))
    return runtimes


@contextmanager
def _calls_served(store: goalkit.Store, is_shared: bool) -> Iterator[None]:
    async def on_any_thread(method: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return await asyncio.to_thread(method, *arguments)

    with patch.object(store, "run_async", store.run_async if is_shared else on_any_thread):
        yield


if __name__ == "__main__":
    main()
