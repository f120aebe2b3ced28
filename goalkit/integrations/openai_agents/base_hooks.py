"""What the hooks of the goal's own run and of a sub-agent's run share."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from agents import Agent, AgentHookContext, ModelResponse, RunConfig, RunHooks, Tool, TResponseInputItem
from agents.models import get_default_model

from goalkit.integrations.openai_agents.failures import RunContext, watch, watched_formatter
from goalkit.integrations.openai_agents.items import usage_of
from goalkit.integrations.recorder import TurnRecorder
from goalkit.providers.prices import priced


class BaseHooks(RunHooks[Any]):
    """They meter each reply and watch each tool. A run takes one set of hooks, so they call the host's too."""

    def __init__(self, recorder: TurnRecorder, options: Mapping[str, Any]) -> None:
        """`options` are the host's arguments for `Runner.run`."""
        self.recorder, self._hosts = recorder, options.get("hooks") or RunHooks()
        self.config: RunConfig | dict[str, Any] = options.get("run_config") or {}
        self.hosts_settings = {**(vars(self.config) if isinstance(self.config, RunConfig) else self.config)}
        self.configure(tool_error_formatter=watched_formatter(self.hosts_settings.get("tool_error_formatter")))

    def configure(self, **settings: Any) -> None:
        """A dict stays a dict, so that the runner still closes the model provider that it makes."""
        config = self.config
        self.config = dataclasses.replace(config, **settings) if isinstance(config, RunConfig) else config | settings

    def meter(self, agent: Agent[Any], response: ModelResponse) -> None:
        model = self.hosts_settings.get("model") or agent.model or get_default_model()
        cache_write_tokens = getattr(response.usage.input_tokens_details, "cache_write_tokens", 0)
        self.recorder.meter.add(priced(usage_of(response.usage, model), cache_write_tokens))

    async def on_llm_start(
        self, context: RunContext, agent: Agent[Any], system_prompt: str | None, input_items: list[TResponseInputItem]
    ) -> None:
        await self._hosts.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: RunContext, agent: Agent[Any], response: ModelResponse) -> None:
        await self._hosts.on_llm_end(context, agent, response)

    async def on_tool_start(self, context: RunContext, agent: Agent[Any], tool: Tool) -> None:
        watch(tool, agent)
        await self._hosts.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: RunContext, agent: Agent[Any], tool: Tool, result: object) -> None:
        await self._hosts.on_tool_end(context, agent, tool, result)

    async def on_agent_start(self, context: AgentHookContext[Any], agent: Agent[Any]) -> None:
        await self._hosts.on_agent_start(context, agent)

    async def on_agent_end(self, context: AgentHookContext[Any], agent: Agent[Any], output: Any) -> None:
        await self._hosts.on_agent_end(context, agent, output)

    async def on_handoff(self, context: RunContext, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        await self._hosts.on_handoff(context, from_agent, to_agent)
