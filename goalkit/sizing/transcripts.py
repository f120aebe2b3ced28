"""Finding the conversations in a saved file, and reading each in its format."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from typing import Any

from attrs import evolve, field, frozen

from goalkit.coding_agents import atif
from goalkit.coding_agents.events import Skipped
from goalkit.coding_agents.formats import READERS
from goalkit.coding_agents.google_parts import is_api_message
from goalkit.coding_agents.reader import object_at
from goalkit.core.observations import Observation
from goalkit.errors import InputError
from goalkit.providers import FORMATS, MessageError
from goalkit.providers.formats import format_of
from goalkit.sizing.detection import ACCEPTED, PLAIN_CHAT, agent_format, describe, is_message, provider_format
from goalkit.sizing.json_source import JsonSource, Placed, text_of
from goalkit.sizing.turns import TranscriptMessage, agent_messages, cut_into_turns, provider_messages

TRANSCRIPT_FORMATS = (*FORMATS, *READERS)


@frozen
class Transcript:
    """One conversation, which starts on `line` of its file. `left_out` counts what in it is no evidence.

    `fields` is the object that holds its messages, if one does.
    """

    line: int
    format: str
    turns: tuple[Sequence[TranscriptMessage], ...]
    left_out: Mapping[Skipped, int]
    fields: dict[str, Any] = field(factory=dict, eq=False, repr=False)

    def observations(self) -> Iterator[Observation]:
        return (each for turn in self.turns for message in turn for each in message.observations)

    def saved_messages(self) -> list[tuple[bool, Any]]:
        """A provider's messages as they were saved, each with whether the model wrote it."""
        return [(message.is_from_model, message.saved) for turn in self.turns for message in turn if message.saved]

    @property
    def is_mostly_unread(self) -> bool:
        """Another program's format can have a kind of line in common with a provider's, and so pass for it."""
        unread = sum(count for kind, count in self.left_out.items() if kind.kind.startswith("item") and not kind.known)
        return self.format in FORMATS and unread > sum(1 for _ in self.observations())


def read_transcripts(data: bytes, format: str | None = None, key: str | None = None) -> Iterator[Transcript]:
    """The conversations in a file. `key` names their lists of messages. An `InputError` opens with its line."""
    return _read_text(JsonSource(text_of(data)), format, key)


def _read_text(source: JsonSource, format: str | None, key: str | None) -> Iterator[Transcript]:
    def is_conversation(value: object) -> bool:
        return key is not None or isinstance(value, list) or _path_to_messages(value) is not None

    try:
        values = [*source.values(is_conversation)]
    except InputError as error:
        yield from _read_damaged(source, format, key, error)
        return
    single_lines = [value for _, value in values if not is_conversation(value)]
    if single_lines and (found := format or agent_format(single_lines)) in READERS:
        # Some of an agent's lines may look like conversations, for they repeat its requests.
        yield _read(source.line(values[0][0]), [value for _, value in values], found)
        return
    for are_conversations, run in groupby(values, lambda placed: is_conversation(placed[1])):
        if are_conversations:
            yield from (_read_conversation(source, at, value, format, key) for at, value in run)
        else:
            yield _read_single_messages(source, [*run], format)


def _read_damaged(source: JsonSource, format: str | None, key: str | None, error: InputError) -> list[Transcript]:
    """A stream is often saved with the program's warnings in it, and a file that is being written ends in mid-line."""
    lines = [*source.objects_by_line()]
    if (found := agent_format(lines)) and (format or found) in READERS:
        return [_read(1, lines, format or found)]
    whole_lines, _, last_line = source.text.rpartition("\n")
    if _ends_inside_a_string(last_line):
        with suppress(InputError, ValueError):  # an earlier line is at fault too, or there is none
            *earlier, last = _read_text(JsonSource(f"{whole_lines}\n"), format, key)
            return [
                *earlier,
                evolve(last, left_out={**last.left_out, Skipped("line that was cut off", known=False): 1}),
            ]
    is_json = source.text.lstrip().startswith(("{", "["))
    raise error if is_json else InputError(f"{error} {ACCEPTED}.")


def _ends_inside_a_string(line: str) -> bool:
    return line.startswith(("{", "[")) and re.sub(r"\\.", "", line).count('"') % 2 == 1


def _path_to_messages(value: object) -> list[str] | None:
    match value:
        case _ if is_message(value):
            return None
        case {"steps": _} if isinstance(value, dict) and atif.is_trajectory(value):
            return ["steps"]
        case {"trajectory": {"steps": _} as inner} if isinstance(inner, dict) and atif.is_trajectory(inner):
            return ["trajectory", "steps"]
        case {"messages": _}:
            return ["messages"]
        case {"history": [first, *_]} if is_api_message(first):  # what some agents' `/chat save` writes
            return ["history"]
        case {"input": list()} | {"input": str(), "model": _}:  # a Responses request
            return ["input"]
    return None


def _read_conversation(source: JsonSource, at: int, value: Any, format: str | None, key: str | None) -> Transcript:
    path = _path_to_messages(value) or []
    if key is not None:
        path = [key] if key in object_at(value) else key.split(".")
        if path[-1] not in object_at(value, *path[:-1]):
            raise source.error(at, "", f"expected an object with `{key}`, but found {describe(value)}")
    messages = object_at(value, *path[:-1])[path[-1]] if path else value
    if path == ["input"]:
        format = format or "openai-responses"
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    if not isinstance(messages, list):
        problem = f"expected a list of messages, but found {describe(messages)}"
        raise source.error(source.start_of(at, path), ".".join(path), problem)
    is_atif = atif.is_trajectory(holder := object_at(value, *path[:-1]))
    format = format or ("atif" if is_atif else agent_format([value, *messages]) or provider_format(messages))
    try:
        read = _read(source.line(at), messages, format or PLAIN_CHAT, atif.parts_left_out(holder) if is_atif else ())
        return evolve(read, fields=object_at(value))
    except MessageError as error:
        at, message = next(islice(source.inside(source.start_of(at, path)), error.index, None))
        field = f"{'.'.join(path)}[{error.index}].{error.field}".removesuffix(".")
        raise source.error(at, field, _problem(error, message, format)) from None


def _read_single_messages(source: JsonSource, values: list[Placed], format: str | None) -> Transcript:
    messages = [message for _, message in values]
    format = format or provider_format(messages)
    try:
        return _read(source.line(values[0][0]), messages, format or PLAIN_CHAT)
    except MessageError as error:
        at, message = values[error.index]
        if is_message(message):
            raise source.error(at, error.field, _problem(error, message, format)) from None
        expected = "expected a message with a `role`, a list of messages, or an object with `messages`"
        raise source.error(at, "", f"{expected}, but found {describe(message)}. {ACCEPTED}") from None


def _problem(error: MessageError, message: object, format: str | None) -> str:
    """If nothing showed the file's format, it may have one that goalkit does not read."""
    found = "" if format and is_message(message) else f". Found {describe(message)}. {ACCEPTED}"
    return f"{error.problem} (read as {format or PLAIN_CHAT}){found}"


def _read(line: int, values: list[Any], format: str, skipped: Iterable[Skipped] = ()) -> Transcript:
    left_out = Counter(skipped)
    if format in READERS:
        messages = [*agent_messages(values, READERS[format](), left_out)]
    else:
        messages = [*provider_messages(values, format_of(format), left_out)]
    return Transcript(line, format, cut_into_turns(messages), left_out)
