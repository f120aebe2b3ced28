"""The commands that the user gives as text: split as a shell would, and run without one."""

import re
import shlex
import shutil

from goalkit.cli.exits import UsageError

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"[|&;<>]+|\n")


def split_command(flag: str, text: str) -> list[str]:
    """The words of `text`, of which the first is a program that is there."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{flag} cannot be split into words: {str(error).lower()}.") from error
    if not words:
        raise UsageError(f"{flag} is blank: give it a command.")
    if shutil.which(words[0]) is None:
        problem = "is not an executable file" if "/" in words[0] else "was not found on PATH"
        raise UsageError(f"{flag}: {words[0]!r} {problem}.")
    return words


def shell_warning(flag: str, text: str) -> str | None:
    """What to tell the user if `text` holds an operator that only a shell would understand."""
    operator = _OPERATOR.search(_QUOTED.sub("", text.strip()))
    if operator is None:
        return None
    return (
        f"{flag} runs without a shell, so {operator[0]!r} is only text to it. "
        f"For a shell, write {flag} \"sh -c '…'\"; if you mean the text, quote it."
    )
