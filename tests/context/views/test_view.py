"""What each format's view shows, case by case."""

import json

import pytest

import goalkit
from goalkit.context.stored import CHANGES
from goalkit.context.views.notes import INTERRUPTED
from goalkit.core.marker import mark
from tests.context.messages import FORMATS, LONG, SUMMARY, context_of, fold, result, said, text, tool_round, use

THINKING = {"type": "thinking", "thinking": "Hm.", "signature": "s"}


def test_a_ref_ends_the_messages_of_users_and_tools():
    messages = [
        said("user", mark("Go")),
        said("assistant", [use("a")]),
        said("user", [result("a")]),
        said("user", [text("Hi")]),
    ]
    assert context_of("anthropic", *messages).view() == [
        said("user", mark("Go") + "\n<ref>m1</ref>"),
        messages[1],
        said("user", [result("a", "ok\n<ref>m3</ref>")]),
        said("user", [text("Hi"), text("<ref>m4</ref>")]),
    ]
    (item,) = context_of("openai-responses", said("user", [{"type": "input_image"}])).view()
    assert item["content"][1] == {"type": "input_text", "text": "<ref>m1</ref>"}


def test_an_unanswered_call_is_interrupted_and_a_late_result_is_kept_as_text():
    made = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "shell"}}]}
    context = context_of("openai-chat", made)
    assert context.view() == [made]
    context.extend([said("user", "Stop"), {"role": "tool", "tool_call_id": "a", "content": "done"}])
    assert context.view(tags=False)[1:] == [
        {"role": "tool", "tool_call_id": "a", "content": INTERRUPTED},
        said("user", "Stop"),
        said("user", mark("Message m3 is a late result of the tool call a:\ndone")),
    ]


def test_anthropic_results_come_first_and_in_one_message():
    made = said("assistant", [use("a"), use("b"), use("c")])
    context = context_of("anthropic", made, said("user", [result("b")]), said("user", [text("Stop"), result("a")]))
    answer = [result("b"), result("a"), result("c", INTERRUPTED, is_error=True), text("Stop")]
    assert context.view(tags=False) == [made, said("user", answer)]


def test_thinking_is_kept_before_a_fold_and_once_it_is_written_after_it():
    thought, bare = said("assistant", [THINKING, text("So.")]), said("assistant", [text("So.")])
    context = context_of("anthropic", thought, LONG, thought, said("assistant", [THINKING]), said("user", "Go"))
    assert fold(context, 2, 2)["ok"]
    context.extend([thought])
    first, _, *rest = context.view(tags=False)
    assert [first, *rest] == [thought, bare, said("user", "Go"), thought]


def test_a_tool_at_anthropic_folds_with_its_result():
    opening = said("assistant", [{**use("s"), "type": "server_tool_use"}, use("a")])
    closing = said("assistant", [{"type": "code_execution_tool_result", "tool_use_id": "s", "content": "x" * 6000}])
    messages = [opening, said("user", [result("a")]), closing]
    context = context_of("anthropic", *messages, LONG)
    assert fold(context, 3, 3)["ok"]
    assert context.originals("b1") == messages


def test_a_whole_anthropic_response_becomes_a_message():
    types = pytest.importorskip("anthropic.types")
    usage = {"input_tokens": 1, "output_tokens": 1}
    response = types.Message(id="x", type="message", model="m", role="assistant", content=[text("Hi")], usage=usage)
    assert context_of("anthropic", response).view() == [said("assistant", [text("Hi")])]


