"""What only a callback sees: every model call under the agent, and each tool's result after all the middleware."""

from collections.abc import Callable
from typing import Any
from uuid import UUID

from attrs import Factory, define, evolve, frozen
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.outputs import ChatGeneration, LLMResult
from langgraph.errors import GraphBubbleUp

from goalkit.core.observations import ToolCalled
from goalkit.core.usage import Usage, reported_usage
from goalkit.drivers.sync import drive
from goalkit.intake.values import cause_of
from goalkit.integrations.langchain.observations import results_in, text_of, tool_message
from goalkit.integrations.langchain.run import Run
from goalkit.providers.parts import as_text
from goalkit.providers.prices import priced

_AGENT_NAME = "lc_agent_name"


class UsageCollector(BaseCallbackHandler):
    """Reports the usage of every model call, a summariser's and a sub-agent's too."""

    run_inline = True

    def __init__(self, report: Callable[[Usage], None]) -> None:
        self._report = report
        self._requests: dict[UUID, list[BaseMessage]] = {}

    def on_chat_model_start(
        self, serialized: Any, messages: list[list[BaseMessage]], *, run_id: UUID, **_: Any
    ) -> None:
        self._requests[run_id] = messages[0]

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **_: Any) -> None:
        request = self._requests.pop(run_id, [])
        # Each choice of one request repeats that request's usage.
        for choices in response.generations:
            match choices:
                case [ChatGeneration(message=AIMessage() as reply), *_]:
                    self._report(_usage_of(request, reply))

    def on_llm_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._requests.pop(run_id, None)
        # The openai SDK raises on a structured output that was cut off or filtered, and the reply is in the error.
        reply: Any = getattr(error, "completion", None)
        if usage := getattr(reply, "usage", None):
            cached_tokens = getattr(usage.prompt_tokens_details, "cached_tokens", 0)
            self._report(reported_usage(usage.prompt_tokens, cached_tokens, usage.completion_tokens, reply.model))


def _usage_of(request: list[BaseMessage], reply: AIMessage) -> Usage:
    """A stream may report no tokens. They are then estimated, so that a budget still holds."""
    model = reply.response_metadata.get("model_name") or reply.response_metadata.get("model")
    if not (usage := reply.usage_metadata):
        return reported_usage(count_tokens_approximately(request), 0, count_tokens_approximately([reply]), model)
    details: dict[str, Any] = {**usage.get("input_token_details", {})}
    tokens = reported_usage(usage["input_tokens"], details.get("cache_read"), usage["output_tokens"], model)
    brief, hour = (details.get(f"ephemeral_{life}_input_tokens") or 0 for life in ("5m", "1h"))  # ChatAnthropic's
    return priced(tokens, brief + hour or details.get("cache_creation"), hour)


@define
class _Step:
    """One call of the agent's own, from before the middleware until after it."""

    has_run_tool: bool = False
    has_run_model: bool = False


@frozen
class _Place:
    """Where one of LangChain's runs is: in which step, and inside which tools. `agent` called the innermost."""

    step: _Step | None = None
    tools: tuple[str, ...] = ()
    agent: str | None = None


@define
class _SubAgentCall:
    agent: str
    call: ToolCalled
    node_id: UUID | None
    results: list[ToolMessage] = Factory(list)


