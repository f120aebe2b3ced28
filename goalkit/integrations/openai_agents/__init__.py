"""The OpenAI Agents SDK: `goalkit.run(runtime, GoalAgent(agent))`."""

from goalkit.extras import needs

with needs("openai-agents"):
    from goalkit.integrations.openai_agents.agent import GoalAgent

__all__ = ["GoalAgent"]
