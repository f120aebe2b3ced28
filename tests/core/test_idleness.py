from functools import reduce
from itertools import permutations

import pytest

from goalkit.core.evidence import Draft, draft
from goalkit.core.idleness import Activity, absorb
from tests.core.world import FACT, PROSE, USER


def activity_of(*drafts):
    return reduce(absorb, drafts, Activity())


def test_each_kind_of_record_adds_to_its_own_part_in_any_order():
    fact, prose = draft(FACT, "3 FAILED"), draft(PROSE, "Again.")
    whole = Activity(True, activity_of(fact).results_digest, activity_of(prose).prose_digest, 6)
    assert {activity_of(*order) for order in permutations([fact, prose, draft(USER, "Go.")])} == {whole}


@pytest.mark.parametrize("fingerprint", [0, 1, 2**32 - 1])
def test_no_result_looks_like_nothing(fingerprint):
    assert activity_of(Draft(FACT, fingerprint)).results_digest != 0


def test_results_whose_fingerprints_have_the_same_sum_are_told_apart():
    assert activity_of(Draft(FACT, 1), Draft(FACT, 4)) != activity_of(Draft(FACT, 2), Draft(FACT, 3))
