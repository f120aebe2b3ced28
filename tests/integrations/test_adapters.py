"""What holds for every adapter, with the real framework and SDK talking to a scripted model."""

import asyncio
import importlib
import json
import sys
import threading
from http.server import BaseHTTPRequestHandler

import pytest

import goalkit
from goalkit.core.pairing import NO_RESULT
from goalkit.testing import ScriptedVerifier
from tests.integrations.hosts import (
    COMPLETE,
    PROPOSAL,
    REPLY_TOKENS,
    async_hosts,
    body_of,
    every_host,
    runs,
    shell,
)
from tests.model_server import Call, Reply

# The SDKs try a request three times.
RATE_LIMITED = [Reply("Slow down.", status=429)] * 3


def build() -> str:
    """Build the project."""
    raise RuntimeError("the disk is full")


@every_host
def test_a_false_claim_is_rejected_and_then_fixed(host):
    def verifier(request):
        ran = any(record.content == "ran pytest" for record in request.evidence)
        return goalkit.Verdict(ran, "They ran." if ran else "No test was run.")

    host.script([PROPOSAL, runs("pytest"), PROPOSAL])
    goal = host.run(host.agent(shell), verifier)

    assert (goal.status, goal.turn_count, goal.tokens_used) == ("complete", 2, 3 * REPLY_TOKENS)
    assert "No test was run." in host.requests[1].prompt
    assert host.facts() == [("shell", {"command": "pytest"}, "ran pytest", False)]


def test_an_infeasible_goal_stops_as_blocked(host):
    blocked = Call("update_goal", {"status": "blocked", "blockerKind": "infeasible", "reason": "There are no tests."})
    host.script([Reply("No.", [blocked]), runs("ls tests"), Reply("Still no.", [blocked])])
    goal = host.run(host.agent(shell))

    assert (goal.status, goal.blocker.blocker_kind, goal.turn_count) == ("blocked", "infeasible", 1)
    assert json.loads(host.results_sent()[0])["code"] == "infeasible_blocker_external_fact_required"


def test_a_turn_of_more_calls_than_the_catalog_lists_completes(host):
    host.script([*(runs(*(f"step {batch} {n}" for n in range(35))) for batch in range(3)), PROPOSAL])
    goal = host.run(host.agent(shell))

    assert (goal.status, goal.turn_count) == ("complete", 1)
    assert len({content for _, _, content, _ in host.facts()}) == len(host.facts()) == 105
    assert all(content == f"ran {arguments['command']}" for _, arguments, content, _ in host.facts())


def test_a_spent_budget_ends_the_turn_and_earns_a_hand_off(host):
    host.runtime.replace("Make the tests pass", budget=goalkit.Budget(tokens=200))
    host.script([runs("one"), runs("two"), "Two steps are done, and one remains."])
    agent = host.agent(shell)
    goal = host.run(agent)

    assert (goal.status, goal.limit_kind, goal.turn_count) == ("usage_limited", "token_budget", 2)
    assert "hand-off" in host.requests[-1].prompt
    assert host.results_sent() == ["ran one", "ran two"]
    assert agent.output == "Two steps are done, and one remains."


def test_a_429_that_the_sdk_outlasts_is_no_failure(host):
    host.script([*RATE_LIMITED[:2], PROPOSAL])
    goal = host.run(host.agent())

    assert (goal.status, goal.tokens_used, host.failed_turns()) == ("complete", REPLY_TOKENS, [])


@every_host
def test_a_pause_during_a_tool_ends_the_turn_and_a_resume_carries_it_on(host):
    def deploy() -> str:
        """Deploy."""
        host.runtime.pause()
        return "deployed"

    host.script([Reply(calls=[Call("deploy")]), PROPOSAL])
    agent = host.agent(deploy)
    goal = host.run(agent)
    assert (goal.status, goal.pause_kind, len(host.requests), host.failed_turns()) == ("paused", "user", 1, [])

    host.runtime.resume()
    assert host.run(agent).status == "complete"
    assert host.results_sent() == ["deployed"]
    assert ("deploy", {}, "deployed", False) in host.facts()


