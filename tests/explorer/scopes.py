"""The bounds. Each scope goes to the bottom of one subject, which a single scope of all moves could not."""

from attrs import evolve, frozen

from goalkit import Budget, Limits
from goalkit.core.state import Running
from tests.explorer.moves import CRITERIA, MOVES, create, reopen, replace

PLAIN_RUN = ("create", "begin", "finish", "resume", "complete", "accept", "one claim")


@frozen
class Scope:
    """A state with more than `turn_records` in its running turn, or `records` in its revision, is past the bounds.

    Only a scope whose blockers cite records needs the second bound. The limits can change to `other_limits` and back.
    If there is a bound on `detours`, a run makes at most so many moves that are not of the `PLAIN_RUN`.
    """

    name: str
    budget: Budget
    limits: Limits
    move_names: str
    turn_records: int
    records: int | None = None
    other_limits: Limits | None = None
    criteria: tuple = ()
    detours: int | None = None

    @property
    def moves(self):
        known = {
            **MOVES,
            "create": create(self.budget, self.criteria),
            "replace": replace(self.budget),
            "next goal": create(self.budget, follows_complete=True),
        }
        names = ["create", "begin", "finish", "resume", *self.move_names.split(", ")]
        moves = {name: known[name] for name in names}
        if self.other_limits:
            moves |= {"reopen under other limits": reopen(self.other_limits), "reopen as before": reopen(self.limits)}
        return moves

    @property
    def fills_the_catalog(self):
        """No run of a search is long enough to fill one of the default size."""
        return (self.limits.catalog_entries, self.limits.catalog_bytes, self.limits.checkpoint_percent) != (
            100,
            24_000,
            80,
        )

    def tries(self, words):
        """Whether any move has these words in its name."""
        return words in self.move_names

    def holds(self, world):
        if (
            isinstance(world.phase, Running)
            and len(world.records) - world.phase.start.first_record >= self.turn_records
        ):
            return False
        return self.records is None or len(world.citable) <= self.records


def _turns(count):
    return Budget(tokens=None, turns=count)


_SMALL = Limits(claims=2, catalog_entries=3, idle_history=1)
_TIGHT = evolve(_SMALL, idle_turns=2, turn_failures=2, takeovers=2, user_messages=1)

COMMANDS = Scope(
    "commands",
    _turns(1),
    _TIGHT,
    "replace, edit, edit to a blank, pause, pause an old version, clear, wake, speak, speak a blank, complete, "
    "wait, a second passes, accept, reject, verifier raises, one claim, late accept",
    turn_records=1,
)
WORKERS = Scope(
    "workers",
    _turns(1),
    _TIGHT,
    "pause, take over, take over by id, take over another turn, fail, advise, no evidence, complete, accept, "
    "reject, verifier raises, late fact, late finish, late accept",
    turn_records=1,
)
ENDINGS = Scope(
    "endings",
    _turns(1),
    evolve(_TIGHT, checkpoint_percent=1),
    "take over, speak, complete, wait, a second passes, reject, one claim, checkpointer raises, late accept, "
    "late claim",
    turn_records=1,
)
TOKENS = Scope(
    "tokens",
    Budget(tokens=2, turns=3),
    _SMALL,
    "edit, resume with one turn, spend, finish for a token, complete, reject for a token, verifier raises",
    turn_records=0,
)
TIME = Scope(
    "time",
    Budget(tokens=1, turns=3, seconds=2),
    _SMALL,
    "edit, finish for a token, wait long, wait too long, a second passes",
    turn_records=0,
)
IDLENESS = Scope(
    "idleness",
    _turns(4),
    evolve(_SMALL, checkpoint_percent=1),
    "fact, other fact, prose, long prose, user's words, wait, a second passes, one claim",
    turn_records=1,
)
BLOCKERS = Scope(
    "blockers",
    _turns(1),
    Limits(idle_history=1),
    "edit, fact, prose, user's words, complete by an outdated record, infeasible, infeasible by the oldest, "
    "infeasible by the newest, authority, external by all, accept, reject",
    turn_records=2,
    records=2,
)
# Every move, so that any two meet: in either order, at any two points of a plain run.
PAIRS = Scope(
    "pairs",
    Budget(tokens=1, turns=1),
    evolve(_TIGHT, checkpoint_percent=1),
    ", ".join([*MOVES, "replace", "next goal"]),
    turn_records=5,
    detours=2,
)
REPEATS = Scope(
    "repeats",
    _turns(3),
    Limits(idle_history=1),
    "wake, fact, prose, repeated, repeated by the newest, repeated for another reason, accept, reject",
    turn_records=1,
    records=3,
)
STALLS = Scope(
    "stalls",
    _turns(1),
    Limits(claims=3, catalog_entries=4, idle_history=1, checkpoint_percent=75),
    "edit, fact, five facts, one claim, all claims, no claims, checkpointer raises",
    turn_records=5,
)
CLAIMS = Scope(
    "claims",
    _turns(1),
    Limits(claims=3, catalog_entries=4, idle_history=1, checkpoint_stalls=2),
    "five facts, complete by claims, infeasible by claims, reject, one claim, all claims",
    turn_records=5,
    other_limits=evolve(_SMALL, checkpoint_stalls=2),
)
# A takeover weighs a pending checkpoint afresh, under the new worker's limits.
REOPENED = Scope(
    "reopened",
    _turns(1),
    Limits(claims=3, catalog_entries=4, idle_history=1, checkpoint_stalls=2, takeovers=2),
    "take over, five facts, all claims",
    turn_records=5,
    other_limits=evolve(_SMALL, checkpoint_stalls=2, takeovers=2),
)
BYTES = Scope(
    "bytes",
    _turns(1),
    Limits(claims=2, catalog_bytes=2_150, idle_history=1, checkpoint_stalls=2),
    "two Chinese facts, two facts of control characters, one claim, all claims, claim of the wrong kind",
    turn_records=4,
)

