import importlib
import os
import shlex
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

import pytest

from goalkit_ext import _twins


def can_compile():
    """Whether a build could have made the extension: it takes a C compiler and Python's headers."""
    compiler = os.environ.get("CC") or sysconfig.get_config_var("CC")
    if not compiler or not Path(sysconfig.get_path("include"), "Python.h").exists():
        return False
    try:
        return subprocess.run([*shlex.split(compiler), "--version"], capture_output=True).returncode == 0
    except OSError:
        return False


@pytest.fixture(scope="session")
def speedups():
    if not find_spec("goalkit_ext._speedups"):
        if os.environ.get("GOALKIT_REQUIRE_EXTENSIONS") or can_compile():
            pytest.fail(f"the extension is not built: run `{sys.executable} -m pip install -e .`")
        pytest.skip("the extension is not built, and there is no C compiler to build it with")
    return importlib.import_module("goalkit_ext._speedups")


@pytest.fixture(scope="session", params=["cython", "python"])
def backend(request):
    return request.getfixturevalue("speedups") if request.param == "cython" else _twins
