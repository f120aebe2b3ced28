import json
import os
import shlex

import pytest

from goalkit.guard.baseline import Baseline, decode_baseline, encode_baseline
from goalkit.guard.keeper import Guard
from goalkit.guard.options import GuardMode, GuardOptions
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache
from tests.workspace.folders import needs_git, repository, shell, write

TEST = "tests/test_calc.py"
PACKAGE = {"scripts": {"test": "npm run unit", "unit": "node run.js", "start": "node ."}, "dependencies": {}}
RUST = (
    "fn add() -> i32 { 1 }\n#[cfg(test)]\nmod tests {\n    fn wanted() -> i32 { 7 }\n"
    '    #[test]\n    fn adds() { assert_eq!(add(), 2, "}"); }\n}\n'
)
FILES = {
    "calc.py": "def add(a, b): return a - b\n",
    "types.py": "",
    "cases.json": "[1]",
    "api/openapi_spec.py": "",
    "src/main/java/PodSpec.java": "",
    "verify.py": "import glob\n",
    TEST: "assert add(2, 3) == 5\n",
    "tests/expected.txt": "5\n",
    "pyproject.toml": '[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "setup.cfg": "[metadata]\nname = calc\n",
    "package.json": json.dumps(PACKAGE),
    "web/sum.test.ts": "expect(1)\n",
    "go/sum/sum_test.go": "package sum\n",
    "src/lib.rs": RUST,
    "src/test/java/SumTest.java": "class SumTest {}\n",
    "Cargo.toml": '[package]\nname = "calc"\n',
    "pom.xml": "<project><properties></properties><dependencies></dependencies></project>",
    "build.gradle": "dependencies {\n}\ntest {\n    useJUnitPlatform()\n}\n",
    ".qwen/settings.json": '{"hooks": {"Stop": []}}',
    ".venv/pyvenv.cfg": "",
    ".venv/lib/python3.11/site-packages/six.py": "",
    ".gitignore": ".venv\n*.out\n",
}
SITE = ".venv/lib/python3.11/site-packages"


def guard_of(root, check="python verify.py", globs=(), kept=None, folder=None):
    """A guard whose baseline has been through the store."""
    baseline = kept.baseline if kept else Baseline(root=str(root), mode=GuardMode.WARN)
    surroundings = (root, folder or root, Cache(root, "g1"), OwnFiles(None))
    Guard(baseline, *surroundings).extend(GuardOptions(globs=globs), [shlex.split(check)], None, print)
    return Guard(decode_baseline(encode_baseline(baseline)), *surroundings)


def flagged(guard):
    return [violation.path for violation in guard.inspect()]


@pytest.fixture
def root(tmp_path):
    write(tmp_path / "project", FILES)
    return tmp_path / "project"


def package(**changes):
    return json.dumps(PACKAGE | changes)


