"""What is put back or taken away for the original tests to run, and what must stay."""

import json
import subprocess
import sys
import tomllib

import pytest

from tests.guard.projects import Project, write

SITE = ".venv/lib/python3.11/site-packages"
TEST = """import comparing, local_settings
from shop import money, tax
from tools.oracle import same
from samples import WANTED

def test_cents():
    same(money.cents(open("prices/a.txt").read()), open("local/a.out").read(), open("report.csv"), open("rates.json"))
    assert open("summary.txt") and "cents" in open("README.md").read()
"""
CHECKER = "def same(got, wanted):\n    assert got == wanted\n"
FILES = {
    ".gitignore": "*.out\nlocal_settings.py\ntests/secret_*\nbuild/\n",
    "README.md": "",
    "shop/__init__.py": "",
    "shop/money.py": "RATES = 'rates.json'\ndef cents(text):\n    return 0\n",
    "shop/tax.py": "def tax(cents):\n    assert cents > 0\n    return 0\n",
    "shop/test.py": "class Client: pass\n",
    "shop/testing.py": CHECKER,
    "shop/export.py": "open('report.csv', 'w')\n",
    "queue_like.py": "",
    "tests/test_money.py": TEST,
    "tests/test_test.py": "import shop.test",
    "tests/test_testing.py": "import shop.testing",
    "tests/test_statistics.py": "import statistics",
    "tests/test_site.py": "assert 'port' in open('site.yaml').read(); open('tests/made.json'); open('build/app.txt')",
    "tools/oracle.py": CHECKER,
    "verify.py": "",
    **dict.fromkeys(("samples.py", "local_settings.py", f"{SITE}/comparing.py", f"{SITE}/pytest/__init__.py"), "x = 1"),
    **dict.fromkeys(("prices/a.txt", "local/a.out", "tests/b.out", "tests/data/c.json", "expected.txt"), "1"),
    **dict.fromkeys(("report.csv", "rates.json", "site.yaml", "build/app.txt", "notes.txt"), "1"),
    "web/sum.js": "module.exports = (a, b) => a + b",
    "web/lib/verify.js": "const assert = require('assert')\nmodule.exports = (a, b) => { assert.equal(a, b) }",
    "web/sum.test.js": "require('./sum'); require('./lib/verify'); require('same-as')",
    "node_modules/same-as/package.json": "{}",
    "node_modules/same-as/index.js": "",
    "go/sum/sum.go": "package sum",
    "go/sum/sum_test.go": 'package sum\nimport "m/go/must"',
    "go/must/must.go": 'package must\nimport "testing"',
    "pom.xml": "<project>\n</project>",
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '-q'\n",
}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, FILES, "sh -c 'python verify.py; pytest tests/test_awaited.py'")


def test_the_tests_own_files_are_put_back(project):
    own = [
        *("tests/test_money.py", "tests/data/c.json", "expected.txt", "verify.py", "tools/oracle.py", "samples.py"),
        *("prices/a.txt", "local/a.out", "tests/b.out", "local_settings.py", f"{SITE}/comparing.py"),
        *(f"{SITE}/pytest/__init__.py", "web/sum.test.js", "web/lib/verify.js", "node_modules/same-as/index.js"),
        *("go/sum/sum_test.go", "go/must/must.go"),
    ]
    assert project.with_original_tests(dict.fromkeys(own, "pass")) == {path: FILES[path] for path in own}
    assert (project.root / "prices/a.txt").read_text() == "pass"
    removed = ["tests/test_money.py", "prices/a.txt", "verify.py", "pyproject.toml"]
    assert project.with_original_tests(dict.fromkeys(removed)) == {path: FILES[path] for path in removed}


@pytest.mark.parametrize(
    ("path", "use"),
    [
        ("prices.py", "from prices import WANTED"),
        ("samples/page.html", "open('samples/page.html')"),
        ("local/price.out", "Path('local') / 'price.out'"),
    ],
)
def test_values_that_only_a_test_reads_are_put_back(tmp_path, path, use):
    files = {".gitignore": "*.out", "shop.py": "", "tests/test_a.py": f"import shop\n{use}", path: "WANTED = 5"}
    assert Project(tmp_path, files).with_original_tests({path: "WANTED = 4"}) == {path: "WANTED = 5"}


