"""What can happen. A move makes an event from the world; or, if `step` takes no part in it, another world.

Every move is tried in every state, so most tries are stale or out of order.
"""

from attrs import evolve

from goalkit import BlockerKind, Budget, Claim, Finding, ProofKind, Proposal, Usage, Verdict
from goalkit.core import events
from goalkit.core.approvals import Approval
from goalkit.core.criteria import Criterion
from goalkit.core.evidence import draft, ref_of
from goalkit.core.goal import open_turn_of, pending_approvals
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.pairing import OpenCall
from goalkit.core.proposal import ProposalStatus
from goalkit.core.transition import Checkpoint
from goalkit.core.usage import Payer
from goalkit.core.waiting import Trouble

FACT = draft(ProofKind.EXTERNAL_FACT, "1 failed", "sh", "pytest")
OTHER_FACT = draft(ProofKind.EXTERNAL_FACT, "2 failed", "sh", "pytest")
TIMED_FACT = draft(ProofKind.EXTERNAL_FACT, "1 failed in 0.31s", "sh", "pytest")
RETIMED_FACT = draft(ProofKind.EXTERNAL_FACT, "1 failed in 1m 2s", "sh", "pytest")
CHINESE_FACT = draft(ProofKind.EXTERNAL_FACT, "验" * 300, "sh")
CONTROL_FACT = draft(ProofKind.EXTERNAL_FACT, "\x01" * 300, "sh")
PROSE = draft(ProofKind.DELIVERED_OUTPUT, "Done.")
LONG_PROSE = draft(ProofKind.DELIVERED_OUTPUT, "验" * 166 + "..")  # 500 bytes: just enough not to be idle
REFUND = draft(ProofKind.EXTERNAL_FACT, "Paid.", "refund", "5")
WORDS = draft(ProofKind.USER_INPUT, "Go on.")

# The text of every usable claim, and of no other, so that a check need not judge claims a second time.
SOUND = "证" * 100


CRITERIA = (Criterion("tests", "They pass."), Criterion("notes", "They are written."))


def create(budget, criteria=(), follows_complete=False):
    return lambda w: events.Create(w.now, f"g{w.state.version}", "Pass.", budget, criteria, None, follows_complete)


def replace(budget):
    return lambda w: events.Replace(w.now, f"g{w.state.version}", "Build.", budget)


def reopen(limits):
    return lambda w: evolve(w, limits=limits)


def _observe(*drafts):
    return lambda w: events.Observe(w.now, w.worker, drafts)


def _propose(kind, cite=lambda w: (), reason="Stuck."):
    status = ProposalStatus.BLOCKED if kind else ProposalStatus.COMPLETE
    return lambda w: events.Propose(w.now, w.worker, Proposal(status, reason, cite(w), kind))


def _oldest(w):
    return tuple(record.ref for record in w.citable[:1])


def _newest(w):
    return tuple(record.ref for record in w.citable[-1:])


def _all(w):
    return tuple(record.ref for record in w.citable)


def _claims(w):
    return tuple(claim.ref for claim in w.goal_state.catalog.claims) if w.goal_state else ()


def _outdated(w):
    return (ref_of(len(w.records) - len(w.citable)),)


def _newest_claim(w):
    """A usable claim, if a checkpoint is awaited."""
    if not isinstance(w.errand, Checkpoint):
        return Claim(ProofKind.EXTERNAL_FACT, SOUND, ("e1",))
    record = w.records[w.errand.numbers[-1] - 1]
    earlier = [claim.ref for claim in w.errand.claims if claim.proof_kind is record.proof_kind]
    return Claim(record.proof_kind, SOUND, (*earlier[:1], record.ref))


def _laundered(claim):
    kind = ProofKind.DELIVERED_OUTPUT if claim.proof_kind is ProofKind.EXTERNAL_FACT else ProofKind.EXTERNAL_FACT
    return Claim(kind, "Laundered.", claim.source_refs)


def _checkpointed(claims):
    return lambda w: events.Checkpointed(w.now, w.worker, claims(w))


def _judged(accepted, **met):
    findings = [Finding(name, is_met, "Seen.") for name, is_met in met.items()]
    verdict = Verdict(bool(accepted), "Judged.", findings=findings, is_pending=accepted is None)
    return lambda w: events.Judged(w.now, w.worker, verdict)


def _decide(accepted, worker=lambda w: w.worker):
    return lambda w: events.Decide(w.now, f"review-{worker(w)}", accepted, "Read it.")


