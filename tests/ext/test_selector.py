import inspect
import os
import subprocess
import sys

import goalkit_ext
from goalkit_ext import _twins, kernels

REPORT = "from goalkit_ext import BACKEND, json_size; print(BACKEND, json_size.__module__)"


def loaded(no_extensions, setup="pass"):
    environment = {**os.environ, "GOALKIT_NO_EXTENSIONS": no_extensions}
    command = [sys.executable, "-c", f"{setup}; {REPORT}"]
    return subprocess.check_output(command, env=environment, text=True).split()


def test_the_extension_is_the_default(speedups):
    assert loaded("") == ["cython", speedups.__name__]


def test_the_environment_picks_the_twins():
    assert loaded("1") == ["python", _twins.__name__]


def test_a_missing_extension_falls_back_to_the_twins():
    hide = "import sys; sys.modules['goalkit_ext._speedups'] = None"
    assert loaded("", hide) == ["python", _twins.__name__]


def test_only_five_names_are_public():
    assert goalkit_ext.__all__ == ["BACKEND", "json_size", "truncate_utf8", "truncate_utf8_tail", "utf8_size"]


def test_every_kernel_has_a_twin_with_its_signature_and_is_offered(speedups):
    def described(module):
        return {
            name: (inspect.getdoc(f), [(p.name, p.kind) for p in inspect.signature(f).parameters.values()])
            for name, f in inspect.getmembers(module, inspect.isroutine)
            if not name.startswith("_")
        }

    assert described(speedups) == described(_twins) == described(kernels)
