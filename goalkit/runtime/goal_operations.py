"""The operations behind `Runtime` and `AsyncRuntime`."""

import os
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from numbers import Real

from goalkit.core import events, step
from goalkit.core.budget import Budget
from goalkit.core.catalog import Catalog, catalog_of
from goalkit.core.evidence import ProofKind, Record, number_of
from goalkit.core.excerpts import excerpt
from goalkit.core.goal import Goal, goal_in, rest_of, rest_seconds
from goalkit.core.hot import evolve
from goalkit.core.limits import Limits
from goalkit.core.refusal import Refusal
from goalkit.core.state import GoalState, Running, State
from goalkit.core.transition import Cause, Transition
from goalkit.core.usage import Usage
from goalkit.core.user_words import message_room
from goalkit.drivers.requests import Call, Operation
from goalkit.errors import InputError, TransitionError
from goalkit.intake import Intake
from goalkit.intake.redaction import Redactor
from goalkit.intake.values import instance_of, text_of
from goalkit.runtime.effects import AsyncCheckpointer, AsyncVerifier, Checkpointer, EffectRunner, Verifier
from goalkit.runtime.repository import GoalRepository, error_for
from goalkit.runtime.turn_operations import TurnOperations
from goalkit.stores import calls
from goalkit.stores.base import Store
from goalkit.stores.format.goal import RECORDS, StoredGoal
from goalkit.stores.reading import key_of, store_of
from goalkit.tools.prompt import Opening
from goalkit.verifiers.extractive import extractive_checkpointer

Criteria = Mapping[str, str] | None
# Given a conversation's key, it answers None to allow a turn, or the reason to refuse one.
Quota = Callable[[str], str | None]
AsyncQuota = Callable[[str], Awaitable[str | None]]

_NO_TURN_NOW = frozenset({"no_goal", "not_active", "waiting"})


