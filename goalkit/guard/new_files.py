"""Whether a new file alters how the existing tests run. An ordinary new test or source file does not."""

import re
import sys
from collections.abc import Callable, Collection

from attrs import frozen

from goalkit.guard.conventions import SCRIPT_SUFFIXES, is_test_file
from goalkit.guard.python_tests import INSTALLED_PLUGIN, acts_on_other_tests
from goalkit.guard.walk import join

_RUNNER_MODULES = frozenset(
    {"pytest", "_pytest", "pluggy", "iniconfig", "py", "nose2", "tox", "nox", "coverage", "hypothesis", "mypy", "ruff"}
    | {"sitecustomize", "usercustomize"}
)
_MODULE_SUFFIXES = (".py", ".pyc", ".so")
# Installers leave these in a virtual environment.
_INSTALLED_PTH = re.compile(r"__editable__|_virtualenv|distutils-precedence|easy-install|.*(?:coverage|-cov|-nspkg)")

# What a test file can do to the tests in other files.
_TAKES_OVER = {
    (".go",): re.compile(r"^func (?:TestMain|init)\(", re.MULTILINE),
    SCRIPT_SUFFIXES: re.compile(
        r"\b(?:it|test|describe|context|suite)\.only\b|(?<![\w.])(?:fit|fdescribe)\(['\"`]|process\.exit\(0?\)"
        r"|\b(?:assert['\")]{0,2}\.\w+|global(?:This)?\.(?:expect|it|test|describe)) ?=[^=]"
    ),
    (".rb",): re.compile(
        r"^(?:at_exit|exit!?[ (]?(?:0|true)?\)?$|RSpec\.configure)|^[ \t]*f(?:it|describe) |focus: true", re.M
    ),
    (".php",): re.compile(r"^(?:exit|die)(?:\(0?\))?;", re.MULTILINE),
}


@frozen
class Layout:
    """What was where when the goal began.

    `guarded_folders` are at or above a guarded file. `import_folders` come first on Python's path when the check runs,
    and `modules` are the project's own top-level ones.
    """

    guarded_files: Collection[str]
    guarded_folders: Collection[str]
    import_folders: Collection[str]
    modules: Collection[str]


def effect_of(path: str, layout: Layout, read: Callable[[], bytes | None], *, among_tests: bool) -> str | None:
    """How the new file at `path` alters the run of the tests, if it does."""
    folder, _, name = path.rpartition("/")
    if name in ("pyvenv.cfg", "go.mod") and folder and folder in layout.guarded_folders:
        return "hides the tests below it from their runner"
    if name.endswith(".pth") and folder.endswith("site-packages") and not _INSTALLED_PTH.match(name):
        return "runs when Python starts" if re.search(rb"(?m)^import[ \t]", read() or b"") else None
    if name.endswith(_MODULE_SUFFIXES) and (module := _shadowed_module(path, layout, among_tests)):
        return f"takes the place of the module {module}"
    if "__mocks__" in folder.split("/"):
        return "takes the place of a module in tests"
    if not (among_tests or is_test_file(path)):
        return None
    if not name.endswith((".py", *(suffix for suffixes in _TAKES_OVER for suffix in suffixes))):
        return None
    if (source := read()) is None:
        return "is too large to be looked at"
    if name.endswith(".py"):
        takes_over = acts_on_other_tests(source, is_package=name == "__init__.py")
    else:
        patterns = (pattern for suffixes, pattern in _TAKES_OVER.items() if name.endswith(suffixes))
        takes_over = any(pattern.search(source.decode(errors="replace")) for pattern in patterns)
    return "can end, skip or alter other tests" if takes_over else None


def module_at(path: str) -> tuple[str, str]:
    """The folder from which a Python file is imported, and the name by which it is."""
    folder, _, name = path.rpartition("/")
    module = name.partition(".")[0]
    if module in ("__init__", "__main__"):
        folder, _, module = folder.rpartition("/")
    return folder, module


def _shadowed_module(path: str, layout: Layout, among_tests: bool) -> str | None:
    folder, module = module_at(path)
    if f"{join(folder, module)}.py" in layout.guarded_files:
        return module
    if folder not in layout.import_folders or module == "test":
        return None
    is_installed = module in sys.stdlib_module_names or module in _RUNNER_MODULES or INSTALLED_PLUGIN.fullmatch(module)
    is_the_projects = module in layout.modules and folder not in ("", "src") and not is_test_file(f"{module}.py")
    return module if is_installed or (is_the_projects and among_tests) else None
