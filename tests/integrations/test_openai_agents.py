"""What is particular to the OpenAI Agents SDK."""

import asyncio
from contextlib import nullcontext

import pytest

import goalkit
from goalkit.core.pairing import NO_RESULT
from tests.integrations.hosts import PROPOSAL, REPLY_TOKENS, OpenAIAgents, body_of, runs, shell
from tests.model_server import Call, Reply

pytest.importorskip("agents")

from agents import (
    Agent,
    RunConfig,
    RunContextWrapper,
    RunHooks,
    Runner,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    SQLiteSession,
    ToolGuardrailFunctionOutput,
    ToolOutputImage,
    TracingProcessor,
    custom_span,
    function_tool,
    handoff,
    set_trace_processors,
    set_tracing_disabled,
    tool_input_guardrail,
    tool_output_guardrail,
)
from agents.extensions.handoff_filters import remove_all_tools
from agents.mcp import MCPServer
from mcp import types

from goalkit.integrations.openai_agents import GoalAgent


@pytest.fixture
def host(store, serve):
    return OpenAIAgents(store, serve, "responses", is_async=True)


def test_the_hosts_context_and_every_hook_keep_working(host):
    def whoami(ctx: RunContextWrapper[str]) -> str:
        return ctx.context

    def hear(name):
        async def hook(*_):
            heard.add(name)

        return hook

    heard, names = set(), {name for name in dir(RunHooks()) if name.startswith("on_")}
    hooks = RunHooks()
    vars(hooks).update({name: hear(name) for name in names})
    host.script([Reply(calls=[Call("whoami")]), Reply(calls=[Call("transfer_to_tester")]), "Hello.", PROPOSAL])
    tester = Agent("tester", model=host.model())
    agent = Agent("worker", model=host.model(), tools=[function_tool(whoami)], handoffs=[tester])
    host.run(GoalAgent(agent, context="ada", hooks=hooks))

    assert heard == names
    assert host.facts() == [("whoami", {}, "ada", False)]
    assert ([tool.name for tool in agent.tools], agent.handoffs) == (["whoami"], [tester])


@pytest.mark.parametrize("input_filter", [None, remove_all_tools])
@pytest.mark.parametrize("has_history", [False, True])
def test_an_agent_that_is_handed_to_has_the_goal_tools(host, input_filter, has_history):
    host.script([Reply(calls=[Call("transfer_to_tester")]), runs("pytest"), PROPOSAL])
    tester = Agent("tester", model=host.model(), tools=[function_tool(shell)])
    agent = Agent("triage", model=host.model(), handoffs=[handoff(tester, input_filter=input_filter)])
    tester.handoffs.append(agent)
    goal = host.run(GoalAgent(agent, history=goalkit.Context(host.store, "chat") if has_history else None))

    assert (goal.status, goal.turn_count) == ("complete", 1)
    assert host.facts() == [("shell", {"command": "pytest"}, "ran pytest", False)]


@pytest.mark.parametrize("config", [dict, RunConfig])
def test_an_error_in_the_hosts_own_words_is_still_failed(host, config):
    def fetch() -> str:
        raise OSError

    tools = function_tool(fetch), function_tool(fetch, name_override="get", failure_error_function=lambda *_: "Oh.")
    host.script([Reply(calls=[Call("fetch")]), Reply(calls=[Call("get")]), PROPOSAL])
    host.run(host.agent(*tools, run_config=config(tool_error_formatter=lambda about: "Sorry.")))

    assert host.facts() == [("fetch", {}, "Sorry.", True), ("get", {}, "Oh.", True)]


@pytest.mark.parametrize("wording", [None, lambda *_: "Too slow."])
def test_a_timeout_is_a_failed_result(host, wording):
    async def hang() -> str:
        await asyncio.Event().wait()

    host.script([Reply(calls=[Call("hang")]), PROPOSAL])
    host.run(host.agent(function_tool(hang, timeout=0.01, timeout_error_function=wording)))

    assert host.facts() == [("hang", {}, host.results_sent()[0], True)]


def test_an_image_is_recorded_as_a_placeholder(host):
    def screenshot() -> ToolOutputImage:
        return ToolOutputImage(image_url="data:image/png;base64,AAAA")

    host.script([Reply(calls=[Call("screenshot")]), PROPOSAL])
    host.run(host.agent(screenshot))

    assert host.facts() == [("screenshot", {}, "[image]", False)]


