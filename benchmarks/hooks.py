"""What a hook costs, against starting a bare Python: `python -m benchmarks.hooks`.

Each figure is the median CPU time of the process and its children. A hook runs through a shell, as an agent runs it,
and the bare Python does not, so the ratios lean against goalkit.
"""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

_ROUNDS = 21
_TOOL = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": "1 passed\n" * 200}
_PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "Explain this."}
_STOP = {"hook_event_name": "Stop", "last_assistant_message": "Done."}


def main() -> None:
    with tempfile.TemporaryDirectory() as project:
        os.chdir(project)
        subprocess.run(["git", "init", "-q"], check=True)
        flags = "--check", "false", "--idle-turns", "100", "--print"
        settings = subprocess.check_output([sys.executable, "-m", "goalkit", "hook", "install", "codex", *flags])
        command = json.loads(settings)["hooks"]["Stop"][0]["hooks"][0]["command"]

        def hook(session: str, fields: dict[str, str]) -> bytes:
            payload = {"session_id": session, "cwd": str(Path.cwd()), **fields}
            return subprocess.check_output(command, shell=True, input=json.dumps(payload).encode())

        hook("with-goal", {**_PROMPT, "prompt": "goalkit: Make the check pass"})
        assert b'"block"' in hook("with-goal", _STOP)
        cases: dict[str, Callable[[], object]] = {
            "A bare Python": partial(subprocess.run, [sys.executable, "-c", "pass"], check=True),
            "No goal: a prompt": partial(hook, "other", _PROMPT),
            "No goal: a tool call": partial(hook, "other", _TOOL),
            "No goal: a stop": partial(hook, "other", _STOP),
            "A goal: a tool call": partial(hook, "with-goal", _TOOL),
            "A goal: a stop": partial(hook, "with-goal", _STOP),
        }
        rounds = [[_cpu_seconds(case) for case in cases.values()] for _ in range(_ROUNDS)]
    medians = [statistics.median(samples) for samples in zip(*rounds, strict=True)]
    for name, seconds in zip(cases, medians, strict=True):
        print(f"{name:<22}{seconds * 1000:7.1f} ms {seconds / medians[0]:6.2f}×")
    by_name = dict(zip(cases, medians, strict=True))
    ratio = by_name["A goal: a tool call"] / by_name["No goal: a tool call"]
    print(f"A tool call takes {ratio:.1f} times as much with a goal as with none. The target is at most 3.")


def _cpu_seconds(case: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    case()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    main()
