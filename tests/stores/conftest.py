import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


class Cluster:
    """A PostgreSQL server that the tests may crash, which the one in GOALKIT_TEST_POSTGRES is not."""

    def __init__(self, folder):
        self._folder = folder
        self.url = self.control("start")

    def control(self, action):
        script = Path(__file__).parents[2] / ".ci" / "postgres"
        return subprocess.check_output([script, action, self._folder], text=True).strip()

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
