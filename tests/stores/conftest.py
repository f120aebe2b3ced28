import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

import goalkit


class Cluster:
    """A PostgreSQL server that the tests may crash, which the one in GOALKIT_TEST_POSTGRES is not."""

    def __init__(self, folder):
        self.folder = folder
        self.url = self.control("start")

    def control(self, action):
        script = Path(__file__).parents[2] / ".ci" / "postgres"
        return subprocess.check_output([script, action, self.folder], text=True).strip()

    @contextmanager
    def down(self):
        self.control("stop")
        try:
            yield
        finally:
            self.control("start")


@pytest.fixture(scope="session")
def own_cluster():
    if not os.environ.get("GOALKIT_TEST_POSTGRES"):
        pytest.skip("GOALKIT_TEST_POSTGRES is not set")
    pytest.importorskip("psycopg")
    # Checked here, since the script would install them, which a test must not.
    if not shutil.which("initdb") and not [*Path("/usr/lib/postgresql").glob("*/bin/initdb")]:
        pytest.skip("PostgreSQL's server programs are not installed")
    with tempfile.TemporaryDirectory() as folder:  # not pytest's, which the server's user cannot enter
        cluster = Cluster(folder)
        yield cluster
        cluster.control("stop")


@pytest.fixture(scope="module")
def standby(own_cluster):
    """A server in recovery, made from a copy of `own_cluster`, with goalkit's tables in it."""
    goalkit.open_store(own_cluster.url).close()
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        with own_cluster.down():
            subprocess.run(["cp", "-a", f"{own_cluster.folder}/.", folder], check=True)
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "port").write_text(str(port))
        Path(folder, "data", "standby.signal").touch()
        with Path(folder, "data", "postgresql.conf").open("a") as settings:
            settings.write(f"port = {port}\n")
        cluster = Cluster(folder)
        yield cluster
        cluster.control("stop")
