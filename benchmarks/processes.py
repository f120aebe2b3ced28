"""Running a measurement in a new interpreter, so that it bears no other's heap, imports or threads."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

T = TypeVar("T")

ROOT = Path(__file__).resolve().parent.parent

# The clone goes last on the path: after `pip install .` only the installed package has the extension.
# Whatever the work prints goes to stderr, so that stdout holds only its result.
_WORKER = f"""
import os, pickle, sys
sys.path.append({str(ROOT)!r})
with open(os.dup(1), "wb") as result:
    os.dup2(2, 1)
    pickle.dump(pickle.load(sys.stdin.buffer)(), result)
"""


@contextmanager
def empty_home() -> Iterator[dict[str, str]]:
    """An environment in which a program finds none of the user's keys, stores or settings, and adds to none."""
    with TemporaryDirectory() as home:
        yield {"HOME": home, "PATH": os.environ["PATH"]}


def python(code: str, given: bytes = b"", environment: Mapping[str, str] = os.environ) -> bytes:
    """What `code` prints. Bytecode is cached, as it is for users."""
    command, cached = [sys.executable, "-P", "-c", code], {**environment, "PYTHONDONTWRITEBYTECODE": ""}
    return subprocess.run(command, input=given, env=cached, stdout=subprocess.PIPE, check=True).stdout


def call(function: Callable[..., T], *arguments: Any, environment: Mapping[str, str] = os.environ) -> T:
    result: T = pickle.loads(python(_WORKER, pickle.dumps(partial(function, *arguments)), environment))
    return result
