"""OpenAI's Chat Completions messages, which most other servers take too."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.providers.message import EditArguments, Links, Message, PendingCall, Result, ResultTexts
from goalkit.providers.parts import (
    Content,
    Media,
    Piece,
    Text,
    arguments_text,
    is_blank_text,
    output_text,
    pieces_in,
    unknown_parts,
    with_text,
)
from goalkit.providers.shapes import Json, converter
from goalkit.providers.tags import with_tag


@frozen
class Function:
    name: str
    arguments: object = None


@frozen
class Custom:
    name: str
    input: str


@frozen
class FunctionCall:
    id: str
    function: Function

    def observation(self) -> ToolCalled:
        arguments = self.function.arguments
        return ToolCalled(self.id, self.function.name, None if arguments is None else arguments_text(arguments))


@frozen
class CustomCall:
    id: str
    custom: Custom

    def observation(self) -> ToolCalled:
        return ToolCalled(self.id, self.custom.name, self.custom.input)


@frozen
class Said(Message):
    """A message of the user's, or a system message."""

    # Every role is listed, because a message with an unknown one comes here to be refused.
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: Content

    def pieces(self) -> Iterable[Piece]:
        return pieces_in(self.role, self.content)

    def links(self) -> Links:
        return Links("user" if self.role == "user" else "system")

    def skipped(self) -> Sequence[str]:
        return unknown_parts(self.content)

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        return {**self.body, "content": with_tag(self.body["content"], ref)} if self.role == "user" else self.body


@frozen
class Assistant(Message):
    content: Content | None = None
    refusal: str | None = None
    audio: object = None
    tool_calls: list[FunctionCall | CustomCall] | None = None
    # The older form of a call. It has no id, so its result goes by the function's name.
    function_call: Function | None = None

    def pieces(self) -> Iterator[Piece]:
        audio = [Media("[audio]")] if self.audio else []
        yield from pieces_in("assistant", Content((*(self.content or ()), Text(self.refusal or ""), *audio)))
        yield from (call.observation() for call in self.tool_calls or ())
        if self.function_call:
            yield FunctionCall(self.function_call.name, self.function_call).observation()

    def links(self) -> Links:
        calls = tuple(PendingCall(call.id) for call in self.tool_calls or ())
        return Links("assistant", calls, opens=(self.function_call.name,) if self.function_call else ())

    def skipped(self) -> Sequence[str]:
        return unknown_parts(self.content)

    def is_empty(self) -> bool:
        has_more = self.tool_calls or self.function_call or self.audio or self.refusal
        return not has_more and all(map(is_blank_text, self.content or ()))

    def sendable(self) -> Json:
        body = self.body
        if self.tool_calls == []:
            body = {key: value for key, value in body.items() if key != "tool_calls"}
        if self.refusal and not self.content:
            body = {**body, "content": self.refusal, "refusal": None}
        return body

    def with_arguments(self, edit: EditArguments) -> Json:
        if not self.tool_calls:
            return self.body
        given = self.body["tool_calls"]
        calls = [_edited_call(call, each, edit) for call, each in zip(self.tool_calls, given, strict=True)]
        return self.body if calls == given else {**self.body, "tool_calls": calls}


@frozen
class _Output(Message):
    content: Content | None

    def with_tool_results(self, texts: ResultTexts) -> Json:
        (text,) = texts
        if text is None:
            return self.body
        return {**self.body, "content": with_text(self.body["content"], self.content, text)}

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        return {**self.body, "content": with_tag(self.body["content"], ref)}


@frozen
class ToolOutput(_Output):
    tool_call_id: str
    name: str | None = None

    def pieces(self) -> Iterator[Piece]:
        yield ToolAnswered(self.tool_call_id, output_text(self.content), tool=self.name)

    def links(self) -> Links:
        return Links("tool", answers=(self.tool_call_id,))

    def tool_results(self) -> Sequence[Result]:
        return [Result(self.tool_call_id, output_text(self.content))]

    def sendable(self) -> Json:
        return self.body if self.content else {**self.body, "content": ""}


@frozen
class FunctionOutput(_Output):
    name: str

    def pieces(self) -> Iterator[Piece]:
        yield ToolAnswered(self.name, output_text(self.content), tool=self.name)

    def links(self) -> Links:
        return Links("tool", closes=(self.name,))

    def tool_results(self) -> Sequence[Result]:
        return [Result(self.name, output_text(self.content))]


_BY_ROLE: dict[str, type[Message]] = {"assistant": Assistant, "tool": ToolOutput, "function": FunctionOutput}


def kind_of(message: Json) -> type[Message]:
    return _BY_ROLE.get(str(message.get("role")), Said)


def _edited_call(call: FunctionCall | CustomCall, given: Json, edit: EditArguments) -> Json:
    if isinstance(call, CustomCall):
        return given
    edited = edit(call.function.name, call.function.arguments)
    if edited == call.function.arguments:
        return given
    return {**given, "function": {**given["function"], "arguments": edited}}


def _structure_call(value: object, _: object) -> FunctionCall | CustomCall:
    match value:
        case {"type": "custom"}:
            return converter.structure(value, CustomCall)
    return converter.structure(value, FunctionCall)


converter.register_structure_hook(FunctionCall | CustomCall, _structure_call)
