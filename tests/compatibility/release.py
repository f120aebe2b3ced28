"""The releases, taken from git, to be run in processes of their own."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

# The commit that released each version of the stored format.
COMMITS = {1: "277b856", 2: "a6d4b42"}
REPOSITORY = Path(__file__).parents[2]


class Checkout:
    """Runs Python so that `import goalkit` finds the package in `folder`, with this environment's dependencies."""

    def __init__(self, folder, format_version=None):
        self.folder, self.format_version = folder, format_version
        self.environment = {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath]),
            "PYTHONPATH": str(folder),
            "PYTHONUTF8": "1",
            "GOALKIT_NO_EXTENSIONS": "1",  # the compiled kernels that are installed belong to the working tree
        }

    def start(self, *arguments, **options):
        """`python ARGUMENTS` as a `Popen` in text mode. -P keeps the current folder off the import path."""
        command = [sys.executable, "-P", *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, encoding="utf-8", **options)

    def run(self, *arguments, check=True, settings=None, **options):
        """`python ARGUMENTS`, run to its end, with its output captured. `settings` add to its environment."""
        command, environment = [sys.executable, "-P", *map(str, arguments)], self.environment | (settings or {})
        done = subprocess.run(command, env=environment, encoding="utf-8", capture_output=True, **options)
        assert not (check and done.returncode), done.stderr
        return done


def install_release(folder, format_version):
    commit = COMMITS[format_version]
    try:
        archive = subprocess.check_output(["git", "archive", commit, ":!tests"], cwd=REPOSITORY)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"this copy of the project has no git history that reaches {commit}")
    subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
    release = Checkout(folder, format_version)
    assert Path(release.run("-c", "import goalkit; print(goalkit.__file__)").stdout).is_relative_to(folder)
    return release
