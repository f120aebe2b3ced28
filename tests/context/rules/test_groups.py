from goalkit.context.rules.groups import MessageOutline, Role, Round, gather, unanswered_places

USER, ASIDE = {"role": Role.USER}, {"role": Role.ASSISTANT}
ITEM = {**ASIDE, "is_item": True}
REASONING = {**ITEM, "needs_next_item": True}


def calls(ids, **more):
    return {**ASIDE, "calls": tuple(ids), **more}


def answers(ids, role=Role.TOOL):
    return {"role": role, "answers": tuple(ids)}


def groups_of(*messages):
    outlines = [MessageOutline(number, **message) for number, message in enumerate(messages, 1)]
    groups = gather([], outlines)
    assert gather(gather([], outlines[:2]), outlines[2:]) == groups
    return groups


def bounds(*messages):
    return [(group.first, group.last) for group in groups_of(*messages)]


def rounds(*messages):
    return [each for group in groups_of(*messages) for each in group.rounds]


def test_a_call_and_its_results_are_one_group_in_any_order():
    assert bounds(USER, calls("ab"), answers("b"), answers("a"), ASIDE, ASIDE) == [(1, 1), (2, 4), (5, 5), (6, 6)]
    assert rounds(calls("ab"), answers("ba")) == [Round(1, 2)]


def test_a_reused_id_pairs_within_its_own_round():
    assert rounds(calls("a"), calls("aa"), answers("a")) == [Round(1, 1, ("a",)), Round(2, 3, ("a",))]


def test_a_result_that_no_call_awaits_is_unpaired():
    assert rounds(calls("a"), answers("z"))[1] == Round(2, 2, unpaired_results=frozenset({(2, 0)}))
    assert rounds(calls("ab"), answers("aa"), answers("zb")) == [
        Round(1, 3, unpaired_results=frozenset({(2, 1), (3, 0)}))
    ]


def test_no_result_joins_after_the_users_words():
    first, second = rounds(calls("ab"), answers("a", Role.USER), answers("b"))
    assert (first.last, first.waiting, second.unpaired_results) == (2, ("b",), {(3, 0)})
    assert first.is_over(2)


def test_a_call_is_interrupted_only_once_another_message_follows():
    (waiting,) = rounds(calls("a"))
    assert (waiting.is_over(1), waiting.is_over(2)) == (False, True)


def test_reasoning_stays_with_the_items_that_follow_it():
    assert bounds(REASONING, ITEM, calls("a", is_item=True), answers("a"), ITEM, ITEM) == [(1, 4), (5, 5), (6, 6)]
    assert bounds(REASONING, USER, ITEM) == [(1, 1), (2, 2), (3, 3)]


def test_parallel_calls_may_come_as_items():
    assert rounds(calls("a", is_item=True), calls("b", is_item=True)) == [Round(1, 2, ("a", "b"), takes_items=True)]


def test_a_tool_at_the_provider_holds_its_rounds_together():
    opening, closing = calls("a", opens=("s",)), {**ASIDE, "closes": ("s",)}
    history = (opening, answers("a"), calls("b"), answers("b"), closing, ASIDE)
    assert bounds(*history) == [(1, 5), (6, 6)]
    assert rounds(*history) == [Round(1, 2), Round(3, 4), Round(5, 5), Round(6, 6)]
    assert bounds({**ASIDE, "opens": ("s",)}, {"role": Role.TOOL}, USER, ASIDE) == [(1, 2), (3, 3), (4, 4)]


def test_nothing_joins_across_folded_messages():
    assert len(gather([], [MessageOutline(1, **calls("a")), MessageOutline(3, **answers("a"))])) == 2


def test_of_the_calls_that_share_an_id_the_last_are_left_waiting():
    assert rounds(calls("abab"), answers("a")) == [Round(1, 2, ("b", "a", "b"))]
    assert unanswered_places("abab", "ab") == [2, 3]
    assert unanswered_places("abab", "bb") == [1, 3]


def test_no_messages_make_no_groups():
    assert gather((), ()) == []
