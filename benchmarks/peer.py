"""Qwen Code, installed from npm into the user's cache and timed by peer.mjs."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import Plan
from benchmarks.texts import SCRIPTS, text
from benchmarks.timing import Samples
from benchmarks.workload import RESULTS_PER_TURN

OLD, NEW = "Qwen Code 0.23.0", "Qwen Code 0.24.4"

_PACKAGE = "@qwen-code/qwen-code"
# The package is a bundle. In each release, this file of it exports `Config` and the goal tools.
_MODULES = {OLD: "chunks/chunk-4F7GQGXB.js", NEW: "chunks/chunk-DPEB6S2R.js"}
_INSTALL = ("install", "--ignore-scripts", "--omit=optional", "--no-audit", "--no-fund", "--no-package-lock")
_INSTALL_SECONDS = 300


class Unavailable(Exception):
    """Why the peer cannot run here."""


def sides(plan: Plan) -> dict[str, Callable[[], Samples]]:
    if not plan.peer:
        raise Unavailable("--no-peer was given.")
    if not (shutil.which("node") and shutil.which("npm")):
        raise Unavailable("it needs node and npm on PATH.")
    return {name: partial(_measure, _install(name) / module, name == NEW, plan) for name, module in _MODULES.items()}


def _install(name: str) -> Path:
    release = name.rpartition(" ")[2]
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "goalkit-benchmarks")
    if not (folder := cache / f"qwen-code-{release}").exists():
        try:
            cache.mkdir(parents=True, exist_ok=True)
            # Moved into place only when whole, so that an interrupted install is not taken for a good one.
            with TemporaryDirectory(dir=cache) as staging:
                command = ["npm", *_INSTALL, "--prefix", staging, f"{_PACKAGE}@{release}"]
                subprocess.run(command, capture_output=True, check=True, timeout=_INSTALL_SECONDS)
                Path(staging, "node_modules", _PACKAGE).rename(folder)
        except (OSError, subprocess.SubprocessError) as error:
            raise Unavailable(f"`npm install {_PACKAGE}@{release}` failed ({type(error).__name__}).") from error
    return folder


def _measure(module: Path, is_new: bool, plan: Plan) -> Samples:
    job = {
        "module": module.resolve().as_uri(),
        "hasCatalog": not is_new,
        "texts": {script: text(script) for script in SCRIPTS},
        "turns": plan.turns,
        "resultsPerTurn": RESULTS_PER_TURN,
        "recordsBehind": plan.records_behind,
    }
    # A home of its own, and none of our environment: it must not find the user's settings or keys.
    with TemporaryDirectory() as home:
        command = ["node", str(Path(__file__).with_name("peer.mjs").resolve())]
        environment = {"HOME": home, "PATH": os.environ["PATH"]}
        done = subprocess.run(
            command, input=json.dumps(job).encode(), stdout=subprocess.PIPE, cwd=home, env=environment, check=True
        )
    samples: Samples = json.loads(done.stdout)
    return samples
