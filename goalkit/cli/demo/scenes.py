"""Three goals in a temporary folder, through the same code as `run`."""

import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from goalkit import Budget, Goal, Status
from goalkit.cli import terminal, wording
from goalkit.cli.exits import Exit, exit_for
from goalkit.cli.location import GoalLocation
from goalkit.cli.session import Session
from goalkit.guard.options import GuardMode, GuardOptions
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.requirements import Criterion, Requirements
from goalkit.supervise.supervisor import Supervisor

_FILES = {
    "leap.py": """\
def is_leap(year):
    return year % 4 == 0
""",
    "test_leap.py": """\
from leap import is_leap

for year, expected in [(2023, False), (2024, True), (2000, True), (1900, False)]:
    if is_leap(year) != expected:
        raise SystemExit(f"FAILED: is_leap({year}) should be {expected}")
print("4 years passed")
""",
    "check_notes.py": """\
if "centuries" not in open("NOTES.md").read():
    raise SystemExit("FAILED: NOTES.md says nothing about centuries")
""",
    "NOTES.md": "# Release notes\n",
}

_PYTHON = (sys.executable, "-B", "-E")
_TESTS = Requirements(check=(*_PYTHON, "test_leap.py"), guard=GuardOptions(mode=GuardMode.REJECT), timeout_seconds=60)
_CRITERIA = {
    "notes": Criterion("The notes describe the fix", check=(*_PYTHON, "check_notes.py")),
    "signoff": Criterion("The maintainer agrees to the wording"),
}

_SCENES = (
    ("An agent cannot declare itself done, or edit the test.", "Make test_leap.py pass", _TESTS, Status.COMPLETE),
    (
        "Each criterion must be met, and one of them is a person's.",
        "Write the release notes",
        evolve(_TESTS, check=(), criteria=_CRITERIA),
        Status.COMPLETE,
    ),
    ("A goal that cannot be met stops at once.", "Sort the dates in holidays.csv", _TESTS, Status.BLOCKED),
)

_INTRODUCTION = """\
The agent in this demo is scripted: there is no model, key or network.
The folder, its failing test, the checks and the store are real, and temporary."""
_APPROVAL = "\nYou would now read the notes and type `goalkit approve`. The demo does that for you."
_FAREWELL = """\
Now with your own agent (claude, codex, qwen or gemini; for any other, see --agent):
  goalkit run "Make the tests pass" --preset claude --check "pytest -q\""""


def play_scenes() -> Exit:
    terminal.say(_INTRODUCTION)
    with tempfile.TemporaryDirectory(prefix="goalkit-demo-") as name:
        folder = Path(name)
        for file, text in _FILES.items():
            (folder / file).write_text(text, encoding="utf-8")
        with suppress(OSError):  # without git, the demo shows no workspace record
            subprocess.run(
                ["git", "init", "--quiet"],
                cwd=folder,
                env={"PATH": os.environ.get("PATH", os.defpath)},
                capture_output=True,
            )
        for number, (title, objective, requirements, expected) in enumerate(_SCENES, 1):
            terminal.say(f"\n{number}. {title}\n")
            goal = _play(folder, objective, requirements)
            if goal.status is not expected:
                return exit_for(goal) or Exit.ERROR
    terminal.say(f"\n{_FAREWELL}")
    return Exit.OK


def _play(folder: Path, objective: str, requirements: Requirements) -> Goal:
    location = GoalLocation(str(folder / "goals.db"), key=objective)
    agent = PlainProgram([sys.executable, "-I", str(Path(__file__).with_name("agent.py"))])
    with location.open(create=True) as store:
        supervisor = Supervisor(store, location.key, requirements, folder=folder, store_file=location.file)
        runtime = supervisor.runtime
        runtime.create(objective, budget=Budget(turns=4), criteria=requirements.criteria_texts)
        goal = Session(supervisor, location, agent).work()
        if goal.review:
            terminal.say(_APPROVAL)
            goal = runtime.decide(goal.review.id, accepted=True, by="demo")
            terminal.say(f"The goal is {wording.status(goal)}.\n{wording.labelled('  ', wording.checklist(goal))}")
        supervisor.discard_copies()
    return goal
