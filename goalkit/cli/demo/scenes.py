"""Three goals in a temporary folder, through the same code as `run`."""

import shutil
import sys
import tempfile
from pathlib import Path

from attrs import evolve

from goalkit import Goal, Runtime, Status
from goalkit.cli import terminal
from goalkit.cli.exits import Exit, exit_for
from goalkit.cli.location import GoalLocation
from goalkit.cli.progress import display_for
from goalkit.coding_agents.table import NAMES
from goalkit.supervise import status
from goalkit.supervise.driving import drive
from goalkit.supervise.plain import PlainProgram
from goalkit.supervise.requirements import Check, RequiredCriterion, Requirements
from goalkit.supervise.review import decide
from goalkit.supervise.rules.starting import BudgetFlags
from goalkit.supervise.steering import GoalOrder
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

# The short name reads better, if it leads to the folder of this very Python.
_IS_ON_PATH = shutil.which("python3") == str(Path(sys.executable).with_name("python3"))
_PYTHON = ("python3" if _IS_ON_PATH else sys.executable, "-BE")
_TESTS = Requirements(checks=[Check((*_PYTHON, "test_leap.py"))], turn_timeout_seconds=60)
_CRITERIA = {
    "notes": RequiredCriterion("The notes describe the fix", check=Check((*_PYTHON, "check_notes.py"))),
    "signoff": RequiredCriterion("The maintainer agrees to the wording"),
}

_SCENES = (
    ("An agent cannot declare itself done, or edit the test.", "Make test_leap.py pass", _TESTS, Status.COMPLETE),
    (
        "Each criterion must be met, and one of them is a person's.",
        "Write the release notes",
        evolve(_TESTS, checks=(), criteria=_CRITERIA),
        Status.COMPLETE,
    ),
    ("A goal that cannot be met stops at once.", "Sort the dates in holidays.csv", _TESTS, Status.BLOCKED),
)

_INTRODUCTION = """\
The agent in this demo is scripted: there is no model, key or network.
The folder, its failing test, the checks and the store are real, and temporary."""
_APPROVAL = "\nYou would now read the notes and type `goalkit approve`. The demo does that for you."
_FAREWELL = f"""\
Now with your own agent ({", ".join(sorted(NAMES))}; for any other, see --agent):
  goalkit run "Make the tests pass" --preset claude --check "pytest -q\""""


def play_scenes() -> Exit:
    terminal.say(_INTRODUCTION)
    with tempfile.TemporaryDirectory(prefix="goalkit-demo-") as name:
        folder = Path(name)
        for file, text in _FILES.items():
            (folder / file).write_text(text, encoding="utf-8")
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
        runtime = Runtime(store, location.key)
        supervisor = Supervisor(
            store, location.key, requirements, folder=folder, display=display_for(runtime), store_file=location.file
        )
        goal = drive(
            supervisor, agent, location.target, GoalOrder(objective=objective, budget_flags=BudgetFlags(turns=4))
        )
        if goal.review:
            terminal.say(_APPROVAL)
            goal = decide(runtime, folder, accepted=True, by="demo", store_file=location.file)
            terminal.say(f"The goal is {status.status_name(goal)}.\n{status.labelled('  ', status.checklist(goal))}")
    return goal
