"""The messages that an agent sends during one prompt, as events."""

import re
from collections.abc import Iterator

from attrs import define, evolve, field

from goalkit.coding_agents.agent import SERVER_NAME, AcpDialect
from goalkit.coding_agents.events import Failed, Spent, StreamEvent, TotalCost, TotalSpent
from goalkit.coding_agents.reader import (
    Json,
    Reader,
    content_text,
    dollars,
    integer,
    json_text,
    object_at,
    objects_in,
    skipped,
    string,
    usage_in,
    with_exit_code,
)
from goalkit.coding_agents.table import all_prose_tools
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.core.usage import Usage
from goalkit.tools.goal_tools import GOAL_TOOLS

_GOAL_TOOLS = "|".join(tool.name for tool in GOAL_TOOLS)
_GOAL_TOOL_NAME = re.compile(rf"mcp(__?){SERVER_NAME}\1(?:{_GOAL_TOOLS})")
_GOAL_TOOL_IN_TITLE = re.compile(rf"(?:Tool: )?(?:(?:mcp\W{{0,2}}|mcp__?)?{SERVER_NAME}[\W_]{{1,2}})?({_GOAL_TOOLS})\b")
_NOISE = frozenset(
    {"user_message_chunk", "agent_thought_chunk", "plan", "plan_update", "plan_removed", "usage_update", "notice"}
    | {"available_commands_update", "current_mode_update", "config_option_update", "session_info_update"}
    | {"compaction_update", "compaction_summary_chunk", "prompt_suggestions_update", "subagent_update"}
)


@define
class AcpReader(Reader):
    """The protocol leaves much to `_meta`, where each agent has its own ways."""

    format = "acp"
    prose_tools = all_prose_tools() | {"think"}
    dialect: AcpDialect = field(factory=AcpDialect)
    _chunks: list[str] = field(factory=list)
    _calls: dict[str, Json] = field(factory=dict)  # each with all its updates applied
    _terminal_output: dict[str, list[str]] = field(factory=dict)

    @staticmethod
    def recognises(line: Json) -> bool:
        return "jsonrpc" in line

    def read(self, line: Json) -> Iterator[StreamEvent]:
        match line:
            case {"method": "session/update", "params": {"update": dict(update)}}:
                yield from self._update(update)
            case {"method": "session/request_permission", "params": {"toolCall": {"toolCallId": str()} as call}}:
                yield from self._call(call, is_starting=True)
            case {"result": {"stopReason": reason} as result}:
                if reason == "refusal" or self.dialect.has_failed(result):
                    yield Failed("".join(self._chunks) or "the model gave no answer.")
                    self._chunks.clear()
                yield from self.finish()
                yield TotalSpent(evolve(_usage(result.get("usage")), model=self.model))

    def finish(self) -> Iterator[StreamEvent]:
        text, self._chunks = "".join(self._chunks), []
        if text:
            yield AgentSaid(text)

    def kind_of(self, call_id: str) -> str:
        return string(self._calls.get(call_id, {}).get("kind")) or "other"

    def calls_goal_tool(self, call_id: str) -> bool:
        """This goes by the tool's name alone. A title may be the model's own text."""
        return bool(_GOAL_TOOL_NAME.fullmatch(self._given_name(self._calls.get(call_id, {}))))

    def _update(self, update: Json) -> Iterator[StreamEvent]:
        match update:
            case {"sessionUpdate": "agent_message_chunk"}:
                self._chunks.append(content_text(update.get("content")))
                if usage := object_at(update, "_meta", "usage"):
                    yield from self.finish()
                    yield Spent(evolve(_usage(usage), model=self.model))
            case {"sessionUpdate": "usage_update", "cost": {"currency": "USD", "amount": amount}} if dollars(amount):
                yield TotalCost(dollars(amount), covers_session=True)
            case {"sessionUpdate": "tool_call" | "tool_call_update", "toolCallId": str()}:
                yield from self._call(update, is_starting=update.get("status") == "in_progress")
            case _:
                yield skipped("update", update.get("sessionUpdate"), _NOISE)

    def _call(self, update: Json, *, is_starting: bool) -> Iterator[StreamEvent]:
        yield from self.finish()
        call_id = update["toolCallId"]
        if update.get("sessionUpdate") == "tool_call" and f"answered {call_id}" in self.reported:  # the id is reused
            del self.reported[f"answered {call_id}"], self.reported[f"called {call_id}"]
        if f"answered {call_id}" in self.reported:
            return
        call = self._calls.setdefault(call_id, {})
        meta = object_at(call, "_meta") | object_at(update, "_meta")
        call.update({key: value for key, value in update.items() if value is not None}, _meta=meta)
        output = self._terminal_output.setdefault(call_id, [])
        for key in ("terminal_output", "terminal_output_delta"):
            output.append(string(object_at(update, "_meta", key).get("data")))
        is_done = call.get("status") in ("completed", "failed")
        # A call that is merely pending may not have its arguments yet.
        if (is_starting or is_done) and self._is_new(f"called {call_id}"):
            yield ToolCalled(call_id, self._name(call), json_text(_arguments(call)))
        if is_done and self._is_new(f"answered {call_id}"):
            yield _answer(self._calls.pop(call_id), "".join(self._terminal_output.pop(call_id)))

    def _name(self, call: Json) -> str:
        if name := self._given_name(call):
            return name
        in_title = _GOAL_TOOL_IN_TITLE.match(string(call.get("title"))) if call.get("kind") != "execute" else None
        return in_title[1] if in_title else string(call.get("kind")) or "other"

    def _given_name(self, call: Json) -> str:
        meta = object_at(call, "_meta")
        name = string(call.get("name") or meta.get("toolName") or object_at(meta, "claudeCode").get("toolName"))
        return name or self.dialect.tool_name(string(call.get("toolCallId")))


