"""Getting a result for each test from whatever runners a check starts, without changing the check's command.

The environment makes pytest, Node and `go test` load a probe from `probes/`. Each runner's probe writes a file of its
own, with a line of JSON for each report: the test's id, its status and a message. A probe takes `GOALKIT_RESULTS` out
of the environment of the tests, so that a runner which a test starts reports nothing. Cargo's output is read instead.
"""

import glob
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeAlias

from goalkit.guard.results import ResultStatus, TestResults

_Report: TypeAlias = tuple[str, ResultStatus, str]

_PROBES = Path(__file__).with_name("probes")
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_LINE_BYTES = 10_000


@contextmanager
def recording(folder: Path, environment: Mapping[str, str], junit: Sequence[str | Path] = ()) -> Iterator["Recorder"]:
    """Surrounds one run of a check in `folder`. `junit` are the files, folders or globs in which it leaves reports."""
    with tempfile.TemporaryDirectory(prefix="goalkit-results-") as scratch:
        recorder = Recorder(folder, environment, junit, Path(scratch))
        try:
            yield recorder
        finally:
            recorder.close()


class Recorder:
    """Run the check with `environment`, pass its output to `read_output`, and then ask for `results`."""

    def __init__(
        self, folder: Path, environment: Mapping[str, str], junit: Sequence[str | Path], scratch: Path
    ) -> None:
        self._folder, self._junit, self._scratch = folder, junit, scratch
        self._stale_junit = self._junit_files()
        self._cargo = _CargoOutput()
        self._pipe = _JunitPipe(scratch)
        self.environment = {
            **environment,
            "GOALKIT_RESULTS": str(scratch),
            "GOALKIT_CHECK_FOLDER": str(folder.resolve()),
        }
        self._add_pytest_probe()
        self._add_node_probe()
        self._add_go_probe()

    def read_output(self, chunk: bytes) -> None:
        self._cargo.read(chunk)

    def results(self) -> TestResults | None:
        """None if no runner reported. A runner that found no tests gives empty results."""
        self.close()
        fresh = [path for path, stamp in self._junit_files().items() if self._stale_junit.get(path) != stamp]
        if fresh:  # the user's choice stands alone, or a test could be counted under two ids
            runs = [_read_junit(path.read_bytes(), path.name) for path in fresh]
        else:
            runs = [*map(_read_probe_file, sorted(self._scratch.glob("*.jsonl"))), *self._cargo.runs]
            runs += [_read_junit(document, "pytest") for document in self._pipe.documents]
        return TestResults.of(report for run in runs for report in run) if runs else None

    def close(self) -> None:
        self._pipe.close()

    def _prepend(self, name: str, value: str, separator: str = " ") -> None:
        self.environment[name] = separator.join(filter(None, (value, self.environment.get(name))))

    def _add_pytest_probe(self) -> None:
        self._prepend("PYTHONPATH", str(_PROBES), os.pathsep)
        # `PYTHONPATH=src pytest` drops the probe. pytest's own report then serves, unless the project has a use for it.
        settings = [self.environment.get("PYTEST_ADDOPTS", ""), *map(self._text, _PYTEST_SETTINGS)]
        if not any(re.search("junit-?xml", text) for text in settings):
            self.environment.pop("PYTEST_CURRENT_TEST", None)
            self._prepend("PYTEST_ADDOPTS", shlex.quote(f"--junitxml={self._pipe.path}"))

    def _add_node_probe(self) -> None:
        option = f"--require {json.dumps(str(_PROBES / 'node.cjs'), ensure_ascii=False)}"
        self._prepend("NODE_OPTIONS", option)
        # `NODE_OPTIONS=--experimental-vm-modules jest` drops the probe, so a `node` on the PATH puts it back.
        if "NODE_OPTIONS" in self._text("package.json") and (node := self._which("node")):
            self._script("node", f'NODE_OPTIONS={shlex.quote(option)}" $NODE_OPTIONS" exec {shlex.quote(node)} "$@"')
            self._prepend("PATH", str(self._scratch), os.pathsep)

    def _add_go_probe(self) -> None:
        flags = self.environment.get("GOFLAGS", "")
        if go := self._which("go"):
            # GOFLAGS in the environment would hide what `go env -w` has stored. Go before 1.20 cannot mark its reports.
            asking = {**self.environment, "GOTOOLCHAIN": "local"}
            with suppress(OSError, subprocess.SubprocessError):
                answer = subprocess.check_output(
                    [go, "env", "GOFLAGS", "GOVERSION"], env=asking, text=True, stderr=subprocess.DEVNULL, timeout=10
                )
                flags, _, version = answer.partition("\n")
                if re.match(r"go1\.1?\d\b", version):
                    return
        if "-exec" not in flags:
            probe = shlex.join([sys.executable, "-I", "-S", str(_PROBES / "go_test.py")])
            script = self._script("go-exec", f'case $1 in *.test) exec {probe} "$@";; esac\nexec "$@"')
            self.environment["GOFLAGS"] = f"{flags} \"-exec='{script}'\"".lstrip()

    def _script(self, name: str, body: str) -> Path:
        (path := self._scratch / name).write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o700)
        return path

    def _which(self, program: str) -> str | None:
        return shutil.which(program, path=self.environment.get("PATH"))

    def _text(self, name: str) -> str:
        return path.read_text(errors="replace") if (path := self._folder / name).is_file() else ""

    def _junit_files(self) -> dict[Path, tuple[int, int]]:
        """Each report with a stamp, which changes when the file is written."""
        names = {name for each in map(str, self._junit) for name in (each, *glob.glob(each, root_dir=self._folder))}
        paths = (file for name in sorted(names) for file in (self._folder / name, *(self._folder / name).glob("*.xml")))
        return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in paths if path.is_file()}


