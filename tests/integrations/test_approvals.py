"""A call that needs a person's approval, through each framework's own mechanism."""

import json

import pytest

import goalkit
from tests.integrations.hosts import PROPOSAL, REPLY_TOKENS, async_hosts, every_host, runs, shell
from tests.model_server import Call, Reply

ORDER = {"order": 'A-7 "blue" 蓝', "cents": 300}
REFUND = Call("refund", ORDER)


class Died(BaseException):
    """Stands for a worker's death: nothing of goalkit's handles it."""


@pytest.fixture
def paid():
    return []


@pytest.fixture
def clerk(host, paid):
    """Each call makes the agent anew, as a restarted worker does."""

    def refund(order: str, cents: int) -> str:
        """Refund an order."""
        paid.append({"order": order, "cents": cents})
        return f"refunded {cents}"

    def make(*, has_history=False, tool=refund):
        history = goalkit.Context(host.store, "chat") if has_history else None
        return host.agent(shell, needs_approval=[tool], history=history)

    return make


def approve_all(host):
    for approval in host.runtime.goal.approvals:
        host.runtime.decide(approval.id, accepted=True, by="ada")


@every_host
@pytest.mark.parametrize("kept_in", ["agent", "history", "nothing"])
def test_the_goal_pauses_and_an_approved_call_then_runs_once_with_its_arguments(host, clerk, paid, kept_in):
    host.script([Reply(calls=[REFUND, *runs("ls").calls]), PROPOSAL])
    agent = clerk(has_history=kept_in == "history")
    goal = host.run(agent)

    [approval] = goal.approvals
    assert (goal.status, goal.pause_kind, goal.open_turn) == ("paused", "awaiting_approval", None)
    assert (approval.tool, json.loads(approval.arguments), paid) == ("refund", ORDER, [])
    assert host.facts() == [("shell", {"command": "ls"}, "ran ls", False)]

    approve_all(host)
    goal = host.run(agent if kept_in == "agent" else clerk(has_history=kept_in == "history"))

    assert (goal.status, goal.tokens_used, paid, host.failed_turns()) == ("complete", 2 * REPLY_TOKENS, [ORDER], [])
    assert host.facts()[1:] == [("refund", ORDER, "refunded 300", False)]
    *earlier, result = host.results_sent()
    assert result.startswith("refunded 300")
    assert sum("awaits a person's approval" in text for text in earlier) == (kept_in != "nothing")
    assert not any("rejected" in text for text in earlier)
    assert any("refund" in it.content for it in host.verifier.requests[0].evidence if it.proof_kind == "user_input")


@pytest.mark.parametrize("repeats", [False, True])
def test_words_that_follow_an_approval_reach_the_model_before_the_call_runs(host, clerk, paid, repeats):
    host.script([Reply(calls=[REFUND]), *[Reply(calls=[REFUND])] * repeats, PROPOSAL])
    host.run(clerk())
    approve_all(host)
    host.runtime.record_user("Is this the right customer?")

    assert (host.run(clerk()).status, paid) == ("complete", [ORDER] * repeats)
    assert "right customer" in host.requests[1].prompt


def test_of_two_calls_only_the_approved_one_runs_and_the_agent_hears_why_not_the_other(host, clerk, paid):
    host.script([Reply(calls=[REFUND, Call("refund", {"order": "B", "cents": 900})]), PROPOSAL])
    small, large = sorted(host.run(clerk()).approvals, key=lambda approval: "900" in approval.arguments)
    host.runtime.decide(large.id, accepted=False, reason="That is over the limit.")
    host.runtime.decide(small.id, accepted=True)

    assert (host.run(clerk()).status, paid) == ("complete", [ORDER])
    assert "That is over the limit." in host.requests[-1].prompt


@async_hosts
def test_an_approval_is_used_up_by_its_call(host, clerk, paid):
    host.script([Reply(calls=[REFUND])] * 2)
    host.run(clerk())
    approve_all(host)

    assert (host.run(clerk()).pause_kind, paid) == ("awaiting_approval", [ORDER])


@async_hosts
def test_after_a_death_in_an_approved_call_the_agent_is_told_and_nothing_runs_again(host, clerk, paid):
    def refund(order: str, cents: int) -> str:
        """Refund an order."""
        paid.append(order)
        raise Died

    host.script([Reply(calls=[REFUND]), PROPOSAL])
    host.run(clerk(has_history=True))
    approve_all(host)
    with pytest.raises((Died, BaseExceptionGroup)):
        host.run(clerk(has_history=True, tool=refund))

    goal = host.run(clerk(has_history=True), takeover_after=0)
    assert (goal.status, paid) == ("complete", [ORDER["order"]])
    assert "unknown" in host.requests[-1].prompt


@async_hosts
def test_a_call_whose_stored_arguments_were_redacted_runs_only_with_the_real_ones(host, clerk, paid):
    def redact(text):
        return text.replace("A-7", "[hidden]")

    host.script([Reply(calls=[REFUND]), Reply(calls=[REFUND]), PROPOSAL])
    agent = clerk()
    assert "A-7" not in host.run(agent, redact=redact).approvals[0].arguments
    approve_all(host)

    assert (host.run(agent, redact=redact).status, paid) == ("complete", [ORDER])


@async_hosts
def test_the_hand_off_asks_for_no_approval(host, clerk, paid):
    host.runtime.replace("Refund the order", budget=goalkit.Budget(tokens=100))
    host.script([runs("ls"), Reply(calls=[REFUND]), "Nothing is refunded yet."])
    goal = host.run(clerk())

    assert (goal.status, goal.approvals, paid, host.failed_turns()) == ("usage_limited", (), [], [])
