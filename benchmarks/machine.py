"""What a run was made on."""

import os
import platform
import re
import shlex
import sqlite3
import subprocess
import sysconfig
from datetime import date
from importlib.metadata import version
from pathlib import Path


def describe(load_before: float, seconds: float) -> str:
    memory_gib = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc")[0]
    packages = ", ".join(f"{name} {version(name)}" for name in ("goalkit-runtime", "attrs", "cattrs", "msgspec"))
    facts = {
        "Hardware": f"{_processor()}, {os.cpu_count()} cores, {memory_gib:.0f} GiB",
        "System": f"{platform.system()} {platform.machine()}, {_first_line(compiler, '--version') or 'no C compiler'}",
        "Software": f"{platform.python_implementation()} {platform.python_version()}, {packages}, "
        f"SQLite {sqlite3.sqlite_version}, Node.js {_first_line('node', '--version') or 'absent'}",
        "Run": f"{date.today()}, {seconds:.0f} s; load {load_before:.1f} before, {os.getloadavg()[0]:.1f} after",
    }
    return "\n".join(f"- {name}: {fact}" for name, fact in facts.items())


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
