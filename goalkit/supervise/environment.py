"""How an agent finds goalkit and its own turn: through its environment or, where that is reset, through a launcher."""

import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from attrs import field, frozen

STORE_VARIABLE = "GOALKIT_STORE"
KEY_VARIABLE = "GOALKIT_KEY"
TURN_VARIABLE = "GOALKIT_TURN"

# Some agents drop all of our variables, and some only the key, which they take for a secret.
_SCRIPT = """\
#!/bin/sh
[ -n "$GOALKIT_STORE$GOALKIT_TURN" ] || GOALKIT_TURN={turn}
[ -n "$GOALKIT_STORE" ] || GOALKIT_STORE={store}
[ -n "$GOALKIT_KEY" ] || GOALKIT_KEY={key}
export GOALKIT_STORE GOALKIT_KEY GOALKIT_TURN
exec {python} -P -m goalkit "$@"
"""


def write_launcher(path: Path, store: str | None, key: str, turn_id: str) -> None:
    """Write a program that runs this very goalkit on this turn. Only its owner can read it."""
    values = {"turn": turn_id, "store": store or "", "key": key, "python": sys.executable}
    descriptor, draft = tempfile.mkstemp(dir=path.parent)
    with open(descriptor, "wb") as file:
        file.write(os.fsencode(_SCRIPT.format_map({name: shlex.quote(text) for name, text in values.items()})))
    os.chmod(draft, 0o700)
    os.replace(draft, path)


@frozen
class Launcher:
    """A launcher that keeps its path for a whole run."""

    path: Path
    store: str = field(repr=False)
    key: str

    def environment_for(self, turn_id: str) -> dict[str, str]:
        """Point the launcher at this turn, and return the environment for the turn's agent."""
        write_launcher(self.path, self.store, self.key, turn_id)
        path = os.pathsep.join([str(self.path.parent), *os.get_exec_path()])
        return {**os.environ, "PATH": path, STORE_VARIABLE: self.store, KEY_VARIABLE: self.key, TURN_VARIABLE: turn_id}


@contextmanager
def temporary_launcher(store: str, key: str) -> Iterator[Launcher]:
    # It has a folder of its own: with our own folder on PATH, the agent's `python` would change too.
    with tempfile.TemporaryDirectory(prefix="goalkit-", ignore_cleanup_errors=True) as folder:
        yield Launcher(Path(folder, "goalkit"), store, key)
