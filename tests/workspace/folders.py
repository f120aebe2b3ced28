"""Folders and git repositories for tests."""

import os
import shutil
import subprocess

import pytest

needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")

_GIT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def isolate(monkeypatch, home):
    """Keep the user's git settings and cache out of a test."""
    for name, value in {**_GIT, "XDG_CACHE_HOME": home / "cache", "XDG_CONFIG_HOME": home / "config"}.items():
        monkeypatch.setenv(name, str(value))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def shell(folder, script):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, capture_output=True).stdout


def repository(folder, files):
    folder.mkdir(exist_ok=True)
    write(folder, files)
    shell(folder, "git init -q; git add .; git commit -qm start --allow-empty")
    return folder
