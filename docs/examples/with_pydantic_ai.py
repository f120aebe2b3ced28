"""A Pydantic AI agent that works until a model judge accepts the evidence. It needs OPENAI_API_KEY."""

import os

from openai import OpenAI
from pydantic_ai import Agent

import goalkit
from goalkit.integrations.pydantic_ai import GoalAgent

agent = Agent("openai:gpt-6.1-terra")


@agent.tool_plain
def list_files() -> list[str]:
    """List the files in the current folder."""
    return os.listdir()


with goalkit.open_store(":memory:") as store:
    runtime = goalkit.Runtime(store, "chat-42", verifier=goalkit.ModelVerifier(OpenAI(), "gpt-6.1-terra"))
    runtime.create("Say how many files this folder holds.")
    worker = GoalAgent(agent)
    print(goalkit.run(runtime, worker).status, worker.output)
