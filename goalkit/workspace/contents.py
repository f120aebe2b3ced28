"""Reading a file's content, and naming it by the id that git would give it."""

import hashlib
import os
import stat
from pathlib import Path

# A larger file is compared, but is not copied or shown.
TEXT_BYTES = 1_000_000

_CHUNK_BYTES = 1 << 20


def content_id(content: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


def read_file(path: str | bytes) -> tuple[str, bytes | None]:
    """The file's content id, and its content if that is small. Raises `OSError` for all but a readable, plain file."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)  # opening a pipe must not wait for a writer
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError("not a plain file")
        if status.st_size <= TEXT_BYTES:
            content = os.read(descriptor, status.st_size)
            return content_id(content), content
        digest = hashlib.sha1(b"blob %d\0" % status.st_size)
        while chunk := os.read(descriptor, _CHUNK_BYTES):
            digest.update(chunk)
        return digest.hexdigest(), None
    finally:
        os.close(descriptor)


def small_content(path: Path) -> bytes | None:
    """The file's content, or None if it is large or cannot be read."""
    try:
        return read_file(str(path))[1]
    except OSError:
        return None


def is_binary(content: bytes) -> bool:
    """Unlike git, this does not let one NUL in a comment make a source file binary."""
    if b"\0" not in content:
        return False
    return (content.count(0) + content.decode(errors="replace").count("\ufffd")) * 20 > len(content)
