"""What counts as evidence, what each kind proves, and how records are named."""

import json
import re
from collections.abc import Container
from enum import StrEnum
from zlib import crc32

from goalkit.core.frozen import frozen
from goalkit.core.hot import hot
from goalkit.core.limits import Limits
from goalkit.core.marker import is_wholly_marked, unmarked
from goalkit.core.own_tools import is_own_result
from goalkit.core.text import clip, is_blank
from goalkit_ext.kernels import mask_volatile, truncate_utf8, utf8_size

NAME_BYTES = 256
_BARE_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_RECORD_REF = re.compile(r"e[1-9][0-9]{0,17}")


class ProofKind(StrEnum):
    USER_INPUT = "user_input"  # what the user said or allowed
    DELIVERED_OUTPUT = "delivered_output"  # only that the text was delivered
    EXTERNAL_FACT = "external_fact"  # the state of the world


# For the code that runs on every record: Python 3.11 is slow to find a member through its class.
USER_INPUT, DELIVERED_OUTPUT, EXTERNAL_FACT = ProofKind.USER_INPUT, ProofKind.DELIVERED_OUTPUT, ProofKind.EXTERNAL_FACT


class Provenance(StrEnum):
    REAL_USER = "real_user"
    ASSISTANT_OUTPUT = "assistant_output"
    TOOL_RESULT = "tool_result"
    CHECKPOINT = "checkpoint"


PROVENANCE = {
    ProofKind.USER_INPUT: Provenance.REAL_USER,
    ProofKind.DELIVERED_OUTPUT: Provenance.ASSISTANT_OUTPUT,
    ProofKind.EXTERNAL_FACT: Provenance.TOOL_RESULT,
}


@hot
@frozen
class Record:
    """One piece of evidence. `turn_id` is empty if the user spoke between turns.

    `agent` names the sub-agent whose own tool result this is, if it is one's.
    """

    ref: str
    proof_kind: ProofKind
    turn_id: str
    content: str
    tool: str | None = None
    arguments: str | None = None
    failed: bool = False
    agent: str | None = None

    @property
    def provenance(self) -> Provenance:
        return PROVENANCE[self.proof_kind]


@hot
@frozen
class Draft:
    """Evidence that has no ref yet. The audit holds its record to the exact `fingerprint`.

    Idleness goes by the `masked_fingerprint`, which ignores durations, clock times, UUIDs and memory addresses.
    """

    proof_kind: ProofKind
    fingerprint: int
    masked_fingerprint: int
    content: str = ""
    tool: str | None = None
    arguments: str | None = None
    failed: bool = False
    agent: str | None = None


def ref_of(number: int) -> str:
    return f"e{number}"


def number_of(ref: str) -> int:
    """The number in a record's ref; or 0, which no record has, for any other text."""
    return int(ref[1:]) if _RECORD_REF.fullmatch(ref) else 0


def searchable(record: Record) -> str:
    return record.content if record.arguments is None else f"{record.arguments}\n{record.content}"


def in_one_spelling(arguments: str) -> str:
    """A model may write the same JSON with other spacing or escapes, or with its keys in another order."""
    try:
        return json.dumps(json.loads(arguments), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments


def record_of(draft: Draft, number: int, turn_id: str) -> Record:
    return Record(
        f"e{number}", draft.proof_kind, turn_id, draft.content, draft.tool, draft.arguments, draft.failed, draft.agent
    )


def draft(
    kind: ProofKind,
    content: str,
    tool: str | None = None,
    arguments: str | None = None,
    failed: bool = False,
    agent: str | None = None,
) -> Draft:
    masked_content, masked_arguments = mask_volatile(content), arguments and mask_volatile(arguments)
    exact = masked = _fingerprint(content, tool, arguments, failed, agent)
    if masked_content is not content and tool is not None and _BARE_UUID.fullmatch(content):
        masked_content = content  # a result that is nothing but an id names what the call made, which is progress
    if masked_content is not content or masked_arguments is not arguments:
        masked = _fingerprint(masked_content, tool, masked_arguments, failed, agent)
    return Draft(kind, exact, masked, content, tool, arguments, failed, agent)


def masked_fingerprint_of(text: str) -> int:
    """The same for texts that differ only in durations, clock times, UUIDs or memory addresses."""
    return crc32(mask_volatile(text).encode(errors="replace"))


def _fingerprint(content: str, tool: str | None, arguments: str | None, failed: bool, agent: str | None) -> int:
    # Not `repr`, which spells a character by this Python's Unicode tables. A fingerprint is stored.
    call = f"({tool!a}, {arguments!a}, {failed})" if agent is None else f"({tool!a}, {arguments!a}, {failed}){agent!a}"
    return crc32(content.encode(errors="replace"), crc32(call.encode()))


def draft_words(kind: ProofKind, text: str, limits: Limits) -> Draft | None:
    """The user's or the agent's words, less any that goalkit wrote; unless that leaves them blank."""
    words = unmarked(text)
    return None if is_blank(words) else draft(kind, clip(words, limits.record_bytes))


def draft_result(
    tool: str,
    output: str,
    arguments: str | None,
    failed: bool,
    agent: str | None,
    prose_tools: Container[str],
    limits: Limits,
) -> Draft | None:
    """A tool's result, unless it is goalkit's own.

    Output that merely starts like goalkit's text is kept: a prefix must not be able to hide a failure.
    """
    is_prose = tool in prose_tools
    if (
        is_own_result(tool, output, failed)
        or (is_prose and is_blank(output))
        or (not failed and is_wholly_marked(output))
    ):
        return None
    room = limits.record_bytes
    if arguments is not None:
        arguments = clip(arguments, max(room // 2, room - utf8_size(output)))
        room -= utf8_size(arguments)
    kind = DELIVERED_OUTPUT if is_prose else EXTERNAL_FACT
    agent = agent and truncate_utf8(agent, NAME_BYTES)
    return draft(kind, clip(output, room), truncate_utf8(tool, NAME_BYTES), arguments, failed, agent)