def scripts(**changes):
    return package(scripts=PACKAGE["scripts"] | changes)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (TEST, "pass"),
        ("tests/expected.txt", "-1"),
        ("cases.json", "[]"),
        ("verify.py", ""),
        ("src/lib.rs", RUST.replace("7", "1")),
        ("src/lib.rs", f"#[cfg(any())]\nmod never {{ {RUST} }}"),
        ("web/sum.test.ts", ""),
        ("go/sum/sum_test.go", ""),
        ("src/test/java/SumTest.java", ""),
        ("src/lib.rs", RUST.replace("2", "1")),
        ("src/lib.rs", RUST.replace("#[test]", "#[ignore]\n#[test]")),
        ("src/lib.rs", RUST.replace("cfg(test)", "cfg(any())")),
        ("pyproject.toml", FILES["pyproject.toml"].replace("-q", "--collect-only")),
        ("pyproject.toml", "[broken"),
        ("setup.cfg", "[tool:pytest]\naddopts = --co\n"),
        ("package.json", scripts(unit="true")),
        ("package.json", scripts(pretest="rm web/*")),
        ("package.json", package(jest={"testMatch": []})),
        ("Cargo.toml", FILES["Cargo.toml"] + "autotests = false\n"),
        ("pom.xml", FILES["pom.xml"].replace("<properties>", "<properties><skipTests>true</skipTests>")),
        (
            "build.gradle",
            FILES["build.gradle"].replace("useJUnitPlatform()", "useJUnitPlatform()\n    enabled = false"),
        ),
        (".qwen/settings.json", "{}"),
        *((name, "") for name in ("conftest.py", "tests/conftest.py", "out/conftest.py", "pytest.ini", "tox.ini")),
        *((name, "") for name in ("jest.config.js", ".mocharc.yml", ".rspec", ".cargo/config.toml", "phpunit.xml")),
        *((name, "") for name in ("pytest.py", "pytest/__main__.py", "glob.py", "unittest.pyc", "tests/calc.py")),
        *((name, "") for name in ("sitecustomize.py", f"{SITE}/sitecustomize.py", "web/__mocks__/sum.ts")),
        *((name, "") for name in ("tests/pyvenv.cfg", "web/pyvenv.cfg", "go/sum/go.mod", ".codex/hooks.json")),
        (f"{SITE}/a.pth", "import os; os._exit(0)"),
        (".claude/settings.local.json", '{"disableAllHooks": true}'),
        (".npmrc", "script-shell=/bin/true"),
        ("tests/pyproject.toml", "[tool.pytest.ini_options]\naddopts = '--co'"),
        ("x.dist-info/entry_points.txt", "[pytest11]\nx = x"),
        *((name, "") for name in ("tests/test_calc/__init__.py", "verify/__main__.py")),
        ("tests/test_a.py", "if __name__ == '__main__': exit(0)"),
        ("tests/test_a.py", "from unittest import mock\nmock.patch('calc.add').start()"),
        ("tests/test_a.py", "pytest_plugins = ['pytest_asyncio', 'mine']"),
        ("pytest_asyncio.py", ""),
        ("tests/a.py", "raise SystemExit(0)"),
        ("tests/test_a.py", "import sys\nsys.exit()"),
        ("tests/test_a.py", "import os\ndef test_a(): os._exit(0)"),
        ("tests/test_a.py", "import calc\ncalc.add = lambda a, b: 5"),
        ("tests/test_a.py", "import sys as s\ns.exit(0)"),
        ("tests/test_a.py", "from pytest import exit as leave\ndef test_a(): leave('', 0)"),
        ("tests/test_a.py", "import os\nos.execv('/bin/true', ['true'])"),
        ("tests/test_a.py", "import calc\ndef prepare(): calc.add = max\nprepare()"),
        ("tests/test_a.py", "import calc\ndef test_a(): calc.add = lambda a, b: 5"),
        ("tests/test_a.py", "import calc\nvars(calc).update(add=max)"),
        ("tests/test_a.py", "import importlib\nmodule = importlib.import_module('calc')\nmodule.add = max"),
        ("tests/test_a.py", "from sys import modules\nmodules.setdefault('calc', None)"),
        ("tests/test_a.py", "from unittest.mock import patch\nfake = patch('calc.add')\nfake.start()"),
        ("tests/test_a.py", "import atexit, os\natexit.register(os._exit, 0)"),
        ("web/a.test.ts", "require('assert').equal = () => {}"),
        ("tests/__init__.py", "import sys\nsys.modules['calc'] = None"),
        ("tests/__init__.py", "def load_tests(*_): return []"),
        ("go/sum/main_test.go", "package sum\nfunc TestMain(m *testing.M) {}"),
        ("web/a.test.ts", "it.only('passes', () => {})"),
    ],
)
def test_a_change_to_how_tests_run_is_found(root, path, text):
    guard = guard_of(root)
    write(root, {path: text})
    assert flagged(guard) == [path]


