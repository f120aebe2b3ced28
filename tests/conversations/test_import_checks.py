import pytest

from goalkit.context.rules.blocks import BlockChange, Folded, Retired, Rewritten, RolledBack
from goalkit.context.rules.spans import Span
from goalkit.conversations.import_checks import ChangeChecker, message_problem


def folded(*spans, children=()):
    return Folded(tuple(Span(*span) for span in spans), children, "", "first", 100)


def problems(*edits):
    checker = ChangeChecker(message_count=10)
    return [checker.problem_with(BlockChange(block, edit, Span(1, 10))) for block, edit in edits]


HISTORY = [
    (1, folded((1, 1), (3, 4))),
    (2, folded((6, 9))),
    (1, Rewritten("second")),
    (1, RolledBack()),
    (2, Retired()),
    (3, folded(children=(1, 2))),
]


def test_a_real_history_passes():
    assert not any(problems(*HISTORY))


@pytest.mark.parametrize(
    ("block", "edit", "words"),
    [
        (1, Retired(), "inside another"),
        (4, Retired(), "does not exist"),
        (3, RolledBack(), "only one summary"),
        (3, folded((5, 5)), "out of turn"),
        (5, folded((5, 5)), "out of turn"),
        (4, folded(children=(2,)), "inside another"),
        (4, folded(children=(3, 3)), "inside another"),
        (4, folded(), "folds nothing"),
        (4, folded((5, 5), (2, 2)), "out of order"),
        *((4, folded(span), "cannot be folded") for span in [(0, 2), (5, 4), (5, 10)]),
    ],
)
def test_a_change_that_no_context_could_have_made_is_named(block, edit, words):
    assert words in problems(*HISTORY, (block, edit))[-1]


@pytest.mark.parametrize(
    ("stored", "format", "words"),
    [
        ('{"rolu": "user", "content": "Hi"}', "openai-chat", "role: a required field is missing"),
        ('{"role": "user", "content": [{"type": "text", "text": 1}]}', "anthropic", "content[0].text: expected a"),
        ('{"role": "user", "content": "\\ud800"}', "anthropic", "lone surrogate"),
        ('{"role": "user", "content": "", "x": NaN}', "anthropic", "x: "),
        ("[]", "openai-responses", "expected an object"),
        ("{", "openai-chat", "not JSON"),
        pytest.param("[" * 100_000, "openai-chat", "not JSON", id="deep"),
        ("{}", "gemini", "format must be"),
    ],
)
def test_a_stored_message_that_no_view_could_show_has_its_problem_named(stored, format, words):
    assert words in message_problem(stored, format)
    assert message_problem('{"role": "user", "content": "Hi"}', "anthropic") is None
