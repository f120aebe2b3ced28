"""What an agent's shell asks of its turn, and how the request leaves a sandbox that cannot write the store.

Under `goalkit run` the shell puts a file into the launcher's folder, and a thread of the run answers it. Under hooks
no process is waiting, so the shell prints the request, and the hook that follows the command answers it.
"""

import json
import re
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from goalkit.errors import GoalkitError, StaleTurnError
from goalkit.runtime.sync import Runtime
from goalkit.stores import open_store
from goalkit.supervise.location import put_file

PRINTED_PREFIX = "goalkit-request: "

_POLL_SECONDS = 0.05
_PATIENCE_SECONDS = 90


class ShellRequest(msgspec.Struct, omit_defaults=True):
    """A call of one of the goal's tools; or, with an `output`, a command that was run. With no `tool`, only a check."""

    turn_id: str
    tool: str = ""
    arguments: str = ""
    output: str | None = None
    failed: bool = False


class _Reply(msgspec.Struct):
    text: str
    is_error: bool = False
    is_stale: bool = False


def perform(runtime: Runtime, request: ShellRequest) -> str:
    """The tool's reply, or the ref of the command's record. An agent can act on its own turn, and on no later one."""
    if runtime.goal is None:
        raise StaleTurnError("There is no goal: it was cleared, or the store was deleted. Stop working.")
    turn = runtime.current_turn()
    if turn is None or turn.id != request.turn_id or turn.is_stale:
        raise StaleTurnError("This turn is over, so nothing more is recorded for it. Stop working.")
    if request.output is not None:
        return turn.record_tool("exec", request.output, arguments=request.arguments, failed=request.failed) or ""
    return turn.call(request.tool, request.arguments) if request.tool else ""


def printed(request: ShellRequest) -> str:
    return PRINTED_PREFIX + _encoded(request).decode()


def answer_printed(runtime: Runtime, output: str) -> list[str]:
    """The replies to the calls of the goal's tools that a command has printed."""
    return [_reply_to(runtime, line, may_record=False).text for line in re.findall(f"{PRINTED_PREFIX}(.*)", output)]


def ask(folder: Path, request: ShellRequest) -> str:
    """Have the run that is `serving` this folder perform the request."""
    name, deadline = folder / uuid.uuid4().hex, time.monotonic() + _PATIENCE_SECONDS
    try:
        put_file(name.with_suffix(".request"), _encoded(request))
    except OSError as error:
        raise GoalkitError(f"This shell can write neither the goal's store nor {folder}: {error}") from error
    while not (path := name.with_suffix(".reply")).exists():
        if time.monotonic() > deadline or not folder.exists():
            raise StaleTurnError("The goalkit run that began this turn does not answer. Stop working.")
        time.sleep(_POLL_SECONDS)
    reply = _Reply(**json.loads(path.read_bytes()))
    path.unlink()
    if reply.is_error:
        raise (StaleTurnError if reply.is_stale else GoalkitError)(reply.text)
    return reply.text


@contextmanager
def serving(folder: Path, store: str, key: str) -> Iterator[None]:
    """Answer what is asked in `folder`. Most agents ask nothing, so the store is opened at the first request."""
    stop = threading.Event()

    def serve() -> None:
        with ExitStack() as stack:
            runtime = None
            while not stop.wait(_POLL_SECONDS):
                with suppress(OSError, GoalkitError):  # the shell gives up after a while, and says so
                    for path in filter(Path.is_file, folder.glob("*.request")):
                        runtime = runtime or Runtime(stack.enter_context(open_store(store)), key)
                        data = path.read_bytes()
                        path.unlink()
                        put_file(path.with_suffix(".reply"), _encoded(_reply_to(runtime, data, may_record=True)))

    thread = threading.Thread(target=serve, name="goalkit-relay", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _reply_to(runtime: Runtime, data: bytes | str, *, may_record: bool) -> _Reply:
    try:
        request = msgspec.convert(json.loads(data), ShellRequest)
        return _Reply(perform(runtime, request if may_record else msgspec.structs.replace(request, output=None)))
    except (GoalkitError, ValueError, RecursionError) as error:
        return _Reply(str(error), is_error=True, is_stale=isinstance(error, StaleTurnError))


def _encoded(message: msgspec.Struct) -> bytes:
    """As ASCII, because an argument may hold bytes that are no UTF-8."""
    return json.dumps(msgspec.to_builtins(message)).encode()
