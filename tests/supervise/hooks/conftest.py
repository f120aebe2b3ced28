import json
import os
import shlex
import subprocess

import pytest

import goalkit
from goalkit.cli import hook_entry, main
from goalkit.cli.location import GoalLocation
from goalkit.coding_agents.hooks import hook_format
from goalkit.coding_agents.table import NAMES

SESSION = "0b0e7c1e-52f4-4d0b-9a55-3f6f1f0c2a11"
CHECK = "sh test_fixed.sh"


class Chat:
    """Plays an agent's side of one conversation, with payloads in that agent's shapes."""

    def __init__(self, name, project, transcript, session=SESSION):
        self.name, self.project, self.transcript, self.session = name, project, transcript, session
        self.key = f"{name}-{session}"
        self.settings = project / hook_format(name).settings_files[0]
        self.state = project / ".git/goalkit/main"
        self.folder = self.state / "hooks" / self.key
        self._said = []

    def install(self, *flags):
        assert main(["hook", "install", self.name, *(flags or ("--check", CHECK))]) == 0
        self.command = self.installed_command()

    def installed_command(self):
        settings = json.loads(self.settings.read_text())
        return settings["hooks"]["SessionStart"][-1]["hooks"][0]["command"]

    def payload(self, event, **fields):
        common = {"session_id": self.session, "cwd": str(self.project), "transcript_path": str(self.transcript)}
        return json.dumps({**common, "hook_event_name": event, **fields}).encode()

    def send(self, event, **fields):
        """What the installed command answers. It is run in this process, which is quicker."""
        agent, project, *flags = shlex.split(self.command)[4:-3]
        return json.loads(hook_entry.answer(agent, project, flags, self.payload(event, **fields)))

    def type(self, text):
        self._said = []
        if self.name == "gemini":
            return self.send("BeforeAgent", prompt=text)
        return self.send("UserPromptSubmit", prompt=text, **({"submitted_prompt": text} if self.name == "qwen" else {}))

    def shell(self, command, output="", code=0, **more):
        fields = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "call_1", **more}
        footer = "Process Group PGID: 4242"
        match self.name, code:
            case "claude", 0:
                return self.send("PostToolUse", **fields, tool_response={"stdout": output, "stderr": ""})
            case "claude", _:
                return self.send("PostToolUseFailure", **fields, error=f"Exit code {code}\n{output}")
            case "codex", _:
                item = {"type": "CommandExecution", "id": "call_1", "exit_code": code}
                self.save({"type": "event_msg", "payload": {"type": "item_completed", "item": item}})
                return self.send("PostToolUse", **fields, tool_response=output)
        fields["tool_name"] = "run_shell_command"
        if self.name == "gemini":
            lines = ["<untrusted_context>", f"Output: {output}", *[f"Exit Code: {code}"][:code], footer]
            content = "\n".join([*lines, "</untrusted_context>"])
            return self.send("AfterTool", **fields, tool_response={"llmContent": content})
        content = f"Output: {output}\nExit Code: {code}\n{footer}"
        if code:
            return self.send("PostToolUseFailure", **fields, error=content)
        return self.send("PostToolUse", **fields, tool_response={"llmContent": content})

    def stop(self, words="Done.", **more):
        """Try to stop. Two of the agents send the reason for a hold back as a prompt."""
        self._said.append(words)
        if self.name == "gemini":
            answer = self.send("AfterAgent", prompt_response="\n".join(self._said))
        else:
            answer = self.send("Stop", last_assistant_message=words, **more)
        if is_held(answer) and self.name in ("gemini", "qwen"):
            event = "BeforeAgent" if self.name == "gemini" else "UserPromptSubmit"
            assert self.send(event, prompt=answer["reason"]) == {}
        return answer

    def save(self, line):
        with self.transcript.open("a") as file:
            print(json.dumps(line), file=file)

    def save_reply(self, number):
        """A reply of 100 input and 10 output tokens, in the transcript."""
        counts = {"input_tokens": 100, "output_tokens": 10}
        info = {"last_token_usage": counts, "total_token_usage": {"input_tokens": 100 * number}}
        metadata = {"promptTokenCount": 100, "candidatesTokenCount": 10}
        lines = {
            "claude": {"type": "assistant", "message": {"id": f"m{number}", "content": [], "usage": counts}},
            "codex": {"type": "event_msg", "payload": {"type": "token_count", "info": info}},
            "qwen": {"type": "assistant", "message": {"parts": []}, "usageMetadata": metadata},
            "gemini": {"type": "gemini", "id": f"m{number}", "tokens": {"input": 100, "output": 10}},
        }
        self.save(lines[self.name])

    def fix(self):
        (self.project / "fixed").touch()

    @property
    def goal(self):
        with self._store() as store:
            return goalkit.Runtime(store, self.key).goal

    def records(self, proof_kind):
        """The evidence of one kind, less what goalkit itself saw."""
        with GoalLocation("", self.key, folder=self.project).runtime() as runtime:  # which takes the spool in
            entries = [entry for entry in runtime.history() if entry.cause in ("evidence", "user_message")]
            records = [runtime.evidence(ref) for entry in entries for ref in entry.detail.split()]
        return [each for each in records if each.proof_kind == proof_kind and each.tool not in ("check", "workspace")]

    def _store(self):
        return goalkit.open_store(self.state / "goals.db")


def is_held(answer):
    return answer.get("decision") == "block"


def context_of(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A git repository whose one test passes once the file `fixed` exists."""
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "test_fixed.sh").write_text("test -e fixed\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", os.defpath)  # so that no real agent is asked to judge
    monkeypatch.setenv("HOME", str(tmp_path))
    caps = "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP", "QWEN_CODE_STOP_HOOK_BLOCK_CAP"
    shells = [hook_format(name).shell_variable for name in NAMES]
    for name in ("GOALKIT_STORE", "GOALKIT_KEY", "GOALKIT_TURN", *caps, *shells):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def chat_with(project, tmp_path):
    def start(name, *flags, session=SESSION):
        chat = Chat(name, project, tmp_path / f"{session}.jsonl", session)
        chat.install(*flags)
        return chat

    return start


@pytest.fixture(params=NAMES)
def any_chat(request, chat_with):
    return chat_with(request.param)


@pytest.fixture
def chat(chat_with):
    """For the rules that no agent's shapes affect."""
    return chat_with("claude")