def model_in(message: Json) -> str | None:
    """The model of a session, if `message` is the answer that opens it and names one."""
    result = object_at(message, "result")
    options = [option for option in objects_in(result.get("configOptions")) if option.get("category") == "model"]
    model = options[0].get("currentValue") if options else object_at(result, "models").get("currentModelId")
    return string(model) or None


def _arguments(call: Json) -> object:
    title = string(call.get("title"))
    if call.get("kind") == "execute" and not isinstance(object_at(call, "rawInput").get("command"), str):
        return {**object_at(call, "rawInput"), "command": title}
    paths = [string(location.get("path")) for location in objects_in(call.get("locations"))]
    return call.get("rawInput") or {"title": title, **({"path": ", ".join(paths)} if paths else {})}


def _answer(call: Json, terminal_output: str) -> ToolAnswered:
    meta, texts = object_at(call, "_meta"), []
    for part in objects_in(call.get("content")):
        match part:
            case {"type": "content", "content": content}:
                texts.append(content_text(content))
            case {"type": "diff", "path": path, "newText": text}:
                texts.append(f"New text in {path}:\n{text}")
    text = terminal_output or "\n".join(texts) or content_text(call.get("rawOutput"))
    code = integer(object_at(meta, "terminal_exit").get("exit_code"))
    is_subagents = meta.get("parentToolCallId") or object_at(meta, "claudeCode").get("parentToolUseId")
    content = with_exit_code(text, code)
    failed = call["status"] == "failed" or bool(code)
    return ToolAnswered(call["toolCallId"], content, failed, agent="sub-agent" if is_subagents else None)


def _usage(figures: object) -> Usage:
    """Agents differ on whether the input includes the cached tokens, which the total shows."""
    total = usage_in(figures, ["totalTokens"], "", ()).input_tokens
    inputs = ("inputTokens", "cachedReadTokens", "cachedWriteTokens")
    usage = usage_in(figures, inputs, "cachedReadTokens", ["outputTokens"])
    if usage.total_tokens > total:
        usage = usage_in(figures, inputs[:1], "cachedReadTokens", ["outputTokens"])
    return usage + Usage(output_tokens=max(0, total - usage.total_tokens))  # the rest is thoughts
