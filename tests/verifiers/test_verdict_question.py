"""A model's findings, and the host's own instructions."""

import pytest
from attrs import evolve

from goalkit import Finding, ModelVerifier
from goalkit.core.proposal import INFEASIBLE_POLICY
from goalkit.verifiers.questions import BadReply
from goalkit.verifiers.verdict_question import parse_verdict, verdict_question
from tests.verifiers.models import CRITERIA, INFEASIBLE, ask, judged, on_blocker, only_sync, request_for, verdict

MET, UNMET = (True, "e1 shows it."), (False, "Nothing shows it.")


def test_one_request_gives_every_finding(serve):
    server, client = serve([verdict(False, notes=UNMET, tests=MET)])
    answer = ask(client, request_for(criteria=CRITERIA))
    assert answer.findings == (Finding("tests", *MET), Finding("notes", *UNMET))
    (request,) = server.requests
    assert request.schema["required"] == ["findings", "reason", "accepted"]
    assert all(text in request.prompt and text not in request.items[0].text for text in CRITERIA.values())


@only_sync
def test_a_met_finding_that_names_no_record_is_asked_for_again_and_never_finishes_the_goal(serve):
    unfounded, founded = verdict(True, tests=MET, notes=(True, "Fine.")), verdict(True, tests=MET, notes=MET)
    server, client = serve([unfounded, unfounded, unfounded, founded])
    assert judged(ModelVerifier(client, "judge"), criteria=CRITERIA).pause_kind == "verifier_error"
    assert "'notes' is met, but its reason names no record" in server.requests[1].prompt
    assert judged(ModelVerifier(client, "judge"), criteria=CRITERIA).status == "complete"


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (verdict(True), "missing required field `findings`"),
        (verdict(True, tests=MET), "exactly one finding"),
        (verdict(True, tests=MET, notes=MET, extra=MET), "exactly one finding"),
        (verdict(True, tests=MET, notes=MET, extra=MET).replace("extra", "notes"), "exactly one finding"),
        (verdict(False, tests=MET, notes=(False, " ")), "blank"),
        *[(verdict(True, tests=MET, notes=(True, why)), "no record") for why in ("e2", "e11", "c1", "file1", "1e1")],
    ],
)
def test_findings_that_skip_repeat_or_invent_are_a_bad_reply(text, problem):
    with pytest.raises(BadReply, match=problem):
        parse_verdict(text, request_for(criteria=CRITERIA))


@pytest.mark.parametrize("reason", ["See [e1].", "E1 shows it.", "记录e1表明已完成"])
def test_a_ref_counts_in_any_sentence(reason):
    assert parse_verdict(verdict(True, tests=MET, notes=(True, reason)), request_for(criteria=CRITERIA)).accepted


def test_an_accept_with_an_unmet_finding_is_a_reject():
    answer = parse_verdict(verdict(True, tests=MET, notes=UNMET), request_for(criteria=CRITERIA))
    assert (answer.accepted, "notes" in answer.reason) == (False, True)


def test_a_blocker_needs_no_findings():
    request = evolve(request_for(INFEASIBLE), criteria=CRITERIA)
    assert "findings" not in verdict_question(request).schema["properties"]
    assert parse_verdict(on_blocker("blocked"), request).findings == ()


def test_a_blocker_is_answered_in_words_that_cannot_finish_a_goal():
    blocker = request_for(INFEASIBLE)
    assert [parse_verdict(on_blocker(word), blocker).accepted for word in ("blocked", "can_continue")] == [True, False]
    for reply, request in (
        (verdict(True), blocker),
        (on_blocker("yes"), blocker),
        (on_blocker("blocked"), request_for()),
    ):
        with pytest.raises(BadReply):
            parse_verdict(reply, request)


def test_only_the_rules_that_apply_are_sent():
    def sent(request):
        question = verdict_question(request)
        return question.instructions + question.messages[0]

    blockers = {kind: sent(request_for(INFEASIBLE | {"blockerKind": kind})) for kind in ("infeasible", "external")}
    assert [INFEASIBLE_POLICY in each for each in (sent(request_for()), *blockers.values())] == [False, True, False]
    assert not any("accepted" in each for each in blockers.values())
    assert ["cut marked" in sent(request_for(output="x" * size)) for size in (10, 10_000)] == [False, True]


def test_the_hosts_instructions_are_added_to_goalkits_own(serve):
    server, client = serve([verdict(True)] * 2)
    ask(client)
    ask(client, instructions="Be strict about {braces}.")
    plain, extended = (request.items[0].text for request in server.requests)
    assert extended != plain
    assert extended.replace("Be strict about {braces}.\n\n", "") == plain
