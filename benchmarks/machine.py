"""What a run was made on."""

import os
import platform
import re
import sqlite3
import subprocess
from datetime import date
from importlib.metadata import version
from pathlib import Path

from benchmarks.peers import PYTHON_PACKAGES
from benchmarks.plan import Plan
from benchmarks.processes import python


def describe(plan: Plan, load_before: float, seconds: float) -> str:
    backend = python("import goalkit_ext; print(goalkit_ext.BACKEND)").decode().strip()
    software = {"goalkit": f"on {backend.title()}", "Python": platform.python_version()}
    software |= {"msgspec": version("msgspec"), "SQLite": sqlite3.sqlite_version}
    if plan.postgres:
        software["PostgreSQL"] = _server(plan.postgres)
    if plan.peers:
        software |= {"LangGraph": PYTHON_PACKAGES["langgraph"], "DBOS": PYTHON_PACKAGES["dbos"]}
        software["Node.js"] = _first_line("node", "--version") or "absent"
    facts = {
        "Machine": f"{_processor()}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}",
        "Software": ", ".join(map(" ".join, software.items())),
        "Run": f"{date.today()}, {seconds:.0f} s, load {load_before:.1f} before",
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items())


def _server(url: str) -> str:
    import psycopg

    with psycopg.connect(url) as connection:
        names = "server_version", "fsync", "synchronous_commit"
        release, fsync, waits = (connection.execute(f"SHOW {name}").fetchall()[0][0] for name in names)
    return f"{release.split()[0]} (fsync {fsync}, synchronous_commit {waits})"


def _processor() -> str:
    if not (listing := Path("/proc/cpuinfo")).exists():
        return _first_line("sysctl", "-n", "machdep.cpu.brand_string") or platform.processor()
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", listing.read_text(), re.MULTILINE))
    notable = [flag for flag in facts.get("flags", "").split() if flag in ("avx2", "avx512bw", "hypervisor")]
    return f"{facts.get('model name', platform.machine())} ({', '.join(notable)})".removesuffix(" ()")


def _first_line(*command: str) -> str:
    try:
        return subprocess.run(command, capture_output=True, text=True, check=False).stdout.partition("\n")[0]
    except OSError:
        return ""
