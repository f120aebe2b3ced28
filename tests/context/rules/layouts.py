"""Small layouts for the reducers' tests. A token is a character here, so sizes can be read off the text."""

from attrs import evolve

from goalkit.context.rules.blocks import BlockChange, FoldState, replay
from goalkit.context.rules.groups import Role
from goalkit.context.rules.layout import Layout, MeasuredGroup, info_of
from goalkit.context.rules.limits import ContextLimits
from goalkit.context.rules.spans import holds
from goalkit.context.rules.step import Fold, step

LIMITS = ContextLimits(min_summary_chars=5, max_summary_chars=5000, min_range_chars=1000, recent_messages=2)


def group(first, last=None, **flags):
    return MeasuredGroup(first, last or first, 500, 500, **flags)


def layout_of(kinds):
    """One message for each letter: `s` is a system message, `u` the user's own, and `.` any other."""
    groups = [group(number, is_system=kind == "s", has_users_words=kind == "u") for number, kind in enumerate(kinds, 1)]
    return measured(len(kinds), groups, FoldState())


def measured(message_count, groups, folds):
    tokens = {Role.ASSISTANT: sum(each.tokens for each in groups)}
    infos = [info_of(block, len) for block in folds.blocks]
    return Layout(message_count, groups, folds, tokens, [each.foldable_tokens for each in groups], infos)


def ask(layout, request, **limits):
    return step(layout, request, evolve(LIMITS, **limits), len)


def after(layout, *requests, **limits):
    for request in requests:
        change = ask(layout, request, **limits)
        assert isinstance(change, BlockChange), change
        folds = replay(layout.folds, [change])
        left = [each for each in layout.groups if not holds(folds.folded, each.first)]
        layout = measured(layout.message_count, left, folds)
    return layout


def fold(first, last, summary="first", topic=""):
    return Fold(first, last, summary, topic)
