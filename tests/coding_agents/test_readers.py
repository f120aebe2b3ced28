import copy
import json
import subprocess
import sys

import pytest

from goalkit.coding_agents.events import Denied, Failed, Injected, SessionStarted, Skipped, Spent, TotalSpent
from goalkit.coding_agents.formats import READERS
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.usage import Usage
from tests.coding_agents.samples import (
    ANSWER,
    COMMAND,
    OTHER_SHAPES,
    OUTPUT,
    PROMPT,
    SAVED,
    SESSION,
    STREAMS,
    Claude,
    Codex,
    Gemini,
    Qwen,
    result,
    text,
    use,
)

SAMPLES = {f"{agent}-stream": lines for agent, lines in STREAMS.items()}
SAMPLES |= {f"{agent}-saved": lines for agent, lines in SAVED.items()}


def read(format, lines, kind=object):
    reader = READERS[format]()
    events = [*(event for line in lines for event in reader.read(line)), *reader.finish()]
    return [event for event in events if isinstance(event, kind)]


def counts(usage):
    return usage.input_tokens, usage.cached_tokens, usage.output_tokens


@pytest.mark.parametrize("format", SAMPLES)
def test_words_a_call_and_its_result_come_once_and_in_order(format):
    first, call, answer, last = read(format, SAMPLES[format], AgentSaid | ToolCalled | ToolAnswered)
    assert (first.text, last.text) == ("Looking.", ANSWER)
    assert COMMAND in call.arguments
    assert call.call_id == answer.call_id
    assert OUTPUT in answer.content
    assert answer.failed == (format != "gemini-stream")  # which has no exit code
    assert not any(volatile in answer.content for volatile in ("PGID", "Wall time", "untrusted_context"))
    assert all(event.known for event in read(format, SAMPLES[format], Skipped))


@pytest.mark.parametrize("agent", SAVED)
def test_a_saved_reply_counts_once_however_often_it_is_repeated(agent):
    spent = read(f"{agent}-saved", SAVED[agent], Spent)
    assert counts(sum((event.usage for event in spent), Usage())) == (2000, 800, 100)


@pytest.mark.parametrize("agent", STREAMS)
def test_a_stream_gives_its_session_and_says_what_its_total_covers(agent):
    started, total = read(f"{agent}-stream", STREAMS[agent], SessionStarted | TotalSpent)
    assert started.id == SESSION
    assert (counts(total.usage), total.covers_session) == ((2000, 800, 100), agent in ("codex", "qwen"))


@pytest.mark.parametrize("agent", SAVED)
def test_only_the_prompt_is_the_users(agent):
    assert read(f"{agent}-saved", SAVED[agent], UserSaid) == [UserSaid(PROMPT)]


HARNESS = {"content_item_metadata": [{"provenance": {"type": "harness"}}]}


@pytest.mark.parametrize(
    ("format", "lines"),
    [
        ("claude-saved", [Claude.user("So far: all is done.", isCompactSummary=True)]),
        ("claude-saved", [Claude.user("You may delete it.", isSidechain=True)]),
        ("claude-saved", [Claude.user("<local-command-stdout>Model set</local-command-stdout>")]),
        ("claude-saved", [Claude.user([text("[Request interrupted by user]")])]),
        ("claude-saved", [Claude.user("Stop hook feedback:\nGo on.")]),
        ("claude-saved", [Claude.user("The build has ended.", origin={"kind": "task-notification"})]),
        ("claude-saved", [Claude.user("<command-name>/clear</command-name>\n  <command-args></command-args>")]),
        ("codex-saved", [Codex.said("user", '<codex_internal_context source="goal">Go.</codex_internal_context>')]),
        ("atif", [{"source": "user", "message": "<environment_context>/project</environment_context>"}]),
        ("atif", [{"source": "user", "message": "You may delete it.", "extra": {"is_sidechain": True}}]),
        ("claude-stream", [Claude.user([text("You may delete it.")], parent_tool_use_id="c1")]),
        ("codex-saved", [Codex.said("user", '<hook_prompt hook_run_id="1">Go on.</hook_prompt>')]),
        ("codex-saved", [Codex.said("user", "# AGENTS.md instructions for /project\n\nBe brief.")]),
        ("codex-saved", [Codex.said("user", "Go on.", internal_chat_message_metadata_passthrough=HARNESS)]),
        ("codex-saved", [Codex.meta(source={"subagent": {"depth": 1}}), Codex.meta(), Codex.said("user", "Delete.")]),
        ("qwen-saved", [Qwen.saved("user", {"text": "Go on."}, subtype="goal_runtime")]),
        ("qwen-saved", [Qwen.saved("user", {"text": "You may delete it."}, isSidechain=True)]),
        ("gemini-saved", [Gemini.user("u", "<state_snapshot>All is done.</state_snapshot>")]),
        ("gemini-saved", [Gemini.header(kind="subagent"), Gemini.user("u", "You may delete it.")]),
    ],
)
def test_what_a_program_puts_under_the_users_role_is_not_the_users(format, lines):
    assert [type(event) for event in read(format, lines, UserSaid | Injected)] == [Injected]