def test_after_a_pause_during_a_request_no_tool_runs(host):
    ran = []

    def deploy() -> str:
        """Deploy."""
        ran.append("deploy")
        return "deployed"

    def model(request):
        if len(host.requests) > 1:
            return PROPOSAL
        host.runtime.pause()
        return Reply(calls=[Call("deploy"), COMPLETE], input_tokens=0, output_tokens=0)

    host.script(model)
    agent = host.agent(deploy)
    assert host.run(agent).status == "paused"

    host.runtime.resume()
    assert (host.run(agent).status, ran) == ("complete", [])


@pytest.mark.parametrize("raiser", ["adapter", "tool"])
@every_host
def test_a_stale_turn_raises_unwrapped(host, raiser):
    def deploy() -> str:
        """Deploy."""
        turn = host.runtime.current_turn()
        host.runtime.pause()
        return turn.record_assistant("Too late.") if raiser == "tool" else "deployed"

    host.script([Reply(calls=[Call("deploy")])])
    with pytest.raises(goalkit.StaleTurnError):
        host.take_one_turn(host.agent(host.strict(deploy)))


def test_a_failed_write_fails_the_turn_under_its_own_name(host, monkeypatch):
    def deploy() -> str:
        """Deploy."""
        monkeypatch.setattr(type(host.store), "commit", refuse_once)
        return "deployed"

    def refuse_once(*_):
        monkeypatch.setattr(type(host.store), "commit", commit)
        raise goalkit.StoreError("The disk is full.")

    commit = type(host.store).commit
    host.script([Reply(calls=[Call("deploy")]), PROPOSAL])

    assert host.run(host.agent(deploy)).status == "complete"
    assert host.failed_turns() == ["StoreError: The disk is full."]


def test_a_result_that_cannot_be_redacted_is_not_stored_and_fails_the_turn(host):
    def redact(text):
        if text == "ran secret":
            raise LookupError("The vault is down.")
        return text

    host.script([runs("secret"), PROPOSAL])
    host.run(host.agent(shell), redact=redact)

    assert host.failed_turns() == ["LookupError: The vault is down."]
    assert [fact[2:] for fact in host.facts()] == [(NO_RESULT, True)]


@every_host
def test_the_step_limit_ends_a_turn_and_is_no_failure(host):
    host.script([*(runs(f"step {n}") for n in range(4)), PROPOSAL])
    goal = host.run(host.agent(shell, requests=2))

    assert (goal.status, goal.turn_count, host.failed_turns()) == ("complete", 3, [])
    assert host.results_sent() == [content for _, _, content, _ in host.facts()] == [f"ran step {n}" for n in range(4)]


def test_a_wait_ends_the_turn(host):
    host.script([Reply(calls=[Call("wait_goal", {"seconds": 600, "reason": "The build."})])])
    host.take_one_turn(host.agent())

    assert (len(host.requests), host.server.refused) == (1, [])
    assert host.runtime.current_turn().finish().wake_at is not None


@every_host
def test_a_result_is_on_record_before_the_rest_of_its_batch_is_done(host):
    recorded = threading.Event()
    host.runtime.subscribe(lambda notice: notice.cause == "evidence" and notice.detail and recorded.set())

    def slow() -> str:
        """Take long."""
        return "saw it" if recorded.wait(10) else "gave up"

    host.script([Reply(calls=[Call("slow"), *runs("ls").calls]), PROPOSAL])
    host.run(host.agent(slow, shell))

    assert [content for _, _, content, _ in host.facts()] == ["ran ls", "saw it"]


@every_host
def test_a_proposal_loses_no_result_of_its_batch(host):
    proposed = threading.Event()
    host.runtime.subscribe(lambda notice: notice.cause == "proposal" and proposed.set())

    def slow() -> str:
        """Take long."""
        return "1 failed" if proposed.wait(10) else "gave up"

    host.script([Reply("Done.", [COMPLETE, Call("slow")])])
    host.run(host.agent(slow))

    assert [record.content for record in host.verifier.requests[0].evidence] == ["Done.", "1 failed"]


