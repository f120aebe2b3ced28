import json
import shlex
import subprocess
import sys

import pytest
from attrs import frozen

from goalkit.cli import main


@frozen
class Done:
    code: int
    out: str
    err: str


class Shell:
    """The command line, in an empty folder. Calls run in this process, which is quicker."""

    def __init__(self, capfd):
        self._capfd = capfd
        self.started = []

    def __call__(self, *arguments):
        self._capfd.readouterr()
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return Done(code, *self._capfd.readouterr())

    def run(self, *arguments, agent="true", check="false"):
        """`goalkit run`, with two shell scripts. The check `true` is trusted, or it would finish nothing."""
        return self("run", *arguments, *self.scripts(agent, check))

    def scripts(self, agent="true", check="false"):
        trust = ["--trust-check"] * (check == "true")
        return ("--agent", shlex.join(["sh", "-c", agent]), "--check", shlex.join(["sh", "-c", check]), *trust)

    def start(self, *arguments, **options):
        """The command line as a process of its own."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        self.started.append(subprocess.Popen([sys.executable, "-m", "goalkit", *arguments], **options))
        return self.started[-1]

    @property
    def goal(self):
        return json.loads(self("status", "--json").out)


@pytest.fixture
def cli(tmp_path, tmp_path_factory, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    for name in ("GOALKIT_STORE", "GOALKIT_KEY", "GOALKIT_TURN"):
        monkeypatch.delenv(name, raising=False)
    shell = Shell(capfd)
    yield shell
    for process in shell.started:
        with process:
            process.kill()
