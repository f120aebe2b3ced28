"""Whatever enters a goal, by any route: it is redacted, it is within its limit, and it can be read back."""

import io
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import goalkit
from goalkit import Budget, Claim, Finding, GoalkitError, Limits, Runtime, Usage, Verdict, VerifierError
from goalkit.audit.auditor import audit
from goalkit.drivers.sync import drive
from goalkit.runtime.supervision import SupervisedTurn
from tests.runtime.goals import DONE, start

LIMITS = Limits(
    objective_bytes=500,
    record_bytes=500,
    reason_bytes=500,
    stored_reason_bytes=500,
    criteria_bytes=500,
    finding_bytes=500,
    checkpoint_bytes=500,
    checkpoint_percent=1,
    back_off_seconds=0,
)
# A stored text is at most a limit above, with a few fixed words before it.
LONGEST_BYTES = 600


class Host:
    """A goal in a running turn, whose verifier and checkpointer answer what a route tells them to."""

    def __init__(self, store, redact=None):
        self.store, self.requests, self.answer = store, [], None
        self.runtime = Runtime(store, "chat", verifier=self.ask, checkpointer=self.ask, limits=LIMITS, redact=redact)
        self.runtime.create("Ship it")
        self.turn = self.runtime.begin_turn()

    def ask(self, request):
        self.requests.append(repr(request))
        answer = self.answer(request) if callable(self.answer) else self.answer
        if isinstance(answer, Exception):
            raise answer
        return answer

    def judge(self, answer):
        self.answer = answer
        self.turn.call("update_goal", DONE)
        return self.turn.finish()

    def checkpoint(self, answer):
        self.answer = answer
        self.turn.record_tool("sh", "ok"), self.turn.finish()

    def exported(self):
        goalkit.export_conversation(self.store, "chat", file := io.BytesIO())
        return file.getvalue()


def call(id="c", name="sh", arguments="{}"):
    function = {"name": name, "arguments": arguments}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function}]}


def raising(error):
    def agent(turn):
        raise error

    return agent


TEXT_ROUTES = {
    "objective": lambda h, text: h.runtime.replace(text),
    "edit": lambda h, text: h.runtime.edit(text),
    "criterion": lambda h, text: h.runtime.edit(criteria={"name": text}),
    "criterion's name": lambda h, text: h.runtime.edit(criteria={text: "It holds."}),
    "pause": lambda h, text: h.runtime.pause(reason=text),
    "by": lambda h, text: h.runtime.wake(by=text),
    "takeover": lambda h, text: (h.turn.finish(), h.runtime.begin_turn(takeover=text)),
    "user": lambda h, text: h.runtime.record_user(text),
    "standing words": lambda h, text: h.runtime.set_standing_words(text),
    "user in a turn": lambda h, text: h.turn.record_user(text),
    "prose": lambda h, text: h.turn.record_assistant(text),
    "output": lambda h, text: h.turn.record_tool("sh", text),
    "JSON output": lambda h, text: h.turn.record_tool("sh", {"deep": [text]}),
    "arguments": lambda h, text: h.turn.record_tool("sh", "ok", arguments={"key": text}),
    "tool": lambda h, text: h.turn.record_tool(text, "ok"),
    "sub-agent": lambda h, text: h.turn.record_tool("sh", "ok", agent=text),
    "message": lambda h, text: h.turn.record_messages([{"role": "assistant", "content": text}]),
    "open call": lambda h, text: h.turn.record_messages([call(arguments=json.dumps({"key": text}))]),
    "open call's id": lambda h, text: h.turn.record_messages([call(id=text)]),
    "open call's tool": lambda h, text: h.turn.record_messages([call(name=text)]),
    "proposal": lambda h, text: h.turn.call("update_goal", {**DONE, "reason": text}),
    "padded proposal": lambda h, text: h.turn.call("update_goal", {**DONE, "reason": f"Done.{' ' * len(text)}"}),
    "wait": lambda h, text: h.turn.call("wait_goal", {"seconds": 1, "reason": text}),
    "advice": lambda h, text: SupervisedTurn(h.turn).advise(text),
    "failure": lambda h, text: h.turn.fail(text),
    "usage limit": lambda h, text: h.turn.fail(text, retry_after=1),
    "agent's error": lambda h, text: goalkit.run(h.runtime, raising(OSError(text))),
    "model": lambda h, text: h.turn.spend(Usage(1, model=text)),
    "verdict": lambda h, text: h.judge(Verdict(False, text)),
    "finding": lambda h, text: h.judge(Verdict(True, "Fine.", findings=[Finding(text, False, text)])),
    "question": lambda h, text: h.judge(Verdict.pending(text)),
    "decision": lambda h, text: h.runtime.decide(h.judge(Verdict.pending("?")).review.id, accepted=False, reason=text),
    "verifier's error": lambda h, text: h.judge(VerifierError(text, tokens=Usage(1, model=text))),
    "claim": lambda h, text: h.checkpoint([Claim("external_fact", text, ("e1",))]),
    "claim's source": lambda h, text: h.checkpoint([Claim("external_fact", "It passed.", (text,))]),
    "checkpointer's error": lambda h, text: h.checkpoint(OSError(text)),
}
NUMBER_ROUTES = {
    "spend": lambda h, number: h.turn.spend(number),
    "usage": lambda h, number: h.turn.spend(Usage(output_tokens=number)),
    "finish": lambda h, number: h.turn.finish(number),
    "retry_after": lambda h, number: h.turn.fail("Quota.", retry_after=number),
    "wait": lambda h, number: h.turn.call("wait_goal", {"seconds": number}),
    "expect": lambda h, number: h.runtime.wake(expect=number),
    "tokens budget": lambda h, number: h.runtime.set_budget(Budget(tokens=number)),
    "seconds budget": lambda h, number: h.runtime.replace("Other", budget=Budget(seconds=number)),
    "verdict": lambda h, number: h.judge(Verdict(True, "Fine.", number)),
    "verifier's error": lambda h, number: h.judge(VerifierError("Down.", tokens=number)),
    "checkpointer": lambda h, number: h.checkpoint(lambda request: request.spend(number)),
}


