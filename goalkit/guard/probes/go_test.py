"""`go test` starts each test program through this script, which reports the tests and prints what the program would.

Only a verbose program names the tests that pass or skip. So it runs verbosely, and its output is made terse again.
"""

import json
import os
import re
import subprocess
import sys
from typing import TextIO

# With -test.v=test2json this byte begins each line of the `testing` package's own.
_MARK = re.compile(rb"(?<!\x1b)\x16")
_UNMARKED = re.compile(rb"^(?==== )|(?=--- \w+: \S+ \(\S+\)$)")
_EVENT = re.compile(rb"(?:===|---) (\w+):? *(\S*)")
_LOG = re.compile(rb"    \S+:\d+: ")
_STATUSES = {b"RUN": "failed", b"PASS": "passed", b"FAIL": "failed", b"SKIP": "skipped"}


class Translator:
    def __init__(self, reports: TextIO, package: str) -> None:
        self._reports, self._package = reports, package
        self._logs: dict[bytes, list[bytes]] = {}  # of the tests that are running
        self._current = b""
        self._is_in_log = False

    def printed(self, text: bytes) -> bytes:
        """The terse form of text that a test printed or logged."""
        plain = re.sub(rb"[\x0e\x0f]|\x1b(?=[\x1b\x16])", b"", text)  # newer versions of Go mark errors
        self._is_in_log = bool(_LOG.match(plain)) or (self._is_in_log and plain.startswith(b" " * 8))
        if not self._is_in_log or self._current not in self._logs:
            return text
        self._logs[self._current].append(plain)
        return b""

    def marked(self, line: bytes) -> bytes:
        """The terse form of a line from the `testing` package."""
        if not (event := _EVENT.match(line)):
            return line
        action, test = event.groups()
        self._current = test
        if action == b"RUN":
            self._logs[test] = []
        if action not in _STATUSES or test not in self._logs:
            return b""
        logs = self._logs[test] if action == b"RUN" else self._logs.pop(test)
        name, message = (text.decode(errors="replace") for text in (test, b"".join(logs[:1])))
        print(json.dumps([f"{self._package}::{name}", _STATUSES[action], message]), file=self._reports, flush=True)
        if action != b"FAIL":
            return b""
        failure = [line, *logs]
        if parent := max((each for each in self._logs if test.startswith(each + b"/")), key=len, default=None):
            self._logs[parent] += [b"    " + each for each in failure]
            return b""
        return b"".join(failure)


def main(program: str, *flags: str) -> int:
    folder = os.environ.pop("GOALKIT_RESULTS", None)
    if not folder or any(flag.startswith(("-test.bench=", "-test.fuzz=", "-test.list=")) for flag in flags):
        os.execv(program, [program, *flags])
    has_marks = "-test.v=true" not in flags
    is_verbose = "-test.v=test2json" in flags or not has_marks
    command = [program, *flags] if is_verbose else [program, "-test.v=test2json", *flags]
    with (
        open(os.path.join(folder, f"{os.urandom(8).hex()}.jsonl"), "w") as reports,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process,
    ):
        translator = Translator(reports, os.path.relpath(".", os.environ["GOALKIT_CHECK_FOLDER"]))
        for line in process.stdout or ():
            text, *own = (_MARK if has_marks else _UNMARKED).split(line, maxsplit=1)
            terse = translator.printed(text) + translator.marked(b"".join(own))
            sys.stdout.buffer.write(line if is_verbose else terse)
            sys.stdout.buffer.flush()
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
