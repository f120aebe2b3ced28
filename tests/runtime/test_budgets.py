"""Budgets that hold whatever fails, a cap in money, and the host's quota."""

import asyncio
from decimal import Decimal

import pytest
from attrs import evolve

import goalkit
from goalkit import Budget, Limits, Runtime, Usage, Verdict, run
from goalkit.providers.errors import ErrorKind, ProviderError, ProviderFailure
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.testing import ScriptedAgent, ScriptedVerifier

DONE = {"status": "complete", "reason": "Done."}
OUTAGE, LIMIT, NO_CREDIT = (
    ProviderFailure("It failed.", ProviderError(kind))
    for kind in (ErrorKind.OUTAGE, ErrorKind.LIMIT, ErrorKind.NO_CREDIT)
)


@pytest.fixture
def clock(store, monkeypatch):
    """The time, which a wait moves on at once."""
    now = [1000.0]
    monkeypatch.setattr("time.time", lambda: now[0])
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr(store, "wait_for_change", lambda *arguments: now.append(now.pop() + arguments[3]))
    return now


def start(store, *rulings, budget=Budget(), **options):
    runtime = Runtime(store, "chat", verifier=ScriptedVerifier(*rulings), **options)
    runtime.create("Ship it", budget=budget)
    return runtime


@pytest.mark.parametrize(
    "end",
    [
        lambda turn: turn.fail("Slow down.", retry_after=5),
        lambda turn: turn.fail(OUTAGE),
        lambda turn: turn.fail("Crashed."),
        lambda turn: None,  # the worker dies
    ],
    ids=["limit", "outage", "crash", "takeover"],
)
def test_a_spent_budget_buys_one_hand_off_and_one_retry(store, clock, end):
    runtime, hand_offs = start(store, budget=Budget(tokens=10)), []
    while turn := runtime.begin_turn(takeover=True):
        hand_offs.append(turn.hand_off)
        turn.spend(10), end(turn)
        clock[0] += 10
    assert (hand_offs, runtime.goal.limit_kind) == ([False, True, True], "token_budget")
    runtime.resume()
    assert not runtime.begin_turn().hand_off


@pytest.mark.parametrize("price", [0.1, Decimal("0.1")])
def test_a_cap_in_money_works_as_the_token_budget_does(store, price):
    runtime = start(store, budget=Budget(usd=1), limits=Limits(idle_turns=99))
    goal = run(runtime, lambda turn: Usage(10, 0, 5, usd=price))
    assert (goal.limit_kind, goal.turn_count, goal.usage.usd) == ("cost_budget", 11, 1.1)
    assert runtime.resume().budget.usd == 2.1


@pytest.mark.parametrize(
    "tokens", [15, Usage(10, 0, 5, "no-such-model"), Usage(5, usd=0.1) + Usage(5), Usage(unpriced_tokens=5)]
)
def test_an_unknown_price_stops_a_capped_goal_with_no_hand_off(store, tokens):
    turn = start(store, budget=Budget(usd=1)).begin_turn()
    turn.spend(tokens)
    assert turn.should_stop
    goal = turn.finish()
    assert (goal.limit_kind, "is unknown" in goal.last_reason) == ("cost_budget", True)


def test_a_verifiers_unknown_price_stops_it_too(store):
    goal = run(start(store, Verdict(False, "No.", 50), budget=Budget(usd=1)), ScriptedAgent(DONE))
    assert (goal.limit_kind, "verifier" in goal.last_reason) == ("cost_budget", True)


def test_a_named_model_is_priced_unless_the_host_gives_the_cost(store):
    pytest.importorskip("genai_prices")
    runtime = start(store)
    turn = runtime.begin_turn()
    turn.spend(Usage(1_000_000, 0, 0, "gpt-4o")), turn.spend(Usage(1_000_000, 0, 0, "gpt-4o", usd=0.25))
    listed, given = (entry.usage.usd for entry in runtime.history() if entry.usage)
    assert (listed > 1, given) == (True, 0.25)


@pytest.mark.parametrize("usd", [-1, float("nan"), float("inf"), "1", True, 10**400, 1j])
def test_a_bad_amount_of_money_is_refused(usd):
    for kind in Usage, Budget:
        with pytest.raises(goalkit.InputError):
            kind(usd=usd)


def test_a_verdicts_tokens_can_be_set_to_none():
    verdict = Verdict(True, "Yes.", Usage(3, 0, 2, usd=0.5))
    assert (evolve(verdict, tokens=0).usage, evolve(verdict, reason="So.").usage) == (Usage(), verdict.usage)


