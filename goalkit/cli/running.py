"""What `run` does once its flags are parsed: it connects the goals to a display, and says how they ended."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from attrs import evolve

from goalkit import ConflictError, GoalkitError, Runtime, Status, Store
from goalkit.cli import terminal
from goalkit.cli.commandline import check_from, split_command
from goalkit.cli.commands.report import add_to_step_summary
from goalkit.cli.exits import Exit, UsageError, exit_for
from goalkit.cli.goal_list import AskedGoal, asked_goals
from goalkit.cli.location import DEFAULT_KEY, GoalLocation
from goalkit.cli.program_flags import program_from
from goalkit.cli.progress import JsonDisplay, LineDisplay, display_for
from goalkit.cli.requirement_flags import limits_from
from goalkit.overnight import placement as placing
from goalkit.overnight.announcing import announce
from goalkit.overnight.plan import Halt, fault_in_order
from goalkit.overnight.running import GoalListRun, ListedGoal, RunOptions
from goalkit.stores.targets import MEMORY
from goalkit.supervise import status
from goalkit.supervise.display import Display
from goalkit.supervise.driving import drive
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.program import Program
from goalkit.supervise.status import next_step
from goalkit.supervise.steering import NoGoalError, UnfinishedGoalError
from goalkit.supervise.supervisor import Supervisor
from goalkit.workspace.describing import first_lines


def run_goals(arguments: argparse.Namespace) -> int:
    location = GoalLocation.of(arguments, here=arguments.objective is not None or bool(arguments.files))
    program, goals = _program(arguments), asked_goals(arguments, location)
    arguments.on_stop = arguments.on_stop is not None and split_command("--on-stop", arguments.on_stop)
    arguments.setup = None if arguments.setup is None else check_from("--setup", arguments.setup, None)
    if order := {each.location.key: each.after for each in goals if each.after or len(goals) > 1}:
        with location.open(read_only=True) as store:
            earlier = [key for keys in order.values() for key in keys if Runtime(store, key).goal]
        if fault := fault_in_order(order, earlier):
            raise UsageError(fault)
    if location.store == MEMORY:
        terminal.complain("warning: nothing is kept, and `goalkit exec` cannot reach a store in memory.")
    first = goals[0]
    has_objective = first.order.objective_with(first.requirements) is not None
    with location.open(create=has_objective) as store:
        if not has_objective and Runtime(store, first.location.key).goal is None:
            missing = f"{', '.join(arguments.files)}: objective is missing, and there is no goal to carry on."
            raise UsageError(missing) if arguments.files else location.no_goal()
        if order or arguments.worktree:
            return _run_list(arguments, store, goals, program)
        return _run_one(arguments, store, first, program)


def _run_one(arguments: argparse.Namespace, store: Store, asked: AskedGoal, program: Program) -> int:
    location, runtime = asked.location, Runtime(store, asked.location.key, limits=limits_from(arguments))
    before, has_objective = runtime.goal, asked.order.objective_with(asked.requirements) is not None
    is_replaced = has_objective and (asked.order.replace or (before is not None and before.status is Status.COMPLETE))
    if placing.is_placed(runtime, None, is_replaced=is_replaced):
        placing.forget(runtime)
    display = (JsonDisplay if arguments.json else display_for)(runtime, location.flags)
    supervisor, is_refused = _supervisor(arguments, store, asked, display), False
    try:
        goal = drive(supervisor, program, location.target, asked.order, fresh_sessions=arguments.fresh_session)
    except UnfinishedGoalError as error:
        is_refused = True
        raise GoalkitError(f"{error} Add --replace to drop it. {next_step(runtime, location.flags)}") from error
    except (NoGoalError, ConflictError):
        is_refused = True
        raise
    finally:
        if not is_refused:
            add_to_step_summary(store, [location])
            _announce(arguments, store, location)
    _say(arguments, next_step(runtime, location.flags))
    return exit_for(goal)


def _run_list(arguments: argparse.Namespace, store: Store, goals: Sequence[AskedGoal], program: Program) -> int:
    locations, board = {each.location.key: each.location for each in goals}, None
    if sys.stdout.isatty() and not arguments.json and len(goals) > 1:
        from goalkit.cli.board import Board  # only a run on a terminal pays for rich

        board = Board()

    def listed(asked: AskedGoal) -> ListedGoal:
        runtime, flags = Runtime(store, asked.location.key, limits=limits_from(arguments)), asked.location.flags
        if arguments.json or len(goals) == 1:
            display = (JsonDisplay if arguments.json else display_for)(runtime, flags)
        else:
            display = board.row_for(runtime, flags) if board else LineDisplay(runtime, flags, f"[{runtime.key}] ")
        return ListedGoal(
            supervisor=_supervisor(arguments, store, asked, display),
            program=program if isinstance(program, PlainProgram) else _program(arguments),  # others have state
            order=asked.order,
            placement=asked.placement,
        )

    options = RunOptions(
        store_target=goals[0].location.target,
        jobs=arguments.jobs,
        setup=arguments.setup,
        max_usd=arguments.max_cost if len(goals) > 1 else None,
        limit_wait_seconds=arguments.limit_wait,
        fresh_sessions=arguments.fresh_session,
        on_stop=lambda key: _announce(arguments, store, locations[key]),
    )
    run = GoalListRun(store, [*map(listed, goals)], options)
    with run.queued(), ExitStack() as stack:
        if names := ", ".join(first_lines(run.work_left_behind(), 300)):
            terminal.complain(f"warning: new worktrees lack the uncommitted work of this checkout, in {names}.")
        stack.callback(add_to_step_summary, store, [*locations.values()])
        if board:
            stack.enter_context(board.showing())
        run.run()
    ends = {key: Runtime(store, key).goal for key in locations}
    outcomes = {key: status.outcome(goal) if goal else "cleared" for key, goal in ends.items()}
    left, middle = max(map(len, outcomes)), max(map(len, outcomes.values()))
    rows = [f"{key:<{left}}  {outcome:<{middle}}  {_branch(store, key)}".rstrip() for key, outcome in outcomes.items()]
    report = status.command("report", goals[0].location.with_key(DEFAULT_KEY).flags)
    _say(arguments, "\n".join(["", *rows, f"{report} shows what needs you, and what proved each goal."]))
    for key, error in run.errors.items():
        terminal.complain(f"{key}: {error}")
    codes = [*filter(None, (exit_for(goal) if goal else Exit.PAUSED for goal in ends.values()))]
    if codes and run.halt in (Halt.CAP_SPENT, Halt.COST_UNKNOWN):
        codes.append(Exit.USAGE_LIMITED)
    return Exit.ERROR if run.errors else min(codes, default=Exit.OK)


def _branch(store: Store, key: str) -> str:
    placement = placing.Placement.read(store, key)
    return placement.branch if placement else ""


def _supervisor(arguments: argparse.Namespace, store: Store, asked: AskedGoal, display: Display) -> Supervisor:
    return Supervisor(
        store,
        asked.location.key,
        asked.requirements,
        folder=asked.folder,
        display=display,
        limits=limits_from(arguments),
        store_file=asked.location.file,
        limit_wait_seconds=arguments.limit_wait,
    )


def _announce(arguments: argparse.Namespace, store: Store, location: GoalLocation) -> None:
    if arguments.on_stop and (trouble := announce(arguments.on_stop, Runtime(store, location.key), location.flags)):
        terminal.complain(f"warning: --on-stop {trouble}")


def _say(arguments: argparse.Namespace, text: str) -> None:
    if text and not arguments.json:
        with suppress(OSError):  # the exit code is the goal's, whether or not anyone is reading
            terminal.say(text)


def _program(arguments: argparse.Namespace) -> Program:
    program = program_from(arguments)
    if arguments.limit_pattern is None:
        return program
    if not isinstance(program, PlainProgram):
        raise UsageError("--limit-pattern is for a plain --agent. Other agents report their limits themselves.")
    return evolve(program, limit_pattern=arguments.limit_pattern)
