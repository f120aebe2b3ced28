"""Answering the interrupts of `HumanInTheLoopMiddleware`, in either of its modes."""

import uuid
from collections.abc import Iterator
from typing import Any

from langgraph.types import Command, Interrupt

from goalkit.core.observations import ToolCalled
from goalkit.drivers.requests import Operation
from goalkit.integrations.langchain.observations import tool_message
from goalkit.integrations.langchain.run import Run
from goalkit.providers.parts import as_text


def answer_interrupts(run: Run) -> Operation[Command[Any] | None]:
    """The command that resumes the run. None if it must end, as it does on an interrupt of any other kind."""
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
