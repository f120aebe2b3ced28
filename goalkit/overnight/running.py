"""Running a list of goals, each in a thread of its own. All that must last is in the store and in git.

Every goal is stored at the start, and is paused while it is queued. So the other commands know of it, and the same
list carries all of them on.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from attrs import evolve, frozen

from goalkit.core.goal import Goal, Status
from goalkit.core.transition import Cause
from goalkit.errors import ConflictError, GoalkitError, TransitionError
from goalkit.overnight import placement as placing
from goalkit.overnight.isolation import ways_into_the_checkout
from goalkit.overnight.placement import Placement
from goalkit.overnight.plan import End, Halt, Launch, Situation, Stage, next_move
from goalkit.overnight.sharing import CostCap, SharingProgram, UsageLimit
from goalkit.process.running import POLL_SECONDS, run_process
from goalkit.runtime.sync import Runtime
from goalkit.secrets import hide_secrets, secret_hider
from goalkit.stores.base import Store
from goalkit.supervise.display import GOAL_THREAD
from goalkit.supervise.driving import drive
from goalkit.supervise.journal import entries_after
from goalkit.supervise.ledger import PROGRESS
from goalkit.supervise.program import Program
from goalkit.supervise.requirements import Check
from goalkit.supervise.rules.starting import INTERRUPTED, NOT_STARTED, has_not_started, was_interrupted
from goalkit.supervise.steering import GoalOrder, UnfinishedGoalError, refuse_changes, start
from goalkit.supervise.supervisor import Supervisor
from goalkit.workspace import worktrees

_SETUP_OUTPUT_BYTES = 2_000


@frozen(kw_only=True)
class ListedGoal:
    """One goal of the list. With no `placement`, it works in the checkout."""

    supervisor: Supervisor
    program: Program
    order: GoalOrder
    placement: Placement | None

    @property
    def runtime(self) -> Runtime:
        return self.supervisor.runtime

    @property
    def after(self) -> Sequence[str]:
        file = self.supervisor.requirements.file
        return file.after if file else ()


@frozen(kw_only=True)
class RunOptions:
    """`store_target` is how an agent's shell reaches the store. `on_stop` is called with each stopped goal's key."""

    store_target: str
    jobs: int
    setup: Check | None
    max_usd: float | None
    limit_wait_seconds: float
    fresh_sessions: bool
    on_stop: Callable[[str], None]


class GoalListRun:
    """After `run`, `errors` has what went wrong with each goal that could not be worked on."""

    def __init__(self, store: Store, goals: Sequence[ListedGoal], options: RunOptions) -> None:
        self._goals, self._options = {each.runtime.key: each for each in goals}, options
        keys = dict.fromkeys([*self._goals, *(key for each in goals for key in each.after)])
        self._runtimes = {key: Runtime(store, key, limits=goals[0].supervisor.limits) for key in keys}
        self._store, self._limit = store, UsageLimit(options.limit_wait_seconds)
        self._cap = CostCap(options.max_usd, [self._runtimes[key] for key in self._goals])
        self._workers: dict[str, threading.Thread] = {}
        self._saved: set[str] = set()
        self._threads: list[threading.Thread] = []
        self._is_interrupted = False
        checkout = next((Path(each.placement.checkout) for each in goals if each.placement), None)
        self._head = worktrees.commit_of(checkout, "HEAD") if checkout else ""
        self.errors: dict[str, str] = {}

    @contextmanager
    def queued(self) -> Iterator[None]:
        """Claim and store the goals. If one of them is refused, none is stored."""
        with ExitStack() as claims:
            for key in self._goals:
                claims.enter_context(placing.claimed(self._store, key))
            for key in [key for key in self._goals if self._is_new(key)]:
                listed = self._goals[key]
                placing.save_work(listed.runtime)  # of the goal that this one replaces
                if listed.placement is None:
                    placing.forget(listed.runtime)
                start(listed.supervisor, listed.order)
                listed.runtime.pause(reason=f"{NOT_STARTED} it is queued.")
            for key in self._goals:
                self._recall_usage_limit(key)
            yield

    def work_left_behind(self) -> list[str]:
        """The checkout's uncommitted files, if a worktree is yet to be made. The goal files are read where they lie."""
        new = (each.placement for key, each in self._goals.items() if not Placement.read(self._store, key))
        if (placement := next(filter(None, new), None)) is None:
            return []
        files = {file.path.resolve() for each in self._goals.values() if (file := each.supervisor.requirements.file)}
        checkout = Path(placement.checkout)
        return [name for name in worktrees.uncommitted_in(checkout) if checkout / name not in files]

    def run(self) -> None:
        """Work until nothing can start. Ctrl-C pauses the goals that are running.

        The main thread only waits, so Ctrl-C can cut no step short.
        """
        with ThreadPoolExecutor(1) as pool:
            ended = pool.submit(self._work_through)
            try:
                ended.result()
            except BaseException as error:
                self._is_interrupted = True
                if not isinstance(error, KeyboardInterrupt):
                    self._work_through()  # to end the agents
                    raise
                ended.result()

    @property
    def halt(self) -> Halt | None:
        return Halt.INTERRUPTED if self._is_interrupted else self._cap.halt(self._workers)

    def _is_new(self, key: str) -> bool:
        """Whether a goal must be made for this key. It raises if what is there cannot be carried on or replaced."""
        listed, goal = self._goals[key], self._runtimes[key].goal
        requirements, order = listed.supervisor.requirements, listed.order
        objective = hide_secrets(order.objective_with(requirements) or (goal.objective if goal else "")).strip()
        is_same = goal is not None and objective == goal.objective.strip()
        has_same_criteria = goal is not None and not requirements.criteria_differing_from(goal.criteria)
        is_complete = goal is not None and goal.status is Status.COMPLETE
        if is_complete:
            is_same = is_same and has_same_criteria and not (order.replace and len(self._goals) == 1)
        try:
            has_record = placing.is_placed(listed.runtime, listed.placement, is_replaced=is_complete and not is_same)
            if is_complete and is_same:
                return False
            if listed.placement and not has_record:
                listed.placement.refuse_to_take_over()
            if goal is None or is_complete or order.replace:
                return True
            if has_not_started(goal):  # so it becomes whatever its file says now
                self._goals[key] = evolve(listed, order=evolve(order, replace=True))
                return not (is_same and has_same_criteria and goal.grant == order.new_budget(requirements))
            if not is_same or (listed.placement and not has_record and goal.turn_count):
                other = "has another objective" if not is_same else "began with no worktree"
                raise UnfinishedGoalError(f"The unfinished goal of this name {other}. Add --replace to drop it.")
            refuse_changes(listed.supervisor, goal, order)
        except GoalkitError as error:
            raise GoalkitError(f"{key}: {error}") from error
        return False

    def _recall_usage_limit(self, key: str) -> None:
        runtime = self._runtimes[key]
        if (goal := runtime.goal) and goal.wake_at and goal.wake_at > time.time():
            waits = [each.cause for each in entries_after(runtime, 0) if each.cause in (Cause.WAIT, Cause.LIMIT_WAIT)]
            if waits[-1:] == [Cause.LIMIT_WAIT]:
                self._limit.meet(key, goal.wake_at - time.time())

    def _work_through(self) -> None:
        while not isinstance(move := next_move(self._situation()), End):
            if isinstance(move, Launch):
                self._workers[move.key] = self._in_thread(self._work_on, move.key)
            else:
                time.sleep(POLL_SECONDS)
            self._cap.enforce()
            for key in filter(self._is_running, self._goals if self._is_interrupted else ()):
                with suppress(TransitionError):  # it has stopped, or has yet to be resumed
                    self._runtimes[key].pause(reason=INTERRUPTED)
        for key, reason in move.left.items():
            if not self._is_interrupted and self._hold_back(key, reason):
                self._in_thread(self._options.on_stop, key)
        for thread in self._threads:
            thread.join()

    def _situation(self) -> Situation:
        stages = {key: self._stage(key) for key in self._runtimes}  # first, so that all that they spent is counted
        return Situation(
            after={key: each.after for key, each in self._goals.items()},
            stages=stages,
            jobs=self._options.jobs,
            halt=self.halt,
            is_at_usage_limit=bool(self._limit.seconds_left),
        )

    def _is_running(self, key: str) -> bool:
        return key in self._workers and self._workers[key].is_alive()

    def _stage(self, key: str) -> Stage:
        """It is read from the store, so a goal that the user approves or resumes meanwhile counts as that."""
        if self._is_running(key):
            return Stage.RUNNING
        if key in self.errors or (goal := self._runtimes[key].goal) is None:
            return Stage.STOPPED
        if goal.status is Status.COMPLETE:
            if key not in self._saved:
                self._save(key)
            return Stage.STOPPED if key in self.errors else Stage.COMPLETE
        can_go_on = key in self._goals and (
            goal.status is Status.ACTIVE or was_interrupted(goal) or self._grant_for(key, goal)
        )
        return Stage.QUEUED if can_go_on else Stage.STOPPED

    def _in_thread(self, work: Callable[[str], None], key: str) -> threading.Thread:
        self._threads.append(thread := threading.Thread(target=work, args=[key], name=GOAL_THREAD + key, daemon=True))
        thread.start()
        return thread

    def _work_on(self, key: str) -> None:
        listed, options = self._goals[key], self._options
        try:
            if listed.placement:
                listed.supervisor.display.started("setup")
                bases = self._bases(listed)
                placing.prepare(listed.runtime, listed.placement, self._head, bases, lambda new: self._set_up(key, new))
                listed.supervisor.display.note("worktree", f"{listed.placement.path}, on {listed.placement.branch}")
            self._resume(key)
            program = SharingProgram(listed.program, self._limit, self._cap.enforce)
            order = evolve(listed.order, replace=False)
            drive(listed.supervisor, program, options.store_target, order, fresh_sessions=options.fresh_sessions)
        except Exception as error:  # one goal's trouble must not end the others
            if not self._is_interrupted:
                is_expected = isinstance(error, GoalkitError | OSError)
                self.errors[key] = hide_secrets(str(error) if is_expected else repr(error))
                if isinstance(error, ConflictError):  # another run is at work on it
                    return
                self._hold_back(key, self.errors[key])
        self._save(key)
        self._in_thread(options.on_stop, key)

    def _bases(self, listed: ListedGoal) -> dict[str, str]:
        """The commit of each goal that this one starts from. The user may have merged a branch, and deleted it."""
        placements = {key: Placement.read(self._store, key) for key in listed.after}
        return {key: each.worktree.tip or each.commit for key, each in placements.items() if each and each.commit}

    def _set_up(self, key: str, placement: Placement) -> None:
        supervisor = self._goals[key].supervisor
        if setup := self._options.setup:
            outcome = run_process(
                setup.words,
                output_bytes=_SETUP_OUTPUT_BYTES,
                timeout_seconds=supervisor.requirements.turn_timeout_seconds,
                cwd=placement.folder,
                env=setup.environment,
                should_stop=lambda: self._is_interrupted,
                on_output=supervisor.display.output,
                redact=secret_hider(),
            )
            if not outcome.passed:
                raise GoalkitError(f"--setup `{setup.name}` {outcome.ending}.\n{outcome.output}".rstrip())
        ways = ways_into_the_checkout(
            placement.worktree, placement.folder, supervisor.requirements, lambda: self._is_interrupted
        )
        if (cause := next(ways, None)) or self._is_interrupted:
            raise GoalkitError(cause or INTERRUPTED)

    def _resume(self, key: str) -> None:
        runtime = self._goals[key].runtime
        if (goal := runtime.goal) and was_interrupted(goal):
            goal = runtime.resume(expect=goal.version)
        if goal and (usd := self._grant_for(key, goal)):
            budget = evolve(goal.grant, usd=usd)
            runtime.set_budget(budget) if goal.status is Status.ACTIVE else runtime.resume(budget=budget)

    def _grant_for(self, key: str, goal: Goal) -> float | None:
        listed = self._goals[key]
        return self._cap.grant_for(goal, listed.order.new_budget(listed.supervisor.requirements).usd)

    def _save(self, key: str) -> None:
        runtime = self._runtimes[key]
        try:
            is_complete = (goal := runtime.goal) is not None and goal.status is Status.COMPLETE
            placing.save_work(runtime)
        except (GoalkitError, OSError) as error:
            self.errors.setdefault(key, f"Its work could not be committed. {error}")
        else:
            self._saved |= {key} if is_complete else set()

    def _hold_back(self, key: str, reason: str) -> bool:
        """Pause the goal so that the same list carries it on, unless it has stopped for a reason of its own."""
        runtime = self._runtimes[key]
        has_begun = PROGRESS.read(runtime) is not None
        with suppress(TransitionError, ConflictError):
            if (goal := runtime.goal) and was_interrupted(goal):
                runtime.resume(expect=goal.version)
            goal = runtime.pause(reason=f"{INTERRUPTED} Cause: {reason}" if has_begun else f"{NOT_STARTED} {reason}")
            self._goals[key].supervisor.display.stopped(goal)
            return True
        return False