@pytest.mark.parametrize("requests", [1, 10])
def test_the_shell_tool_is_recorded_with_its_commands_also_at_the_step_limit(host, requests):
    failure = ShellResult([ShellCommandOutput("1 failed", outcome=ShellCallOutcome("exit", 1))])
    call = {"type": "shell_call", "id": "sh_1", "call_id": "call_sh", "status": "completed"}
    body = body_of(Reply()) | {"output": [call | {"action": {"commands": ["pytest"]}}]}
    host.script([Reply(raw=body), PROPOSAL])
    host.run(host.agent(ShellTool(lambda request: failure), requests=requests))

    [(tool, arguments, content, failed)] = host.facts()
    assert (tool, arguments["commands"], "1 failed" in content, failed) == ("shell", ["pytest"], True, True)


def test_the_hosts_session_carries_the_conversation_to_another_agent(host):
    session = SQLiteSession("chat")
    host.script([runs("ls"), PROPOSAL, PROPOSAL])
    host.run(host.agent(shell, session=session))
    host.runtime.replace("Tidy up")
    host.run(host.agent(shell, session=session))

    assert host.results_sent()[0] == "ran ls"


def test_a_conversation_kept_by_the_server_is_refused():
    with pytest.raises(ValueError, match="Pass session instead"):
        GoalAgent(Agent("worker"), previous_response_id="resp_1")


def test_a_repeated_call_that_the_sdk_skips_does_not_get_the_old_result(host):
    host.script([runs("pytest"), runs("rm src"), host.with_call_id(runs("pytest"), 1), PROPOSAL])
    host.run(host.agent(shell))

    assert [fact[2:] for fact in host.facts()] == [("ran pytest", False), ("ran rm src", False), (NO_RESULT, True)]


@pytest.mark.parametrize("requests", [1, 10])
def test_a_call_that_a_guardrail_rejects_is_a_failed_result(host, requests):
    guardrail = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("Leave that to CI."))
    host.script([runs("pytest"), PROPOSAL])
    host.run(host.agent(function_tool(shell, tool_input_guardrails=[guardrail]), requests=requests))

    assert host.facts() == [("shell", {"command": "pytest"}, "Leave that to CI.", True)]


def test_an_agent_used_as_a_tool_gives_prose_without_being_named(host):
    host.script([Reply(calls=[Call("research", {"input": "Do they pass?"})]), "They pass.", PROPOSAL])
    host.run(host.agent(host.sub_agent()))

    assert [(record.tool, record.content) for record in host.records()] == [("research", "They pass."), (None, "Done.")]
    assert host.facts() == []


def test_the_hosts_input_filter_keeps_working(host):
    async def add_instructions(call):
        call.model_data.instructions = "Be brief."
        return call.model_data

    host.script([PROPOSAL])
    host.run(host.agent(run_config=RunConfig(call_model_input_filter=add_instructions)))

    assert host.requests[0].items[0].text == "Be brief."


def test_the_end_of_a_turn_is_no_error_in_the_sdks_own_trace(host):
    class Collector(TracingProcessor):
        on_trace_start = on_trace_end = on_span_start = shutdown = force_flush = lambda *_: None

        def on_span_end(self, span):
            errors.append(span.error)

    errors = []
    host.script([runs("ls"), PROPOSAL])
    agent = host.agent(shell)
    set_trace_processors([Collector()])  # in place of the one that exports
    set_tracing_disabled(False)
    try:
        host.run(agent)
    finally:
        set_tracing_disabled(True)

    assert errors
    assert not any(errors)


@pytest.mark.parametrize("format", ["openai-chat", "openai-responses"])
def test_a_history_gives_back_an_image_and_a_shell_call_in_their_own_shapes(host, format):
    def screenshot() -> ToolOutputImage:
        return ToolOutputImage(image_url="data:image/png;base64,AAAA")

    result = ShellResult([ShellCommandOutput("1 passed", outcome=ShellCallOutcome("exit", 0))])
    call = {"type": "shell_call", "id": "sh_1", "call_id": "call_sh", "status": "completed"}
    body = body_of(Reply()) | {"output": [call | {"action": {"commands": ["pytest"]}}]}
    host.script([Reply(raw=body), Reply(calls=[Call("screenshot")]), "Seen.", PROPOSAL])
    history = goalkit.Context(host.store, "chat", format=format)
    host.run(host.agent(screenshot, ShellTool(lambda request: result), history=history))

    _, shell_call, shell_output, _, image, *_ = host.requests[-1].body["input"]
    assert (shell_call["action"]["commands"], shell_output["output"][0]["stdout"]) == (["pytest"], "1 passed")
    assert {"type": "input_image", "image_url": "data:image/png;base64,AAAA"} in image["output"]


def shell_call(command, number=1):
    call = {"type": "shell_call", "id": f"sh_{number}", "call_id": f"call_sh_{number}", "status": "completed"}
    return Reply(raw=body_of(Reply()) | {"output": [call | {"action": {"commands": [command]}}]})


