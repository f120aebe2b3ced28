"""The operations behind `Turn` and `AsyncTurn`."""

import time
from collections.abc import Container, Iterable, Sequence
from functools import cached_property, partial
from zlib import crc32

from goalkit.core import events
from goalkit.core.approvals import Approval, ApprovalStatus, with_status
from goalkit.core.catalog import Catalog, catalog_of
from goalkit.core.evidence import DELIVERED_OUTPUT, USER_INPUT, Draft, ProofKind, Record, masked_fingerprint_of, ref_of
from goalkit.core.goal import Goal, as_cleared, goal_in, is_over_budget, pending_approvals, should_stop
from goalkit.core.idleness import WorkspaceFingerprints
from goalkit.core.observations import AgentSaid, Observation, ToolAnswered, ToolCalled, UserSaid
from goalkit.core.pairing import OpenCall, PairedResult, calls_to_keep, displaced, last_answers, pair, pair_late
from goalkit.core.proposal import Proposal, ProposalStatus
from goalkit.core.reducer import STALE, running
from goalkit.core.refusal import Refusal
from goalkit.core.state import GoalState, Running
from goalkit.core.transition import Cause, Transition
from goalkit.core.usage import Tokens
from goalkit.core.user_words import has_spoken_since_deciding
from goalkit.core.waiting import Trouble
from goalkit.core.workers import without_downtime
from goalkit.drivers.requests import Operation
from goalkit.errors import StoreError
from goalkit.intake import Intake
from goalkit.intake.goal_intake import digest_of_call
from goalkit.intake.values import seconds_of
from goalkit.runtime.effects import EffectRunner, trouble_in
from goalkit.runtime.repository import GoalRepository, error_for
from goalkit.runtime.tools import call_tool, hear, open_turn
from goalkit.stores.format.goal import JOURNAL, StoredEntry, StoredGoal
from goalkit.tools.prompt import Opening, render_prompt