CRITERIA_MET = Scope(
    "criteria",
    _turns(2),
    _TIGHT,
    "edit the criteria, complete, accept, reject, accept all criteria, accept but fail a criterion, "
    "accept but skip a criterion, ask a person about the notes, approve, refuse",
    turn_records=0,
    criteria=CRITERIA,
)
REVIEWS = Scope(
    "reviews",
    _turns(2),
    evolve(_TIGHT, catalog_entries=100),
    "replace, edit, pause, clear, speak, fact, complete, authority, ask a person, approve, refuse, "
    "approve an old review, a second passes",
    turn_records=1,
    records=2,
)
SERIES = Scope(
    "series",
    _turns(1),
    evolve(_TIGHT, catalog_entries=100),
    "next goal, replace, clear, speak, set standing words, remove standing words, propose for the agent, accept",
    turn_records=1,
    records=2,
)
BILLING = Scope(
    "billing",
    Budget(tokens=2, turns=2),
    _TIGHT,
    "replace, edit, pause, set a budget of one turn, spend in detail, complete, reject for a token, "
    "bill the agent late, bill the verifier late",
    turn_records=0,
)
SILENCE = Scope(
    "silence",
    _turns(1),
    evolve(_TIGHT, limit_wait_seconds=3),
    "take over if silent, heartbeat, late heartbeat, a second passes, complete, reject, fail, hit a usage limit",
    turn_records=0,
)
CYCLES = Scope(
    "cycles",
    _turns(5),
    evolve(_SMALL, idle_history=2, idle_turns=2, checkpoint_percent=1),
    "fact, other fact, timed fact, retimed fact, one claim",
    turn_records=1,
)
WORKSPACE = Scope(
    "workspace",
    _turns(4),
    evolve(_SMALL, idle_history=2, idle_turns=3, unchanged_turns=2),
    "change the tree, change the tree back, leave the tree, leave the tree with another result, repeat a change",
    turn_records=0,
)

