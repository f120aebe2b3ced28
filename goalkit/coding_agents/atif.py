"""The Agent Trajectory Interchange Format, version 1. A trajectory is one object, and its `steps` are read in turn."""

from collections.abc import Iterator

from attrs import define

from goalkit.coding_agents.events import Injected, Skipped, StreamEvent
from goalkit.coding_agents.reader import (
    Injections,
    Json,
    Reader,
    content_text,
    json_text,
    object_at,
    objects_in,
    skipped,
    string,
    user_words,
)
from goalkit.coding_agents.table import all_agents, all_prose_tools
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled

# A trajectory keeps what its agent's program put under the user's role.
_INJECTIONS = sum((agent.injections for agent in all_agents()), Injections(()))


def is_trajectory(value: Json) -> bool:
    return string(value.get("schema_version")).upper().startswith("ATIF")


def parts_left_out(trajectory: Json) -> Iterator[Skipped]:
    """What a trajectory holds, or points to, besides its own steps."""
    for _ in objects_in(trajectory.get("subagent_trajectories")):
        yield Skipped("sub-agent's trajectory", known=False)
    if trajectory.get("continued_trajectory_ref"):
        yield Skipped("continuation in another file", known=False)


@define
class AtifSteps(Reader):
    format = "atif"
    # A trajectory keeps the names that its agent gave the tools.
    prose_tools = all_prose_tools()

    @staticmethod
    def recognises(line: Json) -> bool:
        return {"step_id", "source", "message"} <= line.keys()

    def read(self, line: Json) -> Iterator[StreamEvent]:
        match line:
            case {"is_copied_context": True}:
                yield Skipped("step copied from an earlier trajectory")
            case {"source": "user", "extra": {"is_sidechain": True}}:
                yield Injected(content_text(line.get("message")))
            case {"source": "user"}:
                yield from user_words([content_text(line.get("message"))], _INJECTIONS)
                yield from _results(line)
            case {"source": "agent"}:
                if line.get("reasoning_content"):
                    yield Skipped("reasoning")
                if words := content_text(line.get("message")):
                    yield AgentSaid(words)
                for call in objects_in(line.get("tool_calls")):
                    arguments = json_text(call.get("arguments", {}))
                    tool = string(call.get("function_name") or call.get("tool_name"))
                    yield ToolCalled(string(call.get("tool_call_id")), tool, arguments)
                yield from _results(line)
            case _:
                yield skipped("step", line.get("source"), ("system",))


def _results(step: Json) -> Iterator[StreamEvent]:
    for result in objects_in(object_at(step, "observation").get("results")):
        if result.get("subagent_trajectory_ref") and not result.get("content"):
            yield Skipped("pointer to a sub-agent's trajectory")
        else:
            # A result need not name a call: one screen of a terminal may answer several.
            yield ToolAnswered(
                string(result.get("source_call_id")), content_text(result.get("content")), tool="observation"
            )
