"""The quick way through the hook that follows each tool call: append the payload to a file, and answer nothing.

Importing goalkit would cost that hook twenty times as much, so this module imports next to nothing. A hook that has
read the goal, and found nothing to tell the agent, leaves a permit. The permit holds only while the store's files
stay as they were, so a pause or any other command sends the next hook the slow way. So does any doubt.
"""

import fcntl
import json
import os
import time

from goalkit.secrets import secret_hider

SPOOL_NAME, PERMIT_NAME = "spool", "permit"
# This file exists while the spool is being taken in, and afterwards if that was cut short.
INTAKE_NAME = "intake"

_PAYLOAD_BYTES = 200_000


def try_to_spool(folder: str, session: str, payload: bytes) -> bool:
    """Whether the payload is now safely in the spool, and its hook has nothing more to do."""
    try:
        with open(os.path.join(folder, PERMIT_NAME), "rb") as file:
            permit = json.load(file)
        text = payload.decode()
        fields = json.loads(text) if len(payload) <= _PAYLOAD_BYTES else {}
        if fields["session_id"] != session or fields["hook_event_name"] not in permit["events"]:
            return False
        if any(word in text for word in permit["words"]) or _holds_a_secret(text, fields):
            return False
        saved = fields.get("transcript_path") or ""
        saved_bytes = os.path.getsize(saved) if os.path.exists(saved) else 0
        entry = {"goal": permit["goal"], "payload": text, "saved": saved_bytes}
        lock = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX)
            is_valid = (
                permit["since"] <= time.time() < permit["until"]
                and permit["stamp"] == stamp_of(permit["store"])
                and not os.path.exists(os.path.join(folder, INTAKE_NAME))
                and not (permit["watch"] and has_gained(*permit["watch"]))
            )
            return is_valid and append(folder, entry, permit["calls"])
        finally:
            os.close(lock)
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return False


def append(folder: str, entry: dict[str, object], most_entries: int | None = None) -> bool:
    """The caller holds the folder's lock. Each entry begins with a line end, so a torn one spoils no other."""
    with open(os.open(os.path.join(folder, SPOOL_NAME), os.O_RDWR | os.O_CREAT, 0o600), "r+b", buffering=0) as file:
        earlier, line = file.read(), b"\n" + json.dumps(entry).encode()
        if most_entries is not None and earlier.count(b"\n") >= most_entries:
            return False
        try:
            if file.write(line) != len(line):
                raise OSError(f"The disk is too full for {folder}.")
            os.fsync(file.fileno())
            if not earlier:
                _keep_new_names(folder)
        except OSError:
            file.truncate(len(earlier))  # or the slow way would record it a second time
            raise
    return True


def stamp_of(store: str) -> list[list[int]]:
    """What changes with every commit to a SQLite file. A reader only makes an empty log, and removes it."""
    store = os.path.realpath(store)  # SQLite puts its log beside the file that a link leads to
    found = [os.stat(path) for path in (store, f"{store}-wal") if os.path.exists(path)]
    return [[each.st_ino, each.st_size, each.st_mtime_ns] for each in found if each.st_size]


def has_gained(path: str, offset: int, mark: str) -> bool:
    """Whether the file holds `mark` after `offset`."""
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            return any(mark.encode() in line for line in file)
    except OSError:  # the agent has not saved it yet
        return False


def _keep_new_names(folder: str) -> None:
    """A new file outlasts a power cut only once its folder is on disk too."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _holds_a_secret(text: str, fields: object) -> bool:
    """The store will be given the payload's strings as they are, joined by lines, or as JSON."""
    hide = secret_hider(os.environ)
    return any(hide(each) != each for each in (text, "\n".join(_strings_in(fields))))


def _strings_in(value: object) -> list[str]:
    if isinstance(value, dict | list):
        return [text for each in (value.values() if isinstance(value, dict) else value) for text in _strings_in(each)]
    return [value] if isinstance(value, str) else []
