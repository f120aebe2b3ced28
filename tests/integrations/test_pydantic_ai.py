"""What is particular to Pydantic AI."""

import asyncio
import json
from dataclasses import dataclass

import pytest

import goalkit
from goalkit.core.pairing import NO_RESULT
from tests.integrations.hosts import COMPLETE, PROPOSAL, REPLY_TOKENS, PydanticAI, body_of, runs, shell
from tests.model_apis import APIS
from tests.model_server import Call, Reply

pytest.importorskip("pydantic_ai")

from pydantic_ai import (
    Agent,
    ApprovalRequired,
    BinaryImage,
    CallDeferred,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    RunUsage,
    Tool,
    ToolOutput,
    ToolReturn,
    UsageLimits,
)
from pydantic_ai.capabilities import HandleDeferredToolCalls, Hooks, ProcessHistory

from goalkit.integrations.pydantic_ai import GoalAgent, SubAgent


@dataclass
class Report:
    passed: int


@pytest.fixture
def host(store, serve):
    return PydanticAI(store, serve, "responses", is_async=True)


def test_the_hosts_deps_instructions_and_hooks_keep_working(host):
    def whoami(ctx: RunContext[str]) -> dict:
        return {"user": ctx.deps}

    heard = []
    agents, runs_own = (Hooks(before_run=lambda ctx, name=name: heard.append(name)) for name in ("agent", "run"))
    host.script([Reply(calls=[Call("whoami")]), PROPOSAL])
    agent = Agent(host.model(), tools=[whoami], instructions="Be brief.", capabilities=[agents])
    host.run(GoalAgent(agent, deps="ada", capabilities=[runs_own]))

    assert (heard, host.requests[-1].items[0].text) == (["agent", "run"], "Be brief.")
    assert host.facts() == [("whoami", {}, '{"user":"ada"}', False)]


def test_a_streamed_run_is_recorded_metered_and_stopped(host):
    events = []

    async def listen(ctx, stream):
        events.extend([event async for event in stream])

    host.script([runs("ls"), PROPOSAL])
    goal = host.run(host.agent(shell, event_stream_handler=listen))

    assert (goal.status, goal.tokens_used, host.failed_turns()) == ("complete", 2 * REPLY_TOKENS, [])
    assert [record.content for record in host.records()] == ["ran ls", "Done."]
    assert events
    assert host.requests[0].body["stream"]


def test_an_output_tool_carries_prose_and_no_fact(host):
    host.script([Reply(calls=[COMPLETE]), Reply(calls=[Call("final_result", {"passed": 12})])])
    agent = GoalAgent(Agent(host.model(), output_type=Report))
    host.run(agent)

    assert agent.output == Report(12)
    assert [(record.proof_kind, record.content) for record in host.records()] == [
        ("delivered_output", '{"passed": 12}')
    ]


def test_a_retry_is_a_failed_result(host):
    def fetch() -> str:
        raise ModelRetry("Try the mirror.")

    host.script([Reply(calls=[Call("fetch")]), PROPOSAL])
    host.run(host.agent(fetch))

    assert host.facts() == [("fetch", {}, "Try the mirror.", True)]


def test_an_error_that_a_hook_turns_into_a_result_is_still_failed(host):
    def fetch() -> str:
        raise OSError

    host.script([Reply(calls=[Call("fetch")]), PROPOSAL])
    hooks = Hooks(tool_execute_error=lambda ctx, **_: "Sorry.")
    host.run(GoalAgent(Agent(host.model(), tools=[fetch], capabilities=[hooks])))

    assert host.facts() == [("fetch", {}, "Sorry.", True)]


def test_a_rich_result_is_recorded_as_text_with_placeholders(host):
    def screenshot() -> ToolReturn:
        return ToolReturn("Taken.", content=[BinaryImage(b"png", media_type="image/png")], metadata="private")

    host.script([Reply(calls=[Call("screenshot")]), PROPOSAL])
    host.run(host.agent(screenshot))

    assert host.facts() == [("screenshot", {}, "Taken.\n[file]", False)]