class ResultRecorder(BaseCallbackHandler):
    """Records each tool's result when the graph's node that ran it ends, a sub-agent's too.

    It writes to the store, so it does not run inline: an async run calls it in a thread, and waits.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._recorder = run, run.recorder
        self._graph_id: UUID | None = None
        self._places: dict[UUID | None, _Place] = {}
        self._steps: dict[UUID, _Step] = {}
        self._sub_agent_calls: dict[UUID, _SubAgentCall] = {}

    def on_chain_start(self, *_: Any, run_id: UUID, parent_run_id: UUID | None = None, **about: Any) -> None:
        self._graph_id = self._graph_id or run_id
        if parent_run_id == self._graph_id and about.get("name") == "tools":
            self._steps[run_id] = _Step()
            self._places[run_id] = _Place(self._steps[run_id])
        elif place := self._places.get(parent_run_id):
            self._places[run_id] = place

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        metadata: dict[str, Any] | None = None,
        inputs: dict[str, Any] | None = None,
        **about: Any,
    ) -> None:
        tool, agent = serialized["name"], (metadata or {}).get(_AGENT_NAME)
        place = self._places.get(parent_run_id, _Place())
        self._places[run_id] = evolve(place, tools=(*place.tools, tool), agent=agent)
        if place.step:
            place.step.has_run_tool = True
        if place.tools and (call_id := about.get("tool_call_id")):
            # A sub-agent without a name inherits its caller's, so it goes by the tool that runs it.
            name = agent if agent and agent != place.agent else place.tools[-1]
            call = ToolCalled(call_id, tool, input_str if inputs is None else as_text(inputs))
            self._sub_agent_calls[run_id] = _SubAgentCall(name, call, parent_run_id)

    def on_llm_start(self, *_: Any, parent_run_id: UUID | None = None, **__: Any) -> None:
        """A tool that runs a model answers in that model's words."""
        if (place := self._places.get(parent_run_id)) is None:
            self._run.model_error = None
            return
        if place.step:
            place.step.has_run_model = True
        for tool in place.tools:
            self._recorder.add_prose_tool(tool)

    def on_chat_model_start(self, *_: Any, **about: Any) -> None:
        self.on_llm_start(**about)

    def on_llm_error(self, error: BaseException, *, parent_run_id: UUID | None = None, **_: Any) -> None:
        if parent_run_id not in self._places and isinstance(error, Exception):
            self._run.model_error = error

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        if found := self._sub_agent_calls.get(run_id):
            found.results = [*results_in(output)]
        self._end(run_id, None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        if (found := self._sub_agent_calls.get(run_id)) and _is_failure(error):
            found.results = [tool_message(found.call, cause_of(error), failed=True)]
        self._end(run_id, None)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, outputs)
        if step := self._steps.pop(run_id, None):
            for result in results_in(outputs):
                if step.has_run_model and not step.has_run_tool and result.tool_call_id in self._run.calls:
                    self._recorder.add_prose_tool(self._run.calls[result.tool_call_id].tool)  # it was emulated
                self._run.results[result.tool_call_id] = result
                failed = result.status == "error" or result.tool_call_id in self._run.errors
                self._record(result.tool_call_id, result, failed=failed)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._end(run_id, None)
        if self._steps.pop(run_id, None) and _is_failure(error):
            for call_id in [call_id for call_id, raised in [*self._run.errors.items()] if raised is error]:
                self._record(
                    call_id, self._without_pii(ToolMessage(cause_of(error), tool_call_id=call_id)), failed=True
                )

    def _record(self, call_id: str, result: ToolMessage, *, failed: bool) -> None:
        if call := self._run.calls.pop(call_id, None):
            drive(self._recorder.answered(call, text_of(result), failed=failed))

    def _end(self, run_id: UUID, outputs: object) -> None:
        """Record the calls that a sub-agent made in this node, as its `outputs` have them, if they do."""
        if self._places.pop(run_id, None) is None:
            return
        final = {result.tool_call_id: result for result in results_in(outputs)}
        for tool_run_id, each in [*self._sub_agent_calls.items()]:
            if each.node_id == run_id and self._sub_agent_calls.pop(tool_run_id).results:
                result = final.get(each.call.call_id, each.results[0])
                output, failed = text_of(self._without_pii(result)), "error" in (result.status, each.results[0].status)
                drive(self._recorder.sub_agent_answered(each.agent, each.call, output, failed=failed))

    def _without_pii(self, result: ToolMessage) -> ToolMessage:
        *_, redacted = self._run.without_pii([AIMessage(""), result])
        assert isinstance(redacted, ToolMessage)
        return redacted


def _is_failure(error: BaseException) -> bool:
    return isinstance(error, Exception) and not isinstance(error, GraphBubbleUp)
