"""Rust keeps its unit tests in the files that they test."""

import re
from typing import NamedTuple

# A comment or a string that is never closed runs to the end, so that each character is read once.
_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|r(\#{0,8})".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*+"?|'(?:\\.|[^'\\])'|\w+|\S""", re.DOTALL
)
_TEST_ATTRIBUTE = re.compile(r"#\[(?:\w+::)?(?:test|rstest|test_case)[\](]")
_TEST_ONLY = "#[cfg(test)]"


class _Block(NamedTuple):
    is_for_tests: bool
    conditions: int  # a test under one more `cfg` may no longer be compiled


def inline_tests(text: str) -> list[str]:
    """Each test function, each module that holds tests, and each function and constant in such a module.

    Comments, spacing and commas are left out, so that formatting a file changes nothing.
    """
    if "test" not in text:
        return []
    tokens = (found[0] for found in _TOKEN.finditer(text) if not found[0].startswith(("//", "/*", ",")))
    tests: list[str] = []
    item: list[str] = []
    blocks = [_Block(is_for_tests=False, conditions=0)]
    depth = 0  # of braces, inside a function that is taken whole
    for token in tokens:
        item.append(token)
        if depth:
            depth += (token == "{") - (token == "}")
            if not depth:
                tests.append(f"{blocks[-1].conditions} {''.join(item)}")
                item = []
        elif token in ("{", "}", ";"):
            heading, block = "".join(item), blocks[-1]
            if token == "{" and (_TEST_ATTRIBUTE.search(heading) or (block.is_for_tests and "fn" in item)):
                depth = 1
                continue
            is_module = "mod" in item and (_TEST_ONLY in heading or "tests" in item)
            if is_module or "#![cfg(" in heading or (block.is_for_tests and "const" in item):
                tests.append(heading)
            if token == "{":
                blocks.append(_Block(block.is_for_tests or is_module, block.conditions + heading.count("#[cfg")))
            elif token == "}" and len(blocks) > 1:
                blocks.pop()
            item = []
    return tests
