"""Messages that meet only because others were left out."""

from itertools import combinations_with_replacement, pairwise

import pytest

import goalkit
from goalkit.core.marker import mark
from tests.context.messages import LONG, call, context_of, fold, said, tool_round

SYSTEM, PROMPT = said("system", "Be brief."), said("user", mark("Go on. " * 900))
HISTORY = [
    *(said("user", "Work."), SYSTEM, LONG),
    *(PROMPT, SYSTEM, *tool_round("anthropic", "y" * 6000), SYSTEM, LONG),
    *(PROMPT, LONG, said("user", "Done?")),
]


def roles(context):
    return [message["role"] for message in context.view()]


def assert_system_messages_are_placed_as_anthropic_needs(context):
    for before, after in pairwise(roles(context)):
        assert after != "system" or before == "user"
        assert before != "system" or after == "assistant"


@pytest.mark.parametrize(("first", "last"), [*combinations_with_replacement((3, 4, 6, 9, 10, 11), 2)])
def test_a_system_message_keeps_a_valid_place_beside_any_fold(first, last):
    context = context_of("anthropic", *HISTORY)
    assert fold(context, first, last)["ok"]
    assert_system_messages_are_placed_as_anthropic_needs(context)
    assert call(context, "acp_retire", blockId=1)["ok"]
    assert_system_messages_are_placed_as_anthropic_needs(context)
    assert roles(context).count("system") == 3


def test_a_system_message_keeps_a_valid_place_before_an_empty_reply():
    context = context_of("anthropic", said("user", "Work."), SYSTEM, said("assistant", []), said("user", "Well?"))
    assert roles(context) == ["user", "system", "assistant", "user"]


def test_the_hosts_own_order_and_other_formats_are_left_alone():
    messages = [SYSTEM, said("user", "Work."), SYSTEM, said("user", "Now.")]
    assert context_of("anthropic", *messages).view(tags=False) == messages
    context = context_of("openai-chat", said("user", "Work."), SYSTEM, LONG, LONG)
    fold(context, 3, 3)
    assert roles(context) == ["user", "system", "user", "assistant"]


def test_a_view_speaks_of_retired_messages_only_if_there_are_some(store):
    context = goalkit.Context(store, "chat")
    context.extend([{"role": "assistant", "content": ""}, {"role": "assistant", "content": "Hello."}])
    opening, _ = context.view()
    assert (opening["role"], "retired" in opening["content"]) == ("user", False)
