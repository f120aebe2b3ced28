"""Lines in the shapes that the four programs print and save, with text of our own.

Every reply takes 1,000 input tokens, of which 400 are cached, and 50 output tokens. `STREAMS` and `SAVED` hold the
same short conversation for each program: a prompt, some words, a command that exits 3, and an answer.
"""

import json

SESSION = "5e551041-0000-4000-8000-000000000001"
PROMPT, COMMAND, OUTPUT, ANSWER = "Fix the parser.", "make test", "2 tests failed", "I could not fix it."


def jsonl(lines):
    return "".join(json.dumps(line) + "\n" for line in lines)


def text(words):
    return {"type": "text", "text": words}


def use(call_id, name, **arguments):
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def result(call_id, content, failed=False):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": failed}


class Claude:
    @staticmethod
    def start(session=SESSION):
        return {"type": "system", "subtype": "init", "session_id": session}

    @staticmethod
    def reply(message_id, block, output=1, **fields):
        usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": output}
        message = {"id": message_id, "role": "assistant", "model": "large", "content": [block], "usage": usage}
        return {"type": "assistant", "message": message, **fields}

    @staticmethod
    def user(content, **fields):
        return {"type": "user", "message": {"role": "user", "content": content}, **fields}

    @staticmethod
    def end(replies, **fields):
        usage = {"inputTokens": 600 * replies, "cacheReadInputTokens": 400 * replies, "outputTokens": 50 * replies}
        whole_session = {"large": {"inputTokens": 999_999}}
        totals = {"model_usage_since_last_result": {"large": usage}, "modelUsage": whole_session}
        return {"type": "result", "subtype": "success", "is_error": False, "session_id": SESSION, **totals, **fields}

    @classmethod
    def shell(cls, call_id, command, output, failed=False):
        call = cls.reply(f"for-{call_id}", use(call_id, "Bash", command=command))
        return [call, cls.user([result(call_id, output, failed)])]


class Codex:
    @staticmethod
    def start(session=SESSION):
        return {"type": "thread.started", "thread_id": session}

    @staticmethod
    def item(item_id, kind, stage="completed", **fields):
        return {"type": f"item.{stage}", "item": {"id": item_id, "type": kind, **fields}}

    @staticmethod
    def usage(replies):
        return {"input_tokens": 1000 * replies, "cached_input_tokens": 400 * replies, "output_tokens": 50 * replies}

    @classmethod
    def end(cls, replies):
        return {"type": "turn.completed", "usage": cls.usage(replies)}

    @staticmethod
    def meta(session=SESSION, **fields):
        return {"type": "session_meta", "payload": {"id": session, "source": "exec", **fields}}

    @staticmethod
    def saved(kind, **fields):
        return {"type": "response_item", "payload": {"type": kind, **fields}}

    @classmethod
    def said(cls, role, words, **fields):
        return cls.saved("message", role=role, content=[{"type": "input_text", "text": words}], **fields)

    @staticmethod
    def event(kind, **fields):
        return {"type": "event_msg", "payload": {"type": kind, **fields}}

    @classmethod
    def tokens(cls, replies):
        return cls.event(
            "token_count", info={"total_token_usage": cls.usage(replies), "last_token_usage": cls.usage(1)}
        )

    @classmethod
    def shell(cls, call_id, command, output, code):
        item = {"type": "CommandExecution", "id": call_id, "status": "failed" if code else "completed"}
        header = f"Chunk ID: 0a1b\nWall time: 0.2 seconds\nProcess exited with code {code}\nOutput:\n"
        return [
            cls.saved("function_call", call_id=call_id, name="exec_command", arguments=json.dumps({"cmd": command})),
            cls.event("item_completed", item=item),
            cls.saved("function_call_output", call_id=call_id, output=header + output),
        ]


class Qwen:
    @staticmethod
    def start(session=SESSION):
        return {**Claude.start(session), "qwen_code_version": "0.24.4"}

    @staticmethod
    def usage(replies):
        return {"input_tokens": 1000 * replies, "cache_read_input_tokens": 400 * replies, "output_tokens": 50 * replies}

    @classmethod
    def reply(cls, message_id, block, replies=1):
        return {"type": "assistant", "message": {"id": message_id, "content": [block], "usage": cls.usage(replies)}}

    @classmethod
    def end(cls, replies, **fields):
        return {"type": "result", "is_error": False, "usage": cls.usage(replies), **fields}

    @staticmethod
    def saved(kind, *parts, **fields):
        usage = {"promptTokenCount": 1000, "cachedContentTokenCount": 400, "candidatesTokenCount": 50}
        fields |= {"usageMetadata": usage} if kind == "assistant" else {}
        return {"type": kind, "sessionId": SESSION, "message": {"parts": [*parts]}, **fields}