def test_an_external_call_that_the_agent_cannot_output_is_a_failed_record_and_the_turn_goes_on(host):
    def deploy() -> str:
        raise CallDeferred

    blocked = Call("update_goal", {"status": "blocked", "blockerKind": "authority", "reason": "May I deploy?"})
    host.script([Reply(calls=[Call("deploy"), *runs("ls").calls]), Reply("I need approval.", [blocked])])
    goal = host.run(host.agent(shell, deploy))

    assert (goal.status, goal.turn_count, host.failed_turns()) == ("blocked", 1, [])
    assert [(tool, "was not run" in content, failed) for tool, _, content, failed in host.facts()] == [
        ("shell", False, False),
        ("deploy", True, True),
    ]


def test_every_sub_agent_of_one_call_is_recorded_once_under_its_own_name(host):
    async def research() -> str:
        agents = [Agent(host.model(), name=name, tools=[shell], capabilities=[SubAgent()]) for name in "ab"]
        return str([result.output for result in await asyncio.gather(*(each.run(each.name) for each in agents))])

    def model(request):
        if "update_goal" in request.tools:
            return PROPOSAL if request.called else Reply(calls=[Call("research")])
        return "Fine." if request.called else runs(request.prompt)

    host.script(model)
    host.run(host.agent(research))

    assert sorted((each.agent, each.content) for each in host.records("external_fact")) == [
        ("a", "ran a"),
        ("b", "ran b"),
    ]


@pytest.mark.parametrize("name", ["final_result", "report"])
def test_a_sub_agents_answer_and_the_history_that_it_was_given_are_no_facts(host, name):
    async def research(ctx: RunContext) -> str:
        agent = Agent(host.model(), output_type=ToolOutput(Report, name=name))
        return str((await agent.run("So?", message_history=ctx.messages[:-1])).output)

    answer = Reply(calls=[Call(name, {"passed": 12})])
    host.script([runs("pytest"), Reply(calls=[Call("research")]), answer, PROPOSAL])
    host.run(host.agent(shell, research))

    assert [content for _, _, content, _ in host.facts()] == ["ran pytest"]


def test_tokens_that_a_shared_usage_already_held_do_not_count(host):
    host.script(["Working.", PROPOSAL])

    assert host.run(host.agent(usage=RunUsage(input_tokens=5000))).tokens_used == 2 * REPLY_TOKENS


def test_a_reply_that_crosses_a_usage_limit_is_metered_and_ends_the_turn(host):
    host.script([Reply(calls=runs("ls").calls, input_tokens=990), PROPOSAL])
    goal = host.run(GoalAgent(Agent(host.model(), tools=[shell]), usage_limits=UsageLimits(total_tokens_limit=500)))

    assert (goal.turn_count, goal.tokens_used, host.failed_turns()) == (2, 1000 + REPLY_TOKENS, [])


@pytest.mark.filterwarnings("error::pydantic_ai.RequestLimitApproachingWarning")
def test_the_default_request_limit_ends_a_turn_without_a_warning(host):
    host.script([*(runs(f"step {n}") for n in range(50)), PROPOSAL])
    goal = host.run(GoalAgent(Agent(host.model(), tools=[shell])))

    assert (goal.turn_count, host.failed_turns(), len(host.facts())) == (2, [], 50)


def test_the_messages_carry_on_in_a_plain_run(host):
    host.script([runs("ls"), PROPOSAL, "You are welcome."])
    agent = host.agent(shell)
    host.run(agent)

    assert Agent(host.model()).run_sync("Thanks.", message_history=agent.messages).output == "You are welcome."
    assert len(host.results_sent()) == 2


def test_calls_that_a_handler_approves_or_denies_are_recorded_once(host):
    def decide(ctx, requests):
        return requests.build_results(
            approvals={call.tool_call_id: "ls" in call.args for call in requests.approvals},
        )

    host.script([runs("ls", "rm -r x"), PROPOSAL])
    agent = Agent(host.model(), tools=[Tool(shell, requires_approval=True)])
    goal = host.run(GoalAgent(agent, capabilities=[HandleDeferredToolCalls(decide)]))

    assert (goal.turn_count, host.failed_turns()) == (1, [])
    assert [(asked["command"], failed) for _, asked, _, failed in host.facts()] == [("ls", False), ("rm -r x", True)]


@pytest.mark.parametrize("hook", ["after_tool_execute", "tool_execute"])
def test_a_result_is_recorded_as_the_hosts_hook_redacted_it(host, hook):
    async def redact(ctx, *, args, handler=None, **_):
        await handler(args) if handler else None
        return "Redacted."

    host.script([runs("cat secrets"), PROPOSAL])
    hooks = Hooks(**{hook: redact})
    host.run(GoalAgent(Agent(host.model(), tools=[shell], capabilities=[hooks])))

    assert [content for _, _, content, _ in host.facts()] == ["Redacted."]


