"""Anthropic's Messages. Calls and results are parts of the content."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Literal

from attrs import frozen

from goalkit.core.marker import mark
from goalkit.providers.message import EditArguments, Links, Message, PendingCall, Result, ResultTexts
from goalkit.providers.parts import (
    Content,
    Media,
    Piece,
    ServerResult,
    Text,
    Thinking,
    ToolResult,
    ToolUse,
    is_blank_text,
    is_programmatic,
    output_text,
    pieces_in,
    unknown_parts,
    with_text,
)
from goalkit.providers.shapes import Json
from goalkit.providers.tags import with_tag

_NO_OUTPUT = mark("The tool failed with no output.")


@frozen
class AnthropicMessage(Message):
    role: Literal["user", "assistant", "system"]
    content: Content

    def pieces(self) -> Iterable[Piece]:
        return pieces_in(self.role, self.content)

    def links(self) -> Links:
        if self.role == "system":
            return Links("system")
        if self.role == "user":
            answers = tuple(result.tool_use_id for result in self._results().values())
            return Links("tool" if self._has_only_results() else "user", answers=answers)
        uses = [part for part in self.content if isinstance(part, ToolUse)]
        return Links(
            "assistant",
            calls=tuple(PendingCall(use.id, is_programmatic(use.caller)) for use in uses if use.type == "tool_use"),
            opens=tuple(use.id for use in uses if use.type != "tool_use"),
            closes=tuple(part.tool_use_id for part in self.content if isinstance(part, ToolResult | ServerResult)),
        )

    def tool_results(self) -> Sequence[Result]:
        return [Result(result.tool_use_id, output_text(result.content)) for result in self._results().values()]

    def skipped(self) -> Sequence[str]:
        return unknown_parts(self.content)

    def is_empty(self) -> bool:
        has_settings = self.role == "system" and bool(self.body.keys() - {"role", "content"})
        return all(map(is_blank_text, self.content)) and not has_settings

    def sendable(self) -> Json:
        edits: dict[int, Json | None] = {place: None for place, part in enumerate(self.content) if is_blank_text(part)}
        for place, result in self._results().items():
            if (fields := _sendable_result(result, self._parts[place])) is not None:
                edits[place] = fields
        return self._with_parts(edits)

    def without_thinking(self) -> Json:
        return self._with_parts({place: None for place, part in enumerate(self.content) if isinstance(part, Thinking)})

    def with_arguments(self, edit: EditArguments) -> Json:
        edits: dict[int, Json] = {}
        for place, part in enumerate(self.content):
            match part:
                case ToolUse(type="tool_use") if (edited := edit(part.name, part.input)) != part.input:
                    edits[place] = {**self._parts[place], "input": edited}
        return self._with_parts(edits)

    def with_tool_results(self, texts: ResultTexts) -> Json:
        edits: dict[int, Json] = {}
        for (place, result), text in zip(self._results().items(), texts, strict=True):
            if text is not None:
                given = self._parts[place]
                edits[place] = {**given, "content": with_text(given.get("content"), result.content, text)}
        return self._with_parts(edits)

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        if self.role != "user" or self.is_empty():
            return self.body
        if not self._has_only_results():
            return {**self.body, "content": with_tag(self.body["content"], ref)}
        # The tag goes inside a result: text after it would read as the user speaking, and end the model's turn.
        for place, result in reversed(self._results().items()):
            if result.tool_use_id not in programmatic_calls and _takes_text(result):
                given = self._parts[place]
                return self._with_parts({place: {**given, "content": with_tag(given.get("content"), ref)}})
        return self.body

    def results_and_rest(self) -> tuple[list[Json], list[Json]]:
        """The parts of `body` that are results, and its other parts."""
        results = self._results()
        rest = [part for place, part in enumerate(self._parts) if place not in results]
        return [self._parts[place] for place in results], rest

    @property
    def _parts(self) -> list[Json]:
        content = self.body["content"]
        return content if isinstance(content, list) else [{"type": "text", "text": content}]

    def _results(self) -> dict[int, ToolResult]:
        """The host's results, by their places in the content."""
        parts = enumerate(self.content if self.role == "user" else ())
        return {place: part for place, part in parts if isinstance(part, ToolResult) and part.type == "tool_result"}

    def _has_only_results(self) -> bool:
        return 0 < len(self._results()) == sum(not is_blank_text(part) for part in self.content)

    def _with_parts(self, edits: Mapping[int, Json | None]) -> Json:
        """`body` with the parts at some places replaced. None takes a part out."""
        if not edits:
            return self.body
        parts = (edits.get(place, part) for place, part in enumerate(self._parts))
        return {**self.body, "content": [part for part in parts if part is not None]}


def kind_of(message: Json) -> type[Message]:
    return AnthropicMessage


def as_request_message(message: object) -> object:
    """The message in a whole response of the SDK. The API refuses the response's id and usage in a request."""
    if hasattr(message, "usage") and hasattr(message, "role") and hasattr(message, "content"):
        return {"role": message.role, "content": message.content}
    return message


def _takes_text(result: ToolResult) -> bool:
    """The API refuses text beside search results or tool references, and may do so beside newer parts."""
    return all(isinstance(part, Text | Media) for part in result.content or ())


def _sendable_result(result: ToolResult, given: Json) -> Json | None:
    """The result repaired, if it needs that. The API refuses a blank text part, and an error with no content."""
    content = result.content or ()
    if result.is_error and all(map(is_blank_text, content)):
        return {**given, "content": _NO_OUTPUT}
    if isinstance(given.get("content"), list) and any(map(is_blank_text, content)):
        pairs = zip(given["content"], content, strict=True)
        return {**given, "content": [each for each, part in pairs if not is_blank_text(part)]}
    return None
