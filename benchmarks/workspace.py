"""goalkit's own time in a large repository: `python -m benchmarks.workspace [--files N] [GOALKIT ...]`.

Each GOALKIT is the command of one installed version. The agent and the check do next to nothing, and times are CPU
seconds, git's included. `git status` on the same repository is the yardstick.
"""

import argparse
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

TURNS = 4


def make_repository(root: Path, files: int) -> None:
    """Files of about 1 kB, a hundred to a folder. One in ten is a test."""
    for number in range(files):
        path = root / f"package{number // 100}" / f"{'module' if number % 10 else 'test'}_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 70)
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=root, check=True)
    time.sleep(2)  # a file that is younger than this is read again by the next snapshot


def cpu_seconds(command: Sequence[str], folder: Path, exit_code: int = 0) -> float:
    before = sum(os.times()[2:4])
    environment = {**os.environ, "HOME": str(folder.parent), "XDG_CACHE_HOME": ""}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    if done.returncode != exit_code:
        sys.exit(done.stdout + done.stderr)
    return sum(os.times()[2:4]) - before


def measure(goalkit: Sequence[str], root: Path, store: Path) -> dict[str, float]:
    """The cost of a turn is the difference between a run of one turn and a run of several."""
    done = store.with_suffix(".done")

    def run(turns: int, exit_code: int = 4) -> float:
        flags = ["--agent", "sh -c 'echo step = $$ >> package0/module_1.py'", "--check", f"test -e {done}"]
        if store.exists():
            cpu_seconds([*goalkit, "resume", "--store", str(store), "--max-turns", str(turns)], root)
        command = [*goalkit, "run", "Edit", *flags, "--store", str(store), "--max-turns", str(turns)]
        return cpu_seconds(command, root, exit_code)

    first, one, several = run(1), run(1), run(1 + TURNS)
    done.touch()
    turn = (several - one) / TURNS
    return {"start": first - turn, "turn": turn, "finishing turn": run(1, exit_code=0) - one + turn}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("commands", nargs="*", metavar="GOALKIT", default=[f"{shlex.quote(sys.executable)} -m goalkit"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        make_repository(root := Path(name, "project"), arguments.files)
        print(f"git status: {cpu_seconds(['git', 'status', '-s'], root):.2f} s")
        for number, command in enumerate(arguments.commands):
            seconds = measure(shlex.split(command), root, Path(name, f"{number}.db"))
            print(f"{command}:", ", ".join(f"{step} {each:.2f} s" for step, each in seconds.items()))


if __name__ == "__main__":
    main()
