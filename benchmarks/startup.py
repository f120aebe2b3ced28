"""`import goalkit`, against importing what it requires. Each is timed inside a new interpreter."""

from collections.abc import Iterator
from functools import partial

from attrs import evolve

from benchmarks.backends import backends, compare, python
from benchmarks.plan import Plan
from benchmarks.report import Finding, Table, Target, durations, ratio
from benchmarks.timing import Samples

_OURS, _REQUIRED = "import goalkit", "import attrs, cattrs, msgspec"
_TIMED = "import time; start = time.perf_counter(); {}; print(time.perf_counter() - start)"


def run(plan: Plan) -> Iterator[Finding]:
    sides = {backend: partial(_measure, backend) for backend in backends()}
    results = compare(sides, evolve(plan, rounds=plan.rounds * plan.repeats))
    yield Target(f"`{_OURS}` / `{_REQUIRED}`", "≤", 2, ratio(results, _OURS, _REQUIRED))
    yield Table("Start-up", ["Work", *results], [[f"`{s}`", *durations(results, s)] for s in (_OURS, _REQUIRED)])


def _measure(backend: str) -> Samples:
    return {statement: [float(python(backend, _TIMED.format(statement)))] for statement in (_OURS, _REQUIRED)}
