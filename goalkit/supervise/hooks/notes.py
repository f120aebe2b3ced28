"""What one hook leaves for the next. It is kept with the goal, and is no evidence."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import msgspec

from goalkit.runtime.internal import InternalRuntime
from goalkit.runtime.sync import Runtime
from goalkit.supervise.hooks.goal_folder import GoalFolder

_ATTACHMENT = "hook"
_MOST_SCHEDULED = 200
_COMPARED_CHARS = 200


class Notes(msgspec.Struct):
    settings: str = ""  # the fingerprint of the flags and the goal file that the user chose
    is_working: bool = False  # as far as the model knows, the goal is active
    holds: int = 0  # since the agent last restarted its own count
    transcript: str = ""
    cursor: str | None = None  # how far the transcript's tokens are counted
    compaction_offset: int = 0
    said_chars: int = 0
    said_checksum: int = 0
    scheduled: list[int] = []

    def new_words(self, all_words: str) -> str:
        """Gemini CLI reports all that was said since the user's prompt, so leave out what is already recorded."""
        seen = self.said_chars if _checksum(all_words[: self.said_chars]) == self.said_checksum else 0
        self.said_chars, self.said_checksum = len(all_words), _checksum(all_words)
        return all_words[seen:].strip()

    def note_scheduled(self, prompts: Iterable[str]) -> None:
        """Claude Code delivers a prompt that the model has scheduled exactly as it delivers the user's."""
        self.scheduled = [*dict.fromkeys([*self.scheduled, *map(_prompt_checksum, prompts)])][-_MOST_SCHEDULED:]

    def was_scheduled(self, prompt: str) -> bool:
        return _prompt_checksum(prompt) in self.scheduled


def read_notes(runtime: Runtime) -> Notes:
    return msgspec.json.decode(InternalRuntime(runtime).attachment(_ATTACHMENT) or "{}", type=Notes)


@contextmanager
def editing_notes(runtime: Runtime, folder: GoalFolder) -> Iterator[Notes]:
    with folder.locked():
        notes = read_notes(runtime)
        before = msgspec.json.encode(notes)
        yield notes
        if (after := msgspec.json.encode(notes)) != before:
            InternalRuntime(runtime).attach(_ATTACHMENT, after.decode())


def _prompt_checksum(prompt: str) -> int:
    return _checksum(prompt.strip()[:_COMPARED_CHARS])


def _checksum(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace"))
