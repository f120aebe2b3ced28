from contextlib import ExitStack

import pytest

from tests.integrations.hosts import HOSTS, SYNC_HOSTS
from tests.model_server import ModelServer


@pytest.fixture
def serve(monkeypatch):
    """Starts scripted models, which last as long as the test. No framework sends traces meanwhile."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    for name in ("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    with ExitStack() as servers:
        yield lambda script: servers.enter_context(ModelServer(script))


@pytest.fixture(params=SYNC_HOSTS)
def host(request, store, serve):
    kind, api, is_async = HOSTS[request.param]
    return kind(store, serve, api, is_async=is_async)
