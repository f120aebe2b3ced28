"""What the context tools answer."""

from collections.abc import Sequence

from goalkit.context.rules.blocks import BlockChange, Folded, FoldState
from goalkit.context.rules.groups import Role
from goalkit.context.rules.ids import block_id, message_ref, number_in
from goalkit.context.rules.step import Alter, Request
from goalkit.context.stored import StoredMessage
from goalkit.core.refusal import Refusal
from goalkit.core.search import Match
from goalkit.tools.arguments import reply


def results_reply(
    items: Sequence[Request | Refusal], outcomes: Sequence[BlockChange | Refusal], folds: FoldState
) -> str:
    """`folds` is the state after the changes."""
    results = [_result(item, outcome, folds) for item, outcome in zip(items, outcomes, strict=True)]
    if any(isinstance(outcome, BlockChange) for outcome in outcomes):
        return reply({"results": results})
    return reply({"code": results[0]["code"], "message": results[0]["message"], "results": results}, ok=False)


def hit(source: str, match: Match, message: int | None = None, offset: int | None = None) -> dict[str, object]:
    """A search hit, whose `source` is what to give `decompress`. One in a summary has no message and no offset."""
    ref = None if message is None else message_ref(message)
    return {"blockId": source, "ref": ref, "offset": offset, "snippet": match.snippet}


def heading(number: int, role: Role) -> str:
    return f"[{message_ref(number)} {role}]\n"


def transcribed(stored: StoredMessage) -> str:
    """A message as `decompress` shows it. Offsets count the characters of these, laid end to end."""
    return f"{heading(stored.number, stored.role)}{stored.text}\n\n"


def _result(item: Request | Refusal, outcome: BlockChange | Refusal, folds: FoldState) -> dict[str, object]:
    if isinstance(outcome, Refusal):
        number = number_in(item.block_id, "b") if isinstance(item, Alter) else None
        named = None if number is None else block_id(number)
        return {"ok": False, "blockId": named, "code": outcome.code, "message": outcome.message}
    result: dict[str, object] = {"ok": True, "blockId": block_id(outcome.block)}
    if isinstance(outcome.edit, Folded):
        block = folds.blocks[outcome.block - 1]
        result |= {"start": message_ref(block.first), "end": message_ref(block.last)}
    return result
