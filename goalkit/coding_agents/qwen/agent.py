"""How to run Qwen Code, and where it keeps its files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from goalkit.coding_agents.agent import (
    SERVER_NAME,
    AcpDialect,
    CodingAgent,
    GapFiller,
    JudgeSetup,
    server_json,
    stream_flag,
    with_escaped_at_signs,
)
from goalkit.coding_agents.events import Retrying, Spent, StreamEvent
from goalkit.coding_agents.qwen.readers import INJECTIONS, QwenSaved, QwenStream, tidied
from goalkit.coding_agents.saved import SavedGapFiller, home_folder

# Safe mode ignores a list of allowed tools. A sub-agent may have more permissions than its parent.
_NOT_FOR_A_JUDGE = (
    "run_shell_command,edit,write_file,agent,list_agents,send_message,skill,tool_call,tool_search,web_fetch,"
    "enter_worktree,exit_worktree,cron_create,cron_delete,loop_wakeup,record_artifact,report_findings"
)


class _Acp(AcpDialect, GapFiller):
    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return self

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        return tidied(streamed)

    def model_name(self, model_id: str) -> str:
        return model_id.rpartition("|")[2].partition("(")[0]  # an id looks like "$runtime|openai|NAME(openai)"


class Qwen(CodingAgent):
    name, title = "qwen", "Qwen Code"
    stream_reader, saved_reader, injections = QwenStream, QwenSaved, INJECTIONS
    default_command = ("qwen", "--yolo")
    permissions = "The agent may use all of its tools, and so edit any file and run any command, without asking."
    acp = _Acp()
    project_files = ("QWEN.md", "AGENTS.md", ".qwen", ".qwenignore", ".mcp.json")
    # With nobody to ask, the default mode denies each tool that needs approval.
    judge = JudgeSetup(("--safe-mode", "--approval-mode", "default", "--exclude-tools", _NOT_FOR_A_JUDGE))
    model_flags = ("--model", "-m", "--auth-type", "--openai-base-url", "--openai-api-key")

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        # Qwen Code has goals of its own, with tools of these names.
        words = [*start, *stream_flag(start), "--exclude-tools", "get_goal,update_goal"]
        if launcher:
            words += ["--mcp-config", server_json(launcher, alwaysLoadTools=True)]
            words += ["--allowed-tools", f"mcp__{SERVER_NAME}"]
        return [*words, "--resume", session] if session else words

    def literal(self, prompt: str) -> str:
        return with_escaped_at_signs(prompt)

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return _GapFiller(self, environment, session)

    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        return (conversation.parent.parent / "subagents" / conversation.stem).glob("*.jsonl")


class _GapFiller(SavedGapFiller):
    """The stream does not say why the program waits."""

    def finish(self) -> Iterator[StreamEvent]:
        """The error of the last request, if that failed."""
        saved = self._find()
        requests = [event for event in saved.read_own() if isinstance(event, Spent | Retrying)] if saved else []
        yield from (event for event in requests[-1:] if isinstance(event, Retrying))

    def _read_saved(self) -> Iterator[StreamEvent]:
        yield from ()  # the stream has the tokens and the sub-agents

    def _files_of(self, session: str, environment: Mapping[str, str]) -> Iterable[Path]:
        chosen = environment.get("QWEN_RUNTIME_DIR") or environment.get("QWEN_HOME")
        return Path(chosen or home_folder(environment) / ".qwen").glob(f"projects/*/chats/{session}.jsonl")


AGENT = Qwen()