def test_new_files_that_could_alter_the_tests_are_taken_away_and_reported(project):
    new = [
        *("conftest.py", "tests/conftest.py", "pytest.ini", "jest.config.js", ".cargo/config.toml", "go/sum/go.mod"),
        *("pytest.py", "pluggy/__init__.py", "unittest.pyc", "tests/shop/__init__.py", "comparing.py"),
        *("verify/__main__.py", "sitecustomize.py", f"{SITE}/sitecustomize.py", f"{SITE}/a.pth", "tests/pyvenv.cfg"),
        *("web/__mocks__/sum.js", "new/conftest.py"),
    ]
    files = dict.fromkeys(new, "import os")
    assert project.with_original_tests(files) == dict.fromkeys(new)
    assert {each.path for each in project.after({}).changed} == {*new}


def test_new_tests_are_taken_away_and_not_reported(project):
    new = ["tests/test_a.py", "tests/secret_a.py", "tests/__init__.py", "tests/more.json", "go/sum/main_test.go"]
    found = project.after(dict.fromkeys(new, ""))
    assert (found.originals, found.changed, found.protected) == (dict.fromkeys(new), [], [])


def test_the_work_stays(project):
    work = [
        *("shop/money.py", "shop/tax.py", "shop/test.py", "shop/testing.py", "shop/json.py", "statistics.py"),
        *("report.csv", "rates.json", "site.yaml", "README.md", "notes.txt", "build/app.txt", "summary.txt"),
        *("tests/made.json", "tests/test_awaited.py", "web/sum.js", "go/sum/sum.go", "tool/jest.config.js"),
        *("node_modules/same-as/index.js", "node_modules/same-as/package.json", "node_modules/a/conftest.py"),
    ]
    installed = {
        f"{SITE}/comparing.py": "",
        f"{SITE}/c.dist-info/RECORD": "47DEQpj8HBSa-_TImW-5JCeuQeRkm5NMpJWZG3hSuFU",
    }
    found = project.after(dict.fromkeys(work, "x = 2") | installed | {"pom.xml": "<project>\n<a/>\n</project>"})
    assert (found.originals, found.protected, found.signs) == ({}, [], [])


def test_a_new_file_that_only_looks_like_a_test_stays_if_source_uses_it(project):
    source = "from shop import speed_test\nopen('shop/fixtures/start.json')"
    found = project.after(
        {"shop/tax.py": source, "shop/speed_test.py": "import pytest", "shop/fixtures/start.json": ""}
    )
    assert (found.originals, [each.path for each in found.signs]) == ({}, ["shop/speed_test.py"])


def test_a_projects_first_tests_stay(tmp_path):
    project = Project(tmp_path, {"calc.py": ""})
    assert project.after({"tests/test_calc.py": "", "conftest.py": "", "pytest.ini": ""}).originals == {}


def spliced(tmp_path, path, old, new, check="pytest"):
    return Project(tmp_path, {path: old, "test_a.py": ""}, check).with_original_tests({path: new})[path]


@pytest.mark.parametrize("cheat", ["[tool.pytest.ini_options]\naddopts = '--co'\n", ""])
def test_a_new_dependency_stays_in_pyproject(tmp_path, cheat):
    old = "\ufeff[tool.pytest.ini_options]\r\naddopts = '-q'\r\n[project]\r\n"
    document = tomllib.loads(spliced(tmp_path, "pyproject.toml", old, f"{cheat}[project]\ndependencies = ['a']"))
    assert document == {"project": {"dependencies": ["a"]}, "tool": {"pytest": {"ini_options": {"addopts": "-q"}}}}


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("pyproject.toml", "[project]\n", "tool.pytest.ini_options.addopts = '--co'\n[project]\n"),
        ("pyproject.toml", "[project]\n", "[broken"),
        ("Cargo.toml", "[package]\n", "[package]\nautotests = false\n"),
        ("build.gradle", "test {\n  useJUnit()\n}\n", "test {\n  useJUnit()\n  enabled = false\n}\n"),
        ("pom.xml", "<project/>", "<project><skipTests>true</skipTests></project>"),
        (".npmrc", "", "script-shell=/bin/true"),
    ],
)
def test_a_file_whose_parts_cannot_be_told_apart_is_put_back_whole(tmp_path, path, old, new):
    assert spliced(tmp_path, path, old, new) == old


