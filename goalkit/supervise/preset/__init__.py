"""Claude Code, Codex, Qwen Code and Gemini CLI: how to start each, and how to follow what it does."""
