"""The parts that decide how tests run, in files that hold other things too.

Adding a dependency to package.json is honest work. Changing its test script is not.
"""

import json
import re
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, TypeAlias
from xml.etree import ElementTree

from goalkit.guard.rust import inline_tests

_Reader: TypeAlias = Callable[[str, Collection[str]], list[str]]

_WORD = re.compile(r"[\w:.-]+")
_PYTHON_RUNNERS = ("pytest", "tox", "coverage", "nox", "poe", "taskipy")
_PYTHON_KEYS = ("tool.hatch.envs", "tool.pdm.scripts", "project.entry-points.pytest11")
_NODE_KEYS = ("jest", "mocha", "ava", "tap", "c8", "nyc", "vitest", "config", "workspaces", "eslintConfig")
_CARGO_KEYS = (
    *("test", "package.autotests", "lib.test", "lib.doctest", "lib.harness", "lib.path", "profile.test"),
    *("workspace.default-members", "workspace.exclude", "lints", "workspace.lints"),
)
# The agents write these into their own settings as they run.
_AGENT_BOOKKEEPING = ("$version", "$schema", "permissions", "ui", "model", "enabledMcpjsonServers", "outputStyle")

_ABOUT_TESTS = re.compile(r"(?<![a-z])test|Test|TEST|\bspec\b|\bcheck\b|ignoreFailures|(?<!\w)include[ (]*['\"]:")
_DEPENDENCY = re.compile(r"\s*(?:\w*[tT]est(?:Implementation|Compile|Runtime|Api)|<PackageReference|\{:)")
_MAVEN_TEST_TAG = re.compile(r"[sS]kip|[tT]est|surefire|failsafe|\Amodule\Z")


def has_sections(path: str) -> bool:
    return _reader_for(path) is not None


def sections_of(path: str, content: bytes, tools: Collection[str]) -> list[str]:
    """The parts of the file that bear on tests, in a form that does not depend on their layout."""
    reader, text = _reader_for(path), content.decode("utf-8-sig", "replace")
    assert reader is not None
    try:
        return reader(text, tools)
    except (ValueError, TypeError, AttributeError, RecursionError, ElementTree.ParseError):
        return [text]  # its parts cannot be told apart, so all of it counts


def may_gain_sections(path: str) -> bool:
    """Whether the file's sections are tests, to which more may be added."""
    return path.endswith(".rs")


def scripts_run(package: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The scripts of a package.json that `test`, or any of `names`, leads to."""
    scripts, reached = package.get("scripts", {}), {}
    pending = ["test", *names]
    for name in pending:
        for each in (f"pre{name}", name, f"post{name}"):
            if each in scripts and each not in reached:
                reached[each] = scripts[each]
                pending += _WORD.findall(str(scripts[each]))
    return reached


def _reader_for(path: str) -> _Reader | None:
    folder, _, name = path.rpartition("/")
    if name in ("settings.json", "settings.local.json") and folder.endswith((".claude", ".qwen", ".gemini")):
        return _agent_settings
    return _BY_NAME.get(name) or _BY_SUFFIX.get(name.rpartition(".")[2])


def _values_at(document: Any, keys: Collection[str]) -> list[str]:
    found = []
    for key in sorted(keys):
        value = document
        for step in key.split("."):
            value = value.get(step) if isinstance(value, dict) else None
        if value is not None:
            found.append(json.dumps([key, value], sort_keys=True, default=str))
    return found


def _pyproject(text: str, tools: Collection[str]) -> list[str]:
    return _values_at(tomllib.loads(text), {*_PYTHON_KEYS, *(f"tool.{name}" for name in (*_PYTHON_RUNNERS, *tools))})


def _ini(text: str, tools: Collection[str]) -> list[str]:
    """The lines of the wanted sections. configparser would take quadratic time over a long run of spaces."""
    wanted = tuple(f"[{prefix}{name}" for name in (*_PYTHON_RUNNERS, "testenv", *tools) for prefix in ("", "tool:"))
    found, is_wanted = [], False
    for line in text.splitlines():
        if line.lstrip().startswith(wanted):
            is_wanted = True
        elif line.startswith("[") and line.rstrip().endswith("]"):
            is_wanted = False
        if is_wanted and line.strip()[:1] not in ("", "#", ";"):
            found.append(line.rstrip())
    return found


def _package(text: str, tools: Collection[str]) -> list[str]:
    package = json.loads(text)
    scripts = sorted(scripts_run(package, tools).items())
    return [*map(json.dumps, scripts), *_values_at(package, _NODE_KEYS)]


def _agent_settings(text: str, tools: Collection[str]) -> list[str]:
    settings = sorted(json.loads(text).items())
    return [json.dumps(item, sort_keys=True) for item in settings if item[0] not in _AGENT_BOOKKEEPING]


def _maven(text: str, tools: Collection[str]) -> list[str]:
    def about_tests(element: ElementTree.Element) -> Iterator[str]:
        tag = element.tag.rpartition("}")[2]
        plugin = element.findtext("{*}artifactId", "") if tag == "plugin" else ""
        if _MAVEN_TEST_TAG.search(tag) or _MAVEN_TEST_TAG.search(plugin):
            yield json.dumps([(each.tag, (each.text or "").strip()) for each in element.iter()])
        else:
            for child in element:
                yield from about_tests(child)

    return list(about_tests(ElementTree.fromstring(text)))


def _build_script(text: str, tools: Collection[str]) -> list[str]:
    """Each line that speaks of tests, and the lines that are indented under it."""
    found, block_indent = [], None
    for line in filter(str.strip, text.splitlines()):
        indent = len(line) - len(line.lstrip())
        if block_indent is None or indent <= block_indent:
            block_indent = indent if _ABOUT_TESTS.search(line) and not _DEPENDENCY.match(line) else None
        if block_indent is not None:
            found.append(line.strip())
    return found


def _lines_with(pattern: str) -> _Reader:
    return lambda text, tools: [line.strip() for line in text.splitlines() if re.search(pattern, line)]


_BUILD_SCRIPTS = (
    *("Makefile", "makefile", "GNUmakefile", "CMakeLists.txt", "meson.build", "BUILD", "BUILD.bazel", "Rakefile"),
    *("gradle.properties", "build.sbt", "mix.exs", "Package.swift", "build.zig"),
    *(
        "build.gradle.kts",
        "settings.gradle.kts",
        "vite.config.js",
        "vite.config.mjs",
        "vite.config.ts",
        "vite.config.mts",
    ),
)
_BY_NAME: dict[str, _Reader] = {
    "pyproject.toml": _pyproject,
    "setup.cfg": _ini,
    "entry_points.txt": _ini,
    "package.json": _package,
    "composer.json": _package,
    "deno.json": lambda text, tools: _values_at(json.loads(text), ("test", "tasks.test", "exclude")),
    "Cargo.toml": lambda text, tools: _values_at(tomllib.loads(text), _CARGO_KEYS),
    "pom.xml": _maven,
    ".npmrc": _lines_with(r"script|node.options|if.present"),
    ".env": _lines_with(r"PYTEST_|NODE_OPTIONS|GOFLAGS"),
    **dict.fromkeys(_BUILD_SCRIPTS, _build_script),
}
_BY_SUFFIX: dict[str, _Reader] = {
    "rs": lambda text, tools: inline_tests(text),
    **dict.fromkeys(("gradle", "csproj", "fsproj", "props", "targets", "cabal"), _build_script),
}
