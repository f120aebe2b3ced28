import json
import os
import shlex
import sys
from pathlib import Path

import pytest

import goalkit
from goalkit.cli.location import GoalLocation
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.stores.format.goal import GOAL, RECORDS
from tests.cli.conftest import cli  # noqa: F401 (a fixture)


class FakeAgents:
    """All four programs on PATH, as `fake_agent.py`, with a home folder of their own."""

    def __init__(self, shell, home):
        self._shell, self.home = shell, home

    def plan(self, *runs):
        """What the next starts do. The last run is repeated."""
        (self.home / "runs.json").write_text(json.dumps(runs))
        (self.home / "starts.jsonl").write_text("")

    def run(self, preset, *runs, flags=("--max-turns", "1"), check="false", objective=("Fix it",)):
        self.plan(*runs)
        return self._shell("run", *objective, "--preset", preset, "--check", check, *flags)

    @property
    def starts(self):
        return [json.loads(line) for line in (self.home / "starts.jsonl").read_text().splitlines()]


@pytest.fixture
def agents(cli, tmp_path_factory, monkeypatch):  # noqa: F811
    home = tmp_path_factory.mktemp("home")
    script = shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_agent.py"))])
    for name in ("claude", "codex", "qwen", "gemini"):
        (home / name).write_text(f'#!/bin/sh\nexec {script} "$@"\n')
        (home / name).chmod(0o700)
    monkeypatch.setenv("PATH", f"{home}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(home))
    for name in ("CODEX_HOME", "GEMINI_CLI_HOME", "QWEN_HOME", "QWEN_RUNTIME_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("goalkit.core.workers.back_off_seconds", lambda failures, limits: 0)
    return FakeAgents(cli, home)


@pytest.fixture
def failures(monkeypatch):
    """The reason, the wait and the kind of error of the first failed turn, which ends the run."""
    seen = []

    def fail(self, reason, error):
        seen.extend((reason, error.retry_after, error.kind))
        raise KeyboardInterrupt

    monkeypatch.setattr(SupervisedTurn, "fail", fail)
    return seen


def recorded():
    """The records in the default store, without those of the check and the workspace."""
    with goalkit.open_store(GoalLocation("", "default").target) as store:
        last = store.load("default", GOAL, None).value.state.last_record
        records = store.read("default", RECORDS, range(1, last + 1))
    return [record for record in records if record.tool not in ("check", "workspace")]


def facts():
    return [record for record in recorded() if record.proof_kind is goalkit.ProofKind.EXTERNAL_FACT]
