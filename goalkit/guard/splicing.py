"""Putting the tests' own parts back into a file that holds other things too, and leaving the rest as it is.

A new dependency in package.json stays, and a changed test script does not. So too for doctests and Rust's tests.
"""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import reduce
from typing import Any, TypeAlias

from goalkit.guard.scripts import package_scripts

# Given the old text, the new one, and the tools that the checks run.
_Splice: TypeAlias = Callable[[str, str, Collection[str]], str]
_Spans: TypeAlias = dict[str, tuple[int, int]]

_PYTHON_RUNNERS = ("pytest", "tox", "testenv", "coverage", "nox", "poe", "taskipy", "hatch.envs", "pdm.scripts")
_CARGO_KEYS = ("test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "profile.test", "lints")
_WORKSPACE_KEYS = ("workspace.default-members", "workspace.exclude", "workspace.lints")
_PACKAGE_KEYS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "vitest", "config", "eslintConfig")
_TABLE = re.compile(r"""^(?=[ \t]*\[\[?[\w."' :-]+\]\]?[ \t]*(?:#.*)?\r?$)""", re.MULTILINE)
_BUILD_SCRIPT = re.compile(
    r"(?:GNUm|M|m)akefile|CMakeLists\.txt|meson\.build|BUILD(?:\.bazel)?|Rakefile|pom\.xml|gradle\.properties|mix\.exs"
    r"|build\.(?:sbt|zig)|Package\.swift|vite\.config\.\w+|deno\.json|\.npmrc|.*\.(?:gradle(?:\.kts)?|[cf]sproj|cabal)"
)
_ABOUT_TESTS = re.compile(r"(?<![a-z])test|Test|TEST|\bspec\b|\bcheck\b|surefire|script.shell|node.options|if.present")
_DEPENDENCY = re.compile(r"[tT]est(?:Implementation|Compile|Runtime|Api)|<PackageReference|<scope>|\{:")
# A comment or a string that is never closed runs to the end, so that each character is read once.
_RUST_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|r(\#{0,8})".*?(?:"\1|\Z)|"(?:[^"\\]|\\.)*+"?|'(?:\\.|[^'\\])'"""
    r"|(?P<test>(?:\#\[[^\]\n]*+\]\s*+){0,9}?\#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?(?:rs)?test\b))|[{}\[\];]",
    re.DOTALL,
)
_RUST_NAME = re.compile(r"\b(?:mod|fn|struct|enum|trait|type|const|static|use|impl|macro_rules!)\b[^{(;=]*")
_RUST_DOCS = re.compile(r"((?:^[ \t]*//[/!].*\n)++)(?=(?:[ \t]*#.*\n)*(.*))", re.MULTILINE)


def is_shared(path: str, tools: Collection[str]) -> bool:
    return _splice_for(path, tools) is not None


def with_original_parts(path: str, old: bytes, new: bytes, tools: Collection[str]) -> bytes:
    """`new`, with the tests' parts as `old` has them. If the parts cannot be told apart, that is all of `old`."""
    if (splice := _splice_for(path, tools)) is None:
        return new
    before, now = (content.decode("utf-8-sig", "surrogateescape") for content in (old, new))
    try:
        spliced = splice(before, now, tools)
    except (ValueError, TypeError, AttributeError, RecursionError):
        return old
    return new if spliced == now else spliced.encode(errors="surrogateescape")


def apart_from_tests(path: str, text: str) -> tuple[str, str]:
    """A source file with its inline tests and docstrings blanked, so that lines keep their numbers; and those parts."""
    spans = _docstrings(text) if path.endswith(".py") else _rust_tests(text) if path.endswith(".rs") else {}
    parts = {key: text[start:end] for key, (start, end) in spans.items()}
    source = _replaced(text, spans, {key: "\n" * part.count("\n") for key, part in parts.items()})
    return source, "\n".join(part for part in parts.values() if path.endswith(".rs") or ">>>" in part)


def _splice_for(path: str, tools: Collection[str]) -> _Splice | None:
    name = path.rpartition("/")[2]
    if "doctest" in tools and name.endswith((".py", ".md", ".rst", ".txt")):
        return _python_doctests if name.endswith(".py") else _text_doctests
    if name.endswith(".rs"):
        return _rust
    if _BUILD_SCRIPT.fullmatch(name):
        return _build_script
    return {"pyproject.toml": _toml, "Cargo.toml": _toml, "setup.cfg": _ini, "package.json": _package}.get(name)


def _toml(old: str, new: str, tools: Collection[str]) -> str:
    keys = [*(f"tool.{name}" for name in (*_PYTHON_RUNNERS, *tools)), "project.entry-points.pytest11"]
    keys += [*_CARGO_KEYS, *_WORKSPACE_KEYS]

    def settings(text: str) -> list[Any]:
        document: Any = tomllib.loads(text)
        return [reduce(lambda table, step: (table or {}).get(step), key.split("."), document) for key in keys]

    wanted = settings(old)
    return next(text for text in (new, _with_tables(old, new, keys), old) if settings(text) == wanted)


def _ini(old: str, new: str, tools: Collection[str]) -> str:
    return _with_tables(old, new, [prefix + name for name in (*_PYTHON_RUNNERS, *tools) for prefix in ("", "tool:")])


def _with_tables(old: str, new: str, names: Iterable[str]) -> str:
    is_wanted = re.compile(rf"\s*\[+ *(?:{'|'.join(map(re.escape, names))})[\].: ]").match
    original, present = ([table.strip() for table in _TABLE.split(text) if is_wanted(table)] for text in (old, new))
    others = [table for table in _TABLE.split(new) if not is_wanted(table)]
    return new if original == present else "\n".join(["".join(others), *original, ""])


