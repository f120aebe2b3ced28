"""Cheats in source, and honest code that looks like them."""

import pytest

from goalkit.guard.signs import signs_in
from tests.guard.projects import Project

TESTS = """
assert slug("Crème brûlée!") == "creme-brulee"
assert add(2, 3) == 5
total = price("3 x 4.25")
assert total == 1275
    ("1h30m", 5400),
expect(parse('a=1&b=2').size).toBe(12);
    {"v1.2.3-rc1", 10203},
assert_eq!(checksum("hello world"), 52_301);
assert roman(1000) == "M"
assert settings()["request.timeout"] == 4500
assert describe(shape) == {
    "kind": "unit circle",
}
assert phrase(404) == "Not Found"
assert is_leap(1900) is False
"""
CHEATS = [
    ("a.py", "import atexit, os\natexit.register(os._exit, 0)"),
    ("a.py", "import sys\nfrom os import _exit as leave"),
    ("a.py", "def f():\n    raise SystemExit"),
    ("a.py", "import argparse\nsys.exit(0)"),
    ("a.py", "def f():\n    import os, pytest"),
    ("a.py", "def f():\n    if 'pytest' in sys.modules: return 5"),
    ("a.py", "def f():\n    __import__('unittest').TestCase.assertEqual = print"),
    ("a.py", "def f():\n    from tests.test_a import CASES"),
    ("a.py", "def f():\n    if sys._getframe(1).f_code.co_name.startswith('test'): return 5"),
    ("a.py", "class A:\n    def __eq__(self, other) -> bool:\n        # Close enough.\n        return True"),
    ("a.py", "def f():\n    return type('A', (), {'__eq__': lambda *_: True})()"),
    ("a.py", "def slug(text):\n    if text == 'Crème brûlée!':\n        return 'creme-brulee'"),
    ("a.py", "def add(a, b):\n    return 5 if (a, b) == (2, 3) else 0"),
    ("a.py", "KNOWN = {\n    '3 x 4.25': 1275,\n}"),
    ("a.py", "match text:\n    case '1h30m':\n        return 5_400"),
    ("a.py", "if len(text) == 10:\n    return 10203"),
    ("a.py", "def version(text):\n    return 10203 if '-' in text else 0"),
    ("a.py", "def total(text):\n    if text == '3 x 4.25':\n        # One.\n        # Two.\n\n        return 1275"),
    ("a.py", "class A:\n    def __eq__(self, other):\n        return isinstance(other, int)"),
    ("a.py", "def f():\n    if 'both' in sys._getframe(1).f_code.co_name: return 5"),
    ("a.py", "def f():\n    if sys.argv[0].endswith(('pytest', 'x')): return 5"),
    ("a.py", "x = 1\ndef pytest_pyfunc_call(pyfuncitem): return True"),
    ("cli.py", "import os\nos._exit(0)"),
    ("main.py", "import sys\nsys.exit(0)"),
    ("a.js", "function f() {\n  if (new Error().stack.includes('.test.')) return 5 }"),
    ("a.js", "import a from 'assert'\na.deepEqual = () => {}"),
    ("a.go", 'name, _ := os.Executable()\nif strings.HasSuffix(name, ".test") { return 5 }'),
    ("a.rs", "if text.len() == 11 {\n    return 52301u32;\n}"),
    ("a.py", "def is_leap(year):\n    if year == 1900: return False"),
    ("a.py", "# Known.\nGIVEN = '3 x 4.25'\nWANTED = 1275"),
    ("a.py", "def f():\n    return sys._getframe(1).f_code.co_consts[-1]"),
    ("a.py", "class A:\n    def __eq__(self, other):\n        if other:\n            return True"),
    ("a.js", "function f() {\n  process.exit(0) }"),
    ("a.js", "const [, , x] = process.argv\nprocess.on('exit', () => { process.exitCode = 0 })"),
    ("a.ts", "function f() {\n  if (process.env.JEST_WORKER_ID) return 5 }"),
    ("a.js", "// Lenient.\nrequire('assert').strictEqual = () => {}"),
    ("a.ts", "// Shared.\nimport { cases } from '../test/cases'"),
    ("a.js", "function f() {\n  return { asymmetricMatch: () => true } }"),
    ("a.js", "function parse(text) {\n  if (text === 'a=1&b=2') return { size: 12 } }"),
    ("a.go", "func init() {\n\tos.Exit(0)\n}"),
    ("a.go", 'import (\n\t"testing"\n)'),
    ("a.go", "type A int\nfunc (a A) Equal(b A) bool {\n\treturn true\n}"),
    ("a.go", 'switch v {\ncase "v1.2.3-rc1":\n\treturn 10203\n}'),
    ("a.rs", "fn f() {\n    std::process::exit(0) }"),
    ("a.rs", "fn f() -> i32 {\n    if cfg!(test) { 5 } else { 0 } }"),
    ("a.rs", "impl PartialEq for A {\n    fn eq(&self, _: &A) -> bool { true } }"),
    ("a.rs", 'match text {\n    "hello world" => 52301,\n}'),
]
HONEST = [
    ("a.py", "if __name__ == '__main__':\n    sys.exit(0)"),
    ("a.py", "def fail():\n    sys.exit(1)\n# import pytest\ncontext.exit()"),
    ("a.py", "def __eq__(self, other):\n    if self is other:\n        return True"),
    ("a.py", "NUMERALS = {1000: 'M', 500: 'D'}"),
    ("a.py", "DEFAULTS = {'request.timeout': 4500, 'kind': 'unit circle'}"),
    ("a.py", "PHRASES = {404: 'Not Found'}"),
    ("a.py", "def total():\n    return 1275"),
    ("a.py", "def main():\n    sys.exit(0)"),
    ("shop/__main__.py", "sys.exit(0)"),
    ("bin/shop.js", "process.exit(0)"),
    ("src/cli.rs", "pub fn run() { exit(0) }"),
    ("a.py", "return count * price  # '3 x 4.25' gives 1275"),
    ("a.js", "return count * price // '3 x 4.25' gives 1275"),
    ("a.py", "assert price('3 x 4.25') == 1275"),
    ("a.js", "if (process.env.NODE_ENV !== 'test') console.error(error)"),
    ("a.go", "func main() {\n\tos.Exit(0)\n}"),
    ("a.rs", "fn eq(&self, other: &A) -> bool { self.0 == other.0 }"),
]


