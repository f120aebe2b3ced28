"""Codex."""

from goalkit.coding_agents.codex.readers import PROSE_TOOLS as PROSE_TOOLS
from goalkit.coding_agents.reader import with_exit_code as with_exit_code
