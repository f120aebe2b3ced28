"""Codex's hooks."""

import json
import mmap
from contextlib import suppress

from attrs import evolve

from goalkit.coding_agents.hooks import SAVED_BYTES, HookFormat, ToolUsed
from goalkit.coding_agents.reader import Json, string, with_exit_code


class CodexHooks(HookFormat):
    name = "codex"
    settings_files = (".codex/hooks.json",)
    trust_step = (
        "Codex skips hooks in silence until you trust them. Start `codex` here, trust the folder, "
        'and at "Hooks need review" trust these. It asks again whenever they change. `codex exec` needs both too; '
        "its `--trust` trusts the folder alone."
    )
    tool_events, failure_events = ("PostToolUse",), ()
    shell_variable = "CODEX_SESSION_ID"
    context_bytes = 10_000  # 2,500 tokens, which Codex reckons at four bytes each

    def _tool_use(self, fields: Json) -> ToolUsed:
        used = super()._tool_use(fields)
        if used.call.tool != "Bash" or not used.call.call_id:
            return used
        code = _exit_code(string(fields.get("transcript_path")), used.call.call_id, fields[SAVED_BYTES])
        content, failed = with_exit_code(used.result.content, code), used.result.failed or bool(code)
        return evolve(used, result=evolve(used.result, content=content, failed=failed))


def _exit_code(transcript: str, call_id: str, saved_bytes: int | None) -> int | None:
    """No payload has a command's exit code, but Codex saves it just before it runs the hook."""
    with (
        suppress(OSError, ValueError),  # the file is not there yet, or is empty
        open(transcript, "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as saved,
    ):
        end = len(saved) if saved_bytes is None else saved_bytes  # some servers use an id again
        while (found := saved.rfind(json.dumps(call_id).encode(), 0, end)) >= 0:
            saved.seek(end := saved.rfind(b"\n", 0, found) + 1)
            with suppress(ValueError):
                match json.loads(saved.readline()):
                    case {"payload": {"item": {"id": item_id, "exit_code": int(code)}}} if item_id == call_id:
                        return code
    return None


HOOKS = CodexHooks()
