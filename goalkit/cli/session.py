"""Driving one goal with a program until the goal stops. `run` and `demo` share this."""

import sys
import time
from contextlib import closing, suppress

from goalkit import Goal, Runtime, Status, Turn, run
from goalkit.cli.location import GoalLocation
from goalkit.cli.progress import Progress
from goalkit.errors import ConflictError, GoalkitError, StaleTurnError, TransitionError
from goalkit.process.running import GRACE_SECONDS, POLL_SECONDS
from goalkit.runtime.internal import InternalTurn
from goalkit.supervise.environment import Launcher, temporary_launcher
from goalkit.supervise.program import Assignment, Finished, Program
from goalkit.supervise.prompt import prompt_for
from goalkit.supervise.supervisor import Supervisor

# The longest that another run takes to see that its turn is void, and to end its agent.
_HANDOVER_SECONDS = GRACE_SECONDS + 4 * POLL_SECONDS


class Session:
    def __init__(self, supervisor: Supervisor, location: GoalLocation, program: Program) -> None:
        self._supervisor, self._location, self._program = supervisor, location, program
        self.runtime = supervisor.runtime
        found = self.runtime.goal
        self._has_predecessor = found is not None and found.open_turn is not None
        supervisor.before_verdict = self._wait_for_predecessor
        self._progress = supervisor.display = _progress_for(self.runtime)

    def work(self) -> Goal:
        """Run the stored goal until it stops. Ctrl-C pauses it."""
        try:
            goal = self._work()
        except KeyboardInterrupt:
            with suppress(TransitionError):  # it had stopped already
                self.runtime.pause(reason="Interrupted.")
            goal = self._goal()
        except ConflictError as error:
            raise ConflictError("Another run has taken this goal over, so this one ends.") from error
        self._progress.stopped(goal)
        return goal

    def _work(self) -> Goal:
        goal = self._goal()
        self._progress.began(goal)
        if goal.status is Status.ACTIVE:
            self._supervisor.before_work()
        launching = temporary_launcher(self._location.target, self._location.key)
        with launching as launcher, closing(self._program), self._progress.showing():
            return run(self.runtime, lambda turn: self._take_turn(turn, launcher))

    def _take_turn(self, turn: Turn, launcher: Launcher) -> None:
        supervisor = self._supervisor
        self._progress.began_turn(hand_off=turn.hand_off)
        self._wait_for_predecessor()
        supervisor.before_work()
        assignment = Assignment(
            turn=turn,
            runtime=self.runtime,
            prompt=prompt_for(turn, launcher.path),
            folder=supervisor.folder,
            environment=launcher.environment_for(turn.id),
            launcher=launcher.path,
            timeout_seconds=supervisor.requirements.timeout_seconds,
            limits=supervisor.limits,
            display=self._progress,
        )
        self._progress.started("agent")
        with suppress(StaleTurnError):
            ending = self._program.work(assignment)
            if InternalTurn(turn).is_stale:
                return
            if isinstance(ending, Finished):
                self._progress.ended("agent", ending.words)
            supervisor.after_work(turn, ending)

    def _wait_for_predecessor(self) -> None:
        """The turn that we found open is ours by now, but its run may be alive, and its agent or check at work."""
        if self._has_predecessor:
            self._has_predecessor = False
            self._progress.started("taking over")
            time.sleep(_HANDOVER_SECONDS)

    def _goal(self) -> Goal:
        if (goal := self.runtime.goal) is None:
            raise GoalkitError("The goal was cleared.")
        return goal


def _progress_for(runtime: Runtime) -> Progress:
    if not sys.stdout.isatty():
        return Progress(runtime)
    # Imported here, so that only a run on a terminal pays for rich.
    from goalkit.cli.live import LiveProgress

    return LiveProgress(runtime)
