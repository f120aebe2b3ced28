"""Replays the specification's moves through `step`, and compares the answer and the state after each.

`Host` turns a move into events, as the runtime would. `view` reads the core's state in the specification's terms.
"""

import re

from attrs import evolve

from goalkit import BlockerKind, Budget, Claim, Limits, ProofKind, Proposal, ProposalStatus, Usage, Verdict
from goalkit.core import events, reducer, workers
from goalkit.core import state as phases
from goalkit.core.approvals import Approval
from goalkit.core.budget import seconds_used
from goalkit.core.catalog import catalog_of
from goalkit.core.evidence import draft
from goalkit.core.goal import goal_in, rest_of
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.pairing import OpenCall
from goalkit.core.proposal import citation_of
from goalkit.core.refusal import Refusal
from goalkit.core.transition import Checkpoint, LookUp, Verify
from goalkit.core.waiting import BackingOff, Trouble
from tests.spec.traces import MOVES_IN_A_RUN, RULES, listing

WORDS = draft(ProofKind.USER_INPUT, "Go on.")
OLD_RESULT = draft(ProofKind.EXTERNAL_FACT, "1 failed", "sh")
CALL = Approval("approval", "refund", "5", call_id="refund-5", digest="5")
PRICES = {"free": 0.0, "dollar": 1.0, "unpriced": None}
WAIT_SECONDS = int(re.search(r"WAIT_SECONDS = (\d+)", RULES)[1])

# With a catalog of more entries than a run has moves, only a flood makes a checkpoint due.
_NUMBERS = {
    name: int(value) for name, value in re.findall(r"(\w+): (\d+)", re.search(r"LIMITS = {.*?}", RULES, re.S)[0])
}
LIMITS = Limits(**_NUMBERS, claims=2, catalog_entries=MOVES_IN_A_RUN + 10, checkpoint_percent=100)


class DisagreementError(AssertionError):
    pass


