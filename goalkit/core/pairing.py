"""Which call a result answers. This is the one rule for it, whoever reports the two and however far apart.

Calls of one reply that share an id are answered in order. A call of a later reply takes the id over, because some
servers number their calls from 0 in every reply. A reply lasts until a result, the user's words or the end of the
turn, so a host may cut what it reports into batches anywhere.
"""

from collections import defaultdict, deque
from collections.abc import Container, Iterable, Sequence
from itertools import islice

from attrs import evolve

from goalkit.core.frozen import frozen
from goalkit.core.limits import Limits
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.own_tools import looks_like_own_reply, may_be_own_tool, reads_evidence_back

NO_RESULT = "This call has no result: it was skipped, or the agent stopped before it returned. It may have run."

_LOOK_AHEAD_CALLS = 16
_DISPLACED = "displaced:"
_REPLY_IS_OVER = 2**53  # as a `last_record`: no record has this number


@frozen
class OpenCall:
    """A call that awaits its result. Its arguments can be large, so they stay at `place` in journal entry `entry`.

    Its reply may still go on while `last_record` is the conversation's newest record. If it `proves_less`, its result
    is prose or no evidence at all. Such a call is kept after its result too, with no `entry`, so that a second copy
    of that result does not pass for a fact.
    """

    call_id: str
    tool: str
    turn_id: str
    entry: int
    place: int
    last_record: int
    proves_less: bool

    @property
    def is_answered(self) -> bool:
        return not self.entry


@frozen
class PairedResult:
    """A result with its call: one from the same batch, one that was open before it, or none."""

    result: ToolAnswered
    call: ToolCalled | OpenCall | None


@frozen
class Pairing:
    """A batch's words and answers in order, and the places of the open calls that it ends.

    Its `unanswered` calls stay open, and so do the `carried`, which were open before and are closed only to be
    updated. The last `in_last_reply` of the two together belong to a reply that may still go on. The `answered` are
    those that a further result with their id would belong to.
    """

    items: tuple[UserSaid | AgentSaid | PairedResult, ...]
    carried: tuple[OpenCall, ...]
    unanswered: tuple[ToolCalled, ...]
    in_last_reply: int
    answered: tuple[ToolCalled | OpenCall, ...]
    closed: tuple[int, ...]


@frozen
class _Queued:
    """`place` is in the open calls, or in the batch. `reply` counts from the one under way when the batch began."""

    call: ToolCalled | OpenCall
    place: int
    reply: int


def pair(open_calls: Sequence[OpenCall], batch: Sequence[Observation], turn_id: str, last_record: int) -> Pairing:
    ids = {each.call_id for each in batch if isinstance(each, ToolCalled | ToolAnswered)}
    # Anything but a call either ends the reply under way or adds a record to it, and its calls must know which.
    updates_reply = not all(isinstance(each, ToolCalled) for each in batch)
    queues: defaultdict[str, deque[_Queued]] = defaultdict(deque)
    answered: dict[str, ToolCalled | OpenCall] = {}
    touched: set[int] = set()
    for place, call in enumerate(open_calls):
        is_under_way = call.last_record == last_record and call.turn_id == turn_id
        if call.call_id in ids or (is_under_way and updates_reply):
            touched.add(place)
            if call.is_answered:
                answered[call.call_id] = call
            else:
                queues[call.call_id].append(_Queued(call, place, 0 if is_under_way else -1))

    items: list[UserSaid | AgentSaid | PairedResult] = []
    reply = 0
    for place, each in enumerate(batch):
        if isinstance(each, ToolCalled):
            queue = queues[each.call_id]
            if queue and queue[-1].reply != reply:
                queue.clear()
            queue.append(_Queued(each, place, reply))
        else:
            items.append(_answer(each, queues[each.call_id], answered) if isinstance(each, ToolAnswered) else each)
            reply += not isinstance(each, AgentSaid)

    left = sorted((queued for queue in queues.values() for queued in queue), key=lambda queued: queued.place)
    earlier = {queued.place: (queued.call, queued.reply) for queued in left if isinstance(queued.call, OpenCall)}
    carried = {place: call for place, (call, its_reply) in earlier.items() if its_reply == 0 and updates_reply}
    return Pairing(
        items=tuple(items),
        carried=tuple(carried.values()),
        unanswered=tuple([queued.call for queued in left if isinstance(queued.call, ToolCalled)]),
        in_last_reply=sum(queued.reply == reply for queued in left),
        answered=tuple(answered.values()),
        closed=tuple(sorted(touched - earlier.keys() | carried.keys())),
    )


