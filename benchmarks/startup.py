"""`import goalkit`, against importing what it requires. Each is timed inside a new interpreter.

goalkit's names load at first use, so the bare import says little. What a host really pays is timed beside it.
"""

from collections.abc import Iterator
from functools import partial

from attrs import evolve

from benchmarks.backends import backends, compare, python
from benchmarks.plan import Plan
from benchmarks.report import Finding, Table, Target, durations, ratio
from benchmarks.timing import Samples

_OURS, _REQUIRED = "import goalkit", "import attrs, cattrs, msgspec"
_USED = "from goalkit import Runtime, open_store"
_STATEMENTS = _OURS, _USED, _REQUIRED
_TIMED = "import time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"


def run(plan: Plan) -> Iterator[Finding]:
    sides = {backend: partial(_measure, backend) for backend in backends()}
    results = compare(sides, evolve(plan, rounds=plan.rounds * plan.repeats))
    for ours in _OURS, _USED:
        yield Target(f"`{ours}` / `{_REQUIRED}`", "≤", 2, ratio(results, ours, _REQUIRED))
    yield Table("Start-up", ["Work", *results], [[f"`{s}`", *durations(results, s)] for s in _STATEMENTS])


def _measure(backend: str) -> Samples:
    return {statement: [float(python(backend, _TIMED.format(statement)))] for statement in _STATEMENTS}