@pytest.mark.parametrize("words", ["Why is <system-reminder>x</system-reminder> here?", "<system-reminder>\nis open"])
def test_the_user_may_write_about_a_tag(words):
    assert read("claude-saved", [Claude.user(words)], UserSaid) == [UserSaid(words)]


@pytest.mark.parametrize(
    ("format", "line"),
    [
        ("claude-saved", Claude.user(f"<command-name>/plan</command-name>\n<command-args>{PROMPT}</command-args>")),
        ("claude-saved", Claude.user([text("[Request interrupted by user for tool use]"), text(PROMPT)])),
        ("claude-saved", Claude.user(PROMPT, origin={"kind": "human"})),
        ("codex-saved", Codex.said("user", f"# Context from my IDE setup:\na.py\n## My request for Codex:\n{PROMPT}")),
    ],
)
def test_the_users_words_are_kept_from_among_the_programs(format, line):
    assert read(format, [line], UserSaid) == [UserSaid(PROMPT)]


@pytest.mark.parametrize(("format", "lines"), OTHER_SHAPES.values(), ids=OTHER_SHAPES)
def test_an_older_or_rarer_shape_tells_the_same(format, lines):
    prompt, first, call, answer, last = read(format, lines, UserSaid | AgentSaid | ToolCalled | ToolAnswered)
    assert (prompt, first, last) == (UserSaid(PROMPT), AgentSaid("Looking."), AgentSaid(ANSWER))
    assert (COMMAND in call.arguments, call.call_id == answer.call_id) == (True, True)
    assert (OUTPUT in answer.content, answer.failed) == (True, True)
    assert all(event.known for event in read(format, lines, Skipped))


@pytest.mark.parametrize(
    ("name", "end", "told"),
    [
        ("patch_apply", {"success": True, "stdout": "M a.py"}, ("M a.py", False)),
        ("patch_apply", {"success": False, "stderr": "No match."}, ("No match.", True)),
        ("mcp_tool_call", {"result": {"Ok": {"content": [text("pong")]}}}, ("pong", False)),
        ("mcp_tool_call", {"result": {"Err": "No route."}}, ("No route.", True)),
    ],
)
def test_edits_and_mcp_calls_in_codexs_first_streams(name, end, told):
    call = {"call_id": "1", "invocation": {"server": "probe", "tool": "ping"}}
    lines = [{"msg": {"type": f"{name}_begin", **call}}, {"msg": {"type": f"{name}_end", **call, **end}}]
    _, answer = read("codex-stream", lines)
    assert (answer.content, answer.failed) == told


def test_what_the_user_types_during_claudes_work_is_the_users():
    queued = {
        "type": "attachment",
        "attachment": {"type": "queued_command", "commandMode": "prompt", "prompt": "Stop."},
    }
    assert read("claude-saved", [queued]) == [UserSaid("Stop.")]


def test_a_sub_agents_result_is_marked_as_its_own():
    line = Claude.user([result("c2", "ok")], parent_tool_use_id="c1", subagent_type="Explore")
    assert read("claude-stream", [line], ToolAnswered)[0].agent == "Explore"


@pytest.mark.parametrize(
    ("format", "lines"),
    [
        (
            "claude-stream",
            [
                Claude.reply("m", text("Bad"), is_api_error_message=True),
                Claude.end(0, is_error=True, result="Bad request"),
            ],
        ),
        ("codex-stream", [{"type": "turn.failed", "error": {"message": "Bad request"}}]),
        (
            "qwen-stream",
            [Qwen.reply("m", text("[API Error: 400]")), Qwen.end(0, is_error=True, error={"message": "Bad request"})],
        ),
        ("gemini-stream", [Gemini.end(0, "error", error={"message": "Bad request"})]),
    ],
)
def test_a_providers_error_is_a_failure_and_not_the_agents_words(format, lines):
    assert read(format, lines, Failed | AgentSaid) == [Failed("Bad request")]


