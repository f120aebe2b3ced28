"""Qwen Code."""

from goalkit.coding_agents.qwen.readers import PROSE_TOOLS as PROSE_TOOLS
from goalkit.coding_agents.qwen.readers import unwrapped_call as unwrapped_call
from goalkit.coding_agents.qwen.readers import without_process_id as without_process_id
