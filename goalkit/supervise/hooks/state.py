"""What one hook leaves for the next: notes in the store, and a folder for each conversation that has a goal."""

import io
import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from attrs import astuple, evolve

from goalkit.coding_agents.hooks import HookFormat, ToolUsed, hook_format
from goalkit.coding_agents.shell_route import READ_BACK_TOOL
from goalkit.coding_agents.table import NAMES, coding_agent
from goalkit.core.evidence import ref_of
from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.errors import GoalkitError, StaleTurnError
from goalkit.process.locks import locked_folder
from goalkit.runtime.attachments import attach, attachment
from goalkit.runtime.supervision import SupervisedTurn, last_record
from goalkit.runtime.sync import Runtime, Turn
from goalkit.secrets import secret_hider
from goalkit.stores import open_store
from goalkit.stores.base import Store
from goalkit.stores.targets import MEMORY
from goalkit.supervise.hooks import spool
from goalkit.supervise.location import HOOKS_NAME, LOCAL_NAME, make_state_folder, put_file, state_folder, worktree_of

_ATTACHMENT = "hook"
_MOST_SCHEDULED = 200
_COMPARED_CHARS = 200


class Notes(msgspec.Struct):
    """These are kept with the goal, so their names are part of the stored format."""

    settings: str = ""  # the fingerprint of the flags and the goal file that the user chose
    project: str = ""  # the folder in which the hooks were installed
    folder: str = ""  # where the agent works, if it has moved to another worktree
    is_working: bool = False  # as far as the model knows, the goal is active
    holds: int = 0  # the stops that were blocked since the agent last restarted its own count
    transcript: str = ""
    cursor: str | None = None  # how far the transcript's tokens are counted
    compaction_offset: int = 0
    said_chars: int = 0
    said_checksum: int = 0
    scheduled: list[int] = []

    def new_words(self, all_words: str) -> str:
        """What the agent has said since its last stop, out of all that it has said since the user's prompt."""
        seen = self.said_chars if _checksum(all_words[: self.said_chars]) == self.said_checksum else 0
        self.said_chars, self.said_checksum = len(all_words), _checksum(all_words)
        return all_words[seen:].strip()

    def note_scheduled(self, prompts: Iterable[str]) -> None:
        """A prompt that the model has scheduled is delivered exactly as the user's are."""
        checksums = map(_prompt_checksum, filter(None, prompts))
        self.scheduled = [*dict.fromkeys([*self.scheduled, *checksums])][-_MOST_SCHEDULED:]

    def was_scheduled(self, prompt: str) -> bool:
        return _prompt_checksum(prompt) in self.scheduled


def read_notes(runtime: Runtime) -> Notes:
    return msgspec.convert(json.loads(attachment(runtime.store, runtime.key, _ATTACHMENT) or "{}"), Notes)


