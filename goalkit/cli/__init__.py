"""The `goalkit` command.

Each module in `commands` has a `register(commands)` that adds its subcommands with `options.add_command`.
"""

import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from goalkit.cli import terminal
from goalkit.cli.exits import Exit, UsageError
from goalkit.cli.options import Parser, VersionAction, add_location_flags, refuse_an_agent
from goalkit.errors import GoalkitError
from goalkit.process.group import commands_suspended

# Each module in `commands` with its subcommands, in the order of `goalkit --help`.
_MODULES = {
    "run": ("run",),
    "demo": ("demo",),
    "show": ("status", "log"),
    "report": ("report",),
    "review": ("review", "approve", "reject"),
    "snapshots": ("diff", "restore"),
    "steer": ("pause", "resume", "edit", "clear"),
    "hook": ("hook",),
    "inside": ("exec", "tool"),
    "mcp": ("mcp",),
    "audit": ("audit",),
    "operate": ("list", "delete", "export", "import"),
    "prune": ("prune",),
    "size": ("size",),
    "eval_judge": ("eval-judge",),
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line, and return its exit code."""
    words = sys.argv[1:] if argv is None else argv
    terminal.prepare()
    with interruptible():
        try:
            arguments = _parser(words[0] if words else None).parse_args(words)
            if arguments.user_only:
                refuse_an_agent(arguments)
            return int(arguments.handler(arguments))
        except BrokenPipeError:
            return 128 + signal.SIGPIPE
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except (GoalkitError, OSError) as error:
            terminal.complain(str(error))
            return Exit.USAGE if isinstance(error, UsageError) else Exit.ERROR


def _parser(first_word: str | None = None) -> Parser:
    """If `first_word` is a subcommand, only its module is imported, since an agent runs some many times a turn."""
    parser = Parser(
        prog="goalkit",
        description="Keep an agent working on an objective until a check passes. To see it: goalkit demo",
        epilog="exit codes of run: 0 complete, 1 error, 2 usage, 3 blocked, 4 usage_limited, 5 paused",
    )
    parser.add_argument("--version", action=VersionAction, nargs=0, help="show the version and the kernels")
    add_location_flags(parser)
    commands = parser.add_subparsers(title="commands", dest="subcommand", metavar="COMMAND", required=True)
    for module in [module for module, names in _MODULES.items() if first_word in names] or _MODULES:
        import_module(f"goalkit.cli.commands.{module}").register(commands)
    return parser


@contextmanager
def interruptible() -> Iterator[None]:
    """Ctrl-C, SIGTERM and SIGHUP raise `KeyboardInterrupt`: only once, so that none can cut the clean-up short."""
    interrupted = False

    def interrupt(number: int, frame: object) -> None:
        nonlocal interrupted
        if not interrupted:
            interrupted = True
            raise KeyboardInterrupt

    handlers = dict.fromkeys((signal.SIGINT, signal.SIGTERM), interrupt)
    # A signal that is ignored, as SIGHUP is under nohup, stays so.
    for number, handler in (signal.SIGHUP, interrupt), (signal.SIGTSTP, _suspend):
        if signal.getsignal(number) != signal.SIG_IGN:
            handlers[number] = handler
    previous = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def _suspend(number: int, frame: object) -> None:
    """The commands have no terminal, so Ctrl-Z reaches this process alone."""
    with commands_suspended():
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTSTP)  # this returns when the shell continues the job
        signal.signal(number, _suspend)