def test_a_call_that_never_ran_does_not_get_the_old_result_of_its_id(host):
    def forbid(ctx, *, node):
        assert "deploy" not in str(getattr(node, "model_response", ""))
        return node

    host.script([runs("ls"), host.with_call_id(runs("deploy"), 1), PROPOSAL])
    host.run(host.agent(shell, capabilities=[Hooks(before_node_run=forbid)]))

    assert [fact[2:] for fact in host.facts()] == [("ran ls", False), (NO_RESULT, True)]


def test_with_a_history_each_request_has_the_system_prompt_the_instructions_and_a_stored_image(host):
    def screenshot() -> list:
        return ["Taken.", BinaryImage(b"png", media_type="image/png")]

    host.script([Reply(calls=[Call("screenshot")]), "Seen.", PROPOSAL])
    agent = Agent(host.model(), tools=[screenshot], system_prompt="Be kind.", instructions="Be brief.")
    host.run(GoalAgent(agent, history=goalkit.Context(host.store, "chat")))

    sent = [json.dumps(request.body) for request in host.requests]
    assert [(each.count("Be kind."), each.count("Be brief.")) for each in sent] == [(1, 1)] * 3
    assert [each.count("data:image/png;base64,cG5n") for each in sent] == [0, 1, 1]


def test_with_a_history_the_hosts_history_processor_gets_the_view(host):
    def count(messages):
        seen.append(len(messages))
        return messages

    seen = []
    host.script([runs("ls"), "Seen.", runs("pwd"), PROPOSAL])
    host.run(host.agent(shell, capabilities=[ProcessHistory(count)], history=goalkit.Context(host.store, "chat")))

    assert seen == [1, 3, 5, 7]
    assert [message["role"] for message in goalkit.Context(host.store, "chat").view()].count("tool") == 3


def test_claudes_signed_thinking_is_sent_back_until_a_fold_changes_what_came_before_it(store, serve):
    def thinking(reply, number):
        body = body_of(reply, APIS["/v1/messages"], number)
        body["content"].insert(0, {"type": "thinking", "thinking": "Hm.", "signature": f"signed-{number}"})
        return Reply(raw=body | {"model": "claude-scripted"})

    host = PydanticAI(store, serve, "messages", is_async=True)
    fold = Call("compress", {"ranges": [{"start": "m2", "end": "m3", "summary": "A long command ran. " * 3}]})
    steps = [runs("x" * 6000), runs("two"), runs("three"), runs("four"), Reply(calls=[fold]), runs("five"), PROPOSAL]
    host.script([thinking(reply, number) for number, reply in enumerate(steps)])
    host.run(host.agent(shell, history=goalkit.Context(store, "chat")))

    assert [json.dumps(request.body).count("signed-") for request in host.requests] == [0, 1, 2, 3, 4, 0, 1]


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_tool_that_raises_for_approval_runs_once_approved(host, is_streamed):
    def deploy(ctx: RunContext) -> str:
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return "deployed"

    async def listen(ctx, stream):
        [event async for event in stream]

    host.script([Reply(calls=[Call("deploy")]), PROPOSAL, "Done."])
    agent = Agent(host.model(), tools=[deploy], output_type=[str, DeferredToolRequests])
    options = {"event_stream_handler": listen} if is_streamed else {}
    host.runtime.decide(host.run(GoalAgent(agent, **options)).approvals[0].id, accepted=True)

    assert (host.run(GoalAgent(agent, **options)).status, host.failed_turns()) == ("complete", [])
    assert host.facts() == [("deploy", {}, "deployed", False)]


@pytest.mark.parametrize("shares_usage", [False, True])
def test_every_run_inside_a_tool_is_recorded_and_counted_once_with_no_setup(host, shares_usage):
    async def research(ctx: RunContext) -> str:
        agent = Agent(host.model(), tools=[shell])
        return str([(await agent.run(part, usage=ctx.usage if shares_usage else None)).output for part in "ab"])

    host.script([Reply(calls=[Call("research")]), runs("a"), "Fine.", runs("b"), "Fine.", PROPOSAL])
    goal = host.run(host.agent(research))

    assert ([fact[2] for fact in host.facts()], goal.tokens_used) == (["ran a", "ran b"], 6 * REPLY_TOKENS)
