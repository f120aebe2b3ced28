"""The commands in a shell script, a Makefile, a justfile or a package.json, as far as they can be told by reading."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from attrs import define, field

_OPERATOR_CHARS = "();<>|&\n"
_KEYWORDS = frozenset({"!", "if", "then", "else", "do", "exec"})
_COMMENT_OR_CONTINUATION = re.compile(r"^[ \t]*#.*|\\\n", re.MULTILINE)
_VARIABLE = re.compile(r"(?:export )?(\w+)[ \t]*[:?]*=(.*)")
_REFERENCE = re.compile(r"\$[({](\w+)[)}]|\{\{ ?(\w+) ?\}\}")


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


@define
class _Rule:
    prerequisites: list[str] = field(factory=list)
    lines: list[str] = field(factory=list)


class Recipes:
    def __init__(self, text: str) -> None:
        self._rules: dict[str, _Rule] = {}
        self._variables = {"MAKE": "make"}
        current: list[_Rule] = []
        for line in text.replace("\\\n", " ").splitlines():
            if line.startswith((" ", "\t")):
                for rule in current:
                    rule.lines.append(line.lstrip(" \t@+-"))
            elif variable := _VARIABLE.match(line):
                self._variables[variable[1]] = variable[2].strip(" \t\"'")
            elif ":" in (heading := line.partition("#")[0]):
                names, _, rest = self._expanded(heading).partition(":")
                prerequisites, _, recipe = rest.lstrip(":").partition(";")
                current = [self._rules.setdefault(name, _Rule()) for name in names.lstrip("@").split()]
                for rule in current:
                    rule.prerequisites += prerequisites.split()
                    rule.lines.append(recipe)

    def targets_run(self, arguments: Sequence[str]) -> list[str]:
        """The targets among `arguments`, or else the first; all that they need; and every pattern rule."""
        first = [name for name in self._rules if name[0] != "."][:1]
        targets = [word for word in arguments if word in self._rules] or first
        targets += [name for name in self._rules if "%" in name]
        seen = {*targets}
        for target in targets:
            rule = self._rules[target]
            inner = (self._expanded(line).split() for line in rule.lines)
            needed = [*rule.prerequisites, *(word for words in inner if {"make", "just"} & {*words} for word in words)]
            targets += (new := [name for name in dict.fromkeys(needed) if name in self._rules and name not in seen])
            seen.update(new)
        return targets

    def lines_of(self, target: str) -> list[str]:
        return [self._expanded(line) for line in self._rules[target].lines]

    def is_skipped_if_it_exists(self, target: str) -> bool:
        """Whether the target builds no file of its name, and yet make would take one for its result."""
        is_phony = target in self._rules.get(".PHONY", _Rule()).prerequisites
        recipe = "\n".join(self.lines_of(target)).strip()
        return bool(recipe) and not is_phony and not re.search(rf"\$@|(?:-o|>|touch) ?{re.escape(target)}\b", recipe)

    def _expanded(self, text: str) -> str:
        return _REFERENCE.sub(lambda found: self._variables.get(found[1] or found[2], found[0]), text)


def package_scripts(package: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The scripts of a package.json that `test`, or any of `names`, leads to."""
    scripts, reached = package.get("scripts", {}), {}
    pending = ["test", *names]
    for name in pending:
        for each in (f"pre{name}", name, f"post{name}"):
            if each in scripts and each not in reached:
                reached[each] = scripts[each]
                pending += re.findall(r"[\w:.-]+", str(scripts[each]))
    return reached
