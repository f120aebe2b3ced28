"""How an agent finds goalkit and its own turn: through its environment or, where that is reset, through a launcher."""

import errno
import os
import re
import shlex
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from attrs import field, frozen

from goalkit.errors import GoalkitError
from goalkit.stores.targets import names_postgres
from goalkit.supervise.location import put_file
from goalkit.supervise.relay import serving

STORE_VARIABLE = "GOALKIT_STORE"
KEY_VARIABLE = "GOALKIT_KEY"
TURN_VARIABLE = "GOALKIT_TURN"
# Where a sandboxed shell sends its requests: a folder that a run serves, or this word for the hook that follows.
RELAY_VARIABLE, RELAY_BY_HOOK = "GOALKIT_RELAY", "hook"

# Some agents drop all of our variables, and some only the key, which they take for a secret.
_RESTORING_LINES = """\
[ -n "$GOALKIT_STORE$GOALKIT_TURN" ] || export GOALKIT_TURN={}
[ -n "$GOALKIT_STORE" ] || export GOALKIT_STORE={}
[ -n "$GOALKIT_KEY" ] || export GOALKIT_KEY={}
"""


def write_launcher(path: Path, variables: Mapping[str, str], first_lines: str = "") -> None:
    """Write a program that runs this very goalkit with these variables. Only its owner can read it."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    script = f'#!/bin/sh\n{first_lines}{exports}exec {shlex.quote(sys.executable)} -P -m goalkit "$@"\n'
    put_file(path, os.fsencode(script), 0o700)


@frozen
class Launcher:
    """A launcher that keeps its path for a whole run."""

    path: Path
    store: str = field(repr=False)
    key: str

    def environment_for(self, turn_id: str) -> dict[str, str]:
        """Point the launcher at this turn, and return the environment for the turn's agent."""
        relay = {RELAY_VARIABLE: str(self.path.parent)}
        # An agent may start our MCP server with a bare environment, in which a server's URL is not enough.
        needed = {name: value for name, value in os.environ.items() if re.fullmatch("PG[A-Z]+", name)}
        restoring = _RESTORING_LINES.format(*map(shlex.quote, (turn_id, self.store, self.key)))
        with _writing_temporary_files():
            write_launcher(self.path, relay | (needed if names_postgres(self.store) else {}), restoring)
        path = os.pathsep.join([str(self.path.parent), *os.get_exec_path()])
        ours = {"PATH": path, STORE_VARIABLE: self.store, KEY_VARIABLE: self.key, TURN_VARIABLE: turn_id}
        return {**os.environ, **ours, **relay}


@contextmanager
def temporary_launcher(store: str, key: str) -> Iterator[Launcher]:
    # It has a folder of its own: with our own folder on PATH, the agent's `python` would change too.
    with _writing_temporary_files():
        temporary = tempfile.TemporaryDirectory(prefix="goalkit-", ignore_cleanup_errors=True)
    with temporary as folder, serving(Path(folder), store, key):
        launcher = Launcher(Path(folder, "goalkit"), store, key)
        launcher.environment_for("")  # so that a full folder ends the run before a turn begins
        yield launcher


def lack_of_room(error: Exception) -> str | None:
    """What to tell the user, if `error` comes from a full disk. Git's errors say so only in their text."""
    if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
        return None
    advice = f"Free some space in the project, beside the store or in {_temporary_folder()}, which TMPDIR sets."
    return f"A disk is full. {advice} The error: {error}"


@contextmanager
def _writing_temporary_files() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise GoalkitError(
            f"goalkit cannot write to its temporary folder {_temporary_folder()}: {error.strerror}. "
            "Free some space there, or set TMPDIR."
        ) from error


def _temporary_folder() -> str:
    return tempfile.tempdir or os.environ.get("TMPDIR") or "/tmp"
