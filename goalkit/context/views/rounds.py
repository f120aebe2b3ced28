"""A reply and its results, as each provider accepts them."""

from collections.abc import Callable, Sequence

from goalkit.context.rules.groups import Round, unanswered_places
from goalkit.context.views.notes import INTERRUPTED, late_result, user_message
from goalkit.providers.anthropic import AnthropicMessage
from goalkit.providers.formats import Format
from goalkit.providers.message import Message, PendingCall
from goalkit.providers.shapes import Json

_BLANK_SCREEN = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)

# The calls that the host must answer, each with what its output says when the host never did.
_INTERRUPTIONS: dict[str, Json] = {
    "function_call": {"output": INTERRUPTED},
    "custom_tool_call": {"output": INTERRUPTED},
    "local_shell_call": {"output": INTERRUPTED},
    "apply_patch_call": {"output": INTERRUPTED, "status": "failed"},
    "shell_call": {"output": [{"stdout": "", "stderr": INTERRUPTED, "outcome": {"type": "exit", "exit_code": 1}}]},
    "computer_call": {"output": {"type": "computer_screenshot", "image_url": _BLANK_SCREEN}},
}


def _responses_round(messages: Sequence[Message], round: Round, is_over: bool) -> list[Json]:
    """The Responses API: each call item needs an output item, and reasoning needs the item that followed it."""
    if round.unpaired_results:
        return [user_message(late_result(round.first, *messages[0].tool_results()))]
    shown = _without_dangling(messages)
    if is_over and round.waiting:
        calls = [call for message in messages for call in message.links().calls]
        shown += (_interrupted(calls[place]) for place in unanswered_places([call.id for call in calls], round.waiting))
    return shown


def _without_dangling(items: Sequence[Message]) -> list[Json]:
    """Leaves out reasoning, and an empty reply, that no other item of the model's follows: the API refuses them."""
    kept: list[Json] = []
    is_followed = False
    for item in reversed(items):
        links = item.links()
        if not links.needs_next_item and not item.is_empty():
            is_followed = not links.answers
        elif not is_followed:
            continue
        kept.append(item.body)
    return kept[::-1]


def _interrupted(call: PendingCall) -> Json:
    id_field = "id" if call.type == "local_shell_call" else "call_id"
    return {"type": f"{call.type}_output", id_field: call.id, **_INTERRUPTIONS[call.type]}


def _chat_round(messages: Sequence[Message], round: Round, is_over: bool) -> list[Json]:
    """Chat Completions: each call of an assistant's message needs a tool message, before any other message."""
    if round.unpaired_results:
        return [user_message(late_result(round.first, *messages[0].tool_results()))]
    unanswered = round.waiting if is_over else ()
    return [
        *(message.body for message in messages if not message.is_empty()),
        *({"role": "tool", "tool_call_id": call_id, "content": INTERRUPTED} for call_id in unanswered),
    ]


def _anthropic_round(messages: Sequence[Message], round: Round, is_over: bool) -> list[Json]:
    """Anthropic's Messages: the results of a message's calls all open the very next message."""
    head, *answers = messages
    if round.unpaired_results and head.tool_results():
        return [_one_answer(messages, round.first, round)]
    opening = [] if head.is_empty() else [head.body]
    # If some results were shown now, the rest could not join them later without changing the view's prefix.
    is_answered = is_over if round.waiting else bool(answers)
    return [*opening, _one_answer(answers, round.first + 1, round)] if is_answered else opening


def _one_answer(messages: Sequence[Message], first: int, round: Round) -> Json:
    """One message: the results, one for each call that has none, and then whatever else was said."""
    results: list[Json] = []
    rest: list[Json] = []
    for number, message in enumerate(messages, first):
        assert isinstance(message, AnthropicMessage)
        own_results, own_rest = message.results_and_rest()
        late = message.tool_results() if round.unpaired_results else ()
        for place, part in enumerate(own_results):
            if (number, place) in round.unpaired_results:
                rest.append({"type": "text", "text": late_result(number, late[place])})
            else:
                results.append(part)
        rest += own_rest
    results += (
        {"type": "tool_result", "tool_use_id": each, "content": INTERRUPTED, "is_error": True} for each in round.waiting
    )
    return {**(messages[0].body if messages else {"role": "user"}), "content": [*results, *rest]}


# Each takes a round's messages, the round, and whether it is over. As a round grows, its list only grows.
SHOW_ROUND: dict[Format, Callable[[Sequence[Message], Round, bool], list[Json]]] = {
    "openai-chat": _chat_round,
    "anthropic": _anthropic_round,
    "openai-responses": _responses_round,
}
