import pytest
from attrs import fields

from goalkit import Budget, Limits

MANY_CLAIMS = {"claims": 65, "catalog_entries": 200, "catalog_bytes": 100_000}


@pytest.mark.parametrize("name", [field.name for field in fields(Limits)])
@pytest.mark.parametrize("value", [-1, 1.5, True, None])
def test_every_limit_is_a_whole_number(name, value):
    with pytest.raises(ValueError, match=name):
        Limits(**{name: value})


@pytest.mark.parametrize(
    ("refused", "accepted"),
    [
        ({"catalog_entries": 32}, {"catalog_entries": 33}),
        ({"catalog_bytes": 20_757}, {"catalog_bytes": 20_758}),
        ({"preview_bytes": 290}, {"preview_bytes": 289}),
        ({"claims": 1}, {"claims": 2}),
        ({"verifier_bytes": 7999}, {"verifier_bytes": 8000}),
        ({"checkpoint_percent": 101}, {"checkpoint_percent": 100}),
        ({"share_bytes": 16_001}, {"share_bytes": 16_000}),
        ({"checkpoint_bytes": 64, **MANY_CLAIMS}, {"checkpoint_bytes": 65, **MANY_CLAIMS}),
        ({"idle_turns": 0}, {"idle_turns": 1}),
    ],
)
def test_a_combination_that_would_break_a_promise_is_refused(refused, accepted):
    Limits(**accepted)
    with pytest.raises(ValueError, match=next(iter(refused))):
        Limits(**refused)


@pytest.mark.parametrize("name", ["tokens", "turns", "seconds"])
@pytest.mark.parametrize("amount", [0, -1, True, "5", float("nan"), float("inf")])
def test_a_budget_is_a_positive_number_or_none(name, amount):
    assert getattr(Budget(**{name: None}), name) is None
    with pytest.raises(ValueError, match=name):
        Budget(**{name: amount})
