"""Where a goal stands and what the user can do next, in words. The text is not yet safe for a terminal.

`flags` are the --store and --key that the user must type to reach the goal.
"""

import shlex
import textwrap
import time
from collections.abc import Sequence

from goalkit.core.budget import LimitKind
from goalkit.core.goal import Goal, Status
from goalkit.core.text import clip
from goalkit.core.usage import Payer, tokens_without_price
from goalkit.runtime.attachments import attachment
from goalkit.runtime.sync import Runtime
from goalkit.supervise.ledger import PROGRESS, WARNINGS, Progress, Proof
from goalkit.supervise.rules.starting import has_not_started, was_interrupted
from goalkit.supervise.rules.turns import setback
from goalkit.tools.reports import Json, goal_json

# In the folder of a goal that was run as one of a list.
LISTED_LOCK = "list.lock"

_FINDING_BYTES = 600
_NAMED = 20
_BUDGET_FLAGS: dict[LimitKind | None, str] = {
    LimitKind.TOKEN_BUDGET: "--max-tokens N",
    LimitKind.TIME_BUDGET: "--max-time TIME",
    LimitKind.COST_BUDGET: "--max-cost USD",
}


def status_name(goal: Goal) -> str:
    kind = goal.limit_kind or goal.pause_kind or (goal.blocker and goal.blocker.blocker_kind)
    return f"{goal.status} ({kind})" if kind else goal.status


def outcome(goal: Goal) -> str:
    """The status in a person's words."""
    if was_interrupted(goal):
        return "not started" if has_not_started(goal) else "interrupted"
    return "awaiting review" if goal.review else status_name(goal)


def status_json(runtime: Runtime, flags: Sequence[str], *, is_for_user: bool) -> Json | None:
    """What a held-out check printed is for the user alone."""
    goal, progress = runtime.goal, PROGRESS.read(runtime)
    held_out = {"heldOut": progress.held_out} if progress and progress.held_out and is_for_user else {}
    return {**goal_json(goal), "warnings": warnings_of(runtime, flags), **held_out} if goal else None


def proof_summary(proof: Proof) -> str:
    tests, fixed = len(proof.fixed_tests), " and ".join(f"`{check}`" for check in proof.fixed_checks)
    parts = [
        fixed and f"{fixed} went from failing to passing" + f" ({tests:,} test{'s' * (tests > 1)})" * bool(tests),
        "the checks were trusted" * (proof.trusted_checks and not fixed),
        proof.judge and f"{proof.judge} accepted",
        "a person approved" * proof.needs_person,
    ]
    return f"{'; '.join(filter(None, parts))}, on the tree of turn {proof.turn}"


def has_unpriced_tokens(goal: Goal) -> bool:
    return any(tokens_without_price(getattr(goal.usage, payer)) for payer in Payer)


def usage(goal: Goal, *, is_subscription: bool = False) -> str:
    parts = [f"{out_of(goal.turn_count, goal.budget.turns)} turns"]
    if goal.tokens_used:  # a plain agent reports none
        parts.append(f"{out_of(goal.tokens_used, goal.budget.tokens)} tokens")
    if goal.usage.usd or goal.budget.usd:
        cap = f" of ${goal.budget.usd:,.2f}" if goal.budget.usd else ""
        cost = f"${goal.usage.usd or 0:,.2f}"
        if has_unpriced_tokens(goal):
            cost = f"at least {cost}" if goal.usage.usd else "an unknown part"
        parts.append(cost + cap + " (an API-equivalent price)" * is_subscription)
    if goal.budget.seconds is not None:
        parts.append(f"time limit {duration(goal.budget.seconds)}")
    return ", ".join(parts)


def checklist(goal: Goal) -> str:
    """A line for each criterion: [x] is met, [!] is not, and [ ] has yet to be judged."""
    findings = {finding.name: finding for finding in goal.findings}
    lines = []
    for name, text in goal.criteria.items():
        finding = findings.get(name)
        if goal.status is Status.COMPLETE or (finding and finding.met):
            lines.append(labelled("[x] ", f"{name}: {text}"))
        elif finding:
            lines.append(labelled("[!] ", f"{name}: {text}\n{clip(finding.reason, _FINDING_BYTES).strip()}"))
        else:
            lines.append(labelled("[ ] ", f"{name}: {text}"))
    return "\n".join(lines)


def why_it_stopped(goal: Goal) -> str:
    return goal.review.question if goal.review else goal.last_reason or ""


