"""`exec` and `tool`: the commands that an agent uses from inside its turn."""

import argparse
import codecs
import os
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from goalkit import GOAL_TOOLS, Limits, Turn
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command
from goalkit.errors import GoalkitError, InputError, StaleTurnError
from goalkit.process.running import Outcome, run_process
from goalkit.runtime.internal import InternalTurn
from goalkit.supervise.environment import TURN_VARIABLE

_TURN_OVER = "This turn is over, so nothing more is recorded for it. Stop working."


def register(commands: Commands) -> None:
    parser = add_command(commands, "exec", _exec, "(for agents) run a command, and record it as a fact")
    parser.usage = "goalkit exec -- COMMAND [ARGUMENT ...]"
    parser.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND", help="run with no shell")

    parser = add_command(commands, "tool", _tool, "(for agents) call one of the goal's tools")
    parser.add_argument("name", metavar="NAME", help=", ".join(tool.name for tool in GOAL_TOOLS))
    json_help = "its arguments, or - to read them from standard input (default: {})"
    parser.add_argument("json", nargs="?", default="{}", metavar="JSON", help=json_help)


def _exec(arguments: argparse.Namespace) -> int:
    command = arguments.command[1:] if arguments.command[:1] == ["--"] else arguments.command
    if not command:
        raise UsageError("Give a command: goalkit exec -- COMMAND")
    with _own_turn(arguments) as turn:

        def record(outcome: Outcome) -> str | None:
            if InternalTurn(turn).is_stale:
                raise StaleTurnError(_TURN_OVER)
            return turn.record_tool(
                "exec", outcome.transcript, arguments=shlex.join(command), failed=not outcome.passed
            )

        try:
            outcome = _run(command, turn)
        except KeyboardInterrupt:
            # Without a record, an earlier pass of the same command would look like its latest result.
            record(Outcome(None, "was interrupted", ""))
            raise
        terminal.complain(f"recorded as {record(outcome)}: the command {outcome.ending}.")
    code = Exit.ERROR if outcome.exit_code is None else outcome.exit_code
    return code if code >= 0 else 128 - code


def _run(command: list[str], turn: Turn) -> Outcome:
    try:
        return run_process(
            command,
            output_bytes=Limits().record_bytes,
            stdin_text=None,
            should_stop=lambda: InternalTurn(turn).is_stale,
            on_output=_relay(),
        )
    except OSError as error:
        # The codes that a shell gives.
        return Outcome(127 if isinstance(error, FileNotFoundError) else 126, f"could not be started: {error}", "")


def _relay() -> Callable[[bytes], None]:
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    on_terminal = sys.stdout.isatty()

    def relay(chunk: bytes) -> None:
        # A reader such as `head` may leave early. The record must still be whole.
        with suppress(OSError):
            if on_terminal:
                terminal.write(terminal.inert(decode(chunk)))
            else:
                terminal.pass_through(chunk)

    return relay


def _tool(arguments: argparse.Namespace) -> int:
    with _own_turn(arguments) as turn:
        reply = turn.call(arguments.name, _read_stdin() if arguments.json == "-" else arguments.json)
    terminal.write(terminal.inert(reply) + "\n")
    return Exit.OK if msgspec.json.decode(reply)["ok"] else Exit.ERROR


def _read_stdin() -> str:
    max_bytes = Limits().record_bytes
    data = sys.stdin.buffer.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise InputError(f"The arguments are longer than {max_bytes:,} bytes.")
    return data.decode("utf-8-sig", "replace")


@contextmanager
def _own_turn(arguments: argparse.Namespace) -> Iterator[Turn]:
    """The turn for which this process's agent was started, and never a later one."""
    turn_id = os.environ.get(TURN_VARIABLE)
    if not turn_id:
        raise GoalkitError(
            f"`goalkit {arguments.subcommand}` is for an agent that `goalkit run` started: {TURN_VARIABLE} is not set."
        )
    location = GoalLocation.of(arguments)
    with location.runtime() as runtime:
        if runtime.goal is None:
            raise StaleTurnError(f"There is no goal in {location.name}: it was cleared, or the store was deleted.")
        turn = runtime.current_turn()
        if turn is None or turn.id != turn_id or InternalTurn(turn).is_stale:
            raise StaleTurnError(_TURN_OVER)
        yield turn
