"""A transcript played through a real `Runtime` or `Context`, to see what each of its turns and requests costs."""

import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby
from typing import Any, TypeAlias

from attrs import evolve

from goalkit import Budget, Cause, Context, ContextLimits, Limits, Runtime, Status, Verdict, encode_catalog, open_store
from goalkit.coding_agents.events import Skipped
from goalkit.coding_agents.formats import READERS
from goalkit.coding_agents.shell_route import READ_BACK_TOOL
from goalkit.core.catalog import catalog_fill
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled, UserSaid
from goalkit.errors import GoalkitError
from goalkit.providers.formats import format_of
from goalkit.runtime.supervision import SupervisedTurn
from goalkit.sizing.detection import PLAIN_CHAT
from goalkit.sizing.figures import CheckpointCost, LeftOut, TurnCost, WindowCost
from goalkit.sizing.transcripts import Transcript
from goalkit.verifiers.request import VerificationRequest

CountTokens: TypeAlias = Callable[[str], int]

# A transcript has no objective and no proposal, so these stand in.
_OBJECTIVE = "Do what the user asks."
_PROPOSAL = {"status": "complete", "reason": "It is done."}


def left_out(transcript: Transcript, costs: Iterable[TurnCost]) -> tuple[LeftOut, ...]:
    """What the reader skipped, and what the runtime took for no evidence."""
    evidence = sum(not isinstance(each, ToolCalled) for each in transcript.observations())
    unrecorded = {Skipped("blank text, or a prompt or reply of goalkit's"): evidence - sum(c.records for c in costs)}
    counts = Counter(transcript.left_out) + Counter(unrecorded)
    return tuple(LeftOut(each.kind, count, each.known) for each, count in counts.items())


def replay(
    transcript: Transcript, limits: Limits, count_tokens: CountTokens | None = None, objective: str = _OBJECTIVE
) -> Iterator[tuple[TurnCost, VerificationRequest]]:
    """What each turn costs, and the request that the verifier gets at its end."""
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
        runtime.create(objective, budget=Budget(tokens=None, turns=None))
        runtime.subscribe(lambda notice: causes.add(notice.cause))
        for number, messages in enumerate(transcript.turns, 1):
            causes.clear()
            turn = runtime.begin_turn()
            assert turn is not None  # the goal is active, and nothing asked it to wait
            refs = SupervisedTurn(turn).observe([each for message in messages for each in message.observations])
            catalog = turn.catalog()
            turn.call("update_goal", _PROPOSAL)
            if (goal := turn.finish()).status is not Status.ACTIVE:
                raise GoalkitError(f"line {transcript.line}: the goal stops in turn {number}. {goal.last_reason}")
            request_json = (request := requests.pop()).to_json()
            left = runtime.catalog() if Cause.CHECKPOINT in causes else None
            cost = TurnCost(
                turn=number,
                messages=len(messages),
                records=len(refs),
                catalog_entries=len(catalog.entries),
                catalog_bytes=catalog.size_bytes,
                catalog_tokens=count_tokens(encode_catalog(catalog.entries).decode()) if count_tokens else None,
                catalog_fill=round(catalog_fill(catalog, limits), 4),
                truncated=catalog.truncated,
                checkpoint=CheckpointCost(len(left.entries), left.size_bytes) if left else None,
                verifier_bytes=len(request_json),
                verifier_tokens=count_tokens(request_json.decode()) if count_tokens else None,
                verifier_records=len(request.evidence),
                omitted=request.omitted,
            )
            yield cost, request


def replay_in_window(transcript: Transcript, window_tokens: int, count_tokens: CountTokens) -> WindowCost:
    """A request is made wherever the agent speaks or calls a tool after someone else. The context is fitted first."""
    format = PLAIN_CHAT if transcript.format in READERS else format_of(transcript.format)
    messages = [*_as_chat(transcript.observations())] if transcript.format in READERS else transcript.saved_messages()
    limits, unfolded, folded, folds = ContextLimits(window_tokens=window_tokens), [], [], 0
    with open_store(":memory:") as store:
        whole, fitted = (Context(store, key, format=format, limits=limits, count_tokens=count_tokens) for key in "ab")
        for is_reply, run in groupby(messages, key=lambda each: each[0]):
            if is_reply:
                unfolded.append(whole.status().tokens)
                folded.append((status := fitted.fit()).tokens)
                folds = len(status.blocks)
            whole.extend(bodies := [body for _, body in run])
            fitted.extend(bodies)
    return WindowCost(tuple(unfolded), tuple(folded), folds)


def _as_chat(observations: Iterable[Observation]) -> Iterator[tuple[bool, dict[str, Any]]]:
    """A coding agent's work as OpenAI chat messages, each with whether the model wrote it."""
    awaited: list[str] = []
    for kind, run in groupby(observations, key=lambda each: type(each) in (AgentSaid, ToolCalled)):
        group = [*run]
        calls = [each for each in group if isinstance(each, ToolCalled)]
        if kind:
            awaited = [call.call_id for call in calls]
            text = "\n".join(each.text for each in group if isinstance(each, AgentSaid))
            listed = [{"id": c.call_id, "function": {"name": c.tool, "arguments": c.arguments or ""}} for c in calls]
            yield True, {"role": "assistant", "content": text} | ({"tool_calls": listed} if calls else {})
        for each in group:
            if isinstance(each, ToolAnswered) and each.call_id in awaited:
                awaited.remove(each.call_id)
                yield False, {"role": "tool", "tool_call_id": each.call_id, "content": each.content}
            elif isinstance(each, ToolAnswered | UserSaid):
                awaited = []
                yield False, {"role": "user", "content": each.text if isinstance(each, UserSaid) else each.content}
