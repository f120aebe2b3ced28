"""`exec` and `tool`: the commands that an agent uses from inside its turn."""

import argparse
import codecs
import os
import shlex
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeAlias

import msgspec

from goalkit import GOAL_TOOLS, Limits
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command, not_blank
from goalkit.errors import GoalkitError, InputError, StaleTurnError
from goalkit.process.running import ProcessResult, run_process
from goalkit.secrets import secret_hider
from goalkit.supervise import relay
from goalkit.supervise.environment import RELAY_BY_HOOK, RELAY_VARIABLE, TURN_VARIABLE
from goalkit.supervise.relay import ShellRequest

_Send: TypeAlias = Callable[[ShellRequest], str]


def register(commands: Commands) -> None:
    parser = add_command(commands, "exec", _exec, "(for agents) run a command, and record it as a fact")
    parser.usage = "goalkit exec -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="run with no shell")

    parser = add_command(commands, "tool", _tool, "(for agents) call one of the goal's tools")
    parser.add_argument("name", metavar="NAME", type=not_blank, help=", ".join(tool.name for tool in GOAL_TOOLS))
    json_help = "its arguments, or - to read them from standard input (default: {})"
    parser.add_argument("json", nargs="?", default="{}", metavar="JSON", help=json_help)


def _exec(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError("Give a command: goalkit exec -- COMMAND")
    turn_id = _turn_id(arguments)
    with _route(arguments) as send:
        if send is None:  # the hook that follows records the command, as it does any other
            os.execvp(command[0], command)
        send(ShellRequest(turn_id))

        def record(outcome: ProcessResult) -> str:
            return send(ShellRequest(turn_id, "exec", shlex.join(command), outcome.transcript, not outcome.passed))

        def is_over() -> bool:
            with suppress(StaleTurnError):
                send(ShellRequest(turn_id))
                return False
            return True

        try:
            outcome = _run(command, is_over)
        except KeyboardInterrupt:
            # Without a record, an earlier pass of the same command would look like its latest result.
            record(ProcessResult(None, "was interrupted", ""))
            raise
        terminal.complain(f"recorded as {record(outcome)}: the command {outcome.ending}.")
    code = Exit.ERROR if outcome.exit_code is None else outcome.exit_code
    return code if code >= 0 else 128 - code


def _run(command: list[str], should_stop: Callable[[], bool]) -> ProcessResult:
    try:
        return run_process(
            command,
            output_bytes=Limits().record_bytes,
            stdin_text=None,
            should_stop=should_stop,
            on_output=_printer(),
            redact=secret_hider(os.environ),
        )
    except OSError as error:
        # The codes that a shell gives.
        return ProcessResult(127 if isinstance(error, FileNotFoundError) else 126, f"could not be started: {error}", "")


def _printer() -> Callable[[bytes], None]:
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    on_terminal = sys.stdout.isatty()

    def show(chunk: bytes) -> None:
        # A reader such as `head` may leave early. The record must still be whole.
        with suppress(OSError):
            if on_terminal:
                terminal.write(terminal.inert(decode(chunk)))
            else:
                terminal.pass_through(chunk)

    return show


def _tool(arguments: argparse.Namespace) -> int:
    request = ShellRequest(
        _turn_id(arguments), arguments.name, _read_stdin() if arguments.json == "-" else arguments.json
    )
    with _route(arguments) as send:
        if send is None:
            print(relay.printed(request), file=sys.stderr)  # where a pipe to another command does not take it
            terminal.say("The reply comes in goalkit's message after this command.")
            return Exit.OK
        reply = send(request)
    terminal.write(terminal.inert(reply) + "\n")
    return Exit.OK if msgspec.json.decode(reply)["ok"] else Exit.ERROR


def _read_stdin() -> str:
    max_bytes = Limits().record_bytes
    data = sys.stdin.buffer.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"The arguments are longer than {max_bytes:,} bytes.")
    return data.decode("utf-8-sig", "replace")


def _turn_id(arguments: argparse.Namespace) -> str:
    if turn_id := os.environ.get(TURN_VARIABLE):
        return turn_id
    raise GoalkitError(
        f"`goalkit {arguments.subcommand}` is for an agent that `goalkit run` started: {TURN_VARIABLE} is not set."
    )


@contextmanager
def _route(arguments: argparse.Namespace) -> Iterator[_Send | None]:
    """How this shell reaches its turn; or None if only the hook that follows the command can."""
    location, relay_name = GoalLocation.of(arguments), os.environ.get(RELAY_VARIABLE)
    if relay_name and _is_sandboxed(location.file):
        yield None if relay_name == RELAY_BY_HOOK else partial(relay.ask, Path(relay_name))
    else:
        with location.runtime() as runtime:
            yield partial(relay.perform, runtime)


def _is_sandboxed(store: Path | None) -> bool:
    """Whether this shell may not write the store's file or, for a server, use the network. Only trying tells."""
    try:
        if store is None:
            socket.socket().close()
        else:
            os.close(os.open(store, os.O_WRONLY))
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return False
