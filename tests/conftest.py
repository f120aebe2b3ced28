import os
import uuid
from urllib.parse import quote

import pytest
from hypothesis import HealthCheck, settings

import goalkit
from tests.compatibility.release import install_release

pytest_plugins = ["tests.choosing"]

# Hundreds of tests start Python, and each would compile every import.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

# No test is timed, so a busy machine fails none. The rest is inherited: with CI set, the examples are fixed.
_unchecked = [*settings.default.suppress_health_check, HealthCheck.too_slow]
settings.register_profile("untimed", settings.default, deadline=None, suppress_health_check=_unchecked)
settings.load_profile("untimed")


@pytest.fixture
def store():
    with goalkit.open_store(":memory:") as opened:
        yield opened


@pytest.fixture
def postgres_target():
    """The URL of an empty schema, this test's own, on the server that GOALKIT_TEST_POSTGRES names."""
    url = os.environ.get("GOALKIT_TEST_POSTGRES") or pytest.skip("GOALKIT_TEST_POSTGRES is not set")
    psycopg = pytest.importorskip("psycopg")
    schema = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield f"{url}{'&' if '?' in url else '?'}options={quote(f'-csearch_path={schema}')}"
        connection.execute(f"DROP SCHEMA {schema} CASCADE")


@pytest.fixture
def sqlite_target(tmp_path):
    return str(tmp_path / "goals.db")


@pytest.fixture
def memory_target():
    return ":memory:"


@pytest.fixture(params=["sqlite", "postgres"])
def durable_target(request):
    """What `open_store` takes, for an empty store of each kind that two processes can share."""
    return request.getfixturevalue(f"{request.param}_target")


@pytest.fixture(params=["memory", "sqlite", "postgres"])
def any_target(request):
    """What `open_store` takes, for an empty store of each kind."""
    return request.getfixturevalue(f"{request.param}_target")


@pytest.fixture
def any_store(any_target):
    with goalkit.open_store(any_target) as opened:
        yield opened


@pytest.fixture(scope="session")
def release(tmp_path_factory):
    """The last release: `release.run("-c", program)` and `release.start(...)` run Python on it."""
    return install_release(tmp_path_factory.mktemp("release"), format_version=2)


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """The release that stored format 1."""
    return install_release(tmp_path_factory.mktemp("first_release"), format_version=1)


@pytest.fixture(scope="session", params=["first_release", "release"])
def each_release(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session", autouse=True)
def _state_outside_the_home_folder(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield
