"""Programs that were written for the last release run unchanged, and give what they gave."""

import json
import re
import shlex
import sys

import pytest

from tests.compatibility.comparing import cut_to
from tests.model_server import ModelServer, obliging

# The last release's own examples, as it shipped them, and what each needs.
EXAMPLES = {
    "README.md": "pydantic_ai",
    "docs/context.md": "openai",
    "docs/python.md": None,
    "docs/services.md": "opentelemetry.sdk",
    "docs/storage.md": None,
    "docs/verifiers.md": "openai",
    "docs/examples/long_goal.py": None,
    "docs/examples/metrics.py": None,
    "docs/examples/sdk_loop.py": "openai",
    "docs/examples/service.py": None,
    "docs/examples/with_langchain.py": "langchain_openai",
    "docs/examples/with_openai_agents.py": "agents",
    "docs/examples/with_pydantic_ai.py": "pydantic_ai",
}

AGENT = shlex.join([sys.executable, "-c", "open('notes', 'a').write('x'); print('Wrote a note.')"])
CHECK = shlex.join([sys.executable, "-c", "n = len(open('notes').read()); print(n, 'notes'); raise SystemExit(n < 3)"])
SHELL_SESSION = [
    ["status", "--json"],
    ["run", "Write three notes", "--agent", AGENT, "--check", CHECK, "--max-turns", "1"],
    ["status", "--json"],
    ["pause"],
    ["edit", "Write three short notes"],
    ["resume", "-m", "Carry on.", "--max-turns", "5"],
    ["run", "--agent", AGENT, "--check", CHECK],
    ["audit", "--json"],
    ["export", "saved.jsonl"],
    ["import", "saved.jsonl", "--key", "copy"],
    ["list", "--status", "complete", "--json"],
    ["delete", "--key", "copy"],
    ["clear"],
    ["run", "--no-such-flag"],
]
# These differ from run to run, or are sentences for people, or are the journal's entries and records, which gain kinds.
UNSTABLE = {"id", "goalId", "at", "createdAt", "updatedAt", "lastReason", "reason"}
UNSTABLE |= {"seq", "entries", "replayed", "records", "evidence"}


@pytest.mark.parametrize("page", EXAMPLES)
def test_an_example_of_the_release_runs(release, today, page, tmp_path):
    pytest.importorskip(EXAMPLES[page] or "goalkit")
    code = (release.folder / page).read_text("utf-8")
    if page.endswith(".md"):
        code = "\n".join(re.findall(r"^```python\n(.*?)^```", code, re.S | re.M))
    assert "goalkit" in code
    (tmp_path / "example.py").write_text(code, "utf-8")
    with ModelServer(obliging) as server:
        settings = {
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "OPENAI_API_KEY": "dummy",
            "ANTHROPIC_BASE_URL": server.url,
            "ANTHROPIC_API_KEY": "dummy",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
            "LANGSMITH_TRACING": "false",
        }
        done = today.run("example.py", cwd=tmp_path, settings=settings)
    # A run that only paused on its errors exits 0 too, so an example says what it prints.
    for promised in re.findall(r"print\(.*\)  # (complete)$", code, re.M):
        assert promised in done.stdout


def stable(value):
    if isinstance(value, dict):
        return {key: type(each).__name__ if key in UNSTABLE else stable(each) for key, each in value.items()}
    return [*map(stable, value)] if isinstance(value, list) else value


def play_shell_session(version, folder):
    folder.mkdir()
    results = []
    for words in SHELL_SESSION:
        done = version.run("-m", "goalkit", *words, cwd=folder, check=False)
        results.append([words[0], done.returncode, stable(json.loads(done.stdout)) if "--json" in words else None])
    return results


def test_a_shell_session_gives_the_same_exit_codes_and_json(release, today, tmp_path):
    old, new = play_shell_session(release, tmp_path / "old"), play_shell_session(today, tmp_path / "new")
    assert [code for _, code, _ in old] == [0, 4, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 2]
    assert cut_to(new, old) == old
