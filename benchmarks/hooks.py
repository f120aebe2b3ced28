"""What a hook costs, and what importing goalkit does. Each figure is the CPU time of whole processes."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.plan import Plan
from benchmarks.processes import empty_home, python
from benchmarks.report import Row, cost, duration
from benchmarks.timing import children_time, seconds

_TOOL = {"hook_event_name": "PostToolUse", "tool_name": "Bash", "tool_response": "1 passed\n" * 200}
_PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "goalkit: Make the check pass"}
_STOP = {"hook_event_name": "Stop", "last_assistant_message": "Done."}
_IMPORTS = "pass", "from goalkit import Runtime, open_store", "import attrs, cattrs, msgspec"


def run(plan: Plan) -> Iterator[Row]:
    with TemporaryDirectory() as project, empty_home() as environment:
        in_project = partial(subprocess.check_output, cwd=project, env=environment, text=True)
        in_project(["git", "init", "-q"])
        flags = "--check", "false", "--idle-turns", "100", "--print"
        settings = in_project([sys.executable, "-m", "goalkit", "hook", "install", "codex", *flags])
        command = json.loads(settings)["hooks"]["Stop"][0]["hooks"][0]["command"]

        def hook(session: str, fields: dict[str, str]) -> str:
            payload = json.dumps({"session_id": session, "cwd": project, **fields})
            return in_project(command, shell=True, input=payload)

        def stop() -> None:
            assert '"block"' in hook("with-goal", _STOP)

        hook("with-goal", _PROMPT)
        cases: list[Callable[[], object]] = [partial(hook, "with-goal", _TOOL), partial(hook, "other", _TOOL), stop]
        cases += [partial(python, statement) for statement in _IMPORTS]
        rounds = [[seconds(case, children_time) for case in cases] for _ in range(plan.repeats)]
    tool, no_goal, stopping, bare, ours, required = map(median, zip(*rounds, strict=True))
    yield cost("A hook after a tool call", tool, "No goal", no_goal, 3)
    yield cost("", tool, "Starting Python", bare)
    yield Row("A hook at a stop", duration(stopping))
    yield cost("Starting Python with `Runtime`", ours, "With attrs, cattrs, msgspec", required)
