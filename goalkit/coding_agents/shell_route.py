"""Knowing when an agent's shell command runs goalkit, whose output holds the agent's own earlier words."""

import json
import re
import shlex
from contextlib import suppress

from attrs import evolve

from goalkit.core.observations import ToolCalled

# The name that such a call gets. Add it to the turn's prose tools.
READ_BACK_TOOL = "goalkit-command"

_QUOTE = r"""[\\"']{0,6}"""
_LOCATION_FLAG = r"--(?:store|key)[= ]\S{1,500}"
_READS_THE_GOAL = re.compile(
    rf"(?<![\w.-])goalkit{_QUOTE}(?:\s{{1,20}}{_LOCATION_FLAG}){{0,2}}\s{{1,20}}{_QUOTE}(?:tool|status|log|list|export|audit)\b"
)
_LONGEST_PARSED_CHARS = 40_000  # shlex is slow on long words
_OPERATOR_CHARS = "();<>|&\n"


def command_in(arguments: str | None) -> str | None:
    """The shell command among a call's arguments, without the `bash -lc` in which Codex wraps it."""
    with suppress(ValueError, RecursionError):
        match json.loads(arguments or ""):
            case {"command": str(command)} | {"cmd": str(command)}:
                return _unwrapped(command)
    return None


def without_read_back(call: ToolCalled) -> ToolCalled:
    """`call`, renamed if it reads the goal through goalkit's command line, so that its result is no fact.

    A lone `goalkit tool` counts as a call of the goal's own tools, whose results are dropped. Any other such command
    may also hold a failure that the verifier must see, so its result is kept as the agent's words.
    """
    command = command_in(call.arguments)
    if command is None or not _READS_THE_GOAL.search(command):
        return call
    return evolve(call, tool="get_goal" if _is_lone_tool_call(command) else READ_BACK_TOOL)


def _unwrapped(command: str) -> str:
    if " -lc " in command[:40] or " -c " in command[:40]:
        match _words(command):
            case [shell, "-lc" | "-c", script] if shell.endswith("sh"):
                return script
    return command


def _is_lone_tool_call(command: str) -> bool:
    words = _words(command.strip())
    has_more = any(not word.strip(_OPERATOR_CHARS) for word in words)
    return len(words) > 2 and words[0].rpartition("/")[2] == "goalkit" and words[1] == "tool" and not has_more


def _words(command: str) -> list[str]:
    """The command's words and operators; or none, if it is malformed or very long."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=_OPERATOR_CHARS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t", True, ""
    try:
        return [*lexer] if len(command) <= _LONGEST_PARSED_CHARS else []
    except ValueError:
        return []
