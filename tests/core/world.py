"""A conversation driven through `step` alone, on a clock that the test moves."""

from itertools import count

from attrs import evolve

from goalkit import Budget, Claim, Limits, ProofKind, Proposal, Verdict
from goalkit.core import events, step
from goalkit.core.approvals import Approval
from goalkit.core.catalog import catalog_of
from goalkit.core.criteria import Criterion
from goalkit.core.evidence import draft, draft_result, draft_words
from goalkit.core.goal import goal_in, should_stop
from goalkit.core.observations import ToolCalled, UserSaid
from goalkit.core.pairing import OpenCall, PairedResult, calls_to_keep, pair
from goalkit.core.proposal import BlockerKind, ProposalStatus, citation_of
from goalkit.core.refusal import Refusal
from goalkit.core.state import State, unheard
from goalkit.core.transition import LookUp

USER, PROSE, FACT = ProofKind.USER_INPUT, ProofKind.DELIVERED_OUTPUT, ProofKind.EXTERNAL_FACT


PROSE_TOOLS = {"task"}


def criteria_named(*names):
    return tuple(Criterion(name, f"The {name} must pass.") for name in names)


class World:
    def __init__(self, budget=Budget(), *, must=(), **limits):
        """`must` names the goal's criteria."""
        self.state, self.limits, self.at = State(), Limits(**limits), 1000.0
        self.records, self.notes, self.effect, self.turn = [], [], None, None
        self.past_goals, self._calls, self._serial = [], [], count(1)
        self.do(events.Create, "g1", "Ship it", budget, criteria_named(*must))

    def send(self, kind, *fields, **named):
        """Step, and return the refusal if there is one."""
        event = kind(self.at, *fields, **named)
        result = step(self.state, event, self.limits)
        if not isinstance(result, Refusal) and isinstance(result.effect, LookUp):
            assert (result.state, result.notes) == (self.state, ())
            citations = tuple(citation_of(self.records[number - 1]) for number in result.effect.numbers)
            result = step(self.state, evolve(event, citations=citations), self.limits)
        if isinstance(result, Refusal):
            return result
        self.state, self.effect = result.state, result.effect
        self.notes = [(note.cause, note.detail) for note in result.notes]
        self.records += result.records
        self.past_goals += filter(None, [result.past_goal])
        return None

    def do(self, kind, *fields, **named):
        assert self.send(kind, *fields, **named) is None
        return self.goal

    @property
    def goal(self):
        return goal_in(self.state)

    @property
    def goal_state(self):
        return self.state.goal

    @property
    def causes(self):
        return [cause for cause, _ in self.notes]

    @property
    def catalog(self):
        return catalog_of(self.goal_state.catalog, self.state.last_record, self.limits)

    @property
    def should_stop(self):
        return should_stop(self.goal_state, self.goal_state.phase, self.at)

    def begin(self, takeover=False):
        self.turn = f"t{next(self._serial)}"
        return self.do(events.Begin, self.turn, takeover)

    def record(self, kind=FACT, text=None, times=1):
        """Record in the open turn, by default something never seen before. Returns the last ref."""
        drafts = tuple(draft(kind, text or f"text {next(self._serial)}") for _ in range(times))
        self.do(events.Observe, self.turn, drafts)
        return self.records[-1].ref

    def observe(self, *batch):
        """Record a batch of words, calls and results, as a shell does. Returns the new records."""
        before = self.state.last_record
        pairing = pair(self.state.open_calls, batch, self.turn, before)
        drafts = tuple(filter(None, map(self._draft_of, pairing.items)))
        opened = calls_to_keep(pairing, self.turn, len(self._calls) + 1, before + len(drafts), PROSE_TOOLS)
        self._calls.append(pairing.unanswered)
        self.do(events.Observe, self.turn, drafts, pairing.unanswered, opened, pairing.closed)
        return self.records[before:]

    def _draft_of(self, item):
        if not isinstance(item, PairedResult):
            return draft_words(USER if isinstance(item, UserSaid) else PROSE, item.text, self.limits)
        result, call = item.result, item.call
        if isinstance(call, OpenCall):
            call = ToolCalled("", call.tool, None) if call.is_answered else self._calls[call.entry - 1][call.place]
        tool, arguments = (call.tool, call.arguments) if call else (result.tool or "unknown", None)
        return draft_result(tool, result.content, arguments, result.failed, result.agent, PROSE_TOOLS, self.limits)

    def fail(self, retry_after=None, trouble=None):
        """A whole turn that fails."""
        self.begin()
        return self.do(events.Fail, self.turn, "HTTP 429", retry_after, trouble)

    def speak(self, text="Wait."):
        self.do(events.Speak, draft(USER, text))
        return self.records[-1].ref

    def hear(self):
        return self.do(events.Hear, self.turn, unheard(self.goal_state, self.goal_state.phase))

    def ask_approval(self, arguments="{}", call_id=None):
        """The answer to a call of `refund`."""
        call = Approval(f"a{next(self._serial)}", "refund", arguments, call_id, digest=arguments)
        self.do(events.AskApproval, self.turn, call)
        return self.effect

    def propose(self, kind="complete", refs=(), reason="Because."):
        if kind == "complete":
            proposal = Proposal(ProposalStatus.COMPLETE, reason, tuple(refs))
        else:
            proposal = Proposal(ProposalStatus.BLOCKED, reason, tuple(refs), kind and BlockerKind(kind))
        return self.send(events.Propose, self.turn, proposal)

    def finish(self, tokens=0):
        return self.do(events.Finish, self.turn, tokens)

    def play(self, records=1, tokens=0):
        """A whole turn, up to any effect at its end."""
        self.begin()
        if records:
            self.record(times=records)
        return self.finish(tokens)

    def submit(self, kind="complete"):
        """A whole turn that ends with its proposal before the verifier."""
        self.begin()
        self.record()
        assert self.propose(kind) is None
        return self.finish()

    def judge(self, accepted, reason="Judged.", tokens=0, findings=()):
        return self.do(events.Judged, self.effect.worker, Verdict(accepted, reason, tokens, findings=findings))

    def ask(self, question="Ship it?", findings=()):
        """The verifier leaves the decision to a person."""
        return self.do(events.Judged, self.effect.worker, Verdict.pending(question, findings=findings))

    def decide(self, accepted, reason=""):
        return self.do(events.Decide, (self.goal.review or self.goal.approvals[0]).id, accepted, reason)

    def checkpoint(self, claims=3, text="A claim.", tokens=0):
        """Answer the checkpoint with so many claims about the newest listed record, or with these claims."""
        if isinstance(claims, int):
            last = self.records[self.effect.numbers[-1] - 1]
            claims = [Claim(last.proof_kind, text, (last.ref,))] * claims
        return self.do(events.Checkpointed, self.effect.worker, tuple(claims), tokens)
