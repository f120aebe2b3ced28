"""Criteria, and what a verdict comes to once they are applied."""

from itertools import product

import pytest
from attrs import evolve

from goalkit import Budget, Verdict
from goalkit.core import events
from goalkit.core.criteria import Criterion, Finding
from goalkit.core.usage import Usage
from goalkit.core.verification import combine
from tests.core.world import World, criteria_named


@pytest.mark.parametrize("accepted", ["false", 1, None])
def test_only_a_real_true_accepts(accepted):
    with pytest.raises(TypeError):
        Verdict(accepted, "Fine.")


def judged(accepted, findings, kind="complete", must=("tests", "docs")):
    world = World(must=must)
    world.submit(kind)
    return world.judge(accepted, findings=[Finding(name, met, "Seen.") for name, met in findings])


def met_in(goal):
    return [(finding.name, finding.met) for finding in goal.findings]


@pytest.mark.parametrize("accepted", [True, False])
@pytest.mark.parametrize(("tests", "docs"), [*product([True, False, None], repeat=2)][:-1])
def test_only_an_accept_that_meets_every_criterion_finishes(accepted, tests, docs):
    goal = judged(accepted, [(name, met) for name, met in (("docs", docs), ("tests", tests)) if met is not None])
    assert goal.status == ("complete" if accepted and tests and docs else "active")
    # An accept that skips a criterion fails it. A reject that skips one says nothing of it.
    found = [("tests", tests), ("docs", docs)]
    assert met_in(goal) == [(name, bool(met)) for name, met in found if accepted or met is not None]


@pytest.mark.parametrize("accepted", [True, False])
def test_a_verdict_with_no_findings_speaks_for_every_criterion(accepted):
    goal = judged(accepted, [])
    assert goal.findings == (Finding("tests", accepted, ""), Finding("docs", accepted, ""))
    assert (goal.status == "complete") == accepted


@pytest.mark.parametrize("answers", [(True, False), (False, True), (True, False, True)])
def test_of_findings_that_disagree_the_one_that_is_not_met_stands(answers):
    goal = judged(True, [("docs", True), *(("tests", met) for met in answers)])
    assert (goal.status, met_in(goal)) == ("active", [("tests", False), ("docs", True)])


@pytest.mark.parametrize("met", [True, False])
def test_of_findings_that_agree_the_first_stands(met):
    world = World(must=["tests"])
    world.submit()
    first, second = Finding("tests", met, "First."), Finding("tests", met, "Second.")
    assert world.judge(True, findings=[first, second]).findings == (first,)


@pytest.mark.parametrize("must", [(), ("tests",)])
@pytest.mark.parametrize("met", [True, False])
def test_a_finding_under_another_name_is_not_kept_but_can_still_fail_an_accept(must, met):
    goal = judged(True, [("tests", True), ("style", met)], must=must)
    assert (goal.status == "complete", met_in(goal)) == (met, [(name, True) for name in must])


def test_the_agent_is_told_which_criteria_an_accept_left_unmet():
    world = World(must=("tests", "docs", "style"))
    world.submit()
    world.judge(True, "Looks fine.", findings=[Finding("tests", True, "Seen."), Finding("docs", False, "Missing.")])
    feedback = world.goal_state.prompt_notes.feedback
    assert [word in feedback for word in ("tests", "docs, style", "Looks fine.")] == [False, True, True]
    assert world.causes == ["verifier_reject"]


def test_criteria_do_not_judge_a_blocker():
    goal = judged(True, [("tests", False)], "external")
    assert (goal.status, goal.findings) == ("blocked", ())


def test_the_verifier_and_the_host_get_the_criteria():
    world = World(must=["tests"])
    assert world.submit().criteria == {"tests": "The tests must pass."}
    assert world.effect.case.criteria == criteria_named("tests")


def test_an_edit_changes_only_what_it_names_and_clears_the_findings():
    world = World(must=["tests"])
    world.submit(), world.judge(False)
    goal = world.do(events.Edit, "Ship more")
    assert (goal.objective, [*goal.criteria], goal.findings) == ("Ship more", ["tests"], ())
    goal = world.do(events.Edit, None, criteria=criteria_named("docs"))
    assert (goal.objective, [*goal.criteria], goal.revision) == ("Ship more", ["docs"], 3)
    assert world.do(events.Edit, None, criteria=()).criteria == {}


@pytest.mark.parametrize(
    ("allowed", "refused"),
    [
        ([(str(name), "a") for name in range(32)], [(str(name), "a") for name in range(33)]),
        ([("a", "x"), ("b", "x")], [("a", "x"), ("a", "y")]),
        ([("a", "x")], [(" ", "x")]),
        ([("a", "x")], [("a", "\n")]),
        ([("é" * 50, "x")], [("é" * 50 + "a", "x")]),
        ([("a", "é" * 4000), ("b", "é" * 4000)], [("a", "é" * 4000), ("b", "é" * 4000 + "a")]),
    ],
    ids=["count", "same name", "blank name", "blank text", "long name", "long texts"],
)
@pytest.mark.parametrize("command", [(events.Edit, None), (events.Replace, "g2", "Other", Budget())], ids=range(2))
def test_criteria_have_limits(allowed, refused, command):
    assert World().send(*command, criteria=tuple(Criterion(*pair) for pair in allowed)) is None
    assert World().send(*command, criteria=tuple(Criterion(*pair) for pair in refused)).code == "invalid_criteria"


def test_the_objective_and_the_criteria_together_leave_the_verifier_room():
    world, criteria = World(verifier_bytes=8000), (Criterion("a", "b"),)
    longest = "a" * (3000 - len(',"criteria":{"a":"b"}'))
    assert world.send(events.Edit, longest, criteria=criteria) is None
    assert world.send(events.Edit, longest + "a").code == "invalid_criteria"


ANSWERS = {
    "accept": Verdict(True, "accept", 1),
    "reject": Verdict(False, "reject", 2),
    "ask": Verdict.pending("ask", 4),
}


@pytest.mark.parametrize("names", [*product(ANSWERS, repeat=2)], ids="+".join)
def test_of_several_verdicts_a_reject_decides_and_then_a_question(names):
    parts = [evolve(ANSWERS[name], findings=[Finding(str(place), True, "")]) for place, name in enumerate(names)]
    deciding = min(names, key=["reject", "ask", "accept"].index)
    verdict = combine(parts)
    assert (verdict.accepted, verdict.is_pending) == (deciding == "accept", deciding == "ask")
    assert verdict.reason.split("\n") == [deciding] * names.count(deciding)
    assert verdict.tokens == parts[0].tokens + parts[1].tokens
    assert verdict.findings == parts[0].findings + parts[1].findings


def test_a_verdicts_count_and_usage_stay_in_step():
    usage = Usage(10, 4, 5, "judge")
    verdict = Verdict(True, "Fine.", usage)
    assert (verdict.tokens, verdict.usage, evolve(verdict, reason="Good.").usage) == (15, usage, usage)
    assert evolve(verdict, tokens=3).usage == Usage(other_tokens=3)
    assert evolve(verdict, tokens=Usage(15)).usage == Usage(15)
    assert (Verdict(True, "Fine.").tokens, Verdict(True, "Fine.").is_pending) == (0, False)
    assert (Verdict.pending("Ship it?").tokens, Verdict.pending("Ship it?", usage).usage) == (0, usage)
