"""Damage is found at its first entry, both in a journal that is replayed and in one of older rules."""

import pytest

import goalkit
from goalkit import Finding, Verdict
from goalkit.stores.format.goal import GOAL, RECORDS
from goalkit.testing import ScriptedVerifier
from tests.audit.tampering import Tampered, audited, drop, put, swap
from tests.audit.test_audit import COMPLETE, INFEASIBLE, propose


@pytest.fixture(scope="module")
def source():
    """The journal: 1 create, 2 turn_started, 3 pause (e1), 4 resume, 5 turn_started, 6 evidence (e2), 7 proposal,
    8 turn_finished, 9 verifier_accept, 10 blocked, 11 replace, 12 turn_started, 13 evidence (e3), 14 proposal,
    15 turn_finished, 16 review_requested, 17 paused, 18 review_reject.
    """
    store = goalkit.open_store(":memory:")
    pending = Verdict.pending("Is it pretty?", findings=[Finding("tests", True, "All 12.")])
    runtime = goalkit.Runtime(store, "chat", verifier=ScriptedVerifier(Verdict(True, "It is gone.", 7), pending))
    runtime.create("Pass.")
    runtime.begin_turn()
    runtime.pause()
    runtime.resume()
    propose(runtime, INFEASIBLE, "not found")
    runtime.replace("Build.", criteria={"tests": "They pass.", "looks": "It is pretty."})
    runtime.decide(propose(runtime, COMPLETE, "12 passed").review.id, accepted=False, reason="Too grey.")
    return store


