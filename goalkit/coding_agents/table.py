"""The coding agents. To add one, make its folder and name it here."""

from importlib import import_module

from goalkit.coding_agents.agent import AcpDialect, CodingAgent

# A file's format is recognised in this order, so an agent comes before one whose lines it imitates.
NAMES = ("qwen", "claude", "codex", "gemini")


def coding_agent(name: str) -> CodingAgent:
    """The agent of this name. Only its own folder is imported."""
    agent: CodingAgent = import_module(f"{__package__}.{name}.agent").AGENT
    return agent


def all_agents() -> list[CodingAgent]:
    return [*map(coding_agent, NAMES)]


def acp_dialect(reported_name: str) -> AcpDialect:
    """The dialect of the agent that gives itself this name under the Agent Client Protocol."""
    return next((coding_agent(name).acp for name in NAMES if name in reported_name.lower()), AcpDialect())


def all_prose_tools() -> frozenset[str]:
    """The tools of any agent whose results are a model's words, for a source that does not say which agent it has."""
    return frozenset().union(*(agent.stream_reader.prose_tools for agent in all_agents()))
