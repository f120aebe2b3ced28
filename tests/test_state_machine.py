"""Random runs of the public `Runtime` at the default limits, judged only by what a host can see."""

import json
import tempfile
from collections import deque
from contextlib import nullcontext, suppress
from itertools import count
from pathlib import Path

import pytest
from attrs import evolve
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import goalkit
from goalkit import Budget, Claim, ConflictError, Runtime, StaleTurnError, StoreError, TransitionError, Verdict
from goalkit.audit.auditor import audit
from goalkit.core.criteria import Finding
from goalkit.core.usage import Usage
from goalkit.drivers.sync import drive
from goalkit.verifiers.extractive import extractive_checkpointer

ALPHABETS = st.sampled_from(["ok ", "验证", "ошибка ", "🙂", '"\\\n', "\x01\x1b"])
TEXTS = st.builds(str.__mul__, ALPHABETS, st.sampled_from([1, 90, 5_000]))
BUDGETS = st.builds(Budget, tokens=st.sampled_from([None, 100]), turns=st.sampled_from([8, 2]))
CRITERIA = st.sampled_from([{}, {"tests": "They pass.", "docs": "文档已更新。"}])
RULINGS = st.sampled_from(
    ["accept", "reject", "ask", "skip a criterion", "fail a criterion", "raise", "die", "user speaks", "user pauses"]
)
REPLY = Usage(5, 2, 1, "large")
ANSWERS = st.sampled_from(["default", "all claims", "no claims", "raise", "die", "user speaks"])
# What becomes of the next commits, in order.
FAULTS = st.sampled_from([(), (), (), ("fail",), ("race",), ("land", "fail"), ("land", "race")])


class Death(BaseException):
    """The worker's process is gone, so nothing may catch this."""


def in_a_turn(machine):
    return machine.turn is not None


