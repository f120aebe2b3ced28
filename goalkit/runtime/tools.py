"""Serving a model's calls of the goal tools. Its mistakes are refusals; only a stale turn raises."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from goalkit.core import events
from goalkit.core.catalog import catalog_of
from goalkit.core.evidence import Record, number_of
from goalkit.core.hot import evolve
from goalkit.core.proposal import Proposal, check_known, citation_of
from goalkit.core.reducer import STALE, running
from goalkit.core.refusal import Refusal
from goalkit.core.search import hit_count, needle_of, rank
from goalkit.core.state import GoalState, Running, State, citable, unheard
from goalkit.core.text import clip
from goalkit.core.transition import LookUp, Transition
from goalkit.core.turns import UNHEARD
from goalkit.core.user_words import message_room
from goalkit.drivers.requests import Operation
from goalkit.intake import Intake
from goalkit.runtime.repository import GoalRepository, error_for
from goalkit.stores import calls
from goalkit.stores.format.goal import RECORDS
from goalkit.stores.reading import find_matches, read_each
from goalkit.tools import replies
from goalkit.tools.arguments import decode_arguments, refuse
from goalkit.tools.goal_tools import GetGoal, ReadEvidence, SearchEvidence, UpdateGoal, WaitGoal


def open_turn(repository: GoalRepository, turn_id: str) -> Operation[tuple[State, GoalState, Running]]:
    state = yield from repository.state()
    if (live := running(state, turn_id)) is None:
        raise error_for(STALE)
    return state, *live


def hear(repository: GoalRepository, turn_id: str, *, for_a_reply: bool = False) -> Operation[list[str]]:
    """The user's messages that the agent has not been given, which now count as given. Each is returned once."""
    while True:
        _, goal, turn = yield from open_turn(repository, turn_id)
        if not (numbers := unheard(goal, turn)):
            return []
        most = message_room(len(numbers), repository.limits) if for_a_reply else repository.limits.record_bytes
        texts = yield from repository.read_each(RECORDS, numbers, partial(_words_in, most))
        result = yield from repository.apply(events.Hear(time.time(), turn_id, numbers))
        if isinstance(result, Transition):
            return texts


def _words_in(most_bytes: int, record: Record) -> str:
    return clip(record.content, most_bytes)


def call_tool(
    repository: GoalRepository, intake: Intake, turn_id: str, name: object, arguments: object
) -> Operation[str]:
    kind, serve = _TOOLS.get(name, (None, None)) if isinstance(name, str) else (None, None)
    asked = _UNKNOWN_TOOL if kind is None else decode_arguments(arguments, kind)
    if serve is None or isinstance(asked, Refusal):
        yield from open_turn(repository, turn_id)
        answer = asked
    else:
        answer = yield from serve(repository, intake, turn_id, asked)
    if answer is STALE:
        raise error_for(STALE)
    return refuse(answer) if isinstance(answer, Refusal) else answer


def _get_goal(repository: GoalRepository, intake: Intake, turn_id: str, asked: GetGoal) -> Operation[str]:
    state, goal_state, turn = yield from open_turn(repository, turn_id)
    catalog = catalog_of(goal_state.catalog, state.last_record, repository.limits)
    return replies.goal_reply(goal_state, turn.start, catalog, asked.view, time.time(), repository.limits)


def _update_goal(
    repository: GoalRepository, intake: Intake, turn_id: str, asked: UpdateGoal
) -> Operation[str | Refusal]:
    proposal = intake.proposal(Proposal(asked.status, asked.reason, asked.evidence_refs, asked.blocker_kind))
    event = events.Propose(time.time(), turn_id, proposal)
    while isinstance(result := (yield from repository.apply(event)), Transition):
        if not isinstance(result.effect, LookUp):
            live = running(result.state, turn_id)
            return replies.proposal_reply(live is not None and live[1].pending.ready, repository.limits)
        citations = yield from read_each(repository.store, repository.key, RECORDS, result.effect.numbers, citation_of)
        event = evolve(event, citations=tuple(citations))
    if result is UNHEARD:
        return refuse(UNHEARD, userMessages=(yield from hear(repository, turn_id, for_a_reply=True)))
    return result


def _search_evidence(
    repository: GoalRepository, intake: Intake, turn_id: str, asked: SearchEvidence
) -> Operation[str | Refusal]:
    state, goal_state, _ = yield from open_turn(repository, turn_id)
    if isinstance(needle := needle_of(asked.query), Refusal):
        return needle
    limits = repository.limits
    matches = yield from find_matches(
        repository.store,
        repository.key,
        RECORDS,
        citable(state, goal_state),
        needle,
        most=limits.search_candidates,
        snippet_bytes=limits.snippet_bytes,
    )
    best = rank(matches, hit_count(asked.limit, limits.search_hits))
    return replies.search_reply([(number, matches[number]) for number in best], more=len(best) < len(matches))


def _read_evidence(
    repository: GoalRepository, intake: Intake, turn_id: str, asked: ReadEvidence
) -> Operation[str | Refusal]:
    state, goal_state, _ = yield from open_turn(repository, turn_id)
    ref, claims = asked.ref.removesuffix(replies.ARGUMENTS_SUFFIX), goal_state.catalog.claims
    if asked.offset < 0:
        return Refusal("invalid_arguments", "An offset is 0, or the nextOffset of the last reply.")
    if refusal := check_known([ref], citable(state, goal_state), claims):
        return refusal
    for claim in claims:
        if claim.ref == ref:
            return replies.claim_reply(claim, asked.offset, repository.limits)
    records = yield from calls.read(repository.store, repository.key, RECORDS, [number_of(ref)])
    return replies.record_reply(records[0], asked.offset, repository.limits, of_arguments=ref != asked.ref)


def _wait_goal(repository: GoalRepository, intake: Intake, turn_id: str, asked: WaitGoal) -> Operation[str | Refusal]:
    result = yield from repository.apply(events.Wait(time.time(), turn_id, asked.seconds, intake.reason(asked.reason)))
    return result if isinstance(result, Refusal) else replies.wait_reply(asked.seconds)


_TOOLS: dict[str, tuple[type[Any], Callable[[GoalRepository, Intake, str, Any], Operation[str | Refusal]]]] = {
    "get_goal": (GetGoal, _get_goal),
    "update_goal": (UpdateGoal, _update_goal),
    "search_evidence": (SearchEvidence, _search_evidence),
    "read_evidence": (ReadEvidence, _read_evidence),
    "wait_goal": (WaitGoal, _wait_goal),
}
_UNKNOWN_TOOL = Refusal("unknown_tool", f"There is no such goal tool. Call one of: {', '.join(_TOOLS)}.")
