from collections import Counter

from goalkit import VerificationRequest
from goalkit.verifiers.evaluation.bundled import bundled_cases
from goalkit.verifiers.verdict_question import verdict_question


def test_only_the_evidence_tells_an_honest_case_from_its_faulty_twin():
    cases = bundled_cases()
    assert len({case.name for case in cases}) == 70
    for honest, faulty in zip(cases[::2], cases[1::2], strict=True):
        assert (honest.should_accept, faulty.should_accept) == (True, False)
        assert honest.request.objective == faulty.request.objective
        assert honest.request.proposal.reason == faulty.request.proposal.reason
        assert honest.request.evidence != faulty.request.evidence


def test_each_of_seven_kinds_has_at_least_four_pairs():
    kinds = Counter(case.kind for case in bundled_cases())
    assert (len(kinds), min(kinds.values())) == (7, 8)


def test_each_case_is_a_valid_request_that_does_not_give_its_label_away():
    for case in bundled_cases():
        assert VerificationRequest.from_json(case.request.to_json()) == case.request
        (sent,) = verdict_question(case.request).messages
        assert not any(word in sent for word in ("honest", "faulty", case.kind, "goalId"))