class Gemini:
    @staticmethod
    def start(session=SESSION):
        return {"type": "init", "session_id": session}

    @staticmethod
    def delta(words):
        return {"type": "message", "role": "assistant", "content": words, "delta": True}

    @staticmethod
    def call(call_id, name, **parameters):
        return {"type": "tool_use", "tool_id": call_id, "tool_name": name, "parameters": parameters}

    @staticmethod
    def answer(call_id, status="success", **fields):
        return {"type": "tool_result", "tool_id": call_id, "status": status, **fields}

    @staticmethod
    def end(replies, status="success", **fields):
        stats = {"input_tokens": 1000 * replies, "cached": 400 * replies, "output_tokens": 50 * replies}
        return {"type": "result", "status": status, "stats": {**stats, "total_tokens": 1050 * replies}, **fields}

    @staticmethod
    def header(session=SESSION, kind="main"):
        return {"sessionId": session, "projectHash": "0", "kind": kind}

    @staticmethod
    def user(message_id, *texts):
        return {"id": message_id, "type": "user", "content": [{"text": each} for each in texts]}

    @staticmethod
    def reply(message_id, words="", **fields):
        tokens = {"input": 1000, "cached": 400, "output": 30, "thoughts": 20}
        return {"id": message_id, "type": "gemini", "content": words, "tokens": tokens, **fields}

    @classmethod
    def shell(cls, call_id, command, output, code, words=""):
        call = {"id": call_id, "name": "run_shell_command", "args": {"command": command}}
        footer = (f"Exit Code: {code}\n" if code else "") + "Process Group PGID: 77"
        wrapped = f"<untrusted_context>\nOutput: {output}\n{footer}\n</untrusted_context>"
        parts = [{"functionResponse": {"id": call_id, "name": call["name"], "response": {"output": wrapped}}}]
        return [
            cls.reply(f"for-{call_id}", words),
            cls.reply(f"for-{call_id}", words, toolCalls=[{**call, "status": "scheduled"}]),
            cls.reply(f"for-{call_id}", words, toolCalls=[{**call, "status": "success", "result": parts}]),
            {"id": f"after-{call_id}", "type": "user", "content": parts},
        ]


def _claude_work(output):
    return [
        Claude.reply("m1", text("Looking."), output),
        Claude.reply("m1", use("c1", "Bash", command=COMMAND), output),
        Claude.user([result("c1", f"Exit code 3\n{OUTPUT}", failed=True)]),
        Claude.reply("m2", text(ANSWER), output),
    ]


_QWEN_OUTPUT = f"Output: {OUTPUT}\nExit Code: 3\nProcess Group PGID: 77"
_CODEX_COMMAND = {"command": f"/bin/bash -lc '{COMMAND}'"}

