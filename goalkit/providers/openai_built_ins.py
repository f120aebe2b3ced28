"""The Responses API's items for its built-in tools, and the items that hold no evidence.

The built-in tools are many, and keep to a pattern: an `X_call` with a `call_id` is answered by an
`X_call_output`; one without ran at OpenAI, and holds its own result.
"""

from collections.abc import Iterator, Sequence

from attrs import frozen

from goalkit.core.observations import ToolAnswered, ToolCalled
from goalkit.providers.message import Links, Message, PendingCall, Result, ResultTexts
from goalkit.providers.parts import Piece, arguments_text, as_text, is_programmatic, readable
from goalkit.providers.shapes import Json

FAILED = ("failed", "incomplete")

_RUN_BY_THE_HOST = ("local_shell_call", "apply_patch_call", "shell_call", "computer_call")
_SETTINGS = ("additional_tools", "configuration_update", "compaction", "mcp_list_tools")
_WITHOUT_EVIDENCE = (*_SETTINGS, "compaction_trigger", "mcp_approval_request", "mcp_approval_response")


@frozen
class _Item(Message):
    type: str
    id: str | None = None
    call_id: str | None = None
    status: str | None = None
    output: object = None
    result: object = None

    @property
    def key(self) -> str:
        """The id by which a call and its output pair. A local shell's output gives it as `id`."""
        return self.call_id or self.id or ""


@frozen
class BuiltInCall(_Item):
    name: str | None = None
    arguments: object = None
    action: object = None
    actions: object = None
    operation: object = None
    queries: object = None
    code: object = None
    revised_prompt: object = None
    outputs: object = None
    results: object = None
    error: object = None
    caller: object = None
    approval_request_id: object = None

    def pieces(self) -> Iterator[Piece]:
        arguments = arguments_text(self.arguments) if isinstance(self.arguments, str) else self.arguments
        asked = arguments or self.action or self.actions or self.operation or self.queries or self.code
        asked = asked or self.revised_prompt
        yield ToolCalled(self.key, self.name or self.type.removesuffix("_call"), _text(asked) or None)
        if self.call_id is None and self.status in (None, "completed", *FAILED):
            result = "[image]" if self.result and self.type == "image_generation_call" else self.result
            given = self.error or self.output or self.outputs or self.results or result
            yield ToolAnswered(self.key, _text(given), bool(self.error) or self.status in FAILED)

    def links(self) -> Links:
        if self.type in _RUN_BY_THE_HOST:
            return Links("assistant", (PendingCall(self.key, is_programmatic(self.caller), self.type),), is_item=True)
        return Links("assistant", opens=_ids(self.call_id), closes=_ids(self.approval_request_id), is_item=True)

    def tool_results(self) -> Sequence[Result]:
        return [Result(self.key, self.output)] if isinstance(self.output, str) else ()

    def with_tool_results(self, texts: ResultTexts) -> Json:
        return {**self.body, "output": texts[0]} if any(texts) else self.body


@frozen
class BuiltInOutput(_Item):
    tools: object = None

    def pieces(self) -> Iterator[Piece]:
        given = self.output or self.result or self.tools
        failed = self.status in FAILED or (isinstance(given, list) and any(map(_command_failed, given)))
        yield ToolAnswered(self.key, self._text(), failed, self.type.removesuffix("_output").removesuffix("_call"))

    def links(self) -> Links:
        if self.type.removesuffix("_output") in _RUN_BY_THE_HOST:
            return Links("tool", answers=(self.key,))
        return Links("tool", closes=(self.key,), is_item=True)

    def tool_results(self) -> Sequence[Result]:
        return [Result(self.key, self._text())]

    def with_tool_results(self, texts: ResultTexts) -> Json:
        match texts, self.output:
            case [str(text)], str():
                return {**self.body, "output": text}
            case [str(text)], [*_, {"stdout": _, "outcome": outcome}]:
                return {**self.body, "output": [{"stdout": text, "stderr": "", "outcome": outcome}]}
        return self.body

    def _text(self) -> str:
        return "[image]" if self.type == "computer_call_output" else _text(self.output or self.result or self.tools)


@frozen
class Unread(Message):
    """A setting, an approval, a reference to an item stored at OpenAI, or an item of an unknown type."""

    type: str | None = None
    id: object = None
    call_id: object = None
    approval_request_id: object = None
    approve: object = None

    def pieces(self) -> Sequence[Piece]:
        return ()

    def links(self) -> Links:
        own_id, approval = _ids(self.call_id or self.id), _ids(self.approval_request_id)
        if self.type in _SETTINGS:
            return Links("system")
        if self.type == "mcp_approval_response":
            # If it approves, the call itself is still to come.
            return Links("tool", closes=() if self.approve else approval)
        if self.type and self.type.endswith("_output"):
            return Links("tool", closes=own_id, is_item=True)
        is_open = self.call_id or self.type == "mcp_approval_request"
        return Links("assistant", opens=own_id if is_open else (), closes=approval, is_item=True)

    def skipped(self) -> Sequence[str]:
        return () if self.type in _WITHOUT_EVIDENCE else [f"item of type {self.type or 'item_reference'}"]


def _ids(value: object) -> tuple[str, ...]:
    return (str(value),) if value else ()


def _text(value: object) -> str:
    return "" if value is None else as_text(readable(value))


def _command_failed(output: object) -> bool:
    match output:
        case {"outcome": outcome}:
            return bool(outcome != {"type": "exit", "exit_code": 0})
    return False
