"""What a hook does, as pure functions of what has happened. tests/supervise/hooks/test_rules.py explores them.

A turn ends each time that the agent tries to stop. `is_working` says that, as far as the model knows, the goal is
active: a command in another terminal may have stopped it since. A `status` of None means that there is no goal.
"""

import re
from enum import Enum, StrEnum, auto

from attrs import frozen

from goalkit.core.budget import Budget
from goalkit.core.goal import Status

_COMMAND = re.compile(r"(?is)\s*goalkit:\s*(.*)")
_FIRST_WORD = re.compile(r"(?s)(\w*)(?:[.!?]*\Z|[:,.]?\s+(.*))")

# A permit lets so many calls be spooled, for so long, before a hook looks at the goal again.
_PERMIT_CALLS, _PERMIT_SECONDS = 50, 300.0
# What one request of the agent is taken to cost at most, so that no permit outlasts the budget.
_REQUEST_TOKENS, _REQUEST_USD = 250_000, 0.5


class TypedVerb(StrEnum):
    START = ""
    PAUSE = "pause"
    RESUME = "resume"
    STATUS = "status"
    APPROVE = "approve"
    REJECT = "reject"
    CLEAR = "clear"
    HELP = "help"


@frozen
class TypedCommand:
    """`text` is the objective, which is blank if the goal file's is meant; or the reason for a rejection."""

    verb: TypedVerb
    text: str = ""


def command_in(prompt: str, *, has_goal: bool = False) -> TypedCommand | None:
    """A verb with more words is an objective, as in "goalkit: clear the cache", unless it rejects a goal's work."""
    if not (found := _COMMAND.fullmatch(prompt.rstrip())):
        return None
    words = _FIRST_WORD.fullmatch(found[1])
    word, rest = (words[1].lower(), words[2] or "") if words else ("", "")
    if word and word in tuple(TypedVerb) and (not rest or (has_goal and word == TypedVerb.REJECT)):
        return TypedCommand(TypedVerb(word), rest)
    return TypedCommand(TypedVerb.START, found[1])


class AtPrompt(Enum):
    IGNORE = auto()
    REFUSE = auto()
    HELP = auto()
    REPORT = auto()
    RECORD_WORDS = auto()
    START = auto()
    RESUME = auto()
    PAUSE = auto()
    DECIDE = auto()
    CLEAR = auto()


def at_prompt(verb: TypedVerb | None, status: Status | None, *, is_users: bool, has_review: bool) -> AtPrompt:
    """Only a prompt that the user has typed steers the goal, or counts as the user's words."""
    is_unfinished = status not in (None, Status.COMPLETE)
    if not is_users:
        return AtPrompt.IGNORE if verb is None else AtPrompt.REFUSE
    match verb:
        case None:
            return AtPrompt.RECORD_WORDS if is_unfinished else AtPrompt.IGNORE
        case TypedVerb.START:
            return AtPrompt.START
        case TypedVerb.RESUME if is_unfinished and not has_review:
            return AtPrompt.RESUME
        case TypedVerb.PAUSE if status is Status.ACTIVE:
            return AtPrompt.PAUSE
        case TypedVerb.APPROVE | TypedVerb.REJECT if has_review:
            return AtPrompt.DECIDE
        case TypedVerb.CLEAR if status is not None:
            return AtPrompt.CLEAR
    return AtPrompt.HELP if verb is TypedVerb.HELP or status is None else AtPrompt.REPORT


class AfterTool(Enum):
    NOTHING = auto()
    STOP_WORKING = auto()
    END_TURN = auto()


def after_tool(status: Status | None, *, is_working: bool, should_stop: bool, is_subagent: bool) -> AfterTool:
    """What the model is told. A sub-agent knows of no goal."""
    if is_subagent:
        return AfterTool.NOTHING
    if status is None or (is_working and status is not Status.ACTIVE):
        return AfterTool.STOP_WORKING
    return AfterTool.END_TURN if should_stop else AfterTool.NOTHING


class AtStop(Enum):
    """Only END_TURN can block the stop. With AWAIT_PLAN and AWAIT_BACKGROUND the turn stays open."""

    IGNORE = auto()
    REPORT = auto()
    AWAIT_PLAN = auto()
    AWAIT_BACKGROUND = auto()
    END_TURN = auto()


def at_stop(
    status: Status | None, *, is_working: bool, is_plan_mode: bool, has_background_work: bool, should_stop: bool
) -> AtStop:
    """Background work such as a server never ends, so a proposal, a wait or a spent budget ends the turn anyway."""
    if status is not Status.ACTIVE:
        return AtStop.REPORT if is_working or status in (None, Status.COMPLETE) else AtStop.IGNORE
    if is_plan_mode:
        return AtStop.AWAIT_PLAN
    return AtStop.AWAIT_BACKGROUND if has_background_work and not should_stop else AtStop.END_TURN


class AfterTurn(Enum):
    REPORT = auto()
    PAUSE_AT_CAP = auto()
    BLOCK = auto()


def after_turn(status: Status | None, blocks: int, most_blocks: int | None) -> AfterTurn:
    """An agent would ignore a block past its cap, and leave the goal active with no one at work."""
    if status is not Status.ACTIVE:
        return AfterTurn.REPORT
    return AfterTurn.PAUSE_AT_CAP if most_blocks is not None and blocks >= most_blocks else AfterTurn.BLOCK


def permit_for(budget: Budget, tokens_used: int, usd_used: float) -> tuple[int, float]:
    """How many tool calls may be spooled, and for how many seconds, before the budget is looked at again."""
    calls = [_PERMIT_CALLS]
    if budget.tokens is not None:
        calls.append((budget.tokens - tokens_used) // _REQUEST_TOKENS)
    if budget.usd is not None:
        calls.append(int((budget.usd - usd_used) // _REQUEST_USD))
    return max(0, min(calls)), min(_PERMIT_SECONDS, (budget.seconds or float("inf")) / 50)