def calls_to_keep(
    pairing: Pairing, turn_id: str, entry: int, last_record: int, prose_tools: Container[str]
) -> tuple[OpenCall, ...]:
    """The calls that a batch opens. Journal entry `entry` is to hold the arguments of those that are unanswered."""

    def kept(call: ToolCalled | OpenCall, entry: int, place: int) -> OpenCall:
        proves_less = call.tool in prose_tools or may_be_own_tool(call.tool)
        return OpenCall(call.call_id, call.tool, turn_id, entry, place, _REPLY_IS_OVER, proves_less)

    answered = [each for call in pairing.answered if (each := kept(call, 0, 0)).proves_less]
    waiting = [kept(call, call.entry, call.place) for call in pairing.carried]
    waiting += [kept(call, entry, place) for place, call in enumerate(pairing.unanswered)]
    over = max(0, len(waiting) - pairing.in_last_reply)
    return (*answered, *waiting[:over], *(evolve(call, last_record=last_record) for call in waiting[over:]))


def after_batch(
    open_calls: Sequence[OpenCall], closed: Sequence[int], opened: Sequence[OpenCall], most: int
) -> tuple[OpenCall, ...]:
    """The calls that stay open. Past the limit the oldest go, and last those whose results could pass for facts."""
    calls = [*open_calls]
    for place in sorted({*closed}, reverse=True):
        del calls[place : place + 1]
    calls += opened
    if (excess := len(calls) - most) > 0:
        kept = sorted(range(len(calls)), key=lambda place: calls[place].proves_less)[excess:]
        calls = [calls[place] for place in sorted(kept)]
    return tuple(calls)


def after_turn(
    open_calls: Sequence[OpenCall], turn_id: str, voided_turns: Container[str], limits: Limits
) -> tuple[OpenCall, ...]:
    """The calls that outlast a finished turn: its own, and the newest earlier ones whose results may still come."""
    earlier = [
        call for call in open_calls if call.turn_id != turn_id and (call.proves_less or call.turn_id in voided_turns)
    ]
    # If there are too many, those whose results could pass for facts stay longest.
    kept = after_batch(earlier, (), (), limits.earlier_open_calls)
    return (*kept, *(call for call in open_calls if call.turn_id == turn_id))


def displaced(open_calls: Sequence[OpenCall], pairing: Pairing, voided_turns: Container[str]) -> tuple[OpenCall, ...]:
    """The calls of voided turns whose ids the batch took over. They stay open, under ids for `pair_late` alone."""
    lost = [call for place in pairing.closed if (call := open_calls[place]).turn_id in voided_turns]
    answered = [each.call for each in pairing.items if isinstance(each, PairedResult)]
    return tuple([evolve(call, call_id=_DISPLACED + call.call_id) for call in lost if call not in answered])


def pair_late(open_calls: Sequence[OpenCall], batch: Sequence[Observation], turn_id: str) -> Pairing:
    """What a voided turn may still record: the results of its own open calls, and nothing else."""
    places = [place for place, call in enumerate(open_calls) if call.turn_id == turn_id and not call.proves_less]
    results = [each for each in batch if isinstance(each, ToolAnswered)]
    calls = [evolve(open_calls[place], call_id=open_calls[place].call_id.removeprefix(_DISPLACED)) for place in places]
    pairing = pair(calls, results, turn_id, last_record=-1)
    answers = {each.call: each for each in pairing.items if isinstance(each, PairedResult) and each.call}
    return Pairing(tuple(answers.values()), (), (), 0, (), tuple([places[place] for place in pairing.closed]))


def last_answers(open_calls: Iterable[OpenCall], results: Iterable[ToolAnswered]) -> list[ToolAnswered]:
    """An answer for each call, once the agent has stopped. A failure keeps an earlier pass from being the last word."""
    newest = {result.call_id: result for result in results}
    return [newest.get(call.call_id) or ToolAnswered(call.call_id, NO_RESULT, True, call.tool) for call in open_calls]


def _answer(result: ToolAnswered, queue: deque[_Queued], answered: dict[str, ToolCalled | OpenCall]) -> PairedResult:
    """Take the result's call from the `queue` of its id. With none there, it may be a second copy of a result."""
    if queue:
        answered[result.call_id] = _take(queue, result)
        return PairedResult(result, answered[result.call_id])
    call = answered.get(result.call_id)
    return PairedResult(result, call if call and _fits(call, result) else None)


def _take(queue: deque[_Queued], result: ToolAnswered) -> ToolCalled | OpenCall:
    """The first call that the result can belong to; or else the first."""
    fitting = (place for place, queued in enumerate(islice(queue, _LOOK_AHEAD_CALLS)) if _fits(queued.call, result))
    place = next(fitting, 0)
    call = queue[place].call
    del queue[place]
    return call


def _fits(call: ToolCalled | OpenCall, result: ToolAnswered) -> bool:
    if result.tool is not None:
        return call.tool == result.tool
    # A call may never be answered. Then one of ours must not swallow a failure, nor another make a fact of our reply.
    content = result.content
    return looks_like_own_reply(content) if may_be_own_tool(call.tool) else not reads_evidence_back(content)
