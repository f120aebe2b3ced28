"""Every refusal names an action that clears it. Each test takes that action, and the request must then go through."""

import re

import pytest

import goalkit.context.rules
from goalkit.context.rules.blocks import BlockChange, Restored, Retired, Rewritten, RolledBack
from goalkit.context.rules.step import Alter
from tests.context.rules.layouts import after, ask, fold, layout_of
from tests.core.sources import not_under_mutmut, refusals_not_among

PLAIN = layout_of("." * 12)
FOLDED = after(PLAIN, fold(3, 5))
RETIRED = after(FOLDED, Alter(1, Retired()))
NESTED = after(FOLDED, fold(5, 6))


def rewrite(summary, block=1):
    return Alter(block, Rewritten(summary))


def fold_what_it_names(message):
    return [fold(*re.search(r"Worth folding: (\w+) to (\w+)", message).groups())]


def retire_the_last_block_that_it_names(message):
    return [Alter(re.findall(r"b\d+", message)[-1], Retired())]


# The code, the layout, the refused request, words of the advice, and the requests that follow it.
ROWS = [
    ("unknown_message", PLAIN, fold(1, 13), "worth folding", fold_what_it_names),
    ("nothing_to_fold", PLAIN, fold(5, 4), "worth folding", fold_what_it_names),
    ("nothing_to_fold", PLAIN, fold(11, 12), "worth folding", fold_what_it_names),
    ("range_too_small", FOLDED, fold(7, 7), "worth folding", fold_what_it_names),
    ("summary_blank", PLAIN, fold(3, 5, " "), "write", [fold(3, 5, "notes")]),
    ("summary_blank", FOLDED, rewrite(" "), "acp_retire", [Alter(1, Retired())]),
    ("summary_too_short", PLAIN, fold(3, 5, "four"), "min 5", [fold(3, 5, "notes")]),
    ("summary_too_short", FOLDED, rewrite("four"), "acp_retire", [Alter(1, Retired())]),
    ("summary_too_long", layout_of("." * 20), fold(1, 18, "x" * 5001), "max 5000", [fold(1, 18, "x" * 5000)]),
    ("summary_unchanged", FOLDED, rewrite("first"), "a new one", [rewrite("second")]),
    ("no_net_shrink", PLAIN, fold(3, 4, "x" * 1000), "shorten", [fold(3, 4, "x" * 900)]),
    ("no_net_shrink", PLAIN, fold(3, 4, "x" * 1000), "widen", [fold(3, 5, "x" * 1000)]),
    ("no_net_shrink", FOLDED, rewrite("x" * 1500), "shorten", [rewrite("x" * 1400)]),
    ("invalid_block_id", FOLDED, Alter("m1", Retired()), "on the summary", [Alter("b1", Retired())]),
    ("unknown_block", FOLDED, Alter(2, Retired()), "the newest", retire_the_last_block_that_it_names),
    ("unknown_block", PLAIN, Alter(1, Retired()), "compress", [fold(3, 5), Alter(1, Retired())]),
    ("inactive_block", NESTED, Alter(1, Retired()), "name that block", retire_the_last_block_that_it_names),
    ("inactive_block", RETIRED, rewrite("second"), "acp_restore", [Alter(1, Restored()), rewrite("second")]),
    ("nothing_to_roll_back", FOLDED, Alter(1, RolledBack()), "a new one", [rewrite("second"), Alter(1, RolledBack())]),
]


@pytest.mark.parametrize(
    ("code", "layout", "refused", "words", "way_out"), ROWS, ids=[f"{row[0]}: {row[3]}" for row in ROWS]
)
def test_a_refusal_names_an_action_that_clears_it(code, layout, refused, words, way_out):
    refusal = ask(layout, refused)
    assert (refusal.code, words in refusal.message.lower()) == (code, True)
    *first, last = way_out(refusal.message) if callable(way_out) else way_out
    assert isinstance(ask(after(layout, *first), last), BlockChange)


@not_under_mutmut
def test_every_refusal_has_a_row_but_the_one_that_advises_doing_nothing():
    seen = [ask(layout, refused) for _, layout, refused, *_ in ROWS]
    assert [code for code, _ in refusals_not_among(goalkit.context.rules, seen)] == ["not_retired"]
