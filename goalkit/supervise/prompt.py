"""What a command-line agent is told, and how to take that back out of what it prints."""

import io
import itertools
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from goalkit.core.marker import CLOSING, OPENING, mark, unmarked
from goalkit.runtime.sync import Turn
from goalkit.tools.spec import ToolSpec

PLACEHOLDER = "{prompt}"

# Only a whole argument, or a flag's value: inside the script of `sh -c`, the prompt would be code.
_SLOT = re.compile(rf"(--?[\w-]+=)?{re.escape(PLACEHOLDER)}")
_ECHO_START = re.compile(rf"{OPENING}\r?\n")
# What `goalkit exec` prints. It is bounded, or a long line of such openings would be read again from each of them.
_EXEC_NOTICE = re.compile(r"goalkit: recorded as e\d{1,20}: the command [^\n]{1,300}\n")

_GUIDE = """\
Here you reach the goal's tools from your shell. What you print counts only as your words.
- `{goalkit} exec -- COMMAND` runs a command and records its output as a fact that you can cite.
- `{goalkit} tool NAME 'JSON'` calls one of the tools below; `-` in place of JSON reads standard input.
If you end the turn with no proposal, completion is proposed for you, unless the user has a check and it fails."""


def prompt_for(turn: Turn, launcher: Path, notes: str = "") -> str:
    """The turn's prompt, the notes and the guide. It gives goalkit's whole path, since a login shell resets PATH."""
    guide = mark(f"{_GUIDE.format(goalkit=shlex.quote(str(launcher)))}\n{describe_tools(turn.tools)}")
    return "".join(f"{part}\n" for part in (turn.prompt, notes, guide) if part)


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


def placeholder_warning(command: Sequence[str]) -> str | None:
    if any(PLACEHOLDER in word and not _SLOT.fullmatch(word) for word in command):
        return f"{PLACEHOLDER} is replaced only as a whole argument, or in --flag={PLACEHOLDER}."
    return None


def without_echo(output: str, prompt: str) -> str:
    """The agent's own words. With the echo left in, they would be taken for goalkit's, and not recorded."""
    ours = {line.strip() for line in prompt.splitlines()}
    before, *echoes = _ECHO_START.split(output)
    rests = ("".join(itertools.dropwhile(lambda line: line.strip() in ours, io.StringIO(e))) for e in echoes)
    words = before + "".join(rest.removeprefix(CLOSING) for rest in rests)
    # An echo's lines may have been changed, as by `echo $PROMPT`. The ref in a notice would make each turn look new.
    return _EXEC_NOTICE.sub("", unmarked(words))