@pytest.mark.parametrize(
    "kind", ["function_call", "custom_tool_call", "local_shell_call", "apply_patch_call", "shell_call", "computer_call"]
)
def test_each_responses_call_is_interrupted_in_the_shape_that_the_sdk_declares(kind):
    pydantic, types = pytest.importorskip("pydantic"), pytest.importorskip("openai.types.responses.response_input_item")
    if kind in ("apply_patch_call", "shell_call") and not hasattr(types, "ShellCall"):
        pytest.skip("this release of the SDK is older than that kind of call")
    made = {"type": kind, "call_id": "a", "name": "f", "arguments": "{}", "input": ""}
    output = context_of("openai-responses", made, said("user", "Stop")).view()[1]
    assert pydantic.TypeAdapter(types.ResponseInputItem).validate_python(output).type == f"{kind}_output"
    assert context_of("openai-responses", made, output, said("user", "Stop")).view(tags=False)[1:-1] == [output]


def test_an_mcp_approval_folds_with_its_request_and_its_call():
    items = [
        {"type": "mcp_approval_request", "id": "r"},
        {"type": "mcp_approval_response", "approval_request_id": "r", "approve": True},
        {"type": "mcp_call", "id": "c", "approval_request_id": "r", "output": "x" * 6000},
    ]
    context = context_of("openai-responses", *items, LONG)
    assert fold(context, 3, 3)["ok"]
    assert context.originals("b1") == items


@pytest.mark.parametrize("spell", [lambda item: [item], lambda item: item, lambda item: json.dumps([item])])
def test_a_summary_is_blanked_in_its_call_once_it_is_accepted_however_it_was_spelled(spell):
    def made(summary):
        arguments = {"ranges": spell({"start": "m1", "end": "m1", "Summary": summary})}
        return said("assistant", [{**use("a"), "name": "compress", "input": arguments}])

    context = context_of("anthropic", LONG, made(SUMMARY))
    assert context.view()[1] == made(SUMMARY)
    assert context.call("compress", made(SUMMARY)["content"][0]["input"]).startswith('{"ok":true')
    assert context.view()[1] == made("")


def test_retiring_the_first_block_does_not_leave_the_model_speaking_first():
    context = context_of("anthropic", said("system", "Be brief."), said("user", mark("Go")), LONG, LONG)
    fold(context, 1, 3)
    context.call("acp_retire", {"blockId": "b1"})
    assert [message["role"] for message in context.view()] == ["system", "user", "assistant"]


def test_an_image_counts_the_same_whatever_its_base64():
    def tokens(size):
        image = {"type": "image", "source": {"type": "base64", "data": "A" * size}}
        return (
            context_of("anthropic", said("assistant", [use("a")]), said("user", [result("a", [image])]))
            .status()
            .tokens_by_kind
        )

    assert tokens(4) == tokens(400_000) == {"system": 0, "user": 0, "assistant": 3, "tool": 1002, "summary": 0}


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "search_result", "source": "s", "title": "t", "content": [text("x")]}],
        [{"type": "tool_reference", "tool_name": "shell"}],
        [text("Open tabs"), {"type": "browser_state", "tabs": []}],
    ],
)
def test_no_tag_joins_a_result_whose_parts_may_not_be_mixed_with_text(content):
    messages = tool_round("anthropic", content)
    assert context_of("anthropic", *messages).view() == messages
    (plain, special) = context_of("anthropic", *tool_round("anthropic", "ok", content)).view()[1]["content"]
    assert (plain["content"], special["content"]) == ("ok\n<ref>m2</ref>", content)


def test_a_result_that_the_models_code_will_read_is_neither_tagged_nor_cut():
    rows = json.dumps([*range(3000)])
    made = use("a", caller={"type": "code_execution_20260120", "tool_id": "s"})
    messages = [said("assistant", [made]), said("user", [result("a", rows)])]
    assert context_of("anthropic", *messages, window_tokens=1000).view() == messages
    made, output = tool_round("openai-responses", rows)
    items = [{**made, "caller": {"type": "program", "caller_id": "p"}}, output]
    assert context_of("openai-responses", *items, window_tokens=1000).view() == items
    direct = [said("assistant", [use("a", caller={"type": "direct"})]), said("user", [result("a")])]
    assert "<ref>m2</ref>" in json.dumps(context_of("anthropic", *direct).view())


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        *((format, [said("assistant", content)]) for format in FORMATS for content in ("", "\n", [], [text("")])),
        ("openai-chat", [{"role": "assistant"}]),
        ("openai-chat", [{"role": "assistant", "content": None, "tool_calls": [], "reasoning_content": "Hm."}]),
        ("openai-responses", [{"type": "reasoning", "id": "r", "summary": []}, said("assistant", [])]),
    ],
)
def test_an_empty_reply_is_left_out(format, reply):
    around = [said("user", "Go."), said("user", "Well?")]
    assert context_of(format, around[0], *reply, around[1]).view(tags=False) == around


