"""The two ways to follow a journal: by replaying it, under today's rules, and by its outline, under any others.

Each takes one transition in two moves. `begin` says how many records goalkit added to those that the event brought,
and `finish` checks the records and moves on.
"""

from collections.abc import Sequence
from typing import Protocol

from attrs import evolve

from goalkit.audit import outline, replay
from goalkit.audit.discrepancy import differences
from goalkit.audit.outline import Outline, outline_of
from goalkit.audit.sentences import sentences_after, sentences_in, state_differences
from goalkit.core.evidence import Draft, Record
from goalkit.core.goal import Status
from goalkit.core.state import InReview, State, Stopped
from goalkit.core.transition import Note, Transition
from goalkit.stores.format.goal import StepInput


class JournalWalker(Protocol):
    @property
    def outline(self) -> Outline: ...

    def begin(self, given: StepInput, notes: Sequence[Note], drafts: tuple[Draft, ...]) -> int: ...

    def finish(self, given: StepInput, notes: Sequence[Note], records: Sequence[Record]) -> None: ...

    def state_differences(self, stored: State) -> str: ...

    def past_goal_differences(self, stored: State) -> str:
        """For the goal that the last transition replaced or cleared."""


class Replayer:
    def __init__(self, state: State) -> None:
        self._state = self._before = state
        self._sentences = self._sentences_before = sentences_in(state.goal)
        self._result = Transition(state)

    @property
    def outline(self) -> Outline:
        """With the reason as it was worded then."""
        goal = self._state.goal
        return outline_of(evolve(self._state, goal=goal and evolve(goal, reason=self._sentences.reason)))

    def begin(self, given: StepInput, notes: Sequence[Note], drafts: tuple[Draft, ...]) -> int:
        self._result = replay.step_again(self._state, given, drafts)
        replay.check_causes(notes, self._result.notes)
        return len(self._result.records) - len(drafts)

    def finish(self, given: StepInput, notes: Sequence[Note], records: Sequence[Record]) -> None:
        replay.check_records(records, self._result.records)
        self._before, self._sentences_before = self._state, self._sentences
        self._state = replay.with_stored_records(self._state, self._result, records, given.limits)
        self._sentences = sentences_after(self._sentences, given.event, self._state.goal, self._result.notes, notes)

    def state_differences(self, stored: State) -> str:
        return state_differences(stored, self._state, self._sentences)

    def past_goal_differences(self, stored: State) -> str:
        assert self._result.past_goal is not None
        assert self._before.goal is not None
        sentences, phase = self._sentences_before, self._before.goal.phase
        if not isinstance(phase, Stopped) or isinstance(phase, InReview):  # then its reason says only that it ended
            sentences = evolve(sentences, reason=_reason_in(stored))
        return state_differences(stored, self._result.past_goal, sentences)


class Outliner:
    def __init__(self, start: Outline) -> None:
        self.outline = self._before = start

    def begin(self, given: StepInput, notes: Sequence[Note], drafts: tuple[Draft, ...]) -> int:
        outline.check_causes(given.event, notes)
        return outline.own_record_count(self.outline, notes[0])

    def finish(self, given: StepInput, notes: Sequence[Note], records: Sequence[Record]) -> None:
        outline.check_records(self.outline, given.event, notes[0].cause, records)
        self._before, self.outline = self.outline, outline.outline_after(self.outline, given.event, notes, len(records))

    def state_differences(self, stored: State) -> str:
        return differences(outline_of(stored), self.outline)

    def past_goal_differences(self, stored: State) -> str:
        goal = self._before.goal
        if goal and (goal.status is Status.ACTIVE or goal.is_in_review):
            reason = _reason_in(stored)
            goal = evolve(goal, status=Status.PAUSED, reason=reason, running_turn=None, is_in_review=False)
        return differences(outline_of(stored), evolve(self._before, goal=goal))


def _reason_in(state: State) -> str | None:
    return state.goal.reason if state.goal else None