class TurnOperations:
    def __init__(
        self, effects: EffectRunner, prose_tools: frozenset[str], logged_types: set[str], opening: Opening
    ) -> None:
        self.id, self.hand_off = opening.start.id, bool(opening.start.overdrawn)
        self.repository, self.intake, self.prose_tools = effects.repository, effects.intake, prose_tools
        self.goal_id, self.logged_types = opening.goal.revision.goal_id, logged_types
        self._effects, self._opening = effects, opening

    @cached_property
    def prompt(self) -> str:
        return render_prompt(self._opening)

    @property
    def users_words(self) -> list[Record]:
        """The user's messages that the prompt quotes, except the standing words, which every prompt quotes."""
        return [record for record in self._opening.messages if record.ref != ref_of(self._opening.standing_record)]

    def add_prose_tools(self, names: Iterable[str]) -> None:
        self.prose_tools |= {*names}

    # What the turn's state says.

    def should_stop(self) -> Operation[bool]:
        live = yield from self._live()
        return live is None or should_stop(*live, time.time())

    def is_over_budget(self, results: int) -> Operation[bool]:
        live = yield from self._live()
        return live is not None and is_over_budget(*live, results, time.time(), self.repository.limits)

    def is_stale(self) -> Operation[bool]:
        return (yield from self._live()) is None

    def proposal(self) -> Operation[Proposal | None]:
        live = yield from self._live()
        return live[1].pending.proposal if live else None

    def catalog(self) -> Operation[Catalog]:
        state, goal, _ = yield from open_turn(self.repository, self.id)
        return catalog_of(goal.catalog, state.last_record, self.repository.limits)

    def open_calls(self) -> Operation[list[OpenCall]]:
        """This turn's calls that have no result yet, except those that await approval."""
        state = yield from self.repository.state()
        asked = {each.call_id for each in pending_approvals(state.goal)} if state.goal else set()
        own = (call for call in state.open_calls if call.turn_id == self.id)
        return [call for call in own if not call.is_answered and call.call_id not in asked]

    # The agent's dealings with goalkit, the user and whoever approves its calls.

    def call(self, name: str, arguments: object) -> Operation[str]:
        return call_tool(self.repository, self.intake, self.id, name, arguments)

    def new_user_messages(self) -> Operation[list[str]]:
        return hear(self.repository, self.id)

    def ask_approval(self, tool: str, arguments: object, call_id: str | None = None) -> Operation[Approval]:
        call = self.intake.approval(tool, arguments, call_id)
        answer = (yield from self.repository.require(events.AskApproval(time.time(), self.id, call))).effect
        assert isinstance(answer, Approval)
        return answer

    def approved_calls(self) -> Operation[list[Approval]]:
        _, goal, _ = yield from open_turn(self.repository, self.id)
        # "Stop, wrong customer" must reach the model first. The approval stands if the model then repeats the call.
        is_held = self.hand_off or has_spoken_since_deciding(self._opening.goal, goal)
        approved = () if is_held else with_status(goal.approvals, ApprovalStatus.APPROVED)
        return [each for each in approved if digest_of_call(each.tool, each.arguments) == each.digest]

    # Evidence.

    def record_words(self, kind: ProofKind, text: str) -> Operation[str | None]:
        return self._record(self.intake.words(kind, text))

    def record_tool(
        self, name: str, output: object, arguments: object, failed: bool, agent: str | None = None
    ) -> Operation[str | None]:
        return self._record(self.intake.result(name, output, arguments, failed, agent, self.prose_tools))

    def record_messages(self, messages: Iterable[object], format: str) -> Operation[list[str]]:
        from goalkit.providers.reading import read_observations  # its many records would slow the import of `Runtime`

        return self.observe(read_observations(messages, format, logged=self.logged_types))

    def observe(self, observations: Iterable[Observation], tokens: object = 0) -> Operation[list[str]]:
        """Store the evidence in a batch and charge its tokens, all or nothing, and return the refs.

        A turn that was voided raises, but only after the results of its recorded calls and its tokens are stored.
        """
        batch, cost = [*map(self.intake.observation, observations)], self.intake.tokens(tokens)
        make_event = partial(_observe_event, self.repository, self.intake, self.id, self.prose_tools, batch, cost)
        result = yield from self.repository.apply(make_event)
        if isinstance(result, Refusal):
            if cost:
                yield from self.spend(cost)
            raise error_for(result)
        if result.notes and result.notes[0].cause is Cause.LATE_RESULT:
            raise error_for(STALE)
        return [record.ref for record in result.records]

    def close_calls(self, results: Iterable[ToolAnswered] = ()) -> Operation[None]:
        """Answer each of this turn's open calls: with its result among `results`, or else with a failure."""
        is_stale = yield from self.is_stale()  # then a real result may still come, and must find its call
        if answers := [*results] if is_stale else last_answers((yield from self.open_calls()), results):
            yield from self.observe(answers)

    # What a supervisor reports.

    def report_workspace(
        self, tree_before: str, tree: str, check_result: str | None, change: str | None = None
    ) -> Operation[Transition]:
        check = None if check_result is None else masked_fingerprint_of(check_result)
        workspace = WorkspaceFingerprints(
            _checksum(tree_before), _checksum(tree), check, _checksum(change) if change else None
        )
        return self.repository.require(events.ReportWorkspace(time.time(), self.id, workspace))

    def propose_complete(self, reason: str) -> Operation[None]:
        """Propose on the agent's behalf. The core may refuse, as it does if the agent has yet to hear the user."""
        proposal = self.intake.proposal(Proposal(ProposalStatus.COMPLETE, reason))
        if (yield from self.repository.apply(events.Propose(time.time(), self.id, proposal, by_host=True))) is STALE:
            raise error_for(STALE)

    def advise(self, text: str) -> Operation[Transition]:
        return self.repository.require(events.Advise(time.time(), self.id, self.intake.reason(text, "text")))

    # Tokens, and the end of the turn.

    def spend(self, tokens: object) -> Operation[None]:
        result = yield from self.repository.apply_billed(events.Spend(time.time(), self.id, self.intake.tokens(tokens)))
        if isinstance(result, Refusal):
            raise error_for(result)

    def finish(self, tokens: object) -> Operation[Goal]:
        return self._end(self.repository.apply_billed(events.Finish(time.time(), self.id, self.intake.tokens(tokens))))

    def fail(
        self, reason: str | Exception, retry_after: float | None = None, trouble: Trouble | None = None
    ) -> Operation[Goal]:
        retry_after = None if retry_after is None else seconds_of(retry_after, "retry_after")
        if isinstance(reason, Exception):
            trouble, asked_seconds = trouble_in(reason)
            text, retry_after = self.intake.cause(reason), asked_seconds if retry_after is None else retry_after
        else:
            text = self.intake.reason(reason)
        return self._end(self.repository.apply(events.Fail(time.time(), self.id, text, retry_after, trouble)))

    def _end(self, applying: Operation[Transition | Refusal]) -> Operation[Goal]:
        if isinstance(ended := (yield from applying), Refusal):
            raise error_for(ended)
        goal = goal_in((yield from self._effects.follow(ended)))
        if goal is None:
            last_seen = goal_in(ended.state)
            assert last_seen is not None  # the turn was its own
            return as_cleared(last_seen)
        return goal

    def _live(self) -> Operation[tuple[GoalState, Running] | None]:
        state = yield from self.repository.state()
        return running(without_downtime(state, time.time(), self.repository.limits), self.id)

    def _record(self, draft: Draft | None) -> Operation[str | None]:
        result = yield from self.repository.apply(events.Observe(time.time(), self.id, (draft,) if draft else ()))
        if isinstance(result, Refusal):
            raise error_for(result)
        return result.records[0].ref if draft else None


