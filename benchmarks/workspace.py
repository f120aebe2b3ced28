"""goalkit's own CPU time in a large repository, git's included. The agent and the check do next to nothing."""

import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.plan import Plan
from benchmarks.processes import empty_home
from benchmarks.report import Row, cost, duration
from benchmarks.timing import children_time

_MORE_TURNS = 4
_AGENT = "sh -c 'echo step = $$ >> package0/module_1.py'"
_BUDGET_SPENT = 4


def run(plan: Plan) -> Iterator[Row]:
    """The cost of a turn is the difference between a run of one turn and a run of several."""

    def cpu_seconds(*command: str, exit_code: int = 0) -> float:
        before = children_time()
        ended = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        assert ended.returncode == exit_code, ended.stdout + ended.stderr
        return children_time() - before

    def goalkit_run(turns: int, exit_code: int = _BUDGET_SPENT) -> float:
        goalkit, flags = (sys.executable, "-m", "goalkit"), ("--store", str(store), "--max-turns", str(turns))
        if store.exists():
            cpu_seconds(*goalkit, "resume", *flags)
        work = "run", "Edit", "--agent", _AGENT, "--check", f"test -e {done}"
        return cpu_seconds(*goalkit, *work, *flags, exit_code=exit_code)

    with TemporaryDirectory() as folder, empty_home() as environment:
        root, store, done = (Path(folder, name) for name in ("project", "goals.db", "done"))
        _write_files(root, plan.files)
        cpu_seconds("git", "init", "-q")
        cpu_seconds("git", "add", ".")
        time.sleep(2)  # a file that is younger than this is read again by the next snapshot
        status = min(cpu_seconds("git", "status", "-s") for _ in range(plan.rounds))
        first, one, several = goalkit_run(1), goalkit_run(1), goalkit_run(1 + _MORE_TURNS)
        done.touch()
        turn, last = (several - one) / _MORE_TURNS, goalkit_run(1, exit_code=0)
    yield Row(f"`goalkit run` on {plan.files:,} files: the first turn", duration(first))
    yield cost("Each further turn", turn, "`git status`", status)
    yield Row("Resuming, and finishing in one turn", duration(last))


def _write_files(root: Path, count: int) -> None:
    """Files of about 1 kB, a hundred to a folder. One in ten is a test."""
    for number in range(count):
        path = root / f"package{number // 100}" / f"{'module' if number % 10 else 'test'}_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 70)
