"""Gemini CLI."""

from goalkit.coding_agents.gemini.readers import PROSE_TOOLS as PROSE_TOOLS
from goalkit.coding_agents.gemini.readers import tidied as tidied
from goalkit.coding_agents.google_parts import is_api_message as is_api_message