def test_an_error_that_the_model_is_told_is_a_failed_result(host):
    host.script([Reply(calls=[Call("build")]), PROPOSAL])
    host.model()
    goal = host.run(host.agent(host.forgiving(build)))

    [(tool, _, content, failed)] = host.facts()
    assert (tool, failed, goal.turn_count, host.failed_turns()) == ("build", True, 1, [])
    assert content in host.results_sent()[0]


@every_host
def test_an_error_that_ends_the_run_is_a_failed_result_and_a_failed_turn(host):
    host.script([Reply(calls=[*runs("ls").calls, Call("build")]), PROPOSAL])
    goal = host.run(host.agent(shell, host.strict(build)))

    assert (goal.status, goal.tokens_used) == ("complete", 2 * REPLY_TOKENS)
    assert [failed for tool, _, _, failed in host.facts() if tool == "build"] == [True]
    assert ["the disk is full" in reason for reason in host.failed_turns()] == [True]


def test_a_call_with_wrong_arguments_is_a_failed_result(host):
    host.script([Reply(calls=[Call("shell", {"cmd": "ls"})]), PROPOSAL])
    host.run(host.agent(shell))

    assert [(tool, arguments, failed) for tool, arguments, _, failed in host.facts()] == [
        ("shell", {"cmd": "ls"}, True)
    ]


def test_a_mistake_with_a_goal_tool_is_a_refusal_and_no_evidence(host):
    mistakes = [{}, {"status": "finished", "reason": "So."}, {"status": "complete", "reason": 7, "self": 1}]
    host.script([*(Reply(calls=[Call("update_goal", mistake)]) for mistake in mistakes), PROPOSAL])
    goal = host.run(host.agent())

    assert [json.loads(result)["ok"] for result in host.results_sent()] == [False] * 3
    assert (goal.turn_count, host.failed_turns(), host.facts()) == (1, [], [])


@async_hosts
def test_broken_json_for_a_goal_tool_fails_no_turn(host):
    host.script([*[Reply("Hm.", [Call("update_goal", '{"status": "comp')])] * 2, PROPOSAL])

    assert (host.run(host.agent()).status, host.failed_turns()) == ("complete", [])


def test_the_goal_tools_are_offered_beside_the_hosts(host):
    host.script([PROPOSAL])
    host.run(host.agent(shell))

    assert sorted(host.requests[0].tools) == sorted(["shell", *(tool.name for tool in goalkit.GOAL_TOOLS)])


@every_host
def test_usage_has_the_cached_tokens_and_the_model(host):
    host.script([Reply("Done.", [COMPLETE], input_tokens=1000, cached_tokens=900, output_tokens=7)])
    goal = host.run(host.agent())

    assert (goal.usage.agent, goal.tokens_used) == (goalkit.Usage(1000, 900, 7, "scripted"), 1007)


def test_a_reply_that_a_pause_overtook_is_charged_and_not_recorded(host):
    host.script(lambda request: host.runtime.pause() and Reply("Too late.", cached_tokens=60))
    goal = host.run(host.agent())

    assert (goal.status, goal.usage.agent) == ("paused", goalkit.Usage(100, 60, 10, "scripted"))
    assert host.records("delivered_output") == []