class ConversationFolder:
    """It marks a conversation as having a goal, and holds its spool and the launcher for the agent's shell."""

    def __init__(self, project: Path, key: str) -> None:
        self._project, self._key = project, key
        self.format: HookFormat = hook_format(key.partition("-")[0])

    @property
    def path(self) -> Path:
        return Path(state_folder(self._project), HOOKS_NAME, self._key)

    def create(self) -> None:
        make_state_folder(self._project)
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)

    def take_in_and_remove(self) -> None:
        """The folder stays if its spool must, as for a paused goal. Only the permit says which store it belongs to."""
        with suppress(GoalkitError, OSError, ValueError):
            path = json.loads((self.path / spool.PERMIT_NAME).read_bytes())["store"]
            if (self.path / spool.SPOOL_NAME).exists() and os.path.exists(path):
                with open_store(path) as store:
                    self.take_in(Runtime(store, self._key))
        if not (self.path / spool.SPOOL_NAME).exists():
            self.remove()

    @contextmanager
    def editing_notes(self, runtime: Runtime) -> Iterator[Notes]:
        with locked_folder(self.path):  # the hooks of parallel tool calls run at the same time
            notes = read_notes(runtime)
            before = msgspec.to_builtins(notes)
            yield notes
            if (after := msgspec.to_builtins(notes)) != before:
                attach(runtime.store, runtime.key, _ATTACHMENT, json.dumps(after))

    def take_in(self, runtime: Runtime, newest: ToolUsed | None = None) -> None:
        """Record the spooled tool calls, and then the `newest`.

        Work on the goal that finds no turn open, as after a pause, stays in the spool until the next turn.
        """
        if newest is None and not (self.path / spool.SPOOL_NAME).exists():
            return
        with self.editing_notes(runtime) as notes:
            notes.project = str(self._project)
            if self._was_taken_in(runtime):
                (self.path / spool.SPOOL_NAME).unlink(missing_ok=True)
            goal, turn = runtime.goal, runtime.current_turn()
            spooled = [*self._spooled()]
            every_use = [used for _, used in spooled] + ([newest] if newest else [])
            notes.note_scheduled(used.scheduled_prompt for used in every_use)
            if self.format.tools_restart_the_count and any(not used.result.agent for used in every_use):
                notes.holds = 0
            for_the_goal = [used for goal_id, used in spooled if goal and goal_id == goal.id]
            if for_the_goal and turn:
                put_file(self.path / spool.INTAKE_NAME, b"%d" % last_record(runtime))
            if not for_the_goal or (turn and self._record(turn, for_the_goal)):
                (self.path / spool.SPOOL_NAME).unlink(missing_ok=True)
            (self.path / spool.INTAKE_NAME).unlink(missing_ok=True)
            if newest and not (turn and self._record(turn, [newest])) and goal and notes.is_working:
                hide, call, result = secret_hider(os.environ), newest.call, newest.result
                call, result = (
                    evolve(call, arguments=hide(call.arguments or "")),
                    evolve(result, content=hide(result.content)),
                )
                spool.append(str(self.path), {"goal": goal.id, "call": astuple(call), "result": astuple(result)})

    def copy_with_spool(self, store: Store, target: Store) -> None:
        """Copy the conversation into `target`, and record the spooled calls there. The originals do not change."""
        from goalkit.conversations.export import export_conversation  # which no hook needs
        from goalkit.conversations.importing import import_conversation

        with locked_folder(self.path):
            export_conversation(store, self._key, file := io.BytesIO())
            file.seek(0)
            runtime = Runtime(target, import_conversation(target, file))
            if (goal := runtime.goal) and (turn := runtime.current_turn()) and not self._was_taken_in(runtime):
                self._record(turn, [used for goal_id, used in self._spooled() if goal_id == goal.id])

    def _was_taken_in(self, runtime: Runtime) -> bool:
        """If a process died while it took the spool in, its one commit has landed if a tool has a newer record.

        The user's words, and goalkit's note of a pause, may have come from a host that knows of no spool.
        """
        if not (intake := self.path / spool.INTAKE_NAME).exists():
            return False
        newer = range(last_record(runtime), int(intake.read_text() or 0), -1)
        return any(runtime.evidence(ref_of(number)).tool not in (None, "goalkit") for number in newer)

    def _spooled(self) -> Iterator[tuple[str, ToolUsed]]:
        """Each call, with the id of the goal that it was made for."""
        with suppress(FileNotFoundError), (self.path / spool.SPOOL_NAME).open("rb") as lines:
            for line in lines:
                with suppress(ValueError):  # a hook was killed while it wrote this one
                    match json.loads(line):
                        case {"goal": str(goal_id), "call": list(call), "result": list(result)}:
                            yield goal_id, ToolUsed(ToolCalled(*call), ToolAnswered(*result))
                        case {"goal": str(goal_id), "payload": str(payload), "saved": int(saved_bytes)}:
                            if isinstance(used := self.format.read(payload.encode(), saved_bytes).event, ToolUsed):
                                yield goal_id, used

    def _record(self, turn: Turn, uses: list[ToolUsed]) -> bool:
        supervised = SupervisedTurn(turn)
        supervised.add_prose_tools({*coding_agent(self.format.name).stream_reader.prose_tools, READ_BACK_TOOL})
        with suppress(StaleTurnError):
            supervised.observe([each for used in uses for each in (used.call, used.result)])
            return True
        return False


def take_in_spool(runtime: Runtime) -> None:
    """Bring the goal up to date before a command acts on it."""
    if folder := _folder_with_a_spool(runtime):
        folder.take_in(runtime)


@contextmanager
def with_spooled_results(store: Store, key: str) -> Iterator[Store]:
    """For a command that only reads: `store` or, if hooks have spooled tool results, a copy that has those too."""
    if (folder := _folder_with_a_spool(Runtime(store, key))) is None:
        yield store
        return
    with open_store(MEMORY) as copy:
        folder.copy_with_spool(store, copy)
        yield copy


def remove_hook_files(project: Path, key: str) -> None:
    """Remove what the project's hooks keep beside the store for a conversation that was deleted."""
    if _is_hook_key(key):
        ConversationFolder(project, key).remove()


def _folder_with_a_spool(runtime: Runtime) -> ConversationFolder | None:
    project = _is_hook_key(runtime.key) and read_notes(runtime).project
    folder = ConversationFolder(Path(project), runtime.key) if project else None
    return folder if folder and (folder.path / spool.SPOOL_NAME).exists() else None


def _is_hook_key(key: str) -> bool:
    return key.partition("-")[0] in NAMES and os.sep not in key


def conversations_of(project: Path, agent: str) -> list[ConversationFolder]:
    """The agent's conversations in this project whose goal is not over."""
    folders = Path(state_folder(project), HOOKS_NAME).glob(f"{agent}-*/")
    return [ConversationFolder(project, folder.name) for folder in folders]


def agent_of_shell(environment: Mapping[str, str], key: str, places: Iterable[Path]) -> str | None:
    """The title of the agent whose shell this is, if hooks hold it to the goal `key` or to one near a place."""
    held: set[str] = set()
    for place in map(Path.resolve, places):
        states = [folder / LOCAL_NAME for folder in (place, *place.parents)]
        states += Path(tree.common).glob("goalkit/*") if (tree := worktree_of(place)) else ()
        held.update(folder.name for state in states for folder in state.glob(f"{HOOKS_NAME}/*-*/"))
    for each in {key, *held}:
        if (name := each.partition("-")[0]) in NAMES and hook_format(name).is_shell_of(each, environment):
            return coding_agent(name).title
    return None


def _prompt_checksum(prompt: str) -> int:
    return _checksum(prompt.strip()[:_COMPARED_CHARS])


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
