import pytest
from attrs import evolve

from goalkit.context.rules.blocks import (
    Block,
    BlockChange,
    BlockState,
    Folded,
    FoldState,
    Restored,
    Retired,
    Rewritten,
    RolledBack,
    replay,
    summary_in,
)
from goalkit.context.rules.spans import Span
from goalkit.context.rules.step import Alter
from goalkit.core.refusal import Refusal
from tests.context.rules.layouts import after, ask, fold, group, layout_of, measured

PLAIN = layout_of("." * 12)
FOLDED = after(PLAIN, fold(3, 5))
ADVICE = "Worth folding: m1 to m10 (5000 tokens)."
EDITS = [Rewritten("second"), RolledBack(), Retired(), Restored()]


def test_a_fold_makes_a_block_that_knows_what_its_range_took_up():
    edit = Folded((Span(3, 5),), (), "A topic", "first", 1500)
    assert ask(PLAIN, fold("m3", "M05", topic=" A\n topic ")) == BlockChange(1, edit, Span(3, 12))
    assert FOLDED.folds.blocks == (Block(1, 3, 5, (Span(3, 5),), (), "", ("first",), 1500),)


def test_a_summary_is_shown_marked_with_its_id_range_and_topic():
    assert FOLDED.folds.blocks[0].shown == "<goalkit>\nBlock b1, your summary of m3 to m5:\nfirst\n</goalkit>"
    (block,) = after(PLAIN, fold(3, 5, topic="t" * 101)).folds.blocks
    assert f"m5: {'t' * 100}\nfirst" in block.shown


def test_a_summary_can_be_read_back_from_its_wrapper():
    (block,) = after(PLAIN, fold(3, 5, "two\nlines", "A topic")).folds.blocks
    assert summary_in(block.shown) == "two\nlines"
    assert summary_in("Block b1, your summary of m3:\nx") is None
    assert summary_in("<goalkit>\nBlock by block.\nx, your summary of \n</goalkit>") is None


def test_the_topic_counts_at_the_gate():
    summary = "x" * (999 - len(FOLDED.folds.blocks[0].shown) + len("first"))
    assert isinstance(ask(PLAIN, fold(3, 4, summary)), BlockChange)
    assert ask(PLAIN, fold(3, 4, summary, "t")).code == "no_net_shrink"


@pytest.mark.parametrize("bad", [0, 13, "b1", "last", None, 1.5])
def test_an_end_must_name_a_message(bad):
    for end, request in {"start": fold(bad, 5), "end": fold(1, bad)}.items():
        message = f"The {end} is no message's ref. The newest is m12. {ADVICE}"
        assert ask(PLAIN, request) == Refusal("unknown_message", message)


def test_an_empty_context_says_so():
    assert ask(layout_of(""), fold(1, 1)).message == (
        "The start is no message's ref. There is none. No range is worth folding yet. Carry on, and compress later."
    )


def test_a_range_runs_forwards():
    assert ask(PLAIN, fold(5, 4)) == Refusal("nothing_to_fold", f"The start comes after the end. {ADVICE}")


def test_what_is_never_folded_is_skipped():
    assert ask(layout_of("su.u.su.s.u..."), fold(1, 14)).edit.spans == (
        Span(3, 5),
        Span(7, 8),
        Span(10, 10),
        Span(12, 12),
    )
    assert ask(PLAIN, fold(11, 12)) == Refusal(
        "nothing_to_fold",
        "Nothing in this range can be folded. System messages, the user's first and latest messages, "
        f"and the last 2 messages with their calls always stay. {ADVICE}",
    )


def test_a_range_widens_to_whole_groups_unless_one_reaches_the_recent_messages():
    layout = measured(10, [group(1), group(2, 4), group(5, 7), group(8, 9), group(10)], FoldState())
    assert ask(layout, fold(4, 5)).edit.spans == ask(layout, fold(2, 10)).edit.spans == (Span(2, 7),)


def test_a_small_range_is_refused_before_the_gate_unless_a_block_is_inside():
    message = f"Range too small (500 chars, min 1000). {ADVICE}"
    assert ask(PLAIN, fold(3, 3, "")) == Refusal("range_too_small", message)
    assert isinstance(ask(PLAIN, fold(3, 4)), BlockChange)
    assert isinstance(ask(FOLDED, fold(5, 6)), BlockChange)


@pytest.mark.parametrize(
    ("first", "last", "span"), [(5, 6, (3, 6)), (2, 3, (2, 5)), ("b1", 7, (3, 7)), (1, "b1", (1, 5))]
)
def test_a_range_widens_to_whole_blocks_which_count_as_their_summaries(first, last, span):
    tokens = len(FOLDED.folds.blocks[0].shown) + 500 * (span[1] - span[0] - 2)
    folds = after(FOLDED, fold(first, last)).folds
    block = folds.blocks[-1]
    assert (folds.spans_of(block), block.first, block.last) == ((span,), *span)
    assert (block.children, block.range_tokens) == ((1,), tokens)


def test_a_neighbouring_block_is_left_alone():
    assert ask(FOLDED, fold(1, 2)).edit.children == ask(FOLDED, fold(6, 7)).edit.children == ()


def test_a_retired_child_counts_as_nothing():
    assert ask(after(FOLDED, Alter(1, Retired())), fold(3, 6)).edit.range_tokens == 500


def test_only_outermost_blocks_become_children():
    layout = after(FOLDED, fold(7, 8), fold(5, 7), fold(2, 3))
    assert [block.state for block in layout.folds.blocks] == ["inactive"] * 3 + ["active"]
    assert ask(layout, fold(1, 2)).edit.children == (4,)
    assert [layout.folds.innermost_around(number).number for number in range(2, 9)] == [4, 1, 1, 1, 3, 2, 2]


