"""`fit`, as a host uses it."""

import asyncio
import json

import pytest

import goalkit
from goalkit.errors import InputError
from tests.context.messages import FORMATS, SUMMARY, call, context_of, fold, said, tool_round

SMALL = goalkit.ContextLimits(window_tokens=2000)


def work(count):
    return [said("assistant", f"Step {number}: ".ljust(1000, ".")) for number in range(count)]


@pytest.fixture
def context(store):
    context = goalkit.Context(store, "chat", limits=SMALL)
    context.extend([said("user", "Find the leak."), *work(12)])
    return context


def test_a_view_that_fits_is_left_alone(context):
    assert context.fit(pytest.fail, tokens=context.status().tokens).blocks == ()


def test_the_summariser_gets_the_oldest_messages_and_its_text_takes_their_place(context):
    given = []
    status = context.fit(lambda messages: given.append(messages) or SUMMARY)
    assert given == [context.originals("b1")] == [work(7)]
    assert status == context.status()
    assert status.tokens <= 2000
    assert SUMMARY in context.view()[1]["content"]


@pytest.mark.parametrize("summarise", [None, lambda messages: "A long summary. " * 60], ids=["extractive", "long"])
def test_it_keeps_fitting_for_a_thousand_turns_because_summaries_fold_too(store, summarise):
    context = goalkit.Context(store, "chat", limits=SMALL)
    context.extend([said("user", "Find the leak.")])
    for number in range(1000):
        context.extend(tool_round("openai-chat", f"Dump {number}: ".ljust(400, ".")))
        assert context.fit(summarise).tokens <= 2000
    assert len(context.status().blocks) < 350
    assert context.view(tags=False)[0] == said("user", "Find the leak.")
    assert goalkit.Context(store, "chat", limits=SMALL).view() == context.view()
    (hit,) = call(context, "search_context", query="Dump 3: " + "." * 390)["hits"]
    assert hit["ref"] == "m9"


@pytest.mark.parametrize("format", FORMATS)
def test_a_long_history_is_summarised_in_pieces_that_fit_the_window(format):
    def summarise(messages):
        sizes.append(context_of(format, *messages).status().tokens)
        return SUMMARY

    sizes, rounds = [], [message for _ in range(200) for message in tool_round(format, "x" * 800)]
    context = context_of(format, *rounds, window_tokens=2000)
    assert context.fit(summarise).tokens <= 2000
    assert max(sizes) <= 2000
    assert len(sizes) < 30


@pytest.mark.parametrize(
    ("summary", "code"), [(" ", "summary_blank"), ("Short.", "summary_too_short"), ("x" * 9000, "no_net_shrink")]
)
def test_a_refused_summary_folds_nothing_and_is_logged_and_the_default_can_take_over(context, caplog, summary, code):
    before = context.status()
    assert context.fit(lambda messages: summary) == before
    assert code in caplog.text
    assert context.fit().tokens <= 2000


def test_it_stops_when_only_what_never_folds_is_left(context):
    status = context.fit(tokens=100)
    assert status.tokens > 100
    assert context.view(tags=False)[-5:] == work(12)[-5:]
    assert context.fit(pytest.fail, tokens=100) == status


def test_a_hosts_mistakes_raise_and_fold_nothing(context):
    with pytest.raises(ZeroDivisionError):
        context.fit(lambda messages: 1 / 0)
    for arguments in ({"summarise": "short"}, {"summarise": len}, {"summarise": asyncio.sleep}, {"tokens": 0}):
        with pytest.raises(InputError):
            context.fit(**arguments)
    assert context.status().blocks == ()


def test_a_summary_is_not_stored_over_a_range_that_changed_while_it_was_written(store, context):
    def summarise(messages):
        if not fold(goalkit.Context(store, "chat"), 2, 8)["ok"]:
            pytest.fail("It was asked again.")
        return "A summary of messages that someone else has folded in the meantime."

    assert [block.summary for block in context.fit(summarise).blocks] == [SUMMARY]


def test_a_message_that_arrives_meanwhile_costs_no_second_summary(store, context):
    def summarise(messages):
        assert goalkit.Context(store, "chat").extend([said("assistant", "Hi")]) == ["m14"]
        messages.clear()
        return SUMMARY

    assert len(context.fit(summarise).blocks) == 1


@pytest.mark.parametrize("is_async", [True, False])
def test_an_async_context_takes_either_kind_of_summariser(store, context, is_async):
    async def summarise(messages):
        return SUMMARY

    twin = goalkit.AsyncContext(store, "chat", limits=SMALL)
    assert asyncio.run(twin.fit(summarise if is_async else lambda messages: SUMMARY)) == context.status()
    assert SUMMARY in json.dumps(context.view(), ensure_ascii=False)