class Host:
    """A store, a clock and the workers. `owing` is the worker of the latest work to be voided, if it was a turn."""

    def __init__(self, causes):
        self.state, self.records, self.causes = phases.State(), [], causes
        self.now, self.workers, self.owing, self.checkpoint, self.effect = 0, 0, "nobody", None, ""

    @property
    def worker(self):
        return f"t{self.workers}"

    @property
    def phase(self):
        return self.state.goal and self.state.goal.phase

    def play(self, name, value):
        self.effect = ""
        if name == "Pass":
            self.now += value
            return "ok"
        running = self.worker if isinstance(self.phase, phases.Running) else None
        is_open = isinstance(self.phase, phases.Running | phases.Closing)
        answer = self.send(self.event(name, value))
        if answer == "unread_user_message":  # the refusal carries the words
            self.send(self.event("Hear", None))
        if answer == "ok" and is_open and (name in ("Edit", "Pause", "Begin") or (name == "Erase" and not running)):
            self.owing = running or "nobody"
        if answer == "ok" and name == "Begin":
            self.workers += 1
            if isinstance(self.phase, phases.Running):  # so that each turn has a tool whose result can come late
                self.send(
                    events.Observe(
                        self.now, self.worker, (), opened=(OpenCall("c", "sh", self.worker, 1, 0, 0, False),)
                    )
                )
        return answer

    def send(self, event):
        result = reducer.step(self.state, event, LIMITS)
        if isinstance(result, Refusal):
            return result.code
        if isinstance(effect := result.effect, LookUp):
            return self.send(evolve(event, citations=tuple(citation_of(self.records[n - 1]) for n in effect.numbers)))
        if not result.notes:
            return str(effect.status) if isinstance(effect, Approval) else "unchanged"
        self.state = result.state
        self.records += result.records
        self.causes.update(note.cause for note in result.notes)
        if isinstance(effect, Checkpoint):
            self.checkpoint = effect
        elif isinstance(effect, Approval):
            self.effect = str(effect.status)
        elif isinstance(effect, Verify) and effect.case.records.stop > self.state.last_record:
            self.effect = f"judge {effect.case.proposal.blocker_kind or effect.case.proposal.status}"
        return "ok"

    def event(self, name, value):
        at, worker, goal = self.now, self.worker, goal_in(self.state)
        news = f"result {len(self.records)}"
        match name, value:
            case "Create" | "Replace", _:
                return getattr(events, name)(at, f"g{self.state.version}", "Pass.", Budget(**value._asdict()))
            case "SetBudget", _:
                return events.SetBudget(at, Budget(**value._asdict()))
            case "Edit", _:
                return events.Edit(at, "Pass all.")
            case "Pause" | "Resume" | "Wake" | "Clear", _:
                return getattr(events, name)(at)
            case "Say", _:
                return events.Speak(at, WORDS)
            case "SetStandingWords", _:
                return events.SetStandingWords(at, WORDS)
            case "Decide", accepted:
                return events.Decide(at, goal.review.id if goal and goal.review else CALL.id, accepted, "Read it.")
            case "LateDecision", _:
                return events.Decide(at, "an earlier one", True, "Read it.")
            case "Erase", _:
                return events.Redacted(at)
            case "Begin", how:
                quota = "The plan is spent." if how == "over quota" else None
                return events.Begin(
                    at, f"t{self.workers + 1}", how == "by force", LIMITS.lease_seconds, None, "host", quota
                )
            case "Heartbeat" | "Release" | "Finish", _:
                return getattr(events, name)(at, worker)
            case "Report", "advice":
                return events.Advise(at, worker, "See the log.")
            case "Report", "workspace":
                return events.ReportWorkspace(at, worker, WorkspaceFingerprints(1, 1, None))
            case "Fail", cause:
                return events.Fail(at, worker, cause, **_trouble(cause))
            case "LateFinish", _:
                return events.Finish(at, f"t{self.workers - 1}")
            case "LateVerdict", _:
                return events.Judged(at, f"t{self.workers - 1}", Verdict(True, "Judged."))
            case "LateResult", _:
                places = [place for place, call in enumerate(self.state.open_calls) if call.turn_id == self.owing]
                return events.Observe(at, self.owing, (OLD_RESULT,), closed=tuple(places))
            case "Work" | "Flood", _:
                count = 1 if name == "Work" else LIMITS.catalog_entries + 1
                return events.Observe(at, worker, (draft(ProofKind.EXTERNAL_FACT, news, "sh"),) * count)
            case "Repeat", _:
                return events.Observe(at, worker, (OLD_RESULT,))
            case "ReportCall", _:
                return events.Observe(at, worker, (draft(ProofKind.EXTERNAL_FACT, news, CALL.tool, CALL.arguments),))
            case "Hear", _:
                is_running = isinstance(self.phase, phases.Running)
                return events.Hear(at, worker, phases.unheard(self.state.goal, self.phase) if is_running else ())
            case "Propose", "complete":
                return events.Propose(at, worker, Proposal(ProposalStatus.COMPLETE, "Done."))
            case "Propose", kind:
                return events.Propose(at, worker, Proposal(ProposalStatus.BLOCKED, "Stuck.", (), BlockerKind(kind)))
            case "Wait", _:
                return events.Wait(at, worker, WAIT_SECONDS, "A build.")
            case "Spend", price:
                return events.Spend(at, worker, _token(price))
            case "AskApproval", _:
                return events.AskApproval(at, worker, CALL)
            case "Verdict", answer:
                return events.Judged(
                    at, worker, Verdict(answer == "accept", "Judged.", _token("free"), is_pending=answer == "pending")
                )
            case "VerifierFails", cause:
                return events.VerifierFailed(at, worker, cause, **_trouble(cause))
            case "Checkpoint", "raised":
                return events.CheckpointerFailed(at, worker, "Timeout.")
            case "Checkpoint", result:
                return events.Checkpointed(
                    at, worker, self.claims({"unusable": 0, "relieved": 1, "full": LIMITS.claims}[result])
                )
        raise NotImplementedError(f"The specification's {name}({value}) has no event.")

    def claims(self, count):
        if self.checkpoint is None:
            return ()
        record = self.records[self.checkpoint.numbers[-1] - 1]
        return (Claim(record.proof_kind, "It failed.", (record.ref,)),) * count


def _token(price):
    return Usage(input_tokens=1, usd=PRICES[price])


