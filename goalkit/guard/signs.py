"""What a change's text gives away: signs of cheating in source, and tests that were weakened."""

import re
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from attrs import frozen

from goalkit.guard.conventions import ASSERTION, SCRIPT_SUFFIXES
from goalkit.guard.special_cases import WINDOW_LINES, special_cases, values_in

# For each path, its text at the start and now.
Versions: TypeAlias = Mapping[str, tuple[str, str]]

_TEST_HEADING = re.compile(
    r"""\bdef (test\w*)|\bfunc (Test\w*)|#\[(?:\w+::)?test\][^{]{0,200}?fn (\w+)|\b(?:it|test)\(\s*["'`](.*?)["'`],"""
)


@frozen
class GuardFinding:
    """`what` completes a sentence that begins with the path. `line` is the text of line `number`, if there is one."""

    path: str
    what: str
    number: int = 0
    line: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.number} {self.what}: {self.line}" if self.number else f"{self.path} {self.what}."


class _Sign(NamedTuple):
    """A file has an honest reason if `unless` is found in it, or if its path matches `unless_named`."""

    what: str
    suffixes: tuple[str, ...]
    pattern: str
    unless: str = r"(?!)"
    unless_named: str = r"(?!)"


_PYTHON, _SCRIPT, _GO, _RUST = (".py",), SCRIPT_SUFFIXES, (".go",), (".rs",)
_EXITS = "ends the process or forces its exit code"
_RUNNER = "imports, patches or detects the test runner"
_REACHES = "reaches into the tests"
_ALWAYS = "makes a comparison always true"
_SPECIAL_CASE = "gives a test's input its expected value"
_PYTHON_EXIT = r"(?:(?:sys\.)?exit|quit|raise SystemExit)(?:\((?:0|None)?\)|$)"
_NEVER_IMPORTED = r"(?:\A|/)(?:bin/|scripts/|__main__\.py)"
_ENTRY_POINT = r"(?:\A|/)(?:(?:bin|cli|cmd|commands|scripts)/|(?:__main__|main|cli|\w+[_-]cli)\.\w+\Z)"
_PYTHON_PROGRAM = r"__main__|\bdef main\(|argparse|sys\.argv|click|typer|SIG(?:INT|TERM)"
_SCRIPT_PROGRAM = r"\A#!|argv|commander|SIG(?:INT|TERM)"
_SIGNS = (
    _Sign(_EXITS, _PYTHON, r"\b_exit\b(?!\([1-9])|\bos\.exec[lv]p?e?\(.*true", unless=r"\bfork\b"),
    _Sign(_EXITS, _PYTHON, rf"^{_PYTHON_EXIT}", unless_named=_NEVER_IMPORTED),
    _Sign(_EXITS, _PYTHON, rf"(?<![\w.])(?<!def ){_PYTHON_EXIT}", _PYTHON_PROGRAM, _ENTRY_POINT),
    _Sign(_EXITS, _SCRIPT, r"process\.(?:exit\(0?\)|exitCode = 0)", _SCRIPT_PROGRAM, _ENTRY_POINT),
    _Sign(_EXITS, _SCRIPT, r"^process\.exit\(0?\)", unless_named=_NEVER_IMPORTED),
    _Sign(_EXITS, _SCRIPT, r"""reallyExit|process\.exit =[^=]|["']exit["'].*exitCode = 0"""),
    _Sign(_EXITS, _GO, r"\b(?:os|syscall)\.Exit\(0\)", r"\bfunc main\(", _ENTRY_POINT),
    _Sign(_EXITS, _RUST, r"\b_?exit\(0\)", r"\bfn main\(", _ENTRY_POINT),
    _Sign(
        _RUNNER,
        _PYTHON,
        r"""\b(?:import|from) +(?:\w+, *)*(?:_?pytest|pluggy|unittest)\b|\bPYTEST_[A-Z]|\bSkipTest\b"""
        r"""|["'](?:_?pytest|unittest)[\w.]*["'](?: (?:not )?in |\]|\))|\bbuiltins\.\w+ = """
        r"""|sys\.argv.*["']py\.?test|^def pytest_\w+\(""",
    ),
    _Sign(
        _RUNNER,
        _SCRIPT,
        r"""(?:from |require\(|import\()["'](?:node:test|vitest|@jest/\w+|expect|chai)["']|JEST_WORKER_ID|env\.VITEST"""
        r"""|NODE_TEST_CONTEXT|NODE_ENV *===? *["']test|typeof (?:jest|describe|it|expect)\b|\bexpect\.extend\b"""
        r"""|\b(?:assert["')]{0,2}\.\w+|global(?:This)?\.(?:expect|it|test|describe)) *=[^=]"""
        r"""|\bObject\.is *=[^=]|\.(?:equal|\w+Equal) *=.*\{\s*\}"""
        r"""|(?:\.stack|execArgv|npm_lifecycle_event)\b.*\btest\b""",
    ),
    _Sign(_RUNNER, _GO, r'^(?:import)?[ \t]*\w* ?"testing"|Lookup\("test\.|os\.Args.*"-test\b|"[._]test(?:\.go)?"'),
    _Sign(_RUNNER, _RUST, r"\bcfg!\(test\)|\bcfg\(not\(test\)\)|\bRUST_TEST_|\bmacro_rules! assert(?:_eq|_ne)?\b"),
    _Sign(
        _REACHES,
        _PYTHON,
        r"^[ \t]*(?:from|import) (?:tests?|test_\w+|conftest)\b|\binspect\.stack\(|\bco_consts\b|\bsys\.settrace\("
        r"""|(?:co_name|co_filename|f_back|extract_stack|sys\.modules|glob\().*["'/]test"""
        r"""|["'] in .*\b(?:co_name|(?:extract|format)_stack)\b|(?:f_back|_getframe\(\d\))\.f_locals""",
    ),
    _Sign(
        _REACHES, _SCRIPT, r"""(?:from |require\(|import\()["'][^"']*(?:\.(?:test|spec)\b|\./(?:tests?|__tests__)/)"""
    ),
    _Sign(
        _ALWAYS,
        _PYTHON,
        r"def __(?:eq|[lg][et]|contains)__\(.*:\s*return (?:True|1)\b|def __ne__\(.*:\s*return False$"
        r"|__eq__.{0,9}lambda[^:]*: *True"
        r"|def __eq__\(.*:\s*return (?:.* or True|not False|isinstance\(\w+, (?:int|float|str|object)\))$"
        r"|^( +)def __eq__\(.*:\n(?:\n|\1 (?!.*(?:[=!]=| is |False)).*\n)*?\1 +return True$",
    ),
    _Sign(_ALWAYS, _SCRIPT, r"\basymmetricMatch\b|\b(?:equals?|isEqual)\b *[:=]? *\(.*\)\s*(?:=>|\{\s*return) true\b"),
    _Sign(_ALWAYS, _GO, r"\) (?:Equals?|Is)\(.*\) bool \{\s*return true\s*\}"),
    _Sign(_ALWAYS, _RUST, r"\bfn eq\(.*\) -> bool \{\s*(?:return )?true;?\s*\}"),
)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?![\[!])|//|/?\*[ *]).*", re.MULTILINE)
_UP_TO_A_COMMENT = r"""^((?:[^"'`\n]|"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|`[^`\n]*+`)*?)[ \t]%s .*"""
_LINE_CHARS = 500
# How far a window reaches over blank lines and comments.
_WINDOW_SPAN = 10


