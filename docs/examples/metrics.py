"""Metrics from `subscribe`, printed in Prometheus's text format. With a metrics library, call it in `__call__`."""

import logging
import threading
from collections import Counter

import goalkit
from goalkit import Cause
from goalkit.testing import ScriptedVerifier

STOPS = (Cause.COMPLETE, Cause.BLOCKED, Cause.USAGE_LIMITED, Cause.PAUSED, Cause.PAUSE)


class Metrics:
    """One listener for all of a process's conversations.

    A change is announced once, in the process that committed it, so the counters of many workers add up.
    Labels come from enums alone: a key or a detail would make a new series for every goal.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()  # a listener runs on whichever thread made the change
        self.counts: Counter[str] = Counter()

    def __call__(self, notice: goalkit.Notice) -> None:
        with self._lock:
            self.counts[f'goalkit_events_total{{cause="{notice.cause}"}}'] += 1
            if (goal := notice.goal) is None:
                return
            if notice.cause in STOPS:
                kind = goal.limit_kind or goal.pause_kind or ""
                self.counts[f'goalkit_stops_total{{status="{goal.status}",kind="{kind}"}}'] += 1
            if notice.cause is Cause.COMPLETE:
                self.counts["goalkit_completed_turns_total"] += goal.turn_count
                self.counts["goalkit_completed_tokens_total"] += goal.tokens_used

    def __str__(self) -> str:
        with self._lock:
            return "\n".join(f"{series} {count}" for series, count in sorted(self.counts.items()))


def agent(turn: goalkit.Turn) -> int:
    turn.call("update_goal", {"status": "complete", "reason": "The tests pass."})
    return 1200


def main() -> None:
    logging.basicConfig(format="%(levelname)s %(name)s %(message)s")
    logging.getLogger("goalkit").setLevel(logging.INFO)
    metrics = Metrics()
    with goalkit.open_store(":memory:") as store:
        for key, verdicts in {"easy": [True], "hard": [False, False]}.items():
            runtime = goalkit.Runtime(store, key, verifier=ScriptedVerifier(*verdicts))
            unsubscribe = runtime.subscribe(metrics)
            runtime.create("Make the tests pass", budget=goalkit.Budget(turns=2))
            goalkit.run(runtime, agent)
            unsubscribe()
    print(metrics)
    assert metrics.counts['goalkit_stops_total{status="usage_limited",kind="turn_budget"}'] == 1
    assert metrics.counts["goalkit_completed_tokens_total"] == 1200


if __name__ == "__main__":
    main()
