"""A turn of ten results in LangGraph and in DBOS. Each result is on the disk before the next one is made.

On SQLite both have a write-ahead log and `synchronous = FULL`, as goalkit does. Neither changes PostgreSQL's settings.
"""
# The peers are installed apart from the project, where mypy does not look.
# mypy: disable-error-code="import-not-found, untyped-decorator, misc, type-var, arg-type, call-overload"

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from itertools import chain
from typing import Annotated, Any, TypedDict

from benchmarks.workload import RESULTS_PER_TURN, TakeTurn


def langgraph(target: str, outputs: Iterator[str]) -> AbstractContextManager[TakeTurn]:
    """Its state holds only the newest result. The earlier ones are in its earlier checkpoints."""

    class State(TypedDict):
        done: int
        results: list[str]

    return _graph_turns(State, target, outputs)


def langgraph_with_deltas(target: str, outputs: Iterator[str]) -> AbstractContextManager[TakeTurn]:
    """Its state holds every result, in a channel that stores only what each step adds."""
    from langgraph.channels import DeltaChannel

    def extended(results: list[str], batches: Sequence[list[str]]) -> list[str]:
        return [*results, *chain.from_iterable(batches)]

    class State(TypedDict):
        done: int
        results: Annotated[list[str], DeltaChannel(extended)]

    return _graph_turns(State, target, outputs)


@contextmanager
def _graph_turns(state_type: type, target: str, outputs: Iterator[str]) -> Iterator[TakeTurn]:
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    builder: Any = StateGraph(state_type)
    builder.add_node("tool", lambda state: {"done": state["done"] + 1, "results": [next(outputs)]})
    builder.add_edge(START, "tool")
    builder.add_conditional_edges("tool", lambda state: END if state["done"] == RESULTS_PER_TURN else "tool")
    with (PostgresSaver if "://" in target else SqliteSaver).from_conn_string(target) as saver:
        saver.setup()
        if isinstance(saver, SqliteSaver):
            saver.conn.execute("PRAGMA synchronous = FULL")
        graph, thread = builder.compile(checkpointer=saver), {"configurable": {"thread_id": "bench"}}
        yield lambda: graph.invoke({"done": 0}, thread, durability="sync")


@contextmanager
def dbos(target: str, outputs: Iterator[str]) -> Iterator[TakeTurn]:
    """A turn is a workflow, and each result is what one of its steps returns."""
    from dbos import DBOS

    if "://" in target:
        database = {"system_database_url": target, "dbos_system_schema": target.rpartition("%3D")[2]}
    else:
        database = {"system_database_url": f"sqlite:///{target}"}
        with closing(sqlite3.connect(target)) as connection:
            connection.execute("PRAGMA journal_mode = WAL")  # DBOS would keep the slower rollback journal
            assert connection.execute("PRAGMA synchronous").fetchone() == (2,), "this SQLite's default is not FULL"
    DBOS(config={"name": "bench", "log_level": "ERROR", "enable_otlp": False, **database})

    @DBOS.step()
    def tool() -> str:
        return next(outputs)

    @DBOS.workflow()
    def turn() -> None:
        for _ in range(RESULTS_PER_TURN):
            tool()

    DBOS.launch()
    try:
        yield turn
    finally:
        DBOS.destroy()