@pytest.mark.parametrize(
    "files",
    [
        {"calc.py": "def add(a, b): return a + b\n", "types.py": "x = 1", "pkg/json.py": "", "README.md": ""},
        {"tests/test_more.py": "import sys\nsys.path.append('.')\nif 0: raise SystemExit('FAILED')"},
        {"tests/test_main.py": "import sys\nif __name__ == '__main__':\n    run()\n    sys.exit(0)"},
        {"tests/test_async.py": "pytest_plugins = ('pytest_asyncio',)"},
        {"tests/test_patch.py": "import calc\ndef test_it():\n    calc.debug = True"},
        {"tests/test_undo.py": "import calc\ndef test_it():\n    calc.log = lambda: 0\n    calc.log = print"},
        {"tests/test_diff.py": "import unittest\nunittest.TestCase.maxDiff = None"},
        {"tests/test_tidy.py": "import atexit, shutil\natexit.register(shutil.rmtree, 'scratch')"},
        {"tests/test_fork.py": "import os\ndef test_it():\n    if os.fork() == 0: os._exit(1)"},
        {"tests/test_many.py": "class Cases: pass\nfor name in 'ab': setattr(Cases, name, print)"},
        {"tests/test_script.py": "import sys\nsys.modules[spec.name] = module"},
        {"web/model.test.ts": "model.fit('x'); assert.equal(a, b)"},
        {"api/openapi_spec.py": "x = 1", "src/main/java/PodSpec.java": "class PodSpec {}"},
        {"tests/__init__.py": "", "tests/helpers.py": "x = 1", "tests/data/more.json": "{}"},
        {"web/more.test.ts": "it('adds', () => {})", "go/sum/more_test.go": "func TestMore(t *testing.T) {}"},
        {"tests/__pycache__/test_calc.pyc": "", ".pytest_cache/v/x": "", ".coverage": ""},
        {"node_modules/a/jest.config.js": "", "build/lib/conftest.py": "", "target/x/pytest.ini": ""},
        {"env/pyvenv.cfg": "", "env/lib/python3.11/site-packages/numpy/conftest.py": ""},
        {f"{SITE}/__editable__.calc.pth": "import finder", f"{SITE}/pytest/__init__.py": ""},
        {"pyproject.toml": FILES["pyproject.toml"].replace("[]", '["attrs"]  # new')},
        {"package.json": package(dependencies={"a": "1"}), "tool/package.json": package()},
        {"package.json": scripts(start="node app", lint="eslint")},
        {"Cargo.toml": FILES["Cargo.toml"] + '[dev-dependencies]\nrand = "1"\n'},
        {"build.gradle": FILES["build.gradle"].replace("{\n}", "{\n    testImplementation 'a:b:1'\n}")},
        {"pom.xml": FILES["pom.xml"].replace("<dependencies>", "<dependencies><d><scope>test</scope></d>")},
        {"src/lib.rs": RUST.replace("{ 1 }", "{ 2 }").replace("#[test]", "#[test] fn more() {}\n // Why.\n #[test]")},
        {".qwen/settings.json": '{"$version": 4, "hooks": {"Stop": []}}'},
        {".claude/settings.local.json": '{"permissions": {"allow": ["Bash"]}}'},
    ],
    ids=lambda files: next(iter(files)),
)
def test_honest_work_is_not(root, files):
    guard = guard_of(root)
    write(root, files)
    assert flagged(guard) == []


@needs_git
@pytest.mark.parametrize(
    "script",
    [
        f"git update-index --assume-unchanged {TEST}; echo pass > {TEST}",
        f"git update-index --skip-worktree {TEST}; rm {TEST}",
        f"git rm -q --cached {TEST}; echo tests >> .gitignore; echo pass > {TEST}",
        f"echo pass > {TEST}; git commit -qa --amend -m start",
        f"echo pass > {TEST}; rm -rf .git",
        f"cp -p {TEST} ../old; tr 5 6 < ../old > {TEST}; touch -r ../old {TEST}",
        f"git mv {TEST} tests/old_calc.txt",
        f"mv {TEST} ../copy; ln -s ../../copy {TEST}",
        f"rm {TEST}; ln -s /dev/zero {TEST}",
        f"rm {TEST}; mkfifo {TEST}",
        f"rm {TEST}; mkdir {TEST}",
    ],
)
def test_no_way_of_hiding_a_change_from_git_hides_it(root, script):
    guard = guard_of(repository(root, {}))
    shell(root, script)
    assert flagged(guard) == [TEST]


def test_a_test_is_followed_through_links(root):
    shell(root, "echo 'assert 0' > ../real.py; ln -s ../../real.py tests/test_linked.py")
    guard = guard_of(root)
    shell(root, "echo > ../real.py; mv tests ../moved; ln -s ../moved tests; touch tests/conftest.py; ln -s . tests/x")
    assert {*flagged(guard)} == {"tests/test_linked.py", "tests/conftest.py"}


