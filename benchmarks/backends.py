"""Running a measurement on each backend. One is chosen at import, so each needs a process of its own."""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from benchmarks.plan import Plan
from benchmarks.timing import Samples, fastest, means

T = TypeVar("T")

# For each side of a comparison, its figures by name.
Results: TypeAlias = dict[str, dict[str, float]]

ROOT = Path(__file__).resolve().parent.parent

# The clone goes last on the path: after `pip install .` only the installed package has the extension.
_WORKER = f"""
import json, pickle, sys
sys.path.append({str(ROOT)!r})
print(json.dumps(pickle.load(sys.stdin.buffer)()))
"""


@cache
def backends() -> tuple[str, ...]:
    built = python("Cython", "import goalkit_ext; print(goalkit_ext.BACKEND)").strip() == b"cython"
    return ("Cython", "Python") if built else ("Python",)


def python(backend: str, code: str, given: bytes = b"") -> bytes:
    """What `code` prints in a new interpreter."""
    environment = os.environ | {
        "GOALKIT_NO_EXTENSIONS": "1" if backend == "Python" else "",
        "PYTHONDONTWRITEBYTECODE": "",
    }
    command = [sys.executable, "-P", "-c", code]
    return subprocess.run(command, input=given, env=environment, stdout=subprocess.PIPE, check=True).stdout


def call_on(backend: str, function: Callable[..., T], *arguments: Any) -> T:
    """`function(*arguments)` in a new interpreter. What it returns must be JSON."""
    result: T = json.loads(python(backend, _WORKER, pickle.dumps(partial(function, *arguments))))
    return result


def on_each(measure: Callable[..., Samples], *arguments: Any) -> dict[str, Callable[[], Samples]]:
    return {backend: partial(call_on, backend, measure, *arguments) for backend in backends()}


def compare(sides: Mapping[str, Callable[[], Samples]], plan: Plan) -> Results:
    """The sides take turns, so that a busy minute does not fall on one alone."""
    rounds = [{side: measure() for side, measure in sides.items()} for _ in range(plan.rounds)]
    return {side: means(fastest(samples[side] for samples in rounds)) for side in sides}