def texts_in(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts_in(item)
    elif isinstance(value, str):
        yield value


def assert_bounded_and_readable(host):
    exported = host.exported()
    assert (
        max(len(text.encode()) for line in exported.splitlines() for text in texts_in(json.loads(line)))
        <= LONGEST_BYTES
    )
    with goalkit.open_store(":memory:") as other:
        goalkit.import_conversation(other, io.BytesIO(exported))
        copy = Runtime(other, "chat")
        assert (copy.goals(), copy.history()) == (host.runtime.goals(), host.runtime.history())
        assert drive(audit(other, "chat")).fault is None


any_text = st.builds(
    lambda piece, times: piece * times, st.text(st.characters(), min_size=1, max_size=4), st.sampled_from([1, 60, 3000])
)


@pytest.mark.parametrize("route", TEXT_ROUTES)
@settings(max_examples=6)
@given(text=any_text)
def test_no_stored_text_passes_its_limit_and_all_reads_back(route, text):
    host = Host(goalkit.open_store(":memory:"))
    with suppress(GoalkitError):
        TEXT_ROUTES[route](host, text)
    assert_bounded_and_readable(host)


@pytest.mark.parametrize("route", NUMBER_ROUTES)
def test_a_number_is_refused_or_reads_back(route):
    for number in (
        None,
        float("nan"),
        float("inf"),
        -1,
        0.5,
        2.0,
        True,
        "1",
        2**63 - 1,
        2**64,
        1e308,
        10**400,
        10**5000,
    ):
        host = Host(goalkit.open_store(":memory:"))
        with suppress(GoalkitError):
            NUMBER_ROUTES[route](host, number)
        assert_bounded_and_readable(host)
        assert host.runtime.goal.tokens_used >= 0


@pytest.mark.parametrize("route", TEXT_ROUTES)
@pytest.mark.parametrize("padding", ["", "." * 240], ids=["alone", "where a cut falls"])
def test_a_secret_is_neither_stored_nor_judged(store, route, padding):
    secret = 'SECRET"\n验\\SECRET'  # JSON spells this differently
    host = Host(store, redact=lambda text: text.replace(secret, "[hidden]"))
    with suppress(GoalkitError):
        TEXT_ROUTES[route](host, f"{padding}{secret}{padding * 2}")
    assert "SECR" not in host.exported().decode() + "".join(host.requests)
    assert_bounded_and_readable(host)


@pytest.mark.parametrize(
    "form",
    ["[" * 600 + "%s" + "]" * 600, '{"a": 1}\n{"b": %s}\n', '{"a": %s, "a": 1.10}', "{%s: 1}", '[%s, "cut sho'],
    ids=["deep", "lines", "repeated key", "key", "cut short"],
)
def test_an_escaped_secret_is_redacted_in_any_json_and_the_rest_stays_as_it_was(store, form):
    secret = 'SECRET"\n验'
    runtime = start(store, redact=lambda text: text.replace(secret, "[hidden]"))
    ref = runtime.begin_turn().record_tool("cat", form % json.dumps(secret))
    assert runtime.evidence(ref).content == form % '"[hidden]"'


@pytest.mark.parametrize("route", TEXT_ROUTES)
def test_if_redact_raises_the_text_is_not_stored(store, route):
    def redact(text):
        if "SECRET" in text:
            raise LookupError(f"cannot clean {text}")
        return text

    host = Host(store, redact)
    with suppress(LookupError):
        TEXT_ROUTES[route](host, "SECRET")
    assert b"SECRET" not in host.exported()
