"""The old place of `coding_agents/saved.py`."""

from pathlib import Path

from goalkit.coding_agents import saved
from goalkit.coding_agents.table import coding_agent


class SavedConversation(saved.SavedConversation):
    def __init__(self, agent: str, path: Path, cursor: str | None = None) -> None:
        super().__init__(coding_agent(agent), path, cursor)