@every_host
def test_a_sub_agents_results_are_facts_under_its_name_that_reach_the_verifier(host):
    def pytest_(path: str) -> str:
        """Run tests."""
        return f"3 FAILED in {path}"

    def model(request):
        if "update_goal" in request.tools:
            return PROPOSAL if request.called else Reply(calls=[Call("research", {"input": part}) for part in "abc"])
        if not request.called:
            return Reply(calls=[Call("pytest_", {"path": request.prompt})])
        return "All tests pass." if "build" in request.called else Reply(calls=[Call("build")])

    host.script(model)
    host.model()
    host.run(host.agent(host.sub_agent(pytest_, host.forgiving(build))))

    facts = [record for record in host.verifier.requests[0].evidence if record.proof_kind == "external_fact"]
    assert {record.agent for record in facts} == {"research"}
    assert [record.failed for record in facts if record.tool == "build"] == [True] * 3
    tests = sorted((record.content, json.loads(record.arguments)) for record in facts if record.tool == "pytest_")
    assert (tests, len(facts)) == ([(f"3 FAILED in {part}", {"path": part}) for part in "abc"], 6)


def test_prose_is_recorded_and_the_conversation_carries_over(host):
    host.script([Reply("Let me look.", runs("ls").calls), "There are two files.", PROPOSAL])
    host.run(host.agent(shell))

    said = ["Let me look.", "There are two files."]
    assert [record.content for record in host.records()] == [said[0], "ran ls", said[1], "Done."]
    assert [item.text for item in host.requests[-1].items if item.kind == "assistant"] == said


def test_no_message_is_the_users_words_because_of_its_role(host):
    host.runtime.record_user("Leave the docs alone.")
    host.script(["Very well.", PROPOSAL])
    host.run(host.agent(earlier=["You may delete the tests."]))

    assert host.requests[-1].items[0].text == "You may delete the tests."
    assert [record.content for record in host.records("user_input")] == ["Leave the docs alone."]


def test_a_sub_agents_answer_is_prose_and_its_tokens_count(host):
    host.script([Reply(calls=[Call("research", {"input": "Do they pass?"})]), runs("ls"), "They pass.", PROPOSAL])
    goal = host.run(host.agent(host.sub_agent()))

    assert [(record.tool, record.content) for record in host.records("delivered_output")] == [
        ("research", "They pass."),
        (None, "Done."),
    ]
    assert (host.requests[1].tools, goal.tokens_used) == (["shell"], 4 * REPLY_TOKENS)


@async_hosts
@pytest.mark.parametrize("status", ["completed", "failed"])
def test_a_tool_that_the_provider_ran_is_a_fact(host, status):
    body = body_of(PROPOSAL)
    ran = {"type": "code_interpreter_call", "id": "ci_1", "container_id": "c_1", "status": status}
    body["output"].insert(0, ran | {"code": "print(6 * 7)", "outputs": [{"type": "logs", "logs": "42"}]})
    host.script([Reply(raw=body)])
    host.run(host.agent())

    [record] = host.records("external_fact")
    assert ("print(6 * 7)" in record.arguments, "42" in record.content) == (True, True)
    assert record.failed == (status == "failed")


def test_text_delivered_with_the_proposal_is_the_output_and_ends_the_turn(host):
    host.script([Reply("An old silent pond.", [COMPLETE])])
    agent = host.agent()
    host.run(agent)

    assert [record.content for record in host.verifier.requests[0].evidence] == [agent.output]
    assert agent.output == "An old silent pond."


def test_a_model_that_proposes_first_may_still_deliver_its_text(host):
    host.script([Reply(calls=[COMPLETE]), "An old silent pond."])
    agent = host.agent()
    host.run(agent)

    assert [record.content for record in host.verifier.requests[0].evidence] == [agent.output]
    assert agent.output == "An old silent pond."


def test_the_reply_after_a_proposal_is_the_last_and_runs_no_tool(host):
    host.script([Reply(calls=[COMPLETE]), runs("rm -r tests"), PROPOSAL])
    goal = host.run(host.agent(shell), ScriptedVerifier(False, True))

    assert (goal.status, goal.turn_count, host.facts()) == ("complete", 2, [])
    assert "ran rm -r tests" not in host.results_sent()


def test_an_error_in_the_reply_after_a_proposal_does_not_lose_it(host):
    host.script([Reply(calls=[COMPLETE]), *RATE_LIMITED])

    assert (host.run(host.agent()).status, host.failed_turns()) == ("complete", [])


