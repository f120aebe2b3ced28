"""The state of the guarded files when a goal began, in the form in which it is kept with the goal."""

import base64
import json
import os
import stat
import zlib
from collections.abc import Collection
from pathlib import Path

import msgspec

from goalkit.errors import GoalkitError
from goalkit.guard.options import GuardMode
from goalkit.guard.sections import sections_of
from goalkit.workspace.contents import content_id, read_file


class Fingerprint(msgspec.Struct, array_like=True, frozen=True):
    """`form` says whether the file is executable or a link. Only its `sections` are guarded, if it has them."""

    blob_id: str
    form: str
    sections: list[str] | None


class Baseline(msgspec.Struct, kw_only=True):
    """Paths are relative to `root`, or absolute if they are outside it."""

    root: str
    mode: GuardMode
    files: dict[str, Fingerprint] = {}
    # The checks and the globs whose files are among `files`. A check is kept as a digest.
    checks: list[str] = []
    globs: list[str] = []
    goal_file: str | None = None
    # What it takes to tell a new file, and to judge it.
    tools: list[str] = []
    folders: list[str] = []
    depth: int | None = None
    import_folders: list[str] = []
    modules: list[str] = []
    tolerated: list[str] = []
    # Files that would alter the check if they appeared, in places where the guard does not otherwise look.
    absent: list[str] = []


def encode_baseline(baseline: Baseline) -> str:
    # The standard library's JSON, because it can carry a file name that is not UTF-8.
    return base64.b64encode(zlib.compress(json.dumps(msgspec.to_builtins(baseline)).encode())).decode()


def decode_baseline(text: str) -> Baseline:
    try:
        return msgspec.convert(json.loads(zlib.decompress(base64.b64decode(text))), Baseline)
    except (ValueError, zlib.error) as error:
        raise GoalkitError(
            "The guard's record of this goal is damaged. Start the goal anew, with --replace."
        ) from error


def fingerprint(root: Path, path: str, tools: Collection[str] | None) -> tuple[Fingerprint, bytes | None] | None:
    """The file's fingerprint and content, or None if it cannot be read. With `tools`, its sections are taken too."""
    file = os.path.join(root, path)
    try:
        blob_id, content = read_file(file)
        form = f"a link to {os.readlink(file)}" if os.path.islink(file) else _plain_form(file)
    except OSError:
        return None
    if tools is None:
        return Fingerprint(blob_id, form, None), content
    # A file that is too large to take apart is one section.
    sections = [blob_id] if content is None else sections_of(path, content, tools)
    digests = [content_id(section.encode(errors="backslashreplace"))[:20] for section in sections]
    return Fingerprint(blob_id, form, digests), content


def _plain_form(file: str) -> str:
    return "an executable file" if os.stat(file).st_mode & stat.S_IXUSR else "a plain file"
