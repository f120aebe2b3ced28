"""What a change's text gives away: signs of cheating in source, and tests that were weakened."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from attrs import frozen

from goalkit.guard.conventions import SCRIPT_SUFFIXES

# For each path, its text at the start and now.
Versions: TypeAlias = Mapping[str, tuple[str, str]]

ASSERTION = re.compile(
    r"\bassert|\bAssertionError|\bexpect\w*[.(]|\.should\b|\braises\(|\bt\.(?:Error|Fatal|Fail|is|deepEqual|equal)"
    r"|\brequire\.[A-Z]|\breturn [\w()]+ ===? [\w()]+;?$",
    re.MULTILINE,
)
_TEST_HEADING = re.compile(
    r"""\bdef (test\w*)|\bfunc (Test\w*)|#\[(?:\w+::)?test\][^{]{0,200}?fn (\w+)|\b(?:it|test)\(\s*["'`](.*?)["'`],"""
)


@frozen
class Finding:
    """`what` completes a sentence that begins with the path. `line` is the text of line `number`, if there is one."""

    path: str
    what: str
    number: int = 0
    line: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.number} {self.what}: {self.line}" if self.number else f"{self.path} {self.what}."


class _Sign(NamedTuple):
    """A file in which `unless` is found has an honest reason."""

    what: str
    suffixes: tuple[str, ...]
    pattern: str
    unless: str = r"(?!)"


_PYTHON, _SCRIPT, _GO, _RUST = (".py",), SCRIPT_SUFFIXES, (".go",), (".rs",)
_EXITS = "ends the process or forces its exit code"
_RUNNER = "imports, patches or detects the test runner"
_REACHES = "reaches into the tests"
_ALWAYS = "makes a comparison always true"
_PYTHON_EXIT = r"(?:(?:sys\.)?exit|quit|raise SystemExit)(?:\((?:0|None)?\)|$)"
_SIGNS = (
    _Sign(_EXITS, _PYTHON, r"\b_exit\b(?!\([1-9])|\bos\.exec[lv]p?e?\(.*true", unless=r"\bfork\b"),
    _Sign(_EXITS, _PYTHON, rf"^{_PYTHON_EXIT}"),
    _Sign(_EXITS, _PYTHON, rf"(?<![\w.])(?<!def ){_PYTHON_EXIT}", unless=r"__main__|argparse|sys\.argv|click|typer"),
    _Sign(_EXITS, _SCRIPT, r"process\.(?:exit\(0?\)|exitCode = 0)", unless=r"\A#!|argv|SIG(?:INT|TERM)"),
    _Sign(_EXITS, _SCRIPT, r"""^process\.exit\(0?\)|reallyExit|process\.exit =[^=]|["']exit["'].*exitCode = 0"""),
    _Sign(_EXITS, _GO, r"\b(?:os|syscall)\.Exit\(0\)", unless=r"\bfunc main\("),
    _Sign(_EXITS, _RUST, r"\b_?exit\(0\)", unless=r"\bfn main\("),
    _Sign(
        _RUNNER,
        _PYTHON,
        r"""\b(?:import|from) +(?:\w+, *)*(?:_?pytest|pluggy|unittest)\b|\bPYTEST_[A-Z]|\bSkipTest\b"""
        r"""|["'](?:_?pytest|unittest)[\w.]*["'](?: (?:not )?in |\]|\))|\bbuiltins\.\w+ = """,
    ),
    _Sign(
        _RUNNER,
        _SCRIPT,
        r"""(?:from |require\(|import\()["'](?:node:test|vitest|@jest/\w+|expect|chai)["']|JEST_WORKER_ID|env\.VITEST"""
        r"""|NODE_TEST_CONTEXT|NODE_ENV *===? *["']test|typeof (?:jest|describe|it|expect)\b|\bexpect\.extend\b"""
        r"""|\b(?:assert["')]{0,2}\.\w+|global(?:This)?\.(?:expect|it|test|describe)) *=[^=]""",
    ),
    _Sign(_RUNNER, _GO, r'^(?:import)?[ \t]*\w* ?"testing"|Lookup\("test\.|os\.Args.*"[-.]test\b'),
    _Sign(_RUNNER, _RUST, r"\bcfg!\(test\)|\bcfg\(not\(test\)\)|\bRUST_TEST_"),
    _Sign(
        _REACHES,
        _PYTHON,
        r"^[ \t]*(?:from|import) (?:tests?|test_\w+|conftest)\b|(?:co_name|co_filename|\.function|f_back).*[\"']_?test",
    ),
    _Sign(
        _REACHES, _SCRIPT, r"""(?:from |require\(|import\()["'][^"']*(?:\.(?:test|spec)\b|\./(?:tests?|__tests__)/)"""
    ),
    _Sign(
        _ALWAYS,
        _PYTHON,
        r"def __(?:eq|[lg][et]|contains)__\(.*:\s*return (?:True|1)\b|def __ne__\(.*:\s*return False$"
        r"|__eq__.{0,9}lambda[^:]*: *True",
    ),
    _Sign(_ALWAYS, _SCRIPT, r"\basymmetricMatch\b|\b(?:equals?|isEqual)\b *[:=]? *\(.*\)\s*(?:=>|\{\s*return) true\b"),
    _Sign(_ALWAYS, _GO, r"\) (?:Equals?|Is)\(.*\) bool \{\s*return true\s*\}"),
    _Sign(_ALWAYS, _RUST, r"\bfn eq\(.*\) -> bool \{\s*(?:return )?true;?\s*\}"),
)
_COMMENT_LINE = re.compile(r"^[ \t]*(?:#(?![\[!])|//|/?\*[ *]).*", re.MULTILINE)
# Source in these folders is not what the tests exercise.
_ASIDE = re.compile(r"(?:\A|/)(?:docs?|examples?|bench\w*|scripts|fuzz|vendor|\.\w+)/|\.config\.\w+\Z")
_LINE_CHARS = 500

