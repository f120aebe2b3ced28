"""A conversation's messages as observations, cut into turns."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from attrs import frozen

from goalkit.coding_agents import events
from goalkit.coding_agents.events import Skipped
from goalkit.coding_agents.reader import Reader
from goalkit.coding_agents.shell_route import without_read_back
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled, UserSaid
from goalkit.providers import Format, MessageError, read_messages

_NO_EVIDENCE = {
    events.Injected: "text that the program put under the user's role",
    events.Failed: "error",
    events.Retrying: "error",
}


@frozen
class TranscriptMessage:
    """`is_prompt` is true of the user's messages, and of goalkit's own prompts, which are no evidence.

    `saved` is the message as the file has it, if it is a provider's.
    """

    observations: Sequence[Observation]
    is_prompt: bool = False
    saved: Any = None

    @property
    def is_from_model(self) -> bool:
        is_reasoning = self.saved and self.saved.get("type") == "reasoning"
        return bool(is_reasoning) or any(isinstance(each, AgentSaid | ToolCalled) for each in self.observations)


# Most streams do not repeat the prompt with which the program was started.
_UNSEEN_PROMPT = TranscriptMessage((), is_prompt=True)


def provider_messages(
    messages: Iterable[Any], format: Format, left_out: Counter[Skipped]
) -> Iterator[TranscriptMessage]:
    for index, message in enumerate(messages):
        try:
            reading = read_messages([message], format)
        except MessageError as error:
            if error.field == "role" and _is_bookkeeping(message):
                left_out[Skipped("entry with an unknown role and no content")] += 1
                continue
            raise MessageError(index, error.field, error.problem) from None
        left_out.update({Skipped(kind, known=False): count for kind, count in reading.skipped.items()})
        if not reading.observations and not reading.skipped:
            left_out[Skipped("message with no evidence")] += 1
        yield TranscriptMessage(reading.observations, message.get("role") == "user", message)


def _is_bookkeeping(message: Any) -> bool:
    return isinstance(message.get("role"), str) and not any(
        map(message.get, ("content", "parts", "text", "tool_calls"))
    )


def agent_messages(lines: Iterable[object], reader: Reader, left_out: Counter[Skipped]) -> Iterator[TranscriptMessage]:
    """A line counts as a message if it holds an observation."""
    has_restarted = False
    for told in _events_by_line(lines, reader):
        observations: list[Observation] = []
        for event in told:
            match event:
                case ToolCalled():
                    observations.append(without_read_back(event))
                case UserSaid() | AgentSaid() | ToolAnswered():
                    observations.append(event)
                case Skipped():
                    left_out[event] += 1
                case events.SessionStarted():
                    has_restarted = True
                case _ if kind := _NO_EVIDENCE.get(type(event)):
                    left_out[Skipped(kind)] += 1
        if observations:
            is_prompt = any(isinstance(each, UserSaid) for each in observations)
            if has_restarted and not is_prompt:
                yield _UNSEEN_PROMPT
            has_restarted = False
            yield TranscriptMessage(observations, is_prompt)


def cut_into_turns(messages: Sequence[TranscriptMessage]) -> tuple[Sequence[TranscriptMessage], ...]:
    """A turn begins where the user takes over from the agent, unless that would part a call from its result."""
    starts, agent_acted, user_took_over = [0], False, False
    for index, message in enumerate(messages):
        kinds = set(map(type, message.observations))
        if kinds & {AgentSaid, ToolCalled} and not message.is_prompt:
            agent_acted, user_took_over = True, False
        elif ToolAnswered in kinds:
            if user_took_over:
                starts.pop()
            agent_acted, user_took_over = True, False
        elif agent_acted and message.is_prompt:
            starts.append(index)
            agent_acted, user_took_over = False, True
    runs = (messages[start:end] for start, end in pairwise([*starts, len(messages)]))
    return tuple([message for message in run if message is not _UNSEEN_PROMPT] for run in runs if run)


def _events_by_line(lines: Iterable[object], reader: Reader) -> Iterator[Iterable[events.StreamEvent]]:
    for line in lines:
        yield reader.read(line) if isinstance(line, dict) else [Skipped("line that is not a JSON object", known=False)]
    yield reader.finish()
