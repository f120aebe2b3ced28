"""How a draft becomes a record: it gets the next number, and a place in the catalog."""

from collections.abc import Sequence

from goalkit.core.catalog import extend, record_entry
from goalkit.core.evidence import EXTERNAL_FACT, USER_INPUT, Draft, Record, draft, record_of
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.state import Checkpointing, Closing, GoalState, Phase, Running, State, VoidedWork
from goalkit.core.usage import Payer


def admit(
    state: State, goal: GoalState, phase: Phase, drafts: Sequence[Draft], turn_id: str, at: float, limits: Limits
) -> tuple[State, GoalState, tuple[Record, ...]]:
    """The state and its goal, in `phase`, with the drafts as their newest records; and those records."""
    number, user_records = state.last_record, goal.user_records
    records, entries = [], []
    for new in drafts:
        number += 1
        records.append(record := record_of(new, number, turn_id))
        entries.append(record_entry(record, limits))
        if new.proof_kind is USER_INPUT:
            user_records = (*user_records, number)[-limits.user_messages :]
    goal = evolve(goal, phase=phase, catalog=extend(goal.catalog, tuple(entries), limits), user_records=user_records)
    return evolve(state, goal=goal, last_record=number, updated_at=at), goal, tuple(records)


def cut_short(
    state: State, goal: GoalState, by: str, at: float, limits: Limits
) -> tuple[State, GoalState, tuple[Record, ...]]:
    """Void the open turn. A running one gets a record that says so, or an earlier pass would be the last word."""
    goal = void_work(goal, limits)
    if not isinstance(goal.phase, Running):
        return state, goal, ()
    notice = own_fact(f"This turn was cut short by {by}. Work may have been under way that is not on record.")
    told = evolve(goal, prompt_notes=evolve(goal.prompt_notes, interrupted=True))
    return admit(state, told, goal.phase, [notice], goal.phase.start.id, at, limits)


def own_fact(content: str) -> Draft:
    """A warning of goalkit's own. It is a failed result, so that no verifier takes it for a success."""
    return draft(EXTERNAL_FACT, content, "goalkit", failed=True)


def void_work(goal: GoalState, limits: Limits) -> GoalState:
    """Remember whose work is being voided, so that the tokens billed for it can still be counted."""
    phase = goal.phase
    if isinstance(phase, Running):
        work = VoidedWork(phase.start.id, Payer.AGENT)
    elif isinstance(phase, Closing):
        work = VoidedWork(phase.turn.worker, Payer.CHECKPOINTER if isinstance(phase, Checkpointing) else Payer.VERIFIER)
    else:
        return goal
    return evolve(goal, voided=(*goal.voided, work)[-limits.takeovers :])
