"""The real programs against a scripted model. They need Linux and Node 22, and no account:

    npm install --prefix /tmp/agents @anthropic-ai/claude-code @openai/codex @qwen-code/qwen-code @google/gemini-cli
    GOALKIT_TEST_AGENTS=/tmp/agents unshare --net --map-root-user sh -c \\
        'ip link set lo up && pytest -m optin tests/supervise/preset/test_real_programs.py'

The programs call their makers if they can, so these tests run only where loopback is the sole network interface, and
give each program an empty home and environment.
"""

import json
import os
import socket
import subprocess
import sys

import pytest

from tests.model_apis import APIS
from tests.model_server import Call, ModelServer, Reply
from tests.supervise.preset.conftest import facts

INSTALL = os.environ.get("GOALKIT_TEST_AGENTS")
pytestmark = [
    pytest.mark.optin,
    pytest.mark.skipif(not INSTALL, reason="GOALKIT_TEST_AGENTS does not name the programs' npm prefix"),
    pytest.mark.skipif([name for _, name in socket.if_nameindex()] != ["lo"], reason="the network is reachable"),
]

GEMINI_MODEL = "gemini-2.5-pro"
SHELL_TOOLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "qwen": ("run_shell_command", "command"),
    "gemini": ("run_shell_command", "command"),
}


class GeminiApi:
    """As much of the API as `ModelServer` needs if every reply is raw."""

    name = "gemini"

    def items(self, body):
        return []

    def tools(self, body):
        return body.get("tools", [])

    def schema(self, body):
        return None


def for_gemini(reply):
    parts = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.calls]
    candidate = {"content": {"role": "model", "parts": parts or [{"text": reply.text}]}, "finishReason": "STOP"}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    event = json.dumps({"candidates": [candidate], "usageMetadata": usage})
    return Reply(raw=f"data: {event}\n\n".encode(), content_type="text/event-stream")


def prepare(home, server):
    """Point each program at the scripted model, and return their environment."""
    quiet = {"privacy": {"usageStatisticsEnabled": False}, "memory": {"enableManagedAutoMemory": False}}
    provider = f'{{name = "test", base_url = "{server.url}/v1", env_key = "OPENAI_API_KEY"}}'
    files = {
        ".codex/config.toml": f'model = "gpt-5.5"\nmodel_provider = "test"\nmodel_providers.test = {provider}\n',
        ".qwen/settings.json": json.dumps({**quiet, "security": {"auth": {"selectedType": "openai"}}}),
        ".gemini/settings.json": json.dumps({**quiet, "security": {"auth": {"selectedType": "gemini-api-key"}}}),
    }
    for name, text in files.items():
        (home / name).parent.mkdir()
        (home / name).write_text(text)
    return server.env | {
        "HOME": str(home),
        "PATH": f"{INSTALL}/node_modules/.bin:{os.environ['PATH']}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "OPENAI_MODEL": "scripted",
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "GEMINI_API_KEY": "dummy",
        "GEMINI_MODEL": GEMINI_MODEL,
        "GEMINI_CLI_TRUST_WORKSPACE": "true",  # the user's own step
    }


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        *((name, ["--preset", name]) for name in SHELL_TOOLS),
        ("qwen", ["--acp", "qwen --acp --approval-mode default", "--acp-allow", "execute"]),
        ("gemini", ["--acp", "gemini --acp", "--acp-allow", "execute"]),
    ],
    ids=[*SHELL_TOOLS, "qwen-acp", "gemini-acp"],
)
def test_a_false_claim_and_then_a_fix(name, flags, tmp_path, tmp_path_factory, monkeypatch):
    tool, key = SHELL_TOOLS[name]
    steps = [
        Reply(calls=[Call(tool, {key: "echo first-try; exit 3"})]),
        Reply("It is done."),
        Reply(calls=[Call(tool, {key: "touch done"})]),
        Reply("Now it is done."),
    ]

    def script(request):
        reply = steps.pop(0) if request.tools else Reply("A title.")
        return for_gemini(reply) if name == "gemini" else reply

    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(APIS, f"/v1beta/models/{GEMINI_MODEL}:streamGenerateContent", GeminiApi())
    with ModelServer(script) as server:
        environment = prepare(tmp_path_factory.mktemp("home"), server)

        def run(*command):
            done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300, check=False)
            assert done.returncode == 0, done.stdout + done.stderr
            return done.stdout

        run("git", "init", "-q")
        run(sys.executable, "-m", "goalkit", "run", "Make the file", *flags, "--check", "test -e done")
        goal = json.loads(run(sys.executable, "-m", "goalkit", "status", "--json"))

    assert goal["turnCount"] == 2
    assert 4 * 110 <= goal["tokensUsed"] <= len(server.requests) * 110
    assert [("first-try" in fact.content, fact.failed) for fact in facts()] == [(True, True), (False, False)]
    assert "first-try" in json.dumps([each.body for each in server.requests if each.tools][-1])
