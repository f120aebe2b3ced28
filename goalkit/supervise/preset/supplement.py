"""Completing a stream from the conversation that the program saves as it goes.

The streams of Codex and Gemini CLI leave out sub-agents, and give the tokens only at the end. Codex's also lacks the
commands that its sandbox stopped. Gemini CLI's lacks exit codes and most results, and its end after a long output.
Qwen Code's does not say why the program waits.
"""

from collections.abc import Iterable, Iterator, Mapping

from attrs import evolve

from goalkit.coding_agents.events import Denied, Event, Retrying, SessionStarted, Spent, TotalSpent
from goalkit.core.observations import AgentSaid, ToolAnswered, ToolCalled
from goalkit.supervise.preset.saved import SavedConversation, find_saved, is_session_id

_EXIT_CODE_UNKNOWN = "[The agent's program did not report the exit code.]"
_FROM_SUBAGENTS = (AgentSaid, ToolCalled, ToolAnswered, Spent, Denied)


class Supplement:
    """Passes the events of one run's stream on. Make it before the program starts. This class adds nothing."""

    def complete(self, streamed: Iterable[Event]) -> Iterator[Event]:
        """Call this with no events too, since files grow while the stream is silent."""
        yield from streamed

    def finish(self) -> Iterator[Event]:
        """What is left when the run has ended."""
        yield from ()


class _FromSaved(Supplement):
    def __init__(self, agent: str, environment: Mapping[str, str], session: str) -> None:
        self._agent, self._environment, self._session = agent, environment, session
        self._saved: SavedConversation | None = None
        if saved := self._find():
            saved.read()  # earlier turns have recorded all this

    def complete(self, streamed: Iterable[Event]) -> Iterator[Event]:
        for event in streamed:
            if isinstance(event, SessionStarted) and event.id != self._session:
                self._session, self._saved = event.id, None
            elif isinstance(event, TotalSpent):  # it must come after the figures that it includes
                yield from self._read_saved()
            yield from self._streamed(event)
        yield from self._read_saved()

    def finish(self) -> Iterator[Event]:
        return self._read_saved()

    def _streamed(self, event: Event) -> Iterator[Event]:
        yield event

    def _saved_too(self, event: Event) -> Iterator[Event]:
        """What to add for an event of the agent's own saved file."""
        yield from ()

    def _read_saved(self) -> Iterator[Event]:
        if saved := self._find():
            own = saved.read_own()
            yield from (event for event in saved.read_subagents() if isinstance(event, _FROM_SUBAGENTS))
            for event in own:
                yield from [event] if isinstance(event, Spent) else self._saved_too(event)

    def _find(self) -> SavedConversation | None:
        if self._saved is None and is_session_id(self._session):
            path = find_saved(self._agent, self._session, self._environment)
            self._saved = SavedConversation(self._agent, path) if path else None
        return self._saved


class CodexSupplement(_FromSaved):
    def __init__(self, environment: Mapping[str, str], session: str) -> None:
        super().__init__("codex", environment, session)
        self._open_calls: dict[str, ToolCalled] = {}
        self._last_answered: tuple[Event, ...] = ()

    def _saved_too(self, event: Event) -> Iterator[Event]:
        match event:
            case ToolCalled(call_id):
                self._open_calls[call_id] = event
            case ToolAnswered(call_id):
                call = self._open_calls.pop(call_id, None)
                self._last_answered = (call, event) if call else ()
            case Denied():  # it follows its call's result
                yield from (*self._last_answered, event)


class QwenSupplement(_FromSaved):
    def __init__(self, environment: Mapping[str, str], session: str) -> None:
        super().__init__("qwen", environment, session)

    def finish(self) -> Iterator[Event]:
        """The error of the last request, if that failed."""
        saved = self._find()
        requests = [event for event in saved.read_own() if isinstance(event, Spent | Retrying)] if saved else []
        yield from (event for event in requests[-1:] if isinstance(event, Retrying))

    def _read_saved(self) -> Iterator[Event]:
        yield from ()  # the stream has the tokens and the sub-agents


class GeminiSupplement(_FromSaved):
    """A streamed result is held back until the saved one can take its place."""

    def __init__(self, environment: Mapping[str, str], session: str) -> None:
        super().__init__("gemini", environment, session)
        self._held: list[ToolAnswered] = []
        self._streamed_tools: dict[str, str] = {}
        self._answered: set[str] = set()
        self._saved_calls: dict[str, ToolCalled] = {}
        self._saved_answers: dict[str, ToolAnswered] = {}
        self._last_saved_words: list[AgentSaid] = []
        self._stream_has_words = False  # since its last call

    def complete(self, streamed: Iterable[Event]) -> Iterator[Event]:
        yield from super().complete(streamed)
        while self._held and self._held[0].call_id in self._saved_answers:
            yield self._best(self._held.pop(0))

    def finish(self) -> Iterator[Event]:
        yield from self._release()
        for call_id, answer in self._saved_answers.items():
            if call_id not in self._answered:
                yield from () if call_id in self._streamed_tools else [self._saved_calls[call_id]]
                yield answer
        yield from () if self._stream_has_words else self._last_saved_words

    def _streamed(self, event: Event) -> Iterator[Event]:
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

    def _saved_too(self, event: Event) -> Iterator[Event]:
        match event:
            case AgentSaid():
                self._last_saved_words = [event]
            case ToolCalled(call_id):
                self._saved_calls[call_id], self._last_saved_words = event, []
            case ToolAnswered(call_id):
                self._saved_answers[call_id] = event
        yield from ()

    def _release(self) -> Iterator[Event]:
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