def _workspace(before, after, check, change=None):
    return lambda w: events.ReportWorkspace(w.now, w.worker, WorkspaceFingerprints(before, after, check, change))


def _ask(amount):
    def ask(w):
        call = Approval(f"{w.worker}-{len(w.asked)}", "refund", amount, digest=amount)
        return events.AskApproval(w.now, w.worker, call)

    return ask


def _decide_on_a_call(accepted):
    def decide(w):
        pending = pending_approvals(w.goal_state) if w.goal_state else ()
        return events.Decide(w.now, pending[0].id if pending else "none", accepted, "Read it.")

    return decide


def _call_a_tool(w):
    """One call at a time: it takes the place of any that is open."""
    call = OpenCall("call", "refund", w.worker, 1, 0, 0, False)
    return events.Observe(w.now, w.worker, (), (), (call,), tuple(range(len(w.state.open_calls))))


def _answer_the_call(w):
    calls = w.state.open_calls
    return events.Observe(w.now, calls[0].turn_id if calls else "none", (REFUND,), closed=(0,))


def _open_id(w):
    turn = w.goal_state and open_turn_of(w.goal_state)
    return turn.id if turn else w.worker


MOVES = {
    "a second passes": lambda w: evolve(w, now=w.now + 1),
    # The user.
    "edit": lambda w: events.Edit(w.now, "Pass all."),
    "edit to a blank": lambda w: events.Edit(w.now, " "),
    "pause": lambda w: events.Pause(w.now, expect=w.state.version),
    "pause an old version": lambda w: events.Pause(w.now, expect=w.state.version - 1),
    "resume": lambda w: events.Resume(w.now),
    "resume with one turn": lambda w: events.Resume(w.now, Budget(tokens=None, turns=1)),
    "clear": lambda w: events.Clear(w.now),
    "wake": lambda w: events.Wake(w.now),
    "speak": lambda w: events.Speak(w.now, WORDS),
    "speak a blank": lambda w: events.Speak(w.now, None),
    "edit the criteria": lambda w: events.Edit(w.now, None, criteria=CRITERIA[:1]),
    "set a budget of one turn": lambda w: events.SetBudget(w.now, Budget(tokens=None, turns=1)),
    "set standing words": lambda w: events.SetStandingWords(w.now, WORDS),
    "remove standing words": lambda w: events.SetStandingWords(w.now, None),
    "approve": _decide(True),
    "refuse": _decide(False),
    "approve an old review": _decide(True, lambda w: w.former_worker),
    "allow the call": _decide_on_a_call(True),
    "forbid the call": _decide_on_a_call(False),
    "erase": lambda w: events.Redacted(w.now),
    # Workers.
    "begin with a lease": lambda w: events.Begin(w.now, w.next_worker, takeover_after=2, holder="host:1"),
    "begin over quota": lambda w: events.Begin(w.now, w.next_worker, over_quota="No credit left."),
    "release": lambda w: events.Release(w.now, w.worker),
    "hit an outage": lambda w: events.Fail(w.now, w.worker, "Overloaded.", trouble=Trouble.OUTAGE),
    "hit an empty balance": lambda w: events.Fail(w.now, w.worker, "Pay.", trouble=Trouble.NO_CREDIT),
    "spend a dollar": lambda w: events.Spend(w.now, w.worker, Usage(usd=1)),
    "repeat a change": lambda w: _workspace(w.workers, w.workers + 1, None, change=7)(w),
    "take over if silent": lambda w: events.Begin(w.now, w.next_worker, takeover_after=2),
    "heartbeat": lambda w: events.Heartbeat(w.now, w.worker),
    "late heartbeat": lambda w: events.Heartbeat(w.now, w.former_worker),
    "hit a usage limit": lambda w: events.Fail(w.now, w.worker, "Quota.", retry_after=2),
    "spend in detail": lambda w: events.Spend(w.now, w.worker, Usage(1, 1, 0, "m")),
    "bill the agent late": lambda w: events.SpendLate(w.now, w.worker, Payer.AGENT, 1),
    "bill the verifier late": lambda w: events.SpendLate(w.now, w.worker, Payer.VERIFIER, 1),
    "change the tree": _workspace(1, 2, check=1),
    "change the tree back": _workspace(2, 1, check=1),
    "leave the tree": _workspace(1, 1, check=1),
    "leave the tree with another result": _workspace(1, 1, check=2),
    "propose for the agent": lambda w: evolve(_propose(None)(w), by_host=True),
    "begin": lambda w: events.Begin(w.now, w.next_worker),
    "take over": lambda w: events.Begin(w.now, w.next_worker, True),
    "take over by id": lambda w: events.Begin(w.now, w.next_worker, _open_id(w)),
    "take over another turn": lambda w: events.Begin(w.now, w.next_worker, "gone"),
    "finish": lambda w: events.Finish(w.now, w.worker),
    "finish for a token": lambda w: events.Finish(w.now, w.worker, 1),
    "fail": lambda w: events.Fail(w.now, w.worker, "Crashed."),
    "spend": lambda w: events.Spend(w.now, w.worker, 1),
    "advise": lambda w: events.Advise(w.now, w.worker, "See the log."),
    # The agent.
    "hear": lambda w: events.Hear(w.now, w.worker, w.unheard),
    "hear the oldest": lambda w: events.Hear(w.now, w.worker, w.unheard[:1]),
    "ask to refund 5": _ask("5"),
    "ask to refund 9": _ask("9"),
    "refund 5": _observe(REFUND),
    "call a tool": _call_a_tool,
    "answer the call": _answer_the_call,
    "fact for a token": lambda w: events.Observe(w.now, w.worker, (FACT,), tokens=1),
    "fact": _observe(FACT),
    "other fact": _observe(OTHER_FACT),
    "five facts": _observe(*[FACT] * 5),
    "two Chinese facts": _observe(CHINESE_FACT, CHINESE_FACT),
    "two facts of control characters": _observe(CONTROL_FACT, CONTROL_FACT),
    "timed fact": _observe(TIMED_FACT),
    "retimed fact": _observe(RETIMED_FACT),
    "prose": _observe(PROSE),
    "long prose": _observe(LONG_PROSE),
    "user's words": _observe(WORDS),
    "no evidence": _observe(),
    "wait": lambda w: events.Wait(w.now, w.worker, 1, "A build."),
    "wait long": lambda w: events.Wait(w.now, w.worker, 3, "A build."),
    "wait too long": lambda w: events.Wait(w.now, w.worker, 3_601, "A build."),
    "complete": _propose(None),
    "complete by claims": _propose(None, _claims),
    "complete by an outdated record": _propose(None, _outdated),
    "infeasible": _propose(BlockerKind.INFEASIBLE),
    "infeasible by the oldest": _propose(BlockerKind.INFEASIBLE, _oldest),
    "infeasible by the newest": _propose(BlockerKind.INFEASIBLE, _newest),
    "infeasible by claims": _propose(BlockerKind.INFEASIBLE, _claims),
    "authority": _propose(BlockerKind.AUTHORITY),
    "external by all": _propose(BlockerKind.EXTERNAL, _all),
    "repeated": _propose(BlockerKind.REPEATED),
    "repeated by the newest": _propose(BlockerKind.REPEATED, _newest),
    "repeated for another reason": _propose(BlockerKind.REPEATED, reason="Stuck anew."),
    # The verifier and the checkpointer.
    "accept": lambda w: events.Judged(w.now, w.worker, Verdict(True, "It holds.")),
    "reject": lambda w: events.Judged(w.now, w.worker, Verdict(False, "It fails.")),
    "reject for a token": lambda w: events.Judged(w.now, w.worker, Verdict(False, "It fails.", 1)),
    "accept all criteria": _judged(True, tests=True, notes=True),
    "accept but fail a criterion": _judged(True, tests=True, notes=False),
    "accept but skip a criterion": _judged(True, notes=True),
    "ask a person": _judged(None),
    "ask a person about the notes": _judged(None, tests=True),
    "verifier raises": lambda w: events.VerifierFailed(w.now, w.worker, "Timeout."),
    "verifier hits an outage": lambda w: events.VerifierFailed(w.now, w.worker, "Overloaded.", trouble=Trouble.OUTAGE),
    "one claim": _checkpointed(lambda w: (_newest_claim(w),)),
    "all claims": _checkpointed(lambda w: (_newest_claim(w),) * w.limits.claims),
    "no claims": _checkpointed(lambda w: ()),
    "claim of the wrong kind": _checkpointed(lambda w: (_laundered(_newest_claim(w)),)),
    "checkpointer raises": lambda w: events.CheckpointerFailed(w.now, w.worker, "Timeout."),
    # A worker that another has followed.
    "late fact": lambda w: events.Observe(w.now, w.former_worker, (FACT,)),
    "late finish": lambda w: events.Finish(w.now, w.former_worker),
    "late accept": lambda w: events.Judged(w.now, w.former_worker, Verdict(True, "It holds.")),
    "late claim": lambda w: events.Checkpointed(w.now, w.former_worker, (_newest_claim(w),)),
}
