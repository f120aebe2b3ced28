"""The flags that say when a goal is met. `run` and the hooks share them."""

import argparse
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from attrs import evolve

from goalkit import Limits
from goalkit.cli.commandline import check_from, split_command
from goalkit.cli.exits import UsageError
from goalkit.cli.options import Parser, count, duration_seconds, not_blank
from goalkit.coding_agents.table import NAMES
from goalkit.core.verification import objective_room
from goalkit.errors import InputError
from goalkit.supervise.goal_file import CriterionTable, GoalFile, read_goal_file
from goalkit.supervise.requirements import AGENT_JUDGE, Judge, RequiredCriterion, Requirements
from goalkit.supervise.rules.finish import LEAST_PASSES, GuardMode

_MODEL_JUDGE_SECONDS = 300
_AGENT_JUDGE_SECONDS = 900


def add_requirement_flags(parser: Parser, *, several_files: bool = False) -> None:
    add = parser.add_argument_group("when the goal is met").add_argument
    check_help = "fails now, and passes when the objective is met; can be repeated"
    add("--check", action="append", default=[], metavar="COMMAND", help=check_help)
    add("--trust-check", action="store_true", help="a check that passes from the start is enough, as for a refactoring")
    held_out_help = "runs only when all else passes, and the agent is told only that it failed; can be repeated"
    add("--held-out", action="append", default=[], metavar="COMMAND", help=held_out_help)
    passes_help = "how many times in a row each check must pass (default: %(default)s)"
    add("--passes", type=_passes, default=LEAST_PASSES, metavar="N", help=passes_help)
    junit_help = "the JUnit report that a check writes, for a runner that goalkit does not know; can be repeated"
    add("--junit", type=not_blank, action="append", default=[], metavar="PATH", help=junit_help)
    file_help = "a TOML file with the objective, the budget and criteria"
    if several_files:
        file_help += "; repeat it for several goals"
        add("--file", type=not_blank, action="append", default=[], dest="files", metavar="FILE", help=file_help)
    else:
        add("--file", type=not_blank, metavar="FILE", help=file_help)
    guard_help = "any change to these files needs your approval; can be repeated"
    add("--guard", type=not_blank, action="append", default=[], metavar="GLOB", help=guard_help)
    mode_help = "what changed tests do to a finish (default: review, in which the original tests decide, or else you)"
    add("--guard-mode", choices=[mode.value for mode in GuardMode], help=mode_help)
    idle_help = "pause after this many turns in a row in which nothing moves (default: %(default)s)"
    add("--idle-turns", type=count, default=Limits().idle_turns, metavar="N", help=idle_help)
    turn_help = "end the agent after this long (default: %(default)s)"
    add("--turn-timeout", type=duration_seconds, default="1h", metavar="TIME", help=turn_help)
    timeout_help = "end a check after this long (default: as --turn-timeout)"
    add("--check-timeout", type=duration_seconds, metavar="TIME", help=timeout_help)

    add = parser.add_argument_group("a judge, in place of --check or after it").add_argument
    judge_help = (
        "agent, or agent:NAME, for a coding agent; or a model: claude… is asked with the anthropic SDK, "
        "any other with openai's; or write anthropic:X, openai:X"
    )
    add("--judge", metavar="JUDGE", help=judge_help)
    add("--base-url", metavar="URL", help="the model's server, such as http://localhost:8080/v1")
    wait_help = "give up an attempt to ask the judge after this long (default: 5m for a model, 15m for an agent)"
    add("--judge-timeout", type=duration_seconds, metavar="TIME", help=wait_help)
    bytes_help = f"show a model at most this much evidence (default: {Limits().verifier_bytes})"
    add("--judge-bytes", type=count, metavar="N", help=bytes_help)


