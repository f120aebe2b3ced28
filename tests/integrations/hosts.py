"""A host on each framework, behind one interface, so that one suite can run over them all."""

import asyncio
import functools
import json
from collections import Counter
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace

import pytest

import goalkit
from goalkit.testing import ScriptedVerifier
from tests.model_apis import APIS, Responses
from tests.model_server import Call, Reply

COMPLETE = Call("update_goal", {"status": "complete", "reason": "It is done."})
PROPOSAL = Reply("Done.", [COMPLETE])
REPLY_TOKENS = 110


def shell(command: str) -> str:
    """Run a command."""
    return f"ran {command}"


def runs(*commands):
    return Reply(calls=[Call("shell", {"command": command}) for command in commands])


def body_of(reply, api=None, number=99):
    """The response that the server would send, for a test to edit."""
    return (api or Responses()).response(replace(reply, input_tokens=100), "scripted", number)


def watch_store(store):
    """Counts the store's "writes" that succeed and its "reads". One that is made of others counts once."""

    @contextmanager
    def counting(name):
        token, answers = is_inside.set(True), []
        try:
            yield answers
        finally:
            is_inside.reset(token)
        if not is_inside.get() and name in kinds:
            counts[kinds[name]] += kinds[name] == "reads" or bool(answers[0])

    def watched(method):
        @functools.wraps(method)
        def call(self, *arguments):
            with counting(method.__name__) as answers:
                answers.append(method(self, *arguments))
            return answers[0]

        return call

    async def run_async(self, method, arguments):
        if kinds.get(method.__name__) != "writes":  # a read reaches the method itself, though perhaps in a thread
            return await base.run_async(self, method, arguments)
        with counting(method.__name__) as answers:
            answers.append(await base.run_async(self, method, arguments))
        return answers[0]

    counts, is_inside, base = Counter(), ContextVar("is_inside", default=False), type(store)
    kinds = {"commit": "writes", "commit_together": "writes", "load": "reads", "read": "reads"}
    methods = {name: watched(getattr(base, name)) for name in kinds}
    store.__class__ = type("Watched", (base,), {**methods, "run_async": run_async})
    return counts


class Host:
    """`agent` builds a GoalAgent from plain functions. `runtime` is a sync view, whichever way the goal is run."""

    model_name = "scripted"

    def __init__(self, store, serve, api, *, is_async):
        self.store, self.api, self.is_async, self._serve = store, api, is_async, serve
        self.runtime = goalkit.Runtime(store, "chat")
        if self.runtime.goal is None:
            self.runtime.create("Make the tests pass")

    def script(self, script):
        self.server = self._serve(script)
        self.requests = self.server.requests

    def with_call_id(self, reply, number):
        """`reply` with the id of the call in reply `number`, as a server that reuses ids gives it."""
        api = next(api for api in APIS.values() if api.name == self.api)
        return Reply(raw=body_of(reply, api, number) | {"id": "again"})

    def run(self, agent, verifier=None, until_wait=False, takeover_after=None, **options):
        self.verifier = verifier or ScriptedVerifier(True)
        options = {"verifier": self.verifier, "limits": goalkit.Limits(back_off_seconds=0), **options}
        if self.is_async:
            goal = asyncio.run(
                goalkit.run_async(
                    goalkit.AsyncRuntime(self.store, "chat", **options),
                    agent,
                    until_wait=until_wait,
                    takeover_after=takeover_after,
                )
            )
        else:
            goal = goalkit.run(
                goalkit.Runtime(self.store, "chat", **options),
                agent,
                until_wait=until_wait,
                takeover_after=takeover_after,
            )
        assert not self.server.refused
        return goal

    def take_one_turn(self, agent):
        async def take():
            await agent(await goalkit.AsyncRuntime(self.store, "chat", verifier=ScriptedVerifier()).begin_turn())

        if self.is_async:
            asyncio.run(take())
        else:
            agent(goalkit.Runtime(self.store, "chat", verifier=ScriptedVerifier()).begin_turn())

    def records(self, kind=None):
        found = []
        while True:
            try:
                found.append(self.runtime.evidence(f"e{len(found) + 1}"))
            except goalkit.GoalkitError:
                return [record for record in found if kind in (None, record.proof_kind)]

    def facts(self):
        """Each tool result on record, as (tool, arguments, content, failed)."""
        return [
            (record.tool, record.arguments and json.loads(record.arguments), record.content, record.failed)
            for record in self.records("external_fact")
        ]

    def failed_turns(self):
        return [entry.detail for entry in self.runtime.history() if entry.cause == "turn_failed"]

    def results_sent(self):
        """The tool results in the newest request."""
        return [item.text for item in self.requests[-1].items if item.kind == "result"]

    def openai_client(self):
        openai = pytest.importorskip("openai")
        return openai.AsyncOpenAI(base_url=f"{self.server.url}/v1", api_key="dummy")