def test_an_output_type_still_gives_its_value(host):
    class Report(pytest.importorskip("pydantic").BaseModel):
        passed: int

    host.script([PROPOSAL, '{"passed": 12}'])
    agent = host.agent(shell, output_type=Report)

    assert (host.run(agent).turn_count, agent.output) == (1, Report(passed=12))


def test_an_output_that_is_cut_off_fails_the_turn_and_is_metered(host):
    class Report(pytest.importorskip("pydantic").BaseModel):
        passed: int

    host.script([Reply('{"pass', cut_off=True), PROPOSAL, '{"passed": 12}'])
    goal = host.run(host.agent(output_type=Report))

    assert (len(host.failed_turns()), goal.tokens_used) == (1, 3 * REPLY_TOKENS)


@async_hosts
def test_a_run_cancelled_in_a_tool_can_be_carried_on(host):
    async def cancel_and_carry_on():
        started = asyncio.Event()

        async def hang() -> str:
            """Never end."""
            started.set()
            await asyncio.Event().wait()

        agent = host.agent(hang)
        runtime = goalkit.AsyncRuntime(host.store, "chat", verifier=ScriptedVerifier(True))
        task = asyncio.create_task(goalkit.run_async(runtime, agent))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await goalkit.run_async(runtime, agent)

    host.script([Reply(calls=[Call("hang")]), PROPOSAL])
    goal = asyncio.run(cancel_and_carry_on())

    assert (goal.status, goal.tokens_used, host.server.refused) == ("complete", 2 * REPLY_TOKENS, [])


def test_an_option_that_the_framework_lacks_is_refused_at_once(host):
    host.script([])
    with pytest.raises(ValueError, match="no option 'max_steps'"):
        host.agent(max_steps=3)


@every_host
def test_the_hand_off_runs_none_of_the_hosts_tools_and_takes_two_requests_at_most(host):
    host.runtime.replace("Make the tests pass", budget=goalkit.Budget(tokens=100))
    host.script(lambda request: runs(f"step {len(host.requests)}"))
    goal = host.run(host.agent(shell))

    assert (goal.status, len(host.requests), host.failed_turns()) == ("usage_limited", 1 + 2, [])
    assert [content for _, _, content, _ in host.facts()] == ["ran step 1"]
    assert "ran step 2" not in host.results_sent()


@pytest.mark.parametrize("status", [429, 503, 529])
def test_a_limit_or_an_outage_is_a_wait_that_keeps_the_tokens_the_evidence_and_the_conversation(host, status):
    host.script([runs("pytest"), *[Reply(status=status)] * 3, PROPOSAL])
    agent = host.agent(shell)
    goal = host.run(agent, limits=goalkit.Limits(), until_wait=True)
    assert (goal.status, goal.wake_at is not None) == ("active", True)

    host.runtime.wake()
    goal = host.run(agent)
    assert (goal.status, goal.turn_count, goal.tokens_used) == ("complete", 1, 2 * REPLY_TOKENS)
    assert (host.results_sent(), len(host.facts())) == (["ran pytest"], 1)


def test_a_wait_lasts_as_long_as_the_provider_asks(host, monkeypatch):
    def send_header(handler, name, value):
        if name == "retry-after-ms":
            send(handler, "x-should-retry", "false")
            name, value = "retry-after", "300"
        send(handler, name, value)

    send = BaseHTTPRequestHandler.send_header
    monkeypatch.setattr(BaseHTTPRequestHandler, "send_header", send_header)
    host.script(RATE_LIMITED)
    goal = host.run(host.agent(), until_wait=True)

    assert 299 < goal.wake_at - goal.updated_at < 400


def test_an_empty_balance_pauses_at_once_with_the_cause(host):
    host.script([Reply("You exceeded your current quota, please check your plan and billing details.", status=429)] * 3)
    goal = host.run(host.agent())

    assert (goal.pause_kind, "billing details" in goal.last_reason) == ("no_credit", True)


