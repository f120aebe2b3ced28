import json
import os
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from goalkit.cli.judge import ModelJudge
from tests.model_server import ModelServer, Reply, obliging
from tests.process.processes import eventually, is_gone, pid_in
from tests.verifiers.models import on_blocker, request_for, verdict

pytest.importorskip("openai")
pytest.importorskip("anthropic")

NEVER = Reply(verdict(True), delay_seconds=600)


@pytest.fixture
def serve(cli, monkeypatch):
    """Gives a scripted server, at which both SDKs then point."""

    def start(script):
        server = stack.enter_context(ModelServer(script))
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        return server

    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    with ExitStack() as stack:
        yield start


def line(*flags, agent="echo A poem.", check=None, judge="critic"):
    checking = ["--check", shlex.join(["sh", "-c", check])] if check else []
    return ["run", "Write", "--agent", shlex.join(["sh", "-c", agent]), "--judge", judge, *checking, *flags]


def test_an_agent_that_knows_nothing_of_goalkit_is_judged_after_each_turn(cli, serve):
    server = serve([verdict(False, "It needs a frog."), verdict(True, "A fine frog.")])
    done = cli(*line(agent="grep -q frog && echo A frog. || echo A pond."))
    assert (done.code, cli.goal["turnCount"], cli.goal["tokensUsed"]) == (0, 2, 220)
    assert "A fine frog." in done.out
    evidence = json.loads(server.requests[1].prompt)["evidence"]
    assert [record["content"] for record in evidence] == ["A pond.\n", "A frog.\n"]


def test_an_agent_that_only_repeats_itself_is_paused(cli, serve):
    serve(lambda request: verdict(False))
    assert (cli(*line()).code, cli.goal["pauseKind"]) == (5, "idle")


def test_a_turn_that_asks_to_wait_is_not_judged(cli, serve):
    server = serve(obliging)
    assert cli(*line("--max-turns", "1", agent="""goalkit tool wait_goal '{"seconds": 1}'""")).code == 4
    assert not server.requests


def test_the_judge_is_asked_only_once_the_check_passes(cli, serve):
    server = serve([verdict(False), verdict(True)])
    assert cli(*line(agent="echo x >> turns", check="test $(wc -l < turns) -gt 1")).code == 0
    assert (cli.goal["turnCount"], len(server.requests)) == (3, 2)
    assert json.loads(server.requests[0].prompt)["evidence"][-1]["tool"] == "check"


def test_the_judge_cannot_overrule_a_failing_check(cli, serve):
    server = serve(obliging)
    claim = """goalkit tool update_goal '{"status": "complete", "reason": "Trust me."}'"""
    assert cli(*line("--max-turns", "1", agent=claim, check="false")).code == 4
    assert not server.requests


def test_the_judge_decides_a_blocker(cli, serve):
    serve([on_blocker("blocked", "There is no such file.")])
    blocker = json.dumps({"status": "blocked", "blockerKind": "infeasible", "reason": "Gone."})
    assert cli(*line(agent=f"goalkit exec -- ls gone; goalkit tool update_goal '{blocker}'", check="false")).code == 3
    assert cli.goal["lastReason"].startswith("There is no such file.")


@pytest.mark.parametrize(
    ("name", "api", "model"),
    [
        ("gpt-5", "chat", "gpt-5"),
        ("qwen3:8b", "chat", "qwen3:8b"),
        ("claude-sonnet-5", "messages", "claude-sonnet-5"),
        ("openai:claude-sonnet-5", "chat", "claude-sonnet-5"),
        ("anthropic:qwen3:8b", "messages", "qwen3:8b"),
    ],
)
def test_the_name_chooses_the_sdk(cli, serve, name, api, model):
    server = serve(obliging)
    assert cli(*line(judge=name)).code == 0
    assert [(request.api, request.body["model"]) for request in server.requests] == [(api, model)]


@pytest.mark.parametrize("key", ["", "the-judges-key"])
@pytest.mark.parametrize(("sdk", "path"), [("openai", "/v1"), ("anthropic", "")])
def test_a_server_of_ones_own_gets_the_judges_key_alone_and_needs_none(serve, monkeypatch, sdk, path, key):
    server = serve(obliging)
    for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"{sdk.upper()}_{name}", "not-for-you")
    monkeypatch.setenv(f"{sdk.upper()}_CUSTOM_HEADERS", "X-Gateway: not-for-you\nauthorization: not-for-you")
    monkeypatch.setenv("GOALKIT_JUDGE_KEY", key)
    assert ModelJudge.named(f"{sdk}:local", server.url + path, 60).verdict(request_for(), lambda: False).accepted
    assert "not-for-you" not in str(server.requests[0].headers)
    assert key in str(server.requests[0].headers)


