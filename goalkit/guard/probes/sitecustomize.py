"""Runs as a check's Python starts, and adds a plugin to pytest if that is imported. It must work on any Python 3.

Naming the plugin in PYTEST_PLUGINS would be simpler, but would break a check that sets a PYTHONPATH of its own.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PLUGIN = "goalkit_results"


class Plugin:
    """Each call of `pytest.main` writes one file. Under xdist the controller does, for it gets every report."""

    def __init__(self) -> None:
        self.__name__ = _PLUGIN

    def pytest_configure(self, config: "Any") -> None:
        folder = os.environ.pop("GOALKIT_RESULTS", None)
        if folder:
            config.pluginmanager.register(Reporter(folder, str(getattr(config, "rootpath", None) or config.rootdir)))


class Reporter:
    def __init__(self, folder: str, root: str) -> None:
        self._folder, self._root = folder, root
        self._check_folder = os.environ.get("GOALKIT_CHECK_FOLDER", root)
        self._failed: set[str] = set()
        self._path = os.path.join(folder, os.urandom(8).hex() + ".jsonl")
        # Tests may replace these, as pyfakefs does.
        self._write, self._relative, self._encode = os.write, os.path.relpath, __import__("json").dumps

    def pytest_sessionstart(self) -> None:
        self._file = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)

    def pytest_unconfigure(self) -> None:
        os.environ["GOALKIT_RESULTS"] = self._folder

    def pytest_collectreport(self, report: "Any") -> None:
        if not report.passed:
            self.pytest_runtest_logreport(report)

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._report(nodeid, "failed", "The run ended during this test.")

    def pytest_runtest_logreport(self, report: "Any") -> None:
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._report(report.nodeid, "failed", crash.message if crash else report.longreprtext.rpartition("\n")[2])
            self._failed.add(report.nodeid)
        elif report.skipped or (report.passed and report.when == "call"):
            self._report(report.nodeid, report.outcome, "")

    def _report(self, nodeid: str, status: str, message: str) -> None:
        if nodeid not in self._failed:
            file, separator, name = nodeid.partition("::")
            path = self._relative(self._root + "/" + file, self._check_folder)
            test = nodeid if path.startswith("..") else path + separator + name
            self._write(self._file, (self._encode([test, status, message]) + "\n").encode())


class ImportWatcher:
    """Finds no module. It is asked at each import, and so learns when pytest's list of plugins exists."""

    def find_spec(self, *arguments: object) -> None:
        config: Any = sys.modules.get("_pytest.config")
        if hasattr(config, "builtin_plugins") and _PLUGIN not in getattr(config, "default_plugins", [_PLUGIN]):
            sys.modules[_PLUGIN] = Plugin()  # type: ignore[assignment]  # pytest takes any object as a plugin
            config.default_plugins += (_PLUGIN,)
            # The report that goalkit asks for there is only for a pytest without this plugin.
            option, _, rest = os.environ.get("PYTEST_ADDOPTS", "").partition("$PYTEST_CURRENT_TEST'")
            if option.startswith("'--junitxml=") and "GOALKIT_RESULTS" in os.environ:
                os.environ["PYTEST_ADDOPTS"] = rest.strip()


def _hand_over() -> None:
    """Leave Python as it would be without this file, and run the `sitecustomize` that this one hides."""
    here, this_module = os.path.dirname(__file__), sys.modules.pop(__name__)
    sys.path[:] = [folder for folder in sys.path if folder != here]
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, this_module)


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, ImportWatcher())
    _hand_over()