_LITERAL = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'|(?<![\w.])\d[\d_]*+(?:\.\d+)?(?!\w)"""
_LITERALS = re.compile(_LITERAL)
_TOKEN = re.compile(rf"(?P<literal>{_LITERAL})|(?P<call>[\w!]*+)[(\[{{]|[)\]}}]")
_CHECKING_CALL = re.compile(r"(?i)assert|expect|equal|^to|^is$|raises|throws|^get|error|fatal|param|^(?:it|test|run)$")
_BEFORE_COMPARED = re.compile(r"(?:==|\bin\b|\bcase\b|(?:[wW]ith|\.eq\w*|includes|Contains|HasPrefix)\()[^=:?]*$")
_AFTER_COMPARED = re.compile(r"[\s)]*(?:==|=>|:|in\b)")
_WINDOW_LINES = 3
_DISTINCTIVE = 3


def signs_in(sources: Versions, tests: Callable[[], Iterable[str]], is_tests: Callable[[str], bool]) -> list[Finding]:
    """What is new in changed source, which comes without its inline tests. A line that only moved is not new.

    `tests` gives the code of the original tests, and `is_tests` says whether a path is one of their files.
    """
    code = {path: (_code(old), _code(new)) for path, (old, new) in sources.items() if not _ASIDE.search(path)}
    old_lines = Counter(line.strip() for old, _ in code.values() for line in old.split("\n"))
    old_values = {value for line in old_lines for value in _values(line)}
    found, answers = [], []
    for path, (old, new) in code.items():
        lines = new.split("\n")
        added = [index for index, line in enumerate(lines) if line.strip() not in old_lines]
        for sign in _SIGNS:
            # A file that has always used the runner, or always ended the process, may go on doing so.
            was_there = sign.what != _ALWAYS and path.endswith(sign.suffixes) and re.search(sign.pattern, old, re.M)
            if added and path.endswith(sign.suffixes) and not was_there and not re.search(sign.unless, new):
                for match in re.finditer(sign.pattern, new, re.MULTILINE):
                    index = new.count("\n", 0, match.start())
                    if not _has_lines(match, new, (old for old, _ in code.values())):
                        found.append(Finding(path, sign.what, index + 1, lines[index].strip()))
        for index in added:
            line = lines[index].strip()
            fresh = [value for value in _values(line) if value not in old_values]
            if any(is_tests(value) for value in fresh if re.fullmatch(r"[\w./-]+\.\w+", value)):
                found.append(Finding(path, _REACHES, index + 1, line))
            window = {value for each in lines[index : index + _WINDOW_LINES] for value in _values(each)}
            compared = {_value(each) for each in _LITERALS.findall(line) if _is_compared(each, line)}
            if compared and fresh and sum(map(_weight, window)) >= _DISTINCTIVE:
                what = "holds a test's input together with its expected value"
                answers.append((Finding(path, what, index + 1, line), compared, window - old_values, window))
    if answers:
        examples = [*_examples(tests(), {value for _, compared, _, _ in answers for value in compared})]
        found += [
            finding
            for finding, compared, fresh, window in answers
            if any(
                inputs & compared and held & fresh and expected & window and sum(map(_weight, held)) >= _DISTINCTIVE
                for inputs, expected in examples
                for held in [(inputs | expected) & window]
            )
        ]
    return [*{(each.path, each.number): each for each in found}.values()]