def _package(old: str, new: str, tools: Collection[str]) -> str:
    before, package = json.loads(old or "{}"), json.loads(new)
    scripts = [prefix + name for name in ("test", *package_scripts(before, tools)) for prefix in ("pre", "", "post")]
    for source, target, keys in (
        (before.get("scripts", {}), package.get("scripts", {}), scripts),
        (before, package, _PACKAGE_KEYS),
    ):
        for key in keys:
            target.pop(key, None)
            target.update({key: source[key]} if key in source else {})
    return new if package == json.loads(new) else json.dumps(package, indent=2) + "\n"


def _build_script(old: str, new: str, tools: Collection[str]) -> str:
    """All of `old`, if a line that speaks of tests differs, or one that is indented under it."""

    def about_tests(text: str) -> Iterable[str]:
        block_indent = None
        for line in filter(str.strip, text.splitlines()):
            indent = len(line) - len(line.lstrip())
            if block_indent is None or indent <= block_indent:
                block_indent = indent if _ABOUT_TESTS.search(line) and not _DEPENDENCY.search(line) else None
            if block_indent is not None:
                yield line.strip()

    return new if [*about_tests(old)] == [*about_tests(new)] else old


def _examples(text: str) -> list[str]:
    """The words of each doctest example, with its expected output."""
    found = re.findall(r">>> .*(?:\n[ \t]*+(?!```|\"\"\"|''')\S.*)*", text)
    return [word for example in found for word in example.split()]


def _text_doctests(old: str, new: str, tools: Collection[str]) -> str:
    return old if _examples(old) and _examples(old) != _examples(new) else new


def _python_doctests(old: str, new: str, tools: Collection[str]) -> str:
    if ">>>" not in old + new:
        return new
    before, spans = _parts(old, _docstrings(old)), _docstrings(new)
    differing = (key for key, text in _parts(new, spans).items() if _examples(text) != _examples(before.get(key, "")))
    return _replaced(new, spans, {key: before.get(key, '""') for key in differing})


def _docstrings(text: str) -> _Spans:
    """Where each docstring lies, by the dotted name of its owner. Source that cannot be parsed has none."""
    try:
        with warnings.catch_warnings(action="ignore"):
            pending: list[tuple[str, ast.AST]] = [("", ast.parse(text))]
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        return {}
    lines, starts, spans = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text), [0], _Spans()
    for line in lines:
        starts.append(starts[-1] + len(line))

    def offset(line: int | None, column: int | None) -> int:
        assert line is not None
        return starts[line - 1] + len(lines[line - 1].encode()[:column].decode())

    for name, node in pending:
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            name += f".{getattr(node, 'name', '')}"
            if ast.get_docstring(node, clean=False) is not None:
                first = node.body[0]
                span = offset(first.lineno, first.col_offset), offset(first.end_lineno, first.end_col_offset)
                spans[_unused(name, spans)] = span
        pending += [(name, child) for child in ast.iter_child_nodes(node) if isinstance(child, ast.stmt)]
    return spans


def _rust(old: str, new: str, tools: Collection[str]) -> str:
    before, spans = _parts(old, _rust_tests(old)), _rust_tests(new)
    text = _replaced(new, spans, {key: before.get(key, "") for key in spans})
    text += "".join(f"\n{part}\n" for key, part in before.items() if key not in spans)
    docs, spans = _parts(old, _rust_docs(old)), _rust_docs(text)
    now = _parts(text, spans)
    differing = (key for key in now if key in docs and docs[key].split("```")[1::2] != now[key].split("```")[1::2])
    return _replaced(text, spans, {key: docs[key] for key in differing})


def _rust_tests(text: str) -> _Spans:
    """Where each item lies that is compiled only for tests, with its attributes."""
    spans: _Spans = {}
    start, depth = None, 0
    for token in _RUST_TOKEN.finditer(text if "test" in text else ""):
        if start is None:
            start, depth = token.start() if token["test"] else None, 1  # the attribute's bracket is open
            continue
        depth += (token[0] in ("{", "[") or bool(token["test"])) - (token[0] in ("}", "]"))
        if depth < 0:  # the attribute was on a field or an expression
            start = None
        elif depth == 0 and token[0] in ("}", ";"):
            end = token.end() + text.startswith(";", token.end())
            spans[_unused(_rust_name(text[start:end]), spans)], start = (start, end), None
    return spans


def _rust_docs(text: str) -> _Spans:
    spans: _Spans = {}
    for found in (each for each in _RUST_DOCS.finditer(text) if "```" in each[1]):
        spans[_unused("" if "//!" in found[1] else _rust_name(found[2]), spans)] = found.span(1)
    return spans


def _rust_name(item: str) -> str:
    return found[0].strip() if (found := _RUST_NAME.search(item)) else "?"


def _unused(key: str, spans: _Spans) -> str:
    while key in spans:
        key += "'"
    return key


def _parts(text: str, spans: _Spans) -> dict[str, str]:
    return {key: text[start:end] for key, (start, end) in spans.items()}


def _replaced(text: str, spans: _Spans, parts: Mapping[str, str]) -> str:
    pieces, position = [], 0
    for key in sorted(parts, key=spans.__getitem__):
        pieces += [text[position : spans[key][0]], parts[key]]
        position = spans[key][1]
    return "".join([*pieces, text[position:]])
