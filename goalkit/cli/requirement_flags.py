"""The flags that say when a goal is met. `run` and the hooks share them."""

import argparse
from functools import cache
from pathlib import Path

from attrs import evolve

from goalkit import Limits
from goalkit.cli import terminal, wording
from goalkit.cli.commandline import expansion_warning, shell_warning, split_command
from goalkit.cli.exits import UsageError
from goalkit.cli.options import Parser, count, duration_seconds, not_blank
from goalkit.core.verification import objective_room
from goalkit.errors import InputError
from goalkit.guard.options import GuardMode, GuardOptions
from goalkit.supervise.goal_file import CriterionTable, GoalFile, read_goal_file
from goalkit.supervise.requirements import Criterion, Judge, Requirements

_JUDGE_SECONDS = 300


def add_requirement_flags(parser: Parser) -> None:
    add = parser.add_argument_group("when the goal is met").add_argument
    add("--check", metavar="COMMAND", help="exits 0 only when the objective is met")
    add("--file", type=not_blank, metavar="FILE", help="a TOML file with the objective, the budget and criteria")
    guard_help = "guard these files too, beside the tests, their settings and what the check names; can be repeated"
    add("--guard", type=not_blank, action="append", default=[], metavar="GLOB", help=guard_help)
    mode_help = (
        "what a changed guarded file does to a finish (default: review; warn for a plain --agent with no --file)"
    )
    add("--guard-mode", choices=[mode.value for mode in GuardMode], help=mode_help)
    idle_help = "pause after this many turns in a row in which nothing moves (default: %(default)s)"
    add("--idle-turns", type=count, default=Limits().idle_turns, metavar="N", help=idle_help)
    timeout_help = "end the agent, or the check, after this long (default: %(default)s)"
    add("--turn-timeout", type=duration_seconds, default="1h", metavar="TIME", help=timeout_help)

    add = parser.add_argument_group("a model as the verifier, in place of --check or after it").add_argument
    judge_help = "claude… is asked with the anthropic SDK, any other with openai's; or write anthropic:X, openai:X"
    add("--judge", metavar="MODEL", help=judge_help)
    add("--base-url", metavar="URL", help="the judge's server, such as http://localhost:8080/v1")
    wait_help = f"give up an attempt to ask the judge after this long (default: {wording.duration(_JUDGE_SECONDS)})"
    add("--judge-timeout", type=duration_seconds, metavar="TIME", help=wait_help)
    bytes_help = f"show the judge at most this much evidence (default: {Limits().verifier_bytes})"
    add("--judge-bytes", type=count, metavar="N", help=bytes_help)


def requirements_from(arguments: argparse.Namespace, *, is_plain_agent: bool = False) -> Requirements:
    file = _goal_file(arguments.file)
    tables = file.criteria if file else {}
    if arguments.check is None and arguments.judge is None and not tables:
        raise UsageError(
            "Something must say when the goal is met: give --check COMMAND, --judge MODEL, or both; "
            "or a --file with criteria."
        )
    if arguments.judge is None and not any(table.judge for table in tables.values()):
        for name in ("base_url", "judge_timeout", "judge_bytes"):
            if getattr(arguments, name) is not None:
                raise UsageError(f"--{name.replace('_', '-')} needs --judge MODEL.")

    @cache
    def judge_named(model: str) -> Judge:
        from goalkit.cli.judge import Judge

        return Judge.named(model, arguments.base_url, arguments.judge_timeout or _JUDGE_SECONDS)

    def criterion(table: CriterionTable) -> Criterion:
        if table.check is not None:
            return Criterion(table.text, check=_check(f"{table.key}.check", table.check))
        model = arguments.judge if table.judge is True else table.judge
        if model is None:
            raise UsageError(f'{table.key}.judge names no model. Write judge = "MODEL", or give --judge MODEL.')
        return Criterion(table.text, judge=judge_named(model) if table.judge else None)

    return Requirements(
        check=() if arguments.check is None else _check("--check", arguments.check),
        judge=None if arguments.judge is None else judge_named(arguments.judge),
        criteria={name: criterion(table) for name, table in tables.items()},
        file=file,
        guard=GuardOptions(
            mode=arguments.guard_mode and GuardMode(arguments.guard_mode),
            # Scripts rely on the exit codes of a plain agent, to which a review would add a pause.
            default_mode=GuardMode.WARN if is_plain_agent and not file else GuardMode.REVIEW,
            globs=[*(file.guard if file else ()), *arguments.guard],
        ),
        timeout_seconds=arguments.turn_timeout,
    )


def limits_from(arguments: argparse.Namespace) -> Limits:
    usual = Limits()
    try:
        limits = Limits(
            idle_turns=arguments.idle_turns,
            unchanged_turns=max(usual.unchanged_turns, arguments.idle_turns),
            verifier_bytes=arguments.judge_bytes or usual.verifier_bytes,
        )
    except InputError as error:
        raise UsageError(f"--judge-bytes: {error}") from error
    if arguments.file is None:
        return limits
    return evolve(limits, objective_bytes=max(limits.objective_bytes, objective_room(limits)))


def _goal_file(name: str | None) -> GoalFile | None:
    try:
        return None if name is None else read_goal_file(Path(name))
    except InputError as error:
        raise UsageError(str(error)) from error


def _check(source: str, text: str) -> list[str]:
    words = split_command(source, text)
    # `true && false` passes without a shell, so for a check a warning would not do.
    if warning := shell_warning(source, text):
        raise UsageError(warning)
    if warning := expansion_warning(source, text):
        terminal.complain(f"warning: {warning}")
    return words
