"""The store's transactions for one model request and its results, under an adapter with a history.

Each framework runs with its real SDK against the tests' scripted model, on SQLite.
"""
# The tests' hosts have no annotations.
# mypy: allow-untyped-calls

import os
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import Any

import goalkit
from benchmarks.plan import Plan, empty_database
from benchmarks.report import Row, at_most, number

_BATCHES = (1, 5)


def run(plan: Plan) -> Iterator[Row]:
    os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false")
    from tests.integrations.hosts import HOSTS

    counts = [_measure(name, calls, plan.repeats) for name in HOSTS for calls in _BATCHES]
    writes, reads = map(max, zip(*counts, strict=True))
    yield Row(
        "A model request, in the costliest adapter",
        f"{number(writes)} writes{at_most(writes, 2)}, {number(reads)} reads",
    )


def _measure(name: str, calls: int, requests: int) -> tuple[float, float]:
    """The median writes and reads between one request and the next, when each reply makes so many `calls`."""
    from tests.integrations.hosts import HOSTS, PROPOSAL, runs, shell, watch_store
    from tests.model_server import ModelServer

    counts: list[tuple[int, int]] = []

    def model(request: object) -> object:
        counts.append((used["writes"], used["reads"]))
        return runs(*(f"step {len(counts)}.{n}" for n in range(calls))) if len(counts) <= requests else PROPOSAL

    with ExitStack() as stack:
        store = stack.enter_context(goalkit.open_store(stack.enter_context(empty_database(None))))
        kind, api, is_async = HOSTS[name]
        host: Any = kind(store, lambda script: stack.enter_context(ModelServer(script)), api, is_async=is_async)
        host.script(model)
        used = watch_store(store)
        host.run(host.agent(shell, history=goalkit.Context(store, "chat")))
    writes, reads = (statistics.median(b - a for a, b in pairwise(column)) for column in zip(*counts, strict=True))
    return writes, reads
