"""The store's transactions for one model request and its results, under a history: `python -m benchmarks.adapters`.

Each framework runs with its real SDK against the tests' scripted model, on SQLite. A write is a durable commit.
A read is a lookup that commits nothing.
"""
# The tests' hosts have no annotations.
# mypy: allow-untyped-calls

import os
import statistics
import tempfile
from contextlib import ExitStack
from itertools import pairwise
from pathlib import Path
from typing import Any

import goalkit
from benchmarks.report import Table
from tests.integrations.hosts import HOSTS, PROPOSAL, runs, shell, watch_store
from tests.model_server import ModelServer

_REQUESTS = 20
_BATCHES = (1, 5)


def main() -> None:
    os.environ.update(OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false")
    rows = [[name, *(f"{count:.2f}" for calls in _BATCHES for count in _measure(name, calls))] for name in HOSTS]
    headings = ["Host", *(f"{kind}, batch of {calls}" for calls in _BATCHES for kind in ("Writes", "Reads"))]
    print(Table("Store calls for each model request (target: 2 writes)", headings, rows).markdown())


def _measure(name: str, calls: int) -> tuple[float, float]:
    """The mean writes and reads between one request and the next, when each reply makes so many `calls`."""
    counts: list[tuple[int, int]] = []

    def model(request: object) -> object:
        counts.append((used["writes"], used["reads"]))
        return runs(*(f"step {len(counts)}.{n}" for n in range(calls))) if len(counts) <= _REQUESTS else PROPOSAL

    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        store = stack.enter_context(goalkit.open_store(Path(folder, "goals.db")))
        kind, api, is_async = HOSTS[name]
        host: Any = kind(store, lambda script: stack.enter_context(ModelServer(script)), api, is_async=is_async)
        host.script(model)
        used = watch_store(store)
        host.run(host.agent(shell, history=goalkit.Context(store, "chat")))
    writes, reads = (statistics.mean(b - a for a, b in pairwise(column)) for column in zip(*counts, strict=True))
    return writes, reads


if __name__ == "__main__":
    main()
