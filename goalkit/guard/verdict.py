"""What happens to a finish at which guarded files differ, in each of the three modes."""

from collections.abc import Callable, Sequence

from goalkit.core.text import UTF8, clip
from goalkit.core.verification import Verdict, is_reject
from goalkit.guard.inspection import Violation
from goalkit.guard.keeper import Guard
from goalkit.guard.options import GuardMode
from goalkit.workspace.diffs import first_lines, share_room

# Together these stay under the size at which a stored reason is cut.
_REPORT_BYTES = 6_500
_NAMES_BYTES = 3_000
_QUESTION_BYTES = 1_000
_DIFFED_FILES = 10

_TO_THE_AGENT = (
    "The tests and their settings are guarded, and these differ from when the goal began. Restore each, and remove "
    "each new one. If the objective cannot be met without this, propose blocked and say why."
)
_TO_THE_USER = "The work passes, but guarded files differ from when the goal began. Are these changes what you want?"


def guarded_verdict(
    guard: Guard, found: Sequence[Violation], judge: Callable[[], Verdict], hide: Callable[[str], str]
) -> tuple[Verdict, list[str]]:
    """The verdict on a finish, and a warning for each guarded file that differs. `found` is from before the check."""
    mode = guard.baseline.mode
    if found and mode is GuardMode.REJECT:
        verdict = Verdict(False, what_to_restore(guard, found, hide))
    elif not is_reject(verdict := judge()):
        # The check ran the agent's code, which may have changed a test, or put one back.
        found = [*{each.path: each for each in (*guard.inspect(), *found)}.values()]
        if found and mode is GuardMode.REJECT:
            verdict = Verdict(False, what_to_restore(guard, found, hide), verdict.usage)
        elif found and mode is GuardMode.REVIEW:
            verdict = _review(verdict, guard, found, hide)
    return verdict, [hide(guard.describe(each)) for each in found]


def what_to_restore(guard: Guard, found: Sequence[Violation], hide: Callable[[str], str]) -> str:
    return f"{_TO_THE_AGENT}\n{_report(guard, found, hide)}"


def _review(verdict: Verdict, guard: Guard, found: Sequence[Violation], hide: Callable[[str], str]) -> Verdict:
    """`verdict`, which accepts or already asks the user something, as a question that shows the changes."""
    question = f"{clip(verdict.reason, _QUESTION_BYTES)}\n" if verdict.is_pending else ""
    reason = f"{question}{_TO_THE_USER}\n{_report(guard, found, hide)}"
    return Verdict.pending(reason, verdict.usage, findings=verdict.findings)


def _report(guard: Guard, found: Sequence[Violation], hide: Callable[[str], str]) -> str:
    names = "\n".join(first_lines([f"- {guard.describe(each)}" for each in found], _NAMES_BYTES))
    diffs = share_room([guard.diff(each) for each in found[:_DIFFED_FILES]], _REPORT_BYTES - UTF8.size(names), hide)
    return "\n\n".join([names, *diffs])
