"""The parser, and the flags and values that commands share."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn, TypeAlias

from goalkit import Budget
from goalkit.cli import terminal
from goalkit.cli.location import DEFAULT_KEY, DEFAULT_STORE, GoalLocation
from goalkit.errors import GoalkitError
from goalkit.supervise.amounts import parse_dollars, parse_duration
from goalkit.supervise.environment import KEY_VARIABLE, STORE_VARIABLE, TURN_VARIABLE
from goalkit.supervise.rules.starting import BudgetFlags
from goalkit_ext import BACKEND

Commands: TypeAlias = "argparse._SubParsersAction[Parser]"
Handler: TypeAlias = Callable[[argparse.Namespace], int]


class Parser(argparse.ArgumentParser):
    """It refuses two values for a flag that takes one, of which argparse would keep the last in silence."""

    def __init__(self, *arguments: Any, given: dict[str, object] | None = None, **options: Any) -> None:
        super().__init__(*arguments, **options)
        # A subcommand's parser shares this, because --store and --key may also stand before the subcommand.
        self.given = {} if given is None else given
        self.register("action", None, _StoreOnce)

    def add_subparsers(self, **options: Any) -> Any:
        options["parser_class"] = partial(Parser, given=self.given)
        return super().add_subparsers(**options)

    def error(self, message: str) -> NoReturn:
        super().error(terminal.visible(message))


class _StoreOnce(argparse.Action):
    def __call__(
        self, parser: argparse.ArgumentParser, namespace: argparse.Namespace, value: object, flag: str | None = None
    ) -> None:
        if flag and isinstance(parser, Parser) and parser.given.setdefault(self.dest, value) != value:
            raise argparse.ArgumentError(self, "it takes one value, and was given two")
        setattr(namespace, self.dest, value)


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
    if sign := sign_of_an_agent(arguments):
        raise GoalkitError(f"`goalkit {arguments.subcommand}` is the user's command, and {sign}")


def sign_of_an_agent(arguments: argparse.Namespace) -> str | None:
    """What shows that the command comes from an agent that works on a goal, under `goalkit run` or under hooks."""
    if os.environ.get(TURN_VARIABLE):
        advice = "An agent proposes an end with `goalkit tool update_goal`."
        return f"this is an agent's turn ({TURN_VARIABLE} is set). {advice}"
    location = GoalLocation.of(arguments)
    if agent := location.held_agent():
        advice = "The user steers it from another terminal, or by typing `goalkit: help` to the agent."
        return f"this is the shell of {agent}, which has a goal. {advice}"
    return None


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
    cost_help = "after this many US dollars, give the agent a last turn, and stop"
    add("--max-cost", type=_dollars, metavar="USD", help=cost_help)


def budget_flags(arguments: argparse.Namespace) -> BudgetFlags:
    return BudgetFlags(
        turns=arguments.max_turns, tokens=arguments.max_tokens, seconds=arguments.max_time, usd=arguments.max_cost
    )


def count(text: str, most: int = 10**9) -> int:
    if not text.isdecimal() or not 0 < int(text) <= most:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to {most}")
    return int(text)


def _token_count(text: str) -> int:
    return count(text, 10**12)


def duration_seconds(text: str) -> float:
    return _parsed(parse_duration, text)


def _dollars(text: str) -> float:
    return _parsed(parse_dollars, text)


def _parsed(parse: Callable[[str], float], text: str) -> float:
    try:
        return parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def not_blank(text: str) -> str:
    if not text.strip():
        raise argparse.ArgumentTypeError("it is blank")
    return text
