"""Well-formed inputs for each target, from which the fuzzer starts."""

import io
import json
from pathlib import Path

import goalkit
from goalkit.testing import ScriptedVerifier
from tests.coding_agents.samples import SAVED, STREAMS
from tests.context.messages import FORMATS, SUMMARY, result, said, text, tool_round, use

RANGES = [{"start": "m2", "end": "m3", "summary": SUMMARY, "topic": "Work"}]
IMAGE = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}


def tool_arguments():
    yield {"status": "blocked", "reason": "No.", "evidenceRefs": ["e1"], "blockerKind": "external", "seconds": 5}
    yield {"query": "pass", "limit": "3", "ref": "e1", "offset": 0, "view": "full", "blockId": "b1"}
    yield {
        "ranges": RANGES,
        "ids": [1],
        "items": [{"blockId": 1, "summary": SUMMARY}, {"blockId": 1, "rollback": True}],
    }
    yield {"ranges": json.dumps(RANGES), "evidence_refs": '["e1"]', "status": "complete", "reason": "Done."}


def messages():
    for format in FORMATS:
        work = [
            *tool_round(format, "ok " * 700, "é"),
            *tool_round(format, "ok", tool="compress", arguments={"ranges": RANGES}),
        ]
        yield [said("system", "Be brief."), said("user", [text("Go."), IMAGE]), *work, said("assistant", "Done.")]
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    yield [
        said("assistant", [thinking, use("s", type="server_tool_use"), use("a", caller={"type": "code_execution"})]),
        said(
            "user", [result("a", [text(""), IMAGE], is_error=True), result("late"), text("<goalkit>\nGo\n</goalkit>")]
        ),
        said("assistant", [{"type": "web_search_tool_result", "tool_use_id": "s", "content": {"error_code": "x"}}]),
    ]
    yield [
        {
            "role": "assistant",
            "refusal": "No.",
            "audio": {"id": "a"},
            "function_call": {"name": "f", "arguments": "{}"},
        },
        {"role": "function", "name": "f", "content": None},
        {"role": "assistant", "tool_calls": [{"id": "a", "type": "custom", "custom": {"name": "f", "input": "x"}}]},
    ]
    yield [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": "Hm."}]},
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}},
        {"type": "computer_call", "call_id": "b"},
        {"type": "shell_call_output", "call_id": "a", "output": [{"stdout": "x", "outcome": {"type": "timeout"}}]},
        {"type": "mcp_approval_request", "id": "q"},
        {"type": "mcp_approval_response", "approval_request_id": "q", "approve": True},
        {"type": "mcp_call", "id": "c", "approval_request_id": "q", "output": "x", "status": "completed"},
        {"id": "stored"},
    ]


def transcripts():
    yield from ({"messages": each} for each in messages())
    yield from ("".join(f"{json.dumps(line)}\n" for line in lines) for lines in (*STREAMS.values(), *SAVED.values()))
    step = {"step_id": 2, "source": "agent", "message": "Looking.", "metrics": {"prompt_tokens": 5}}
    step["tool_calls"] = [{"tool_call_id": "a", "function_name": "shell", "arguments": {}}]
    step["observation"] = {"results": [{"source_call_id": "a", "content": "ok"}]}
    yield {"schema_version": "ATIF-v1.4", "steps": [{"step_id": 1, "source": "user", "message": "Go."}, step]}


def exports():
    yield (Path(__file__).parents[1] / "stores/formats/v1/story.jsonl").read_text(encoding="utf-8")
    with goalkit.open_store(":memory:") as store:
        runtime = goalkit.Runtime(store, "goal", verifier=ScriptedVerifier(False))
        runtime.create("Work", criteria={"tests": "They pass."})
        turn = runtime.begin_turn()
        turn.record_messages(tool_round("openai-chat", "3 failed", "ok")[:2])
        turn.call("update_goal", {"status": "complete", "reason": "Done."})
        turn.finish()
        context = goalkit.Context(
            store, "context", limits=goalkit.ContextLimits(block_ops=True, recent_messages=1, min_range_chars=0)
        )
        context.extend([*tool_round("openai-chat", "ok " * 100), *[said("assistant", "work " * 60)] * 3])
        context.call("compress", {"ranges": [{**RANGES[0], "end": end} for end in (2, 4)]})
        context.call(
            "acp_rewrite", {"items": [{"blockId": 2, "summary": SUMMARY[1:]}, {"blockId": 2, "rollback": True}]}
        )
        for key in ("goal", "context"):
            goalkit.export_conversation(store, key, file := io.BytesIO())
            yield file.getvalue().decode()


def judge_replies():
    findings = [{"name": name, "reason": "e1 shows it.", "met": True} for name in ("tests", "docs")]
    verdict = json.dumps({"reason": "e1 shows it.", "accepted": True})
    yield from (verdict, f"<think>Hm.</think>\n```json\n{verdict}\n```")
    yield {"findings": findings, "reason": "All met.", "accepted": True}
    yield {"claims": [{"proofKind": "external_fact", "sourceRefs": ["e1"], "text": "They pass."}]}
    usage = {"prompt_tokens": 9, "completion_tokens": 1, "prompt_tokens_details": {"cached_tokens": 2}}
    yield {
        "choices": [{"message": {"content": [text(verdict)]}, "finish_reason": "stop"}],
        "usage": usage,
        "model": "m",
    }
    yield {"content": [text(verdict)], "stop_reason": "end_turn", "usage": {"input_tokens": 9, "output_tokens": 1}}


def seeds_for(target):
    return [(each if isinstance(each, str) else json.dumps(each)).encode() for each in globals()[target]()]
