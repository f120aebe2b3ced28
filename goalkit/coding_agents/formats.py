"""The readers, by the name of their format."""

from goalkit.coding_agents.atif import AtifSteps
from goalkit.coding_agents.reader import Reader
from goalkit.coding_agents.table import all_agents

READERS: dict[str, type[Reader]] = {
    **{reader.format: reader for agent in all_agents() for reader in (agent.stream_reader, agent.saved_reader)},
    AtifSteps.format: AtifSteps,
}
