"""Claude Code."""

from goalkit.coding_agents.claude.readers import PROSE_TOOLS as PROSE_TOOLS
