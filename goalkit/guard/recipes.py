"""The rules of a Makefile or a justfile, as far as they can be told without running it."""

import re
from collections.abc import Sequence

from attrs import define, field

_VARIABLE = re.compile(r"(?:export )?(\w+)[ \t]*[:?]*=(.*)")
_REFERENCE = re.compile(r"\$[({](\w+)[)}]|\{\{ ?(\w+) ?\}\}")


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
