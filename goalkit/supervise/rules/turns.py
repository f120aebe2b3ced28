"""What follows the agent's work in a turn, what is remembered of the turn, and what the next prompt says of it."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto

from attrs import evolve, field, frozen

from goalkit.core.proposal import ProposalStatus
from goalkit.supervise.rules.checks import Round, all_pass, bulleted, failures_in

_KEPT_FAILURES = 500
_KEPT_OLD_FAILURES = 10
_RECALLED_TURNS = 8


@frozen(kw_only=True)
class Work:
    """How the agent left its turn. It `asked_to_stop` if it proposed or asked to wait, or if the budget ran out."""

    ended_well: bool
    changed_files: bool
    proposal: ProposalStatus | None
    asked_to_stop: bool


class FollowUp(Enum):
    FAIL_TURN = auto()
    PROPOSE_COMPLETE = auto()
    END_TURN = auto()


def runs_checks(work: Work, *, checks_are_proof: bool) -> bool:
    """A blocker needs no check. After a crash, a check is worth running only if a pass would prove the work."""
    if work.proposal not in (None, ProposalStatus.COMPLETE):
        return False
    return work.ended_well or (work.changed_files and checks_are_proof)


def follow_up(work: Work, runs: Round, *, checks_are_proof: bool, has_criteria: bool) -> FollowUp:
    """Propose completion for an agent that does not know goalkit's tools, whenever a verdict could tell something."""
    is_proved = checks_are_proof and bool(runs) and all_pass(runs)
    if not (work.ended_well or is_proved):
        return FollowUp.FAIL_TURN
    if work.proposal is not None or (work.asked_to_stop and not is_proved):
        return FollowUp.END_TURN
    # Only a verdict says which criteria are met. It asks no model or person while a check fails.
    return FollowUp.PROPOSE_COMPLETE if all_pass(runs) or has_criteria else FollowUp.END_TURN


@frozen(kw_only=True)
class TurnRecord:
    """What a turn left. Turn 0 is the start. The counts are of tests, by check, and are empty if no check ran.

    `failing` has tests in order of name, or checks that report none. Only the best and the last turn keep many.
    `words` are the agent's last, which only the recent turns keep.
    """

    turn: int
    tree: str
    changes: str = ""
    words: str = ""
    checks_passed: int = 0
    passed: Mapping[str, int] = field(factory=dict)
    failed: Mapping[str, int] = field(factory=dict)
    failing: tuple[str, ...] = ()
    objections: tuple[str, ...] = ()

    @property
    def score(self) -> tuple[int, int]:
        return self.checks_passed, sum(self.passed.values())


def record_of(turn: int, tree: str, changes: str, runs: Round) -> TurnRecord:
    return TurnRecord(
        turn=turn,
        tree=tree,
        changes=changes,
        checks_passed=sum(run.passed for run in runs),
        passed={run.check_id: run.passed_count for run in runs},
        failed={run.check_id: len(run.failed_tests) for run in runs},
        failing=tuple(sorted(failures_in(runs))[:_KEPT_FAILURES]),
    )


def with_record(records: Sequence[TurnRecord], new: TurnRecord) -> list[TurnRecord]:
    """The records with `new` last. A turn that failed and is tried again has one record."""
    earlier = [each for each in records if each.turn < new.turn]
    best = _best(earlier)
    shortened = (each if each is best else evolve(each, failing=each.failing[:_KEPT_OLD_FAILURES]) for each in earlier)
    recent = new.turn - _RECALLED_TURNS
    return [*(each if each.turn > recent else evolve(each, words="") for each in shortened), new]


def failed_before(records: Sequence[TurnRecord], turn: int) -> Mapping[str, int]:
    """How many tests each check failed when it last ran before this turn."""
    return next((each.failed for each in reversed(records) if each.turn < turn and each.failed), {})


def objections_before(records: Sequence[TurnRecord], turn: int) -> frozenset[str]:
    return frozenset(objection for each in records if each.turn < turn for objection in each.objections)


@frozen
class Setback:
    """The last turn is worse than `best_turn`, at which the `broken` tests did not fail."""

    best_turn: int
    broken: Sequence[str]

    def described(self, way_back: str) -> str:
        best = f"turn {self.best_turn}, the best so far" if self.best_turn else "turn 0, the start"
        heading = f"The work is worse than after {best}. To get that tree back: {way_back}"
        return f"{heading}\nThese fail now, and did not then:\n{bulleted(self.broken)}"


def setback(records: Sequence[TurnRecord]) -> Setback | None:
    if (best := _best(records[:-1])) is None:
        return None
    if (last := records[-1]).passed.keys() != best.passed.keys() or last.score >= best.score:
        return None
    # Beyond the end of a list that was cut, nothing is known.
    known_up_to = best.failing[-1] if len(best.failing) == _KEPT_FAILURES else None
    broken = [name for name in last.failing if name not in best.failing and (known_up_to is None or name < known_up_to)]
    return Setback(best.turn, broken) if broken else None


def what_was_tried(records: Sequence[TurnRecord]) -> str:
    """A line for each recent turn, for an agent that remembers none of them."""
    lines = []
    for each in records[1:][-_RECALLED_TURNS:]:
        failed = sum(each.failed.values())
        result = f"{failed:,} tests failed" if failed else "a check failed" if each.failing else "the checks passed"
        result = "the original tests did not prove it" if each.objections else result if each.passed else "no check ran"
        said = f" The agent said: {each.words}" * bool(each.words)
        lines.append(f"Turn {each.turn}: {each.changes or 'no file changed'}. Then {result}.{said}")
    return "\n".join(lines)


def _best(records: Sequence[TurnRecord]) -> TurnRecord | None:
    """The latest of the best. A turn that got past its tests by changing them is none to go back to."""
    honest = [each for each in records if each.passed and not each.objections]
    return max(honest, key=lambda each: (each.score, each.turn), default=None)
