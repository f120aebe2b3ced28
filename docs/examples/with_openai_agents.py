"""An agent of the OpenAI Agents SDK, with a typed context, in an async host. It needs OPENAI_API_KEY."""

import asyncio
from pathlib import Path

from agents import Agent, RunContextWrapper, function_tool
from openai import AsyncOpenAI

import goalkit
from goalkit.integrations.openai_agents import GoalAgent


@function_tool
def list_files(run: RunContextWrapper[Path]) -> list[str]:
    """List the files in the project's folder."""
    return [path.name for path in run.context.iterdir()]


async def main() -> None:
    worker = GoalAgent(Agent("Clerk", model="gpt-6.1-terra", tools=[list_files]), context=Path.cwd(), max_turns=50)
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.AsyncRuntime(store, "chat-42", verifier=goalkit.ModelVerifier(AsyncOpenAI(), "gpt-6.1-terra"))
        await runtime.create("Say how many files the project holds.")
        goal = await goalkit.run_async(runtime, worker)
    print(goal.status, worker.output)


asyncio.run(main())