TURN = '"turn_id":"t', '"turn_id":"u'
DAMAGE = {
    "a record's text": ("records", 2, swap("not found", "found"), 6, "record_differs", "e2"),
    "a record's kind": ("records", 2, swap("external_fact", "user_input"), 6, "record_differs", "e2"),
    "a record's turn": ("records", 2, swap(*TURN), 6, "record_differs", "turn_id"),
    "a record's agent": ("records", 2, swap('"tool"', '"agent":"helper","tool"'), 6, "record_differs", "e2"),
    "goalkit's own record": ("records", 1, swap(',"failed":true', ""), 3, "record_differs", "e1"),
    "a missing record": ("records", 2, drop, 6, "unreadable", "Item 2 of the records"),
    "an event of another turn": ("journal", 7, swap(*TURN), 7, "refused", "stale_turn"),
    "a cited turn": ("journal", 7, swap('fact","turn_id":"t', 'fact","turn_id":"u'), 7, "record_differs", "cited"),
    "the refs in a detail": ("journal", 6, swap('"detail":"e2"', '"detail":"e1"'), 6, "entry_differs", "records"),
    "the verdict": ("journal", 9, swap('"accepted":true', '"accepted":false'), 9, "entry_differs", "verifier_accept"),
    "the verdict's reason": ("journal", 9, swap('"reason":"It is gone', '"reason":"No'), 9, "entry_differs", "detail"),
    "the verdict's cost": ("journal", 9, swap('"other_tokens":7', '"other_tokens":1'), 11, "state_differs", "usage"),
    "the evidence shown": ("journal", 9, swap('"numbers":[1,2]', '"numbers":[2]'), 9, "request_differs", "omits"),
    "the newest shown": ("journal", 9, swap('"numbers":[1,2]', '"numbers":[1]'), 9, "request_differs", "newest"),
    "the objective shown": ("journal", 9, swap("Pass.", "Fail."), 9, "request_differs", "another objective"),
    "the criteria shown": ("journal", 16, swap("They pass.", "They run."), 16, "request_differs", "another objective"),
    "a decision": ("journal", 18, swap('"accepted":false', '"accepted":true'), 18, "entry_differs", "review_reject"),
    "an end with no accept": ("journal", 17, swap('"paused"', '"complete"'), 17, "entry_differs", "says complete"),
    "a later note's date": ("journal", 10, swap('{"at":1', '{"at":2'), 10, "entry_differs", "dated"),
    "an unknown event": ("journal", 4, swap('"is":"resume"', '"is":"undo"'), 4, "unreadable", "damaged"),
    "the limits": ("journal", 4, swap('"limits":{', '"limits":{"claims":0,'), 4, "unreadable", "claims"),
    "a lost first event": ("journal", 1, put('{"at":1,"note":{"cause":"create"}}'), 1, "no_event", "no event"),
    "an entry cut off": ("journal", 5, put('{"at":1'), 5, "unreadable", "Item 5 of the journal"),
    "an entry of another shape": ("journal", 5, put("[]"), 5, "unreadable", "Item 5 of the journal"),
    "a missing entry": ("journal", 10, drop, 10, "unreadable", "missing"),
    "an earlier goal's cost": ("past_goals", 1, swap('"turns":1', '"turns":0'), 11, "state_differs", "turns"),
    "an earlier goal's reason": ("past_goals", 1, swap("It is gone", "Fine"), 11, "state_differs", "reason"),
    "a missing earlier goal": ("past_goals", 1, drop, 11, "unreadable", "past_goals"),
    "the state's turns": ("goal", 0, swap('"turns":1,', '"turns":9,'), None, "state_differs", "turns"),
    "the state's phase": ("goal", 0, swap('"is":"ready"', '"is":"complete"'), None, "state_differs", "goal."),
    "the state's criteria": ("goal", 0, swap("They pass.", "They run."), None, "state_differs", "criteria"),
    "the state's reason": ("goal", 0, swap('grey.","findings', 'red.","findings'), None, "state_differs", "reason"),
    "the catalog": ("goal", 0, swap("12 passed", "13 passed"), None, "state_differs", "catalog"),
    "the state's rules": ("goal", 0, swap('"rules":3', '"rules":1'), None, "state_differs", "rules"),
    "a state put back": ("goal", 0, swap('"entries":18', '"entries":17'), None, "state_differs", "stored state"),
    "a state cut off": ("goal", 0, lambda body: body[:20], None, "unreadable", "damaged"),
    "a lost state": ("goal", 0, drop, None, "state_differs", "more in the journal after number 0"),
}
# Only the rules can tell these from what might have happened.
DAMAGE_THAT_NEEDS_THE_RULES = {
    "an event's type": ("journal", 4, swap('"is":"resume"', '"is":"pause"'), 4, "refused", "not_active"),
    "a lost event": ("journal", 4, put('{"at":1,"note":{"cause":"resume"}}'), 4, "no_event", "no event"),
    "the kind of end": ("journal", 10, swap('"blocked"', '"complete"'), 10, "entry_differs", "says complete"),
    "the feedback": ("goal", 0, swap("proposal: Too grey", "proposal: Fine"), None, "state_differs", "feedback"),
    "a finding": ("goal", 0, swap('"met":false', '"met":true'), None, "state_differs", "findings.met"),
    "a finding's reason": ("goal", 0, swap("All 12", "All 13"), None, "state_differs", "findings.reason"),
}


def assert_found(source, part, number, edit, seq, code, words):
    report = audited(Tampered(source, part, number, edit))
    assert (report.fault.seq, report.fault.code, report.acceptance) == (seq, code, None), report.fault
    assert words in report.fault.message
    assert seq is None or report.entries < seq


@pytest.mark.parametrize("name", DAMAGE | DAMAGE_THAT_NEEDS_THE_RULES)
def test_a_replay_finds_damage(source, name):
    assert audited(source).fault is None
    assert_found(source, *(DAMAGE | DAMAGE_THAT_NEEDS_THE_RULES)[name])


@pytest.mark.parametrize("name", DAMAGE)
def test_damage_is_found_after_the_rules_have_changed(source, name, monkeypatch):
    monkeypatch.setattr("goalkit.audit.auditor.RULES_VERSION", 99)
    assert (audited(source).fault, audited(source).replayed) == (None, 0)
    assert_found(source, *DAMAGE[name])


def test_a_record_that_no_entry_brought_is_found(store):
    runtime = goalkit.Runtime(store, "chat")
    runtime.create("Pass.")
    head, forged = store.load("chat", GOAL, None), goalkit.Record("e1", goalkit.ProofKind.USER_INPUT, "", "Go on.")
    store.commit("chat", GOAL, head, head.value, [(RECORDS, 1, [forged])])
    assert "more in the records after number 0" in audited(store).fault.message