def warnings_of(runtime: Runtime, flags: Sequence[str] = ()) -> list[str]:
    """What the user should know: of the last finish, of flakes, of discarded work, and of a better earlier turn."""
    goal, progress = runtime.goal, PROGRESS.read(runtime) or Progress()
    warnings = WARNINGS.read(runtime) or []
    warnings += [f"{name} is flaky: it passed, and then failed on the same files." for name in progress.flaky[:_NAMED]]
    if lost := progress.discarded:
        names = ", ".join(lost[:_NAMED]) + f" and {len(lost) - _NAMED:,} more" * (len(lost) > _NAMED)
        restore = command("restore --turn 0" + f" {shlex.join(lost)}" * (len(lost) <= _NAMED), flags)
        warnings.append(f"The agent discarded your uncommitted work in {names}. To bring it back: {restore}")
    if goal and goal.status not in (Status.ACTIVE, Status.COMPLETE) and (worse := setback(progress.turns)):
        warnings.append(worse.described(command(f"restore --turn {worse.best_turn}", flags)))
    return warnings


def unsaid(warnings: Sequence[str], goal: Goal) -> list[str]:
    """The warnings that the review's question does not already hold."""
    return [warning for warning in warnings if not (goal.review and warning in goal.review.question)]


def next_step(runtime: Runtime, flags: Sequence[str] = ()) -> str:
    goal = runtime.goal
    if goal is None or goal.status is Status.COMPLETE:
        return ""
    if attachment(runtime.store, runtime.key, "hook") is not None:
        return _next_step_under_hooks(goal, flags)
    carry_on = f"{command('run', flags)} with the same agent and checks"
    if is_listed := (runtime.store.folder_for(runtime.key, create=False) / LISTED_LOCK).exists():
        carry_on = "the same `goalkit run` line"
    if goal.approvals:
        which = " --review ID" * (len(goal.approvals) > 1)
        approve, reject = command(f"approve{which}", flags), command(f"reject -m TEXT{which}", flags)
        return f"To let the call run once, {approve}. To refuse it, {reject}."
    if goal.review:
        look, approve, reject = (command(words, flags) for words in ("review", "approve", "reject -m TEXT"))
        return f"{look} shows why. To finish, {approve}. To send the work back, {reject}, then {carry_on}."
    match goal.status:
        case Status.ACTIVE:
            return f"Unless a run is still going, carry on with {carry_on}."
        case Status.BLOCKED:
            edit, answer = command("edit OBJECTIVE", flags), command("resume [-m TEXT]", flags)
            return f"Clear the way, or change the goal with {edit}; then {answer} and {carry_on}."
        case Status.USAGE_LIMITED if is_listed and goal.limit_kind is LimitKind.COST_BUDGET:
            own = command("resume --max-cost USD", flags)
            return f"For more, raise the run's --max-cost or, if the goal's own is spent, {own}; then {carry_on}."
        case Status.USAGE_LIMITED:
            more = _BUDGET_FLAGS.get(goal.limit_kind, "--max-turns N")
            return f"For more, {command(f'resume [{more}]', flags)}, then {carry_on}."
        case Status.PAUSED if was_interrupted(goal):
            return f"To go on, {carry_on}."
        case Status.PAUSED:
            return f"To go on, {command('resume', flags)}, then {carry_on}."


def _next_step_under_hooks(goal: Goal, flags: Sequence[str]) -> str:
    """Such a goal goes on in the agent's own conversation, and not under `goalkit run`."""
    if goal.review:
        look = f"{command('review', flags)} in a terminal shows why."
        return f"{look} To finish, type `goalkit: approve` to the agent. Or tell it what must change."
    if goal.status is Status.ACTIVE:
        return "It goes on with your next message to the agent. To stop that, type `goalkit: pause`."
    purpose = {Status.BLOCKED: "Once the way is clear", Status.USAGE_LIMITED: "To grant the budget again"}
    return f"{purpose.get(goal.status, 'To go on')}, type `goalkit: resume` to the agent."


def command(words: str, flags: Sequence[str]) -> str:
    return f"`goalkit {words} {shlex.join(flags)}".rstrip() + "`"


def labelled(label: str, text: str) -> str:
    """`text` beside `label`. Its later lines are indented, so that none can pass for a line of ours."""
    first, newline, rest = text.partition("\n")
    return (label + first + newline + textwrap.indent(rest, " " * len(label))).rstrip()


def out_of(used: int, ceiling: int | None) -> str:
    return f"{used:,}" if ceiling is None else f"{used:,} of {ceiling:,}"


def duration(seconds: float) -> str:
    hours, rest = divmod(max(0, round(seconds)), 3600)
    parts = zip((hours, *divmod(rest, 60)), "hms", strict=True)
    return " ".join(f"{number}{unit}" for number, unit in parts if number) or "0s"


def moment(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(epoch_seconds))
