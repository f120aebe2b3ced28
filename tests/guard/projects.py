"""Small projects for the guard's tests."""

import os
import shlex
import shutil

import pytest

from goalkit.guard.guard import Guard
from goalkit.workspace.snapshots import Snapshots

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
ENVIRONMENT |= {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "GOTOOLCHAIN": "local", "GOPROXY": "off", "NO_COLOR": "1"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def write(folder, files):
    """A text of None removes the file."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if text is None else (folder / name).write_text(text)


class Project:
    """A folder under a guard whose record has been through the store."""

    def __init__(self, scratch, files, check="pytest -q", *, folder="", kept=None, **options):
        self.root = scratch / "project"
        write(self.root, files)
        self.snapshots = Snapshots(self.root, scratch / "snapshots")
        first = Guard.open(self.snapshots, self.root / folder, kept, checks=[shlex.split(check)], **options)
        first.start, self.warnings = self.snapshots.take(first.also), first.warnings
        self.guard = Guard.open(self.snapshots, self.root / folder, first.encode())

    def after(self, files):
        write(self.root, files)
        return self.guard.inspect(self.snapshots.take(self.guard.also))

    def with_original_tests(self, files):
        """The text of these files while the original tests are in place, after they have been written so."""
        with self.guard.original_tests(self.after(files)):
            return {name: (self.root / name).read_text() if (self.root / name).exists() else None for name in files}
