"""What the workspace record and the guard cost in a large repository: `python -m benchmarks.workspace [FILES]`.

Times are CPU seconds, git's included. `git status` on the same repository is the yardstick.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from goalkit.guard.baseline import Baseline, encode_baseline
from goalkit.guard.keeper import Guard
from goalkit.guard.options import GuardMode, GuardOptions
from goalkit.workspace.byproducts import OwnFiles
from goalkit.workspace.cache import Cache
from goalkit.workspace.record import Workspace


def make_repository(root: Path, files: int) -> None:
    """Files of about 1 kB, a hundred to a folder. One in ten is a test."""
    for number in range(files):
        path = root / f"package{number // 100}" / f"{'module' if number % 10 else 'test'}_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value = {number}\n" * 70)
    for command in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *command], cwd=root, check=True)
    time.sleep(2)  # a file that is younger than this is read again by the next snapshot


def cpu_seconds(work: Callable[[], object]) -> float:
    before = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - before


def main(files: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        os.environ["XDG_CACHE_HOME"] = name
        make_repository(root := Path(name, "project"), files)
        cache, own_files = Cache(root, "benchmark"), OwnFiles(None)
        workspace = Workspace(root, root, cache, own_files, str)
        guard = Guard(Baseline(root=str(root), mode=GuardMode.REVIEW), root, root, cache, own_files)

        def record_an_edit() -> None:
            (root / "package0" / "module_1.py").write_text("edited\n")
            workspace.accept(update := workspace.look())
            assert update.summary == ["changed package0/module_1.py"]

        steps: dict[str, Callable[[], object]] = {
            "git status": lambda: subprocess.run(["git", "status", "-s"], cwd=root, capture_output=True, check=True),
            "first snapshot": lambda: workspace.watch(goal_is_new=True),
            "guard's baseline": lambda: guard.extend(GuardOptions(), [["pytest"]], None, print),
            "record of a turn": record_an_edit,
            "snapshot after a check": workspace.skip_changes,
            "guard's inspection": guard.inspect,
        }
        for title, step in steps.items():
            print(f"{title:<24}{cpu_seconds(step):6.2f} s")
        print(f"{'baseline in the store':<24}{len(encode_baseline(guard.baseline)):,} bytes")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
