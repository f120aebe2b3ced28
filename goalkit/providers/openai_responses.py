"""The input and output items of OpenAI's Responses API. A call, a result and reasoning are each an item."""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import Literal

from attrs import frozen

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.providers.message import EditArguments, Links, Message, PendingCall, Result, ResultTexts
from goalkit.providers.openai_built_ins import FAILED, BuiltInCall, BuiltInOutput, Unread
from goalkit.providers.parts import (
    Content,
    Piece,
    arguments_text,
    is_blank_text,
    is_programmatic,
    output_text,
    pieces_in,
    unknown_parts,
    with_text,
)
from goalkit.providers.shapes import Json
from goalkit.providers.tags import with_tag

__all__ = ["Said", "Unread", "kind_of"]


@frozen
class Said(Message):
    role: Literal["user", "assistant", "system", "developer"]
    content: Content

    def pieces(self) -> Iterable[Piece]:
        return pieces_in(self.role, self.content)

    def links(self) -> Links:
        return Links("system" if self.role == "developer" else self.role, is_item=self.role == "assistant")

    def skipped(self) -> Sequence[str]:
        return unknown_parts(self.content)

    def is_empty(self) -> bool:
        return self.role == "assistant" and all(map(is_blank_text, self.content))

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        if self.role != "user":
            return self.body
        return {**self.body, "content": with_tag(self.body["content"], ref, "input_text")}


@frozen
class FunctionCall(Message):
    call_id: str
    name: str
    arguments: str
    caller: object = None

    def pieces(self) -> Iterator[Piece]:
        yield ToolCalled(self.call_id, self.name, arguments_text(self.arguments))

    def links(self) -> Links:
        return Links(
            "assistant", (PendingCall(self.call_id, is_programmatic(self.caller), "function_call"),), is_item=True
        )

    def with_arguments(self, edit: EditArguments) -> Json:
        edited = edit(self.name, self.arguments)
        return self.body if edited == self.arguments else {**self.body, "arguments": edited}


@frozen
class CustomCall(Message):
    call_id: str
    name: str
    input: str
    caller: object = None

    def pieces(self) -> Iterator[Piece]:
        yield ToolCalled(self.call_id, self.name, self.input)

    def links(self) -> Links:
        return Links(
            "assistant", (PendingCall(self.call_id, is_programmatic(self.caller), "custom_tool_call"),), is_item=True
        )


@frozen
class Output(Message):
    call_id: str
    output: Content
    name: str | None = None
    status: str | None = None

    def pieces(self) -> Iterator[Piece]:
        yield ToolAnswered(self.call_id, output_text(self.output), self.status in FAILED, self.name)

    def links(self) -> Links:
        return Links("tool", answers=(self.call_id,))

    def tool_results(self) -> Sequence[Result]:
        return [Result(self.call_id, output_text(self.output))]

    def with_tool_results(self, texts: ResultTexts) -> Json:
        (text,) = texts
        if text is None:
            return self.body
        return {**self.body, "output": with_text(self.body["output"], self.output, text, "input_text")}

    def with_ref(self, ref: str, programmatic_calls: Container[str]) -> Json:
        if self.call_id in programmatic_calls:
            return self.body
        return {**self.body, "output": with_tag(self.body["output"], ref, "input_text")}


@frozen
class Reasoning(Message):
    summary: Content | None = None
    content: Content | None = None

    def pieces(self) -> Iterator[Piece]:
        yield output_text((*(self.summary or ()), *(self.content or ())))

    def links(self) -> Links:
        return Links("assistant", is_item=True, needs_next_item=True)


_BY_TYPE: dict[str, type[Message]] = {
    "message": Said,
    "reasoning": Reasoning,
    "function_call": FunctionCall,
    "custom_tool_call": CustomCall,
    "function_call_output": Output,
    "custom_tool_call_output": Output,
    "program": BuiltInCall,
    "program_output": BuiltInOutput,
    "tool_search_output": BuiltInOutput,
}


def kind_of(item: Json) -> type[Message]:
    if not item.get("type"):
        return Unread if item.keys() - {"type"} == {"id"} else Said
    name = str(item["type"])
    if name in _BY_TYPE:
        return _BY_TYPE[name]
    if name.endswith("_call"):
        return BuiltInCall
    return BuiltInOutput if name.endswith("_call_output") else Unread
