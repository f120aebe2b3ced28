"""The transcripts in the files and folders that a user names."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from goalkit.errors import GoalkitError, InputError
from goalkit.sizing.detection import ACCEPTED
from goalkit.sizing.transcripts import Transcript, read_transcripts

_SUFFIXES = (".json", ".jsonl", ".ndjson")


class TranscriptFiles:
    """A file that is named must be a transcript. One that was only found in a folder is `skipped` if it is none."""

    def __init__(self, paths: Iterable[str | os.PathLike[str]], format: str | None, messages_key: str | None) -> None:
        self._named = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
        self._format, self._messages_key = format, messages_key
        self.skipped: list[str] = []

    def read(self, on_progress: Callable[[int, int], object]) -> Iterator[tuple[str, Transcript]]:
        """Each conversation, with its file's name. `on_progress` is told how many files are done, and of how many."""
        files = [file for path in self._named for file in (_files_in(path) if os.path.isdir(path) else [path])]
        for done, file in enumerate(files):
            on_progress(done, len(files))
            name = "standard input" if file == "-" else file
            try:
                transcripts = self._read(file, name)
            except InputError as error:
                if file in self._named:
                    raise
                self.skipped.append(str(error))
            else:
                yield from ((name, each) for each in transcripts)
        on_progress(len(files), len(files))
        if len(self.skipped) == len(files):
            cause = self.skipped[0] if files else f"A transcript's name ends in {' or '.join(_SUFFIXES)}."
            raise InputError(f"No transcript was found in {', '.join(self._named) or 'no path'}. {cause}")

    def _read(self, file: str, name: str) -> list[Transcript]:
        try:
            data = (sys.stdin.buffer.read() if sys.stdin else b"") if file == "-" else Path(file).read_bytes()
            transcripts = [*read_transcripts(data, self._format, self._messages_key)]
        except OSError as error:
            raise InputError(f"{name}: {error.strerror}.") from None
        except GoalkitError as error:
            raise InputError(f"{name}, {error}") from None
        left_out = [(kind, count) for each in transcripts for kind, count in each.left_out.items()]
        found = f" Found: {', '.join(f'{each.kind} ({count:,})' for each, count in left_out)}." if left_out else ""
        is_empty = not any(True for each in transcripts for _ in each.observations())
        if not any(each.turns for each in transcripts) or (is_empty and not all(each.known for each, _ in left_out)):
            raise InputError(f"{name} holds no messages.{found} {ACCEPTED}.")
        if any(each.is_mostly_unread for each in transcripts):
            raise InputError(f"{name} has a format that goalkit does not know.{found} {ACCEPTED}.")
        return transcripts


def _files_in(folder: str) -> list[str]:
    walked = (os.path.join(place, name) for place, _, names in os.walk(folder) for name in names)
    return sorted(file for file in walked if file.lower().endswith(_SUFFIXES) and os.path.isfile(file))