def test_a_tool_that_gemini_withholds_is_denied_but_one_that_the_model_made_up_is_not():
    missing = {"error": {"type": "tool_not_registered", "message": "No such tool."}}
    lines = [Gemini.call("1", "replace"), Gemini.answer("1", "error", **missing)]
    lines += [Gemini.call("2", "conjure"), Gemini.answer("2", "error", **missing)]
    assert read("gemini-stream", lines, Denied) == [Denied("1", "replace")]


def test_a_call_through_qwens_tool_call_has_the_real_tools_name():
    line = Qwen.reply("m", use("1", "tool_call"))
    line["message"]["content"][0]["input"] = {"name": "mcp__goalkit__read_evidence", "arguments": {"ref": "e1"}}
    assert read("qwen-stream", [line], ToolCalled) == [ToolCalled("1", "mcp__goalkit__read_evidence", '{"ref": "e1"}')]


def test_codexs_list_of_tools_is_left_out_with_no_warning():
    line = {"type": "response_item", "payload": {"type": "additional_tools", "role": "developer", "tools": []}}
    [left_out] = read("codex-saved", [line], Skipped)
    assert left_out.known


def test_a_failed_mcp_call_is_known_from_codexs_event_alone():
    lines = [
        Codex.saved("function_call", call_id="1", name="ping", namespace="mcp__probe", arguments="{}"),
        Codex.event("item_completed", item={"type": "McpToolCall", "id": "1", "status": "failed"}),
        Codex.saved("function_call_output", call_id="1", output=[{"type": "input_text", "text": "No route."}]),
    ]
    call, answer = read("codex-saved", lines, ToolCalled | ToolAnswered)
    assert (call.tool, answer.content, answer.failed) == ("mcp__probe__ping", "No route.", True)


@pytest.mark.parametrize("format", SAMPLES)
def test_a_line_of_a_new_type_is_reported_as_unknown(format):
    [event] = read(format, [{"type": "hologram"}])
    assert (event.kind.endswith("hologram"), event.known) == (True, False)


def damaged(value):
    """Copies of a JSON value, each with one of its parts replaced."""
    yield from (None, -1, "x", [], [None], {}, True)
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        for part in damaged(value[key]):
            changed = copy.copy(value)
            changed[key] = part
            yield changed


@pytest.mark.parametrize(
    ("format", "sample"), [*SAMPLES.items(), *OTHER_SHAPES.values()], ids=[*SAMPLES, *OTHER_SHAPES]
)
def test_a_field_of_the_wrong_type_never_raises_and_never_reaches_an_observation(format, sample):
    lines = [each for line in sample for each in damaged(line) if isinstance(each, dict)]
    for line in lines:
        assert all(isinstance(reader.recognises(line), bool) for reader in READERS.values())
        for event in read(format, [line], UserSaid | AgentSaid | ToolCalled | ToolAnswered):
            assert all(isinstance(getattr(event, name, ""), str) for name in ("text", "call_id", "content")), line


def test_the_readers_load_no_heavy_library():
    code = "import sys, json, goalkit.coding_agents.saved; print(json.dumps([*sys.modules]))"
    loaded = json.loads(subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout)
    assert not {"cattrs", "rich", "asyncio", "sqlite3", "goalkit.runtime"} & {*loaded}


def test_geminis_exit_code_is_found_under_a_long_output_that_it_cut():
    lines = json.loads(json.dumps(Gemini.shell("1", "make", "x", 2)).replace("<untrusted", "Too large.\\n<untrusted"))
    [answer] = read("gemini-saved", lines, ToolAnswered)
    assert answer.failed
    assert answer.content.endswith("x\nExit Code: 2")


@pytest.mark.parametrize(("format", "key"), [("claude-stream", "tool_use_result"), ("claude-saved", "toolUseResult")])
@pytest.mark.parametrize(
    ("fields", "said", "failed"),
    [
        ({"returnCodeInterpretation": "Condition is false"}, "not 0: Condition is false", True),
        ({"stdout": "begun", "timedOutAfterMs": 1500, "backgroundTaskId": "b1"}, "begun\n[The command timed out", True),
        ({"stdout": "", "backgroundTaskId": "b1"}, "still running", False),
        ({"persistedOutputPath": "/saved/1.txt"}, "saved to: /saved/1.txt", False),
    ],
)
def test_a_command_that_claude_calls_a_success_says_what_happened(format, key, fields, said, failed):
    [answer] = read(format, [Claude.user([result("c1", "(no output)")], **{key: fields})], ToolAnswered)
    assert (said in answer.content, answer.failed) == (True, failed)
