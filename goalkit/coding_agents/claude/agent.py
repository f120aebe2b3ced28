"""How to run Claude Code, and where it keeps its files."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.agent import (
    SERVER_NAME,
    CodingAgent,
    GapFiller,
    JudgeSetup,
    missing,
    server_json,
    stream_flag,
)
from goalkit.coding_agents.claude.readers import INJECTIONS, SAVED_OUTPUT, ClaudeSaved, ClaudeStream
from goalkit.coding_agents.events import Billing, SessionStarted, StreamEvent
from goalkit.core.limits import Limits
from goalkit.core.observations import ToolAnswered
from goalkit.process.running import HeadAndTail
from goalkit.secrets import secret_hider

_SAVED_ELSEWHERE = re.compile(rf"{SAVED_OUTPUT[0]}\n[^\n]{{0,100}}saved to: ([^\n\0]{{1,1000}})\n")
_CUT = " characters truncated] ..."
# With any of these, Claude Code has no API key, but it has no subscription either.
_OTHER_BILLING = re.compile("CLAUDE_CODE_USE_(?:BEDROCK|VERTEX|FOUNDRY)|ANTHROPIC_AUTH_TOKEN")


class Claude(CodingAgent):
    name, title = "claude", "Claude Code"
    stream_reader, saved_reader, injections = ClaudeStream, ClaudeSaved, INJECTIONS
    default_command = ("claude", "--permission-mode", "acceptEdits", "--allowedTools", "Bash")
    permissions = "The agent may edit files in this folder and run any command, without asking."
    reports_cost = True
    project_files = ("CLAUDE.md", "CLAUDE.local.md", ".claude", ".mcp.json")
    # Not --bare, which shuts out a subscription, nor --restricted, which drops the login in the user's settings.
    judge = JudgeSetup(
        (
            *("--safe-mode", "--setting-sources", "user", "--strict-mcp-config", "--no-session-persistence"),
            *("--tools", "Read,Grep,Glob", "--permission-mode", "dontAsk"),
        )
    )
    model_flags = ("--model", "--fallback-model", "--effort")

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *missing(start, ("-p", "--print")), *missing(start, ("--verbose",)), *stream_flag(start)]
        if launcher:
            words += ["--mcp-config", server_json(launcher, alwaysLoad=True), "--allowedTools", f"mcp__{SERVER_NAME}"]
        return [*words, "--resume", session] if session else words

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return _GapFiller(environment)

    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        return (conversation.with_suffix("") / "subagents").rglob("agent-*.jsonl")


class _GapFiller(GapFiller):
    def __init__(self, environment: Mapping[str, str]) -> None:
        self._session = ""
        self._has_other_billing = any(value and _OTHER_BILLING.fullmatch(name) for name, value in environment.items())

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        for event in streamed:
            if isinstance(event, SessionStarted):
                self._session = event.id
            if not (self._has_other_billing and event == Billing()):
                yield with_whole_output(event, self._session) if isinstance(event, ToolAnswered) else event


def with_whole_output(answer: ToolAnswered, session: str) -> ToolAnswered:
    """`answer` with the whole output, if that is in a file. Claude Code shows only the start, which lacks a summary."""
    found = _SAVED_ELSEWHERE.match(answer.content)
    if found is None:
        # The long output of a command that failed gets no file, and what looks like its tail is not.
        is_cut = answer.failed and _CUT in answer.content
        note = "\n[Claude Code may have dropped the end of this output.]"
        return evolve(answer, content=answer.content + note) if is_cut else answer
    output = HeadAndTail(Limits().record_bytes // 2, secret_hider())
    try:
        path = Path(found[1]).resolve()
        # A command can print such a notice too, and must not make goalkit read any other file.
        if path.parts[-3:-1] != (session, "tool-results") or not path.is_file():
            return answer
        with path.open("rb") as file:
            while chunk := file.read(2**20):
                output.add(chunk)
    except (OSError, UnicodeError):
        return answer
    _, is_closed, outcome = answer.content.rpartition(SAVED_OUTPUT[1])
    return evolve(answer, content=output.text() + (outcome if is_closed else ""))


AGENT = Claude()
