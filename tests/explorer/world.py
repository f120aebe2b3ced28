"""What surrounds `step`: a clock, the stored records, and the workers. It holds no rule about goals."""

from collections import Counter

from attrs import frozen

from goalkit import Cause, Limits, Record
from goalkit.core import events
from goalkit.core.evidence import number_of
from goalkit.core.hot import evolve, hot
from goalkit.core.state import Revision, State
from goalkit.core.transition import Checkpoint, Verify
from goalkit.core.usage import Payer

# What comes from outside a run: the user's commands, an erasure, and a host that shuts its worker down.
USERS = events.UserEvent | events.Redacted | events.Release
BOUNDARIES = events.Begin | events.Finish | events.Fail | events.Report
VOIDING = events.Replace | events.Edit | events.Pause | events.Clear


@hot
@frozen
class World:
    """The newest of the `workers` is `working` in a turn, or is on an `errand` for a `revision`, or has no rights.

    `voided` holds each worker of this goal whose work was voided, with whom its tokens are charged to.
    The agent has not been given the `unheard` records. `hand_offs` has an entry for each since the last grant, which is
    true if it finished. This turn has `asked` about some calls; a person has `allowed` others; the `started` have no
    result, and each is listed with its turn. `detours` counts the moves so far that a plain run would not make.
    Those are kept from what `step` answered, not read from its state, so that the state can be checked by them.
    """

    limits: Limits
    state: State = State()
    records: tuple[Record, ...] = ()
    now: float = 0.0
    workers: int = 0
    working: bool = False
    errand: Verify | Checkpoint | None = None
    revision: Revision | None = None
    voided: tuple[tuple[str, Payer], ...] = ()
    is_released: bool = False
    unheard: tuple[int, ...] = ()
    hand_offs: tuple[bool, ...] = ()
    asked: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    started: tuple[tuple[str, str], ...] = ()
    detours: int = 0

    @property
    def goal_state(self):
        return self.state.goal

    @property
    def phase(self):
        return self.state.goal and self.state.goal.phase

    @property
    def worker(self):
        return f"t{self.workers:03}"

    @property
    def former_worker(self):
        return f"t{self.workers - 1:03}"

    @property
    def next_worker(self):
        return f"t{self.workers + 1:03}"

    @property
    def citable(self):
        return self.records[self.goal_state.revision.first_record - 1 :] if self.goal_state else ()

    def cited_by(self, proposal):
        return [self.records[number - 1] for number in sorted(map(number_of, proposal.evidence_refs)) if number]

    def after(self, event, transition):
        changes = {"state": transition.state, "records": self.records + transition.records}
        if transition.notes:
            changes |= self._work_after(event, transition)
            changes |= _NEW_GOAL if transition.past_goal else self._duties_after(event, transition)
        return evolve(self, **changes)

    def _work_after(self, event, transition):
        changes, is_erased = {}, isinstance(event, events.Redacted) and self.errand
        if isinstance(event, BOUNDARIES | VOIDING) or is_erased:
            changes = {
                "workers": self.workers + isinstance(event, events.Begin),
                "working": any(note.cause is Cause.TURN_STARTED for note in transition.notes),
                "errand": transition.effect,
                "revision": transition.effect and transition.state.goal.revision,
            }
        if (isinstance(event, events.Begin | VOIDING) or is_erased) and (self.working or self.errand):
            payer = {Verify: Payer.VERIFIER, Checkpoint: Payer.CHECKPOINTER}.get(type(self.errand), Payer.AGENT)
            changes["voided"] = (*self.voided, (self.worker, payer))[-self.limits.takeovers :]
        if isinstance(event, events.Release | events.Begin) or is_erased:
            changes["is_released"] = not isinstance(event, events.Begin)
        return changes

    def _duties_after(self, event, transition):
        goal, changes = transition.state.goal, {}
        if goal is None or self.goal_state is None:
            return changes
        if isinstance(event, events.Speak | events.SetStandingWords):
            changes["unheard"] = (*self.unheard, *(number_of(record.ref) for record in transition.records))
        elif isinstance(event, events.Hear):
            changes["unheard"] = _without(self.unheard, event.numbers)
        elif any(note.cause is Cause.TURN_STARTED for note in transition.notes):
            changes = {"unheard": _without(self.unheard, goal.prompt_notes.unread), "asked": ()}
            changes["hand_offs"] = self.hand_offs + (False,) * bool(goal.phase.start.overdrawn)
        elif isinstance(event, events.Finish):
            changes["started"] = tuple(each for each in self.started if each[1] == event.turn_id)
            changes["allowed"] = self.allowed if self.asked or self.phase.start.overdrawn else ()
            if self.hand_offs and self.phase.start.overdrawn:
                changes["hand_offs"] = (*self.hand_offs[:-1], True)
        elif isinstance(event, events.AskApproval) and transition.effect.status == "approved":
            changes["allowed"] = _without(self.allowed, [event.call.digest])
            changes["started"] = (*self.started, (event.call.digest, event.turn_id))
        elif isinstance(event, events.AskApproval):
            changes["asked"] = (*self.asked, event.call.id)
        elif isinstance(event, events.Observe):
            changes["started"] = _without(self.started, [(each.arguments, event.turn_id) for each in event.drafts])
        elif isinstance(event, events.Decide) and event.accepted:
            calls = self.goal_state.approvals
            changes["allowed"] = (*self.allowed, *(each.digest for each in calls if each.id == event.review_id))
        elif isinstance(event, events.Edit):
            changes["allowed"] = ()
        if goal.meter.ceiling != self.goal_state.meter.ceiling:
            changes["hand_offs"] = ()
        return changes


_NEW_GOAL = dict.fromkeys(["voided", "unheard", "hand_offs", "asked", "allowed", "started"], ())


def _without(items, others):
    """`items` less one of each of the `others`."""
    return tuple((Counter(items) - Counter(others)).elements())


@hot
@frozen
class Edge:
    """One call of `step`. If it refused, `after` is `before`."""

    before: World
    event: events.Event
    result: object
    after: World
