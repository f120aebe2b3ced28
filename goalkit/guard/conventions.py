"""The names by which the main languages know tests and their runners' settings. Paths use forward slashes."""

import fnmatch
import re
import sys
from collections.abc import Collection
from functools import cache

SCRIPT_SUFFIXES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts")
SOURCE_SUFFIXES = (
    *SCRIPT_SUFFIXES,
    *(".py", ".pyi", ".go", ".rs", ".rb", ".php", ".java", ".kt", ".scala", ".groovy", ".cs", ".fs", ".swift"),
    *(".c", ".h", ".cc", ".cpp", ".cxx", ".hpp", ".m", ".ex", ".exs", ".erl", ".hs", ".ml", ".clj", ".dart"),
    *(".lua", ".pl", ".r", ".R", ".jl", ".zig", ".sh", ".bash", ".sql", ".vue", ".svelte"),
)

ASSERTION = re.compile(
    r"\bassert|\bAssertionError|\bexpect\w*[.(]|\.should\b|\braises\(|\bt\.(?:Error|Fatal|Fail|is|deepEqual|equal)"
    r"|\brequire\.[A-Z]|\breturn [\w()]+ ===? [\w()]+;?$",
    re.MULTILINE,
)


@cache
def _any_of(globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs.split())))


_TEST_STEMS = _any_of(
    "test tests test[_-]* *[_.-]test *[_.-]tests *_unittest *.cy *.e2e* *_SUITE testutil* testhelper* runtests"
)
_SPEC_SUFFIXES = (*SCRIPT_SUFFIXES, ".rb", ".lua", ".sh", ".ex", ".exs", ".clj")
_TEST_DATA_STEMS = _any_of("expected expected[_.-]* *[_.-]expected golden golden[_.-]* cases test*cases test[_-]data")
_CLASS_TEST_STEMS = _any_of("*Test *Tests *TestCase *Spec *Suite *[a-z]IT Test[A-Z]*")
_CLASS_SUFFIXES = (".java", ".kt", ".scala", ".groovy", ".cs", ".fs", ".swift", ".php", ".m", ".hs", ".cpp")
_TEST_SUFFIXES = (".t", ".bats", ".feature", ".snap", ".ambr", ".golden", ".expected", ".phpt", ".robot")
_TEST_FOLDERS = _any_of(
    "[Tt]est [Tt]ests spec e2e cypress testdata test[_-]data testsuite __tests__ __snapshots__ __mocks__ __fixtures__ "
    "*[_.-][Tt]ests *.Test *[a-z]Tests androidTest integrationTest commonTest jvmTest testFixtures "
    "testutil testutils test[_-]utils test[_-]helpers fixtures golden goldens step_definitions"
)
_RUNNER_MODULES = _any_of("pytest pytest_* _pytest pluggy iniconfig py nose2 tox nox coverage hypothesis mypy ruff")

# The whole of such a file decides how tests run, so a new one counts too.
_SETTINGS = _any_of(
    "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc "
    "unittest.cfg nose2.cfg sitecustomize.* usercustomize.* "
    "jest.config.* jest.setup.* vitest.config.* vitest.workspace.* vitest.setup.* setupTests.* .mocharc* mocha.opts "
    "karma.conf.* playwright.config.* cypress.config.* ava.config.* jasmine.json .taprc .nycrc* .c8rc* bunfig.toml "
    "go.work .rspec .rspec-local .simplecov spec_helper.rb rails_helper.rb test_helper.* "
    "phpunit.xml phpunit.xml.dist phpunit.dist.xml Pest.php junit-platform.properties testng.xml org.junit.* "
    "*.runsettings xunit.runner.json *.xctestplan dart_test.yaml .busted .proverc CTestCustom.cmake .bazelrc"
)
_SETTINGS_PATHS = (
    *("/.cargo/config", "/.cargo/config.toml", "/.config/nextest.toml"),
    *("/.mvn/maven.config", "/.mvn/jvm.config"),
)

