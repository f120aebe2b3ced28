"""The byte kernels, against the best that Python offers without them."""

import json
from collections.abc import Iterator
from timeit import Timer

import msgspec

import goalkit
import goalkit_ext
from benchmarks import workload
from benchmarks.backends import backends, compare, on_each
from benchmarks.plan import Plan
from benchmarks.report import Finding, Table, Target, duration, durations, ratio
from benchmarks.texts import RESULT_BYTES, SCRIPTS, text
from benchmarks.timing import Samples, race

_ENTRIES = 60
# The kernels' worst case: one emoji makes CPython store every character in four bytes.
_WIDENED = "ASCII with one emoji"

# Each kernel's call, its rival's name and call, and the speed-up that is the target.
_DUELS = {
    "Truncate to 240 bytes": (
        "truncate_utf8(s, 240)",
        "slicing",
        "s[:240].encode()[:240].decode('utf-8', 'ignore')",
        6,
    ),
    "`json_size` of 2 kB": ("json_size(s)", "msgspec", "len(encode(s))", 3),
    "`catalog_size` of 60 entries": ("catalog_size(entries)", "msgspec", "len(encode(dicts))", 2),
    "`utf8_size` of 2 kB": ("utf8_size(apart)", "`str.encode`", "len(apart.encode())", None),
}


def run(plan: Plan) -> Iterator[Finding]:
    results = compare(on_each(measure, plan), plan)
    rows = []
    for work, (_, rival, _, bound) in _DUELS.items():
        for script in (*SCRIPTS, _WIDENED):
            name = f"{work}, {script}"
            theirs = results[backends()[0]][f"{name} rival"]
            rows.append([name, rival, duration(theirs), *durations(results, name)])
            if bound and script in SCRIPTS and (rival != "slicing" or script == "CJK"):
                yield Target(f"{name}: speed-up on {rival}", "≥", bound, ratio(results, f"{name} rival", name))
    yield Table("Kernels", ["Work", "Rival", "Rival's time", *results], rows, labels=2)


def measure(plan: Plan) -> Samples:
    timers = {}
    for script in (*SCRIPTS, _WIDENED):
        names = _names(script)
        for work, (ours, _, theirs, _) in _DUELS.items():
            assert eval(ours, names) == eval(theirs, names), (work, script)
            timers[f"{work}, {script}"] = Timer(ours, globals=names)
            timers[f"{work}, {script} rival"] = Timer(theirs, globals=names)
    return race(timers, plan)


def _names(script: str) -> dict[str, object]:
    with goalkit.open_store(":memory:") as store:
        turn = workload.begin(workload.start(store))
        workload.record_all(turn, (_text(script, 240, seed) for seed in range(_ENTRIES)))
        entries = turn.catalog().entries
    return {
        **vars(goalkit_ext),
        "catalog_size": goalkit.catalog_size,
        "encode": msgspec.json.Encoder().encode,
        "s": _text(script),
        "apart": _text(script),  # msgspec leaves a UTF-8 copy on `s`, which `str.encode` would only have to copy
        "entries": entries,
        "dicts": json.loads(goalkit.encode_catalog(entries)),
    }


def _text(script: str, size_bytes: int = RESULT_BYTES, seed: int = 0) -> str:
    return "🚀" + text("ASCII", size_bytes - 4, seed) if script == _WIDENED else text(script, size_bytes, seed)
