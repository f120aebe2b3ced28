"""The simple commands of a shell script, as far as they can be told without running it."""

import re
import shlex
from contextlib import suppress

from attrs import define, field

_OPERATOR_CHARS = "();<>|&\n"
_KEYWORDS = frozenset({"!", "if", "then", "else", "do", "exec"})
_COMMENT_OR_CONTINUATION = re.compile(r"^[ \t]*#.*|\\\n", re.MULTILINE)


@define
class SimpleCommand:
    """`words` include a file that is read with `<`. `outputs` are the files that are written with `>`.

    `is_tested` is set if the script keeps the command's output in a variable, or starts it in the background.
    """

    words: list[str] = field(factory=list)
    outputs: list[str] = field(factory=list)
    is_piped: bool = False
    is_tested: bool = False


def simple_commands(script: str) -> list[SimpleCommand]:
    lexer = shlex.shlex(_COMMENT_OR_CONTINUATION.sub("", script), posix=True, punctuation_chars=_OPERATOR_CHARS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    commands = [SimpleCommand()]
    with suppress(ValueError):  # what came before an open quotation still counts
        for word in lexer:
            if word.strip(_OPERATOR_CHARS):
                commands[-1].words += [] if word in _KEYWORDS else [word]
            elif ">" in word:
                commands[-1].outputs.append(lexer.get_token() or "")
            elif word != "<":
                commands[-1].is_piped = word == "|"
                commands[-1].is_tested |= word.strip() == "&"
                is_captured = word == "(" and "".join(commands[-1].words[-1:]).endswith("=$")
                commands.append(SimpleCommand(is_tested=is_captured))
    return [command for command in commands if command.words]