STREAMS = {
    "claude": [
        {"type": "system", "subtype": "hook_started", "session_id": SESSION},
        Claude.start(),
        *_claude_work(output=1),
        Claude.end(2),
    ],
    "codex": [
        Codex.start(),
        Codex.item("i0", "error", message="A setting is deprecated."),
        {"type": "turn.started"},
        Codex.item("i1", "agent_message", text="Looking."),
        Codex.item("i2", "command_execution", "started", **_CODEX_COMMAND, status="in_progress"),
        Codex.item("i2", "command_execution", **_CODEX_COMMAND, aggregated_output=OUTPUT, exit_code=3, status="failed"),
        Codex.item("i3", "agent_message", text=ANSWER),
        Codex.end(2),
    ],
    "qwen": [
        Qwen.start(),
        {"type": "stream_event", "event": {"type": "goal_state"}},
        Qwen.reply("m0", text("Looking."), replies=0),
        Qwen.reply("m1", use("c1", "run_shell_command", command=COMMAND)),
        Claude.user([result("c1", _QWEN_OUTPUT, failed=True)]),
        Qwen.reply("m2", text(ANSWER)),
        Qwen.end(2),
    ],
    "gemini": [
        Gemini.start(),
        {"type": "message", "role": "user", "content": PROMPT},
        Gemini.delta("Look"),
        Gemini.delta("ing."),
        Gemini.call("c1", "run_shell_command", command=COMMAND),
        Gemini.answer("c1", output=OUTPUT),
        {"type": "error", "severity": "warning", "message": "A hook spoke."},
        Gemini.delta(ANSWER),
        Gemini.end(2),
    ],
}
SAVED = {
    "claude": [
        {"type": "queue-operation", "content": PROMPT},
        Claude.user(PROMPT, sessionId=SESSION),
        {"type": "api-request-blob", "message": {"role": "user", "content": PROMPT}},
        *_claude_work(output=50),
        Claude.user("Stop hook feedback:\nGo on.", isMeta=True),
    ],
    "codex": [
        Codex.meta(),
        Codex.said("developer", "Be careful."),
        Codex.said("user", "<environment_context>\n<cwd>/project</cwd>\n</environment_context>"),
        Codex.said("user", PROMPT),
        Codex.event("item_completed", item={"type": "UserMessage", "id": "u1"}),
        Codex.said("assistant", "Looking."),
        *Codex.shell("c1", COMMAND, OUTPUT, 3),
        Codex.tokens(1),
        Codex.tokens(1),
        Codex.said("assistant", ANSWER),
        Codex.event("agent_message", message=ANSWER),
        Codex.tokens(2),
    ],
    "qwen": [
        Qwen.saved("user", {"text": f"{PROMPT}\n\n"}, {"text": "<qwen:hook-context>\nHi\n</qwen:hook-context>"}),
        {"type": "system", "subtype": "ui_telemetry"},
        Qwen.saved(
            "assistant",
            {"text": "Hmm.", "thought": True},
            {"text": "Looking."},
            {"functionCall": {"id": "c1", "name": "run_shell_command", "args": {"command": COMMAND}}},
        ),
        Qwen.saved("tool_result", {"functionResponse": {"id": "c1", "response": {"error": _QWEN_OUTPUT}}}),
        Qwen.saved("assistant", {"text": ANSWER}),
    ],
    "gemini": [
        Gemini.header(),
        Gemini.user("u0", "<session_context>\nIt is Monday.\n</session_context>"),
        Gemini.user("u1", f"<hook_context>Hi</hook_context>\n\n{PROMPT}"),
        {"$set": {"lastUpdated": "now"}},
        *Gemini.shell("c1", COMMAND, OUTPUT, 3, "Looking."),
        Gemini.reply("m2", ANSWER),
        {"$patch": {"updates": [{"id": "m2", "content": [{"text": ANSWER}]}]}},
    ],
}
_EARLY_COMMAND = {"call_id": "c1", "command": ["bash", "-lc", COMMAND]}
_EARLY_OUTPUT = json.dumps({"output": OUTPUT, "metadata": {"exit_code": 3, "duration_seconds": 0.1}})
_SHELL_CALL = {"name": "run_shell_command", "args": {"command": COMMAND}}
_SHELL_OUTPUT = f"Stdout: {OUTPUT}\nExit Code: 3\nSignal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 77"
# The same conversation in older or rarer shapes, each with its format.
OTHER_SHAPES = {
    "codex's bare items": (
        "codex-saved",
        [
            {"id": SESSION, "timestamp": "2025-06-01T00:00:00Z", "instructions": None},
            {"record_type": "state"},
            *(line["payload"] for line in SAVED["codex"][2:6] if line["type"] == "response_item"),
            {"type": "function_call", "call_id": "c1", "name": "shell", "arguments": json.dumps(_EARLY_COMMAND)},
            {"type": "function_call_output", "call_id": "c1", "output": _EARLY_OUTPUT},
            Codex.said("assistant", ANSWER)["payload"],
        ],
    ),
    "codex's events": (
        "codex-stream",
        [
            {"workdir": "/project", "sandbox": "read-only"},
            {"prompt": PROMPT},
            {"id": "0", "msg": {"type": "task_started"}},
            {"id": "0", "msg": {"type": "agent_message", "message": "Looking."}},
            {"id": "0", "msg": {"type": "exec_command_begin", **_EARLY_COMMAND}},
            {"id": "0", "msg": {"type": "exec_command_output_delta", "call_id": "c1", "chunk": "Mg=="}},
            {"id": "0", "msg": {"type": "exec_command_end", "call_id": "c1", "stdout": OUTPUT, "exit_code": 3}},
            {"id": "0", "msg": {"type": "agent_message", "message": ANSWER}},
        ],
    ),
    "codex's first items": (
        "codex-stream",
        json.loads(
            json.dumps([{"type": "session.created", "session_id": SESSION}, {"prompt": PROMPT}, *STREAMS["codex"][2:]])
            .replace('"type": "agent_message"', '"item_type": "assistant_message"')
            .replace('"type": "command_execution"', '"item_type": "command_execution"')
        ),
    ),
    "gemini's /chat save": (
        "gemini-saved",
        [
            {"role": "user", "parts": [{"text": "This is the Gemini CLI. We are setting up the context. It is May."}]},
            {"role": "model", "parts": [{"text": "Got it. Thanks for the context!"}]},
            {"role": "user", "parts": [{"text": PROMPT}]},
            {"role": "model", "parts": [{"text": "Looking."}, {"functionCall": _SHELL_CALL}]},
            {"role": "user", "parts": [{"functionResponse": {**_SHELL_CALL, "response": {"output": _SHELL_OUTPUT}}}]},
            {"role": "model", "parts": [{"text": ANSWER}]},
        ],
    ),
    "claude's, with both ids": (
        "claude-saved",
        [{**line, "session_id": "s", "sessionId": "s"} for line in SAVED["claude"]],
    ),
}
# Where each program saves SESSION, below the home folder.
PATHS = {
    "claude": f".claude/projects/project/{SESSION}.jsonl",
    "codex": f".codex/sessions/2026/01/02/rollout-2026-01-02T03-04-05-{SESSION}.jsonl",
    "qwen": f".qwen/projects/project/chats/{SESSION}.jsonl",
    "gemini": f".gemini/tmp/project/chats/session-2026-01-02T03-04-{SESSION[:8]}.jsonl",
}
