"""A transcript played through a real `Runtime`, to see what each of its turns costs."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator

from attrs import evolve, frozen

from goalkit import Budget, Cause, Limits, Runtime, Status, Verdict, VerificationRequest, open_store
from goalkit.coding_agents.events import Skipped
from goalkit.coding_agents.formats import READERS
from goalkit.coding_agents.shell_route import READ_BACK_TOOL
from goalkit.core.catalog import catalog_fill
from goalkit.core.observations import ToolCalled
from goalkit.errors import GoalkitError
from goalkit.runtime.internal import InternalRuntime, InternalTurn
from goalkit.sizing.transcripts import Transcript

# A transcript has no objective and no proposal, so these stand in.
_OBJECTIVE = "Do what the user asks."
_PROPOSAL = {"status": "complete", "reason": "It is done."}


@frozen
class Checkpoint:
    """The catalog that a checkpoint left."""

    claims: int
    catalog_bytes: int


@frozen(kw_only=True)
class TurnCost:
    """The catalog as the turn ends, before any checkpoint; and the request, had the turn proposed `complete`."""

    turn: int
    messages: int
    records: int
    catalog_entries: int
    catalog_bytes: int
    catalog_fill: float
    truncated: bool
    checkpoint: Checkpoint | None
    verifier_bytes: int
    verifier_records: int
    omitted: int


def left_out(transcript: Transcript, costs: Iterable[TurnCost]) -> Counter[Skipped]:
    """What the reader skipped, and what the runtime took for no evidence."""
    observations = [each for turn in transcript.turns for message in turn for each in message.observations]
    unrecorded = sum(not isinstance(each, ToolCalled) for each in observations) - sum(cost.records for cost in costs)
    return Counter(transcript.left_out) + Counter(
        {Skipped("blank text, or a prompt or reply of goalkit's"): unrecorded}
    )


def replay(transcript: Transcript, limits: Limits) -> Iterator[TurnCost]:
    requests: list[VerificationRequest] = []
    causes: set[Cause] = set()

    def reject(request: VerificationRequest) -> Verdict:
        requests.append(request)
        return Verdict(False, "Carry on.")

    reader = READERS.get(transcript.format)
    prose_tools = reader.prose_tools | {READ_BACK_TOOL} if reader else ()
    with open_store(":memory:") as store:
        # The transcript did go on, so neither idleness nor a budget may stop it here.
        never_idle = evolve(limits, idle_turns=sys.maxsize)
        runtime = Runtime(store, "size", verifier=reject, limits=never_idle, prose_tools=prose_tools)
        runtime.create(_OBJECTIVE, budget=Budget(tokens=None, turns=None))
        runtime.subscribe(lambda notice: causes.add(notice.cause))
        for number, messages in enumerate(transcript.turns, 1):
            causes.clear()
            turn = runtime.begin_turn()
            assert turn is not None  # the goal is active, and nothing asked it to wait
            refs = InternalTurn(turn).observe([each for message in messages for each in message.observations])
            catalog = turn.catalog()
            turn.call("update_goal", _PROPOSAL)
            if (goal := turn.finish()).status is not Status.ACTIVE:
                raise GoalkitError(f"line {transcript.line}: the goal stops in turn {number}. {goal.last_reason}")
            request = requests.pop()
            left = InternalRuntime(runtime).catalog if Cause.CHECKPOINT in causes else None
            yield TurnCost(
                turn=number,
                messages=len(messages),
                records=len(refs),
                catalog_entries=len(catalog.entries),
                catalog_bytes=catalog.size_bytes,
                catalog_fill=round(catalog_fill(catalog, limits), 4),
                truncated=catalog.truncated,
                checkpoint=Checkpoint(len(left.entries), left.size_bytes) if left else None,
                verifier_bytes=len(request.to_json()),
                verifier_records=len(request.evidence),
                omitted=request.omitted,
            )
