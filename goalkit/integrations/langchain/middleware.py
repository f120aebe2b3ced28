"""The middleware that offers goalkit's tools in a LangChain run, and ends it.

It records nothing that other middleware could still change, so its place in the list does not matter.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    AgentState,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
    hook_config,
)
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, RemoveMessage, ToolMessage
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.graph.message import REMOVE_ALL_MESSAGES
from langgraph.types import Command

from goalkit.drivers import aio, sync
from goalkit.drivers.requests import Call, Operation
from goalkit.integrations.langchain.history import messages_in
from goalkit.integrations.langchain.observations import call_of, tool_call_of, tool_message, with_every_result
from goalkit.integrations.langchain.run import CURRENT_RUN, Run, serving
from goalkit.integrations.recorder import NOT_RUN

_ToolResult = ToolMessage | Command[Any]
_Update = dict[str, Any] | None


class GoalMiddleware(AgentMiddleware[AgentState[Any], Any, Any]):
    """Offers the goal tools, and ends a run whose turn is over. It does nothing outside a `GoalAgent`."""

    @property
    def name(self) -> str:
        return GoalMiddleware.__name__

    def before_agent(self, state: AgentState[Any], runtime: object) -> _Update:
        """Answer the calls that a checkpointer remembers from a run that was cut short."""
        if (run := CURRENT_RUN.get()) is None:
            return None
        whole = [*with_every_result(state["messages"], run.results)]
        return {"messages": [RemoveMessage(REMOVE_ALL_MESSAGES), *whole]} if whole != state["messages"] else None

    @hook_config(can_jump_to=["end"])
    def before_model(self, state: AgentState[Any], runtime: object) -> _Update:
        return sync.drive(_before_model(run, state)) if (run := CURRENT_RUN.get()) else None

    @hook_config(can_jump_to=["end"])
    async def abefore_model(self, state: AgentState[Any], runtime: object) -> _Update:
        return await aio.drive(_before_model(run, state)) if (run := CURRENT_RUN.get()) else None

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return sync.drive(_ask(run, request, handler)) if (run := CURRENT_RUN.get()) else handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ModelResponse[Any]:
        return await (aio.drive(_ask(run, request, handler)) if (run := CURRENT_RUN.get()) else handler(request))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _ToolResult]
    ) -> _ToolResult:
        run = CURRENT_RUN.get()
        with serving(None):  # an agent that a tool runs is not the goal's
            return sync.drive(_use_tool(run, request, handler)) if run else handler(request)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_ToolResult]]
    ) -> _ToolResult:
        run = CURRENT_RUN.get()
        with serving(None):
            return await (aio.drive(_use_tool(run, request, handler)) if run else handler(request))


def _before_model(run: Run, state: AgentState[Any]) -> Operation[_Update]:
    recorder, messages = run.recorder, state["messages"]
    if not run.stored_ids:
        run.stored_ids.update(message.id for message in messages)
    # The framework words each refusal as the user's rejection, though the user may not have answered yet.
    update: list[AnyMessage] = [
        run.refusals.pop(message.tool_call_id).model_copy(update={"id": message.id})
        for message in reversed(messages)
        if isinstance(message, ToolMessage) and message.tool_call_id in run.refusals
    ]
    if not recorder.history:
        yield from recorder.catch_up(run.new_results(messages))
    if not (yield from recorder.may_ask()):
        return {"messages": update, "jump_to": "end"}
    if not recorder.history:
        update += run.without_pii([*map(HumanMessage, (yield from recorder.new_user_messages()))])
    return {"messages": update} if update else None


def _ask(run: Run, request: ModelRequest[Any], handler: Callable[[Any], object]) -> Operation[ModelResponse[Any]]:
    recorder, history, messages = run.recorder, run.recorder.history, request.state["messages"]
    recorder.has_output_type = request.response_format is not None
    if history:  # only now has all the middleware seen the new messages
        run.remember(messages)
        yield from recorder.catch_up(run.new_results(messages))
        yield from recorder.new_user_messages()
        if recorder.error:
            raise recorder.error
    run.results.clear()
    run.errors.clear()
    run.sent_ids.update(message.id for message in messages)
    run.awaits_reply, run.model_error = True, None
    names = {tool.name for tool in request.tools if not isinstance(tool, dict)}
    if approved := (yield from recorder.approved_calls(names)):
        return ModelResponse([AIMessage("", tool_calls=[*map(tool_call_of, approved)])])
    # Bare functions: wrapped as OpenAI's tools, they would not be made strict along with the host's.
    own_tools = [spec.as_openai()["function"] for spec in recorder.tools.values()]
    request = request.override(tools=own_tools if recorder.is_hand_off else [*request.tools, *own_tools])
    if getattr(request.model, "stream_usage", False) is None:  # as for a ChatOpenAI that has its own base URL
        request = request.override(model=request.model.model_copy(update={"stream_usage": True}))
    if history:
        schemas = [tool if isinstance(tool, dict) else convert_to_openai_tool(tool) for tool in request.tools]
        view = yield from history.view([request.system_prompt, schemas])
        request = request.override(messages=run.without_pii([*messages_in(view, history.blocks_checksum)]))
    response: ModelResponse[Any] = yield Call(handler, request)
    return response


def _use_tool(run: Run, request: ToolCallRequest, handler: Callable[[Any], object]) -> Operation[_ToolResult]:
    recorder, call = run.recorder, call_of(request.tool_call)
    if not recorder.may_run(call.tool):
        return tool_message(call, NOT_RUN, failed=True)
    if call.tool in recorder.tools:
        return tool_message(call, (yield from recorder.call(call.tool, request.tool_call["args"])), failed=False)
    run.errors.pop(call.call_id, None)
    try:
        result: _ToolResult = yield Call(handler, request)
    except Exception as error:
        run.errors[call.call_id] = error
        raise
    return result
