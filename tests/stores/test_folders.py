import subprocess
import time

import pytest

import goalkit
from goalkit.conversations.listing import prune_conversations


@pytest.fixture(autouse=True)
def state_home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))


def test_a_folder_is_private_and_goes_with_its_conversation_alone(any_store):
    folders = {key: any_store.folder_for(key) for key in ("../deleted", "pruned", "kept")}
    for key, folder in folders.items():
        runtime = goalkit.Runtime(any_store, key, verifier=goalkit.CommandVerifier(["true"]))
        runtime.create("Work.")
        runtime.clear()
        (folder / "file").write_text("secret")
        assert folder.stat().st_mode & 0o777 == 0o700

    goalkit.delete_conversation(any_store, "../deleted")
    assert len([*prune_conversations(any_store, time.time() + 1, prefix="p")]) == 1

    assert [key for key, folder in folders.items() if folder.exists()] == ["kept"]
    assert not any_store.folder_for("pruned", create=False).exists()


def test_git_ignores_the_folders_beside_a_file(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    with goalkit.open_store(tmp_path / "goals.db") as store:
        (store.folder_for("k") / "file").write_text("secret")
    assert b"snapshots" not in subprocess.check_output(["git", "status", "--porcelain"], cwd=tmp_path)
