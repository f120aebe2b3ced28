import json

import pytest

from goalkit.core.marker import mark
from goalkit.errors import InputError
from goalkit.providers import read_observations
from goalkit.sizing.transcripts import read_transcripts
from tests.coding_agents.samples import OTHER_SHAPES, SAVED, STREAMS, Gemini

USER = {"role": "user", "content": "Vérifiez 版本\u2028please"}
REPLY = {"role": "assistant", "content": "Done."}
SYSTEM = {"role": "system", "content": "Be brief."}
CALLS = {
    "openai-chat": [
        {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "sh", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
    ],
    "anthropic": [
        {"role": "assistant", "content": [{"type": "tool_use", "id": "1", "name": "sh", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
    ],
    "openai-responses": [
        {"type": "function_call", "call_id": "1", "name": "sh", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "ok"},
    ],
}
CALL, RESULT = CALLS["openai-chat"]
CHAT = [USER, CALL, RESULT, REPLY]
OBSERVED = read_observations(CHAT, "openai-chat")


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def read(text, format=None, key=None):
    return [*read_transcripts(text.encode() if isinstance(text, str) else text, format, key)]


def observations(transcript):
    return [each for turn in transcript.turns for message in turn for each in message.observations]


def turn_lengths(*messages):
    (transcript,) = read(lines(messages))
    return [len(turn) for turn in transcript.turns]


@pytest.mark.parametrize(
    "saved",
    [
        lines(CHAT),
        lines({"model": "m", "messages": CHAT}),
        lines(*CHAT),
        json.dumps(CHAT, indent=2),
        json.dumps({"messages": CHAT}, indent="\t").replace("\n", "\r\n"),
        lines(*CHAT).replace("\n", "\r\n \r\n"),
        lines(*CHAT).encode("utf-8-sig"),
        lines(*CHAT).encode("utf-16"),
        b"".join(lines(message).encode("utf-8-sig") for message in CHAT),
    ],
)
def test_every_way_to_save_a_conversation_reads_the_same(saved):
    (transcript,) = read(saved)
    assert (transcript.line, transcript.format, observations(transcript)) == (1, "openai-chat", OBSERVED)


def test_each_list_is_a_conversation_and_a_run_of_single_messages_is_one():
    found = read(lines(CHAT, {"messages": CHAT}) + "\n" + lines(USER, REPLY, CHAT, []))
    assert [(each.line, sum(map(len, each.turns))) for each in found] == [(1, 4), (2, 4), (4, 2), (6, 4), (7, 0)]


def test_an_array_of_conversations_is_read_item_by_item():
    found = read(f"[\n{json.dumps({'messages': CHAT})},\n{json.dumps(CHAT)}\n]")
    assert [(each.line, observations(each)) for each in found] == [(2, OBSERVED), (3, OBSERVED)]


def test_a_responses_request_is_a_conversation():
    found = read(lines({"input": [USER, REPLY]}, {"model": "m", "input": "Hello"}))
    assert [(each.format, len(each.turns[0])) for each in found] == [("openai-responses", 2), ("openai-responses", 1)]


def test_each_conversation_has_its_format_detected():
    assert [each.format for each in read(lines(*([USER, *calls] for calls in CALLS.values())))] == [*CALLS]


def test_a_given_format_overrides_detection():
    assert read(lines([USER, REPLY]), "anthropic")[0].format == "anthropic"
    with pytest.raises(InputError, match=r"\[1\].content: a required field is missing \(read as anthropic\)"):
        read(lines(CHAT), "anthropic")


@pytest.mark.parametrize("calls", CALLS.values(), ids=CALLS)
def test_a_turn_begins_where_the_user_takes_over_from_the_agent(calls):
    assert turn_lengths(SYSTEM, USER, USER, *calls, *calls, REPLY, USER, USER, *calls, USER) == [8, 4, 1]


@pytest.mark.parametrize("calls", CALLS.values(), ids=CALLS)
def test_no_turn_begins_between_a_call_and_its_result(calls):
    assert turn_lengths(USER, calls[0], USER, calls[1], REPLY, USER, REPLY) == [5, 2]


def test_a_call_left_unanswered_does_not_hold_its_turn_open():
    assert turn_lengths(USER, CALL, USER, REPLY) == [2, 2]


def test_goalkits_own_prompt_begins_a_turn():
    prompt = {"role": "user", "content": mark("Carry on.")}
    assert turn_lengths(prompt, REPLY, prompt, REPLY) == [2, 2]


@pytest.mark.parametrize("agent", STREAMS)
@pytest.mark.parametrize("kind", ["stream", "saved"])
def test_an_agents_format_is_detected_in_lines_and_in_an_array(agent, kind):
    sample = {"stream": STREAMS, "saved": SAVED}[kind][agent]
    (in_lines,), (in_array,) = read(lines(*sample)), read(json.dumps(sample, indent=1))
    assert in_lines.format == f"{agent}-{kind}"
    assert in_lines == in_array
    assert all(each.known for each in in_lines.left_out)


@pytest.mark.parametrize("agent", STREAMS)
def test_each_run_in_a_stream_is_a_turn(agent):
    (transcript,) = read(lines(*STREAMS[agent] * 3))
    assert len(transcript.turns) == 3
    assert len({len(turn) for turn in transcript.turns}) == 1


@pytest.mark.parametrize(("format", "sample"), OTHER_SHAPES.values(), ids=OTHER_SHAPES)
def test_an_older_or_rarer_shape_is_detected(format, sample):
    assert [each.format for each in read(lines(*sample) if format != "gemini-saved" else lines(sample))] == [format]


def test_what_gemini_saves_on_request_may_be_under_history():
    _, sample = OTHER_SHAPES["gemini's /chat save"]
    assert read(lines({"history": sample, "authType": "key"})) == read(lines(sample))


@pytest.mark.parametrize("agent", STREAMS)
def test_warnings_among_an_agents_lines_and_a_line_that_was_cut_off_are_counted_as_unread(agent):
    (whole,) = read(lines(*STREAMS[agent]))
    (damaged,) = read("Starting...\r\n" + lines(*STREAMS[agent]) + '\n{"type": "assis')
    assert damaged.turns == whole.turns
    assert [count for each, count in damaged.left_out.items() if not each.known] == [2]


def test_an_older_gemini_file_is_one_document():
    (transcript,) = read(json.dumps({**Gemini.header(), "messages": SAVED["gemini"][1:]}, indent=2))
    assert transcript.turns == read(lines(*SAVED["gemini"]))[0].turns


def test_an_atif_trajectory_is_read_step_by_step():
    call = {"tool_call_id": "1", "function_name": "sh", "arguments": {}}
    results = [{"source_call_id": "1", "content": "ok"}, {"subagent_trajectory_ref": [{"session_id": "s"}]}]
    steps = [
        {"source": "system", "message": "Be brief."},
        {"source": "user", "message": "Earlier.", "is_copied_context": True},
        {"source": "user", "message": [{"type": "text", "text": USER["content"]}]},
        {"source": "agent", "message": "", "tool_calls": [call], "observation": {"results": results}},
        {"source": "agent", "message": "Done."},
    ]
    (transcript,) = read(lines({"schema_version": "ATIF-v1.7", "steps": steps, "subagent_trajectories": [{}]}))
    assert [type(each) for each in observations(transcript)] == [type(each) for each in OBSERVED]
    assert [each.known for each in transcript.left_out] == [False, True, True, True]


@pytest.mark.parametrize(
    ("saved", "key"),
    [
        (lines({"traj": CHAT}, {"traj": CHAT, "messages": []}), "traj"),
        (json.dumps([{"id": 1, "traj": CHAT}] * 2), "traj"),
        (lines(*[{"run": {"history": CHAT}}] * 2), "run.history"),
        (lines(*[{"run.history": CHAT}] * 2), "run.history"),
    ],
)
def test_a_key_names_the_list_of_messages(saved, key):
    assert [observations(each) for each in read(saved, key=key)] == [OBSERVED] * 2


def test_an_object_without_the_key_is_refused_with_the_key_that_would_work():
    with pytest.raises(InputError, match=r"line 2: .*`traj`, but found .*`id`, `history`; try --messages history"):
        read(lines({"traj": CHAT}, {"id": 2, "history": CHAT}), key="traj")


BAD = {"role": "tool", "content": "ok"}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lines(CHAT, {"messages": [USER, BAD]}), "line 2: messages[1].tool_call_id: a required field is missing"),
        (lines(USER) + "\r\n" + lines(BAD), "line 3: tool_call_id: a required field is missing"),
        (json.dumps([USER, BAD], indent=1), "line 6: [1].tool_call_id"),
        (json.dumps({"a": {"messages": []}, "messages": [USER, 5]}, indent=1), "line 10: messages[1]: expected an obj"),
        (lines([{"role": "user", "content": [{"type": "text", "text": 5}]}]), "line 1: [0].content[0].text: expected"),
        ('{\n"messages": "hi"}', "line 2: messages: expected a list of messages"),
        (lines(CHAT, {"type": "user", "message": USER}), "line 2: expected a message with a `role`"),
        (
            json.dumps([{"id": 1, "traj": CHAT}]),
            "Found an object with `id`, `traj`; try --messages traj. goalkit reads",
        ),
        (lines({"from": "human", "value": "Hi"}), "but found an object with `from`, `value`. goalkit reads OpenAI"),
        (lines({"role": "user", "text": "Hi"}), "Found an object with `role`, `text`. goalkit reads OpenAI"),
        ("# A chat\n", "not JSON: Expecting value at '# A chat\\n'. goalkit reads OpenAI"),
        (json.dumps(SAVED["claude"], indent=1)[:-2], "the file ends too soon"),
        (lines(CHAT, "text"), "line 2: expected a message with a `role`"),
        (lines(CHAT) + "[oops]", "line 2, column 2: not JSON: Expecting value at 'oops]'"),
        ('[]\n[{"role": "us\n[]', "line 2, column 14: not JSON: the line ends inside a string"),
        ('[]\r\n[{"role": "us\r\n[]', "line 2, column 14: not JSON: the line ends inside a string"),
        (lines({"input": "2 + 2", "output": "4"}), "line 1: expected a message with a `role`"),
        ('{"messages": [\n' + lines(CHAT), "the file ends too soon, in the value that starts on line 1"),
        (b'[]\n["caf\xe9"]', "line 2: not UTF-8 text"),
        ("[]\n" + "[" * 100_000, "line 2: the JSON is nested too deeply"),
        ("[]\n" + "9" * 5_000, "line 2: a number has too many digits"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_fault_is_named_by_line_and_field(saved, message):
    with pytest.raises(InputError) as raised:
        read(saved)
    assert message in str(raised.value)
