"""What an agent whose tool calls goalkit can see is told about the goal's tools."""

import shlex
from importlib.util import find_spec

from goalkit.coding_agents.agent import SERVER_NAME
from goalkit.core.marker import mark
from goalkit.supervise.program import Assignment
from goalkit.supervise.prompt import describe_tools

_EVIDENCE = (
    "The results of your own tools are recorded as facts, which get_goal lists. If you end the turn with no proposal, "
    "completion is proposed for you, unless the user has a check and it fails."
)


def has_mcp_extra() -> bool:
    return find_spec("mcp") is not None and find_spec("mcp_types") is not None  # older SDKs lack the second


def prompt_with_guide(assignment: Assignment, *, has_server: bool) -> str:
    turn = assignment.turn
    shell = f"`{shlex.quote(str(assignment.launcher))} tool NAME 'JSON'`"
    if has_server:
        names = ", ".join(tool.name for tool in turn.tools)
        route = (
            f"The goal's tools ({names}) are those of the MCP server `{SERVER_NAME}`, and not your built-in tools of "
            f"the same names. If that server is missing, run {shell} in your shell."
        )
    else:
        route = (
            f"To call one of the goal's tools below, run {shell} in your shell, as a command of its own. "
            f"Do not use built-in tools of the same names.\n{describe_tools(turn.tools)}"
        )
    guide = mark(f"{_EVIDENCE}\n{route}")
    return "\n".join(filter(None, (turn.prompt, assignment.notes, guide))) + "\n"
