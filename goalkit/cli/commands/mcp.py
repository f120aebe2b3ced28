"""`mcp`: the goal's tools for an agent that speaks the Model Context Protocol."""

import argparse
import os

from goalkit.cli.exits import Exit
from goalkit.cli.location import GoalLocation
from goalkit.cli.options import Commands, add_command
from goalkit.supervise.environment import TURN_VARIABLE


def register(commands: Commands) -> None:
    summary = "(for agents) serve the goal's tools over MCP, on standard input and output"
    parser = add_command(commands, "mcp", _serve, summary)
    any_turn_help = f"act on whichever turn is open, even if {TURN_VARIABLE} names one"
    parser.add_argument("--any-turn", action="store_true", help=any_turn_help)


def _serve(arguments: argparse.Namespace) -> int:
    from goalkit.integrations.mcp import goal_server, serve_stdio

    turn_id = None if arguments.any_turn else os.environ.get(TURN_VARIABLE) or None
    with GoalLocation.of(arguments).runtime() as runtime:
        serve_stdio(goal_server(runtime, turn_id=turn_id))
    return Exit.OK