def requirements_from(
    arguments: argparse.Namespace,
    *,
    folder: Path = Path(),
    agent: str | None = None,
    is_accepted: bool = False,
    is_there: bool = True,
) -> Requirements:
    """The requirements for work in `folder`. `agent` is the coding agent that does it, if goalkit knows that.

    Unless the folder `is_there` already, a check's program may be one that will be put into it.
    """
    file = _goal_file(arguments.file)
    tables = file.criteria if file else {}
    if not (arguments.check or arguments.judge is not None or tables):
        raise UsageError(
            "Something must say when the goal is met: give --check COMMAND, --judge JUDGE, or both; "
            "or a --file with criteria."
        )
    if arguments.judge is None and not any(table.judge for table in tables.values()):
        for name in ("base_url", "judge_bytes", *["judge_timeout"] * (agent is None)):
            if getattr(arguments, name) is not None:
                raise UsageError(f"--{name.replace('_', '-')} needs --judge MODEL.")

    check = partial(check_from, folder=folder if is_there else None, is_accepted=is_accepted)

    @cache
    def judge_named(name: str) -> Judge:
        kind, _, named = name.strip().partition(":")
        if kind == AGENT_JUDGE:
            if judge := _agent_judge(named or agent, arguments, folder):
                return judge
            raise UsageError(f"The judge {name!r} is not on PATH.")
        from goalkit.cli.judge import ModelJudge

        return ModelJudge.named(name, arguments.base_url, arguments.judge_timeout or _MODEL_JUDGE_SECONDS)

    def criterion(table: CriterionTable) -> RequiredCriterion:
        if table.check is not None:
            return RequiredCriterion(table.text, check=check(f"{table.key}.check", table.check))
        name = arguments.judge if table.judge is True else table.judge
        if name is None:
            raise UsageError(f'{table.key}.judge names no model. Write judge = "MODEL", or give --judge MODEL.')
        return RequiredCriterion(table.text, judge=judge_named(name) if table.judge else None)

    held_out: Sequence[str] = [*(file.held_out if file else ()), *arguments.held_out]
    return Requirements(
        checks=[check("--check", text) for text in arguments.check],
        held_out=[check("--held-out", text) for text in held_out],
        judge=None if arguments.judge is None else judge_named(arguments.judge),
        default_judge=_agent_judge(agent, arguments, folder) if agent else None,
        criteria={name: criterion(table) for name, table in tables.items()},
        file=file,
        trusts_checks=arguments.trust_check or bool(file and file.trust_check),
        passes=arguments.passes,
        junit=arguments.junit,
        guard_mode=arguments.guard_mode and GuardMode(arguments.guard_mode),
        guard_globs=[*(file.guard if file else ()), *arguments.guard],
        turn_timeout_seconds=arguments.turn_timeout,
        check_timeout_seconds=arguments.check_timeout or arguments.turn_timeout,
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
    return with_long_objectives(limits)


def with_long_objectives(limits: Limits) -> Limits:
    """On the command line, an objective may be as long as a verifier can be shown, wherever it is written."""
    return evolve(limits, objective_bytes=max(limits.objective_bytes, objective_room(limits)))


def _agent_judge(name: str | None, arguments: argparse.Namespace, folder: Path) -> Judge | None:
    """None if the agent is not installed. A preset's judge is the program that --agent names, if it names one."""
    from goalkit.supervise.agent_judge import AgentJudge

    if name not in NAMES:
        raise UsageError(f"Name the agent that judges, as {AGENT_JUDGE}:NAME, with one of {', '.join(sorted(NAMES))}.")
    own = getattr(arguments, "agent", None) if getattr(arguments, "preset", None) == name else None
    seconds = arguments.judge_timeout or _AGENT_JUDGE_SECONDS
    judge = AgentJudge(name, folder.absolute(), seconds, split_command("--agent", own) if own else None)
    return judge if judge.is_installed else None


def _goal_file(name: str | None) -> GoalFile | None:
    try:
        return None if name is None else read_goal_file(Path(name))
    except InputError as error:
        raise UsageError(str(error)) from error


def _passes(text: str) -> int:
    if (passes := count(text, 1_000)) < LEAST_PASSES:
        raise argparse.ArgumentTypeError(f"a pass counts only if it repeats, so give {LEAST_PASSES} or more")
    return passes
