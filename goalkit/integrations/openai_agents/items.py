"""Reading the SDK's items, which are those of the Responses API."""

from collections.abc import Iterable

from agents import ToolApprovalItem, Usage

from goalkit.core import usage as core
from goalkit.core.observations import Observation, ToolCalled
from goalkit.providers import read_messages
from goalkit.providers.parts import arguments_text
from goalkit.providers.shapes import Json

# The calls that are answered by an output item, whose type is theirs with `_output` added.
LOCAL_CALLS = {
    f"{kind}_call" for kind in ("function", "custom_tool", "local_shell", "shell", "apply_patch", "computer")
}


def is_output(item: Json) -> bool:
    return str(item.get("type")).removesuffix("_output") in LOCAL_CALLS and item["type"] not in LOCAL_CALLS


def call_id_of(item: Json) -> str:
    return str(item.get("call_id") or item.get("id"))


def observations_in(items: Iterable[object]) -> list[Observation]:
    return read_messages(items, "openai-responses").observations


def call_in(item: ToolApprovalItem) -> ToolCalled:
    """The call that awaits approval. A shell's or a patch's has no `arguments`, and is read as in a reply."""
    if item.arguments is None:
        for each in observations_in([item.raw_item]):
            if isinstance(each, ToolCalled):
                return each
    return ToolCalled(item.call_id or "", item.name or "", arguments_text(item.arguments))


def usage_of(usage: Usage, model: object = None) -> core.Usage:
    """The SDK does not keep the name that a server gives in its reply, so `model` is the one that was asked for."""
    cached_tokens, name = usage.input_tokens_details.cached_tokens, getattr(model, "model", model)
    return core.reported_usage(usage.input_tokens, cached_tokens, usage.output_tokens, name)
