"""One turn as one run of a LangChain agent."""

import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from typing import Any

from langchain.agents.middleware import HumanInTheLoopMiddleware, PIIMiddleware
from langchain.agents.middleware.model_call_limit import ModelCallLimitExceededError
from langchain.agents.middleware.tool_call_limit import ToolCallLimitExceededError
from langchain_core.messages import HumanMessage, ToolMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command, Interrupt

from goalkit.context.aio import AsyncContext
from goalkit.context.fitting import Summarise
from goalkit.context.sync import Context
from goalkit.core.observations import ToolCalled
from goalkit.drivers import aio, sync
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import InputError
from goalkit.integrations.adapter import Adapter, check_options
from goalkit.integrations.history import history_of
from goalkit.integrations.langchain.callbacks import ResultRecorder, UsageCollector
from goalkit.integrations.langchain.middleware import GoalMiddleware
from goalkit.integrations.langchain.observations import tool_message, with_every_result
from goalkit.integrations.langchain.run import Run, serving
from goalkit.integrations.recorder import TurnRecorder
from goalkit.providers.parts import as_text


class GoalAgent(Adapter):
    """An agent from `create_agent`, as an agent for `goalkit.run` or `goalkit.run_async`.

    `config` and `options` go to each `agent.stream`. `state` is the agent's. It is the input of the first turn
    and, unless the agent has a checkpointer to remember it, of each later one. It holds the conversation, unless
    `history` keeps that in the store, where `summarise` folds it when it is full.
    """

    _step_limit_errors = (GraphRecursionError, ModelCallLimitExceededError, ToolCallLimitExceededError)

    def __init__(
        self,
        agent: CompiledStateGraph[Any, Any, Any, Any],
        *,
        history: Context | AsyncContext | None = None,
        summarise: Summarise | None = None,
        state: Mapping[str, Any] | None = None,
        config: RunnableConfig | None = None,
        **options: Any,
    ) -> None:
        if f"{GoalMiddleware.__name__}.before_model" not in agent.nodes:
            raise InputError("The agent lacks the goal tools: give create_agent middleware=[GoalMiddleware()].")
        streaming = dict.fromkeys(("stream_mode", "subgraphs", "output_keys", "version"), "callbacks in config")
        check_options(options, agent.stream, refused={"input": "state", **streaming})
        self.state: dict[str, Any] = {**(state or {})}
        self.state["messages"] = convert_to_messages(self.state.get("messages", ()))
        self._history = history_of(history, summarise, instead_of={"messages in state": self.state["messages"]})
        self._agent, self._config, self._options = agent, config, options
        # The graph keeps no list of its middleware. This finds those that have a node of their own.
        functions = (getattr(node.bound, "func", None) for node in agent.nodes.values())
        self._middleware = [*dict.fromkeys(getattr(function, "__self__", None) for function in functions)]
        self._is_checkpointed = False
        self._results: dict[str, ToolMessage] = {}

    def _run(self, recorder: TurnRecorder) -> object:
        def stream(options: dict[str, Any]) -> None:
            with closing(options.pop("graph").stream(**options)) as states:
                for state in states:
                    sync.drive(self._keep(run, state))

        with self._running(recorder) as run:
            return sync.drive(self._run_with(stream, run))

    async def _run_async(self, recorder: TurnRecorder) -> object:
        async def stream(options: dict[str, Any]) -> None:
            async with aclosing(options.pop("graph").astream(**options)) as states:
                async for state in states:
                    await aio.drive(self._keep(run, state))

        with self._running(recorder) as run:
            return await aio.drive(self._run_with(stream, run))

    @contextmanager
    def _running(self, recorder: TurnRecorder) -> Iterator[Run]:
        run = Run(recorder, self._results, [each for each in self._middleware if isinstance(each, PIIMiddleware)])
        recorder.add_prose_tool("write_todos")  # TodoListMiddleware's, which only repeats the agent's list
        if self._history:
            self.state["messages"] = []
        try:
            with serving(run):
                yield run
        finally:
            self._results.update(run.refusals)
            recorder.last_results = run.new_results(self.state["messages"])
            self.state["messages"] = [*with_every_result(self.state["messages"], self._results)]
            run.remember(self.state["messages"])

    def _run_with(self, stream: Callable[[dict[str, Any]], object], run: Run) -> Operation[object]:
        """A call that needs approval interrupts the run, which goes on once each such call has an answer."""
        graph, config, recorder = self._agent, self._config, run.recorder
        may_interrupt = any(isinstance(each, HumanInTheLoopMiddleware) for each in self._middleware)
        if not graph.checkpointer and (may_interrupt or (yield from recorder.has_approved_calls())):
            graph = graph.copy({"checkpointer": InMemorySaver()})
            config = merge_configs({"configurable": {"thread_id": "goal"}}, config)
        known = {} if self._is_checkpointed else self.state
        given: object = {**known, "messages": [*known.get("messages", ()), HumanMessage(recorder.prompt)]}
        while given:
            run.interrupts.clear()
            callbacks: RunnableConfig = {"callbacks": [UsageCollector(recorder.meter.add), ResultRecorder(run)]}
            # `invoke` would give no state at all if the run raised.
            options = {"input": given, "config": merge_configs(config, callbacks), "stream_mode": "values"}
            yield Call(stream, {**self._options, **options, "graph": graph})
            answers = yield from _answer_interrupts(run)
            given = answers if graph.checkpointer else None
        return self.state.get("structured_response")

    def _keep(self, run: Run, values: Mapping[str, Any]) -> Operation[None]:
        """The graph takes its next step only once this is done."""
        state = dict(values)
        run.interrupts.update({interrupt.id: interrupt for interrupt in state.pop("__interrupt__", ())})
        if "messages" in state:  # an interrupt may come by itself
            if run.awaits_reply:
                yield from run.record_reply(state["messages"])
            self.state, self._is_checkpointed = state, bool(self._agent.checkpointer)


