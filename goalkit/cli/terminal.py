"""All output goes through here, so that no one's text can control the terminal or show a password."""

import io
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from goalkit.secrets import hide_passwords

# Colours and erasures mean nothing once they are text, so they go; any other control is spelled out.
_STYLING = re.compile(r"\x1b\[[0-9;:]*[mK]")
# All controls but tab and newline; line separators; direction overrides; lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def prepare() -> None:
    """Let a stream that cannot encode some text spell it out, and stand in for one that is closed."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 (it lasts as long as the process)
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def inert(text: str) -> str:
    """`text` with nothing that a terminal would obey. JSON stays the same JSON."""
    plain = _STYLING.sub("", text).replace("\r\n", "\n")
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", plain)


def visible(text: str) -> str:
    """`text` as a person may see it."""
    return inert(hide_passwords(_STYLING.sub("", text)))


def say(text: str) -> None:
    write(visible(text) + "\n")


def say_json(value: object) -> None:
    write(json.dumps(value) + "\n")


def complain(text: str) -> None:
    with suppress(OSError), _flushed(sys.stderr):
        sys.stderr.write(f"goalkit: {visible(text)}\n")


def write(text: str) -> None:
    """Print text that is already safe."""
    with _flushed(sys.stdout):
        sys.stdout.write(text)


def pass_through(chunk: bytes) -> None:
    """Print another program's bytes as they are. Only for a pipe or a file."""
    with _flushed(sys.stdout):
        sys.stdout.buffer.write(chunk)


@contextmanager
def _flushed(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except OSError:
        abandon(stream)
        raise


def abandon(stream: TextIO) -> None:
    """Give up on a stream that failed, or Python would try it again at exit, and change the exit code."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
