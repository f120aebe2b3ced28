"""Where a goal is kept: which store, under which key."""

import argparse
import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from attrs import field, frozen

from goalkit import Runtime, Store, open_store
from goalkit.errors import GoalkitError
from goalkit.secrets import secret_hider
from goalkit.stores.targets import is_path, shown
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE

DEFAULT_STORE = os.path.join(".goalkit", "goals.db")
DEFAULT_KEY = "default"


@frozen
class GoalLocation:
    store: str = field(repr=False)  # a URL may hold a password
    key: str
    flags: tuple[str, ...] = ()  # the --store and --key that the user typed

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> Self:
        given = {name: value for name, value in vars(arguments).items() if name in ("store", "key")}
        typed = given | {"store": shown(given["store"])} if "store" in given else given
        return cls(
            given.get("store") or os.environ.get(STORE_VARIABLE) or DEFAULT_STORE,
            given.get("key") or os.environ.get(KEY_VARIABLE) or DEFAULT_KEY,
            tuple(word for name, value in typed.items() for word in (f"--{name}", value)),
        )

    @property
    def target(self) -> str:
        """The store's name from any folder."""
        return os.path.abspath(os.path.expanduser(self.store)) if self._is_file else self.store

    @property
    def file(self) -> Path | None:
        return Path(self.target) if self._is_file else None

    @property
    def name(self) -> str:
        """The store's name as it may be shown."""
        return shown(self.store)

    @property
    def _is_file(self) -> bool:
        return is_path(self.store)

    def command(self, words: str) -> str:
        """A command on this goal, as the user would type it."""
        return f"`goalkit {words} {shlex.join(self.flags)}".rstrip() + "`"

    def open(self, *, create: bool = False) -> Store:
        """The store. Without `create`, a file that is empty or not there is left so, and reads as empty."""
        if self._is_file and not (os.path.exists(self.target) and os.path.getsize(self.target)):
            if not create:
                return open_store(":memory:")
            if self.store == DEFAULT_STORE:
                _make_ignored_folder(os.path.dirname(self.target))
        return open_store(self.target)

    @contextmanager
    def runtime(self) -> Iterator[Runtime]:
        """A runtime for reading and commanding. It hides the environment's secrets."""
        with self.open() as store:
            yield Runtime(store, self.key, redact=secret_hider(os.environ))

    def no_goal(self) -> GoalkitError:
        start = self.command("run OBJECTIVE --agent COMMAND --check COMMAND")
        return GoalkitError(f"There is no goal {self.key!r} in {self.name}. Start one with {start}.")


def _make_ignored_folder(folder: str) -> None:
    """Keep the store out of `git status`, and so out of an agent's commits."""
    os.makedirs(folder, exist_ok=True)
    with open(os.path.join(folder, ".gitignore"), "w", encoding="utf-8") as file:
        file.write("*\n")
