"""Stands in for a coding agent. Each start takes the next run from `runs.json` in HOME, and performs its steps."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

home = Path(os.environ["HOME"])
with open(home / "starts.jsonl", "a+") as starts:
    starts.seek(0)
    number = len(starts.readlines())
    print(json.dumps({"arguments": sys.argv[1:], "prompt": sys.stdin.read()}), file=starts)

runs = json.loads((home / "runs.json").read_text())
for step in runs[min(number, len(runs) - 1)]:
    match step:
        case ["stdout", text]:
            print(text, end="", flush=True)
        case ["stderr", text]:
            print(text, file=sys.stderr, flush=True)
        case ["save", path, text]:
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            with open(home / path, "a") as file:
                file.write(text)
        case ["shell", command]:
            subprocess.run(command, shell=True, stdout=sys.stderr, check=False)
        case ["hang"]:
            time.sleep(60)
        case ["exit", code]:
            sys.exit(code)
        case _:
            print(json.dumps(step), flush=True)
