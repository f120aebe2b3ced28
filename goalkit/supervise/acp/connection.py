"""An agent's process, and the SDK's connection to it, behind calls that block."""

import asyncio
import logging
import os
import signal
import subprocess
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Any, TypeVar, cast

from goalkit.coding_agents.reader import Json
from goalkit.extras import needs
from goalkit.process.group import process_group
from goalkit.process.running import GRACE_SECONDS, POLL_SECONDS
from goalkit.supervise.preset.running import ErrorOutput

with needs("acp"):
    import acp
    from acp import schema
    from acp.connection import StreamDirection, StreamEvent

T = TypeVar("T")

# The SDK logs a traceback for each message that it does not know. The reader gives one warning.
logging.getLogger("acp").addHandler(logging.NullHandler())


class AgentExitedError(Exception):
    """The agent closed the connection. The message completes "The agent …"."""


class RefusedError(Exception):
    """The agent answered a request with an error. `status` is an HTTP status, if the error's code is one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Connection:
    """The event loop runs only inside `wait`, and calls `on_message` and `may_run` from there.

    `on_message` gets each message from the agent, in order. `may_run` gets the id of a call that needs permission.
    """

    def __init__(self, command: Sequence[str], folder: Path, environment: Mapping[str, str]) -> None:
        self.on_message: Callable[[Json], None] = lambda message: None
        self.may_run: Callable[[str], bool] = lambda call_id: False
        self.errors = ErrorOutput()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with ExitStack() as stack:
            self._group = stack.enter_context(process_group(command, cwd=folder, env=environment, bufsize=0, **pipes))
            self._process = self._group.process
            self._runner = stack.enter_context(asyncio.Runner())
            self._transports: list[asyncio.BaseTransport] = []
            self.agent = self._runner.run(self._connect())
            self._stack = stack.pop_all()

    def wait(self, request: Awaitable[T], poll: Callable[[], None]) -> T:
        """The answer to a request of `agent`. `poll` is called meanwhile, and may give up by raising."""
        loop = self._runner.get_loop()
        task = asyncio.ensure_future(request, loop=loop)
        try:
            while not task.done():
                has_exited = self._process.poll() is not None  # a child of its own may keep the pipes open
                loop.run_until_complete(asyncio.wait([task], timeout=POLL_SECONDS))
                if not task.done():
                    poll()
                    if has_exited:
                        raise ConnectionError
            return task.result()
        except ConnectionError:
            raise AgentExitedError(self._how_it_ended()) from None
        except acp.RequestError as error:
            details = error.data.get("details", error.data) if isinstance(error.data, dict) else error.data
            status = error.code if isinstance(error.code, int) and error.code >= 400 else None
            raise RefusedError(f"{error}: {details}" if details else str(error), status) from None
        except ValueError as error:  # pydantic's ValidationError
            raise RefusedError(f"its answer does not follow the protocol: {error}") from None
        finally:
            task.cancel()

    def cancel(self, session_id: str) -> None:
        """Ask the agent to end the prompt that it is working on."""
        with suppress(ConnectionError, TimeoutError):
            self._runner.run(asyncio.wait_for(self.agent.cancel(session_id), GRACE_SECONDS))

    def close(self) -> None:
        with self._stack:
            self._group.signal(signal.SIGTERM)
            self._serve_until_exit()
            with suppress(ConnectionError, TimeoutError):
                self._runner.run(asyncio.wait_for(self.agent.close(), GRACE_SECONDS))
            for transport in self._transports:
                transport.close()
            self._runner.run(asyncio.sleep(0))

    async def _connect(self) -> "acp.core.ClientSideConnection":
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        stdin, stdout, stderr = self._process.stdin, self._process.stdout, self._process.stderr
        assert stderr is not None
        incoming, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), stdout)
        outgoing, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), stdin
        )
        self._transports += [incoming, outgoing]
        loop.add_reader(stderr, self._read_errors, stderr)
        writer = asyncio.StreamWriter(outgoing, flow, None, loop)
        # The protocol class has many optional methods, which the SDK answers for a client that lacks them.
        return acp.connect_to_agent(cast(acp.Client, _Client(self)), writer, reader, observers=[self._observe])

    def _observe(self, event: StreamEvent) -> None:
        if event.direction is StreamDirection.INCOMING:
            self.on_message(event.message)

    def _read_errors(self, pipe: IO[bytes]) -> None:
        if chunk := os.read(pipe.fileno(), 65_536):
            self.errors.add(chunk)
        else:
            asyncio.get_running_loop().remove_reader(pipe)

    def _how_it_ended(self) -> str:
        self._serve_until_exit()
        code = self._process.returncode
        return "closed its output" if code is None else f"exited with code {code}"

    def _serve_until_exit(self) -> None:
        deadline = time.monotonic() + GRACE_SECONDS
        while True:
            has_exited = self._process.poll() is not None
            self._runner.run(asyncio.sleep(0.01))
            if has_exited or time.monotonic() > deadline:
                return


class _Client:
    """goalkit offers the agent no files and no terminal, so the agent uses its own."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def session_update(self, **fields: Any) -> None:
        """`on_message` has had it already, even if the SDK does not know its type."""

    async def request_permission(
        self, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **fields: Any
    ) -> schema.RequestPermissionResponse:
        # Never "always", which an agent may write to the user's settings.
        kind = "allow_once" if self._connection.may_run(tool_call.tool_call_id) else "reject_once"
        for option in options:
            if option.kind == kind:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))
