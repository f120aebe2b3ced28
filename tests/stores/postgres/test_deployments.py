"""Search paths, standbys, poolers and crashes, with real servers."""

import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import goalkit
from tests.stores.databases import run_sql
from tests.stores.proxy import Proxy

pytest.importorskip("psycopg")

CREATE = 'import sys, goalkit; goalkit.Runtime(goalkit.open_store(sys.argv[1]), "chat").create("Old work")'


def keys(target):
    with goalkit.open_store(target) as store:
        return [key for key, _ in goalkit.list_conversations(store)]


@pytest.fixture
def two_schemas(postgres_target):
    """A URL whose search path has a new schema, and then that of `postgres_target`."""
    first = f"test_{uuid.uuid4().hex}"
    run_sql(postgres_target, f"CREATE SCHEMA {first}")
    yield postgres_target.replace("search_path%3D", f"search_path%3D{first},")
    run_sql(postgres_target, f"DROP SCHEMA {first} CASCADE")


def test_another_stores_tables_later_in_the_search_path_are_left_alone(postgres_target, two_schemas):
    for target, key in [(postgres_target, "later"), (two_schemas, "first")]:
        with goalkit.open_store(target) as store:
            goalkit.Runtime(store, key).create("Work")
    assert (keys(two_schemas), keys(postgres_target)) == (["first"], ["later"])


def test_format_1s_tables_later_in_the_path_stay_in_use(postgres_target, two_schemas, first_release, caplog):
    first_release.run("-c", "import sys, goalkit; goalkit.open_store(sys.argv[1])", postgres_target)
    first_release.run("-c", CREATE, two_schemas)
    assert keys(two_schemas) == keys(two_schemas) == keys(postgres_target) == ["chat"]
    assert "earlier release" in caplog.text
    assert run_sql(two_schemas, "SELECT 1 FROM pg_class WHERE relnamespace = current_schema::regnamespace") == []


def test_a_migration_keeps_grants_and_partitions(postgres_target, first_release):
    first_release.run("-c", "import sys, goalkit; goalkit.open_store(sys.argv[1])", postgres_target)
    for name in ("goalkit_sheets", "goalkit_items"):
        run_sql(
            postgres_target,
            f"ALTER TABLE {name} RENAME TO plain;"
            f"CREATE TABLE {name} (LIKE plain INCLUDING ALL) PARTITION BY HASH (key); DROP TABLE plain;"
            f"CREATE TABLE {name}_0 PARTITION OF {name} FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
            f"GRANT SELECT ON {name} TO PUBLIC",
        )
    first_release.run("-c", CREATE, postgres_target)
    with goalkit.open_store(postgres_target) as store:
        assert goalkit.Runtime(store, "chat").pause().objective == "Old work"
    granted = "SELECT has_table_privilege('public', 'goalkit_documents', 'SELECT')"
    assert run_sql(postgres_target, granted) == [(True,)]


def test_a_delete_that_a_crash_undid_is_done_again(own_cluster):
    def crash(deliver, disconnect):
        with own_cluster.down():
            pass
        for _ in range(20):  # these take the ids of the transactions that were lost
            run_sql(own_cluster.url, "SELECT pg_current_xact_id()")

    with Proxy(own_cluster.url) as proxy, goalkit.open_store(proxy.url) as store:
        goalkit.Runtime(store, "crash").create("Work")
        proxy.on_request(b"COMMIT\0", crash)
        assert goalkit.delete_conversation(store, "crash")
        assert (proxy.sprung, goalkit.Runtime(store, "crash").goal) == (True, None)


@pytest.mark.parametrize("opens_on", ["the primary", "the standby"])
def test_a_store_recovers_when_its_address_led_to_a_standby_for_a_moment(own_cluster, standby, opens_on):
    with goalkit.open_store(own_cluster.url) as store:
        goalkit.Runtime(store, opens_on).create("Work")
    with Proxy(own_cluster.url) as proxy:
        proxy.lead_to(standby.url if opens_on == "the standby" else own_cluster.url)
        with goalkit.open_store(proxy.url) as store:
            proxy.lead_to(standby.url)
            threading.Timer(0.2, proxy.lead_to, [own_cluster.url]).start()
            assert goalkit.Runtime(store, "anything").goal is None
            assert goalkit.Runtime(store, f"after {opens_on}").create("Work").status == "active"
            assert goalkit.Runtime(store, opens_on).pause().status == "paused"


@pytest.fixture
def pgbouncer(own_cluster):
    """The URL of a pooler in transaction mode, with fewer sessions on the server than it will have clients."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("no pgbouncer")
    server = urlsplit(own_cluster.url)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        (settings := Path(folder, "pgbouncer.ini")).write_text(
            f"[databases]\npostgres = host=127.0.0.1 port={server.port} user=goalkit password={server.password}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
            "pool_mode = transaction\ndefault_pool_size = 2\n"
        )
        as_user = ["-u", "postgres"] if os.geteuid() == 0 else []
        with subprocess.Popen([program, "-q", *as_user, settings]) as process:
            try:
                while not is_listening(port):
                    assert process.poll() is None
                    time.sleep(0.02)
                yield f"postgresql://goalkit@127.0.0.1:{port}/postgres"
            finally:
                process.kill()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_transaction_pooler_needs_no_setting(pgbouncer):
    def work(key):
        runtime = goalkit.Runtime(store, f"pooled {key}")
        runtime.create("Work")
        return [runtime.evidence(runtime.record_user(f"{key} {number}")).content for number in range(20)][-1]

    with (
        goalkit.open_store(pgbouncer) as store,
        goalkit.open_store(pgbouncer) as other,
        ThreadPoolExecutor(6) as threads,
    ):
        followed = threads.submit(list, islice(goalkit.Runtime(other, "pooled a").events(), 21))
        assert [*threads.map(work, "abcde")] == [f"{key} 19" for key in "abcde"]
        assert [event.seq for event in followed.result(20)] == [*range(1, 22)]


@pytest.mark.parametrize(("setting", "prepares"), [("", True), ("&prepare=off", False)])
def test_a_setting_turns_preparing_off(postgres_target, setting, prepares):
    with goalkit.open_store(postgres_target + setting) as store:
        goalkit.Runtime(store, "chat").create("Work")
        for _ in range(40):
            goalkit.Runtime(store, "chat").record_user("Hello")
        count = store._tables._link.run(lambda db: db.execute("SELECT 1 FROM pg_prepared_statements").rowcount)
    assert bool(count) == prepares


def test_a_session_that_cannot_migrate_says_who_can(postgres_target, first_release):
    first_release.run("-c", CREATE, postgres_target)
    with pytest.raises(goalkit.StoreError, match="owner of its tables"):
        goalkit.open_store(postgres_target + "%20-cdefault_transaction_read_only%3Don")
    assert keys(postgres_target) == ["chat"]
