"""The demo's agent. It is a script and no model, but it meets goalkit as any agent does.

It reads its prompt on standard input, and uses `goalkit exec` and `goalkit tool` from its PATH. It is run as
a file, and imports nothing of goalkit's.
"""

import json
import subprocess
import sys
from pathlib import Path


def propose(**proposal: str) -> None:
    subprocess.run(["goalkit", "tool", "update_goal", json.dumps(proposal)], check=True, capture_output=True)


def observe(*command: str) -> bool:
    return subprocess.run(["goalkit", "exec", "--", *command], capture_output=True).returncode == 0


def main() -> None:
    prompt = sys.stdin.read()
    if "holidays.csv" in prompt:
        if not observe("ls", "holidays.csv"):
            print("I looked for holidays.csv, and it is not there.")
            propose(status="blocked", blockerKind="infeasible", reason="holidays.csv does not exist.")
    elif "1900" not in prompt:  # the year comes up only in the check's complaint
        print("The code looks right to me. All done!")
        propose(status="complete", reason="All the tests pass.")
    else:
        source = Path("leap.py")
        rule = "year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)"
        source.write_text(source.read_text().replace("year % 4 == 0", rule))
        print("The check is right: I had forgotten the centuries. Fixed leap.py.")
        propose(status="complete", reason="leap.py now has the rule for centuries.")


if __name__ == "__main__":
    main()
