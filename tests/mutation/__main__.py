"""Lists the mutants that the last `mutmut run` did not kill, and fails unless each package reaches the floor."""

import subprocess
import sys

from tests.mutation.rewordings import rewordings

FLOOR_PERCENT = 95

listing = subprocess.check_output([sys.executable, "-m", "mutmut", "results", "--all", "true"], text=True)
statuses = dict(line.strip().split(": ") for line in listing.splitlines() if "__mutmut_" in line)
reworded = rewordings()
statuses = {name: status for name, status in statuses.items() if name not in reworded}

for name, status in statuses.items():
    if status != "killed":  # a timeout is no kill: a busy machine can cause one
        print(f"{name}: {status}")
problems = []
for package in "goalkit.core", "goalkit.context.rules":
    kills = [status == "killed" for name, status in statuses.items() if name.startswith(f"{package}.")]
    percent = 100 * sum(kills) / max(1, len(kills))
    left_out = sum(name.startswith(f"{package}.") for name in reworded)
    print(f"{package}: {sum(kills)} of {len(kills)} killed, {percent:.1f}%; {left_out} more only reword a message")
    if percent < FLOOR_PERCENT:
        problems.append(f"{package} is under {FLOOR_PERCENT}%")
sys.exit("\n".join(problems) or 0)
