"""How to run Gemini CLI, and where it keeps its files."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from goalkit.coding_agents.agent import (
    AcpDialect,
    CodingAgent,
    GapFiller,
    JudgeSetup,
    stream_flag,
    with_escaped_at_signs,
)
from goalkit.coding_agents.events import StreamEvent
from goalkit.coding_agents.gemini.readers import INJECTIONS, GeminiSaved, GeminiStream
from goalkit.coding_agents.saved import SavedGapFiller, home_folder
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled

# No flag does any of this, and a model can leave plan mode unasked. A folder's settings override the user's.
_JUDGE_SETTINGS = {
    "tools": {"core": ["read_file", "list_directory", "grep_search", "glob"]},
    "context": {"fileName": "NO-INSTRUCTIONS.md"},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
}
_EXIT_CODE_UNKNOWN = "[The agent's program did not report the exit code.]"


class _Acp(AcpDialect):
    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return AGENT.gap_filler(environment, session)

    def tool_name(self, call_id: str) -> str:
        return call_id.partition("__")[0]


class Gemini(CodingAgent):
    name, title = "gemini", "Gemini CLI"
    stream_reader, saved_reader, injections = GeminiStream, GeminiSaved, INJECTIONS
    default_command = ("gemini", "--yolo")
    permissions = "The agent may use all of its tools, and so edit any file and run any command, without asking."
    takes_server = False
    acp = _Acp()
    project_files = ("GEMINI.md", "NO-INSTRUCTIONS.md", ".gemini", ".geminiignore", ".agents")
    judge = JudgeSetup(
        ("--approval-mode", "default", "--extensions", "none", "--allowed-mcp-server-names", "none"),
        variables={"GEMINI_CLI_TRUST_WORKSPACE": "true"},  # the folder is goalkit's own
        files={".gemini/settings.json": json.dumps(_JUDGE_SETTINGS)},
    )

    def command(self, start: Sequence[str], launcher: Path | None, session: str | None) -> list[str]:
        words = [*start, *stream_flag(start)]
        return [*words, "--resume", session] if session else words

    def literal(self, prompt: str) -> str:
        return with_escaped_at_signs(prompt)

    def trust_step(self, error_output: str) -> str | None:
        if "trusted directory" not in error_output:
            return None
        return (
            "Gemini CLI does not trust this folder. Start `gemini` here and trust it, or set "
            "GEMINI_CLI_TRUST_WORKSPACE=true, or add --agent 'gemini --yolo --skip-trust'."
        )

    def gap_filler(self, environment: Mapping[str, str], session: str) -> GapFiller:
        return _GapFiller(self, environment, session)

    def subagent_files(self, conversation: Path, session_ids: Sequence[str]) -> Iterable[Path]:
        return (path for session in session_ids for path in (conversation.parent / session).glob("*.jsonl"))


class _GapFiller(SavedGapFiller):
    """The stream lacks exit codes, most results, sub-agents and its end after a long output, and gives the tokens last.

    So a streamed result is held back until the saved one can take its place.
    """

    def __init__(self, agent: CodingAgent, environment: Mapping[str, str], session: str) -> None:
        super().__init__(agent, environment, session)
        self._held: list[ToolAnswered] = []
        self._streamed_tools: dict[str, str] = {}
        self._answered: set[str] = set()
        self._saved_calls: dict[str, ToolCalled] = {}
        self._saved_answers: dict[str, ToolAnswered] = {}
        self._last_saved_words: list[AgentSaid] = []
        self._stream_has_words = False  # since its last call

    def complete(self, streamed: Iterable[StreamEvent]) -> Iterator[StreamEvent]:
        yield from super().complete(streamed)
        while self._held and self._held[0].call_id in self._saved_answers:
            yield self._best(self._held.pop(0))

    def finish(self) -> Iterator[StreamEvent]:
        yield from self._release()
        for call_id, answer in self._saved_answers.items():
            if call_id not in self._answered:
                yield from () if call_id in self._streamed_tools else [self._saved_calls[call_id]]
                yield answer
        yield from () if self._stream_has_words else self._last_saved_words

    def _streamed(self, event: StreamEvent) -> Iterator[StreamEvent]:
        if isinstance(event, ToolAnswered):
            self._held.append(event)
            return
        if isinstance(event, AgentSaid | ToolCalled):
            # The program saves the results before its next request, so there is nothing more to wait for.
            yield from self._release() if self._held else ()
            self._stream_has_words = isinstance(event, AgentSaid)
        if isinstance(event, ToolCalled):
            self._streamed_tools[event.call_id] = event.tool
        yield event

    def _saved_too(self, event: StreamEvent) -> Iterator[StreamEvent]:
        match event:
            case AgentSaid():
                self._last_saved_words = [event]
            case ToolCalled(call_id):
                self._saved_calls[call_id], self._last_saved_words = event, []
            case ToolAnswered(call_id):
                self._saved_answers[call_id] = event
        yield from ()

    def _release(self) -> Iterator[StreamEvent]:
        yield from self._read_saved()
        held, self._held = self._held, []
        yield from map(self._best, held)

    def _best(self, streamed: ToolAnswered) -> ToolAnswered:
        self._answered.add(call_id := streamed.call_id)
        self._saved_calls.pop(call_id, None)
        if saved := self._saved_answers.pop(call_id, None):
            return saved
        if self._streamed_tools.get(call_id) == "run_shell_command" and not streamed.failed:
            return evolve(streamed, content=f"{streamed.content}\n{_EXIT_CODE_UNKNOWN}".lstrip("\n"))
        return streamed

    def _files_of(self, session: str, environment: Mapping[str, str]) -> Iterable[Path]:
        folder = Path(environment.get("GEMINI_CLI_HOME") or home_folder(environment))
        return folder.glob(f".gemini/tmp/*/chats/session-*-{session[:8]}.jsonl")


AGENT = Gemini()
