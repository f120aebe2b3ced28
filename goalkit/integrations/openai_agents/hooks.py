"""The hooks that offer goalkit's tools in a run of the Agents SDK, record its work, and end it."""

import copy
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NoReturn

from agents import (
    Agent,
    AgentHookContext,
    FunctionTool,
    Handoff,
    Model,
    ModelResponse,
    RunConfig,
    RunItem,
    Session,
    Tool,
    ToolCallOutputItem,
    Usage,
    handoff,
)
from openai.types.responses import ResponseFunctionToolCall

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.drivers.aio import drive
from goalkit.integrations.openai_agents.base_hooks import BaseHooks
from goalkit.integrations.openai_agents.failures import RunContext, outcome_of, unhooked_results
from goalkit.integrations.openai_agents.history import items_in, stored_outputs, stored_reply
from goalkit.integrations.openai_agents.items import call_id_of, is_output, usage_of
from goalkit.integrations.recorder import TurnRecorder
from goalkit.providers import read_observations
from goalkit.tools.spec import ToolSpec


class TurnOver(BaseException):
    """Ends a run from inside a hook. The SDK's traces would show an `Exception` as an error."""


class GoalHooks(BaseHooks):
    def __init__(self, recorder: TurnRecorder, options: Mapping[str, Any], session: Session | None) -> None:
        super().__init__(recorder, options)
        self.configure(call_model_input_filter=self._before_request)
        if recorder.is_hand_off:
            self.configure(tool_not_found_behavior="return_error_to_model")
        if self.hosts_settings.get("model") and isinstance(self.config, dict):
            self.config = RunConfig(**self.config)  # `_ApprovedCalls` must be able to take that model's place
        self._session = session
        self._agents: list[Agent[Any]] = []
        self._handoff_tools: set[str] = set()
        self._usage: Usage | None = None
        # The names of the present agent's functions, its MCP servers' too. Only approved calls need them.
        self._functions: set[str] = set()
        # The call ids that the latest reply was the first to use, and those of every reply.
        self._new_ids: set[str] = set()
        self._used_ids: set[str] = set()
        # What the user has said during the run, after the item that was the newest then. The run itself lacks it.
        self._steering: list[tuple[Any, list[Any]]] = []

    def equip(self, agent: Agent[Any]) -> Agent[Any]:
        """A copy of `agent` with goalkit's tools, as is each agent that it hands off to, at the time that it does."""
        if self.recorder.is_hand_off:
            agent = agent.clone(tools=[], mcp_servers=[])
        tools = [*agent.tools, *map(self._tool, self.recorder.tools.values())]
        self._agents.append(agent.clone(tools=tools, handoffs=[*map(self._equip_target, agent.handoffs)]))
        return self._agents[-1]

    def hand_over(self, new_items: Iterable[RunItem]) -> None:
        """Give the recorder the results that no request carried, once the run is over."""
        items = [item.to_input_item() for item in new_items if isinstance(item, ToolCallOutputItem)]
        self.recorder.last_results = self._take_results(items)

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        if self._usage is None:
            usage = self._usage = context.usage
            self.recorder.meter.follow(lambda: usage_of(usage))
        await super().on_agent_start(context, agent)
        if await drive(self.recorder.has_approved_calls()):
            self._functions = {tool.name for tool in _functions_in(await agent.get_all_tools(context))}

    async def on_llm_end(self, context: RunContext, agent: Agent[Any], response: ModelResponse) -> None:
        recorder, items = self.recorder, response.to_input_items()
        observations = read_observations(items, "openai-responses", logged=recorder.logged_types)
        called = {each.call_id for each in observations if isinstance(each, ToolCalled)}
        called -= {each.call_id for each in observations if isinstance(each, ToolAnswered)}
        # The SDK skips a call that repeats an earlier one, id and all. That one's result says nothing about now.
        self._new_ids = called - self._used_ids
        self._used_ids |= called
        self.meter(agent, response)
        if recorder.history:
            recorder.remember(stored_reply(items, recorder.history))
        # A handoff is no evidence.
        evidence = [it for it in observations if not (isinstance(it, ToolCalled) and it.tool in self._handoff_tools)]
        await drive(recorder.replied(evidence, response.usage.input_tokens))
        await super().on_llm_end(context, agent, response)
        if called and not recorder.is_working:
            raise TurnOver

    async def on_tool_start(self, context: RunContext, agent: Agent[Any], tool: Tool) -> None:
        if not self.recorder.may_run(tool.name):
            raise TurnOver
        await super().on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: RunContext, agent: Agent[Any], tool: Tool, result: object) -> None:
        # The results of other tools, such as the shell, are recorded when the next request shows them.
        if outcome := outcome_of(tool, context, result):
            call, output, failed = outcome
            await drive(self.recorder.answered(call, output, failed=failed))
        await super().on_tool_end(context, agent, tool, result)

    async def _before_request(self, call: Any) -> Any:
        """The run's input filter. It gets a `CallModelData` that is ours to edit, for a sub-agent's request too."""
        request = call.model_data
        if any(call.agent is agent for agent in self._agents):
            request.input = await self._input_for(call.agent, request.instructions, request.input)
        if hosts_filter := self.hosts_settings.get("call_model_input_filter"):
            request = hosts_filter(call)
        return await request if inspect.isawaitable(request) else request

    async def _input_for(self, agent: Agent[Any], instructions: str | None, items: list[Any]) -> list[Any]:
        recorder = self.recorder
        recorder.has_output_type = agent.output_type not in (None, str)
        await drive(recorder.catch_up(self._take_results(items)))
        if not await drive(recorder.may_ask()):
            raise TurnOver
        said: list[Any] = [{"role": "user", "content": text} for text in await drive(recorder.new_user_messages())]
        if self._functions and (calls := await drive(recorder.approved_calls(self._functions))):
            holder = self.config if isinstance(self.config, RunConfig) and self.config.model else agent
            holder.model = _ApprovedCalls(calls, holder)
        if history := recorder.history:
            functions = [[it.name, it.description, it.params_json_schema] for it in _functions_in(agent.tools)]
            return items_in(await drive(history.view([instructions, functions])), history)
        if said and self._session is not None:
            self._steering.append((items[-1], said))
            await self._session.add_items(said)
        for earlier, messages in reversed(self._steering):
            # A handoff's filter may have dropped that item.
            place = max((place for place, item in enumerate(items, 1) if item == earlier), default=len(items))
            items[place:place] = messages
        return items

    def _take_results(self, items: Iterable[Any]) -> list[ToolAnswered]:
        """The results of the latest reply's calls, which are given to the history too."""
        outputs = [*{call_id_of(it): it for it in items if is_output(it) and call_id_of(it) in self._new_ids}.values()]
        self._new_ids = set()
        if self.recorder.history:
            self.recorder.remember(stored_outputs(outputs, self.recorder.history))
        return unhooked_results(outputs)

    def _tool(self, spec: ToolSpec) -> FunctionTool:
        async def serve(_: RunContext, arguments: str) -> str:
            return await drive(self.recorder.call(spec.name, arguments))

        return FunctionTool(spec.name, spec.description, dict(spec.parameters), serve)

    def _equip_target(self, target: Agent[Any] | Handoff[Any, Any]) -> Handoff[Any, Any]:
        route = copy.copy(target) if isinstance(target, Handoff) else handoff(target)
        invoke = route.on_invoke_handoff

        async def hand_off(context: RunContext, arguments: str) -> Agent[Any]:
            return self.equip(await invoke(context, arguments))

        route.on_invoke_handoff = hand_off
        if self.recorder.history:
            # The view takes the place of what a filter leaves, and needs every result that a filter might drop.
            route.input_filter = lambda handed_over: handed_over
        self._handoff_tools.add(route.tool_name)
        return route


class _ApprovedCalls(Model):
    """Takes the place of `holder.model` for one request, which it answers with `calls`."""

    def __init__(self, calls: Sequence[ToolCalled], holder: Any) -> None:
        self._calls, self._holder, self._replaced = calls, holder, holder.model

    async def get_response(self, *_: Any, **__: Any) -> ModelResponse:
        self._holder.model = self._replaced
        items: list[Any] = [
            ResponseFunctionToolCall(
                type="function_call", call_id=it.call_id, name=it.tool, arguments=it.arguments or ""
            )
            for it in self._calls
        ]
        return ModelResponse(items, Usage(), None)

    def stream_response(self, *_: Any, **__: Any) -> NoReturn:
        raise NotImplementedError("A goal's run is never streamed.")


def _functions_in(tools: Iterable[Tool]) -> list[FunctionTool]:
    return [tool for tool in tools if isinstance(tool, FunctionTool)]