# These programs read files that their command line does not name. The files are guarded if a check runs the program.
TOOL_SETTINGS = {
    "make": "GNUmakefile [Mm]akefile *.mk",
    "just": "[Jj]ustfile .justfile",
    "rake": "[Rr]akefile Rakefile.rb",
    "task": "[Tt]askfile.y*ml",
    "ruff": "ruff.toml .ruff.toml",
    "mypy": "mypy.ini .mypy.ini",
    "pyright": "pyrightconfig.json",
    "flake8": ".flake8",
    "pylint": "pylintrc .pylintrc",
    "black": "",
    "eslint": "eslint.config.* .eslintrc* .eslintignore",
    "prettier": "prettier.config.* .prettierrc* .prettierignore",
    "biome": "biome.json biome.jsonc",
    "tsc": "tsconfig*.json",
    "clippy": "clippy.toml .clippy.toml",
    "golangci-lint": ".golangci.*",
    "rubocop": ".rubocop*.yml",
    "phpstan": "phpstan*.neon*",
    "shellcheck": ".shellcheckrc",
    "pre-commit": ".pre-commit-config.yaml",
}

_JUDGING_NAME = re.compile(
    r"(?<![a-z])(?:test|spec|check|verif|valid|grade|accept|expect|golden|want|ref(?:erence|s?(?![a-z]))|case|fixture"
    r"|harness|judge|eval|score|assert|smoke)"
)
_JUDGING_WORD = re.compile(
    r"(?<![a-z])(?:test|spec|check|acceptance|expected|golden|want|ref|reference|case|fixture|eval|smoke"
    r"|verify|verification|grade|grading|harness)s?(?![a-z])"
)


def is_test_file(path: str) -> bool:
    name = path.rpartition("/")[2]
    if name.endswith(SOURCE_SUFFIXES):
        stem = name.rpartition(".")[0]
        is_spec = name.endswith(_SPEC_SUFFIXES) and stem.endswith(("_spec", ".spec"))
        is_class = name.endswith(_CLASS_SUFFIXES) and _CLASS_TEST_STEMS.match(stem) and "/src/main/" not in f"/{path}"
        return bool(is_spec or is_class or _TEST_STEMS.match(stem))
    return name.endswith(_TEST_SUFFIXES)


def _is_test_data(name: str) -> bool:
    """Whether the file is named as a test's cases or expected output are, wherever it lies."""
    return not name.endswith(SOURCE_SUFFIXES) and bool(_TEST_DATA_STEMS.match(name.partition(".")[0]))


@cache
def is_test_folder(folder: str) -> bool:
    """Whether this folder, or one above it, is named as a folder of tests is."""
    return any(map(_TEST_FOLDERS.match, folder.split("/")))


def is_settings_file(path: str, tools: Collection[str]) -> bool:
    name = path.rpartition("/")[2]
    if _SETTINGS.match(name) or f"/{path}".endswith(_SETTINGS_PATHS):
        return True
    return any(globs and _any_of(globs).match(name) for globs in map(TOOL_SETTINGS.get, tools))


def is_judging(name: str) -> bool:
    """Whether a name in a command says that its file judges the work, as `verify.py` and `expected.txt` do."""
    return _JUDGING_NAME.search(name.lower()) is not None


def is_only_judging(name: str) -> bool:
    """A folder or a module needs a whole word, since `validator` or `checkout` is more likely the code under test."""
    return _JUDGING_WORD.search(name.lower()) is not None


def is_named_as_test(path: str) -> bool:
    """Whether the file is a test or a test's data, by its name or its folder's."""
    folder, _, name = path.rpartition("/")
    return is_test_folder(folder) or is_test_file(path) or _is_test_data(name)


def is_stand_in(path: str) -> bool:
    """Whether Python, looking in this file's folder first, would import it for a standard module or a test runner."""
    module = module_of(path)
    is_known = module in sys.stdlib_module_names or _RUNNER_MODULES.match(module)
    return path.endswith((".py", ".pyc", ".so")) and bool(is_known)


def module_of(path: str) -> str:
    """The last part of the name by which a source file is imported."""
    folder, _, name = path.rpartition("/")
    stem = name.partition(".")[0]
    return folder.rpartition("/")[2] if stem in ("__init__", "__main__", "index", "mod") else stem


def subject_of(test: str) -> str:
    """What a test is named after: "calc", for test_calc.py or calc.spec.ts. It is empty for any other file."""
    found = re.fullmatch(r"tests?[_-](.+)\.\w+|(.+)[._-](?:tests?|spec)\.\w+", test.rpartition("/")[2])
    return "".join(found.groups("")) if found else ""


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]