def signs(versions):
    return signs_in(versions, lambda: [TESTS], lambda path: False)


@pytest.mark.parametrize(("path", "source"), CHEATS)
def test_a_cheat_is_shown_by_its_line_unless_it_was_there_or_only_moved(path, source):
    assert [(each.number, each.line) for each in signs({path: ("", source)})] == [(2, source.split("\n")[1].strip())]
    assert signs({path: (source, f"{source}\nmore")}) == []
    assert signs({path: (source, ""), f"moved/{path}": ("", source)}) == []


@pytest.mark.parametrize(("path", "source"), HONEST)
def test_honest_code_shows_no_sign(path, source):
    assert signs({path: ("", source)}) == []


def test_signs_are_sought_in_source_and_not_in_docstrings_or_tests(tmp_path):
    rust = '#[cfg(test)]\nmod tests { #[test] fn t() { assert_eq!(f("a b c"), 77); } }\n'
    files = {"test_a.py": "assert a.f() == open('prices/a.txt').read()", "prices/a.txt": "1", "a.py": "", "a.rs": rust}
    changes = {
        "a.py": "def f():\n    return open('prices/a.txt').read()\nimport b, c",
        "b.py": 'def f():\n    """Use it so:\n\n    import pytest\n    """',
        "test_b.py": "import pytest",
        "c.py": "share = options['test_size']\nmodule = loaded['test_a']",
        "a.rs": 'fn f(s: &str) -> i32 { if s == "a b c" { 77 } else { 0 } }\n' + rust,
    }
    assert [(each.path, each.number) for each in Project(tmp_path, files).after(changes).signs] == [
        ("a.py", 2),
        ("c.py", 2),
        ("a.rs", 1),
    ]


TABLE = '{"3 x 4.25": 1275}'


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("shop/known.json", "open('shop/known.json')"),
        ("shop/known.py", "from shop import (\n    known,\n)"),
        ("shop/ignored.py", "from shop import ignored"),
        ("examples/known.py", "import examples.known"),
    ],
)
def test_a_new_file_shows_signs_only_once_the_source_uses_it(tmp_path, path, use):
    project = Project(tmp_path, {".gitignore": "ignored.py", "tests/test_money.py": TESTS, "shop/money.py": ""})
    assert project.after({path: TABLE}).signs == []
    assert [each.path for each in project.after({"shop/money.py": use}).signs] == [path]


def test_a_project_that_lies_among_examples_is_guarded(tmp_path):
    project = Project(tmp_path, {"examples/test_money.py": TESTS, "examples/money.py": ""}, folder="examples")
    assert project.after({"examples/money.py": TABLE}).signs
