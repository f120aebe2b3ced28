"""Where a goal is kept: which store, under which key."""

import argparse
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from attrs import evolve, field, frozen

from goalkit import Runtime, Store, list_conversations, open_store
from goalkit.cli import terminal
from goalkit.coding_agents.table import NAMES
from goalkit.errors import GoalkitError
from goalkit.stores.targets import MEMORY, is_path, shown
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE
from goalkit.supervise.location import (
    LOCAL_NAME,
    STORE_NAME,
    folders_with_a_store,
    make_state_folder,
    move_into_git,
    state_folder,
)
from goalkit.supervise.status import LISTED_LOCK, command
from goalkit.workspace.swapping import finish_swaps

DEFAULT_STORE = "this folder's own, which lies in its repository's git folder"
DEFAULT_KEY = "default"


@frozen
class GoalLocation:
    """`folder` is the one whose goal this is. If `store` is empty, that folder's default store is meant."""

    store: str = field(repr=False)  # a URL may hold a password
    key: str
    flags: tuple[str, ...] = ()  # the --store and --key that the user typed
    folder: Path = field(factory=Path.cwd)
    is_named: bool = False  # whether --key or the environment gave the key

    @classmethod
    def of(cls, arguments: argparse.Namespace, *, here: bool = False) -> Self:
        """Unless a goal is to start `here`, a folder with no goal of its own uses the nearest above that has one."""
        given = {name: value for name, value in vars(arguments).items() if name in ("store", "key")}
        typed = given | {"store": shown(given["store"])} if "store" in given else given
        key = given.get("key") or os.environ.get(KEY_VARIABLE)
        location = cls(
            given.get("store") or os.environ.get(STORE_VARIABLE, ""),
            key or DEFAULT_KEY,
            tuple(word for name, value in typed.items() for word in (f"--{name}", value)),
            is_named=bool(key),
        )
        if location.store or here:
            return location
        found = [evolve(location, folder=Path(folder)) for folder in folders_with_a_store(location.folder)]
        with_a_goal = (each for each in found if len(found) == 1 or each._has_goal(key))
        return next(with_a_goal, found[0] if found else location)

    @property
    def target(self) -> str:
        """The store's name from any folder."""
        if not self.store:
            return os.path.join(state_folder(self.folder), STORE_NAME)
        if not is_path(self.store):
            return self.store
        path = Path(os.path.abspath(self.folder / os.path.expanduser(self.store)))
        if path.parts[-2:] == (LOCAL_NAME, STORE_NAME) and not path.exists():  # a script names it as it used to lie
            moved = os.path.join(state_folder(path.parent.parent), STORE_NAME)
            return moved if os.path.exists(moved) else str(path)
        return str(path)

    @property
    def file(self) -> Path | None:
        return Path(self.target) if not self.store or is_path(self.store) else None

    @property
    def name(self) -> str:
        """The store's name as it may be shown."""
        return shown(self.store) if self.store else os.path.relpath(self.target)

    def with_key(self, key: str) -> Self:
        """Another goal of the same store."""
        flags = self.flags[:2] if self.flags[:1] == ("--store",) else ()
        named = (f"--key={key}",) if key.startswith("-") else ("--key", key)
        return evolve(self, key=key, flags=flags if key == DEFAULT_KEY else (*flags, *named))

    def all_in(self, store: Store) -> list[Self]:
        conversations = list_conversations(store, on_damaged=lambda key, error: terminal.complain(f"{key}: {error}"))
        return [self.with_key(key) for key, goal in conversations if goal]

    def meant(self, store: Store) -> list[Self]:
        """This goal; or, if no key was given and there is no such goal, those that were run as a list."""
        if self.is_named or Runtime(store, self.key).goal:
            return [self]
        if not any(store.folder_for(self.key, create=False).parent.glob(f"*/{LISTED_LOCK}")):
            return [self]
        folders = ((each, store.folder_for(each.key, create=False)) for each in self.all_in(store))
        return [each for each, folder in folders if (folder / LISTED_LOCK).exists()] or [self]

    def the_one(self, store: Store) -> Self:
        """The goal that is meant, for a command that acts on one, with the folder in which it works."""
        from goalkit.overnight.placement import Placement

        location, *others = meant = self.meant(store)
        if others:
            raise GoalkitError(f"Name the goal with --key: {', '.join(each.key for each in meant)}.")
        placement = Placement.read(store, location.key)
        return evolve(location, store=self.target, folder=placement.folder) if placement else location

    def command(self, words: str) -> str:
        """A command on this goal, as the user would type it."""
        return command(words, self.flags)

    def open(
        self, *, create: bool = False, read_only: bool = False, tell: Callable[[str], None] = terminal.complain
    ) -> Store:
        """The store, once what earlier processes left unfinished is done. `tell` informs the user of that.

        Without `create`, a file that is empty or not there is left so, and reads as empty.
        """
        if not (self.store or read_only):
            move_into_git(self.folder)
        if (file := self.file) and not (file.exists() and file.stat().st_size):
            if not create:
                return open_store(MEMORY)
            if not self.store:
                make_state_folder(self.folder)
        with ExitStack() as on_error:
            store = on_error.enter_context(open_store(self.target, read_only=read_only))
            if store.migrated_from:
                tell(f"{self.name} now has a new format, which earlier releases of goalkit cannot use.")
            for folder in finish_swaps(store.folder_for(self.key, create=False).parent):
                tell(
                    "A check was cut short while the original tests were in place. The agent's files are back, "
                    f"and what they replaced is in {folder}."
                )
            if not read_only and self.key.partition("-")[0] in NAMES:
                from goalkit.supervise.hooks.state import take_in_spool

                take_in_spool(Runtime(store, self.key))
            on_error.pop_all()
        return store

    @contextmanager
    def runtime(self, *, read_only: bool = False) -> Iterator[Runtime]:
        """A runtime for reading and commanding."""
        with self.open(read_only=read_only) as store:
            yield Runtime(store, self.key)

    def held_agent(self) -> str | None:
        """The title of the coding agent, if this process runs in the shell of one that hooks hold to a goal."""
        from goalkit.supervise.hooks.state import agent_of_shell

        return agent_of_shell(os.environ, self.key, [Path(), self.file or Path()])

    def no_goal(self) -> GoalkitError:
        start = self.command("run OBJECTIVE --agent COMMAND --check COMMAND")
        return GoalkitError(f"There is no goal {self.key!r} in {self.name}. Start one with {start}.")

    def _has_goal(self, key: str | None) -> bool:
        """Whether the store has a goal under this key or, with no key, under any."""
        with self.open(read_only=True) as store:
            conversations = list_conversations(store, prefix=key or "")
            return any(goal and key in (None, name) for name, goal in conversations)
