"""A tool's call and its result, from a hook's payload. Each agent tells of a failure in its own way."""

from pathlib import Path

from attrs import evolve

from goalkit.coding_agents import claude, codex, gemini, qwen
from goalkit.coding_agents.reader import Json, content_text, json_text, object_at, objects_in, string
from goalkit.coding_agents.shell_route import READ_BACK_TOOL, without_read_back
from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.supervise.hooks.agents import CLAUDE, CODEX, GEMINI, Agent
from goalkit.supervise.hooks.transcripts import codex_exit_code

_PROSE_TOOLS = {
    "claude": claude.PROSE_TOOLS,
    "codex": codex.PROSE_TOOLS,
    "qwen": qwen.PROSE_TOOLS,
    "gemini": gemini.PROSE_TOOLS,
}


def prose_tools(agent: Agent) -> frozenset[str]:
    return _PROSE_TOOLS[agent.name] | {READ_BACK_TOOL}


def read_tool_use(agent: Agent, fields: Json, transcript: Path | None) -> tuple[ToolCalled, ToolAnswered]:
    call_id, tool = string(fields.get("tool_use_id")), string(fields.get("tool_name")) or "unknown"
    call = qwen.unwrapped_call(ToolCalled(call_id, tool, json_text(fields.get("tool_input", {}))))
    subagent = (string(fields.get("agent_type")) or "sub-agent") if fields.get("agent_id") else None

    response = fields.get("tool_response")
    if fields["hook_event_name"] == "PostToolUseFailure":
        text, failed = content_text(fields.get("error")), True
    else:
        text = _text(response)
        failed = any(map(object_at(response).get, ("error", "isError", "interrupted")))
    answer = ToolAnswered(call_id, text, failed, call.tool, subagent)
    return without_read_back(call), _tidied(agent, answer, transcript)


def _text(response: object) -> str:
    match response:
        case {"llmContent": content} | {"content": list(content)}:
            return content_text(content)
        case {"stdout": str(output), "stderr": str(errors)}:
            return "\n".join(filter(None, (output, errors)))
        case {"type": "text", "file": {"content": str(content)}}:
            return content
        case {"filePath": str(path), "structuredPatch": list(hunks)}:  # the rest holds the whole file as it was
            lines = [content_text(hunk.get("lines")) for hunk in objects_in(hunks)]
            return "\n".join([f"Wrote {path}", *lines])
    return content_text(response)


def _tidied(agent: Agent, answer: ToolAnswered, transcript: Path | None) -> ToolAnswered:
    if agent is CLAUDE:
        return answer
    if agent is CODEX:
        code = codex_exit_code(transcript, answer.call_id) if transcript and answer.tool == "Bash" else None
        return evolve(answer, content=codex.with_exit_code(answer.content, code), failed=answer.failed or bool(code))
    return gemini.tidied(answer) if agent is GEMINI else evolve(answer, content=qwen.without_process_id(answer.content))
