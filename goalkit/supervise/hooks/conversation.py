"""One conversation's goal, taken from turn to turn. A turn ends each time that the agent tries to stop."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from attrs import field, frozen

from goalkit.core.budget import Budget
from goalkit.core.goal import Goal, Status
from goalkit.core.usage import Usage
from goalkit.errors import GoalkitError, StaleTurnError
from goalkit.runtime.sync import Runtime, Turn
from goalkit.supervise.environment import TURN_VARIABLE
from goalkit.supervise.goal_warnings import kept_warnings
from goalkit.supervise.hooks import wording
from goalkit.supervise.hooks.agents import GEMINI, Agent
from goalkit.supervise.hooks.answers import Answer, Hold, Proceed
from goalkit.supervise.hooks.goal_folder import GoalFolder
from goalkit.supervise.hooks.notes import Notes, editing_notes, read_notes
from goalkit.supervise.hooks.transcripts import new_usage
from goalkit.supervise.program import Crashed, Finished

if TYPE_CHECKING:
    from goalkit.supervise.supervisor import Supervisor

_POLL_SECONDS = 0.5


@frozen
class Installation:
    """What the user chose at `hook install`. `load` is slow, and may run only if `fingerprint` is the goal's.

    `location` has the variables by which goalkit finds this goal from the agent's shell.
    """

    project: Path
    fingerprint: str
    load: "Callable[[], tuple[Supervisor, Budget]]"
    location: Mapping[str, str] = field(repr=False)


class SettingsChangedError(GoalkitError):
    """The agent may have edited the hook's flags or the goal file, to choose its own check."""

    code = "settings_changed"


class Conversation:
    """`runtime` has no verifier. It serves all but the start and the end of a turn."""

    def __init__(self, agent: Agent, runtime: Runtime, installation: Installation, transcript: Path | None) -> None:
        self.agent, self.runtime, self.installation, self.transcript = agent, runtime, installation, transcript
        self.folder = GoalFolder(installation.project, runtime.key)

    def notes(self) -> AbstractContextManager[Notes]:
        return editing_notes(self.runtime, self.folder)

    @cached_property
    def supervisor(self) -> "Supervisor":
        if read_notes(self.runtime).settings != self.installation.fingerprint:
            raise SettingsChangedError(wording.SETTINGS_CHANGED)
        return self.installation.load()[0]

    def go_on(self, notice: str = "", *, with_tools: bool = False) -> Proceed:
        """The user's prompt has set the agent to work, in the open turn or in a new one."""
        was_open = self.runtime.current_turn() is not None
        if (turn := self._turn()) is None:
            return self.let_stop()
        with self.notes() as notes:
            notes.is_working, notes.holds, notes.said_chars = True, 0, 0
            if not (was_open and notes.transcript == str(self.transcript)):
                self._read_tokens(notes)  # what was spent between turns was not for the goal
        return Proceed(notice, wording.turn_prompt(turn, self.folder.launcher, with_tools=with_tools))

    def count_tokens(self, turn: Turn) -> None:
        """Charge the turn for what the transcript has gained. A turn that was just voided is charged too."""
        with self.notes() as notes, suppress(StaleTurnError):
            if (usage := self._read_tokens(notes)).total_tokens:
                turn.spend(usage)

    def end_turn(self, ending: Finished | Crashed) -> None:
        words = ending.words if isinstance(ending, Finished) else ""
        if (turn := self.runtime.current_turn()) is None:
            return
        with suppress(StaleTurnError):
            self.count_tokens(turn)
            if self.agent is GEMINI:
                with self.notes() as notes:
                    words = notes.new_words(words)
            turn.record_assistant(words)
            supervised = self.supervisor.runtime.current_turn()
            if supervised is not None and supervised.id == turn.id:
                self.supervisor.after_work(supervised, ending)
                supervised.finish()

    def hold_or_let_stop(self) -> Answer:
        goal = self._goal_after_any_wait()
        if goal is None or goal.status is not Status.ACTIVE:
            return self.let_stop()
        most_holds = self.agent.cap.most_holds(os.environ) if self.agent.cap else None
        if most_holds is not None and read_notes(self.runtime).holds >= most_holds:
            self.runtime.pause(reason=wording.cap_reached(self.agent, most_holds), by="goalkit")
            return self.let_stop()
        if (turn := self._turn()) is None:
            return self.let_stop()
        with self.notes() as notes:
            notes.is_working, notes.holds = True, notes.holds + 1
        return Hold(wording.turn_prompt(turn, self.folder.launcher), wording.holding(goal))

    def let_stop(self) -> Proceed:
        """Tell the user where the goal stands. Once it is over, the conversation's hooks cost nothing again."""
        goal = self.runtime.goal
        if goal is None or goal.status is Status.COMPLETE:
            self.folder.remove()
        else:
            with self.notes() as notes:
                notes.is_working = False
        return Proceed(wording.report(goal, kept_warnings(self.runtime)) if goal else wording.GOAL_GONE)

    def _turn(self) -> Turn | None:
        if (turn := self.runtime.current_turn()) is None:
            self.supervisor.before_work()
            # Only this conversation works on the goal, so a verdict in flight belongs to a hook that was killed.
            turn = self.supervisor.runtime.begin_turn(takeover=True)
        if turn is not None:
            self.folder.write_launcher({**self.installation.location, TURN_VARIABLE: turn.id})
        return turn

    def _goal_after_any_wait(self) -> Goal | None:
        while (goal := self.runtime.goal) and goal.wake_at and goal.wake_at > time.time():
            time.sleep(_POLL_SECONDS)
        return goal

    def _read_tokens(self, notes: Notes) -> Usage:
        if self.transcript is None:
            return Usage()
        cursor = notes.cursor if notes.transcript == str(self.transcript) else None
        usage, notes.cursor = new_usage(self.agent.name, self.transcript, cursor)
        notes.transcript = str(self.transcript)
        return usage
