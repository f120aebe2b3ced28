"""The goals of a format-1 conversation, as its journal tells them. Format 1 kept only the state of the last one.

No event is applied here. The notes say what each event led to, and the events give the data.
"""

import sys
from collections.abc import Sequence
from typing import TypeVar

from attrs import evolve

from goalkit.core import events
from goalkit.core.budget import Budget, LimitKind, Meter, charge, run_clock, seconds_used
from goalkit.core.catalog import Claim, StoredCatalog
from goalkit.core.evidence import ProofKind, number_of, ref_of
from goalkit.core.limits import Limits
from goalkit.core.proposal import BlockerKind, Proposal, ProposalStatus
from goalkit.core.state import Blocked, Complete, GoalState, Limited, Paused, PauseKind, Revision, Stopped
from goalkit.core.transition import Cause, Note
from goalkit.core.usage import Payer
from goalkit.stores.format.goal import drafts_in
from goalkit.stores.format.v1.request import SentProposal

Amount = TypeVar("Amount", int, float)

# Format 1 noted why a goal stopped only in words. Those words are stored, so they can no longer change.
_PAUSES = {"Nothing moved": PauseKind.IDLE, "The verifier": PauseKind.VERIFIER_ERROR}
_LIMITS = {"The token": LimitKind.TOKEN_BUDGET, "The time": LimitKind.TIME_BUDGET, "The turn": LimitKind.TURN_BUDGET}


class JournalGoal:
    """One goal, from the entry that made it on. `stop` is None while it is active."""

    def __init__(self, event: events.Create | events.Replace, last_record: int) -> None:
        self.created_at = event.at
        self.revision = Revision(event.goal_id, 1, event.objective, last_record + 1)
        self.meter = Meter(grant=event.budget, ceiling=event.budget, active_since=event.at)
        self.question: SentProposal | None = None
        self._stop: Stopped | None = None
        self._reason: str | None = None
        self._proposal: Proposal | None = None
        self._user_records: list[int] = []
        self._claim_sources: dict[str, set[int]] = {}

    def add_event(self, event: events.Event, limits: Limits, last_record: int) -> None:
        """`last_record` is the newest record before the event."""
        if usage := events.usage_in(event):
            payer = events.payer_of(event) if isinstance(event, events.Report) else Payer.AGENT
            self.meter = charge(self.meter, payer, usage)
        for number, draft in enumerate(drafts_in(event), last_record + 1):
            if draft.proof_kind is ProofKind.USER_INPUT:
                self._user_records = [*self._user_records, number][-limits.user_messages :]
        match event:
            case events.Edit(at, str(objective)):
                self.revision = Revision(self.revision.goal_id, self.revision.number + 1, objective, last_record + 1)
                self._stop = Limited(None) if isinstance(self._stop, Limited) else self._stop
                self._renew(at, None)
            case events.Resume(at, budget):
                self._stop = None
                self._renew(at, budget)
                self.meter = run_clock(self.meter, at, running=True)
            case events.Propose():
                self._proposal = _as_recorded(event)
            case events.Finish():
                self.meter = evolve(self.meter, turns=self.meter.turns + 1)
                self._ask(last_record)
            case events.Begin():  # it may ask the verifier again, after an error or a takeover
                self._ask(last_record)

    def add_note(self, note: Note, at: float) -> None:
        if stop := self._stop_in(note):
            self._stop, self.meter = stop, run_clock(self.meter, at, running=False)
        if stop or note.cause is Cause.VERIFIER_REJECT:
            self._reason = note.detail
        elif note.cause is Cause.TURN_STARTED:
            self._proposal = None

    def add_checkpoint(self, claims: Sequence[Claim], last_claim: int, limits: Limits) -> None:
        def originals(claim: Claim) -> set[int]:
            numbers = {n for ref in claim.source_refs for n in self._claim_sources.get(ref, [number_of(ref)])}
            return {*sorted(numbers)[-limits.claim_sources :]}

        self._claim_sources = {f"c{number}": originals(claim) for number, claim in enumerate(claims, last_claim + 1)}

    def ended(self, at: float, reason: str, last_record: int) -> GoalState:
        """Its last state. A goal that was still active is kept as paused, for `reason`."""
        return GoalState(
            revision=self.revision,
            phase=self._stop or Paused(PauseKind.USER),
            meter=run_clock(self.meter, at, running=False),
            catalog=StoredCatalog(last_record),
            reason=self._reason if self._stop else reason,
            created_at=self.created_at,
        )

    def _stop_in(self, note: Note) -> Stopped | None:
        opening = " ".join(note.detail.split(maxsplit=2)[:2])
        match note.cause:
            case Cause.PAUSE:
                return Paused(PauseKind.USER)
            case Cause.PAUSED:
                return Paused(_PAUSES.get(opening, PauseKind.TURN_FAILURES))
            case Cause.USAGE_LIMITED:
                return Limited(_LIMITS.get(opening, LimitKind.EVIDENCE_CATALOG))
            case Cause.BLOCKED if self._proposal:
                return Blocked(self._proposal)
            case Cause.COMPLETE:
                return Complete()
        return None

    def _ask(self, last_record: int) -> None:
        self.question = None
        if proposal := self._proposal:
            pinned = {*map(number_of, proposal.evidence_refs), *self._user_records} - {0}
            originals = {number for ref in proposal.evidence_refs for number in self._claim_sources.get(ref, ())}
            by_need = dict.fromkeys([*sorted(pinned, reverse=True), *sorted(originals, reverse=True)])
            records = range(self.revision.first_record, last_record + 1)
            self.question = SentProposal(self.revision.goal_id, self.revision.objective, proposal, records, (*by_need,))

    def _renew(self, at: float, new_grant: Budget | None) -> None:
        meter, grant = self.meter, new_grant or self.meter.grant

        def renewed(ceiling: Amount | None, used: Amount, granted: Amount | None) -> Amount | None:
            if new_grant or (ceiling is not None and used >= ceiling):
                return None if granted is None else min(used + granted, type(granted)(sys.float_info.max))
            return ceiling

        ceiling = Budget(
            tokens=renewed(meter.ceiling.tokens, meter.tokens, grant.tokens),
            turns=renewed(meter.ceiling.turns, meter.turns, grant.turns),
            seconds=renewed(meter.ceiling.seconds, seconds_used(meter, at), grant.seconds),
        )
        self.meter, self._reason = evolve(meter, grant=grant, ceiling=ceiling), None


def _as_recorded(event: events.Propose) -> Proposal:
    """The proposal in its one spelling. A blocker that named no refs was given those in its citations."""
    given = event.proposal
    kind = (given.blocker_kind or BlockerKind.REPEATED) if given.status is ProposalStatus.BLOCKED else None
    refs = dict.fromkeys(given.evidence_refs or [ref_of(citation.number) for citation in event.citations])
    return Proposal(given.status, given.reason.strip(), (*refs,), kind)
