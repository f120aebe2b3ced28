"""What cannot be read is counted, and logged once."""

import pytest

import goalkit
from goalkit.providers import read_messages, read_observations

ITEMS = [
    {"type": "response_item", "payload": {}},
    {"type": "response_item", "payload": {}},
    {"role": "user", "content": [{"type": "hologram"}, {"type": "input_text", "text": "Look."}]},
    {"id": "msg_1"},
    {"type": "compaction", "encrypted_content": "x"},
    {"type": "function_call_output", "call_id": "c", "output": [{"type": "table", "rows": 3}]},
]
SKIPPED = {"item of type response_item": 2, "part of type hologram": 1, "item of type item_reference": 1}


def test_a_reading_counts_what_gave_no_observation_and_logs_nothing(caplog):
    reading = read_messages(ITEMS, "openai-responses")
    assert (len(reading.observations), reading.skipped, caplog.records) == (2, SKIPPED, [])


@pytest.mark.parametrize("format", ["openai-chat", "anthropic"])
@pytest.mark.parametrize("role", ["user", "assistant"])
def test_an_unknown_part_is_counted_in_every_format(format, role):
    assert read_messages([{"role": role, "content": [{"type": "x"}]}], format).skipped == {"part of type x": 1}


def test_each_unknown_type_is_logged_once_for_each_reader(store, caplog):
    context, logged = goalkit.Context(store, "chat", format="openai-responses"), set()
    for read in (context.extend, lambda items: read_observations(items, "openai-responses", logged=logged)):
        caplog.clear()
        read(ITEMS), read(ITEMS)
        assert [(record.name, record.args[0]) for record in caplog.records] == [("goalkit", name) for name in SKIPPED]


def test_the_log_is_bounded_and_holds_no_control_character(caplog):
    read_observations([{"type": f"\x1b[2J{number}" + "x" * 5000} for number in range(500)], "openai-responses")
    assert len(caplog.text) < 50_000
    assert "\\x1b[2J7x" in caplog.messages[7]
