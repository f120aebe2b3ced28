"""The folder that marks a conversation as having a goal. The hook's entry script looks for it."""

import fcntl
import os
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from goalkit.supervise.location import make_state_folder, state_folder


def _root(project: Path) -> Path:
    return Path(state_folder(project), "hooks")


class GoalFolder:
    """It also holds the launcher, through which the agent's shell reaches the goal's tools."""

    def __init__(self, project: Path, key: str) -> None:
        self._project, self._path = project, _root(project) / key
        self.launcher = self._path / "goalkit"

    def exists(self) -> bool:
        return self._path.is_dir()

    def create(self) -> None:
        make_state_folder(self._project)
        self._path.mkdir(parents=True, exist_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self._path, ignore_errors=True)

    def write_launcher(self, variables: Mapping[str, str]) -> None:
        """Unlike the launcher of `goalkit run`, this overrides the environment, which here is the user's own."""
        settings = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        script = f'#!/bin/sh\nexport {settings}\nexec {shlex.quote(sys.executable)} -P -m goalkit "$@"\n'
        self.launcher.unlink(missing_ok=True)  # the agent could have put a link to another file here
        self.launcher.write_bytes(os.fsencode(script))
        self.launcher.chmod(0o700)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The hooks of parallel tool calls run at the same time."""
        descriptor = os.open(self._path, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def keys_with_a_goal(project: Path) -> list[str]:
    """The keys of the project's conversations whose goal is not over."""
    try:
        return [folder.name for folder in _root(project).iterdir() if folder.is_dir()]
    except OSError:
        return []
