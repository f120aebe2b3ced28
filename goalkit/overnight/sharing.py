"""What the goals of one run share: their agent's usage limit, and a cap on what they cost together."""

import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress

from attrs import evolve, frozen

from goalkit.core.budget import LimitKind
from goalkit.core.goal import Goal, Status
from goalkit.errors import TransitionError
from goalkit.overnight.plan import Halt, cost_grant, is_spent
from goalkit.providers.errors import ErrorKind, ProviderError
from goalkit.runtime.sync import Runtime
from goalkit.supervise.program import Assignment, Failure, Program, ProgramExit
from goalkit.supervise.status import has_unpriced_tokens


class UsageLimit:
    """Once one goal has met the agent's usage limit, no goal starts the agent before that limit is lifted."""

    def __init__(self, default_seconds: float) -> None:
        self._default_seconds, self._until, self._met_by = default_seconds, 0.0, ""
        self._waited: set[str] = set()

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._until - time.time())

    def meet(self, key: str, seconds: float | None) -> None:
        if (until := time.time() + (seconds or self._default_seconds)) > self._until:
            self._until, self._met_by, self._waited = until, key, {key}

    def failure_for(self, key: str) -> Failure | None:
        """What makes this goal wait too. If it comes again before the time, the user has resumed it, and so it may."""
        if key in self._waited:
            self._until = 0.0
        if not (seconds := self.seconds_left):
            return None
        self._waited.add(key)
        return Failure(f"the usage limit that {self._met_by} met", ProviderError(ErrorKind.LIMIT, seconds))


class CostCap:
    """The cap counts all that the run's goals have cost, also before the run was carried on."""

    def __init__(self, usd: float | None, runtimes: Sequence[Runtime]) -> None:
        self._usd, self._runtimes, self._lock = usd, runtimes, threading.Lock()

    def halt(self, worked_on: Collection[str]) -> Halt | None:
        if self._usd is None:
            return None
        goals = {runtime.key: goal for runtime in self._runtimes if (goal := runtime.goal)}
        if is_spent(self._usd, sum(goal.usage.usd or 0 for goal in goals.values())):
            return Halt.CAP_SPENT
        return Halt.COST_UNKNOWN if any(has_unpriced_tokens(goals[key]) for key in goals if key in worked_on) else None

    def enforce(self) -> None:
        """Once the cap is spent, so is the cost budget of each active goal. It has its last turn, and stops."""
        with self._lock:
            for runtime in self._runtimes if self.halt(()) else ():
                goal = runtime.goal
                if goal and goal.status is Status.ACTIVE and not is_spent(goal.budget.usd, goal.usage.usd or 0):
                    with suppress(TransitionError):  # it has just stopped
                        runtime.set_budget(evolve(goal.grant, usd=sys.float_info.min))

    def grant_for(self, goal: Goal, own_usd: float | None) -> float | None:
        if self._usd is None or not (goal.status is Status.ACTIVE or goal.limit_kind is LimitKind.COST_BUDGET):
            return None
        return cost_grant(run_cap=self._usd, own_cap=own_usd, ceiling=goal.budget.usd, used=goal.usage.usd or 0)


@frozen
class SharingProgram:
    """A goal's program, which heeds what the other goals have met and spent."""

    program: Program
    limit: UsageLimit
    after_work: Callable[[], None]

    def work(self, assignment: Assignment) -> ProgramExit:
        if failure := self.limit.failure_for(key := assignment.runtime.key):
            return failure
        ending = self.program.work(assignment)
        if isinstance(ending, Failure) and ending.error.kind is ErrorKind.LIMIT:
            self.limit.meet(key, ending.error.retry_after)
        self.after_work()
        return ending

    def close(self) -> None:
        self.program.close()
