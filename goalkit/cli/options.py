"""The parser, and the flags and values that commands share."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn, TypeAlias

import attrs

from goalkit import Budget
from goalkit.cli import terminal
from goalkit.cli.location import DEFAULT_KEY, DEFAULT_STORE, GoalLocation
from goalkit.errors import GoalkitError
from goalkit.supervise.durations import parse_duration
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE, TURN_VARIABLE
from goalkit.supervise.hooks.held_shell import held_agent
from goalkit_ext import BACKEND

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int]


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(terminal.visible(message))


class VersionAction(argparse.Action):
    """Unlike argparse's own action, this one looks the version up only when it is asked for."""

    def __call__(self, parser: argparse.ArgumentParser, *unused: object, **also_unused: object) -> NoReturn:
        from importlib.metadata import version

        terminal.say(f"goalkit {version('goalkit-runtime')} ({BACKEND} kernels)")
        parser.exit()


def add_command(
    commands: Commands,
    name: str,
    handler: Handler,
    summary: str,
    *,
    user_only: bool = False,
    stored: bool = True,
) -> Parser:
    """Add a subcommand. A `user_only` one refuses an agent; a `stored` one takes `--store` and `--key`."""
    # An abbreviation that works today would break when a flag is added.
    parser = commands.add_parser(name, help=summary, description=as_sentence(summary), allow_abbrev=False)
    parser.set_defaults(handler=handler, user_only=user_only)
    if stored:
        add_location_flags(parser)
    return parser


def as_sentence(summary: str) -> str:
    return f"{summary[0].upper()}{summary[1:]}."


def refuse_an_agent(arguments: argparse.Namespace) -> None:
    """Refuse one of the user's commands to an agent that works on a goal, under `goalkit run` or under hooks."""
    refusal = f"`goalkit {arguments.subcommand}` is the user's command"
    if os.environ.get(TURN_VARIABLE):
        raise GoalkitError(
            f"{refusal}, and this is an agent's turn ({TURN_VARIABLE} is set). "
            "An agent proposes an end with `goalkit tool update_goal`."
        )
    location = GoalLocation.of(arguments)
    if agent := held_agent(os.environ, location.key, [Path(), location.file or Path()]):
        raise GoalkitError(
            f"{refusal}, and this is the shell of {agent.title}, which has a goal ({agent.shell_variable} is set). "
            "The user steers it from another terminal, or by typing `goalkit: help` to the agent."
        )


def add_location_flags(parser: Parser) -> None:
    # With no default, a subcommand's flag does not blank the same flag given before the subcommand.
    group = parser.add_argument_group("where the goal is kept")
    store_help = f"a SQLite file or a postgresql:// URL (default: ${STORE_VARIABLE}, or {DEFAULT_STORE})"
    group.add_argument("--store", type=not_blank, default=argparse.SUPPRESS, help=store_help)
    key_help = f"the goal's name in the store (default: ${KEY_VARIABLE}, or {DEFAULT_KEY!r})"
    group.add_argument("--key", type=not_blank, default=argparse.SUPPRESS, help=key_help)


def add_author_flag(parser: Parser) -> None:
    parser.add_argument("--by", type=not_blank, metavar="NAME", help="who this is, for the log (default: $USER)")


def author(arguments: argparse.Namespace) -> str | None:
    return arguments.by or os.environ.get("USER", "").strip() or None


def add_budget_flags(parser: Parser) -> None:
    add = parser.add_argument_group("the budget").add_argument
    add("--max-turns", type=count, metavar="N", help=f"stop after this many turns (a new goal gets {Budget().turns})")
    tokens_help = f"after this many tokens, give the agent a last turn, and stop (a new goal gets {Budget().tokens})"
    add("--max-tokens", type=_token_count, metavar="N", help=tokens_help)
    time_help = "after this much time, such as 90s, 30m or 2h, give the agent a last turn, and stop"
    add("--max-time", type=duration_seconds, metavar="TIME", help=time_help)


def budget_from(arguments: argparse.Namespace, base: Budget) -> Budget | None:
    """`base` with the budget flags applied, or None if there were none."""
    flags = {"turns": arguments.max_turns, "tokens": arguments.max_tokens, "seconds": arguments.max_time}
    given = {name: amount for name, amount in flags.items() if amount is not None}
    return attrs.evolve(base, **given) if given else None


def count(text: str, most: int = 10**9) -> int:
    if not text.isdecimal() or not 0 < int(text) <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)


def _token_count(text: str) -> int:
    return count(text, 10**12)


def duration_seconds(text: str) -> float:
    try:
        return parse_duration(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank")
    return text