def _observe_event(
    repository: GoalRepository,
    intake: Intake,
    turn_id: str,
    prose_tools: Container[str],
    batch: Sequence[Observation],
    tokens: Tokens,
    stored: StoredGoal,
) -> Operation[events.Observe]:
    """The event that records `batch` after `stored`. The core pairs it, and the journal has the earlier arguments."""
    state = stored.state
    if live := running(state, turn_id):
        pairing = pair(state.open_calls, batch, turn_id, state.last_record)
        kept = displaced(state.open_calls, pairing, [work.worker for work in live[0].voided])
    else:
        pairing, kept = pair_late(state.open_calls, batch, turn_id), ()
    earlier = [
        item.call for item in pairing.items if isinstance(item, PairedResult) and isinstance(item.call, OpenCall)
    ]
    numbers = sorted({call.entry for call in earlier if not call.is_answered})
    try:
        calls_in = dict(zip(numbers, (yield from repository.read_each(JOURNAL, numbers, _calls_in)), strict=True))
    except StoreError:
        if (yield from repository.read()).entries < stored.entries:  # the conversation was deleted
            raise error_for(STALE) from None
        raise

    def draft_of(item: UserSaid | AgentSaid | PairedResult) -> Draft | None:
        if not isinstance(item, PairedResult):
            return intake.words(USER_INPUT if isinstance(item, UserSaid) else DELIVERED_OUTPUT, item.text)
        result, call = item.result, item.call
        if isinstance(call, OpenCall):
            call = ToolCalled(call.call_id, call.tool, None) if call.is_answered else calls_in[call.entry][call.place]
        tool, arguments = (call.tool, call.arguments) if call else (result.tool or "unknown", None)
        return intake.result(tool, result.content, arguments, result.failed, result.agent, prose_tools)

    drafts = tuple(filter(None, map(draft_of, pairing.items)))
    calls = tuple(map(intake.open_call, pairing.unanswered))
    opened = calls_to_keep(pairing, turn_id, stored.entries + 1, state.last_record + len(drafts), prose_tools)
    return events.Observe(time.time(), turn_id, drafts, calls, kept + opened, pairing.closed, tokens)


def _calls_in(entry: StoredEntry) -> tuple[ToolCalled, ...]:
    return entry.input.event.calls if entry.input and isinstance(entry.input.event, events.Observe) else ()


def _checksum(tree: str) -> int:
    return crc32(tree.encode(errors="replace"))