class PydanticAI(Host):
    def model(self):
        pytest.importorskip("pydantic_ai")
        if self.api == "messages":
            pytest.importorskip("anthropic")
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            return AnthropicModel(
                self.model_name, provider=AnthropicProvider(base_url=self.server.url, api_key="dummy")
            )
        client = self.openai_client()
        from pydantic_ai.models.openai import OpenAIResponsesModel
        from pydantic_ai.providers.openai import OpenAIProvider

        return OpenAIResponsesModel(self.model_name, provider=OpenAIProvider(openai_client=client))

    def agent(self, *tools, needs_approval=(), requests=50, output_type=str, earlier=(), **options):
        model = self.model()
        from pydantic_ai import Agent, ModelRequest, NativeOutput, Tool, UsageLimits

        from goalkit.integrations.pydantic_ai import GoalAgent

        tools = [*tools, *(Tool(tool, requires_approval=True) for tool in needs_approval)]
        agent = Agent(model, tools=tools, output_type=str if output_type is str else NativeOutput(output_type))
        if output_type is not str:
            model.profile["supports_json_schema_output"] = True
        messages = [ModelRequest.user_text_prompt(text) for text in earlier]
        return GoalAgent(agent, message_history=messages, usage_limits=UsageLimits(request_limit=requests), **options)

    def forgiving(self, function):
        from pydantic_ai.exceptions import ToolFailed

        def tool() -> str:
            try:
                return function()
            except Exception as error:
                raise ToolFailed(str(error)) from error

        tool.__name__ = function.__name__
        return tool

    def strict(self, function):
        return function

    def sub_agent(self, *tools):
        model = self.model()
        from pydantic_ai import Agent

        async def research(input: str) -> str:
            return (await Agent(model, tools=tools or [shell]).run(input)).output

        return research


class OpenAIAgents(Host):
    def model(self):
        agents = pytest.importorskip("agents")
        agents.set_tracing_disabled(True)
        kind = agents.OpenAIResponsesModel if self.api == "responses" else agents.OpenAIChatCompletionsModel
        return kind(self.model_name, self.openai_client())

    def agent(self, *tools, needs_approval=(), requests=50, output_type=str, earlier=(), **options):
        model = self.model()
        from agents import Agent, function_tool

        from goalkit.integrations.openai_agents import GoalAgent

        tools = [function_tool(tool) if callable(tool) else tool for tool in tools]
        tools += [function_tool(tool, needs_approval=True) for tool in needs_approval]
        agent = GoalAgent(
            Agent("worker", model=model, tools=tools, output_type=output_type), max_turns=requests, **options
        )
        if earlier:
            asyncio.run(agent.session.add_items([{"role": "user", "content": text} for text in earlier]))
        return agent

    def forgiving(self, function):
        return function

    def strict(self, function):
        return pytest.importorskip("agents").function_tool(function, failure_error_function=None)

    def sub_agent(self, *tools):
        model = self.model()
        from agents import Agent, function_tool

        tools = [function_tool(tool) if callable(tool) else tool for tool in tools or [shell]]
        return Agent("research", model=model, tools=tools).as_tool("research", "Research.")


class LangChain(Host):
    def model(self):
        pytest.importorskip("langchain")
        return pytest.importorskip("langchain_openai").ChatOpenAI(
            model=self.model_name,
            base_url=f"{self.server.url}/v1",
            api_key="dummy",
            use_responses_api=self.api == "responses",
        )

    def graph(self, *tools, middleware=(), **options):
        model = self.model()
        from langchain.agents import create_agent

        from goalkit.integrations.langchain import GoalMiddleware

        return create_agent(model, tools, middleware=[*middleware, GoalMiddleware()], **options)

    def agent(self, *tools, needs_approval=(), requests=200, output_type=str, earlier=(), **options):
        self.model()
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        from langchain.agents.structured_output import ProviderStrategy

        from goalkit.integrations.langchain import GoalAgent

        graph = self.graph(
            *tools,
            *needs_approval,
            middleware=[HumanInTheLoopMiddleware({tool.__name__: True}) for tool in needs_approval],
            response_format=None if output_type is str else ProviderStrategy(output_type),
        )
        # A step for the start, and three for each request: the middleware, the model and the tools.
        return GoalAgent(graph, state={"messages": earlier}, config={"recursion_limit": 1 + 3 * requests}, **options)

    def forgiving(self, function):
        from langchain_core.tools import StructuredTool, ToolException

        def tool() -> str:
            try:
                return function()
            except Exception as error:
                raise ToolException(str(error)) from error

        return StructuredTool.from_function(tool, name=function.__name__, description="Try.", handle_tool_error=True)

    def strict(self, function):
        return function

    def sub_agent(self, *tools):
        graph = self.graph(*tools or [shell])

        def research(input: str) -> str:
            """Research."""
            return graph.invoke({"messages": [input]})["messages"][-1].text

        return research


HOSTS = {
    "pydantic-responses-async": (PydanticAI, "responses", True),
    "pydantic-messages-sync": (PydanticAI, "messages", False),
    "openai-responses-async": (OpenAIAgents, "responses", True),
    "openai-chat-sync": (OpenAIAgents, "chat", False),
    "langchain-responses-async": (LangChain, "responses", True),
    "langchain-chat-sync": (LangChain, "chat", False),
}
# A test runs on these unless it is marked: one for each framework, run by `run`.
SYNC_HOSTS = [name for name in HOSTS if "async" not in name]
every_host = pytest.mark.parametrize("host", HOSTS, indirect=True)
# One for each framework: these speak the Responses API, and are run by `run_async`.
async_hosts = pytest.mark.parametrize("host", [name for name in HOSTS if "async" in name], indirect=True)
