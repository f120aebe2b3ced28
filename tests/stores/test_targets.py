from pathlib import Path

import pytest

import goalkit
from goalkit.stores.targets import shown

NOT_STORES = [
    "",
    "mysql://me:hunter2@127.0.0.1/db",
    "sqlite:///goals.db",
    "postgresql+psycopg://me:hunter2@127.0.0.1/db",
    "jdbc:postgresql://127.0.0.1/db?password=hunter2",
    "POSTGRESQL://me:hunter2@127.0.0.1/db",
    " postgresql://me:hunter2@127.0.0.1/db",
    "postgresql//me:hunter2@127.0.0.1",
    "me:hunter2/a@127.0.0.1",
    "host=127.0.0.1 password=hunter2",
    "user=me password = 'hunter2'",
    "Server=127.0.0.1;Password=hunter2",
    Path("postgresql://me:hunter2@127.0.0.1"),
]


@pytest.mark.parametrize("target", NOT_STORES, ids=str)
def test_what_is_meant_for_a_server_is_never_taken_for_a_path(target, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(goalkit.StoreError, match="postgresql://") as raised:
        goalkit.open_store(target)
    assert raised.value.code == "invalid_store"
    assert "hunter2" not in str(raised.value) + shown(str(target))
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("name", ["postgres.db", "me@work.db", "12:30.db", "file:a.db?mode=ro", "./a:b@c", "目标 1.db"])
def test_an_odd_path_is_still_a_path(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    goalkit.open_store(name).close()
    assert (tmp_path / name).is_file()
    assert shown(name) == name


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://me@db:5432/goals", "postgresql://me@db:5432/goals"),
        ("postgresql://me:secret@db/goals", "postgresql://me:***@db/goals"),
        ("postgresql://me:a b@c/d@db/goals", "***"),
        ("postgresql://db/goals?password=a&b", "***"),
        ("postgresql://db/goals?password=a@b", "postgresql://db/goals?password=***"),
    ],
)
def test_a_url_is_shown_with_stars_for_its_password(url, expected):
    assert shown(url) == expected
