"""`goalkit run --acp`, through the real SDK, with a stand-in for the agent."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.supervise.preset.conftest import cli, facts, failures, recorded  # noqa: F401 (fixtures)

pytest.importorskip("acp")


class Agent:
    def __init__(self, shell, folder):
        self._shell, self.folder = shell, folder

    def run(self, *prompts, flags=("--max-turns", "1"), objective=("Fix it",)):
        (self.folder / "prompts.json").write_text(json.dumps(prompts))
        (self.folder / "log.jsonl").write_text("")
        command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("fake_agent.py")), str(self.folder)]
        return self._shell("run", *objective, "--acp", shlex.join(command), "--check", "false", *flags)

    @property
    def received(self):
        return [json.loads(line) for line in (self.folder / "log.jsonl").read_text().splitlines()]

    @property
    def methods(self):
        return [message["method"].removeprefix("session/") for message in self.received if "method" in message]


@pytest.fixture
def agent(cli, tmp_path_factory):  # noqa: F811
    return Agent(cli, tmp_path_factory.mktemp("agent"))


def say(text, **fields):
    return {"sessionUpdate": "agent_message_chunk", "content": {"type": "text", "text": text}, **fields}


def call(call_id, title, kind, output, status="completed", **fields):
    content = [{"type": "content", "content": {"type": "text", "text": output}}]
    return [
        {"sessionUpdate": "tool_call", "toolCallId": call_id, "title": title, "kind": kind, "status": "pending"},
        {"sessionUpdate": "tool_call_update", "toolCallId": call_id, "status": status, "content": content, **fields},
    ]


def end(**usage):
    return {"result": {"stopReason": "end_turn", "usage": {"outputTokens": 50, "totalTokens": 1050, **usage}}}


def test_calls_are_facts_and_words_stay_words_over_one_session(agent):
    first = [
        say("Look"),
        say("ing."),
        *call("1", "make test", "execute", "2 failed", "failed"),
        {"sessionUpdate": "new"},
    ]
    read_back = call("2", "goalkit/read_evidence", "other", '{"ok":true,"text":"All pass."}')
    done = agent.run(first, [*read_back, *call("3", "Delegate", "think", "All pass.")], flags=("--max-turns", "2"))
    assert [record.content for record in recorded()] == ["Looking.", "2 failed", "All pass."]
    assert [(fact.arguments, fact.failed) for fact in facts()] == [('{"command": "make test"}', True)]
    assert agent.methods == ["initialize", "new", "prompt", "prompt"]
    assert (done.out.count("update of type new"), "Traceback" in done.err) == (1, False)


def test_an_exit_code_and_output_that_are_only_in_the_metadata_are_read(agent):
    start, finish = call("1", "make", "execute", "", _meta={"terminal_exit": {"exit_code": 2}})
    delta = {**start, "sessionUpdate": "tool_call_update", "_meta": {"terminal_output_delta": {"data": "ab"}}}
    agent.run([start, delta, delta, finish])
    assert [(fact.content, fact.failed) for fact in facts()] == [("abab\nExit code: 2", True)]


@pytest.mark.parametrize(
    "steps",
    [
        [end(inputTokens=1000, cachedReadTokens=400)],
        [end(inputTokens=600, cachedReadTokens=400)],
        [say("", _meta=end(inputTokens=1000)["result"]), end(inputTokens=1000)],
    ],
    ids=["input with cached", "input without cached", "told twice"],
)
def test_tokens_count_once(cli, agent, steps):  # noqa: F811
    agent.run(steps, flags=("--max-turns", "2"))
    assert cli.goal["tokensUsed"] == 2100


@pytest.mark.parametrize(
    ("flags", "granted"), [((), "g"), (("--acp-allow", "edit"), "eg"), (("--acp-allow", "all"), "exgt")]
)
def test_only_what_the_user_allowed_and_the_goals_tools_are_granted_and_only_once(agent, flags, granted):
    calls = [
        {"toolCallId": "e", "kind": "edit"},
        {"toolCallId": "x", "kind": "execute", "title": "make"},
        {"toolCallId": "g", "kind": "other", "name": "mcp__goalkit__get_goal"},
        {"toolCallId": "t", "kind": "other", "title": "mcp__goalkit__get_goal"},
    ]
    done = agent.run([["ask", each] for each in calls], flags=("--max-turns", "1", *flags))
    answers = {each["id"]: each["result"]["outcome"]["optionId"] for each in agent.received if "result" in each}
    assert answers == {name: "allow_once" if name in granted else "reject_once" for name in "exgt"}
    assert ("--acp-allow execute" in done.out) == ("x" not in granted)


@pytest.mark.parametrize(("is_lost", "methods"), [(False, ["load"]), (True, ["load", "new"])])
def test_a_restart_loads_the_session_and_records_none_of_its_replay(cli, agent, is_lost, methods):  # noqa: F811
    agent.run([say("One.")])
    cli("resume")
    if is_lost:
        (agent.folder / "lost").touch()
    agent.run([say("Two.")], flags=(), objective=())
    assert agent.methods == ["initialize", *methods, "prompt"]
    assert [record.content for record in recorded()] == ["One.", "Two."]


def test_a_spent_token_budget_cancels_the_prompt(cli, agent):  # noqa: F811
    busy = [say("", _meta=end(inputTokens=1000)["result"]), *call("1", "ls", "execute", "a"), ["await cancel"]]
    agent.run(busy, [say("So far.")], flags=("--max-tokens", "1000"))
    assert agent.methods[2:] == ["prompt", "cancel", "prompt"]
    assert cli.goal["limitKind"] == "token_budget"


@pytest.mark.parametrize(
    ("step", "reason", "wait"),
    [
        ({"error": {"code": -32603, "message": "Internal", "data": {"details": "400 Bad"}}}, "Internal: 400 Bad", None),
        ({"error": {"code": 429, "message": "Try again in 1h."}}, "Try again in 1h.", pytest.approx(3600, abs=120)),
        ({"error": {"code": 503, "message": "Busy."}}, "Busy.", None),
        ({"result": {"stopReason": 5}}, "does not follow the protocol", None),
        (["exit", "Out of memory."], "exited with code 1: Out of memory.", None),
        (["hang"], "timed out after 1 s", None),
    ],
)
def test_a_failure_is_reported_with_its_cause(agent, failures, step, reason, wait):  # noqa: F811
    agent.run([step], flags=("--turn-timeout", "1s") if step == ["hang"] else ())
    assert reason in failures[0]
    assert failures[1:] == [wait, {"Try again in 1h.": "limit", "Busy.": "outage"}.get(reason, "other")]


def test_a_session_that_is_too_long_is_dropped(cli, agent):  # noqa: F811
    too_long = {"error": {"code": 400, "message": "Prompt is too long"}}
    agent.run([say("One.")], [too_long], [say("Two.")], flags=("--max-turns", "2"))
    assert agent.methods == ["initialize", "new", "prompt", "prompt", "initialize", "new", "prompt"]
    assert cli.goal["turnCount"] == 2


def test_with_fresh_session_each_turn_has_a_new_one(agent):
    agent.run([say("One.")], flags=("--max-turns", "2", "--fresh-session"))
    assert agent.methods == ["initialize", "new", "prompt"] * 2


def test_the_cost_that_the_agent_reports_for_its_session_stops_a_capped_goal(cli, agent):  # noqa: F811
    def turn(usd):
        cost = {"sessionUpdate": "usage_update", "used": 1, "size": 9, "cost": {"amount": usd, "currency": "USD"}}
        return [*call("1", "ls", "execute", f"file-{usd}"), cost, end(inputTokens=1000)]

    agent.run(turn(0.4), turn(0.8), turn(1.2), turn(1.3), flags=("--max-cost", "1"))
    assert (agent.methods.count("prompt"), cli.goal["limitKind"]) == (4, "cost_budget")


def test_an_agent_that_reports_nothing_is_not_taken_to_be_free(cli, agent):  # noqa: F811
    done = agent.run([say("One.")], flags=("--max-cost", "1"))
    assert (cli.goal["limitKind"], done.out.count("reported no tokens")) == ("cost_budget", 1)