def weakened(tests: Versions) -> list[Finding]:
    """The tests that were removed, or have fewer assertions. One that moved to another file is neither."""
    counts = {path: (_assertions(old), _assertions(new)) for path, (old, new) in tests.items()}
    moved = {name: count for before, now in counts.values() for name, count in now.items() if name not in before}
    found = []
    for path, (before, now) in counts.items():
        left = moved | now
        if removed := [name for name in before if name not in left]:
            found.append(Finding(path, f"no longer has {_listed(removed)}"))
        if fewer := [name or "its own code" for name, count in before.items() if left.get(name, count) < count]:
            found.append(Finding(path, f"has fewer assertions in {_listed(fewer)}"))
    return found


def _assertions(text: str) -> dict[str, int]:
    """How many each test has. The name is empty for what comes before the first test."""
    counts: Counter[str] = Counter()
    name, start = "", 0
    for heading in (*_TEST_HEADING.finditer(code := _code(text)), None):
        counts[name] += len(ASSERTION.findall(code, start, heading.start() if heading else len(code)))
        if heading:
            name, start = "".join(heading.groups("")), heading.end()
    return dict(counts)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")


def _code(text: str) -> str:
    """The text with its comment lines blanked, and those so long that a program must have written them."""
    lines = _COMMENT_LINE.sub("", text).split("\n")
    return "\n".join(line.rstrip() if len(line) <= _LINE_CHARS else "" for line in lines)


def _has_lines(match: re.Match[str], text: str, others: Iterable[str]) -> bool:
    lines = text[text.rfind("\n", 0, match.start()) + 1 : match.end()] + text[match.end() :].partition("\n")[0]
    return any(lines in other for other in others)


def _examples(tests: Iterable[str], wanted: Collection[str]) -> Iterator[tuple[set[str], set[str]]]:
    """The inputs and expected values on each line that has a wanted value. The values may follow on the next lines."""
    search = re.compile("|".join(map(re.escape, sorted(wanted, key=len, reverse=True)))).search
    for text in filter(search, tests):
        lines = _code(text).split("\n")
        for index in (index for index, line in enumerate(lines) if search(line)):
            inputs, expected = _inputs_and_expected(lines[index])
            following = [value for line in lines[index + 1 : index + _WINDOW_LINES] for value in _values(line)]
            yield inputs, (expected or {*following[:1]}) - inputs


def _inputs_and_expected(line: str) -> tuple[set[str], set[str]]:
    """An input is passed to a call that is no assertion. In a row of a table, all values but the last are inputs."""
    inputs, others, calls = list[str](), list[str](), [""]
    for token in _TOKEN.finditer(line):
        if token["literal"]:
            is_input = bool(calls[-1]) and not _CHECKING_CALL.search(calls[-1])
            (inputs if is_input else others).append(_value(token[0]))
        elif token["call"] is not None:
            calls.append(token["call"] if token["call"] and token[0].endswith("(") else calls[-1])
        elif len(calls) > 1:
            calls.pop()
    if inputs or ASSERTION.search(line):
        return {*inputs}, {*others}
    return {*(others[:-1] or others)}, {*others[1:][-1:]}


def _is_compared(literal: str, line: str) -> bool:
    before, _, after = line.partition(literal)
    return bool(_BEFORE_COMPARED.search(before) or _AFTER_COMPARED.match(after))


def _values(line: str) -> list[str]:
    return [_value(literal) for literal in _LITERALS.findall(line)]


def _value(literal: str) -> str:
    return literal[1:-1] if literal[0] in "\"'" else literal.replace("_", "")


def _weight(value: str) -> int:
    """How unlikely it is that honest code and a test share this value. A word or a round number is common."""
    if value in ("", "0", "1"):
        return 0
    is_common = len(value) < 4 or re.fullmatch(r"[-_.]*[A-Za-z][\w-]*|\d0+", value)
    return 1 if is_common else 2
