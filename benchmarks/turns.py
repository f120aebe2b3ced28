"""Turns on the memory store: beside Qwen Code, without the extension, and as a goal ages."""

import os
from collections.abc import Iterator
from functools import partial
from itertools import islice
from statistics import fmean, median

import goalkit
from benchmarks import peers, workload
from benchmarks.plan import Plan
from benchmarks.processes import call
from benchmarks.report import Row, cost, duration, speed_up
from benchmarks.timing import Samples, compare, seconds
from benchmarks.workload import TakeTurn, text

_TARGETS = {"ASCII": 14, "CJK": 20, "Escapes": None}
_PROPOSAL = "proposal"  # qwen.mjs uses the same name
_OLD, _NEW = peers.QWEN_MODULES


def run(plan: Plan) -> Iterator[Row]:
    no_extension = {**os.environ, "GOALKIT_NO_EXTENSIONS": "1"}
    sides = {"goalkit": partial(call, _measure, plan), "Python": partial(call, _ascii, plan, environment=no_extension)}
    for release in peers.QWEN_MODULES if plan.peers else ():
        sides[release] = partial(peers.qwen_turns, release, {script: text(script) for script in _TARGETS}, plan)
    results = compare(sides, plan)
    ours = results["goalkit"]

    def beside(release: str, work: str, name: str, least: float | None) -> Row:
        if release not in results:
            return Row(work, duration(ours[name]))
        return speed_up(work, ours[name], f"Qwen {release}", results[release][name], least)

    for script, least in _TARGETS.items():
        yield beside(_OLD, f"A turn, {script}", script, least)
        if script == "ASCII":
            yield speed_up("", ours[script], "No extension", results["Python"][script])
            if plan.peers:
                yield cost("", ours[script], f"Qwen {_NEW}", results[_NEW][script])
    yield beside(_NEW, f"A proposal after {plan.records_behind:,} records", _PROPOSAL, 8)
    early, late = _early_and_late(plan)
    yield cost(f"Turn {plan.old_turns:,}", late, "An early turn", early, 1.33)


def _measure(plan: Plan) -> Samples:
    _whole_turns("ASCII", plan)  # to warm up, as the peer does
    return {script: _whole_turns(script, plan) for script in _TARGETS} | {_PROPOSAL: _proposals(plan)}


def _ascii(plan: Plan) -> Samples:
    return {"ASCII": _whole_turns("ASCII", plan)}


def _early_and_late(plan: Plan) -> tuple[float, float]:
    """A young goal and an old one take turns, so that both meet the same load."""
    young, old = _player("ASCII"), _player("ASCII")
    stretch = plan.turns // 10
    for player, turns in ((young, plan.turns), (old, plan.old_turns)):
        for _ in range(turns):
            player()
    times = [[fmean(seconds(player) for _ in range(stretch)) for player in (young, old)] for _ in range(5 * stretch)]
    early, late = map(median, zip(*times, strict=True))
    return early, late


def _player(script: str) -> TakeTurn:
    return partial(workload.whole_turn, workload.start(goalkit.open_store(":memory:")), workload.results(text(script)))


def _whole_turns(script: str, plan: Plan) -> list[float]:
    player = _player(script)
    return [seconds(player) for _ in range(plan.turns)]


def _proposals(plan: Plan) -> list[float]:
    runtime, outputs = workload.start(goalkit.open_store(":memory:")), workload.results(text("ASCII"))
    turn = workload.begin(runtime)
    for output in islice(outputs, plan.records_behind):
        turn.record_tool("sh", output)
    turn.finish()
    return [seconds(partial(workload.proposing_turn, runtime, outputs)) for _ in range(plan.turns)]