def test_a_block_of_one_message_at_the_end_of_a_range_becomes_a_child():
    assert ask(after(PLAIN, fold(4, 4), min_range_chars=0), fold(3, 4)).edit.children == (1,)


def test_a_skipped_message_folds_later_alone_or_with_the_block_around_it():
    layout = after(layout_of("u..u....."), fold(2, 6))
    layout = evolve(layout, message_count=10, groups=[*layout.groups, group(10, has_users_words=True)])
    layout = after(layout, fold(4, 4), min_range_chars=0)
    assert [*map(layout.folds.spans_of, layout.folds.blocks)] == [(Span(2, 3), Span(5, 6)), (Span(4, 4),)]
    folds = after(layout, fold(6, 7)).folds
    assert (folds.outermost, folds.blocks[-1].children) == ({3: (Span(2, 7),)}, (1, 2))


def test_a_fold_stores_only_its_own_spans_and_format_1s_whole_spans_mean_the_same():
    layout = after(layout_of(".s.s.s.s...."), fold(1, 3), fold(1, 5))
    change = ask(layout, fold(1, 7))
    assert change.edit.spans == (Span(7, 7),)
    whole = tuple(Span(number, number) for number in (1, 3, 5, 7))
    for edit in (change.edit, evolve(change.edit, spans=whole)):
        folds = replay(layout.folds, [evolve(change, edit=edit)])
        assert [*map(folds.spans_of, folds.blocks)] == [whole[:2], whole[:3], whole]
        assert [folds.innermost_around(number).number for number in (1, 3, 5, 7)] == [1, 1, 2, 3]


@pytest.mark.parametrize("edit", EDITS)
def test_the_id_is_checked_first(edit):
    invalid = 'That is no block id. Give the one on the summary, such as "b5".'
    assert ask(FOLDED, Alter("m1", edit)) == Refusal("invalid_block_id", invalid)
    for number in (0, 2):
        assert ask(FOLDED, Alter(number, edit)) == Refusal(
            "unknown_block", f"There is no block b{number}. The newest is b1."
        )
    assert ask(PLAIN, Alter(1, edit)).message == "There is no block b1. Nothing is folded yet: compress makes blocks."
    nested = after(FOLDED, fold(9, 10), fold(5, 6), fold(6, 7))
    assert ask(nested, Alter(1, edit)) == Refusal("inactive_block", "b1 is now part of b4. Name that block.")


def test_a_retired_block_can_only_be_restored():
    retired = after(FOLDED, Alter(1, Retired()))
    assert retired.folds.blocks[0].state is BlockState.RETIRED
    for edit in EDITS[:3]:
        message = "b1 is retired. Call acp_restore to put it back in the view."
        assert ask(retired, Alter(1, edit)) == Refusal("inactive_block", message)
    assert after(retired, Alter(1, Restored())).folds == FOLDED.folds
    assert ask(FOLDED, Alter(1, Restored())) == Refusal("not_retired", "b1 is in the view already. Leave it as it is.")


def test_a_rewrite_passes_the_gate():
    codes = [ask(FOLDED, Alter(1, Rewritten(text))).code for text in ("first", "x" * 1500)]
    assert codes == ["summary_unchanged", "no_net_shrink"]


def test_a_rollback_goes_back_one_version_whatever_the_limits_are_now():
    layout = after(FOLDED, fold(7, 8, "other"), Alter(1, Rewritten("second")), Alter(1, Rewritten("third")))
    for summary in ("second", "first"):
        layout = after(layout, Alter(1, RolledBack()), min_summary_chars=100)
        assert [block.summary for block in layout.folds.blocks] == [summary, "other"]
    message = "b1 has its first summary. To change it, give a new one."
    assert ask(layout, Alter(1, RolledBack())) == Refusal("nothing_to_roll_back", message)
    assert layout.folds.accepted_summaries == {"first", "second", "third", "other"}


def test_a_change_disturbs_the_view_from_its_block_or_from_an_earlier_copy_of_its_summary():
    layout = evolve(FOLDED, groups=[group(1), group(2, summary_copies=frozenset({"again"})), *FOLDED.groups[2:]])
    requests = [fold(6, 7), fold(6, 7, "again"), Alter(1, Rewritten("again")), Alter(1, Retired())]
    assert [ask(layout, request).disturbed for request in requests] == [(6, 12), (2, 12), (2, 12), (3, 12)]


def test_a_message_that_edits_blocks_straight_after_a_change_is_older_than_it():
    for edits, last in ((False, 12), (True, 13)):
        changed = [number for number in range(20) if FOLDED.folds.prefix_changed(number, edits_blocks=edits)]
        assert changed == [*range(3, last + 1)]


def test_changes_replay_alike_together_or_one_by_one():
    changes = [ask(PLAIN, fold(3, 5)), ask(FOLDED, fold(7, 8, "other"))]
    folds = replay(FoldState(), changes)
    assert folds == replay(FOLDED.folds, changes[1:])
    assert (folds.folded, folds.disturbed) == (((3, 5), (7, 8)), ((3, 12),))


def test_a_fold_takes_in_the_blocks_in_its_range_and_no_other():
    layout = after(PLAIN, fold(1, 3), fold(5, 7), fold(4, 10, "outer"))
    assert [(block.first, block.last, block.state) for block in layout.folds.blocks] == [
        (1, 3, BlockState.ACTIVE),
        (5, 7, BlockState.INACTIVE),
        (4, 10, BlockState.ACTIVE),
    ]
