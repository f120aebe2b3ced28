"""Driving one goal with one program, turn after turn, until the goal stops. It needs no command line."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress

from goalkit.core.goal import Goal, Status, as_cleared
from goalkit.errors import StaleTurnError, TransitionError
from goalkit.process.locks import locked_or_refused
from goalkit.process.running import GRACE_SECONDS, POLL_SECONDS
from goalkit.runtime.sync import Runtime, Turn, run
from goalkit.supervise.environment import Launcher, lack_of_room, temporary_launcher
from goalkit.supervise.program import Assignment, Finished, Program
from goalkit.supervise.rules.starting import INTERRUPTED
from goalkit.supervise.steering import GoalOrder, start
from goalkit.supervise.supervisor import Supervisor

# The longest that a run takes to see that its goal has stopped, and to end its agent.
_WINDING_DOWN_SECONDS = GRACE_SECONDS + 10 * POLL_SECONDS


def drive(
    supervisor: Supervisor,
    program: Program,
    store_target: str,
    order: GoalOrder,
    *,
    fresh_sessions: bool = False,
) -> Goal:
    """Start the goal or carry it on, and work until it stops. Ctrl-C pauses it, and the same order resumes it.

    `store_target` is how the agent's shell reaches the store. If a run on this machine is at work on the goal, this
    raises `ConflictError` and leaves it alone.
    """
    runtime, display = supervisor.runtime, supervisor.display
    with closing(program), only_run(runtime):
        goal = start(supervisor, order)
        try:
            with display.showing(goal), temporary_launcher(store_target, runtime.key) as launcher:
                if goal.status is Status.ACTIVE:
                    with suppress(StaleTurnError), _pausing_if_full(runtime):
                        display.note("done when", supervisor.what_counts_as_done())
                if runtime.goal:
                    run(runtime, lambda turn: _take_turn(supervisor, program, turn, launcher, fresh_sessions))
        except KeyboardInterrupt:
            with suppress(TransitionError):  # it had stopped already
                runtime.pause(reason=INTERRUPTED)
        with _pausing_if_full(runtime):
            supervisor.after_interruption()
    display.stopped(goal := runtime.goal or as_cleared(goal))
    return goal


def _take_turn(supervisor: Supervisor, program: Program, turn: Turn, launcher: Launcher, is_fresh: bool) -> None:
    display = supervisor.display
    display.began_turn(hand_off=turn.hand_off)
    with suppress(StaleTurnError), _pausing_if_full(supervisor.runtime):
        supervisor.before_work()
        assignment = Assignment(
            turn=turn,
            runtime=supervisor.runtime,
            notes=supervisor.prompt_notes(launcher.path, recall_turns=is_fresh),
            folder=supervisor.folder,
            environment=launcher.environment_for(turn.id),
            launcher=launcher.path,
            timeout_seconds=supervisor.requirements.turn_timeout_seconds,
            limits=supervisor.limits,
            display=display,
            fresh_session=is_fresh,
        )
        display.started("agent")
        ending = program.work(assignment)
        if not turn.is_stale:
            if isinstance(ending, Finished):
                display.ended("agent", ending.words)
            supervisor.after_work(turn, ending)


@contextmanager
def _pausing_if_full(runtime: Runtime) -> Iterator[None]:
    """After a full disk, another try would fail in the same way."""
    try:
        yield
    except Exception as error:
        if (reason := lack_of_room(error)) is None:
            raise
        with suppress(TransitionError):  # it had stopped already
            runtime.pause(reason=reason, by="goalkit")


def only_run(runtime: Runtime) -> AbstractContextManager[None]:
    """A turn's lease does not cover the first checks, a wait or `--replace`. This lock does, and dies with its run."""
    refusal = "Another run is at work on this goal. To end that one, use `goalkit pause`."
    return locked_or_refused(runtime.store.folder_for(runtime.key) / "run.lock", _WINDING_DOWN_SECONDS, refusal)