class Host(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.serial = count()
        self.faults = deque()
        self.ruling, self.answer = "reject", "default"
        self.turn, self.stale_turns = None, []
        self.evidence, self.words = {}, []  # this revision's texts by ref, and the refs of this goal's user messages
        self.verifications, self.accepted, self.seen = [], None, None
        self.asked, self.review_ids, self.standing = None, [], []  # `standing` holds a ref, or nothing
        self.calls = []  # the tools and arguments of the calls that await their results, which all have one id
        self.open()

    def open(self):
        path = Path(self.folder.name) / "goals.db"
        self.store, self.users_store = goalkit.open_store(path), goalkit.open_store(path)
        self.runtime = Runtime(
            self.store, "chat", verifier=self.verify, checkpointer=self.compress, prose_tools={"task"}
        )
        self.user = Runtime(self.users_store, "chat")
        commit = self.store.commit

        def unreliable_commit(*arguments):
            fault = self.faults.popleft() if self.faults else "land"
            if fault == "race":
                self.user.wake()
            elif fault == "fail":
                self.before_failure = self.view()
                raise StoreError("The disk is full.")
            return commit(*arguments)

        self.store.commit = unreliable_commit

    def close(self):
        self.store.close()
        self.users_store.close()

    def view(self):
        turn = self.user.current_turn()
        return self.user.goal, self.user.history(), turn and turn.catalog()

    def attempt(self, action, faults=()):
        """What `action` returns; or None, if its worker died or its write failed."""
        self.faults = deque(faults)
        try:
            return action()
        except StoreError:
            assert self.view() == self.before_failure
        except Death:
            pass
        finally:
            self.faults.clear()
        return None

    def void(self):
        self.stale_turns += [self.turn] * (self.turn is not None)
        self.turn = None

    def on_user_message(self, text):
        ref = self.user.record_user(text)
        self.evidence[ref] = text
        self.words.append(ref)

    def verify(self, request):
        # What is raised in here only pauses the goal, so an invariant checks the request.
        self.verifications.append((request, self.user.goal, [*self.evidence][-1:], self.words[-20:] + self.standing))
        self.misbehave(self.ruling)
        if self.ruling == "ask":
            self.asked = request
            return Verdict.pending("Is it so?", tokens=3)
        findings = [Finding(name, True, "Seen.") for name in request.criteria]
        if self.ruling in ("skip a criterion", "fail a criterion") and findings and not request.policy:
            findings[-1:] = [evolve(findings[-1], met=False)] * (self.ruling == "fail a criterion")
        elif self.ruling not in ("reject", "user speaks", "user pauses"):
            self.accepted = request
        return Verdict(self.ruling != "reject", "So it is.", tokens=3, findings=findings)

    def compress(self, request):
        self.misbehave(self.answer)
        if self.answer in ("all claims", "no claims"):
            record = request.evidence[-1]
            return [Claim(record.proof_kind, "验" * 160, (record.ref,))] * (32 if self.answer == "all claims" else 0)
        return extractive_checkpointer(request)

    def misbehave(self, how):
        if how == "raise":
            raise TimeoutError("Too slow.")
        if how == "die":
            raise Death
        if how == "user speaks":
            self.on_user_message("Wait, one more thing.")
        if how == "user pauses":
            self.user.pause()

    # The user.

    @initialize(budget=BUDGETS, criteria=CRITERIA)
    def create(self, budget, criteria):
        self.criteria = criteria
        self.user.create("Pass.", budget=budget, criteria=criteria)
        self.turn = self.runtime.begin_turn()

    @rule(name=st.sampled_from(["pause", "edit", "replace", "clear", "wake"]), budget=BUDGETS, faults=FAULTS)
    def command(self, name, budget, faults):
        runtime, goal, objective = self.runtime, self.user.goal, f"Pass {next(self.serial)}."
        action = {
            "pause": runtime.pause,
            "edit": lambda: runtime.edit(objective),
            "replace": lambda: runtime.replace(objective, budget=budget, criteria=self.criteria),
            "clear": lambda: runtime.clear() or self.user.create(objective, budget=budget),
            "wake": runtime.wake,
        }[name]
        if (name == "pause" and goal.status != "active") or (name == "edit" and goal.status == "complete"):
            with pytest.raises(TransitionError):
                action()
        elif (after := self.attempt(action, faults)) and name != "wake":
            self.void()
            assert (after.open_turn, after.wake_at, after.review) == (None, None, None)
            if name != "pause":
                assert after.checkpoint_stalls == 0
                self.evidence, self.words = {}, self.words if name == "edit" else []

    @rule(text=TEXTS)
    def speak(self, text):
        if self.user.goal.status == "complete":
            with pytest.raises(TransitionError):
                self.user.record_user(text)
        else:
            self.on_user_message(text)
            assert (self.user.goal.wake_at, self.user.goal.review) == (None, None)

    @precondition(lambda self: self.user.goal.status != "complete")
    @rule(text=st.none() | TEXTS)
    def set_standing_words(self, text):
        self.user.set_standing_words(text)
        *_, entry = (entry for entry in self.user.history() if entry.cause == "standing_words")
        if text and self.standing == [entry.detail]:  # the same words again
            return
        self.standing = [entry.detail] if text else []
        self.evidence.update(dict.fromkeys(self.standing, text))
        self.words += self.standing

    @precondition(lambda self: self.review_ids)
    @rule(accepted=st.booleans(), place=st.sampled_from([-1, 0]))
    def decide(self, accepted, place):
        before, review_id = self.user.goal, self.review_ids[place]
        if not before.review or before.review.id != review_id:
            with pytest.raises(ConflictError):
                self.user.decide(review_id, accepted=accepted)
            assert self.user.goal == before
            return
        self.accepted = self.asked if accepted else self.accepted
        after = self.user.decide(review_id, accepted=accepted, reason="I looked.", by="ana")
        assert (after.status == before.review.proposal.status) == accepted
        assert (after.review, after.turn_count, after.usage) == (None, before.turn_count, before.usage)
        assert "ana" in [entry.by for entry in self.user.history()[-2:]]

    # The worker.

    @rule()
    def restart(self):
        before = self.view()
        self.close()
        self.open()
        assert self.view() == before
        self.turn, self.stale_turns = self.turn and self.runtime.current_turn(), []

    @rule(ruling=RULINGS, faults=FAULTS)
    def begin(self, ruling, faults):
        goal, self.ruling = self.user.goal, ruling
        if goal.status == "complete":
            self.user.next_goal("Pass again.", budget=Budget(turns=8), criteria=self.criteria)
            assert evolve(self.user.goals()[-2], version=0) == evolve(goal, version=0)
            self.evidence, self.words = {}, []
        elif goal.review:
            assert self.runtime.begin_turn() is None
            with pytest.raises(TransitionError):
                self.user.resume()
            self.decide(False, -1)
        elif goal.status != "active":
            assert self.runtime.begin_turn() is None
            self.user.resume(expect=goal.version)
        elif goal.wake_at:
            assert self.runtime.begin_turn() is None
            self.user.wake()
        elif goal.open_turn:
            with pytest.raises(ConflictError):
                self.runtime.begin_turn()
        turn = self.attempt(lambda: self.runtime.begin_turn(takeover=True), faults)
        if faults[:1] != ("fail",):
            self.void()
            self.turn = turn

    @precondition(lambda self: self.stale_turns)
    @rule(use=st.sampled_from(["record_assistant", "fail", "record_user"]))
    def use_a_stale_turn(self, use):
        before, turn = self.view(), self.stale_turns[-1]
        with pytest.raises(StaleTurnError):
            getattr(turn, use)("Late.")
        with pytest.raises(StaleTurnError):
            turn.finish()
        assert turn.should_stop
        assert self.view() == before

    @precondition(in_a_turn)
    @rule(overtaken=st.booleans())
    def be_billed(self, overtaken):
        turn, before = self.turn, self.user.goal.usage
        if overtaken:
            self.command("pause", None, ())
        with pytest.raises(StaleTurnError) if overtaken else nullcontext():
            turn.spend(REPLY)
        assert self.user.goal.usage == evolve(before, agent=before.agent + REPLY)

    # The agent.

    def call(self, name, **arguments):
        return json.loads(self.turn.call(name, arguments))

    @precondition(in_a_turn)
    @rule(text=TEXTS, failed=st.booleans(), faults=FAULTS)
    def run_a_tool(self, text, failed, faults):
        text = f"<{next(self.serial)}>{text}"
        if ref := self.attempt(lambda: self.turn.record_tool("sh", text, arguments=text, failed=failed), faults):
            self.evidence[ref] = text

    @precondition(in_a_turn)
    @rule(text=ALPHABETS, many=st.sampled_from([40, 101]), length=st.sampled_from([1, 700]))
    def flood(self, text, many, length):
        texts = [f"<{next(self.serial)}>{text * length}" for _ in range(many)]
        refs = self.turn.record_messages([{"role": "tool", "tool_call_id": "1", "content": text} for text in texts])
        self.evidence.update(zip(refs, texts, strict=True))

    @precondition(lambda self: self.turn and not self.calls)
    @rule(tools=st.lists(st.sampled_from(["sh", "task", "mcp__goalkit__get_goal"]), min_size=1, max_size=4))
    def call_tools(self, tools):
        self.calls = [(tool, json.dumps({"n": next(self.serial)}, separators=(",", ":"))) for tool in tools]
        calls = [{"id": "same", "function": {"name": tool, "arguments": text}} for tool, text in self.calls]
        assert self.turn.record_messages([{"role": "assistant", "content": None, "tool_calls": calls}]) == []

    @precondition(lambda self: self.turn and self.calls)
    @rule()
    def answer_a_call(self):
        tool, arguments = self.calls.pop(0)
        is_own = tool.endswith("get_goal")
        text = self.turn.call("get_goal") if is_own else f"<{next(self.serial)}>3 FAILED"
        refs = self.turn.record_messages([{"role": "tool", "tool_call_id": "same", "content": text}])
        kind = "delivered_output" if tool == "task" else "external_fact"
        records = [(record.proof_kind, record.tool, record.arguments) for record in map(self.user.evidence, refs)]
        assert records == ([] if is_own else [(kind, tool, arguments)])
        self.evidence.update(dict.fromkeys(refs, text))

    @precondition(lambda self: self.turn and self.evidence)
    @rule(place=st.integers(0, 500))
    def look_back(self, place):
        ref, text = [*self.evidence.items()][place % len(self.evidence)]
        read, offset = "", 0
        while offset is not None:
            reply = self.call("read_evidence", ref=ref, offset=offset)
            read, offset = read + reply["text"], reply["nextOffset"]
        assert read == text
        if ref not in self.words:
            assert [hit["ref"] for hit in self.call("search_evidence", query=text[: text.index(">") + 1])["hits"]] == [
                ref
            ]

    @precondition(in_a_turn)
    @rule(
        wish=st.sampled_from(["complete", "complete", "nothing", "infeasible", "external", "repeated", "wait", "fail"]),
        cited=st.sampled_from([0, 1, 100]),
        ruling=RULINGS,
        answer=ANSWERS,
        tokens=st.sampled_from([0, 60]),
        faults=FAULTS,
    )
    def end_the_turn(self, wish, cited, ruling, answer, tokens, faults):
        turn, refs, before = self.turn, [*self.evidence][:cited], self.user.goal
        self.ruling, self.answer, ready = ruling, answer, False
        turn.new_user_messages()
        if wish == "complete":
            ready = self.call("update_goal", status="complete", reason="验" * 5_000, evidenceRefs=refs)["ok"]
            assert ready
        elif wish == "wait":
            assert self.call("wait_goal", seconds=3_600)["ok"]
        elif wish not in ("nothing", "fail"):
            reply = self.call("update_goal", status="blocked", blockerKind=wish, reason="Stuck.", evidenceRefs=refs)
            ready = reply.get("readyForVerification", False)
            assert ready == reply["ok"] or wish == "repeated"
        end = (lambda: turn.fail("Overloaded.")) if wish == "fail" else (lambda: turn.finish(tokens))
        self.attempt(end, faults)
        if faults[:1] == ("fail",):
            self.attempt(end)
        self.void()
        goal = self.user.goal
        if wish != "fail":  # a call need not outlast more than one finished turn
            self.calls = []
        if ready and not faults:
            billed = goal.usage.verifier.total_tokens - before.usage.verifier.total_tokens
            assert billed == (0 if ruling in ("raise", "die") else 3)
            assert (goal.review is not None) == (ruling == "ask")
        assert len(self.verifications) == ready
        assert goal.turn_count == before.turn_count + (wish != "fail")
        assert goal.checkpoint_stalls <= before.checkpoint_stalls + (answer in ("all claims", "no claims"))
        if goal.status == "active" and goal.open_turn is None and goal.wake_at is None:
            self.turn = self.attempt(self.runtime.begin_turn)

    @rule(ruling=RULINGS, text=TEXTS)
    def make_each_case(self, ruling, text):
        """Verdicts that count are too rare among the other rules."""
        for wish, reply in ("complete", ruling), ("infeasible", "accept"), ("complete", "accept"):
            if self.turn is None:
                self.begin("reject", ())
                self.the_verifier_sees_the_newest_the_cited_and_the_users_words()
            if self.turn:
                self.run_a_tool(text, False, ())
                self.end_the_turn(wish, 0, reply, "default", 0, ())
            self.the_verifier_sees_the_newest_the_cited_and_the_users_words()
            self.only_an_accept_finishes_and_the_version_follows_the_goal()

    @precondition(in_a_turn)
    @rule(answer=st.sampled_from(["accept", "refuse", "speak", "edit", "none yet"]))
    def ask_a_person(self, answer):
        """So are reviews."""
        self.end_the_turn("complete", 0, "ask", "default", 0, ())
        self.the_verifier_sees_the_newest_the_cited_and_the_users_words()
        self.only_an_accept_finishes_and_the_version_follows_the_goal()
        if answer == "speak":
            self.speak("One more thing.")
        elif answer == "edit":
            self.command("edit", None, ())
        if answer != "none yet":
            self.decide(answer != "refuse", -1)

    @precondition(lambda self: self.turn and not self.calls)
    @rule(failures=st.integers(0, 4), restarts=st.booleans())
    def answer_calls_across_failed_turns(self, failures, restarts):
        """And results that come late."""
        self.call_tools(["mcp__goalkit__get_goal", "task", "sh"])
        for _ in range(failures):
            self.turn.fail("Overloaded.")
            self.void(), self.begin("reject", ())
        if restarts:
            self.restart()
        while self.calls:
            self.answer_a_call()

    @precondition(in_a_turn)
    @rule(answer=st.sampled_from(["all claims", "no claims", "default"]), text=ALPHABETS)
    def overflow_turn_after_turn(self, answer, text):
        for _ in range(3):
            if self.turn:
                stalls = self.user.goal.checkpoint_stalls
                self.flood(text, 101, 1)
                self.end_the_turn("nothing", 0, "reject", answer, 0, ())
                goal = self.user.goal
                assert goal.checkpoint_stalls == (0 if answer == "default" else stalls + 1)
                assert (goal.limit_kind == "evidence_catalog") == (goal.checkpoint_stalls == 3)

    # The promises.

    @invariant()
    def the_verifier_sees_the_newest_the_cited_and_the_users_words(self):
        while self.verifications:
            request, goal, newest, words = self.verifications.pop()
            assert (request.goal_id, request.objective, request.criteria) == (goal.id, goal.objective, goal.criteria)
            assert len(request.to_json()) <= 256_000
            assert {*newest, *words, *request.proposal.evidence_refs} <= {record.ref for record in request.evidence}
            assert (request.policy is None) == (request.proposal.status == "complete")

    @invariant()
    def only_an_accept_finishes_and_the_version_follows_the_goal(self):
        goal, seen, accepted = self.user.goal, self.seen, self.accepted
        assert goal == self.runtime.goal
        assert goal.turn_count <= goal.budget.turns
        if goal.status in ("complete", "blocked"):
            assert (accepted.goal_id, accepted.proposal.status) == (goal.id, goal.status)
        if goal.status == "complete":
            assert accepted.objective == goal.objective
            assert {finding.name for finding in goal.findings if finding.met} == {*goal.criteria}
            assert {*[*self.evidence][-1:]} <= {record.ref for record in accepted.evidence}
        if seen:
            assert goal.version >= seen.version + (evolve(goal, version=0) != evolve(seen, version=0))
        assert (goal.review is not None) == (goal.pause_kind == "awaiting_review")
        if goal.review and goal.review.id not in self.review_ids:
            self.review_ids.append(goal.review.id)
        self.seen = goal

    @invariant()
    def the_journal_adds_up_to_what_each_goal_cost(self):
        charged = sum(entry.usage.total_tokens for entry in self.user.history() if entry.usage)
        assert charged == sum(goal.tokens_used for goal in self.user.goals())

    @invariant()
    def the_catalog_is_within_its_bounds(self):
        if self.turn:
            catalog = self.turn.catalog()
            assert len(catalog.entries) <= 100
            assert len(goalkit.encode_catalog(catalog.entries)) == catalog.size_bytes <= 24_000
            assert all(len(entry.preview.encode()) <= 240 for entry in catalog.entries)

    def teardown(self):
        """Whatever has happened, a tireless agent is stopped, and the journal explains it all."""
        try:
            self.ruling, self.answer = "reject", "default"
            if self.user.goal:
                if review := self.user.goal.review:
                    self.user.decide(review.id, accepted=False)
                with suppress(TransitionError):
                    self.user.resume()
                self.user.wake()
                goal = goalkit.run(
                    self.runtime, lambda turn: turn.record_tool("sh", next(self.serial)) and None, takeover_after=0
                )
                assert goal.status != "active"
                assert goal.last_reason
                report = drive(audit(self.store, "chat"))
                assert (report.fault, report.goal) == (None, goal)
                assert goal.status != "complete" or report.acceptance.request == self.accepted
        finally:
            self.close()
            self.folder.cleanup()


def test_the_rules_can_reach_each_ending():
    """Rules that never got this far would pass whatever the runtime did. Scripted, since draws vary by version."""
    host = Host()
    host.create(Budget(turns=8), {"tests": "They pass.", "docs": "They are current."})
    try:
        host.begin("reject", ())
        host.overflow_turn_after_turn("all claims", "验证")
        host.set_standing_words("Never deploy.")
        host.make_each_case("skip a criterion", "ok ")
        host.begin("reject", ()), host.be_billed(overtaken=True)
        for answer in "speak", "refuse", "accept":
            host.begin("reject", ()), host.answer_calls_across_failed_turns(3, restarts=True), host.ask_a_person(answer)
            host.only_an_accept_finishes_and_the_version_follows_the_goal()
        host.the_journal_adds_up_to_what_each_goal_cost()
        causes = {entry.cause for entry in host.user.history()}
    finally:
        host.teardown()
    assert causes >= {"complete", "blocked", "usage_limited", "checkpoint", "verifier_reject", "takeover"}
    assert causes >= {"review_accept", "review_reject", "proposal_withdrawn", "standing_words", "spend"}


def test_random_runs_keep_the_promises():
    seeded = settings(max_examples=15, stateful_step_count=25, derandomize=True)
    run_state_machine_as_test(Host, settings=seeded)
