"""Qwen Code's hooks."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.hook_settings import read_settings
from goalkit.coding_agents.hooks import HookFormat, Prompted, ToolUsed
from goalkit.coding_agents.qwen.readers import unwrapped_call, without_process_id
from goalkit.coding_agents.reader import Json, string

_CAP_VARIABLE, _CAP_SETTING = "QWEN_CODE_STOP_HOOK_BLOCK_CAP", "stopHookBlockingCap"
_USUAL_CAP, _HIGHEST_CAP = 8, 100
_SYSTEM_FOLDER = "/Library/Application Support/QwenCode" if sys.platform == "darwin" else "/etc/qwen-code"
_PASTE_PLACEHOLDER = "[Pasted Content"


class QwenHooks(HookFormat):
    name = "qwen"
    settings_files, settings_allow_comments = (".qwen/settings.json",), True
    trust_step = "If you have turned folder trust on, Qwen Code runs a project's hooks only once you trust the folder."
    shell_variable = "QWEN_CODE_SESSION_ID"
    cap_advice = f"The setting {_CAP_SETTING}, or {_CAP_VARIABLE}, raises that cap."
    tools_restart_the_count = False

    def most_blocks(self, environment: Mapping[str, str], project: Path) -> int | None:
        """Qwen Code's cap counts the stop that it lets through as well."""
        if value := environment.get(_CAP_VARIABLE, "").strip():
            cap: object = int(value) if value.isdecimal() and len(value) < 10 else None
        else:
            cap = next(self._caps_in_settings(environment, project), None)
        return (int(min(cap, _HIGHEST_CAP)) if isinstance(cap, int | float) and cap >= 1 else _USUAL_CAP) - 1

    def _caps_in_settings(self, environment: Mapping[str, str], project: Path) -> Iterator[object]:
        """The one that wins comes first."""
        system = Path(environment.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or f"{_SYSTEM_FOLDER}/settings.json")
        user = Path(environment.get("QWEN_HOME") or Path.home() / ".qwen", "settings.json")
        defaults = Path(environment.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH") or system.with_name("system-defaults.json"))
        for path in system, project / self.settings_files[0], user, defaults:
            with suppress(OSError, ValueError, KeyError):
                yield read_settings(path.read_bytes())[_CAP_SETTING]

    def _hook(self, command: str, timeout_seconds: int) -> Json:
        # It reads any timeout of 1000 or more as milliseconds.
        return {"name": "goalkit", **super()._hook(command, timeout_seconds * 1000)}

    def _prompt(self, fields: Json) -> Prompted | None:
        """The event fires for stop reasons too. Only what the user has typed afresh has a `submitted_prompt`."""
        submitted = string(fields.get("submitted_prompt"))
        is_whole = submitted and _PASTE_PLACEHOLDER not in submitted
        prompt = super()._prompt({"prompt": submitted} if is_whole else fields)
        return prompt and evolve(prompt, is_vouched_for=bool(submitted))

    def _tool_use(self, fields: Json) -> ToolUsed:
        used = super()._tool_use(fields)
        call = unwrapped_call(used.call)
        return ToolUsed(call, evolve(used.result, tool=call.tool, content=without_process_id(used.result.content)))


HOOKS = QwenHooks()
