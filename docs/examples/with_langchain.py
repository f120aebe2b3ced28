"""A LangChain agent whose conversation is summarised as it grows. It needs OPENAI_API_KEY and langchain-openai."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from openai import OpenAI

import goalkit
from goalkit.integrations.langchain import GoalAgent, GoalMiddleware


def list_files() -> list[str]:
    """List the files in the current folder."""
    return os.listdir()


summariser = SummarizationMiddleware("openai:gpt-6.1-terra", trigger=("tokens", 100_000))
agent = create_agent("openai:gpt-6.1-terra", [list_files], middleware=[GoalMiddleware(), summariser])

with goalkit.open_store(":memory:") as store:
    runtime = goalkit.Runtime(store, "chat-42", verifier=goalkit.ModelVerifier(OpenAI(), "gpt-6.1-terra"))
    runtime.create("Say how many files this folder holds.")
    worker = GoalAgent(agent)
    print(goalkit.run(runtime, worker).status, worker.output)
