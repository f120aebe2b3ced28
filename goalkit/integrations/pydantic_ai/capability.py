"""The hooks that offer goalkit's tools in a Pydantic AI run, record its work, and end it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pydantic_ai import (
    AgentRunResult,
    CallToolsNode,
    DeferredToolRequests,
    DeferredToolResults,
    FunctionToolset,
    ModelRequestNode,
    RunContext,
    Tool,
    ToolDefinition,
    ToolDenied,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    AgentNode,
    CapabilityOrdering,
    NodeResult,
    WrapModelRequestHandler,
    WrapNodeRunHandler,
    WrapRunHandler,
    WrapToolExecuteHandler,
)
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed, UsageLimitExceeded
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    ToolCallPart,
    UserPromptPart,
)
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.result import FinalResult
from pydantic_graph import End

from goalkit.drivers.aio import drive
from goalkit.integrations.history import TurnHistory
from goalkit.integrations.pydantic_ai.history import CONVERSATION_PARTS, messages_in, stored_reply, stored_request
from goalkit.integrations.pydantic_ai.observations import (
    call_of,
    observations_in,
    results_in,
    text_of_error,
    text_of_return,
    usage_in,
    usage_of,
)
from goalkit.integrations.pydantic_ai.sub_agents import recording_sub_agents
from goalkit.integrations.recorder import NOT_RUN, TurnRecorder
from goalkit.tools.spec import ToolSpec

_RUNS_ELSEWHERE = "This call was not run: its tool runs outside the agent, and nothing waits for that during a turn."


@dataclass
class GoalCapability(AbstractCapability[Any]):
    """It wraps the host's capabilities, so it records a reply or a result as they left it, after any redaction.

    It ends a run without an exception, which a trace would show as an error.
    """

    recorder: TurnRecorder
    failed_ids: set[str] = field(default_factory=set)
    _is_first_request: bool = True
    # Whether tools have begun to run since the latest request.
    _has_new_results: bool = False

    def hand_over(self, messages: Sequence[ModelMessage]) -> None:
        """Give the recorder the results that no request carried, once the run is over."""
        if self._has_new_results and messages and isinstance(last := messages[-1], ModelRequest):
            self.recorder.last_results = results_in(last)
            self.recorder.remember(stored_request(last))

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    def get_toolset(self) -> FunctionToolset[Any]:
        return FunctionToolset([self._tool(spec) for spec in self.recorder.tools.values()])

    async def wrap_run(self, ctx: RunContext[Any], *, handler: WrapRunHandler) -> AgentRunResult[Any]:
        self.recorder.meter.follow(lambda: usage_of(ctx.usage))
        try:
            return await handler()
        except UsageLimitExceeded:
            return AgentRunResult(None)

    async def wrap_node_run(
        self, ctx: RunContext[Any], *, node: "AgentNode[Any]", handler: "WrapNodeRunHandler[Any]"
    ) -> "NodeResult[Any]":
        if isinstance(node, CallToolsNode):
            self._has_new_results = True
        elif isinstance(node, ModelRequestNode):
            recorder, request = self.recorder, node.request
            if not self._is_first_request:  # the history has the prompt already
                recorder.remember(stored_request(request))
            self._is_first_request = self._has_new_results = False
            await drive(recorder.catch_up(results_in(request)))
            if not await drive(recorder.may_ask()):
                ctx.messages.append(request)
                return End(FinalResult(None))
            request.parts = [*request.parts, *map(UserPromptPart, await drive(recorder.new_user_messages()))]
        return await handler(node)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: WrapModelRequestHandler
    ) -> ModelResponse:
        recorder, history, parameters = self.recorder, self.recorder.history, request_context.model_request_parameters
        if recorder.is_hand_off:  # a call of any other tool can be refused
            request_context.model_request_parameters = replace(parameters, native_tools=[])
        if approved := await drive(recorder.approved_calls(parameters.tool_defs)):
            response = ModelResponse([ToolCallPart(call.tool, call.arguments, call.call_id) for call in approved])
        else:
            if history:
                request_context.messages = await self._view(history, request_context)
            response = await handler(request_context)
        self.failed_ids.clear()
        recorder.meter.add(usage_in(response))
        if history:
            recorder.remember(stored_reply(response, history.blocks_checksum))
        observations = observations_in(response, [tool.name for tool in parameters.output_tools])
        await drive(recorder.replied([*observations], response.usage.input_tokens))
        return response

    async def before_tool_validate(
        self, ctx: RunContext[Any], *, call: ToolCallPart, tool_def: ToolDefinition, args: str | dict[str, Any]
    ) -> str | dict[str, Any]:
        # goalkit's tools refuse broken JSON themselves. As a validation error it would soon fail the run.
        return call.args_as_dict() if call.tool_name in self.recorder.tools else args

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: WrapToolExecuteHandler,
    ) -> Any:
        recorder = self.recorder
        if not recorder.may_run(call.tool_name):
            return NOT_RUN
        try:
            async with recording_sub_agents(recorder, call.tool_name):
                result = await handler(args)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            await drive(recorder.answered(call_of(call), text_of_error(error), failed=True))
            raise
        failed = call.tool_call_id in self.failed_ids
        await drive(recorder.answered(call_of(call), text_of_return(result), failed=failed))
        return result

    async def _view(self, history: TurnHistory, request: ModelRequestContext) -> list[ModelMessage]:
        requests = [message for message in request.messages if isinstance(message, ModelRequest)]
        opening = [part for each in requests for part in each.parts if not isinstance(part, CONVERSATION_PARTS)]
        parameters = request.model_request_parameters
        overhead = [
            [part.content for part in opening if isinstance(part, SystemPromptPart)],
            [part.content for part in parameters.instruction_parts or ()],
            [[tool.name, tool.description, tool.parameters_json_schema] for tool in parameters.tool_defs.values()],
        ]
        *earlier, last = messages_in(await drive(history.view(overhead)), opening, history.blocks_checksum)
        assert isinstance(last, ModelRequest)
        return [*earlier, replace(requests[-1], parts=last.parts)]

    def _tool(self, spec: ToolSpec) -> Tool[Any]:
        async def serve(**arguments: object) -> str:
            return await drive(self.recorder.call(spec.name, arguments))

        return Tool.from_schema(serve, spec.name, spec.description, spec.as_anthropic()["input_schema"])


@dataclass
class LastResort(AbstractCapability[Any]):
    """It comes after the host's capabilities: it sees a tool's error first, and gets the deferred calls they leave."""

    goal: GoalCapability
    ends_on_external_calls: bool

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        error: Exception,
    ) -> Any:
        # One of the host's hooks may yet turn the error into a result.
        self.goal.failed_ids.add(call.tool_call_id)
        raise error

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults:
        refusals = {
            it.tool_call_id: await drive(self.goal.recorder.refusal_of(call_of(it))) for it in requests.approvals
        }
        external = () if self.ends_on_external_calls else requests.calls
        return requests.build_results(
            approvals={id: refusal is None or ToolDenied(refusal) for id, refusal in refusals.items()},
            calls={call.tool_call_id: ToolFailed(_RUNS_ELSEWHERE) for call in external},
        )
