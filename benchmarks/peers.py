"""The peers, each installed into the user's cache, and run with an empty home and none of the user's environment."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Collection
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.plan import Plan
from benchmarks.processes import call, empty_home
from benchmarks.timing import Samples
from benchmarks.workload import RESULTS_PER_TURN

# The package is a bundle. In each release, this file of it exports `Config` and the goal tools.
QWEN_MODULES = {"0.23.0": "chunks/chunk-4F7GQGXB.js", "0.24.4": "chunks/chunk-DPEB6S2R.js"}
PYTHON_PACKAGES = {
    "langgraph": "1.3.6",
    "langgraph-checkpoint-sqlite": "3.2.0",
    "langgraph-checkpoint-postgres": "3.3.1",
    "dbos": "3.9.0",
}

_QWEN = "@qwen-code/qwen-code"
_NPM = ("npm", "install", "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", "--no-package-lock")
_PIP = (sys.executable, "-m", "pip", "install", "--quiet", "--only-binary=:all:")
_PYTHON_FOLDER = "-".join([str(sys.implementation.cache_tag), *PYTHON_PACKAGES.values()])
_INSTALL_SECONDS = 600
# LangGraph traces only if it is asked to. Were that to change, it would find no server and no key.
_NO_TRACING = {"LANGSMITH_TRACING": "false", "LANGSMITH_ENDPOINT": "http://127.0.0.1:1", "LANGSMITH_API_KEY": "dummy"}


def install_for(groups: Collection[str]) -> None:
    if "turns" in groups:
        for release in QWEN_MODULES:
            _install(f"qwen-code-{release}", [*_NPM, f"{_QWEN}@{release}", "--prefix"], f"node_modules/{_QWEN}")
    if "durable" in groups:
        _install(_PYTHON_FOLDER, [*_PIP, *map("==".join, PYTHON_PACKAGES.items()), "--target"], ".")


def qwen_turns(release: str, texts: dict[str, str], plan: Plan) -> Samples:
    job = {
        "module": (_cache() / f"qwen-code-{release}" / QWEN_MODULES[release]).resolve().as_uri(),
        "hasCatalog": release.startswith("0.23."),
        "texts": texts,
        "turns": plan.turns,
        "resultsPerTurn": RESULTS_PER_TURN,
        "recordsBehind": plan.records_behind,
    }
    with empty_home() as environment:
        command, home = ["node", str(Path(__file__).with_name("qwen.mjs").resolve())], environment["HOME"]
        printed = subprocess.check_output(command, input=json.dumps(job).encode(), cwd=home, env=environment)
    samples: Samples = json.loads(printed)
    return samples


def call_with_packages(function: Callable[..., Samples], *arguments: Any) -> Samples:
    """Call it in a new interpreter that can import the `PYTHON_PACKAGES`."""
    with empty_home() as environment:
        environment |= {**_NO_TRACING, "PYTHONPATH": str(_cache() / _PYTHON_FOLDER)}
        return call(function, *arguments, environment=environment)


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "goalkit-benchmarks")


def _install(name: str, command: list[str], installed: str) -> None:
    """`command` lacks only its folder. What it has `installed` there is moved into the cache once it is whole."""
    if (_cache() / name).exists():
        return
    print(f"Installing {_cache() / name}", file=sys.stderr)
    try:
        _cache().mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=_cache()) as staging:
            folder = Path(staging, "new")
            subprocess.run([*command, folder], stdout=subprocess.DEVNULL, check=True, timeout=_INSTALL_SECONDS)
            (folder / installed).rename(_cache() / name)
    except (OSError, subprocess.SubprocessError) as error:
        sys.exit(f"A peer could not be installed: {error}\nFix the cause, or run with --no-peers.")
