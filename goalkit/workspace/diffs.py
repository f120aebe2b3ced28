"""Changes to files as text of a bounded size."""

import json
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from goalkit.core.text import UTF8, clip
from goalkit.workspace import git
from goalkit.workspace.contents import is_binary

_KEY_FILE = re.compile(r"\.env(?:\.(?!example|sample|template).*)?|\.(?:netrc|npmrc|pypirc)|id_\w*(?:sa|25519)")
_KEY_SUFFIXES = (".pem", ".key")


def shown_path(path: Path, folder: Path) -> str:
    """The path as one would type it in `folder`. An odd name is quoted, so that it cannot pass for other lines."""
    name = os.path.relpath(path, folder)
    return name if name.isprintable() else json.dumps(name)


def file_diff(name: str, old: bytes | None, new: bytes | None) -> str:
    """A unified diff under the file's name, or a line that says why there is none. None is unknown content."""
    if _KEY_FILE.fullmatch(os.path.basename(name)) or name.endswith(_KEY_SUFFIXES):
        body = "(not shown: such files hold secrets)"
    elif old is None or new is None or is_binary(old) or is_binary(new):
        body = "(not shown: it is binary or large, or no copy of it was kept)"
    else:
        try:
            body = git.diff_hunks(old, new).decode(errors="replace").removesuffix("\n") or "(the text is the same)"
        except git.GitError as error:
            body = f"(not shown: {error})"
    return f"--- {name}\n{body}"


def share_room(texts: Sequence[str], room_bytes: int, hide: Callable[[str], str]) -> list[str]:
    """The texts cut to fit together. Short ones stay whole, so that a long one cannot crowd them out."""
    fitted = [hide(text) for text in texts]  # first, because half of a secret would not be recognised
    shortest_first = sorted(range(len(fitted)), key=lambda index: UTF8.size(fitted[index]))
    for done, index in enumerate(shortest_first):
        fitted[index] = clip(fitted[index], room_bytes // (len(fitted) - done))
        room_bytes -= UTF8.size(fitted[index])
    return fitted


def first_lines(lines: Sequence[str], room_bytes: int) -> list[str]:
    """As many of the lines as fit, and then a count of the rest."""
    for count, line in enumerate(lines):
        room_bytes -= UTF8.size(line) + 1
        if room_bytes < 0:
            return [*lines[:count], f"and {len(lines) - count:,} more"]
    return list(lines)
