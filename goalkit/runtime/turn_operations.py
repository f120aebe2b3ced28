"""The operations behind `Turn` and `AsyncTurn`."""

import time
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from zlib import crc32

from goalkit.core import events
from goalkit.core.catalog import Catalog, catalog_of
from goalkit.core.evidence import Draft, ProofKind, Record, masked_fingerprint_of, ref_of
from goalkit.core.goal import Goal, as_cleared, goal_in, is_over_budget, should_stop
from goalkit.core.idleness import Workspace
from goalkit.core.observations import Observation, ToolAnswered
from goalkit.core.pairing import OpenCall, last_answers
from goalkit.core.proposal import Proposal, ProposalStatus
from goalkit.core.reducer import STALE, running
from goalkit.core.refusal import Refusal
from goalkit.core.transition import Transition
from goalkit.drivers.requests import Operation
from goalkit.intake.values import seconds_of
from goalkit.runtime.effects import EffectRunner
from goalkit.runtime.observing import observe_event
from goalkit.runtime.repository import error_for
from goalkit.runtime.tools import call_tool, open_turn
from goalkit.tools.prompt import Opening, render_prompt


class TurnOperations:
    def __init__(
        self, effects: EffectRunner, prose_tools: frozenset[str], logged_types: set[str], opening: Opening
    ) -> None:
        self.id, self.hand_off = opening.start.id, bool(opening.start.overdrawn)
        self.repository, self.intake, self.prose_tools = effects.repository, effects.intake, prose_tools
        self.logged_types = logged_types
        self._effects, self._opening = effects, opening

    @cached_property
    def prompt(self) -> str:
        return render_prompt(self._opening)

    def should_stop(self) -> Operation[bool]:
        live = running((yield from self.repository.state()), self.id)
        return live is None or should_stop(*live, time.time())

    @property
    def users_words(self) -> list[Record]:
        """The user's messages that the prompt quotes, except the standing words, which every prompt quotes."""
        return [record for record in self._opening.messages if record.ref != ref_of(self._opening.standing_record)]

    def is_stale(self) -> Operation[bool]:
        return running((yield from self.repository.state()), self.id) is None

    def proposal(self) -> Operation[Proposal | None]:
        live = running((yield from self.repository.state()), self.id)
        return live[1].pending.proposal if live else None

    def is_over_budget(self, results: int) -> Operation[bool]:
        live = running((yield from self.repository.state()), self.id)
        return live is not None and is_over_budget(*live, results, time.time(), self.repository.limits)

    def add_prose_tools(self, names: Iterable[str]) -> None:
        self.prose_tools |= {*names}

    def close_calls(self, results: Iterable[ToolAnswered] = ()) -> Operation[None]:
        """Answer each of this turn's open calls: with its result among `results`, or else with a failure."""
        if answers := last_answers((yield from self.open_calls()), results):
            yield from self.observe(answers)

    def catalog(self) -> Operation[Catalog]:
        state, goal, _ = yield from open_turn(self.repository, self.id)
        return catalog_of(goal.catalog, state.last_record, self.repository.limits)

    def open_calls(self) -> Operation[list[OpenCall]]:
        """This turn's calls that have no result yet."""
        calls = (yield from self.repository.state()).open_calls
        return [call for call in calls if call.turn_id == self.id and not call.is_answered]

    def call(self, name: str, arguments: object) -> Operation[str]:
        return call_tool(self.repository, self.intake, self.id, name, arguments)

    def record_words(self, kind: ProofKind, text: str) -> Operation[str | None]:
        return self._record(self.intake.words(kind, text))

    def record_tool(
        self, name: str, output: object, arguments: object, failed: bool, agent: str | None = None
    ) -> Operation[str | None]:
        return self._record(self.intake.result(name, output, arguments, failed, agent, self.prose_tools))

    def record_messages(self, messages: Iterable[object], format: str) -> Operation[list[str]]:
        from goalkit.providers.reading import read_observations  # its many records would slow the import of `Runtime`

        return self.observe(read_observations(messages, format, logged=self.logged_types))

    def observe(self, observations: Iterable[Observation]) -> Operation[list[str]]:
        """Store the evidence in a batch, all or nothing, and return the refs."""
        batch: Sequence[Observation] = [*map(self.intake.observation, observations)]
        make_event = partial(observe_event, self.repository, self.intake, self.id, self.prose_tools, batch)
        return [record.ref for record in (yield from self.repository.require(make_event)).records]

    def report_workspace(
        self, tree_before: str, tree: str, check_result: str | None, change: str | None = None
    ) -> Operation[Transition]:
        check = None if check_result is None else masked_fingerprint_of(check_result)
        workspace = Workspace(_checksum(tree_before), _checksum(tree), check, _checksum(change) if change else None)
        return self.repository.require(events.ReportWorkspace(time.time(), self.id, workspace))

    def propose_complete(self, reason: str) -> Operation[None]:
        """Propose on the agent's behalf. The core may refuse, as it does if the agent has yet to hear the user."""
        proposal = self.intake.proposal(Proposal(ProposalStatus.COMPLETE, reason))
        if (yield from self.repository.apply(events.Propose(time.time(), self.id, proposal, by_host=True))) is STALE:
            raise error_for(STALE)

    def advise(self, text: str) -> Operation[Transition]:
        return self.repository.require(events.Advise(time.time(), self.id, self.intake.reason(text, "text")))

    def spend(self, tokens: object) -> Operation[None]:
        result = yield from self.repository.apply_billed(events.Spend(time.time(), self.id, self.intake.tokens(tokens)))
        if isinstance(result, Refusal):
            raise error_for(result)

    def finish(self, tokens: object) -> Operation[Goal]:
        return self._end(self.repository.apply_billed(events.Finish(time.time(), self.id, self.intake.tokens(tokens))))

    def fail(self, reason: str, retry_after: float | None = None) -> Operation[Goal]:
        retry_after = None if retry_after is None else seconds_of(retry_after, "retry_after")
        return self._end(
            self.repository.apply(events.Fail(time.time(), self.id, self.intake.reason(reason), retry_after))
        )

    def fail_on(self, error: Exception) -> Operation[Goal]:
        return self._end(self.repository.apply(events.Fail(time.time(), self.id, self.intake.cause(error))))

    def _end(self, applying: Operation[Transition | Refusal]) -> Operation[Goal]:
        if isinstance(ended := (yield from applying), Refusal):
            raise error_for(ended)
        goal = goal_in((yield from self._effects.follow(ended)))
        if goal is None:
            last_seen = goal_in(ended.state)
            assert last_seen is not None  # the turn was its own
            return as_cleared(last_seen)
        return goal

    def _record(self, draft: Draft | None) -> Operation[str | None]:
        result = yield from self.repository.apply(events.Observe(time.time(), self.id, (draft,) if draft else ()))
        if isinstance(result, Refusal):
            raise error_for(result)
        return result.records[0].ref if draft else None


def _checksum(tree: str) -> int:
    return crc32(tree.encode(errors="replace"))
