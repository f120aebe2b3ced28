"""Gemini CLI's hooks."""

from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.gemini.readers import tidied
from goalkit.coding_agents.hooks import HookFormat, Prompted, Stopping, ToolUsed
from goalkit.coding_agents.reader import Json, string
from goalkit.core.marker import unmarked


class GeminiHooks(HookFormat):
    name = "gemini"
    settings_files, settings_allow_comments = (".gemini/settings.json",), True
    trust_step = (
        "Gemini CLI skips a project's hooks in silence until you trust the folder, which it asks when it starts "
        "there. `--skip-trust` is not enough; a headless run needs GEMINI_CLI_TRUST_WORKSPACE=true."
    )
    prompt_event, stop_event, tool_events, failure_events = "BeforeAgent", "AfterAgent", ("AfterTool",), ()
    shell_variable = "GEMINI_CLI"
    repeats_words, reports_plan_mode = True, False
    compaction_mark = "<state_snapshot>"

    def is_shell_of(self, key: str, environment: Mapping[str, str]) -> bool:
        """Its shell does not say which conversation it belongs to."""
        return bool(environment.get(self.shell_variable))

    def most_blocks(self, environment: Mapping[str, str], project: Path) -> int | None:
        return 99

    def _hook(self, command: str, timeout_seconds: int) -> Json:
        return {"name": "goalkit", **super()._hook(command, timeout_seconds * 1000)}

    def _prompt(self, fields: Json) -> Prompted | None:
        """The reason for a blocked stop comes back as a prompt, joined to those of any other hooks."""
        prompt = string(fields.get("prompt"))
        return super()._prompt(fields) if unmarked(prompt) == prompt else None

    def _stop(self, fields: Json) -> Stopping:
        return Stopping(string(fields.get("prompt_response")))

    def _tool_use(self, fields: Json) -> ToolUsed:
        used = super()._tool_use(fields)
        return evolve(used, result=tidied(used.result))


HOOKS = GeminiHooks()
