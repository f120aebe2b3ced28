"""Claude Code's hooks."""

from collections.abc import Mapping
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.claude.agent import with_whole_output
from goalkit.coding_agents.claude.readers import with_outcome
from goalkit.coding_agents.hooks import HookFormat, ToolUsed
from goalkit.coding_agents.reader import Json, content_text, object_at, objects_in, string

_CAP_VARIABLE = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP"
_SCHEDULING_TOOLS = "CronCreate", "ScheduleWakeup"


class ClaudeHooks(HookFormat):
    name = "claude"
    settings_files = ".claude/settings.local.json", ".claude/settings.json"
    trust_step = "Claude Code runs a project's hooks once you trust the folder, which it asks when it starts there."
    shell_variable = "CLAUDE_CODE_SESSION_ID"
    context_bytes = 10_000
    cap_advice = f"{_CAP_VARIABLE}=0 lifts that cap."

    def most_blocks(self, environment: Mapping[str, str], project: Path) -> int | None:
        value = environment.get(_CAP_VARIABLE, "").strip()
        return (int(value) or None) if value.isdecimal() and len(value) < 10 else 8

    def _tool_use(self, fields: Json) -> ToolUsed:
        used, response = super()._tool_use(fields), fields.get("tool_response")
        result = evolve(used.result, failed=used.result.failed or bool(object_at(response).get("interrupted")))
        scheduled = string(object_at(fields, "tool_input").get("prompt")) if used.call.tool in _SCHEDULING_TOOLS else ""
        return ToolUsed(used.call, with_whole_output(with_outcome(result, response), fields["session_id"]), scheduled)

    def _result_text(self, response: object) -> str:
        match response:
            case {"stdout": str(output), "stderr": str(errors)}:
                return "\n".join(filter(None, (output, errors)))
            case {"type": "text", "file": {"content": str(content)}}:
                return content
            case {"filePath": str(path), "structuredPatch": list(hunks)}:  # the rest holds the whole file as it was
                return "\n".join([f"Wrote {path}", *(content_text(hunk.get("lines")) for hunk in objects_in(hunks))])
        return super()._result_text(response)


HOOKS = ClaudeHooks()
