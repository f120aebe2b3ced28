"""What the hooks tell the user and the model."""

import json
import re
import shlex
from pathlib import Path

from goalkit.core.marker import CLOSING, OPENING, mark
from goalkit.core.text import clip
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise import status
from goalkit.supervise.prompt import describe_tools
from goalkit.verifiers.check_output import shorten_output
from goalkit_ext.kernels import utf8_size

HELP = (
    "Type `goalkit: OBJECTIVE` to set a goal for this conversation. "
    "To steer it, type `goalkit:` and one of: status, pause, resume, approve, reject [REASON], clear."
)
NO_GOAL = f"This conversation has no goal. {HELP}"
NO_REVIEW = "Nothing awaits your review. If that was a new objective, type `goalkit: clear` first.\n"
NOT_MET = "goalkit: the goal is not met yet, so the agent goes on. To stop it: Esc, then `goalkit: pause`."
UNSEEN_PLAN_MODE = " If the agent is in plan mode, in which it cannot edit, leave that mode."
PLAN_MODE = (
    "goalkit: in plan mode the agent cannot edit, so it is free to stop. The goal goes on once you leave plan mode."
)
BACKGROUND_WORK = (
    "goalkit: work is still running in the background, so nothing is checked yet. "
    "If it will not end, as with a server, tell the agent to end it or to propose completion."
)
SETTINGS_CHANGED = (
    "The hook's flags or the goal file have changed since the goal began, so nothing was run. "
    "Look at the change: resuming accepts it."
)
STOP_WORKING = "The goal has stopped, and is not complete. Stop working on it, and end your turn."
END_TURN = "End your turn now: your proposal or wait is recorded, or the budget has run out."

# The agents show the user each blocked stop's prompt, so it has no more than this of any one text.
SHORT_BYTES = 1_200

_QUOTED_LINE = re.compile(r'(?m)^([A-Z][^"\n]{0,80}): (".*")$')


def short_guide(launcher: Path) -> str:
    return f"The goal's tools: `{shlex.quote(str(launcher))} tool NAME 'JSON'`. get_goal has this in full."


def guide(launcher: Path, turn: Turn) -> str:
    return (
        "When you end your turn, the user's checks run, and completion is proposed for you if they pass. Call the "
        f"goal's tools from your shell, never as tools of your own: `{shlex.quote(str(launcher))} tool NAME 'JSON'`.\n"
        + describe_tools(turn.tools)
    )


def unmarked_body(text: str) -> str:
    return text.replace(OPENING, "").replace(CLOSING, "").strip()


def short_prompt(turn: Turn, notes: str) -> str:
    """The turn's prompt, fit for the user's eyes: no blank lines, no escapes, and no instructions that are repeats."""

    *paragraphs, instructions = unmarked_body(turn.prompt).split("\n\n")
    lines = [*paragraphs, instructions if turn.hand_off else "", unmarked_body(notes)]
    return _QUOTED_LINE.sub(_unescaped, "\n".join(filter(None, lines)))


def _unescaped(line: re.Match[str]) -> str:
    """A text of several lines is quoted line by line, so that none of them can pass for goalkit's."""
    try:
        text = json.loads(line[2]).strip()
    except ValueError:
        return line[0]
    text = text if line[1].startswith("The user said") else shorten_output(text, SHORT_BYTES)
    if len(lines := text.splitlines()) < 2:
        return f"{line[1]}: {json.dumps(text, ensure_ascii=False)}"
    return "\n> ".join([f"{line[1]}:", *filter(str.strip, lines)])


def user_said(text: str) -> str:
    return f"The user said: {json.dumps(text, ensure_ascii=False)}"


def fitted(text: str, ending: str, most_bytes: int) -> str | None:
    whole = mark(f"{text}\n{ending}".strip())
    return whole if utf8_size(whole) <= most_bytes else None


def cut_to_fit(text: str, ending: str, most_bytes: int, whole_file: Path) -> str:
    ending = f"That was cut. Read it whole before you go on: `cat {shlex.quote(str(whole_file))}`.\n{ending}"
    defused = unmarked_body(mark(text))
    return mark(f"{clip(defused, most_bytes - utf8_size(mark(ending)) - 1)}\n{ending}".strip())


def report(runtime: Runtime, *, in_full: bool = False) -> str:
    """Where the goal stands, why, and what the user can do."""
    if (goal := runtime.goal) is None:
        return "goalkit: the goal was cleared, or its store was deleted. It is not complete."
    flags = "--key", runtime.key
    lines = [f"goalkit: the goal is {status.status_name(goal)}. {status.usage(goal)}."]
    lines += [f"Objective: {goal.objective}", status.checklist(goal)] if in_full else []
    lines.append(status.why_it_stopped(goal))
    lines += [f"Warning: {warning}" for warning in status.unsaid(status.warnings_of(runtime, flags), goal)]
    lines += [status.next_step(runtime, flags), f"Its log: {status.command('log', flags)}" if in_full else ""]
    return "\n".join(filter(None, lines))


def unfinished(runtime: Runtime) -> str:
    advice = "This conversation has an unfinished goal. Type `goalkit: clear` first to drop it."
    return f"{advice}\n{report(runtime, in_full=True)}"


def cap_reached(agent_title: str, blocks: int, advice: str) -> str:
    cause = f"{agent_title} lets a hook keep it working only {blocks} times in a row, and the goal is not met."
    return f"{cause} {advice}".strip()


def settings_put_back(name: str) -> str:
    return f"{name} had gone, so it was put back. To remove the hooks, run `goalkit hook uninstall`."


def not_the_users(agent_title: str) -> str:
    return (
        f"goalkit ignored that, since {agent_title} does not show that you typed it: it was scheduled by the model, "
        "recalled from history, or written in Vim mode. Type it afresh, or use the `goalkit` command in a terminal."
    )
