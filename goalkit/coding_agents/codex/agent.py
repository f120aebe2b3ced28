"""How to run Codex, and where it keeps its files."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from goalkit.coding_agents.agent import SERVER_NAME, AcpDialect, CodingAgent, GapFiller, JudgeSetup, missing
from goalkit.coding_agents.codex.readers import INJECTIONS, CodexSaved, CodexStream
from goalkit.coding_agents.events import Denied, StreamEvent
from goalkit.coding_agents.reader import Json
from goalkit.coding_agents.saved import SavedGapFiller, home_folder
from goalkit.core.observations import ToolAnswered, ToolCalled


class _Acp(AcpDialect):
    def has_failed(self, result: Json) -> bool:
        """The adapter ends a failed request like any other, but with no usage."""
        return result.get("usage", {}) is None


class Codex(CodingAgent):
    name, title = "codex", "Codex"
    stream_reader, saved_reader, injections = CodexStream, CodexSaved, INJECTIONS
    default_command = ("codex", "exec", "--sandbox", "workspace-write")
    permissions = "The agent may edit files and run commands inside Codex's workspace-write sandbox, without asking."
    session_arguments = ("resume", "fork", "--ephemeral")
    acp = _Acp()
    project_files = ("AGENTS.md", "AGENTS.override.md", ".codex", ".agents")
    judge = JudgeSetup(
        (
            *("exec", "--sandbox", "read-only", "--skip-git-repo-check", "--ignore-rules"),
            *("-c", "project_doc_max_bytes=0", "-c", 'web_search="disabled"', "-c", 'approval_policy="never"'),
            *("-c", "features={hooks=false,plugins=false,apps=false,multi_agent=false,goals=false}"),
        )
    )
    model_flags = ("--model", "-m", "--profile", "-p", "--local-provider", "--config", "-c")

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *missing(start, ("exec", "e")), *missing(start, ("--json",))]
        if launcher:
            # Codex runs a server outside its sandbox, so the server can write to a store that the shell cannot.
            path = json.dumps(str(launcher), ensure_ascii=False)
            options = 'required=true,startup_timeout_sec=60,default_tools_approval_mode="approve"'
            server = f'command={path},args=["mcp"],{options}'
            words += ["-c", f"mcp_servers.{SERVER_NAME}={{{server}}}"]
        return [*words, "resume", session, "-"] if session else words

    def trust_step(self, error_output: str) -> str | None:
        if "--skip-git-repo-check" not in error_output:
            return None
        command = " ".join([*self.default_command, "--skip-git-repo-check"])
        return f"Codex does not trust a folder outside git. Run `git init`, or add --agent '{command}'."

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return _GapFiller(self, environment, session)

    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        sessions = conversation.parent.parent.parent.parent
        for session in session_ids:
            if not conversation.stem.endswith(session):
                with suppress(FileNotFoundError):
                    yield _rollout(sessions, session)

    def _chooses_model(self, flag: str, value: str) -> bool:
        return flag not in ("--config", "-c") or bool(re.match(r"model(?:=|_provider|_reasoning)", value))


class _GapFiller(SavedGapFiller):
    """The stream lacks sub-agents and the commands that the sandbox stopped, and gives the tokens only at the end."""

    def __init__(self, agent: CodingAgent, environment: Mapping[str, str], session: str) -> None:
        super().__init__(agent, environment, session)
        self._open_calls: dict[str, ToolCalled] = {}
        self._last_answered: tuple[StreamEvent, ...] = ()

    def _saved_too(self, event: StreamEvent) -> Iterator[StreamEvent]:
        match event:
            case ToolCalled(call_id):
                self._open_calls[call_id] = event
            case ToolAnswered(call_id):
                call = self._open_calls.pop(call_id, None)
                self._last_answered = (call, event) if call else ()
            case Denied():  # it follows its call's result
                yield from (*self._last_answered, event)

    def _files_of(self, session: str, environment: Mapping[str, str]) -> Iterable[Path]:
        folder = Path(environment.get("CODEX_HOME") or home_folder(environment) / ".codex")
        return folder.glob(f"sessions/*/*/*/rollout-*-{session}.jsonl")


@lru_cache
def _rollout(sessions: Path, session: str) -> Path:
    """The file of a session. A file that was found is remembered, because there is a folder to search for each day."""
    for path in sessions.glob(f"*/*/*/rollout-*-{session}.jsonl"):
        return path
    raise FileNotFoundError(session)


AGENT = Codex()