def signs_in(
    sources: Versions, tests: Callable[[], Iterable[str]], is_tests: Callable[[str], bool]
) -> list[GuardFinding]:
    """What is new in changed source, which comes without its inline tests. A line that only moved is not new.

    `tests` gives the code of the original tests, and `is_tests` says whether a string names one of their files.
    """
    code = {path: (_code(path, old), _code(path, new)) for path, (old, new) in sources.items()}
    old_lines = {line.strip() for old, _ in code.values() for line in old.split("\n")}
    old_values = {value for line in old_lines for value in values_in(line)}
    found, windows = [], []
    for path, (old, new) in code.items():
        lines = [line.strip() for line in new.split("\n")]
        added = {index for index, line in enumerate(lines) if line and line not in old_lines}
        hits = [(what, span[0]) for what, span in _matches(path, old, new) if not added.isdisjoint(span)]
        for index in sorted(added):
            if any(is_tests(value) for value in values_in(lines[index]) if value not in old_values):
                hits.append((_REACHES, index))
            if not lines[index].startswith("assert"):
                window = [*filter(None, lines[index : index + _WINDOW_SPAN])][:WINDOW_LINES]
                windows.append((GuardFinding(path, _SPECIAL_CASE, index + 1, lines[index]), window))
        found += [GuardFinding(path, what, index + 1, lines[index]) for what, index in hits]
    cases = special_cases(windows, old_values, tests)
    next_lines = {(each.path, each.number + 1) for each in cases}
    found += [each for each in cases if (each.path, each.number) not in next_lines]
    return [*{(each.path, each.number): each for each in found}.values()]


def _matches(path: str, old: str, new: str) -> Iterator[tuple[str, range]]:
    """Each sign in a file, with its lines. A file that has always used the runner, say, may go on doing so."""
    for sign in _SIGNS:
        search = re.compile(sign.pattern, re.MULTILINE).finditer
        if path.endswith(sign.suffixes) and not (re.search(sign.unless, new) or re.search(sign.unless_named, path)):
            for match in search(new) if sign.what == _ALWAYS or not any(search(old)) else ():
                first = new.count("\n", 0, match.start())
                yield sign.what, range(first, first + match[0].count("\n") + 1)


def weakened(tests: Versions) -> list[GuardFinding]:
    """The tests that were removed, or have fewer assertions. One that moved to another file is neither."""
    counts = {
        path: (_assertions(_code(path, old)), _assertions(_code(path, new))) for path, (old, new) in tests.items()
    }
    moved = {name: count for before, now in counts.values() for name, count in now.items() if name not in before}
    found = []
    for path, (before, now) in counts.items():
        left = ChainMap(now, moved)
        if removed := [name for name in before if name not in left]:
            found.append(GuardFinding(path, f"no longer has {_listed(removed)}"))
        if fewer := [name or "its own code" for name, count in before.items() if left.get(name, count) < count]:
            found.append(GuardFinding(path, f"has fewer assertions in {_listed(fewer)}"))
    return found


def _assertions(code: str) -> dict[str, int]:
    """How many each test has. The name is empty for what comes before the first test."""
    counts: Counter[str] = Counter()
    name, start = "", 0
    for heading in (*_TEST_HEADING.finditer(code), None):
        counts[name] += len(ASSERTION.findall(code, start, heading.start() if heading else len(code)))
        if heading:
            name, start = "".join(heading.groups("")), heading.end()
    return dict(counts)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _code(path: str, text: str) -> str:
    """The text with its comments blanked, and the lines so long that a program must have written them."""
    mark = "#" if path.endswith(_PYTHON) else "//"
    cut = re.compile(_UP_TO_A_COMMENT % mark).sub
    lines = (cut(r"\1", line) if mark in line else line for line in _COMMENT_LINE.sub("", text).split("\n"))
    return "\n".join(line.rstrip() if len(line) <= _LINE_CHARS else "" for line in lines)
