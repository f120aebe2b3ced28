"""The ratios of blocks.py, on each backend."""

from collections.abc import Iterator

from benchmarks import blocks
from benchmarks.backends import backends, call_on
from benchmarks.plan import Plan
from benchmarks.report import Finding, Target


def run(plan: Plan) -> Iterator[Finding]:
    measured = [call_on(backend, measure, plan) for backend in backends()]
    for rows in zip(*measured, strict=True):
        name, _, target = rows[0]
        relation, bound = target.replace("<=", "≤").replace(">=", "≥").split()
        figures = {backend: figure for backend, (_, figure, _) in zip(backends(), rows, strict=True)}
        yield Target(name[0].upper() + name[1:], relation, float(bound), figures)


def measure(plan: Plan) -> list[tuple[str, float, str]]:
    blocks.MESSAGES, blocks.REPEATS = plan.context_messages, min(blocks.REPEATS, plan.rounds * plan.repeats)
    return [*blocks.rows()]
