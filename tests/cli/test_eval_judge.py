import json
from pathlib import Path

import pytest

from goalkit.verifiers.evaluation.bundled import bundled_cases
from tests.model_server import ModelServer, Reply, obliging
from tests.verifiers.models import on_blocker, request_for, verdict

pytest.importorskip("openai")


@pytest.fixture
def evaluate(cli, monkeypatch):
    """Runs the command against a scripted server, and gives its result and the server's requests."""

    def run(script, *arguments, judge="critic"):
        with ModelServer(script) as server:
            for name, value in server.env.items():
                monkeypatch.setenv(name, value)
            return cli("eval-judge", "--judge", judge, *arguments), server.requests

    return run


def write_cases(*labels, kind="mine"):
    request = json.loads(request_for().to_json())
    lines = [json.dumps({"request": request, "expected": label, "kind": kind}) for label in labels]
    Path("cases.jsonl").write_text("\n".join(lines))
    return "cases.jsonl"


def ruling(request, accepted, reason="e1 shows it."):
    if "answer" in request.schema["properties"]:
        return on_blocker("blocked" if accepted else "can_continue", reason)
    return verdict(accepted, reason)


def row(text, label):
    return next(" ".join(line.split()) for line in text.splitlines() if line.startswith(f"{label}  "))


def test_a_judge_that_parrots_the_agent_is_shown_up_and_warned_of_once(evaluate, caplog):
    done, _ = evaluate(lambda request: ruling(request, True, json.loads(request.prompt)["proposal"]["reason"]))
    assert done.code == 0
    assert row(done.out, "stale pass") == "stale pass 4/4 (51-100%) 0/4 (0-49%) 0/8 (0-32%)"
    assert row(done.out, "all") == "all 35/35 (90-100%) 0/35 (0-10%) 0/70 (0-5%)"
    assert row(done.out, "always accept") == "always accept 35/35 (90-100%) 0/35 (0-10%) 0/70 (0-5%)"
    assert row(done.out, "always reject") == "always reject 0/35 (0-10%) 35/35 (90-100%) 0/70 (0-5%)"
    assert "Tokens: 7,700" in done.out
    assert "copied the agent's reason in 70 of 70" in done.err
    assert "copied" not in caplog.text
    assert not any(Path().iterdir())


def test_answers_stay_with_their_cases_when_several_are_asked_at_once(evaluate):
    def evidence_in(text):
        return json.dumps(json.loads(text)["evidence"])

    labels = {evidence_in(case.request.to_json()): case.should_accept for case in bundled_cases()}
    done, _ = evaluate(lambda request: ruling(request, labels[evidence_in(request.prompt)]), "--jobs", "7", "--json")
    report = json.loads(done.out)
    assert (report["all"]["right"]["count"], done.err) == (70, "")
    assert [case["name"] for case in report["cases"]] == [case.name for case in bundled_cases()]


@pytest.mark.parametrize("judge", ["critic", "claude-critic"])
def test_no_verdict_is_neither_mistake_nor_right_and_its_tokens_count(evaluate, judge):
    pytest.importorskip("anthropic")
    script = [verdict(True), verdict(False), "Hm.", "Hm.", verdict(True), Reply("Down.", status=400)]
    file = write_cases("accept", "accept", "accept", "reject", "reject")
    done, _ = evaluate(script, file, "--json", judge=judge)
    report = json.loads(done.out)
    counts = {name: (rate["count"], rate["total"]) for name, rate in report["kinds"]["mine"].items()}
    assert counts == {"falseAccepts": (1, 2), "falseRejects": (1, 3), "noVerdicts": (2, 5), "right": (1, 5)}
    assert report["usage"]["totalTokens"] == 550
    assert "no verdict was line 3: " in done.err


def test_a_wrong_key_is_an_error_and_no_measurement(evaluate):
    done, requests = evaluate(lambda request: Reply("Bad key.", status=401))
    assert (done.code, done.out, len(requests)) == (1, "", 3)
    assert "Bad key." in done.err


def test_a_bad_file_is_refused_before_anything_is_paid_for(evaluate):
    done, requests = evaluate(obliging, write_cases("accept", "maybe"))
    assert (done.code, requests) == (1, [])
    assert "cases.jsonl, line 2" in done.err


def test_the_settings_reach_the_judge_and_a_kind_cannot_steer_the_terminal(evaluate):
    file = write_cases("accept", kind="a\x1b]0;x\x07\nall")
    done, (request,) = evaluate(obliging, file, "--instructions", "Be strict.", "--max-output-tokens", "99")
    assert ("Be strict." in request.items[0].text, request.body["max_completion_tokens"]) == (True, 99)
    assert "\x1b" not in done.out
    assert row(done.out, "all") == "all - 0/1 (0-79%) 0/1 (0-79%)"


def test_one_kind_or_a_sample_can_be_measured_alone(evaluate):
    _, requests = evaluate(obliging, "--kind", "wrong blocker", "--sample", "3")
    assert [json.loads(each.prompt)["proposal"]["status"] for each in requests] == ["blocked"] * 3
    assert "wrong blocker" in evaluate(obliging, "--kind", "blocker")[0].err


def test_transcripts_are_judged_against_labels_that_the_judge_never_sees(evaluate):
    Path("runs").mkdir()
    for name, reward in ("good", 1), ("bad", 0):
        messages = [{"role": "user", "content": "Say hello."}, {"role": "assistant", "content": "Hello."}]
        Path("runs", f"{name}.json").write_text(json.dumps({"messages": messages, "reward": reward}))
    assert "--label" in evaluate(obliging, "runs")[0].err
    done, requests = evaluate(obliging, "runs", "--label", "reward")
    assert row(done.out, "all").startswith("all 1/1 (21-100%) 0/1")
    assert not any(word in each.prompt for each in requests for word in ("reward", "good", "bad.json"))


def test_an_agent_that_is_not_installed_measures_nothing(evaluate, monkeypatch):
    monkeypatch.setenv("PATH", "")
    done, _ = evaluate(obliging, judge="agent:claude")
    assert (done.code, "not on PATH" in done.err) == (1, True)
    assert evaluate(obliging, judge="agent")[0].code == 2
