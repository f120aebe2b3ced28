import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goalkit.cli.terminal import inert, visible


@given(st.text(st.characters(max_codepoint=0xA0) | st.sampled_from("\x1b[m\u202e")))
def test_no_control_survives_and_json_means_the_same(text):
    assert {c for c in inert(text) if unicodedata.category(c) == "Cc"} <= {"\n", "\t"}
    assert json.loads(inert(json.dumps(text, ensure_ascii=False))) == text


def test_colours_go_and_other_sequences_are_spelled_out():
    assert inert("\x1b[1;31mred\x1b[0m\r\n\x1b[2J") == "red\n\\u001b[2J"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://me:secret@db/goals", "postgresql://me:***@db/goals"),
        ("in 'postgres://me:se/c@ret@db'.", "in 'postgres://me:***@db'."),
        ("postgresql://db/goals?password=secret&user=me", "postgresql://db/goals?password=***&user=me"),
        ("other://me:secret@db", "other://me:***@db"),
        ("http://localhost:80/@scope", "http://localhost:80/@scope"),
    ],
)
def test_a_password_is_hidden(text, shown):
    assert visible(text) == shown


def test_a_usage_error_hides_a_password_too(cli):
    done = cli("status", "postgresql://me:secret@db/goals")
    assert done.code == 2
    assert "me:***@db" in done.err