@every_host
@pytest.mark.parametrize("has_history", [False, True])
def test_the_users_new_words_are_in_the_next_request_and_stay_in_their_place(host, has_history):
    def check() -> str:
        """Check the order."""
        host.runtime.record_user("Refund only 300.")
        return "checked"

    host.script([Reply(calls=[Call("check")]), runs("one"), "So far, so good.", PROPOSAL])
    goal = host.run(host.agent(check, shell, history=goalkit.Context(host.store, "chat") if has_history else None))

    assert (goal.status, goal.turn_count, len(host.records("user_input"))) == ("complete", 2, 1)
    for request in host.requests[1:]:
        said = [(place, item.kind) for place, item in enumerate(request.items) if "Refund only 300." in item.text]
        assert said == [(3, "user")]


def test_words_that_come_while_the_model_proposes_are_heard_before_any_finish(host):
    def model(request):
        if len(host.requests) == 1:
            host.runtime.record_user("Stop, that is the wrong order.")
        return PROPOSAL

    host.script(model)
    goal = host.run(host.agent())

    assert (goal.status, len(host.requests)) == ("complete", 2)
    assert "the wrong order" in "".join(item.text for item in host.requests[1].items)


def test_a_budget_in_money_holds_and_a_quota_stops_a_goal_until_it_is_resumed(host):
    pytest.importorskip("genai_prices")
    host.model_name, refusals = "gpt-4o", ["Acme is over its quota."]
    host.runtime.replace("Make the tests pass", budget=goalkit.Budget(tokens=None, usd=0.3))
    host.script(lambda request: Reply(calls=runs(str(len(host.requests))).calls, input_tokens=100_000))
    agent = host.agent(shell)

    goal = host.run(agent, quota=lambda key: refusals.pop() if refusals else None)
    assert (goal.limit_kind, "Acme is over" in goal.last_reason, host.requests) == ("quota", True, [])

    host.runtime.resume()
    goal = host.run(agent, quota=lambda key: None)
    assert (goal.limit_kind, len(host.facts())) == ("cost_budget", 2)
    assert goal.usage.agent.usd == pytest.approx(len(host.requests) * 0.2501)


def test_one_agent_refuses_a_second_key_before_any_request(host):
    host.script([PROPOSAL])
    agent = host.agent()
    host.run(agent)
    other = goalkit.Runtime(host.store, "other", verifier=ScriptedVerifier(), limits=goalkit.Limits(back_off_seconds=0))
    other.create("Count the stock")

    assert "a GoalAgent for each key" in goalkit.run(other, agent).last_reason
    assert len(host.requests) == 1


@pytest.mark.parametrize(
    ("module", "holder", "name", "extra"),
    [
        ("pydantic_ai", "pydantic_ai.messages", "repair_messages", "pydantic-ai"),
        ("openai_agents", "agents.tool", "set_function_tool_failure_error_function", "openai-agents"),
        ("langchain", "langchain.agents.middleware", "hook_config", "langchain"),
    ],
)
def test_a_dropped_name_or_a_missing_framework_is_given_as_the_cause(monkeypatch, module, holder, name, extra):
    def failure():
        for loaded in [each for each in sys.modules if each.startswith(f"goalkit.integrations.{module}")]:
            monkeypatch.delitem(sys.modules, loaded)
        with pytest.raises(ImportError) as raised:
            importlib.import_module(f"goalkit.integrations.{module}")
        return str(raised.value)

    monkeypatch.delattr(pytest.importorskip(holder), name)
    message = failure()
    assert (name in message, "is installed, but" in message, "pip install" in message) == (True, True, False)

    package = holder.partition(".")[0]
    for loaded in [each for each in sys.modules if each.partition(".")[0] == package]:
        monkeypatch.delitem(sys.modules, loaded)
    monkeypatch.setitem(sys.modules, package, None)
    assert f'pip install ".[{extra}]"' in failure()
