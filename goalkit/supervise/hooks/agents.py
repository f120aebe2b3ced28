"""How the four agents' hooks differ."""

from collections.abc import Mapping

from attrs import frozen


@frozen(kw_only=True)
class HoldCap:
    """An agent stops after `holds` refusals in a row, whatever a hook says. `variable` sets another number."""

    holds: int
    is_reset_by_tools: bool
    variable: str | None = None
    variable_counts_the_stop: bool = False

    def most_holds(self, environment: Mapping[str, str]) -> int | None:
        value = environment.get(self.variable or "", "").strip()
        if not (value.isdecimal() and len(value) < 10):
            return self.holds
        if self.variable_counts_the_stop:
            return min(int(value), 100) - 1 if int(value) else self.holds
        return int(value) or None


@frozen(kw_only=True)
class Agent:
    """`shell_variable` is one that the agent sets for the commands that its model runs."""

    name: str
    title: str
    settings_file: str
    events: tuple[str, ...]
    trust_step: str
    shell_variable: str
    shell_variable_is_session: bool = True
    timeouts_are_milliseconds: bool = False
    shows_hook_names: bool = False
    cap: HoldCap | None = None

    def key(self, session: str) -> str:
        """The name of a conversation's goal in the store."""
        return f"{self.name}-{session}"


_COMMON_EVENTS = "SessionStart", "UserPromptSubmit", "PostToolUse", "Stop"

CLAUDE = Agent(
    name="claude",
    title="Claude Code",
    settings_file=".claude/settings.json",
    events=(*_COMMON_EVENTS, "PostToolUseFailure", "StopFailure"),
    trust_step="Claude Code runs a project's hooks once you trust the folder, which it asks when it starts there.",
    shell_variable="CLAUDE_CODE_SESSION_ID",
    cap=HoldCap(holds=8, is_reset_by_tools=True, variable="CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"),
)
CODEX = Agent(
    name="codex",
    title="Codex",
    settings_file=".codex/hooks.json",
    events=_COMMON_EVENTS,
    trust_step=(
        "Codex skips hooks in silence until you trust them. Start `codex` here, trust the folder, "
        'and at "Hooks need review" trust these. It asks again whenever they change. `codex exec` needs both too; '
        "its `--trust` trusts the folder alone."
    ),
    shell_variable="CODEX_SESSION_ID",
)
QWEN = Agent(
    name="qwen",
    title="Qwen Code",
    settings_file=".qwen/settings.json",
    events=(*_COMMON_EVENTS, "PostToolUseFailure"),
    trust_step="If you have turned folder trust on, Qwen Code runs a project's hooks only once you trust the folder.",
    shell_variable="QWEN_CODE_SESSION_ID",
    timeouts_are_milliseconds=True,  # it reads any timeout of 1000 or more so
    shows_hook_names=True,
    cap=HoldCap(
        holds=7, is_reset_by_tools=False, variable="QWEN_CODE_STOP_HOOK_BLOCK_CAP", variable_counts_the_stop=True
    ),
)
GEMINI = Agent(
    name="gemini",
    title="Gemini CLI",
    settings_file=".gemini/settings.json",
    events=("SessionStart", "BeforeAgent", "AfterTool", "AfterAgent"),
    trust_step=(
        "Gemini CLI skips a project's hooks in silence until you trust the folder, which it asks when it starts "
        "there. `--skip-trust` is not enough; a headless run needs GEMINI_CLI_TRUST_WORKSPACE=true."
    ),
    shell_variable="GEMINI_CLI",
    shell_variable_is_session=False,
    timeouts_are_milliseconds=True,
    shows_hook_names=True,
    cap=HoldCap(holds=99, is_reset_by_tools=True),
)

AGENTS = {agent.name: agent for agent in (CLAUDE, CODEX, QWEN, GEMINI)}
