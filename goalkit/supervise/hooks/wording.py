"""What the hooks tell the user and the model."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from goalkit.core.goal import Goal, Status
from goalkit.core.marker import mark
from goalkit.core.state import PauseKind
from goalkit.runtime.sync import Turn
from goalkit.supervise.hooks.agents import Agent
from goalkit.supervise.prompt import describe_tools

HELP = (
    "Type `goalkit: OBJECTIVE` to set a goal for this conversation. "
    "To steer it, type `goalkit:` and one of: status, pause, resume, approve, reject, clear."
)
NO_GOAL = f"This conversation has no goal. {HELP}"
GOAL_GONE = "goalkit: the goal was cleared, or its store was deleted. It is not complete."
SETTINGS_CHANGED = (
    "The hook's flags or the goal file have changed since the goal began, so nothing was run. "
    "Look at the change: resuming accepts it."
)
STOP_WORKING = mark("The goal has stopped, and is not complete. Stop working on it, and end your turn.")
END_TURN = mark("End your turn now: your proposal or wait is recorded, or the budget has run out.")

_REMINDER = (
    "When you end your turn, the user's checks run, and completion is proposed for you if they pass. "
    "Call the goal's tools from your shell, never as tools of your own: `{launcher} tool NAME 'JSON'`."
)


def turn_prompt(turn: Turn, launcher: Path, *, with_tools: bool = False) -> str:
    """Agents show the user the text of each hold, so the tools are described only when the model needs that."""
    guide = _REMINDER.format(launcher=shlex.quote(str(launcher)))
    return turn.prompt + "\n" + mark(f"{guide}\n{describe_tools(turn.tools)}" if with_tools else guide)


def report(goal: Goal, warnings: Sequence[str] = ()) -> str:
    """Where the goal stands, why, and what the user can do."""
    pause_kind = None if goal.pause_kind is PauseKind.USER else goal.pause_kind  # goalkit's own pauses have that kind
    kind = goal.limit_kind or pause_kind or (goal.blocker and goal.blocker.blocker_kind)
    turns = f"{goal.turn_count:,}" + (f" of {goal.budget.turns:,} turns" if goal.budget.turns else " turns")
    heading = f"goalkit: the goal is {goal.status}{f' ({kind})' if kind else ''}. {turns}, {goal.tokens_used:,} tokens."
    reason = goal.review.question if goal.review else goal.last_reason
    unsaid = [] if goal.review else [f"Warning: {warning}" for warning in warnings]  # a review's question has them
    return "\n".join(filter(None, [heading, reason, *unsaid, _next_step(goal)]))


def full_report(goal: Goal, key: str, warnings: Sequence[str] = ()) -> str:
    heading, *rest = report(goal, warnings).split("\n", 1)
    findings = [f"{'Met' if each.met else 'Not met'}: {each.name}. {each.reason}" for each in goal.findings]
    return "\n".join([heading, f"Objective: {goal.objective}", *findings, *rest, f"Its log: goalkit log --key {key}"])


def _next_step(goal: Goal) -> str:
    if goal.review:
        return "Type `goalkit: approve` to complete the goal. Or say what is wrong, and the agent goes on."
    match goal.status:
        case Status.COMPLETE:
            return ""
        case Status.ACTIVE:
            return "The agent goes on at your next prompt, or at `goalkit: resume`. `goalkit: pause` stops that."
        case Status.BLOCKED:
            return "Clear the way, and type `goalkit: resume`. To drop the goal, type `goalkit: clear`."
        case Status.USAGE_LIMITED:
            return "Type `goalkit: resume` to grant the budget again."
        case Status.PAUSED:
            return "Type `goalkit: resume` to go on."


def holding(goal: Goal) -> str:
    return f"goalkit: the goal is not met yet, so turn {goal.turn_count + 1} begins. To stop: Esc, `goalkit: pause`."


def cap_reached(agent: Agent, holds: int) -> str:
    variable = agent.cap and agent.cap.variable
    advice = f" {variable} raises that cap." if variable else ""
    return f"{agent.title} lets a hook keep it working only {holds} times in a row, and the goal is not met.{advice}"


def unfinished(goal: Goal) -> str:
    return (
        f"This conversation has an unfinished goal ({goal.status}): {goal.objective[:200]!r}. "
        f"Type `goalkit: clear` first to drop it. {_next_step(goal)}"
    )


def not_the_users(agent: Agent) -> str:
    return (
        f"goalkit ignored that, since {agent.title} does not show that you typed it: it was scheduled by the model, "
        "recalled from history, or written in Vim mode. Type it afresh, or use the `goalkit` command in a terminal."
    )
