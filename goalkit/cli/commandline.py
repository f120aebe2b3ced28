"""The commands that the user gives as text: split as a shell would, and run without one.

What only a shell would understand is refused. Without one, `true && false` passes, and so does `test ! -e *.orig`.
"""

import itertools
import os
import re
import shlex
import shutil
from pathlib import Path

from goalkit.cli.exits import UsageError
from goalkit.supervise.requirements import Check

_COMMAND_CHARS = 131_072  # the longest argument that Linux passes

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_OPERATOR = re.compile(r"[|&;<>]+|\n")
_PATTERN = re.compile(r"\*|(?<![^\s=])~(?![^\s/])|(?<!\S)#")
_SUBSTITUTION = re.compile(r"\$[\w({?@*]\w*|`")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=", re.ASCII)
# A script for one of these has a `$` of its own.
_INTERPRETER = re.compile(r"(?:ba|da|z|k|fi)?sh|python[\d.]*|node|perl|ruby|php|awk")


def split_command(flag: str, text: str) -> list[str]:
    """The words of `text`. The first must name a program that exists. `env` sets any variables before it."""
    check = _split(flag, text, Path())
    return [*["env"] * bool(check.variables), *map("=".join, check.variables), *check.words]


def check_from(flag: str, text: str, folder: Path | None, *, is_accepted: bool = False) -> Check:
    """A check that will run in `folder`. That is None if it has yet to be made, so no program is looked for there.

    One that goalkit 0.1 has accepted may have a `*` or `$X`, which stays text.
    """
    check, bare = _split(flag, text, folder), _QUOTED.sub("_", text)
    if is_accepted:
        return check
    if found := _PATTERN.search(bare) or _SUBSTITUTION.search(bare):
        raise _needs_a_shell(flag, found[0])
    if not any(_INTERPRETER.fullmatch(Path(word).name) for word in check.words):
        double_quoted = (re.sub(r"\\.", "_", each) for each in _QUOTED.findall(text) if each.startswith('"'))
        if found := _SUBSTITUTION.search("".join(double_quoted)):
            raise _needs_a_shell(flag, found[0])
    return check


def _split(flag: str, text: str, folder: Path | None) -> Check:
    if len(text) > _COMMAND_CHARS:
        raise UsageError(f"{flag} is longer than {_COMMAND_CHARS:,} characters. Put it in a script.")
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise UsageError(f"{flag} cannot be split into words: {str(error).lower()}.") from error
    if operator := _OPERATOR.search(_QUOTED.sub("", text.strip())):
        raise _needs_a_shell(flag, operator[0])
    assignments = [word.partition("=") for word in itertools.takewhile(_ASSIGNMENT.match, words)]
    variables, words = {name: value for name, _, value in assignments}, words[len(assignments) :]
    if not words:
        raise UsageError(f"{flag} is blank: give it a command.")
    check, places = Check(tuple(words), tuple(variables.items())), os.get_exec_path({**os.environ, **variables})
    if folder is None and not all(map(os.path.isabs, words[:1] if "/" in words[0] else places)):
        return check
    folder = folder or Path()
    path = os.pathsep.join(str(folder / each) for each in places)
    if shutil.which(folder.absolute() / words[0] if "/" in words[0] else words[0], path=path) is None:
        problem = "is not an executable file" if "/" in words[0] else "was not found on PATH"
        raise UsageError(f"{flag}: {words[0]!r} {problem}.")
    return check


def _needs_a_shell(flag: str, text: str) -> UsageError:
    advice = "For a shell, give it as \"sh -c '…'\". If you mean the text, put it in single quotes."
    return UsageError(f"{flag} runs without a shell, so {text!r} would be only text to it. {advice}")
