import pytest

from tests.workspace.folders import isolate, repository


@pytest.fixture(autouse=True)
def _isolated(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)


@pytest.fixture
def root(tmp_path):
    files = {"app.py": "one = 1\n", "lib/util.py": "two = 2\n", ".gitignore": "*.tmp\n"}
    return repository(tmp_path / "project", files)