def test_a_quota_stops_the_goal_with_the_hosts_reason_until_it_is_resumed(store):
    asked, answers = [], [None, "Acme's quota is spent.", None]
    runtime = start(store, True, quota=lambda key: asked.append(key) or answers.pop(0))
    goal = run(runtime, ScriptedAgent("Working."))
    assert (goal.status, goal.limit_kind, goal.last_reason) == ("usage_limited", "quota", "Acme's quota is spent.")
    assert runtime.begin_turn() is None
    runtime.resume()
    assert (run(runtime, ScriptedAgent(DONE)).status, asked) == ("complete", ["chat"] * 3)


@pytest.mark.parametrize("quota", [lambda key: False, lambda key: 1 / 0])
def test_a_broken_quota_allows_no_turn(store, quota):
    runtime = start(store, quota=quota)
    with pytest.raises((goalkit.InputError, ZeroDivisionError)):
        runtime.begin_turn()
    assert runtime.goal.open_turn is None


def test_a_quota_may_be_async(store):
    async def quota(key):
        return "No."

    start(store)
    runtime = goalkit.AsyncRuntime(store, "chat", verifier=ScriptedVerifier(), quota=quota)
    assert asyncio.run(goalkit.run_async(runtime, print)).limit_kind == "quota"


def test_an_outage_backs_off_and_pauses_the_goal_after_an_hour(store, clock):
    agent = ScriptedAgent(*[OUTAGE] * 100)
    goal = run(start(store), agent)
    assert (goal.pause_kind, clock, goal.turn_count) == ("provider_outage", [4600.0], 0)
    assert 50 < len(agent.prompts) < 70


@pytest.mark.parametrize("error", [OUTAGE, LIMIT])
def test_a_verifiers_outage_costs_no_turn_and_keeps_the_proposal(store, clock, error):
    goal = run(start(store, *[error] * 5, True), ScriptedAgent(DONE))
    assert (goal.status, goal.turn_count, clock) == ("complete", 1, [1031.0])


def test_an_empty_balance_pauses_at_once_and_the_proposal_is_judged_after_it(store, clock):
    runtime = start(store, NO_CREDIT, NO_CREDIT, True)
    for agent in ScriptedAgent(NO_CREDIT), ScriptedAgent(DONE), ScriptedAgent():
        assert run(runtime, agent).pause_kind == "no_credit"
        runtime.resume()
    assert (run(runtime, ScriptedAgent()).status, clock) == ("complete", [1000.0])


def test_words_during_a_verifiers_outage_buy_no_turn_beyond_the_budget(store):
    runtime = start(store, OUTAGE, budget=Budget(turns=1))
    assert run(runtime, ScriptedAgent(DONE), until_wait=True).wake_at
    runtime.record_user("Wait.")
    assert (runtime.begin_turn(), runtime.goal.limit_kind) == (None, "turn_budget")


def test_resume_ends_a_wait(store):
    runtime = start(store)
    SupervisedTurn(runtime.begin_turn()).fail("Slow down.", ProviderError(ErrorKind.LIMIT, 300))
    assert (runtime.goal.wake_at is None, runtime.resume().wake_at) == (False, None)


def test_a_machine_that_sleeps_in_a_turn_is_not_charged(store, clock):
    stops = []

    def sleep(turn):
        clock[0] += 8 * 3600
        stops.append((turn.hand_off, turn.should_stop))

    assert run(start(store, True, budget=Budget(seconds=60)), ScriptedAgent(sleep, sleep, DONE)).status == "complete"
    assert stops == [(False, False)] * 2


@pytest.mark.parametrize("in_a_turn", [True, False])
def test_nor_is_the_time_in_which_no_worker_runs(store, clock, in_a_turn):
    runtime = start(store, budget=Budget(seconds=60))
    turn = runtime.begin_turn()
    clock[0] += 50
    turn.record_tool("sh", "1 failed") if in_a_turn else turn.finish()
    clock[0] += 3600
    assert "10 seconds" in runtime.begin_turn(takeover=True).prompt


def test_a_change_that_repeats_a_recent_one_is_no_progress(store):
    def append(turn):
        trees.append(turn.id)
        turn.record_tool("workspace", f"Line {len(trees)} was added.")
        SupervisedTurn(turn).report_workspace(*trees[-2:], change="+done")

    trees = ["start"]
    goal = run(start(store), append)
    assert (goal.pause_kind, goal.turn_count) == ("idle", 6)
