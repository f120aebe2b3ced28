"""A coding agent as the judge, with the stand-ins of the presets' tests."""

# ruff: noqa: F811 (each test names the imported fixtures)

import json
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

import pytest

from goalkit import VerificationRequest, VerifierError
from goalkit.coding_agents.table import NAMES, coding_agent
from goalkit.providers.errors import read_exception
from goalkit.supervise.agent_judge import AgentJudge
from tests.coding_agents.samples import Claude, Codex, Gemini, Qwen, text
from tests.supervise.preset.conftest import agents, cli  # noqa: F401 (fixtures)

pytestmark = pytest.mark.usefixtures("agents")

DIFF = "@@ -1 +1 @@\n+@cache"
REQUEST = VerificationRequest.from_json(
    json.dumps(
        {
            "objective": "Cache the sums",
            "proposal": {"status": "complete", "reason": "The check passes."},
            "evidence": [{"ref": "e1", "proofKind": "external_fact", "tool": "workspace", "content": DIFF}],
        }
    )
)
ACCEPT = json.dumps({"reason": "e1 adds the cache.", "accepted": True})


def says(words, name="claude"):
    return {
        "claude": [Claude.start(), Claude.reply("m1", text(words)), Claude.end(1)],
        "codex": [Codex.start(), Codex.item("i1", "agent_message", text=words), Codex.end(1)],
        "qwen": [Qwen.start(), Qwen.reply("m1", text(words)), Qwen.end(1)],
        "gemini": [Gemini.start(), Gemini.delta(words), Gemini.end(1)],
    }[name]


def judge(name="claude", command=None):
    return AgentJudge(name, Path.cwd(), 60, command)(REQUEST)


@pytest.mark.parametrize("name", NAMES)
def test_each_agent_gives_a_verdict_in_a_new_session_with_no_tools_of_the_goal(agents, name):
    agents.plan(says(ACCEPT, name))
    verdict = judge(name)
    assert (verdict.accepted, verdict.reason, verdict.usage.total_tokens) == (True, "e1 adds the cache.", 1050)
    [start] = agents.starts
    assert not {"--yolo", "acceptEdits", "workspace-write", "--resume", "--mcp-config"} & {*start["arguments"]}
    assert "@" not in start["prompt"]
    assert json.loads(start["prompt"].splitlines()[-1])["evidence"][0]["content"] == DIFF


def test_the_judge_has_a_copy_in_which_nothing_steers_it_and_nothing_leads_out(agents, monkeypatch):
    steering = ["CLAUDE.md", "lib/deep/agents.md", ".claude/settings.json", "lib/.gemini/settings.json", ".mcp.json"]
    for name in ["lib/sums.py", ".env", "build/out", *steering]:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("original")
    Path(".gitignore").write_text("build/")
    Path("way-out").symlink_to(Path("lib/sums.py").resolve())
    subprocess.run(["git", "init", "-q"], check=True)
    for name in ("GOALKIT_STORE", "GOALKIT_KEY", "GOALKIT_JUDGE_KEY"):
        monkeypatch.setenv(name, "the-goals-own")
    look = 'pwd > "$HOME/folder"; env > "$HOME/env"; find . ! -type d > "$HOME/files"'
    agents.plan([["shell", f"{look}; find . ! -type d -exec sh -c 'echo changed > $0' {{}} ';'"], *says(ACCEPT)])
    judge()
    assert {name.removeprefix("./project/") for name in (agents.home / "files").read_text().split()} == {
        *("lib/sums.py", ".gitignore", "way-out.copy", "CLAUDE.md.copy", "lib/deep/agents.md.copy"),
        *(".claude.copy/settings.json", "lib/.gemini.copy/settings.json", ".mcp.json.copy"),
    }
    assert Path("lib/sums.py").read_text() == "original"
    assert "the-goals-own" not in (agents.home / "env").read_text()
    assert not Path((agents.home / "folder").read_text().strip()).exists()


@pytest.mark.parametrize("reply", ["Looks good: no rate limit.", f"It says {ACCEPT}", '{"reason": "x", "accepted": 1}'])
def test_anything_else_is_no_verdict_and_its_tokens_count(agents, reply):
    agents.plan(says(reply))
    with pytest.raises(VerifierError, match="no verdict") as raised:
        judge()
    assert (raised.value.usage.total_tokens, read_exception(raised.value).kind) == (2100, "other")


def test_a_bad_reply_is_asked_for_again_with_its_fault(agents):
    agents.plan(says("Yes."), says(ACCEPT))
    assert judge().accepted
    assert ["not one bare JSON value" in start["prompt"] for start in agents.starts] == [False, True]


def test_a_verdict_from_a_run_that_failed_is_none(agents):
    agents.plan([*says(ACCEPT), ["exit", 3]])
    with pytest.raises(VerifierError, match="exited with code 3"):
        judge()


def test_a_usage_limit_is_a_wait(agents):
    agents.plan([Claude.start(), Claude.end(0, is_error=True, api_error_status=429, result="Try again in 2 hours.")])
    with pytest.raises(VerifierError) as raised:
        judge()
    error = read_exception(raised.value)
    assert (error.kind, error.retry_after) == ("limit", 7200)


@pytest.mark.parametrize(
    ("name", "given", "program", "model"),
    [
        ("claude", "claude --dangerously-skip-permissions --model=small", "claude", "--model small"),
        ("claude", "npx --yes @anthropic-ai/claude-code --add-dir /", "npx --yes @anthropic-ai/claude-code", ""),
        ("codex", "nice codex exec -s danger-full-access -c model=a -c notify=[]", "nice codex", "-c model=a"),
        ("gemini", "python -I wrapper.py --yolo -m gemini-3", "python -I wrapper.py", "-m gemini-3"),
    ],
)
def test_the_judge_keeps_the_program_and_the_model_of_the_users_command_and_no_more(name, given, program, model):
    agent = coding_agent(name)
    expected = agent.command([*program.split(), *agent.judge.arguments, *model.split()], None, None)
    assert agent.judge_command(shlex.split(given)) == expected


def test_a_relative_path_to_the_program_still_names_it(agents):
    agents.plan(says(ACCEPT))
    assert judge(command=[os.path.relpath(agents.home / "claude")]).accepted


def test_a_missing_program_or_an_unusable_temporary_folder_is_named(monkeypatch):
    with pytest.raises(VerifierError, match="`no-such-claude` is not on PATH"):
        judge(command=["no-such-claude"])
    with monkeypatch.context() as patch:
        patch.setattr(tempfile, "tempdir", "/dev/null/full")
        with pytest.raises(VerifierError, match=r"/dev/null/full.* which TMPDIR sets"):
            judge()