def _answer_interrupts(run: Run) -> Operation[Command[Any] | None]:
    """The answer to `HumanInTheLoopMiddleware`, in either mode. None if the run must end, as on another interrupt."""
    answers: dict[str, object] = {}
    can_resume = True
    for interrupt in run.interrupts.values():
        decisions = []
        for call, can_reject in _calls_in(run, interrupt):
            if refusal := (yield from run.recorder.refusal_of(call)):
                run.calls.pop(call.call_id, None)
                run.refusals[call.call_id] = tool_message(call, refusal, failed=True)
                can_resume &= can_reject
            decisions.append({"type": "reject", "message": refusal} if refusal else {"type": "approve"})
        if decisions:
            answers[interrupt.id] = {"decisions": decisions} if "action_requests" in interrupt.value else decisions[0]
    return Command(resume=answers) if answers and can_resume else None


def _calls_in(run: Run, interrupt: Interrupt) -> Iterator[tuple[ToolCalled, bool]]:
    """Each call that the interrupt asks about, and whether the host lets that call be rejected."""
    match interrupt.value:
        case {"type": "tool_approval", "tool_call_id": call_id, "name": tool, "args": arguments}:
            yield ToolCalled(call_id, tool, as_text(arguments)), "'reject'" in str(interrupt.response_schema)
        case {"action_requests": actions, "review_configs": reviews}:
            # A batch names no ids. A call that the latest reply lacks is a sub-agent's.
            calls = [*run.calls.values()]
            for action, review in zip(actions, reviews, strict=True):
                asked = action["name"], as_text(action["args"])
                call = next((it for it in calls if (it.tool, it.arguments) == asked), None)
                calls = [each for each in calls if each is not call]
                yield call or ToolCalled(f"call_{uuid.uuid4().hex}", *asked), "reject" in review["allowed_decisions"]
