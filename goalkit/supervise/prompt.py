"""What a command-line agent is told, and how to take that back out of what it prints."""

import io
import itertools
import re
import shlex
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from goalkit.coding_agents.agent import SERVER_NAME
from goalkit.core.marker import CLOSING, OPENING, unmarked
from goalkit.tools.spec import ToolSpec

PLACEHOLDER = "{prompt}"

# Only a whole argument, or a flag's value: inside the script of `sh -c`, the prompt would be code.
_SLOT = re.compile(rf"(--?[\w-]+=)?{re.escape(PLACEHOLDER)}")
# A script may have a variable of that name, as in `${prompt}` or a Python f-string.
_SCRIPTS_OWN = re.compile(r"""[$#]\{prompt\}|\bf['"].*""")
_ECHO_START = re.compile(rf"{OPENING}\r?\n")
# What `goalkit exec` prints. It is bounded, or a long line of such openings would be read again from each of them.
_EXEC_NOTICE = re.compile(r"goalkit: recorded as e\d{1,20}: the command [^\n]{1,300}\n")

_PLAIN_GUIDE = """\
Here you reach the goal's tools from your shell. What you print counts only as your words.
- `{goalkit} exec -- COMMAND` runs a command and records its output as a fact that you can cite.
- `{goalkit} tool NAME 'JSON'` calls one of the tools below; `-` in place of JSON reads standard input."""
_RECORDED = "The results of your own tools are recorded as facts, which get_goal lists."
_PROPOSED = (
    "If you end the turn with no proposal, completion is proposed for you, unless the user has a check and it fails."
)


def plain_guide(launcher: Path, tools: Sequence[ToolSpec]) -> str:
    """The guides give goalkit's whole path, since a login shell resets PATH."""
    return f"{_PLAIN_GUIDE.format(goalkit=shlex.quote(str(launcher)))}\n{_PROPOSED}\n{describe_tools(tools)}"


def coding_agent_guide(launcher: Path, tools: Sequence[ToolSpec], *, has_server: bool) -> str:
    """The guide for an agent whose tool calls goalkit can see."""
    shell = f"`{shlex.quote(str(launcher))} tool NAME 'JSON'`"
    if has_server:
        route = (
            f"The goal's tools ({', '.join(tool.name for tool in tools)}) are those of the MCP server `{SERVER_NAME}`, "
            f"and not your built-in tools of the same names. If that server is missing, run {shell} in your shell."
        )
    else:
        route = (
            f"To call one of the goal's tools below, run {shell} in your shell, as a command of its own. "
            f"Do not use built-in tools of the same names.\n{describe_tools(tools)}"
        )
    return f"{_RECORDED} {_PROPOSED}\n{route}"


def has_mcp_extra() -> bool:
    return find_spec("mcp") is not None and find_spec("mcp_types") is not None  # older SDKs lack the second


def describe_tools(tools: Sequence[ToolSpec]) -> str:
    lines = []
    for tool in tools:
        lines += ["", f"{tool.name}: {tool.description}"]
        lines += [_describe_argument(*item) for item in tool.parameters["properties"].items()]
    return "\n".join(lines)


def _describe_argument(name: str, schema: Mapping[str, Any]) -> str:
    values = " | ".join(f'"{choice}"' for choice in schema.get("enum", ())) or schema["type"]
    return f"  {name} ({values}): {schema['description']}"


def deliver(command: Sequence[str], prompt: str) -> tuple[list[str], str]:
    """The arguments and the standard input that give `prompt` to `command`."""
    if not any(map(_SLOT.fullmatch, command)):
        return list(command), prompt
    text = prompt.replace("\0", "\ufffd")  # no argument can hold a NUL
    return [word.replace(PLACEHOLDER, text) if _SLOT.fullmatch(word) else word for word in command], ""


def misplaces_prompt(command: Sequence[str]) -> bool:
    """Whether the agent would be given the placeholder itself, and no prompt."""
    return not any(map(_SLOT.fullmatch, command)) and any(PLACEHOLDER in _SCRIPTS_OWN.sub("", word) for word in command)


def without_echo(output: str, prompt: str) -> str:
    """The agent's own words. With the echo left in, they would be taken for goalkit's, and not recorded."""
    ours = {line.strip() for line in prompt.splitlines()}
    before, *echoes = _ECHO_START.split(output)
    rests = ("".join(itertools.dropwhile(lambda line: line.strip() in ours, io.StringIO(e))) for e in echoes)
    words = before + "".join(rest.removeprefix(CLOSING) for rest in rests)
    # An echo's lines may have been changed, as by `echo $PROMPT`. The ref in a notice would make each turn look new.
    return _EXEC_NOTICE.sub("", unmarked(words))