def _read_probe_file(path: Path) -> list[_Report]:
    """The last report of each test stands: the first only says that it began."""
    reports = {}
    for line in path.read_bytes().splitlines():
        with suppress(ValueError, TypeError):  # the runner was killed in mid-line
            test, status, message = json.loads(line)
            reports[test] = (_encodable(test), ResultStatus(status), _encodable(message))
    return [*reports.values()]


def _encodable(text: object) -> str:
    return _COLOUR.sub("", str(text)).encode(errors="replace").decode()


def _read_junit(document: bytes, name: str) -> list[_Report]:
    import junitparser  # few checks need it, and it is slow to load

    try:
        suites = junitparser.JUnitXml.fromfile(io.BytesIO(document))
    except (SyntaxError, ValueError, junitparser.JUnitXmlError) as error:
        return [(name, ResultStatus.FAILED, f"This JUnit report cannot be read: {error}")]
    reports = []
    for case in (case for suite in suites for case in suite):
        failures = [each for each in case.result if not isinstance(each, junitparser.Skipped)]
        status = ResultStatus.FAILED if failures else ResultStatus.SKIPPED if case.result else ResultStatus.PASSED
        message = next((each.message or each.text or "" for each in failures), "")
        reports.append(("::".join(filter(None, (case.classname, case.name))), status, message))
    return reports


class _JunitPipe:
    """A named pipe that takes the reports of any number of pytest runs, where a file would keep only the last.

    pytest expands variables in the path. Inside a test this one is set, so a nested run writes somewhere else.
    """

    _END = b"\0"

    def __init__(self, folder: Path) -> None:
        self.path = folder / "pytest$PYTEST_CURRENT_TEST"
        self.documents: list[bytes] = []
        os.mkfifo(self.path)
        self._descriptor = os.open(self.path, os.O_RDWR)
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def close(self) -> None:
        if self._reader.is_alive():
            os.write(self._descriptor, self._END)
            self._reader.join()
            os.close(self._descriptor)

    def _read(self) -> None:
        received = bytearray()
        while self._END not in (chunk := os.read(self._descriptor, 1 << 16)):
            received += chunk
        self.documents = [b"<?xml" + each for each in bytes(received + chunk[:-1]).split(b"<?xml")[1:]]


_COLOUR = re.compile(r"\x1b(?:\[[\d;]*m|\(B)")
_CARGO_START = re.compile(r"running \d+ tests?")
_CARGO_TEST = re.compile(r"test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. (ignored)?")
_CARGO_END = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored;")
_DOCTEST_LINE = re.compile(r" ?\(line \d+\)")


class _CargoOutput:
    """Reads what Rust's test programs print: "running 2 tests", a line for each, the failures, and the counts.

    A program that ends before its counts reports nothing, so its tests are found to be gone.
    """

    def __init__(self) -> None:
        self.runs: list[list[_Report]] = []
        self._partial_line = b""
        self._is_running = False
        self._listed: dict[str, ResultStatus] = {}
        self._failures: list[str] | None = None
        self._unnamed = 0

    def read(self, chunk: bytes) -> None:
        *lines, rest = (self._partial_line + chunk).split(b"\n")
        self._partial_line = rest[:_LINE_BYTES]
        for line in lines:
            if self._is_running or line.startswith(b"running "):
                self._read_line(_COLOUR.sub("", line[:_LINE_BYTES].decode(errors="replace")).rstrip("\r"))

    def _read_line(self, line: str) -> None:
        if _CARGO_START.fullmatch(line) and self._failures is None:
            self._is_running, self._listed = True, {}
        elif counts := _CARGO_END.match(line):
            self._end_run(passed=int(counts[1]), failed=int(counts[2]), ignored=int(counts[3]))
        elif line == "failures:":  # the last such list has only names
            self._failures = []
        elif self._failures is not None:
            self._failures += [line.strip()] if line.startswith("    ") else []
        elif self._is_running and (test := _CARGO_TEST.match(line)):
            self._listed[test[1]] = ResultStatus.SKIPPED if test[2] else ResultStatus.PASSED

    def _end_run(self, *, passed: int, failed: int, ignored: int) -> None:
        if self._listed:
            statuses = self._listed | dict.fromkeys((self._failures or [])[:failed], ResultStatus.FAILED)
            # A doctest is named for its line, which moves.
            run = [(_DOCTEST_LINE.sub("", test), status, "") for test, status in statuses.items()]
        else:  # `cargo test -q` names only the failures
            run = [(f"cargo test[{test}]", ResultStatus.FAILED, "") for test in (self._failures or [])[:failed]]
            for status in [ResultStatus.PASSED] * passed + [ResultStatus.SKIPPED] * ignored:
                self._unnamed += 1
                run.append((f"cargo test[{status} {self._unnamed}]", status, ""))
        self.runs.append(run)
        self._is_running, self._listed, self._failures = False, {}, None
