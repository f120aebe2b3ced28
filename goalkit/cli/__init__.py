"""The `goalkit` command.

Each module in `_GROUPS` has a `register(commands)` that adds its subcommands with `options.add_command`.
"""

import signal
from collections.abc import Sequence

from goalkit.cli import audit, demo, inside, operate, run, show, size, steer, terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.options import Parser, VersionAction, add_place_flags, refuse_inside_a_turn
from goalkit.cli.signals import interruptible
from goalkit.errors import GoalkitError

_GROUPS = (run, show, audit, steer, operate, inside, size, demo)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit code."""
    terminal.prepare()
    with interruptible():
        try:
            arguments = _parser().parse_args(argv)
            if arguments.user_only:
                refuse_inside_a_turn(arguments.subcommand)
            return int(arguments.handler(arguments))
        except BrokenPipeError:
            return 128 + signal.SIGPIPE
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except (GoalkitError, OSError) as error:
            terminal.complain(str(error))
            return Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR


def _parser() -> Parser:
    parser = Parser(
        prog="goalkit",
        description="Keep an agent working on an objective until a check passes. To see it: goalkit demo",
        epilog="exit codes: 0 complete, 1 error, 2 usage, 3 blocked, 4 usage_limited, 5 paused",
    )
    parser.add_argument("--version", action=VersionAction, nargs=0, help="show the version and the kernels")
    add_place_flags(parser)
    commands = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND", required=True)
    for group in _GROUPS:
        group.register(commands)
    return parser