@pytest.mark.parametrize(
    ("format", "given", "sent"),
    [
        ("openai-chat", {**said("assistant", "Hi"), "tool_calls": []}, said("assistant", "Hi")),
        ("openai-chat", {**said("assistant", None), "refusal": "No."}, {**said("assistant", "No."), "refusal": None}),
        ("anthropic", said("assistant", [text(""), use("a"), text(" ")]), said("assistant", [use("a")])),
        ("anthropic", said("user", [text(""), text("Hi")]), said("user", [text("Hi")])),
    ],
)
def test_an_empty_value_that_a_provider_refuses_is_not_sent_back(format, given, sent):
    assert context_of(format, given).view(tags=False) == [sent]


def test_an_empty_result_is_sent_in_a_form_that_the_provider_takes():
    assert context_of("openai-chat", *tool_round("openai-chat", None)).view(tags=False)[1]["content"] == ""
    answer = said("user", [result("a", [text("")]), result("b", "", is_error=True), text("")])
    _, shown = context_of("anthropic", said("assistant", [use("a"), use("b")]), answer).view(tags=False)
    assert [part["content"] for part in shown["content"]] == [[], mark("The tool failed with no output.")]


def test_thinking_that_holds_a_list_is_sent_and_counted_but_is_no_evidence(store):
    reply = said("assistant", [{"type": "thinking", "thinking": [text("x" * 399)]}, text("Done")])
    context = context_of("openai-chat", reply)
    assert (context.view(), context.status().tokens) == ([reply], 101)
    runtime = goalkit.Runtime(store, "chat", verifier=print)
    runtime.create("Work")
    assert [runtime.evidence(ref).content for ref in runtime.begin_turn().record_messages([reply])] == ["Done"]


def test_calls_that_share_an_id_are_answered_in_order():
    function, output = tool_round("openai-responses", "ok")
    custom = {"type": "custom_tool_call", "call_id": "c0", "name": "patch", "input": ""}
    for calls in ([function, custom], [custom, function]):
        answer = {**output, "type": f"{calls[0]['type']}_output"}
        view = context_of("openai-responses", *calls, answer, said("user", "Stop")).view(tags=False)
        assert view[2:4] == [answer, {"type": f"{calls[1]['type']}_output", "call_id": "c0", "output": INTERRUPTED}]
    made = said("assistant", [use("a"), use("a"), use("a")])
    view = context_of("anthropic", made, said("user", [result("a", "1"), result("a", "2")]), LONG).view(tags=False)
    assert [part["content"] for part in view[1]["content"]] == ["1", "2", INTERRUPTED]


def test_what_is_stored_for_nested_blocks_between_system_messages_grows_linearly():
    def stored_bytes(depth):
        store = goalkit.open_store(":memory:")
        context = goalkit.Context(store, "chat", limits=goalkit.ContextLimits(recent_messages=1))
        for level in range(1, depth + 1):
            context.extend([LONG, said("system", "Be brief.")])
            assert fold(context, 1, 2 * level)["ok"]
        reopened = goalkit.Context(store, "chat")
        assert (reopened.view(), reopened.originals(depth - 1)) == (context.view(), [LONG] * (depth - 1))
        return sum(len(CHANGES.encode(change)) for change in store.read("chat", CHANGES, range(1, depth + 1)))

    assert stored_bytes(100) < 11 * stored_bytes(10)