def test_a_shell_call_whose_result_was_never_stored_is_left_out_of_later_requests(host):
    def model(request):
        if len(host.requests) > 1:
            return PROPOSAL
        host.runtime.pause()
        return shell_call("rm x")

    host.script(model)
    agent = host.agent(ShellTool(lambda request: "ran"), history=goalkit.Context(host.store, "chat"))
    host.run(agent)
    host.runtime.resume()
    host.run(agent)

    assert [item.get("role") for item in host.requests[-1].body["input"]] == ["user", "user"]


@pytest.mark.parametrize("started_by", ["as_tool", "own config", "own run", "own run in a span"])
def test_a_sub_agent_has_each_result_recorded_once_its_tokens_counted_and_its_claim_taken_as_prose(host, started_by):
    async def research(input: str) -> str:
        with custom_span("mine") if "span" in started_by else nullcontext():
            return (await Runner.run(tester, input)).final_output

    def build() -> str:
        raise OSError

    delegation = Reply(calls=[Call("research", {"input": "Test."})])
    host.script([delegation, runs("one"), Reply(calls=[Call("build")]), "All is well.", PROPOSAL])
    tools = [function_tool(shell), function_tool(build, failure_error_function=lambda *_: "Oh.")]
    tester = Agent("tester", model=host.model(), tools=tools)
    as_tool = tester.as_tool("research", "Research.", run_config=RunConfig() if started_by == "own config" else None)
    goal = host.run(host.agent(research if "own run" in started_by else as_tool))

    facts = [(each.agent, each.content, each.failed) for each in host.records("external_fact")]
    assert (facts, goal.tokens_used) == ([("tester", "ran one", False), ("tester", "Oh.", True)], 5 * REPLY_TOKENS)


@pytest.mark.parametrize("is_error", [False, True])
def test_an_mcp_error_is_a_failed_result(host, is_error):
    class Server(MCPServer):
        name = "ci"
        connect = cleanup = list_prompts = get_prompt = None

        async def list_tools(self, *_):
            return [types.Tool(name="deploy", input_schema={"type": "object"})]

        async def call_tool(self, *_, **__):
            return types.CallToolResult(content=[types.TextContent(text="Job 7.")], is_error=is_error)

    host.script([Reply(calls=[Call("deploy")]), PROPOSAL])
    host.run(GoalAgent(Agent("worker", model=host.model(), mcp_servers=[Server()])))

    assert host.facts() == [("deploy", {}, "Job 7.", is_error)]


@pytest.mark.parametrize("is_withheld", [False, True])
def test_a_result_that_a_guardrail_withholds_is_failed_and_is_not_stored(host, is_withheld):
    @tool_output_guardrail
    async def withhold(data):
        return ToolGuardrailFunctionOutput.reject_content("No.") if is_withheld else ToolGuardrailFunctionOutput.allow()

    host.script([runs("env"), PROPOSAL])
    host.run(host.agent(function_tool(shell, tool_output_guardrails=[withhold])))

    assert [fact[2:] for fact in host.facts()] == [("No.", True) if is_withheld else ("ran env", False)]


@pytest.mark.parametrize("asked_by", ["model of the run", "agent handed to", "sub-agent", "shell"])
def test_an_approved_call_runs_once_whoever_made_it(host, asked_by):
    def deploy(run: RunContextWrapper[str]) -> str:
        ran.append(run.context)
        return "deployed"

    ran, call = [], Reply(calls=[Call("deploy")])
    transfer, delegation = Reply(calls=[Call("transfer_to_ops")]), Reply(calls=[Call("ops", {"input": "Go."})])
    scripts = {
        "model of the run": [call],
        "agent handed to": [transfer, call, transfer],
        "sub-agent": [delegation, call, "I must wait.", delegation, call, "It is live."],
        "shell": [shell_call("deploy"), shell_call("deploy", 2)],
    }
    host.script([*scripts[asked_by], PROPOSAL])
    model, tools = host.model(), [function_tool(deploy, needs_approval=True)]
    ops, shell_tool = (
        Agent("ops", model=model, tools=tools),
        ShellTool(lambda _: ran.append("ada") or "deployed", needs_approval=True),
    )
    agent = {
        "model of the run": Agent("worker", model="unused", tools=tools),
        "agent handed to": Agent("worker", model=model, handoffs=[ops]),
        "sub-agent": Agent("worker", model=model, tools=[ops.as_tool("ops", "Deploy.")]),
        "shell": Agent("worker", model=model, tools=[shell_tool]),
    }[asked_by]
    options = {"context": "ada", "run_config": {"model": model} if asked_by == "model of the run" else None}
    [approval] = host.run(GoalAgent(agent, **options)).approvals
    host.runtime.decide(approval.id, accepted=True)

    assert (host.run(GoalAgent(agent, **options)).status, ran, host.failed_turns()) == ("complete", ["ada"], [])
    assert [("deployed" in content, failed) for *_, content, failed in host.facts()] == [(True, False)]
