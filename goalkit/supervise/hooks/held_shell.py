"""Telling whether a command comes from the shell of an agent that hooks hold to a goal."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from goalkit.supervise.hooks.agents import AGENTS, Agent
from goalkit.supervise.hooks.goal_folder import keys_with_a_goal


def held_agent(environment: Mapping[str, str], key: str, places: Sequence[Path]) -> Agent | None:
    """The agent that set `environment`, if `key` is its conversation's, or it has a goal at or above a place."""
    for agent in AGENTS.values():
        if not (value := environment.get(agent.shell_variable)):
            continue
        folders = {folder for place in map(Path.resolve, places) for folder in (place, *place.parents)}
        held = [each for folder in folders for each in keys_with_a_goal(folder)]
        if agent.shell_variable_is_session:
            is_held = agent.key(value) in (key, *held)
        else:
            is_held = any(each.startswith(agent.key("")) for each in held)
        if is_held:
            return agent
    return None