def test_the_judges_key_comes_before_the_sdks_and_reaches_no_agent_or_check(cli, serve, monkeypatch):
    server = serve(obliging)
    monkeypatch.setenv("GOALKIT_JUDGE_KEY", "the-judges-key")
    assert cli(*line(agent="env > agent", check="env > check")).code == 0
    assert "the-judges-key" in str(server.requests[0].headers)
    assert "the-judges-key" not in Path("agent").read_text() + Path("check").read_text()


@pytest.mark.parametrize("sdk", ["openai", "anthropic"])
def test_a_missing_key_is_named_before_the_agent_starts(cli, serve, monkeypatch, sdk):
    serve([])
    monkeypatch.delenv(f"{sdk.upper()}_API_KEY")
    monkeypatch.delenv(f"{sdk.upper()}_BASE_URL")
    done = cli(*line(judge=f"{sdk}:x", agent="touch ran; false"))
    assert (done.code, os.listdir()) == (2, [])
    assert f"{sdk.upper()}_API_KEY" in done.err


def test_a_missing_sdk_says_what_to_install(cli, serve, monkeypatch):
    serve([])
    monkeypatch.setitem(sys.modules, "anthropic", None)
    done = cli(*line(judge="claude-x"))
    assert (done.code, os.listdir()) == (1, [])
    assert ".[anthropic]" in done.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--check COMMAND, --judge"),
        (["--judge", " "], "--judge is blank"),
        (["--judge", "openai:"], "--judge is blank"),
        (["--judge", "m", "--check", ""], "--check is blank"),
        (["--judge", "m", "--base-url", "127.0.0.1:8080"], "--base-url must"),
        (["--judge", "m", "--base-url", "http://127.0.0.1:port"], "--base-url must"),
        (["--judge", "m", "--base-url", ""], "--base-url must"),
        (["--judge", "m", "--judge-bytes", "100"], "8000 or more"),
        (["--check", "true", "--judge-timeout", "5"], "--judge-timeout needs --judge"),
    ],
)
def test_a_bad_judge_is_named_before_anything_is_stored(cli, serve, flags, cause):
    serve([])
    done = cli("run", "Work", "--agent", "false", *flags)
    assert (done.code, os.listdir()) == (2, [])
    assert cause in done.err


def test_a_request_too_long_is_mended_by_the_flag_that_the_error_names(cli, serve):
    def small(request):
        return Reply("prompt is too long", status=400) if len(request.prompt) > 8000 else verdict(True)

    serve(small)
    agent = "echo x >> turns; seq 5000"
    done = cli(*line(agent=agent))
    assert (done.code, cli.goal["pauseKind"]) == (5, "verifier_error")
    assert "--judge-bytes" in done.out
    cli("resume")
    assert cli(*line("--judge-bytes", "8000", agent=agent)).code == 0
    assert Path("turns").read_text() == "x\n"


def test_the_timeout_is_a_flag(cli, serve):
    serve(lambda request: NEVER)
    assert cli(*line("--judge-timeout", "0.05")).code == 5
    assert "timed out after 0.05 s" in cli.goal["lastReason"]


@pytest.mark.parametrize(("how", "busy"), [("pause", "model"), ("signal", "check")])
def test_a_stop_ends_whichever_part_of_the_verdict_is_at_work(cli, serve, how, busy):
    server = serve([NEVER])
    check = "true" if busy == "model" else "mkdir once || { sleep 600 & echo $! > pid; wait; }"
    process = cli.start(*line(check=check))
    eventually(lambda: server.requests or Path("pid").exists())
    pid = busy == "check" and pid_in(Path("pid"))
    if how == "pause":
        cli("pause")
    else:
        process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=30)
    assert (process.returncode, errors, cli.goal["pauseKind"]) == (5, "", "user")
    eventually(lambda: not pid or is_gone(pid))


def test_only_a_judge_loads_an_sdk():
    code = (
        "import sys, goalkit.cli; goalkit.ModelVerifier; sys.exit(bool({'openai', 'anthropic'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_refused_schema_is_remembered_from_one_turn_to_the_next(cli, serve):
    server = serve([Reply("No json_schema here.", status=400), verdict(False), verdict(True)])
    assert cli(*line()).code == 0
    assert [request.schema is not None for request in server.requests] == [True, False, False]


def test_the_user_is_warned_of_a_judge_that_copies_the_proposal(cli, serve, caplog):
    serve(lambda request: verdict(True, json.loads(request.prompt)["proposal"]["reason"]))
    assert "copied the agent's reason" in cli(*line()).err + caplog.text
