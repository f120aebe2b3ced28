"""Codex. Its stream reports finished items, and its saved "rollouts" hold the items of OpenAI's Responses API."""

from goalkit.coding_agents.reader import Injections, usage_in
from goalkit.core.usage import Usage

PROSE_TOOLS = frozenset(
    {"spawn_agent", "wait", "wait_agent", "send_input", "send_message", "resume_agent", "close_agent", "list_agents"}
    | {"followup_task", "sub_agent", "update_plan", "create_goal"}
)
INJECTIONS = Injections(
    elements=(
        "environment_context",
        "user_instructions",
        "hook_prompt",
        "turn_aborted",
        "subagent_notification",
        "user_shell_command",
        "user_action",
        "(?:internal_)?goal_context",
        "codex_internal_context",
        "recommended_plugins",
        "skill",
    ),
    openings=(
        r"# AGENTS\.md instructions.*",
        r"Warning: (?:apply_patch was requested via|The maximum number of unified exec processes).*",
        r"# (?:Context from my IDE|Files mentioned by the user).*?\n## My request for Codex:",
    ),
)


def with_exit_code(output: str, code: int | None) -> str:
    return f"{output.rstrip()}\nExit code: {code}".lstrip("\n") if code else output


def usage_of(figures: object) -> Usage:
    return usage_in(figures, ["input_tokens"], "cached_input_tokens", ["output_tokens"])
