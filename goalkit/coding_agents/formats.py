"""The readers, by the name of their format."""

from goalkit.coding_agents.atif import AtifSteps
from goalkit.coding_agents.claude import ClaudeSaved, ClaudeStream
from goalkit.coding_agents.codex.saved import CodexSaved
from goalkit.coding_agents.codex.stream import CodexStream
from goalkit.coding_agents.gemini import GeminiSaved, GeminiStream
from goalkit.coding_agents.qwen import QwenSaved, QwenStream
from goalkit.coding_agents.reader import Reader

# Qwen Code's stream comes before Claude Code's, whose shape it borrows.
_IN_ORDER = (
    QwenStream,
    QwenSaved,
    ClaudeStream,
    ClaudeSaved,
    CodexStream,
    CodexSaved,
    GeminiStream,
    GeminiSaved,
    AtifSteps,
)
READERS: dict[str, type[Reader]] = {reader.format: reader for reader in _IN_ORDER}
