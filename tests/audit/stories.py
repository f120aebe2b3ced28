"""Random conversations with everything that the release lacked: criteria, reviews, standing words and the rest."""

import time

import goalkit
from goalkit import Finding, Usage, Verdict
from goalkit.core.events import Heartbeat, Redacted, Release
from goalkit.drivers.sync import drive
from goalkit.runtime.supervision import SupervisedTurn
from tests.compatibility.stories import BUDGETS, Story

CALL = {"id": "call_9", "type": "function", "function": {"name": "sh", "arguments": "{}"}}
CRITERIA = [None, {"tests": "They pass."}, {"tests": "They pass.", "docs": "They say so."}]


class NewStory(Story):
    @property
    def runtime(self):
        options = {
            "verifier": self.judge,
            "checkpointer": self.compress,
            "limits": self.limits,
            "prose_tools": ["task"],
        }
        return goalkit.Runtime(self.store, self.key, redact=lambda text: text.replace("quoted", "[hidden]"), **options)

    def bill(self, payer):
        tokens = super().bill(payer)
        return self.draw.choice([tokens, Usage(tokens, tokens // 2, 0, "small")])

    def command(self):
        runtime, goal, criteria = self.runtime, self.runtime.goal, self.draw.choice(CRITERIA)
        if goal and (goal.review or goal.approvals) and self.draw.random() < 0.8:
            reason = self.draw.choice(["", self.text(50)])
            return runtime.decide(
                (goal.review or goal.approvals[0]).id, accepted=self.draw.random() < 0.5, reason=reason, by="ann"
            )
        commands = [
            lambda: drive(runtime.operations.repository.apply(Redacted(time.time()))),
            lambda: runtime.next_goal(self.text(3), criteria=criteria, by="ann"),
            lambda: runtime.edit(criteria=criteria or {}),
            lambda: runtime.set_standing_words(self.draw.choice([None, self.text()])),
            lambda: runtime.set_budget(self.draw.choice(BUDGETS)),
        ]
        return self.draw.choice(commands)() if self.draw.random() < 0.4 else super().command()

    def act(self, turn):
        def spend_after_a_pause():
            tokens = self.bill("agent")
            self.runtime.pause()
            turn.spend(tokens)

        def call_a_sub_agent():
            call = {"id": "call_1", "type": "function", "function": {"name": "task", "arguments": "{}"}}
            turn.record_messages([{"role": "assistant", "content": None, "tool_calls": [call]}])

        def answer_after_a_pause():
            turn.record_messages([{"role": "assistant", "tool_calls": [CALL]}])
            self.runtime.pause()
            turn.record_messages([{"role": "tool", "tool_call_id": CALL["id"], "content": self.text()}])

        def refund():
            if turn.ask_approval("refund", {}).status == "approved" and self.draw.random() < 0.7:
                turn.record_tool("refund", "Paid.", arguments={})

        if turn.approved_calls():
            return refund()
        actions = [
            refund,
            lambda: self.draw.random() < 0.3 and answer_after_a_pause(),
            lambda: (self.runtime.record_user(self.text()), turn.new_user_messages()),
            lambda: drive(turn.operations.repository.apply(Release(time.time(), turn.id))),
            call_a_sub_agent,
            lambda: turn.record_tool("sh", self.text(), agent="helper"),
            lambda: SupervisedTurn(turn).advise(self.text()),
            lambda: SupervisedTurn(turn).report_workspace("a", self.draw.choice("ab"), self.text(2)),
            lambda: drive(turn.operations.repository.apply(Heartbeat(time.time(), turn.id))),
            lambda: self.draw.random() < 0.3 and turn.fail("The quota is spent.", retry_after=5),
            lambda: self.draw.random() < 0.3 and spend_after_a_pause(),
        ]
        return self.draw.choice(actions)() if self.draw.random() < 0.3 else super().act(turn)

    def judge(self, request):
        verdict = super().judge(request)
        names = self.draw.choice([[], [*request.criteria], [*request.criteria][:1]])
        findings = [Finding(name, self.draw.random() < 0.8, self.text(2)) for name in names]
        if self.draw.random() < 0.3:
            return Verdict.pending(verdict.reason, verdict.usage, findings=findings)
        return Verdict(verdict.accepted or self.draw.random() < 0.3, verdict.reason, verdict.usage, findings=findings)


def played(count):
    """A memory store with so many stories in it, and the stories."""
    store = goalkit.open_store(":memory:")
    stories = [NewStory(store, seed) for seed in range(count)]
    for story in stories:
        story.play()
    return store, stories