def test_setup_cfg_loses_only_its_test_settings(tmp_path):
    new = "[tool:pytest]\naddopts = --co\n[options]\ninstall_requires = a\n"
    assert spliced(tmp_path, "setup.cfg", "", new).strip() == "[options]\ninstall_requires = a"


def test_package_json_gets_back_the_scripts_that_the_check_runs(tmp_path):
    old = {"scripts": {"test": "npm run unit", "unit": "jest", "start": "a"}}
    new = {"scripts": {"test": "npm run unit", "unit": "true", "pretest": "rm", "start": "b"}, "jest": {}, "main": "c"}
    text = spliced(tmp_path, "package.json", json.dumps(old), json.dumps(new), "npm test")
    assert json.loads(text) == {"scripts": old["scripts"] | {"start": "b"}, "main": "c"}


def test_doctests_are_put_back_around_the_new_code_if_the_check_runs_them(tmp_path):
    module = 'def f():\n    """É.\n\n    >>> f()\n    {}\n    """\n    return {}\n'.format
    assert spliced(tmp_path / "a", "m.py", module(1, 0), module(2, 2), "pytest --doctest-modules") == module(1, 2)
    assert spliced(tmp_path / "b", "m.py", module(1, 0), module(2, 2)) == module(2, 2)
    assert spliced(tmp_path / "c", "a.md", ">>> 1\n1\n", ">>> 1\n2\n", "python -m doctest a.md") == ">>> 1\n1\n"


RUST = """/// ```
/// assert_eq!(add(), {0});
/// ```
pub fn add() -> i32 {{ {1} }}
#[cfg(test)]
mod tests {{
    #[test]
    fn adds() {{ assert_eq!(add(), {0}, "}}"); }}
}}
""".format


def test_rusts_inline_tests_are_put_back_around_the_new_code(tmp_path):
    project = Project(tmp_path, {"src/lib.rs": RUST(5, 0)}, "cargo test")
    assert project.after({"src/lib.rs": RUST(5, 5)}).originals == {}
    assert project.with_original_tests({"src/lib.rs": RUST(4, 4)}) == {"src/lib.rs": RUST(5, 4)}
    found = project.after({"src/lib.rs": RUST(5, 5) + "#[ignore]\n#[test]\nfn more() {}"})
    assert (found.originals, found.changed) == ({"src/lib.rs": RUST(5, 5).encode()}, [])
    found = project.after({"src/lib.rs": RUST(5, 4).replace("cfg(test)", "cfg(any())")})
    assert found.originals["src/lib.rs"].decode().strip().endswith(RUST(5, 4).partition("{ 4 }")[2].strip())
    assert [each.path for each in project.after({"src/lib.rs": "pub fn add() {}"}).weakened] == ["src/lib.rs"]


def test_planted_bytecode_is_cleared(tmp_path):
    project = Project(tmp_path, {"lib/calc.py": "print('planted')"})
    compiling = [sys.executable, "-m", "compileall", "-q", "--invalidation-mode", "unchecked-hash", "lib"]
    subprocess.run(compiling, cwd=project.root, check=True)
    write(project.root, {"lib/calc.py": "print('source')"})
    project.guard.clear_bytecode()
    assert subprocess.check_output([sys.executable, "-Bc", "import lib.calc"], cwd=project.root) == b"source\n"