class GoalOperations:
    def __init__(
        self,
        store: Store,
        key: str,
        verifier: Verifier | AsyncVerifier | None,
        checkpointer: Checkpointer | AsyncCheckpointer | None,
        limits: Limits,
        prose_tools: Iterable[str],
        redactor: Redactor,
        quota: Quota | AsyncQuota | None = None,
    ) -> None:
        if isinstance(prose_tools, str):
            raise InputError("prose_tools is a collection of names, not one name.")
        self.repository = GoalRepository(store_of(store), key_of(key), instance_of(limits, Limits, "limits"))
        if quota is not None and not callable(quota):
            raise InputError(f"quota must be a function of the conversation's key, not a {type(quota).__name__}.")
        self.intake, self._quota = Intake(limits, redactor, _price_of), quota
        checkpointer = extractive_checkpointer if checkpointer is None else checkpointer
        self.effects = EffectRunner(self.repository, self.intake, verifier, checkpointer)
        self._prose_tools = frozenset(prose_tools)
        self._logged_types: set[str] = set()
        self._waited_until: float | None = None
        self.begun_by_hand: str | None = None

    def goal(self) -> Operation[Goal | None]:
        return goal_in((yield from self.repository.state()))

    def catalog(self) -> Operation[Catalog | None]:
        state = yield from self.repository.state()
        return catalog_of(state.goal.catalog, state.last_record, self.repository.limits) if state.goal else None

    def create(
        self, objective: str, budget: Budget, criteria: Criteria, by: str | None, *, follows_complete: bool = False
    ) -> Operation[Goal]:
        objective, budget = self.intake.text(objective, "objective"), instance_of(budget, Budget, "budget")
        given = () if criteria is None else self.intake.criteria(criteria)
        goal_id = _new_id("g", 12)
        return self._command(
            events.Create(time.time(), goal_id, objective, budget, given, self._by(by), follows_complete)
        )

    def replace(
        self, objective: str, budget: Budget, criteria: Criteria, expect: int | None, by: str | None
    ) -> Operation[Goal]:
        objective, budget = self.intake.text(objective, "objective"), instance_of(budget, Budget, "budget")
        given = () if criteria is None else self.intake.criteria(criteria)
        goal_id = _new_id("g", 12)
        return self._command(
            events.Replace(time.time(), goal_id, objective, budget, _version(expect), given, self._by(by))
        )

    def edit(self, objective: str | None, criteria: Criteria, expect: int | None, by: str | None) -> Operation[Goal]:
        given = None if criteria is None else self.intake.criteria(criteria)
        if objective is not None or given is None:
            objective = self.intake.text(objective, "objective")
        return self._command(events.Edit(time.time(), objective, _version(expect), given, self._by(by)))

    def pause(self, reason: str | None, expect: int | None, by: str | None) -> Operation[Goal]:
        reason = None if reason is None else self.intake.reason(reason)
        return self._command(events.Pause(time.time(), reason, _version(expect), self._by(by)))

    def resume(self, budget: Budget | None, expect: int | None, by: str | None) -> Operation[Goal]:
        budget = None if budget is None else instance_of(budget, Budget, "budget")
        return self._command(events.Resume(time.time(), budget, _version(expect), self._by(by)))

    def set_budget(self, budget: Budget, expect: int | None, by: str | None) -> Operation[Goal]:
        budget = instance_of(budget, Budget, "budget")
        return self._command(events.SetBudget(time.time(), budget, _version(expect), self._by(by)))

    def wake(self, expect: int | None, by: str | None) -> Operation[Goal]:
        return self._command(events.Wake(time.time(), _version(expect), self._by(by)))

    def clear(self, expect: int | None, by: str | None) -> Operation[None]:
        yield from self.repository.require(events.Clear(time.time(), _version(expect), self._by(by)))

    def decide(self, review_id: str, accepted: bool, reason: str, by: str | None) -> Operation[Goal]:
        # Not `bool(accepted)`: the text "no" from a web form must not finish a goal.
        review_id, accepted = text_of(review_id, "id"), instance_of(accepted, bool, "accepted")
        return self._command(events.Decide(time.time(), review_id, accepted, self.intake.reason(reason), self._by(by)))

    def record_user(self, text: str, by: str | None) -> Operation[str | None]:
        draft = self.intake.words(ProofKind.USER_INPUT, text)
        result = yield from self.repository.require(events.Speak(time.time(), draft, self._by(by)))
        return result.records[0].ref if result.records else None

    def set_standing_words(self, text: str | None, by: str | None) -> Operation[None]:
        draft = None if text is None else self.intake.words(ProofKind.USER_INPUT, text)
        number = (yield from self.repository.state()).standing_record
        standing = (yield from self.repository.read_each(RECORDS, [number], lambda old: old.content)) if number else []
        if draft is None or standing != [draft.content]:  # the same words again must not withdraw a proposal
            yield from self.repository.require(events.SetStandingWords(time.time(), draft, self._by(by)))

    def begin_turn(self, takeover: bool | str) -> Operation[TurnOperations | None]:
        allowed = (self.intake.name(takeover, "takeover") or False) if isinstance(takeover, str) else bool(takeover)
        turn = yield from self.begin(lambda _, is_first: events.Begin(time.time(), new_worker(), is_first and allowed))
        self.begun_by_hand = turn.id if turn else None
        return turn

    def begin(self, make_event: Callable[[State, bool], events.Begin]) -> Operation[TurnOperations | None]:
        """Begin a turn, after seeing through any verdict or checkpoint that is left over.

        `make_event` is given the state, and whether nothing has been committed yet.
        """
        if self.effects.verifier is None:
            raise TransitionError("A turn needs a verifier: pass one to the Runtime.", code="no_verifier")
        is_first = True
        quota_answers: list[str | None] = []

        def next_event(stored: StoredGoal) -> "Operation[events.Begin]":  # quoted, or each turn would build the type
            event = make_event(stored.state, is_first)
            if stored.state.goal and rest_of(stored.state.goal):
                event = evolve(event, waited_until=self._waited_until)
            if self._quota is None or not _starts_a_turn(step(stored.state, event, self.repository.limits)):
                return event
            if not quota_answers:
                quota_answers.append(self.intake.quota_answer((yield Call(self._quota, self.repository.key))))
            return evolve(event, at=time.time(), over_quota=quota_answers[0])

        while not isinstance(result := (yield from self.repository.apply(next_event)), Refusal):
            if (goal := result.state.goal) and isinstance(goal.phase, Running):
                return (yield from self._attach(result.state, goal, goal.phase))
            yield from self.effects.follow(result)
            is_first = False
        if result.code in _NO_TURN_NOW:
            return None
        raise error_for(result)

    def sit_out_wait(self, *, is_fresh: bool = False) -> Operation[None]:
        """Wait until the goal's wait or back-off is over, or a command ends it. If `is_fresh`, it was just read."""
        repository = self.repository
        goal = (repository.last_state if is_fresh else (yield from repository.state())).goal
        if goal is None or (rest := rest_of(goal)) is None:
            return
        # The steady clock cannot be set back, and the other one counts the time that the machine sleeps.
        deadline = time.monotonic() + rest_seconds(goal, time.time(), repository.limits)
        while (seconds := min(deadline - time.monotonic(), rest_seconds(goal, time.time(), repository.limits))) > 0:
            yield from repository.wait_for_change(seconds)
            now = (yield from repository.state()).goal
            if now is None or now.phase != goal.phase:
                return
        self._waited_until = rest.until

    def current_turn(self) -> Operation[TurnOperations | None]:
        state = yield from self.repository.state()
        if state.goal is None or not isinstance(state.goal.phase, Running):
            return None
        return (yield from self._attach(state, state.goal, state.goal.phase))

    def evidence(self, ref: str) -> Operation[Record]:
        number = number_of(text_of(ref, "ref"))
        if not 0 < number <= (yield from self.repository.state()).last_record:
            raise InputError(f"This conversation has no record {ref!r}.", code="unknown_reference")
        return (yield from calls.read(self.repository.store, self.repository.key, RECORDS, [number]))[0]

    def _by(self, by: str | None) -> str | None:
        return self.intake.name(by, "by")

    def _command(self, event: events.Event) -> Operation[Goal]:
        goal = goal_in((yield from self.repository.require(event)).state)
        assert goal is not None  # only a clear leaves none
        return goal

    def _attach(self, state: State, goal: GoalState, turn: Running) -> Operation[TurnOperations]:
        limits, messages = self.repository.limits, list[Record]()
        if numbers := sorted({state.standing_record, *goal.prompt_notes.unread} - {0}):
            most = min(limits.prompt_message_bytes, message_room(len(numbers), limits))
            messages = yield from self.repository.read_each(RECORDS, numbers, lambda record: excerpt(record, most, 0))
        opening = Opening(goal, turn.start, messages, state.standing_record, time.time(), limits)
        return TurnOperations(self.effects, self._prose_tools, self._logged_types, opening)


def _starts_a_turn(result: Transition | Refusal) -> bool:
    return isinstance(result, Transition) and result.notes[-1].cause is Cause.TURN_STARTED


def _price_of(usage: Usage) -> float | None:
    from goalkit.providers.prices import price_of  # a host that names no model never pays for this import

    return price_of(usage)


def new_worker() -> str:
    """A turn takes its worker's id. That is in every catalog entry, so it is short."""
    return _new_id("t", 5)


def _new_id(prefix: str, random_bytes: int) -> str:
    return prefix + os.urandom(random_bytes).hex()


def _version(expect: int | None) -> int | None:
    """A version is stored as a plain number. Whatever could be no goal's version is a conflict, as -1 is."""
    if expect is None:
        return None
    return int(expect) if isinstance(expect, Real) and 0 <= expect < 2**63 and expect == int(expect) else -1