HEARING = Scope(
    "hearing",
    _turns(2),
    evolve(_TIGHT, catalog_entries=100),
    "speak, hear, hear the oldest, complete, fail, accept",
    turn_records=2,
)
HAND_OFF = Scope(
    "hand-off",
    Budget(tokens=1, turns=2),
    evolve(_TIGHT, limit_wait_seconds=2, takeovers=3, catalog_entries=100),
    "spend, fail, hit a usage limit, take over, a second passes",
    turn_records=0,
)
MONEY = Scope(
    "money",
    Budget(tokens=None, turns=3, usd=1),
    _TIGHT,
    "spend a dollar, spend, fail, complete, reject for a token, begin over quota",
    turn_records=0,
)
OUTAGES = Scope(
    "outages",
    _turns(1),
    evolve(_TIGHT, outage_seconds=2),
    "hit an outage, hit an empty balance, complete, verifier hits an outage, verifier raises, reject, a second passes",
    turn_records=0,
)
DOWNTIME = Scope(
    "downtime",
    Budget(tokens=None, turns=1, seconds=2),
    evolve(_TIGHT, lease_seconds=2, takeovers=1),
    "begin with a lease, heartbeat, a second passes",
    turn_records=0,
    records=1,
)
APPROVALS = Scope(
    "approvals",
    _turns(2),
    evolve(_TIGHT, approvals=2, turn_failures=1, catalog_entries=100),
    "ask to refund 5, ask to refund 9, allow the call, forbid the call, fail, refund 5",
    turn_records=1,
)
LATE_RESULTS = Scope(
    "late results",
    _turns(1),
    evolve(_TIGHT, catalog_entries=100),
    "call a tool, answer the call, pause, complete, accept, ask a person, approve",
    turn_records=1,
)

QUICK = (
    *(COMMANDS, WORKERS, ENDINGS, TOKENS, TIME, IDLENESS, BLOCKERS, PAIRS, REPEATS, STALLS, CLAIMS, REOPENED, BYTES),
    *(CRITERIA_MET, REVIEWS, SERIES, BILLING, SILENCE, CYCLES, WORKSPACE),
    *(HEARING, HAND_OFF, MONEY, OUTAGES, DOWNTIME, APPROVALS, LATE_RESULTS),
)


def _deepen(scope, more_moves, **bounds):
    return evolve(scope, move_names=f"{scope.move_names}, {more_moves}", **bounds)


DEEP = (
    _deepen(COMMANDS, "fail, late finish", budget=_turns(2)),
    _deepen(WORKERS, "edit, fact, one claim, late claim"),
    _deepen(ENDINGS, "edit, accept, verifier raises", budget=_turns(2)),
    _deepen(TOKENS, "fail, accept", budget=Budget(tokens=4, turns=5)),
    _deepen(TIME, "wake, complete, reject, verifier raises", budget=Budget(tokens=1, turns=3, seconds=3)),
    _deepen(IDLENESS, "edit, complete, reject"),
    _deepen(BLOCKERS, "replace", budget=_turns(2), records=3),
    evolve(PAIRS, budget=Budget(tokens=1, turns=2)),
    _deepen(REPEATS, "edit", budget=_turns(4), records=4),
    _deepen(STALLS, "complete, reject, verifier raises", budget=_turns(2)),
    _deepen(CLAIMS, "edit, no claims, accept", budget=_turns(2)),
    REOPENED,
    _deepen(BYTES, "edit, checkpointer raises", budget=_turns(2), turn_records=6),
    _deepen(CRITERIA_MET, "speak, verifier raises, take over, one claim"),
    _deepen(REVIEWS, "verifier raises, set standing words, wait"),
    _deepen(SERIES, "edit, ask a person, approve"),
    _deepen(BILLING, "take over, ask a person, refuse"),
    _deepen(SILENCE, "wake, wait"),
    _deepen(CYCLES, "long prose"),
    _deepen(WORKSPACE, "wait, a second passes, complete, reject"),
    _deepen(HEARING, "take over, set standing words, verifier raises"),
    _deepen(HAND_OFF, "release, complete, verifier hits an outage, reject, wake"),
    _deepen(MONEY, "edit, pause, bill the agent late"),
    _deepen(OUTAGES, "wake, pause, speak, take over, erase"),
    _deepen(DOWNTIME, "wait, release"),
    _deepen(APPROVALS, "take over, edit, complete, accept"),
    _deepen(LATE_RESULTS, "take over, verifier raises"),
)