def _trouble(cause):
    return {"trouble": Trouble.of(cause), "retry_after": WAIT_SECONDS if cause == "limit" else None}


def view(state, now):
    """The specification's fields that the core has too. The others show in later answers."""
    if (shown := goal_in(state)) is None:
        return {"status": "none"}
    goal = workers.without_downtime(state, now, LIMITS).goal
    phase, meter, streaks, rest = goal.phase, goal.meter, goal.streaks, rest_of(goal)
    is_running = isinstance(phase, phases.Running)
    seen = {
        "status": shown.status,
        "why": shown.pause_kind or shown.limit_kind or "",
        "phase": _PHASES.get(type(phase), "between"),
        "revision": shown.revision,
        "turn.proposal": _proposal_in(phase),
        "unread": bool(goal.prompt_notes.unread),
        "approval": _approval_in(goal),
        "overflowed": catalog_of(goal.catalog, state.last_record, LIMITS).truncated,
        "grant": _amounts(meter.grant),
        "budget": _amounts(meter.ceiling),
        "used": {
            "tokens": meter.tokens,
            "seconds": seconds_used(meter, now),
            "usd": meter.usage.usd or 0,
            "turns": meter.turns,
        },
        "unpriced": meter.unpriced_model is not None,
        "handOffs": meter.hand_offs,
        "idleTurns": streaks.idle_turns,
        "failures": streaks.failures,
        "takeovers": streaks.takeovers,
        "stalls": streaks.stall.streak,
        "limitWaits": streaks.limit_wait_seconds,
        "outageWaits": streaks.outage_seconds,
        "attempts": [bool(attempt.last_non_prose_record) for attempt in streaks.repetition.attempts],
        "wakeAt": rest.until if rest else 0,
        "backingOff": isinstance(rest, BackingOff),
    }
    if is_running:
        seen |= {"unheard": bool(phases.unheard(goal, phase)), "turn.handOff": bool(phase.start.overdrawn)}
    if shown.open_turn:
        seen["lastSeen"] = shown.open_turn.last_activity
    return seen


_PHASES = {
    phases.Running: "running",
    phases.Verifying: "verifying",
    phases.Withdrawn: "verifying",
    phases.Checkpointing: "checkpointing",
}


def _amounts(budget):
    return {unit: getattr(budget, unit) for unit in ("tokens", "seconds", "usd", "turns")}


def _proposal_in(phase):
    holder = getattr(phase, "pending", None) or getattr(phase, "review", None) or getattr(phase, "deferred", None)
    proposal = getattr(holder or phase, "proposal", None)
    return (proposal.blocker_kind or proposal.status) if proposal else ""


def _approval_in(goal):
    turn_id = goal.phase.start.id if isinstance(goal.phase, phases.Running) else "none"
    return " ".join("started" if call.started_in_turn == turn_id else call.status for call in goal.approvals)


def _expected_effect(step):
    """What the shell is told to do: make the call or not, or have a proposal judged with the newest evidence."""
    if step.answer == "ok" and step.name == "AskApproval":
        return "approved" if step.state.approval == "started" else "pending"
    is_asked = step.answer == "ok" and step.name in ("Begin", "Finish") and step.state.phase == "verifying"
    return f"judge {step.state.turn.proposal}" if is_asked else ""


def _expected(step, field):
    if field in ("answer", "effect"):
        return step.answer if field == "answer" else _expected_effect(step)
    state = step.state
    value = getattr(state.turn, field.removeprefix("turn.")) if field.startswith("turn.") else getattr(state, field)
    return value._asdict() if isinstance(value, tuple) else value


def replay(trace, causes):
    """Raises at the first move after which the two differ. The journal's causes are added to `causes`."""
    host = Host(causes)
    for count, step in enumerate(trace, 1):
        seen = {"answer": host.play(step.name, step.value), "effect": host.effect} | view(host.state, host.now)
        expected = {field: _expected(step, field) for field in seen}
        if seen != expected:
            fields = [
                f"{f}: the specification has {expected[f]}, the core {seen[f]}" for f in seen if seen[f] != expected[f]
            ]
            raise DisagreementError("\n".join([listing(trace[:count]), *fields]))
