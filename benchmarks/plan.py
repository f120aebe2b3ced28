"""How much work a run does, and on what."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import frozen


@frozen(kw_only=True)
class Plan:
    peers: bool = True
    postgres: str | None = None
    rounds: int = 2  # fresh processes for each side of a comparison, taking turns
    repeats: int = 11  # within one process
    batch_seconds: float = 0.005
    turns: int = 100
    old_turns: int = 5_000
    records_behind: int = 10_000
    durable_turns: int = 30
    async_goals: int = 64
    stored_records: int = 100_000
    live_goals: int = 10_000
    ageing_turns: int = 300
    context_messages: int = 10_000
    served_goals: int = 200
    sleeping_goals: int = 1_000
    watched_seconds: float = 3.0
    files: int = 100_000

    @property
    def stores(self) -> dict[str, str | None]:
        """The server's URL for each kind of store. SQLite has none."""
        return {"SQLite": None} | ({"PostgreSQL": self.postgres} if self.postgres else {})


QUICK = Plan(
    rounds=1,
    repeats=1,
    batch_seconds=0.0,
    turns=10,
    old_turns=20,
    records_behind=150,
    durable_turns=1,
    async_goals=2,
    stored_records=200,
    live_goals=3,
    ageing_turns=10,
    context_messages=200,
    served_goals=2,
    sleeping_goals=2,
    watched_seconds=0.2,
    files=10,
)


@contextmanager
def empty_database(url: str | None) -> Iterator[str]:
    """The path of a new SQLite file, or the URL of a new schema on a server. The URL ends with the schema's name."""
    if url is None:
        with TemporaryDirectory() as folder:
            yield str(Path(folder, "goals.db"))
        return
    import psycopg

    schema = f"benchmark_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(f"CREATE SCHEMA {schema}")
        try:
            yield f"{url}{'&' if '?' in url else '?'}options=-csearch_path%3D{schema}"
        finally:
            admin.execute(f"DROP SCHEMA {schema} CASCADE")