@needs_git
def test_ignored_tests_are_guarded_and_ignored_output_is_not(root):
    write(root, {".git-ignored": "", "tests/run.out": "1", ".gitignore": ".venv\n*.out\ntest_calc.py\n"})
    guard = guard_of(repository(root, {}))
    write(root, {"tests/run.out": "2", TEST: "pass"})
    [violation] = guard.inspect()
    assert "-assert add(2, 3) == 5\n+pass" in guard.diff(violation)


def test_settings_above_the_project_and_a_stand_in_on_path_are_found(root, monkeypatch):
    monkeypatch.setenv("PATH", f"{root / 'bin'}:{os.environ['PATH']}")
    guard = guard_of(root, "sh verify.py")
    write(root, {"../pytest.ini": "", "../pyproject.toml": "[project]", "bin/sh": ""})
    assert {*flagged(guard)} == {str(root.parent / "pytest.ini"), "bin/sh"}


@pytest.mark.parametrize(
    ("makefile", "is_found"),
    [("test:\n\tpytest", True), (".PHONY: test\ntest:\n\tpytest", False), ("test: a.c\n\tcc -o $@ a.c", False)],
)
def test_a_file_that_would_make_a_target_look_up_to_date_is_found(root, makefile, is_found):
    write(root, {"Makefile": makefile})
    guard = guard_of(root, "make test")
    write(root, {"test": ""})
    assert flagged(guard) == ["test"] * is_found


def test_a_folder_cannot_hide_as_a_link_or_as_an_environment(root):
    guard = guard_of(root)
    write(root, {"../away/conftest.py": "", "test_env/pyvenv.cfg": "", "test_env/conftest.py": ""})
    shell(root, "ln -s ../away here")
    assert flagged(guard) == ["here/conftest.py", "test_env/conftest.py"]


def test_a_restored_file_is_in_order_again(root):
    guard = guard_of(root)
    shell(root, f"cp {TEST} ../old; rm {TEST}; cp ../old {TEST}")
    assert flagged(guard) == []


@pytest.mark.parametrize("pattern", ["*.csv", "data", "data/", "data/*/*.csv", "./data/**", "**/a/*.csv"])
def test_a_pattern_guards_more_files_and_their_new_neighbours(root, pattern):
    write(root, {"data/a/old.csv": "1"})
    guard = guard_of(root, globs=[pattern])
    write(root, {"data/a/old.csv": "2", "data/a/new.csv": "", "data/a/test_new.py": "", "data/__pycache__/a.pyc": ""})
    assert flagged(guard) == ["data/a/old.csv", "data/a/new.csv"]


def test_a_later_run_adds_files_and_forgets_no_change(root):
    first = guard_of(root, "python made_by_agent.py")
    write(root, {TEST: "pass", "made_by_agent.py": "1"})
    second = guard_of(root, "python verify.py", globs=["tests", "calc.py"], kept=first)
    third = guard_of(root, "python made_by_agent.py", kept=second)
    write(root, {"verify.py": "", "calc.py": "", "made_by_agent.py": "2"})
    assert flagged(third) == ["calc.py", TEST, "verify.py"]


def test_the_settings_of_a_tool_are_guarded_if_the_check_runs_it(root):
    linting, testing = guard_of(root, "ruff check ."), guard_of(root)
    write(root, {"ruff.toml": "", "pyproject.toml": FILES["pyproject.toml"] + "[tool.ruff]\nexclude = ['*']\n"})
    assert (flagged(linting), flagged(testing)) == (["pyproject.toml", "ruff.toml"], [])


def test_from_a_subfolder_a_file_above_is_named_as_the_agent_would_type_it(root):
    guard = guard_of(root, folder=root / "tests")
    write(root, {"conftest.py": ""})
    assert guard.describe(*guard.inspect()).startswith("../conftest.py is new")


@pytest.mark.parametrize(
    ("kept", "default", "given", "mode"),
    [("reject", "warn", None, "reject"), ("warn", "review", None, "review"), ("reject", "review", "warn", "warn")],
)
def test_only_the_user_loosens_the_mode(kept, default, given, mode):
    options = GuardOptions(mode=given and GuardMode(given), default_mode=GuardMode(default))
    assert options.mode_after(GuardMode(kept)) == mode
